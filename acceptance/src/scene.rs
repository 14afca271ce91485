//! The context of one test: a CLI, a control plane, and a name of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::json;
use xtask::control_plane::{ControlPlane, User};
use xtask::node::Node;
use xtask::programs::Program;
use xtask::proxy::Proxy;

use crate::alias::Alias;
use crate::kube::Kube;
use crate::output::Output;
use crate::root::Root;
use crate::spare::Loan;

pub struct Scene {
    pub cli: Program,
    /// The cluster, as its administrator.
    pub kube: Kube,
    plane: Arc<ControlPlane>,
    node: Option<Arc<Node>>,
    _loan: Option<Loan>,
}

impl Scene {
    /// On the control plane that tests share.
    pub fn shared(cli: Program) -> Self {
        static SHARED: LazyLock<Arc<ControlPlane>> =
            LazyLock::new(|| Scene::bare(Program::Tofu, &[]).installed().plane);
        Self::on(cli, SHARED.clone())
    }

    /// On a control plane of its own, for a test that changes what all tenants share.
    pub fn alone(cli: Program) -> Self {
        if let Some(loan) = Loan::of_spare(Self::admin) {
            let scene = Self::on(cli, loan.plane()).installed();
            return Self { _loan: Some(loan), ..scene };
        }
        let scene = Self::bare(cli, &[]).installed();
        Self { _loan: Some(Loan::of_new(scene.plane.clone(), Self::admin(&scene.plane))), ..scene }
    }

    fn installed(self) -> Self {
        self.tenancy(&self.root(), User::Admin, "install").exits(0);
        self
    }

    /// On a control plane of its own that the provider has never seen, with more `flags` for the
    /// API server.
    pub fn bare(cli: Program, flags: &[&str]) -> Self {
        Self::on_new(cli, ControlPlane::start_with(flags).expect("the control plane starts"))
    }

    /// As [`Self::alone`], with a node that runs pods. This thread then reaches nothing but that cluster.
    pub fn on_a_node() -> Self {
        Self::on_an_empty_node().installed()
    }

    /// As [`Self::on_a_node`], in a cluster that the provider has never seen.
    pub fn on_an_empty_node() -> Self {
        let (node, plane) = Node::start().expect("the node starts");
        Self { node: Some(Arc::new(node)), ..Self::on_new(Program::Tofu, plane) }
    }

    fn on_new(cli: Program, plane: ControlPlane) -> Self {
        let scene = Self::on(cli, Arc::new(plane));
        scene.bind(User::Planner, "tenancy-plan");
        scene.bind(User::Applier, "tenancy-apply");
        scene
    }

    /// As [`Self::bare`], with MutatingAdmissionPolicies if this version of Kubernetes has them.
    pub fn with_mutating_policies(cli: Program) -> Self {
        let flags = ControlPlane::flags_for_mutating_policies();
        Self::bare(cli, flags.as_slice().as_flattened())
    }

    fn on(cli: Program, plane: Arc<ControlPlane>) -> Self {
        Self { cli, kube: Self::admin(&plane), plane, node: None, _loan: None }
    }

    fn admin(plane: &ControlPlane) -> Kube {
        Kube { api: plane.api(User::Admin).expect("a client"), alias: Alias::new() }
    }

    /// A second cluster, in which `TEAM` means the same.
    pub fn second_cluster(&self) -> Self {
        let mut other = Self::alone(self.cli);
        other.kube.alias = self.kube.alias.clone();
        other
    }

    /// The same cluster, with another meaning of `TEAM`.
    pub fn neighbour(&self) -> Self {
        Self::on(self.cli, self.plane.clone())
    }

    /// Whether the CLI is newer than Terraform 1.7, the last without provider functions.
    pub fn cli_has_functions(&self) -> bool {
        !["1.5.", "1.6.", "1.7."].iter().any(|prefix| self.cli.version().starts_with(prefix))
    }

    /// Whether the CLI is of version 1.11 or later, and so knows write-only arguments.
    pub fn cli_has_write_only(&self) -> bool {
        let version = self.cli.version();
        version.split('.').nth(1).is_some_and(|minor| minor.parse().is_ok_and(|it: u32| it >= 11))
    }

    pub fn plane(&self) -> &ControlPlane {
        &self.plane
    }

    pub fn node(&self) -> &Arc<Node> {
        self.node.as_ref().expect("the scene is on a node")
    }

    /// A new root module, with an empty state.
    pub fn root(&self) -> Root<'_> {
        Root::new(self)
    }

    /// A new root module in which `hcl` is applied.
    #[track_caller]
    pub fn applied(&self, hcl: &str) -> Root<'_> {
        self.set_up(self.root(), hcl)
    }

    /// As [`Self::applied`], by the administrator: templates need rights beyond the two roles.
    #[track_caller]
    pub fn applied_by_admin(&self, hcl: &str) -> Root<'_> {
        self.set_up(self.root().by_admin(), hcl)
    }

    /// Many tests start from the same `hcl`. Only the first of them asserts an empty plan after it.
    #[track_caller]
    fn set_up<'a>(&self, root: Root<'a>, hcl: &str) -> Root<'a> {
        static SEEN: Mutex<BTreeSet<(&str, String)>> = Mutex::new(BTreeSet::new());
        root.write(hcl).try_apply().exits(0);
        if SEEN.lock().expect("no panic holds it").insert((self.cli.name(), hcl.to_owned())) {
            root.plans_nothing();
        }
        root
    }

    /// Runs kubectl as the administrator, in the folder of `root`.
    pub fn kubectl(&self, root: &Root<'_>, arguments: &str) -> Output {
        let mut command = xtask::cli::isolated(
            &Program::Kubectl.path().expect("kubectl is installed"),
            root.path(),
        );
        command
            .env("KUBECONFIG", self.plane.kubeconfig(User::Admin))
            .args(self.real(arguments).split(' '));
        self.output(&command.output().expect("kubectl starts"))
    }

    /// A proxy that all of the requests of `root` go through from now on.
    pub fn proxy_for(&self, root: &Root<'_>) -> Proxy {
        let proxy =
            Proxy::start(self.plane.anonymous().expect("a client")).expect("the proxy starts");
        root.env("KUBE_HOST", &proxy.url());
        proxy
    }

    /// The `tenancy` command with `arguments`, in the folder of `root`, run by `user`.
    pub fn tenancy_command(&self, root: &Root<'_>, user: User, arguments: &str) -> Command {
        let mut command = xtask::cli::isolated(&built().join("tenancy"), root.path());
        command
            .env("TENANCY_HELM", Program::Helm.path().expect("helm is installed"))
            .env("KUBECONFIG", self.plane.kubeconfig(user))
            .args(self.real(arguments).split(' '));
        command
    }

    pub fn tenancy(&self, root: &Root<'_>, user: User, arguments: &str) -> Output {
        self.output(&self.tenancy_command(root, user, arguments).output().expect("tenancy starts"))
    }

    /// Writes a kubeconfig for `user` in `group` into the folder of `root`, and returns its name.
    pub fn impersonating(&self, root: &Root<'_>, user: &str, group: &str) -> &'static str {
        let text =
            std::fs::read_to_string(self.plane.kubeconfig(User::Admin)).expect("a kubeconfig");
        let mut kubeconfig: serde_json::Value = text.parse().expect("it is JSON");
        kubeconfig["clusters"][0]["cluster"]["certificate-authority"] = "../ca.pem".into();
        kubeconfig["users"][0]["user"]["as"] = user.into();
        kubeconfig["users"][0]["user"]["as-groups"] = json!([group]);
        root.file("member.kubeconfig", &kubeconfig.to_string());
        "member.kubeconfig"
    }

    /// Gives `user` a ClusterRole everywhere.
    pub fn bind(&self, user: User, cluster_role: &str) {
        let binding = json!({
            "roleRef": { "kind": "ClusterRole", "name": cluster_role },
            "subjects": [{ "kind": "User", "name": user.name() }],
        });
        self.kube.create(&format!("ClusterRoleBinding/{}-{cluster_role}", user.name()), binding);
    }

    /// `text` with the test's own name in place of `TEAM`.
    pub fn real(&self, text: &str) -> String {
        self.kube.alias.real(text)
    }

    pub(crate) fn shown(&self, text: &str) -> String {
        self.kube.alias.shown(text)
    }

    pub fn output(&self, output: &std::process::Output) -> Output {
        Output::new(output, &self.kube.alias)
    }
}

/// The folder of the executables that were built with this test.
pub fn built() -> PathBuf {
    let test = std::env::current_exe().expect("the test knows its path");
    let folder = test.ancestors().nth(2).expect("a test lies in target/*/deps").to_owned();
    let is_built = folder.join("terraform-provider-tenancy").exists();
    assert!(is_built, "the provider is not built; run the tests with `cargo xtask test`");
    folder
}
