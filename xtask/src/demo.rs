//! `cargo xtask demo`: applies, repairs, hibernates, reports on and destroys a tenant on a local control plane, step by
//! step.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::control_plane::{ControlPlane, User};
use xtask::programs::Program;
use xtask::{cli, progress, workspace};

const OWNER: &str = "--as=owner@example.org";

/// It is merged into the quickstart's tenant.
const ENVIRONMENT: &str = r#"
resource "tenancy_tenant" "payments" {
  environment {
    name       = "dev"
    namespaces = ["dev"]

    hibernation {
      sleep     = "0 20 * * 1-5"
      wake      = "0 7 * * 1-5"
      time_zone = "Europe/Berlin"
    }
  }
}"#;

const PRICES: &str = r#"
resource "tenancy_integration_config" "this" {
  prices {
    currency = "EUR"
    monthly  = { cpu = 20, memory = 3 }
  }
}"#;

pub fn run(keep: bool) -> Result<()> {
    Program::Tofu.path()?;
    Program::Kubectl.path()?;
    heading("Build the provider");
    workspace::build()?;
    heading("Start a control plane");
    for program in [Program::Etcd, Program::ApiServer, Program::ControllerManager] {
        program.path()?;
    }
    let plane =
        progress::step("Starting etcd, the API server and the controllers", ControlPlane::start)?;
    let demo = Demo::new(plane)?;

    heading("Apply examples/quickstart");
    demo.tofu("apply -auto-approve", 0)?;
    demo.kubectl("get tenants", 0)?;
    demo.kubectl("get namespaces -l tenancy.tf/tenant -L tenancy.tf/kind", 0)?;

    heading("What the owner may do, and may not");
    demo.kubectl(&format!("{OWNER} auth can-i create deployments -n payments-dev"), 0)?;
    demo.kubectl(&format!("{OWNER} auth can-i create deployments -n default"), 1)?;
    demo.kubectl(&format!("{OWNER} auth can-i update resourcequotas -n payments-dev"), 1)?;

    heading("A guardrail: the API server denies an image from another registry");
    let deploy = |name: &str, image: &str| {
        format!("{OWNER} create deployment {name} --image={image} -n payments-dev")
    };
    demo.kubectl(&deploy("good", "ghcr.io/example/app:1"), 0)?;
    demo.kubectl(&deploy("bad", "docker.io/library/nginx"), 1)?;
    heading("The protection policy: an owner cannot remove the isolation");
    demo.kubectl(&format!("{OWNER} delete networkpolicy tenancy-isolation -n payments-dev"), 1)?;

    heading("Someone raises a quota by hand");
    demo.kubectl(
        r#"patch resourcequota tenancy -n payments-dev -p {"spec":{"hard":{"pods":"5000"}}}"#,
        0,
    )?;
    heading("The plan names the field, and exits with 2");
    demo.tofu("plan -detailed-exitcode", 2)?;
    heading("One apply repairs it");
    demo.tofu("apply -auto-approve", 0)?;
    demo.kubectl(
        "get resourcequota tenancy -n payments-dev -o custom-columns=PODS:.spec.hard.pods",
        0,
    )?;

    demo.sleep_and_wake()?;
    demo.report()?;

    if keep {
        return demo.keep();
    }
    heading("Destroy, which purges the namespaces because the example asks for that");
    demo.tofu("destroy -auto-approve", 0)?;
    demo.kubectl("get namespaces", 0)?;
    drop(demo);
    heading("Done. All that the demo started has stopped");
    Ok(())
}

fn heading(text: &str) {
    println!("\n== {text}");
}

struct Demo {
    plane: ControlPlane,
    folder: PathBuf,
}

impl Demo {
    fn new(plane: ControlPlane) -> Result<Self> {
        let folder = plane.folder().join("quickstart");
        fs::create_dir(&folder)?;
        fs::copy(workspace::root().join("examples/quickstart/main.tf"), folder.join("main.tf"))?;
        cli::use_providers(&folder, &[(cli::SOURCE, &workspace::target().join("debug"))])?;
        Ok(Self { plane, folder })
    }

    fn sleep_and_wake(&self) -> Result<()> {
        heading("An environment: dev gets a schedule of its own");
        println!("{ENVIRONMENT}");
        fs::write(self.folder.join("dev_override.tf"), ENVIRONMENT)?;
        self.tofu("apply -auto-approve", 0)?;

        heading("Send it to sleep now. The pod goes, and the Deployment stays as it is");
        self.tenancy("sleep payments --environment dev")?;
        self.kubectl("get deployments,pods -n payments-dev", 0)?;
        self.tenancy("status")?;
        heading("Wake it");
        self.tenancy("wake payments --environment dev")?;
        self.kubectl(
            "wait deployment/good --for=jsonpath={.status.replicas}=1 -n payments-dev",
            0,
        )?;
        self.kubectl("get pods -n payments-dev", 0)
    }

    fn report(&self) -> Result<()> {
        heading("Set prices, and write a page to look at");
        println!("{PRICES}");
        fs::write(self.folder.join("prices.tf"), PRICES)?;
        self.tofu("apply -auto-approve", 0)?;
        self.tenancy("cost --by namespace")?;
        let page = workspace::target().join("report.html");
        println!("\n$ tenancy report > {}", page.display());
        Ok(fs::write(page, workspace::capture(self.tenancy_command().arg("report"))?)?)
    }

    fn tenancy(&self, arguments: &str) -> Result<()> {
        show("tenancy", &mut self.tenancy_command(), arguments, 0)
    }

    fn tenancy_command(&self) -> Command {
        let mut tenancy = cli::isolated(&workspace::target().join("debug/tenancy"), &self.folder);
        tenancy.env("KUBECONFIG", self.plane.kubeconfig(User::Admin));
        tenancy
    }

    fn tofu(&self, arguments: &str, expected: i32) -> Result<()> {
        let mut tofu = cli::command(Program::Tofu, &self.folder)?;
        tofu.env("KUBE_CONFIG_PATH", self.plane.kubeconfig(User::Admin));
        show("tofu", tofu.env("TF_CLI_ARGS", "-no-color -compact-warnings"), arguments, expected)
    }

    fn kubectl(&self, arguments: &str, expected: i32) -> Result<()> {
        let mut kubectl = cli::isolated(&Program::Kubectl.path()?, &self.folder);
        show(
            "kubectl",
            kubectl.env("KUBECONFIG", self.plane.kubeconfig(User::Admin)),
            arguments,
            expected,
        )
    }

    fn keep(self) -> Result<()> {
        let folder_of = |program: Program| {
            Ok::<_, anyhow::Error>(program.path()?.parent().map(PathBuf::from).unwrap_or_default())
        };
        let kubeconfig = self.plane.kubeconfig(User::Admin);
        heading("The control plane is still up. To use it, in a new shell:");
        println!("  cd '{}'", self.folder.display());
        println!("  export KUBECONFIG='{0}' KUBE_CONFIG_PATH='{0}'", kubeconfig.display());
        println!("  export TF_CLI_CONFIG_FILE=\"$PWD/cli.tfrc\"");
        let tofu = folder_of(Program::Tofu)?;
        let kubectl = folder_of(Program::Kubectl)?;
        let built = workspace::target().join("debug");
        println!(
            "  export PATH='{}:{}:{}':\"$PATH\"",
            tofu.display(),
            kubectl.display(),
            built.display()
        );
        println!("  kubectl get tenants\n  tofu plan\n");
        println!(
            "To follow the README or a guide on it, first run `tofu destroy` there. Then work in"
        );
        println!("an empty folder, and leave `config_path` out of the provider block.\n");
        println!("To stop it: cargo xtask stop");
        self.plane.keep()
    }
}

/// Shows a command, runs it, and checks that it ends as the demo says it does.
fn show(name: &str, command: &mut Command, arguments: &str, expected: i32) -> Result<()> {
    let quoted =
        |word: &str| if word.contains('"') { format!("'{word}'") } else { word.to_owned() };
    println!("\n$ {name} {}", arguments.split(' ').map(quoted).collect::<Vec<_>>().join(" "));
    let status = command.args(arguments.split(' ')).status()?;
    ensure!(
        status.code() == Some(expected),
        "{name} ended with {status}, where {expected} was expected"
    );
    Ok(())
}
