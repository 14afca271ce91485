//! A Terraform root module with its own state.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;
use xtask::control_plane::User;
use xtask::programs::Program;
use xtask::{cli, workspace};

use crate::output::Output;
use crate::scene::{Scene, built};

pub struct Root<'a> {
    scene: &'a Scene,
    folder: tempfile::TempDir,
    /// Who plans and who applies.
    users: (User, User),
    variables: Mutex<Vec<(String, String)>>,
}

impl<'a> Root<'a> {
    pub(crate) fn new(scene: &'a Scene) -> Self {
        let folder = tempfile::tempdir_in(scene.plane().folder()).expect("a folder for the root");
        cli::use_providers(folder.path(), &[(cli::SOURCE, &built())]).expect("a CLI configuration");
        cli::require_provider(folder.path()).expect("a versions.tf");
        Self { scene, folder, users: (User::Planner, User::Applier), variables: Mutex::default() }
    }

    /// This root, run by the administrator.
    pub fn by_admin(self) -> Self {
        Self { users: (User::Admin, User::Admin), ..self }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(self.path())).expect("a folder for the file");
        fs::write(&path, self.scene.real(content)).expect("the file is written");
        path
    }

    /// Copies `examples/<name>` in as the configuration, and prefixes each of `names` with `TEAM-`.
    pub fn example(&self, name: &str, names: &[&str]) -> &Self {
        self.file("versions.tf", "");
        let folder = workspace::root().join("examples").join(name);
        for entry in walkdir::WalkDir::new(&folder)
            .into_iter()
            .flatten()
            .filter(|entry| entry.file_type().is_file())
        {
            let text = fs::read_to_string(entry.path()).expect("an example is text");
            let path = entry.path().strip_prefix(&folder).expect("it lies in its folder");
            self.file(
                &path.to_string_lossy(),
                &names.iter().fold(text, |text, name| text.replace(name, &format!("TEAM-{name}"))),
            );
        }
        self
    }

    /// Replaces the configuration.
    pub fn write(&self, hcl: &str) -> &Self {
        self.file("main.tf", hcl);
        self
    }

    /// Replaces `old` by `new` in the configuration.
    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) -> &Self {
        self.edit_file("main.tf", old, new)
    }

    #[track_caller]
    pub fn edit_file(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = fs::read_to_string(self.path().join(name)).unwrap_or_default();
        let old = self.scene.real(old);
        assert!(text.contains(&old), "no {old:?} in:\n{text}");
        self.file(name, &text.replace(&old, new));
        self
    }

    /// Sets the arguments of the provider block.
    pub fn provider(&self, arguments: &str) -> &Self {
        self.file("provider.tf", &format!("provider \"tenancy\" {{\n{arguments}\n}}\n"));
        self
    }

    /// Sets an environment variable for every later command.
    pub fn env(&self, name: &str, value: &str) -> &Self {
        self.variables.lock().expect("no panic holds it").push((name.to_owned(), value.to_owned()));
        self
    }

    /// The CLI with `arguments`. `apply` and `destroy` run as the applier, and all else as the
    /// planner.
    pub fn command(&self, arguments: &str) -> Command {
        let writes = arguments.starts_with("apply") || arguments.starts_with("destroy");
        let user = if writes { self.users.1 } else { self.users.0 };
        let mut command = cli::command(self.scene.cli, self.path()).expect("the CLI is installed");
        command.env("KUBE_CONFIG_PATH", self.scene.plane().kubeconfig(user));
        // The CLI runs for a moment only, and would spend much of that collecting garbage.
        command.env("GOGC", "800");
        command.env("TF_CLI_ARGS", "-no-color").env("TMPDIR", std::env::temp_dir());
        command.env("TENANCY_HELM", Program::Helm.path().expect("helm is installed"));
        command.envs(self.variables.lock().expect("no panic holds it").clone());
        command
            .args(self.scene.real(arguments).split(' '))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.scene.output(&self.command(arguments).output().expect("the CLI starts"))
    }

    pub fn plan(&self) -> Output {
        self.run("plan -detailed-exitcode")
    }

    pub fn try_apply(&self) -> Output {
        self.run("apply -auto-approve")
    }

    /// Applies, and asserts that nothing is left to do.
    #[track_caller]
    pub fn apply(&self) -> Output {
        let output = self.try_apply();
        output.exits(0);
        self.plans_nothing();
        output
    }

    /// Asserts an empty plan. With Terraform, which has few enough tests, it also asserts one without
    /// a refresh.
    #[track_caller]
    pub fn plans_nothing(&self) {
        self.plan().exits(0);
        if self.scene.cli == Program::Terraform {
            self.run("plan -detailed-exitcode -refresh=false").exits(0);
        }
    }

    pub fn try_destroy(&self) -> Output {
        self.run("destroy -auto-approve")
    }

    #[track_caller]
    pub fn destroy(&self) -> Output {
        self.try_destroy().exits(0).clone()
    }

    /// The state file, or nothing if there is none.
    pub fn state_text(&self) -> String {
        self.scene
            .shown(&fs::read_to_string(self.path().join("terraform.tfstate")).unwrap_or_default())
    }

    /// The attributes of the one instance of the resource `type.name`; null if there is none.
    pub fn state(&self, address: &str) -> Value {
        let state: Value = self.state_text().parse().unwrap_or_default();
        let has_address = |resource: &&Value| {
            address
                .split_once('.')
                .is_some_and(|(ty, name)| resource["type"] == ty && resource["name"] == name)
        };
        let resource = state["resources"].as_array().into_iter().flatten().find(has_address);
        resource.map(|resource| resource["instances"][0]["attributes"].clone()).unwrap_or_default()
    }

    /// The value of the output `name`.
    pub fn output(&self, name: &str) -> Value {
        self.state_text().parse::<Value>().unwrap_or_default()["outputs"][name]["value"].take()
    }
}
