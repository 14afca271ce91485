//! Who can log in to a real Vault with the role of `examples/accounts/vault`. `cargo xtask vault` runs this.

use std::net::TcpListener;
use std::process::Command;

use acceptance::{Output, Program, Root, Scene, eventually};
use serde_json::{Value, json};
use xtask::control_plane::Supervisor;

use crate::fixtures::other_tenant;

struct Vault<'a> {
    scene: &'a Scene,
    root: &'a Root<'a>,
    address: String,
    _server: Supervisor,
}

impl<'a> Vault<'a> {
    fn start(scene: &'a Scene, root: &'a Root<'a>) -> Self {
        let folder = scene.plane().folder().join("vault");
        std::fs::create_dir(&folder).unwrap();
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let flags = format!(
            "server -dev -dev-no-store-token -dev-root-token-id=root -dev-listen-address={address}"
        );
        let program = Program::Vault.path().unwrap().display().to_string();
        let command = [program].into_iter().chain(flags.split(' ').map(String::from)).collect();
        let server = Supervisor::start(&folder, &[("vault", command)]).unwrap();
        let vault = Self { scene, root, address, _server: server };
        eventually("Vault had started", || vault.run("auth enable kubernetes").code == Some(0));
        vault
    }

    fn run(&self, arguments: &str) -> Output {
        let mut command = Command::new(Program::Vault.path().unwrap());
        command.args(arguments.split(' ')).current_dir(self.root.path()).env_clear();
        command.env("HOME", self.root.path()).env("VAULT_TOKEN", "root");
        self.scene.output(
            &command.env("VAULT_ADDR", format!("http://{}", self.address)).output().unwrap(),
        )
    }

    fn write(&self, path: &str, body: &Value) -> Output {
        self.root.file("request.json", &body.to_string());
        self.run(&format!("write auth/kubernetes/{path} @request.json"))
    }

    fn token_of(&self, namespace: &str, account: &str) -> String {
        self.scene
            .kubectl(self.root, &format!("create token {account} -n {namespace}"))
            .exits(0)
            .stdout
            .trim()
            .into()
    }

    fn log_in(&self, namespace: &str) -> Output {
        self.write("login", &json!({ "role": "payments", "jwt": self.token_of(namespace, "app") }))
    }
}

#[test]
#[ignore = "needs Vault; `cargo xtask vault` runs it"]
fn only_the_accounts_of_the_tenants_active_namespaces_log_in() {
    let scene = &Scene::alone(Program::Tofu);
    let root = scene.root();
    let other = other_tenant("search", "with_tenant_prefix = [\"dev\"]")
        .replace("\"TEAM\"", "tenancy_quota.small.name");
    root.example("accounts/vault", &[]).file("other.tf", &other);
    root.apply();
    let sandbox = &scene.kube.names("Namespace", "tenancy.tf/kind=sandbox")[0];
    for namespace in ["search-dev", sandbox] {
        scene.kube.create(&format!("ServiceAccount/{namespace}/app"), json!({}));
    }
    for arguments in [
        "create serviceaccount vault -n default",
        "create clusterrole namespace-reader --verb get --resource namespaces",
        "create clusterrolebinding vault-namespaces --clusterrole namespace-reader --serviceaccount default:vault",
        "create clusterrolebinding vault-reviews --clusterrole system:auth-delegator --serviceaccount default:vault",
    ] {
        scene.kubectl(&root, arguments).exits(0);
    }
    let vault = Vault::start(scene, &root);
    let cluster = json!({
        "kubernetes_host": scene.plane().url(),
        "kubernetes_ca_cert": scene.plane().authority().pem(),
        "token_reviewer_jwt": vault.token_of("default", "vault"),
        "disable_local_ca_jwt": true,
    });
    vault.write("config", &cluster).exits(0);
    vault.write("role/payments", &root.output("vault_role")).exits(0);

    for namespace in ["payments-dev", "payments-prod"] {
        vault.log_in(namespace).exits(0).says("payments");
    }
    root.edit("[\"dev\", \"prod\"]", "[\"prod\"]").apply();
    for namespace in ["search-dev", sandbox, "payments-dev"] {
        vault.log_in(namespace).exits(2).says("namespace not authorized");
    }
    vault.log_in("payments-prod").exits(0);
}
