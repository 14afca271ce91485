//! `tenancy`, the command line beside the provider.

mod access;
mod check;
mod clear;
mod clock;
mod connect;
mod convert;
mod cost;
mod declared;
mod deletions;
mod diff;
mod discover;
mod hcl;
mod health;
mod input;
mod install;
mod kubeconfig;
mod mine;
mod namespace;
mod output;
mod rbac;
mod reach;
mod reconcile;
mod render;
mod report;
mod restore;
mod schema;
mod show_json;
mod signal;
mod sleep;
mod status;
mod verify;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// The exit status of whatever could not be done, as for a usage error.
const UNUSABLE: u8 = 2;

/// Checks manifests against a tenant's guardrails, and looks after a cluster's tenants.
#[derive(Parser)]
#[command(name = "tenancy", version)]
enum Command {
    Check(Box<check::Check>),
    Diff(diff::Diff),
    Render(render::Render),
    Discover(discover::Discover),
    Schema(schema::Schema),
    Convert(convert::Convert),
    Status(status::Status),
    Verify(verify::Verify),
    Reach(reach::Reach),
    Cost(cost::Cost),
    Access(access::Access),
    Report(report::Report),
    Mine(mine::Mine),
    Kubeconfig(kubeconfig::Kubeconfig),
    Reconcile(reconcile::Reconcile),
    /// Stop a tenant's pods, and keep new ones from starting
    Sleep(sleep::Sleeper),
    /// Bring back the pods of a tenant that sleeps
    Wake(sleep::Sleeper),
    Namespace(namespace::Namespace),
    Deletions(deletions::Deletions),
    Clear(clear::Clear),
    Restore(restore::Restore),
    Rbac(rbac::Rbac),
    Install(install::Install),
    Uninstall(install::Uninstall),
    /// Print completions for a shell
    #[command(after_help = "Examples:
  source <(tenancy completions bash)
  tenancy completions fish > ~/.config/fish/completions/tenancy.fish")]
    Completions {
        shell: clap_complete::Shell,
    },
}

#[tokio::main]
async fn main() -> ExitCode {
    // Long waits say what they are waiting for.
    let progress = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_writer(std::io::stderr);
    tracing_subscriber::registry()
        .with(progress)
        .with(Targets::new().with_target("tenancy", LevelFilter::INFO))
        .init();

    let outcome = match Command::parse() {
        Command::Check(check) => check.run().await,
        Command::Render(render) => render.run(),
        Command::Diff(diff) => diff.run().await,
        Command::Discover(discover) => discover.run().await,
        Command::Convert(convert) => convert.run().await,
        Command::Reconcile(reconcile) => reconcile.run().await,
        Command::Completions { shell } => completions(shell),
        Command::Rbac(rbac) => rbac.run().await,
        Command::Status(status) => status.run().await,
        Command::Verify(verify) => verify.run().await,
        Command::Reach(reach) => reach.run().await,
        Command::Cost(cost) => cost.run().await,
        Command::Access(access) => access.run().await,
        Command::Report(report) => report.run().await,
        Command::Mine(mine) => mine.run().await,
        Command::Schema(schema) => schema.run(),
        Command::Kubeconfig(kubeconfig) => kubeconfig.run().await,
        Command::Deletions(deletions) => deletions.run().await,
        Command::Sleep(sleeper) => sleeper.sleep().await,
        Command::Wake(sleeper) => sleeper.wake().await,
        Command::Namespace(namespace) => namespace.run().await,
        Command::Clear(clear) => clear.run().await,
        Command::Restore(restore) => restore.run().await,
        Command::Install(install) => install.run().await,
        Command::Uninstall(uninstall) => uninstall.run().await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(UNUSABLE)
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "tenancy", &mut script);
    output::print(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS)
}
