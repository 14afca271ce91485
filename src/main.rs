//! The Terraform and OpenTofu provider: schemas, and the way from HCL to the model and back.

mod data;
mod diagnostics;
mod document;
mod function;
mod provider;
mod resource;
mod schema;
mod session;

use std::process::ExitCode;

fn main() -> ExitCode {
    if !tenancy_plugin::launched_by_cli() {
        eprintln!("This is a provider, which Terraform or OpenTofu starts by itself.");
        return ExitCode::FAILURE;
    }
    match serve() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn serve() -> Result<(), tenancy_plugin::ServeError> {
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(tenancy_plugin::serve(provider::Tenancy::default()));
    // A credential plugin that hangs must not keep the process alive.
    runtime.shutdown_background();
    served
}
