//! Puts this executable where Terraform and OpenTofu look for providers by themselves.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const SOURCE: &str = "terraform.local/tenancy/tenancy";
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Installs below `plugins`, or else in the user's own plugin folder. Returns a message that says
/// what to do next.
pub fn run(plugins: Option<&Path>) -> Result<String, String> {
    let plugins = plugins.map(Path::to_owned).or_else(users_plugins);
    let plugins = plugins.ok_or("there is no home folder; name a folder to install into")?;
    let name = format!("{}_v{VERSION}{}", env!("CARGO_PKG_NAME"), env::consts::EXE_SUFFIX);
    let path = plugins.join(SOURCE).join(VERSION).join(platform()).join(name);
    let own = || env::current_exe().and_then(fs::read).ok();
    let replaces = fs::read(&path).is_ok_and(|installed| Some(installed) != own());
    copy_self(&path).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    let relock = "\nIt has replaced another build of this version. If `init` then finds a wrong \
                  checksum,\ntake the provider out of .terraform.lock.hcl.\n";
    Ok(format!(
        "Installed {}\n\nAdd this to a configuration, and run `tofu init` or `terraform init`:\n\n\
         terraform {{\n  required_providers {{\n    tenancy = {{ source = \"{SOURCE}\" }}\n  }}\n\
         }}\n{}",
        path.display(),
        if replaces { relock } else { "" }
    ))
}

fn users_plugins() -> Option<PathBuf> {
    let folder = if cfg!(windows) {
        PathBuf::from(env::var_os("APPDATA")?).join("terraform.d")
    } else {
        env::home_dir()?.join(".terraform.d")
    };
    Some(folder.join("plugins"))
}

/// The operating system and architecture under Go's names, which the CLIs use.
fn platform() -> String {
    let arch = match env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    format!("{}_{arch}", env::consts::OS.replace("macos", "darwin"))
}

/// Copies this executable to a temporary name and then renames it, because an installed copy that
/// is running cannot be written to.
fn copy_self(path: &Path) -> io::Result<()> {
    let partial = path.with_file_name(".partial");
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::copy(env::current_exe()?, &partial)?;
    fs::rename(partial, path)
}
