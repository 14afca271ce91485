//! Reads kubeconfig files as kubectl does.
//!
//! Of several files, the first that has a cluster, user or context of some name provides all of it,
//! and the first that has a current context decides that.

mod file;

use std::path::{Path, PathBuf, is_separator};

use tenancy_core::words;

pub use self::file::{Field, File};
use super::oidc::OidcUser;
use super::settings::{AuthProvider, Impersonation, Plugin, Route, Server, User};
use super::{ConnectError, Connection};

/// The extension of a cluster that is passed to credential plugins.
const PLUGIN_EXTENSION: &str = "client.authentication.k8s.io/exec";

/// The cluster and the user that `connection` chooses from the files at `paths`. A file that does
/// not exist is skipped, unless the others lack what is looked for.
pub fn load(connection: &Connection, paths: &[&String]) -> Result<(Server, User), ConnectError> {
    let mut files = Vec::new();
    let mut first_missing = None;
    for path in paths {
        match File::read(&expand_home(path)) {
            Err(missing @ ConnectError::NoFile(_)) => drop(first_missing.get_or_insert(missing)),
            file => files.push(file?),
        }
    }
    select(connection, &files).map_err(|error| match error {
        ConnectError::NoContext | ConnectError::NoEntry { .. } => first_missing.unwrap_or(error),
        error => error,
    })
}

fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(path),
    }
}

fn select(connection: &Connection, files: &[File]) -> Result<(Server, User), ConnectError> {
    let mut context_name = connection.config_context.clone();
    for root in files.iter().flat_map(File::roots) {
        context_name = context_name.or(root.text("current-context")?);
    }
    let context = context_name.as_ref().map(|name| find(files, "context", name)).transpose()?;
    let name_of = |what, argument: &Option<String>| match (argument, &context) {
        (None, Some(context)) => context.text(what),
        _ => Ok(argument.clone()),
    };
    let cluster_name = match (name_of("cluster", &connection.config_context_cluster)?, &context) {
        (Some(name), _) => name,
        (None, Some(context)) => return Err(context.error("names no cluster")),
        (None, None) => return Err(ConnectError::NoContext),
    };
    let server =
        Server { context: context_name, ..server(&find(files, "cluster", &cluster_name)?)? };
    let user = match name_of("user", &connection.config_context_auth_info)? {
        Some(name) if !name.is_empty() => user(&name, &find(files, "user", &name)?)?,
        _ => User::default(),
    };
    Ok((server, user))
}

/// The first entry called `name`, where `what` is `cluster`, `user` or `context`.
pub fn find<'a>(
    files: &'a [File],
    what: &'static str,
    name: &str,
) -> Result<Field<'a>, ConnectError> {
    let mut names = Vec::new();
    for root in files.iter().flat_map(File::roots) {
        for entry in root.get(&format!("{what}s"))?.items()? {
            let entry_name = entry.get("name")?.string()?;
            if entry_name == name {
                return entry.get(what);
            }
            names.push(entry_name);
        }
    }
    let hint = words::did_you_mean(name, names.iter().map(String::as_str));
    Err(ConnectError::NoEntry { what, name: name.to_owned(), hint })
}

fn server(cluster: &Field<'_>) -> Result<Server, ConnectError> {
    let mut server = Server {
        url: cluster.text("server")?.unwrap_or_default(),
        authority: cluster.pem("certificate-authority")?,
        insecure: cluster.flag("insecure-skip-tls-verify")?,
        tls_server_name: cluster.text("tls-server-name")?,
        route: cluster.text("proxy-url")?.map(Route::Proxy).unwrap_or_default(),
        ..Server::default()
    };
    for extension in cluster.get("extensions")?.items()? {
        if extension.get("name")?.string()? == PLUGIN_EXTENSION {
            server.plugin_config = extension.get("extension")?.json();
        }
    }
    Ok(server)
}

fn user(name: &str, fields: &Field<'_>) -> Result<User, ConnectError> {
    let certificate = match (fields.pem("client-certificate")?, fields.pem("client-key")?) {
        (Some(_), None) => return Err(fields.error("has a client certificate, but no client-key")),
        (certificate, key) => certificate.zip(key),
    };
    let mut user = User {
        token: fields.text("token")?,
        token_file: fields.path("tokenFile")?,
        username: fields.text("username")?,
        password: fields.text("password")?,
        certificate,
        impersonation: impersonation(fields)?,
        ..User::default()
    };
    // kubectl turns to an auth provider only if the file has no token or password, and to a plugin
    // only if it has no client certificate either.
    if user.token.is_none() && user.token_file.is_none() && user.username.is_none() {
        user.auth_provider = auth_provider(name, &fields.get("auth-provider")?)?;
        if user.auth_provider.is_none() && user.certificate.is_none() {
            user.plugin = plugin(&fields.get("exec")?)?;
        }
    }
    Ok(user)
}

fn impersonation(user: &Field<'_>) -> Result<Impersonation, ConnectError> {
    let extra = user.get("as-user-extra")?.entries()?.into_iter();
    Ok(Impersonation {
        user: user.text("as")?,
        uid: user.text("as-uid")?,
        groups: user.get("as-groups")?.strings()?,
        extra: extra
            .map(|(key, values)| Ok((key, values.strings()?)))
            .collect::<Result<_, ConnectError>>()?,
    })
}

fn auth_provider(user: &str, provider: &Field<'_>) -> Result<Option<AuthProvider>, ConnectError> {
    let Some(name) = provider.text("name")? else { return Ok(None) };
    if name == "oidc" {
        return Ok(Some(AuthProvider::Oidc(OidcUser {
            kubeconfig: provider.file_path().to_owned(),
            name: user.to_owned(),
            id_token: provider.get("config")?.text("id-token")?,
        })));
    }
    let mut other = kube::config::AuthProviderConfig { name, ..Default::default() };
    for (key, value) in provider.get("config")?.entries()? {
        other.config.insert(key, value.string()?);
    }
    Ok(Some(AuthProvider::Other(other)))
}

fn plugin(exec: &Field<'_>) -> Result<Option<Plugin>, ConnectError> {
    if !exec.is_set() {
        return Ok(None);
    }
    let command = exec.text("command")?.ok_or_else(|| exec.error("has no command"))?;
    let mut plugin = Plugin {
        api_version: exec.text("apiVersion")?,
        // A bare name is looked up on PATH.
        command: (exec.path("command")?.filter(|_| command.contains(is_separator)))
            .unwrap_or_else(|| Path::new(&command).to_owned()),
        args: exec.get("args")?.strings()?,
        install_hint: exec.text("installHint")?,
        may_read_stdin: exec.text("interactiveMode")?.is_none_or(|mode| mode != "Never"),
        wants_cluster_info: exec.flag("provideClusterInfo")?,
        ..Plugin::default()
    };
    for variable in exec.get("env")?.items()? {
        let name = variable.text("name")?.ok_or_else(|| variable.error("has no name"))?;
        plugin.env.insert(name, variable.get("value")?.string()?);
    }
    Ok(Some(plugin))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tenancy_core::schema::Decoder;

    use super::*;

    const CONFIG: &str = "\
current-context: prod
contexts: [{name: prod, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: 'https://first'}}]
users:
- name: u
  user:
";

    fn selected(arguments: &Value, texts: &[&str]) -> Result<(Server, User), String> {
        let files = texts.iter().map(|text| File::parse(Path::new("kube/config"), text));
        files
            .collect::<Result<Vec<_>, _>>()
            .and_then(|files| select(&Decoder::read(arguments).unwrap(), &files))
            .map_err(|error| error.to_string())
    }

    fn user_with(fields: &str) -> Result<User, String> {
        selected(&json!({}), &[&format!("{CONFIG}    {fields}")]).map(|(_, user)| user)
    }

    #[test]
    fn the_first_file_that_sets_something_wins() {
        let second = CONFIG.replace("first", "second");
        let (server, _) = selected(&json!({}), &["current-context: ''", CONFIG, &second]).unwrap();
        assert_eq!(server.url, "https://first");
    }

    #[test]
    fn a_misspelt_context_does_not_fall_back_to_the_current_one() {
        let error = selected(&json!({ "config_context": "prd" }), &[CONFIG]).err().unwrap();
        assert_eq!(error, r#"the kubeconfig has no context "prd"; did you mean "prod"?"#);
    }

    #[test]
    fn a_missing_file_is_blamed_if_the_others_lack_the_context() {
        let folder = tempfile::tempdir().unwrap();
        let [absent, present] =
            ["absent", "present"].map(|name| folder.path().join(name).display().to_string());
        std::fs::write(&present, CONFIG).unwrap();
        let error =
            |arguments| load(&Decoder::read(&arguments).unwrap(), &[&absent, &present]).err();
        assert_eq!(error(json!({})), None);
        let missing = ConnectError::NoFile(absent.clone().into());
        assert_eq!(error(json!({ "config_context": "new" })), Some(missing));
    }

    #[test]
    fn only_a_command_with_a_folder_is_relative_to_the_file() {
        for (command, expected) in [("aws", "aws"), ("bin/login", "kube/bin/login")] {
            let user = user_with(&format!("exec: {{command: {command}, env: null}}")).unwrap();
            assert_eq!(user.plugin.unwrap().command, Path::new(expected));
        }
    }

    #[test]
    fn an_error_names_the_line_and_the_field_but_no_value() {
        for (fields, expected) in [
            ("token: [canary]", "line 7: users[0].user.token must be text"),
            ("client-key-data: canary!", "line 7: users[0].user.client-key-data must be base64"),
            ("client-certificate: canary", "has a client certificate, but no client-key"),
            ("exec: canary", "users[0].user.exec must be a mapping"),
            ("exec: {command: a, args: canary}", "users[0].user.exec.args must be a list"),
            ("token:\u{a0}canary", "line 7: there is a no-break space"),
            ("token: 'canary", "this is not YAML"),
        ] {
            let error = user_with(fields).err().unwrap();
            assert!(error.contains(expected) && !error.contains("canary"), "{error}");
        }
    }
}
