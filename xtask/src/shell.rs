//! A shell on a real node, for trying things by hand.

use std::process::Command;

use anyhow::Result;
use xtask::control_plane::User;
use xtask::node::{BUSYBOX, Node, TENANCY};
use xtask::programs::Program;
use xtask::{cli, workspace};

/// Starts a node, and runs a shell as its administrator. The node ends with the shell.
pub fn run() -> Result<()> {
    let built = workspace::build()?;
    let mut folders = vec![built.clone()];
    for program in [Program::Kubectl, Program::Tofu, Program::Helm] {
        folders.extend(program.path()?.parent().map(Into::into));
    }
    folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let (node, plane) = Node::start()?;
    node.add_tenancy_image(&built, &[TENANCY])?;
    let root = plane.folder().join("root");
    std::fs::create_dir(&root)?;
    cli::use_providers(&root, &[(cli::SOURCE, &built)])?;
    cli::require_provider(&root)?;
    eprintln!(
        "The node has the images {BUSYBOX} (busybox) and {TENANCY}. It ends with this shell."
    );
    let mut shell = Command::new("bash");
    shell.current_dir(&root).env("PATH", std::env::join_paths(folders)?);
    shell.envs(["KUBECONFIG", "KUBE_CONFIG_PATH"].map(|it| (it, plane.kubeconfig(User::Admin))));
    workspace::run(shell.env("TF_CLI_CONFIG_FILE", root.join("cli.tfrc")))
}
