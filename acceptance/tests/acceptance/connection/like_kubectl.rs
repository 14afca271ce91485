//! Runs kubectl and `tenancy` with the same kubeconfigs and environments, and compares the results.
//!
//! The users here have no rights, so the API server's refusal tells whom it took a request for.

use std::fs;
use std::process::Command;

use acceptance::{Output, Program, Root, Scene, built, on_one_cli};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use xtask::control_plane::Authority;
use xtask::workspace::make_executable;

use super::servers::{self, Log};

const PLUGIN: &str = r#"#!/bin/sh
echo "please log in" >&2
echo "$KUBERNETES_EXEC_INFO" >> runs
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":%s}' "$1"
"#;

struct Comparison<'a> {
    scene: &'a Scene,
    root: Root<'a>,
    log: Log,
    /// The token of the service account `TEAM`. It is a JWT, so it serves as an ID token too.
    token: String,
}

/// What one program did.
struct Run {
    output: Output,
    /// The user, and then what the plugin, the proxy and the issuer saw.
    result: String,
    plugin_input: Value,
}

impl<'a> Comparison<'a> {
    fn new(scene: &'a Scene) -> Self {
        let root = scene.root();
        scene.kube.create("ServiceAccount/default/TEAM", json!({}));
        let token = scene.kubectl(&root, "create token TEAM").exits(0).stdout.trim().to_owned();
        root.file("kube/ca.pem", &scene.plane().authority().pem());
        make_executable(&root.file("kube/plugin.sh", PLUGIN)).unwrap();
        Self { scene, root, log: Log::default(), token }
    }

    /// A kubeconfig for the control plane, in which `cluster` and `user` add or replace fields.
    fn kubeconfig(&self, cluster: &Value, user: &Value) -> String {
        let mut fields =
            json!({ "server": self.scene.plane().url(), "certificate-authority": "ca.pem" });
        fields.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
        let unused = json!({ "auth-provider": { "name": "oidc", "config": null } });
        let config = json!({
            "clusters": [{ "name": "c", "cluster": fields }],
            "users": [{ "name": "unused", "user": unused }, { "name": "u", "user": user }],
            "contexts": [{ "name": "prod", "context": { "cluster": "c", "user": "u" } }],
            "current-context": "prod",
        });
        format!("{config:#}")
    }

    fn with_token(&self, cluster: &Value) -> String {
        self.kubeconfig(cluster, &json!({ "token": self.token }))
    }

    fn run(&self, mut command: Command, kubeconfig: &str, variables: &[(&str, &str)]) -> Run {
        let file = self.root.file("kube/config", kubeconfig);
        let runs = self.root.file("runs", "");
        command.env("KUBECONFIG", "kube/config").envs(variables.iter().copied());
        let output = self.scene.output(&command.output().unwrap());

        let text = output.text();
        let user = match text.split_once("User \"").and_then(|(_, rest)| rest.split_once('"')) {
            Some((user, _)) => user.trim_start_matches("system:serviceaccount:default:"),
            None if text.contains("Unauthorized") => "unauthorized",
            None => "no request",
        };
        let runs = fs::read_to_string(runs).unwrap();
        let mut facts = vec![user.to_owned()];
        facts.extend(runs.matches("ExecCredential").map(|_| "plugin".to_owned()));
        facts.extend(text.contains("please log in").then(|| "prompt".to_owned()));
        facts.extend(self.log.take());
        facts.extend(fs::read_to_string(file).unwrap().contains("second").then(|| "saved".into()));
        let plugin_input = serde_json::from_str(&runs).unwrap_or_default();
        Run { result: facts.join(", "), output, plugin_input }
    }

    /// Asserts that both programs have the `expected` result, and returns the output of `tenancy`.
    #[track_caller]
    fn both(&self, kubeconfig: &str, variables: &[(&str, &str)], expected: &str) -> Output {
        let [theirs, ours] = [
            (Program::Kubectl.path().unwrap(), "get --raw /api/v1/namespaces"),
            (built().join("tenancy"), "status"),
        ]
        .map(|(program, arguments)| {
            let mut command = xtask::cli::isolated(&program, self.root.path());
            command.args(arguments.split(' '));
            self.run(command, kubeconfig, variables)
        });
        for (name, run) in [("kubectl", &theirs), ("tenancy", &ours)] {
            let output = run.output.text();
            assert_eq!(run.result, expected, "{name} {variables:?}\n{kubeconfig}\n{output}");
        }
        assert_eq!(ours.plugin_input, theirs.plugin_input);
        ours.output.never_says(&self.token);
        ours.output
    }

    fn files(&self) {
        let plain = self.with_token(&json!({}));
        self.root.file("no-context", "current-context: \"\"\nusers: null");
        self.root.file("empty", "");
        let list = ("KUBECONFIG", "absent:no-context::empty:kube/config");
        self.both(&plain, &[list], "TEAM");
        self.both(&plain.replacen('{', "{\"current-context\": \"old\",", 1), &[], "TEAM");

        let wrapped = BASE64_STANDARD.encode(self.scene.plane().authority().pem()) + "\n";
        let blanks = json!({
            "certificate-authority": "",
            "certificate-authority-data": wrapped,
            "tls-server-name": "",
            "proxy-url": "",
        });
        self.both(&self.with_token(&blanks), &[], "TEAM");
    }

    fn certificates(&self) {
        let trusting = |file: &str| self.with_token(&json!({ "certificate-authority": file }));
        self.both(
            &trusting(self.scene.plane().folder().join("server.pem").to_str().unwrap()),
            &[],
            "TEAM",
        );
        let sibling = self.scene.plane().authority().issue("kube-apiserver", "servers").unwrap();
        for wrong in [Authority::new().unwrap().pem(), sibling.certificate] {
            self.root.file("kube/wrong.pem", &wrong);
            self.both(&trusting("wrong.pem"), &[], "no request").says("invalid peer certificate");
        }
        self.both(&self.with_token(&json!({ "tls-server-name": "elsewhere" })), &[], "no request")
            .says("is for another name; set `tls_server_name`");
        let mut insecure = json!({ "insecure-skip-tls-verify": true });
        self.both(&self.with_token(&insecure), &[], "no request")
            .says("verification is turned off");
        insecure["certificate-authority"] = Value::Null;
        self.both(&self.with_token(&insecure), &[], "TEAM");

        // The cluster does not trust this certificate. That it answers 401, and does not take the
        // request as anonymous, shows that the certificate was presented.
        self.root.file("kube/v1.pem", include_str!("../../data/version-1-identity.pem"));
        let version_1 = json!({ "client-certificate": "v1.pem", "client-key": "v1.pem" });
        self.both(&self.kubeconfig(&json!({}), &version_1), &[], "unauthorized");
    }

    fn credentials(&self) {
        let identity = self.scene.plane().authority().issue("jo", "nobody").unwrap();
        self.root.file("kube/jo.pem", &(identity.certificate.clone() + &identity.key));
        self.root.file("kube/token", &format!("{}\n", self.token));
        let plugin = |status: Value| {
            json!({
                "apiVersion": "client.authentication.k8s.io/v1",
                "command": "./plugin.sh",
                "args": [status.to_string()],
                "interactiveMode": "IfAvailable",
                "provideClusterInfo": true,
            })
        };
        let for_token = plugin(json!({ "token": self.token }));
        let for_certificate = plugin(
            json!({ "clientCertificateData": identity.certificate, "clientKeyData": identity.key }),
        );
        let admin = self.scene.plane().token(acceptance::User::Admin);
        let extension =
            json!({ "name": "client.authentication.k8s.io/exec", "extension": { "retries": 2 } });
        for (user, expected) in [
            (json!({ "token": "stale", "tokenFile": "token" }), "TEAM"),
            (json!({ "token": admin, "as": "sam", "as-groups": ["nobody"] }), "sam"),
            (json!({ "token": "", "exec": for_token }), "TEAM, plugin, prompt"),
            (json!({ "exec": for_certificate }), "jo, plugin, prompt"),
            (
                json!({
                    "client-certificate": "jo.pem",
                    "client-key": "jo.pem",
                    "exec": for_token,
                }),
                "jo",
            ),
        ] {
            self.both(
                &self.kubeconfig(&json!({ "extensions": [extension] }), &user),
                &[],
                expected,
            );
        }
    }

    fn oidc(&self) {
        let issuer = servers::issuer(self.token.clone(), &self.log);
        let kubeconfig = |id_token: &str, refresh_token: &str| {
            let config = json!({
                "idp-issuer-url": format!("http://{issuer}/"),
                "client-id": "cli",
                "client-secret": "s&",
                "id-token": id_token,
                "refresh-token": refresh_token,
            });
            let user = json!({ "auth-provider": { "name": "oidc", "config": config } });
            self.kubeconfig(&json!({}), &user)
        };
        let expired = format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1000}"#));
        self.both(&kubeconfig(&self.token, "first"), &[], "TEAM");
        self.both(&kubeconfig(&expired, "first"), &[], "TEAM, renewed, saved");
        self.both(&kubeconfig(&expired, "canary"), &[], "no request")
            .says("(invalid_grant); log in again")
            .never_says("canary");
    }

    fn proxies(&self) {
        let url = self.scene.plane().url();
        let upstream = url.trim_start_matches("https://").parse().unwrap();
        let proxy = servers::proxy(upstream, &self.log).to_string();
        let [http, socks] =
            ["http", "socks5"].map(|scheme| format!("{scheme}://me:p%40ss@{proxy}"));
        self.both(&self.with_token(&json!({})), &[("HTTPS_PROXY", &http)], "TEAM");

        // Only `localhost` in lower case is exempt from proxies, so this name can take either route
        // and still never leaves the machine.
        let server = url.replace("127.0.0.1", "LOCALHOST");
        let kubeconfig = self.with_token(&json!({ "server": server }));
        for (proxy, no_proxy, expected) in [
            (&proxy, "", "TEAM, tunnel"),
            (&http, "10.*,<local>", "TEAM, tunnel me:p@ss"),
            (&socks, ".localhost,localhost:1", "TEAM, socks me:p@ss"),
            (&http, "localhost,", "TEAM"),
        ] {
            self.both(&kubeconfig, &[("https_proxy", proxy), ("NO_PROXY", no_proxy)], expected);
        }
        let named = self.with_token(&json!({ "proxy-url": http }));
        self.both(&named, &[("NO_PROXY", "*")], "TEAM, tunnel me:p@ss");
    }
}

fn what_kubectl_takes_has_the_same_result(scene: &Scene) {
    let comparison = Comparison::new(scene);
    comparison.files();
    comparison.certificates();
    comparison.credentials();
    comparison.oidc();
    comparison.proxies();
}

on_one_cli!(what_kubectl_takes_has_the_same_result);
