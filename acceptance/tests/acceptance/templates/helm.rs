//! Charts and Go templates, through the real `helm`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use acceptance::{Program, Root, Scene, User, on_one_cli, slow};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::{data, team_with, template, using};
use crate::fixtures::{DEV, other_tenant, tenant};

const TEMPLATES: &str = r"
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  greeting: {{ .Values.greeting | quote }}
  place: {{ .Release.Namespace }}
---
apiVersion: v1
kind: Secret
metadata:
  name: password
  annotations: {made: {{ now | unixEpoch | quote }}}
stringData: {password: {{ randAlphaNum 20 | quote }}}
";

pub fn write_chart(root: &Root<'_>, templates: &str) {
    root.file("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.2.3\n");
    root.file("chart/templates/all.yaml", templates);
}

fn with_chart(source: &str) -> String {
    let helm = format!(
        "parameter {{ name = \"WHO\" }}\nhelm {{\n {source}\n release_name = \"app\"\n \
         values = \"greeting: hello $${{WHO}}\"\n}}"
    );
    team_with("", &helm, r#"parameters = { WHO = "you: all" }"#)
}

fn a_chart_with_random_values_does_not_drift(scene: &Scene) {
    let root = scene.root().by_admin();
    write_chart(&root, TEMPLATES);
    root.write(&with_chart("chart = \"./chart\"")).apply();
    assert_eq!(
        data(scene, "ConfigMap/TEAM-dev/app"),
        json!({ "greeting": "hello you: all", "place": "TEAM-dev" })
    );
    let password = data(scene, "Secret/TEAM-dev/password");
    std::thread::sleep(std::time::Duration::from_secs(1));
    root.plans_nothing();

    write_chart(&root, &TEMPLATES.replace("place:", "where:"));
    root.plan().shows_drift("Template/TEAM", "the files of its chart have changed");
    root.apply();
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/app")["where"], "TEAM-dev");
    assert_eq!(
        data(scene, "Secret/TEAM-dev/password"),
        password,
        "a change elsewhere keeps the password"
    );

    // The chart is stored in the template's record, so a state without the chart's files can use
    // it.
    let _other = scene.applied_by_admin(
        &other_tenant("TEAM-b", DEV)
            .replace("namespaces {", "template { name = \"TEAM\" }\nnamespaces {"),
    );
    assert_ne!(data(scene, "Secret/TEAM-b-dev/password"), password);

    write_chart(&root, "{{ required \"give a size\" .Values.size }}");
    root.plan().warns(&["helm failed", "give a size"]);
    root.env("TENANCY_HELM", "no-such-helm").plan().exits(2).warns(&[
        "is not checked for drift",
        "cannot run helm",
        "put it on PATH",
    ]);
}

const LOGIN: &str = r#"
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  auth: {{ htpasswd .Values.user "made-up" | quote }}
  password: {{ $password | quote }}
  url: "db://{{ .Values.user }}:{{ $password }}@db.example.org"
  certificate: {{ (genSelfSignedCert .Values.user nil nil 1).Cert | quote }}
"#;

fn a_random_value_is_made_afresh_or_named_when_its_inputs_change(scene: &Scene) {
    let root = scene.root().by_admin();
    write_chart(&root, LOGIN);
    let hcl = |user: &str, more: &str| {
        team_with(
            "",
            &format!("helm {{\n chart = \"chart\"\n values = \"user: {user}\"\n}}\n{more}"),
            "",
        )
    };
    let login = || {
        let data = data(scene, "Secret/TEAM-dev/login");
        let text = |key: &str| {
            String::from_utf8(BASE64_STANDARD.decode(data[key].as_str().unwrap()).unwrap())
        };
        ["auth", "password", "url", "certificate"].map(|key| text(key).unwrap())
    };
    root.write(&hcl("bob", "")).try_apply().exits(0);
    let [_, password, _, certificate] = login();

    root.write(&hcl("eve", "")).apply().warns(&[
        "Made afresh: data.auth of Secret/login, data.url of Secret/login.",
        "changes: data.certificate of Secret/login, data.password of Secret/login.",
        "`renew_random_values`",
    ]);
    let [auth, rest @ ..] = login();
    assert!(auth.starts_with("eve:$2a$"), "{auth}");
    assert_eq!(
        rest,
        [password.clone(), format!("db://eve:{password}@db.example.org"), certificate.clone()]
    );

    root.write(&hcl("eve", "renew_random_values = \"2027\"")).apply();
    let [_, new_password, url, new_certificate] = login();
    assert!(
        new_password != password && url.contains(&new_password) && new_certificate != certificate
    );
}

const CAPABILITIES: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Chart.Name }}}
data:
  custom: {{ .Capabilities.APIVersions.Has "tenancy.tf/v1" | quote }}
  kind: {{ .Capabilities.APIVersions.Has "policy/v1/PodDisruptionBudget" | quote }}
  removed: {{ .Capabilities.APIVersions.Has "policy/v1beta1" | quote }}
  version: {{ .Capabilities.KubeVersion.Version }}
  printed: v{{ .Capabilities.KubeVersion }}
  git: {{ semverCompare ">=1.25-0" .Capabilities.KubeVersion.GitVersion | quote }}
  parts: {{ with .Capabilities.KubeVersion }}{{ .Major }}-{{ .Minor }}-{{ .GitVersion }}{{ end }}
  bound: {{ $all := .Capabilities }}{{ $all.KubeVersion.GitVersion }} {{ $all.HelmVersion.Version }}
  files: {{ range $name, $_ := .Files.Glob "notes/*" }}{{ $name }};{{ end }}x
"#;

fn a_chart_comes_out_as_with_helm_install(scene: &Scene) {
    let root = scene.root().by_admin();
    write_chart(&root, CAPABILITIES);
    root.file("chart/charts/inner/Chart.yaml", "apiVersion: v2\nname: inner\nversion: 1.0.0\n");
    root.file("chart/charts/inner/templates/all.yaml", CAPABILITIES);
    root.file("chart/templates/draft.yaml", super::SETTINGS);
    for name in ["notes/kept.txt", "notes/local.env"] {
        root.file(&format!("chart/{name}"), "");
    }
    root.file("chart/.helmignore", "# Never published.\n*.env\ntemplates/draft.*\n");
    let helm = |arguments: &str| {
        let mut helm = xtask::cli::isolated(&Program::Helm.path().unwrap(), root.path());
        helm.env("KUBECONFIG", scene.plane().kubeconfig(User::Admin));
        xtask::workspace::capture(helm.args(scene.real(arguments).split(' '))).unwrap();
    };
    root.file("packed/Chart.yaml", "apiVersion: v2\nname: packed\nversion: 1.0.0\n");
    root.file("packed/templates/all.yaml", CAPABILITIES);
    helm("package packed --destination chart/charts");
    helm("install app chart --namespace TEAM-plain --create-namespace");
    helm("package chart");

    let config_maps = |namespace: &str| {
        let names = scene.kube.names(&format!("ConfigMap/{namespace}/"), "");
        let own = names.into_iter().filter(|name| name != "kube-root-ca.crt");
        own.map(|name| data(scene, &format!("ConfigMap/{namespace}/{name}"))).collect::<Vec<_>>()
    };
    for chart in ["app-1.2.3.tgz", "chart"] {
        root.write(&team_with("", &format!("helm {{ chart = {chart:?} }}"), "")).apply();
        assert_eq!(config_maps("TEAM-dev"), config_maps("TEAM-plain"));
    }
    let seen = data(scene, "ConfigMap/TEAM-dev/inner");
    assert_eq!([&seen["custom"], &seen["kind"], &seen["removed"]], ["true", "true", "false"]);
    assert!(!scene.kube.get("Template/TEAM").to_string().contains("local.env"));
}

/// Serves the chart of `root` from a repository at `address`, and returns the arguments that name it.
pub fn serve_chart(root: &Root<'_>, address: &str) -> String {
    for arguments in ["package chart --destination repository", "repo index repository"] {
        let mut helm = xtask::cli::isolated(&Program::Helm.path().unwrap(), root.path());
        xtask::workspace::capture(helm.args(arguments.split(' '))).unwrap();
    }
    let listener = TcpListener::bind((address, 0)).unwrap();
    let folder = root.path().join("repository");
    let source =
        format!("chart = \"app\"\nrepository = \"http://{}\"\n", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().take(100).flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let body =
                std::fs::read(folder.join(&head[0].split(' ').nth(1).unwrap()[1..])).unwrap();
            write!(
                stream,
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                body.len()
            )
            .unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    source
}

fn a_chart_can_come_from_a_repository(scene: &Scene) {
    let root = scene.root().by_admin();
    write_chart(&root, TEMPLATES);
    let source = serve_chart(&root, "127.0.0.1");
    root.write(&with_chart(&format!("{source}version = \"^1\"")))
        .plan()
        .fails_with(&["give an exact one"]);
    root.edit("^1", "1.2.3").apply();
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/app")["place"], "TEAM-dev");
}

fn a_go_template_has_the_parameters_and_helms_functions(scene: &Scene) {
    let go = r#"parameter { name = "SIZES" }
  go_template = <<GO
{{- range splitList "," .SIZES }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: size-{{ . }}}
data: {owner: {{ $.Values.TENANT | quote }}, loud: {{ upper . | quote }}}
{{- end }}
GO"#;
    let root = scene.applied_by_admin(&team_with("", go, r#"parameters = { SIZES = "s,m" }"#));
    assert_eq!(data(scene, "ConfigMap/TEAM-dev/size-m"), json!({ "owner": "TEAM", "loud": "M" }));
    root.edit("s,m", "s,l").apply();
    assert_eq!(
        scene.kube.names("ConfigMap/TEAM-dev/", "tenancy.tf/template"),
        ["size-l", "size-s"]
    );
}

fn a_chart_is_the_same_however_many_namespaces_get_it(scene: &Scene) {
    let root = scene.root().by_admin();
    let config_map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }}}\n";
    write_chart(&root, config_map);
    let dependency = "dependencies: [{name: debug, version: 1.0.0, condition: debug.enabled}]";
    root.file(
        "chart/Chart.yaml",
        &format!("apiVersion: v2\nname: app\nversion: 1.0.0\n{dependency}"),
    );
    root.file("chart/charts/debug/Chart.yaml", "apiVersion: v2\nname: debug\nversion: 1.0.0\n");
    root.file("chart/charts/debug/templates/all.yaml", config_map);
    let helm = "parameter { name = \"DEBUG\" }\nhelm {\n chart = \"chart\"\n \
                values = \"debug: {enabled: '$${{DEBUG}}'}\"\n}";
    let block = |operator: &str, debug: bool| {
        using(&format!(
            "parameters = {{ DEBUG = {debug} }}\nselector {{\nmatch_expressions {{\n\
             key = \"tenancy.tf/kind\"\noperator = \"{operator}\"\nvalues = [\"a\"]\n}}\n}}"
        ))
    };
    let blocks = format!("{}\n{}", block("In", true), block("NotIn", false));
    let namespaces = r#"with_tenant_prefix = ["a", "b", "c", "prod"]"#;
    root.write(&(tenant(namespaces, &blocks) + &template("", helm))).apply();
    let has = |name: &str| {
        ["a", "b", "c", "prod"]
            .map(|it| scene.kube.find(&format!("ConfigMap/TEAM-{it}/{name}")).is_some())
    };
    assert_eq!([has("app"), has("debug")], [[true; 4], [true, false, false, false]]);
}

on_one_cli!(
    a_chart_is_the_same_however_many_namespaces_get_it,
    a_chart_comes_out_as_with_helm_install,
    a_chart_with_random_values_does_not_drift,
    a_chart_can_come_from_a_repository,
    a_go_template_has_the_parameters_and_helms_functions,
);
slow!(a_random_value_is_made_afresh_or_named_when_its_inputs_change);
