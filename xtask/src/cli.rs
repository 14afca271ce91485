//! Runs `tofu` or `terraform` with a built provider, isolated from the user's own configuration.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use serde_json::Value;

use crate::programs::Program;
use crate::workspace;

/// The provider's source address.
pub const SOURCE: &str = "terraform.local/tenancy/tenancy";

/// Writes a CLI configuration into `folder`, which takes each provider from the folder of its
/// executable. No `init` is needed then.
pub fn use_providers(folder: &Path, providers: &[(&str, &Path)]) -> Result<()> {
    let line =
        |(source, path): &(&str, &Path)| format!("    {source:?} = {:?}\n", path.to_string_lossy());
    let overrides: String = providers.iter().map(line).collect();
    let config = format!("provider_installation {{\n  dev_overrides {{\n{overrides}  }}\n}}\n");
    Ok(fs::write(folder.join("cli.tfrc"), config)?)
}

/// Like [`use_providers`], with this provider from the folder `built`, and hashicorp/kubernetes.
pub fn use_both_providers(folder: &Path, built: &Path) -> Result<()> {
    let mut peer = Program::KubernetesProvider.path()?;
    peer.pop();
    let [terraform, tofu] = ["terraform.io", "opentofu.org"]
        .map(|domain| format!("registry.{domain}/hashicorp/kubernetes"));
    use_providers(folder, &[(SOURCE, built), (&terraform, &peer), (&tofu, &peer)])
}

/// Writes the `versions.tf` by which a root module in `folder` finds the provider.
pub fn require_provider(folder: &Path) -> Result<()> {
    let hcl = format!(
        "terraform {{\n  required_providers {{\n    tenancy = {{ source = {SOURCE:?} }}\n  }}\n}}\n"
    );
    Ok(fs::write(folder.join("versions.tf"), hcl)?)
}

/// The schema of the provider in the folder `built`, as the CLI `program` prints it.
pub fn schema(program: Program, built: &Path) -> Result<Value> {
    let folder = tempfile::tempdir()?;
    use_providers(folder.path(), &[(SOURCE, built)])?;
    require_provider(folder.path())?;
    let printed = workspace::capture(command(program, folder.path())?.args([
        "providers",
        "schema",
        "-json",
    ]))?;
    Ok(printed.parse::<Value>()?["provider_schemas"][SOURCE].take())
}

/// Whether the Terraform in use has identities and `terraform query`. The oldest that is tested does not.
pub fn terraform_has_queries() -> bool {
    !Program::Terraform.version().starts_with("1.5.")
}

/// The CLI `program` in `folder`, which is also its home.
pub fn command(program: Program, folder: &Path) -> Result<Command> {
    let mut command = isolated(&program.path()?, folder);
    command.env("CHECKPOINT_DISABLE", "1").env("TF_IN_AUTOMATION", "1").env("TF_INPUT", "0");
    if folder.join("cli.tfrc").exists() {
        command.env("TF_CLI_CONFIG_FILE", folder.join("cli.tfrc"));
    }
    Ok(command)
}

/// The executable `path` in `folder`, which is also its home. Of the user's environment it gets
/// only PATH.
pub fn isolated(path: &Path, folder: &Path) -> Command {
    let mut command = Command::new(path);
    command.current_dir(folder).stdin(Stdio::null()).env_clear().env("HOME", folder);
    command.envs(std::env::var_os("PATH").map(|folders| ("PATH", folders)));
    command
}
