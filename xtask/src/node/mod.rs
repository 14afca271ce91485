//! A cluster of one node that runs real pods: containerd, a kubelet, kube-proxy and CoreDNS.
//!
//! It lives in a [`Sandbox`], and so does the network of the thread that starts it. It pulls no image, and
//! enforces no limit on CPU or memory. Its network plugin enforces no NetworkPolicy.

mod images;
mod sandbox;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::json;

use self::images::Image;
pub use self::sandbox::Sandbox;
use crate::control_plane::{ControlPlane, Supervisor, User};
use crate::programs::{Program, debian};
use crate::workspace::capture;

pub const NAME: &str = "node-1";
pub const ADDRESS: &str = "192.0.2.1";
/// The image of busybox. Unless it is given a command, it serves its pod's name on port 8080.
pub const BUSYBOX: &str = "ghcr.io/example/web:1";
/// The usual name for [`Node::add_tenancy_image`].
pub const TENANCY: &str = "example.org/tenancy:1";

const POD_ADDRESSES: &str = "10.244.0.0/24";
/// The address of the Service in `dns.yaml`.
const DNS_ADDRESS: &str = "10.96.0.10";
const PAUSE: &str = "example.org/pause:1";
const PROGRAMS: [Program; 3] = [Program::Kubelet, Program::KubeProxy, Program::CoreDns];
const START_TIMEOUT: Duration = Duration::from_mins(2);

/// The node, which stops when it is dropped.
pub struct Node {
    pub sandbox: Sandbox,
    _scheduler: Supervisor,
}

/// Gets all that a node needs, and returns the folder with the files of Debian's packages.
pub fn fetch() -> Result<PathBuf> {
    for program in PROGRAMS {
        program.path()?;
    }
    let runtime = ["containerd", "runc", "containernetworking-plugins"];
    let tools = ["busybox-static", "iproute2", "iptables", "nftables"];
    debian::tree("node", &[&runtime[..], &tools].concat())
}

impl Node {
    /// Starts a node and its control plane, and returns once DNS runs. From then on, this thread can reach
    /// nothing else.
    pub fn start() -> Result<(Self, ControlPlane)> {
        let mut sandbox = Sandbox::start(&fetch()?)?;
        set_up_network(&sandbox)?;
        sandbox.enter_network()?;
        start_containerd(&mut sandbox)?;
        let plane = ControlPlane::start_with(&[
            "--bind-address=0.0.0.0",
            &format!("--advertise-address={ADDRESS}"),
            "--service-cluster-ip-range=10.96.0.0/24",
            "--endpoint-reconciler-type=lease",
            "--authorization-mode=Node",
            "--enable-admission-plugins=NodeRestriction",
            "--kubelet-client-certificate=server.pem",
            "--kubelet-client-key=server.key",
            "--kubelet-preferred-address-types=InternalIP",
        ])?;
        let mut node = Self { sandbox, _scheduler: plane.start_scheduler()? };
        node.add_basic_images()?;
        node.start_kubelet_and_proxy(&plane)?;
        node.start_dns(&plane)?;
        Ok((node, plane))
    }

    /// Adds an image with Helm and the `tenancy` command of the folder `built`, as `deploy/Dockerfile` makes it.
    pub fn add_tenancy_image(&self, built: &Path, names: &[&str]) -> Result<()> {
        let executables = &[built.join("tenancy"), Program::Helm.path()?];
        self.add_image(&Image {
            names,
            executables,
            links: &[],
            entrypoint: &["tenancy"],
            user: "65532",
        })
    }

    fn add_image(&self, image: &Image<'_>) -> Result<()> {
        let archive = self.sandbox.folder().join("image.tar");
        image.write(&archive)?;
        self.sandbox.hand_over(&archive)?;
        let import = ["--namespace=k8s.io", "images", "import", "image.tar"];
        capture(self.sandbox.command("ctr").args(import))?;
        Ok(fs::remove_file(archive)?)
    }

    fn add_basic_images(&self) -> Result<()> {
        let paths = ["bin/busybox", "usr/bin/busybox"].map(|it| self.sandbox.tools().join(it));
        let busybox = paths.into_iter().find(|it| it.exists()).context("there is no busybox")?;
        let applets = capture(self.sandbox.command("busybox").arg("--list"))?;
        let links: Vec<_> = applets.lines().filter(|it| *it != "busybox").collect();
        let serve = "trap exit TERM; hostname >/tmp/index.html; httpd -f -p 8080 -h /tmp & wait";
        for (name, script) in [(BUSYBOX, serve), (PAUSE, "trap exit TERM; sleep 9999999 & wait")] {
            let (executables, entrypoint) = (std::slice::from_ref(&busybox), &["sh", "-c", script]);
            self.add_image(&Image {
                names: &[name],
                executables,
                links: &links,
                entrypoint,
                user: "0",
            })?;
        }
        self.add_image(&Image {
            names: &["example.org/coredns:1"],
            executables: &[Program::CoreDns.path()?],
            links: &[],
            entrypoint: &["coredns"],
            user: "0",
        })
    }

    fn start_kubelet_and_proxy(&mut self, plane: &ControlPlane) -> Result<()> {
        let folder = self.sandbox.folder().join("kubernetes");
        fs::create_dir(&folder)?;
        plane.write_kubeconfig(
            &folder,
            "kubelet",
            &format!("system:node:{NAME}"),
            "system:nodes",
        )?;
        plane.write_kubeconfig(&folder, "proxy", "system:kube-proxy", "system:components")?;
        let settings = json!({
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "authentication": { "x509": { "clientCAFile": "ca.pem" }, "webhook": { "enabled": false } },
            "authorization": { "mode": "AlwaysAllow" },
            "clusterDNS": [DNS_ADDRESS],
            "clusterDomain": "cluster.local",
            "resolvConf": "",
            "volumePluginDir": "/var/lib/volume-plugins",
            // Pods get no cgroups, and the kubelet's code for resizing a pod crashes without them.
            "cgroupsPerQOS": false,
            "enforceNodeAllocatable": [],
            "featureGates": { "KubeletInUserNamespace": true, "InPlacePodVerticalScaling": false },
            // How full the machine's disk is, or whether it swaps, is no concern of a test.
            "evictionHard": { "nodefs.available": "0%" },
            "imageGCHighThresholdPercent": 100,
            "failSwapOn": false,
        });
        fs::write(folder.join("kubelet.json"), settings.to_string())?;
        self.sandbox.hand_over(&folder)?;
        for program in [Program::Kubelet, Program::KubeProxy] {
            let copy = self.sandbox.tools().join("usr/bin").join(program.name());
            fs::copy(program.path()?, &copy)?;
            self.sandbox.hand_over(&copy)?;
        }
        self.sandbox.start_daemon(
            "kubelet",
            &format!(
                "--config=kubernetes/kubelet.json --kubeconfig=kubernetes/kubelet.kubeconfig \
                 --node-ip={ADDRESS}"
            ),
        )?;
        // The zeros keep it from tuning the kernel, which it may not.
        self.sandbox.start_daemon(
            "kube-proxy",
            &format!(
                "--kubeconfig=kubernetes/proxy.kubeconfig --cluster-cidr={POD_ADDRESSES} \
                 --oom-score-adj=0 --conntrack-max-per-core=0 --conntrack-tcp-timeout-close-wait=0 \
                 --conntrack-tcp-timeout-established=0"
            ),
        )
    }

    fn start_dns(&self, plane: &ControlPlane) -> Result<()> {
        fs::write(plane.folder().join("dns.yaml"), include_str!("dns.yaml"))?;
        let mut kubectl = crate::cli::isolated(&Program::Kubectl.path()?, plane.folder());
        kubectl.env("KUBECONFIG", plane.kubeconfig(User::Admin));
        capture(kubectl.args(["create", "--validate=false", "--filename=dns.yaml"]))?;
        let admin = plane.api(User::Admin)?;
        wait_for(&self.sandbox, "kubelet", || {
            let dns = admin.get("/apis/apps/v1/namespaces/kube-system/daemonsets/coredns");
            dns.is_ok_and(|it| it.body["status"]["numberReady"] == 1)
        })
    }
}

/// Gives the node its name and its address, on an interface that is connected to nothing.
fn set_up_network(sandbox: &Sandbox) -> Result<()> {
    let script = format!(
        "set -e
         hostname {NAME}
         ip link set lo up
         ip link add outside up type bridge
         ip address add {ADDRESS}/24 dev outside
         ip route add default dev outside
         echo 1 >/proc/sys/net/ipv4/ip_forward
         for name in iptables ip6tables; do
             for suffix in '' -save -restore; do
                 ln -sf xtables-nft-multi tools/usr/sbin/$name$suffix
             done
         done"
    );
    capture(sandbox.command("sh").args(["-c", &script])).map(drop)
}

fn start_containerd(sandbox: &mut Sandbox) -> Result<()> {
    let folder = sandbox.folder().join("containerd");
    fs::create_dir(&folder)?;
    let addresses = json!({ "type": "host-local", "subnet": POD_ADDRESSES, "routes": [{ "dst": "0.0.0.0/0" }] });
    // With `ptp`, the node routes every packet between two pods, so a rule of nftables sees it.
    let network =
        json!({ "cniVersion": "1.0.0", "name": "pods", "type": "ptp", "ipam": addresses });
    fs::write(folder.join("pods.conf"), network.to_string())?;
    let quoted = |path: &Path| json!(path).to_string();
    let settings = format!(
        r#"version = 2
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{PAUSE}"
        cni.conf_dir = {}
        cni.bin_dir = {}
        # Each of these would take a right over the machine.
        disable_apparmor = true
        disable_cgroup = true
        restrict_oom_score_adj = true"#,
        quoted(&folder),
        quoted(&sandbox.tools().join("usr/lib/cni"))
    );
    fs::write(folder.join("settings.toml"), settings)?;
    sandbox.hand_over(&folder)?;
    sandbox.start_daemon("containerd", "--config=containerd/settings.toml")?;
    wait_for(sandbox, "containerd", || capture(sandbox.command("ctr").arg("version")).is_ok())
}

/// Waits until `is_ready`, or fails with the end of the log of `daemon`.
fn wait_for(sandbox: &Sandbox, daemon: &str, is_ready: impl Fn() -> bool) -> Result<()> {
    let started = Instant::now();
    while !is_ready() {
        if started.elapsed() > START_TIMEOUT {
            let log = fs::read_to_string(sandbox.folder().join(format!("{daemon}.log")))?;
            let last = &log[log.floor_char_boundary(log.len().saturating_sub(6000))..];
            bail!("the node did not come up. The log of {daemon} ends:\n{last}");
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    Ok(())
}
