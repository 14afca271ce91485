//! The Terraform and OpenTofu provider: its schemas, and the conversion between HCL values and the
//! model.

mod data;
mod diagnostics;
mod document;
mod function;
mod install;
mod provider;
mod purges;
mod resource;
mod schema;
mod session;

use std::io::Write;
use std::process::ExitCode;

const ABOUT: &str = "\
terraform-provider-tenancy is a provider for Kubernetes multi-tenancy. Terraform or OpenTofu starts
it by itself.

  terraform-provider-tenancy install [FOLDER]
      Put it where both CLIs look: ~/.terraform.d/plugins, or FOLDER for `init -plugin-dir`.
  terraform-provider-tenancy --version
";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let first = arguments.first().map(|argument| argument.to_str().unwrap_or_default());
    let outcome = match (first, arguments.get(1..)) {
        (None, _) if tenancy_plugin::launched_by_cli() => {
            serve().map(|()| String::new()).map_err(|error| error.to_string())
        }
        (None | Some("--help" | "-h" | "help"), _) => Ok(ABOUT.to_owned()),
        (Some("--version" | "-V"), _) => {
            Ok(format!("{} {}\n", env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")))
        }
        (Some("install"), Some([])) => install::run(None),
        (Some("install"), Some([folder])) if !folder.as_encoded_bytes().starts_with(b"-") => {
            install::run(Some(folder.as_ref()))
        }
        _ => Err(format!("these are not its arguments\n\n{ABOUT}")),
    };
    // Ignore a failed write: the reader may have closed the pipe.
    let (_, status) = match outcome {
        Ok(text) => (write!(std::io::stdout(), "{text}"), ExitCode::SUCCESS),
        Err(error) => {
            (writeln!(std::io::stderr(), "error: {}", error.trim_end()), ExitCode::FAILURE)
        }
    };
    status
}

fn serve() -> Result<(), tenancy_plugin::ServeError> {
    let runtime = tokio::runtime::Runtime::new()?;
    let served = runtime.block_on(tenancy_plugin::serve(provider::Tenancy::default()));
    // Do not wait for blocking tasks: a credential plugin that hangs would keep the process alive.
    runtime.shutdown_background();
    served
}
