//! `tenancy`, the command line beside the provider.

mod check;
mod connect;
mod input;
mod output;
mod rbac;

use std::process::ExitCode;

use clap::Parser;

/// The exit status of whatever could not be done, as for a usage error.
const UNUSABLE: u8 = 2;

/// Checks manifests against a tenant's guardrails, and looks after a cluster's tenants.
#[derive(Parser)]
#[command(name = "tenancy", version)]
enum Command {
    Check(check::Check),
    Rbac(rbac::Rbac),
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Check(check) => check.run().await,
        Command::Rbac(rbac) => rbac.run().await,
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(UNUSABLE)
    })
}
