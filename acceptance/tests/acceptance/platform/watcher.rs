//! Runs `tenancy reconcile` with nothing but the rights that its manifests give it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use acceptance::{Root, Scene, User};
use serde_json::{Value, json};
use xtask::proxy::Proxy;
use xtask::workspace;

/// A running `reconcile --watch`, which ends with the test.
pub struct Watcher {
    pub process: Child,
    health: String,
}

impl Watcher {
    pub fn start(scene: &Scene, root: &Root<'_>) -> Self {
        Self::start_with(scene, root, "reconcile.kubeconfig")
    }

    /// `kubeconfig` may be followed by more flags.
    pub fn start_with(scene: &Scene, root: &Root<'_>, kubeconfig: &str) -> Self {
        let arguments =
            &format!("reconcile --watch --kubeconfig {kubeconfig} --health 127.0.0.1:0");
        let mut process = scene
            .tenancy_command(root, User::Planner, arguments)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let health = log.next().unwrap().rsplit(' ').next().unwrap().to_owned();
        std::thread::spawn(move || log.for_each(|it| eprintln!("{it}")));
        Self { process, health }
    }

    /// The whole HTTP response to a request with the bearer `token`, if there is one.
    pub fn get(&self, path: &str, token: Option<&str>) -> String {
        let mut stream = std::net::TcpStream::connect(&self.health).unwrap();
        let bearer = token.map(|it| format!("authorization: Bearer {it}\r\n")).unwrap_or_default();
        write!(stream, "GET {path} HTTP/1.1\r\nhost: x\r\n{bearer}\r\n").unwrap();
        std::io::read_to_string(stream).unwrap()
    }

    /// A token with which `/metrics` answers. Panics unless that refuses everyone else, such as a pod in
    /// `namespace`.
    pub fn only_scraper(&self, scene: &Scene, root: &Root<'_>, namespace: &str) -> String {
        let [scraper, of_tenant] = ["default", namespace].map(|namespace| {
            let created = scene.kubectl(root, &format!("create token default -n {namespace}"));
            created.exits(0).stdout.trim().to_owned()
        });
        let bind = "create clusterrolebinding scrape --clusterrole tenancy:metrics --serviceaccount default:default";
        scene.kubectl(root, bind).exits(0);
        for (token, status) in [(None, 401), (Some("made-up"), 401), (Some(&*of_tenant), 403)] {
            let answer = self.get("/metrics", token);
            assert!(
                answer.starts_with(&format!("HTTP/1.1 {status}")) && !answer.contains("tenancy_"),
                "{answer}"
            );
        }
        scraper
    }

    /// Stops it as Kubernetes does, and waits until it has ended.
    pub fn terminate(&mut self) {
        let kill = Command::new("kill").arg(self.process.id().to_string()).status();
        assert!(kill.unwrap().success() && self.process.wait().unwrap().success());
    }

    pub fn is(&self, standing: &str) -> bool {
        let answer = self.get("/readyz", None);
        answer.starts_with("HTTP/1.1 200") == (standing != "unready")
            && answer.trim().ends_with(standing)
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Sends all that later processes ask of the cluster through a proxy.
pub fn through_proxy(scene: &Scene, root: &Root<'_>) -> Proxy {
    let proxy = Proxy::start(scene.plane().anonymous().unwrap()).unwrap();
    let path = root.path().join("reconcile.kubeconfig");
    let mut kubeconfig: Value = std::fs::read_to_string(&path).unwrap().parse().unwrap();
    kubeconfig["clusters"][0]["cluster"] = json!({ "server": proxy.url() });
    std::fs::write(path, kubeconfig.to_string()).unwrap();
    proxy
}

/// Applies the manifests and the extra role, and writes a kubeconfig for their service account.
pub fn deploy(scene: &Scene, root: &Root<'_>) {
    std::fs::copy(
        workspace::root().join("deploy/reconcile.yaml"),
        root.path().join("reconcile.yaml"),
    )
    .unwrap();
    let extra = scene.tenancy(
        root,
        User::Planner,
        "rbac --for reconcile --service-account tenancy-system/reconcile",
    );
    root.file("extra.yaml", &extra.exits(0).stdout);
    scene.kubectl(root, "apply --validate=strict -f reconcile.yaml -f extra.yaml").exits(0);
    let token =
        scene.kubectl(root, "create token reconcile -n tenancy-system").exits(0).stdout.clone();
    let mut kubeconfig: Value =
        std::fs::read_to_string(scene.plane().kubeconfig(User::Admin)).unwrap().parse().unwrap();
    kubeconfig["users"][0]["user"]["token"] = token.trim().into();
    kubeconfig["clusters"][0]["cluster"]["certificate-authority"] = "../ca.pem".into();
    root.file("reconcile.kubeconfig", &kubeconfig.to_string());
}
