//! Starts the control plane's programs so that they cannot outlive the process that started them.
//!
//! A test process can end without running any destructor. So one shell starts all the programs,
//! waits for a sign to stop, kills them by their ids, and removes their folder.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::Result;

/// While this file is in its folder, a kept control plane goes on running.
pub const KEEP: &str = "keep";

/// Each `*.command` file holds a program and its arguments, one to a line. Standard input closes
/// when the owner ends, for whatever reason.
const SCRIPT: &str = r#"
trap '' INT HUP
set -f
IFS='
'
pids=
for name in "$@"; do
    [ "$name" = kube-controller-manager ] && { read -r _ || break; }
    $(cat "$name.command") >"$name.log" 2>&1 </dev/null &
    pids="$pids$IFS$!"
done
read -r _
while [ -e keep ]; do sleep 0.2; done
kill -KILL $pids
wait
rm -rf "$PWD"
"#;

pub struct Supervisor(Child);

impl Supervisor {
    /// Starts `programs`, each a name and a command line. The controller manager waits for
    /// [`Self::proceed`], because it gives up on an API server that is not ready.
    pub fn start(folder: &Path, programs: &[(&str, Vec<String>)]) -> Result<Self> {
        let mut shell = Command::new("sh");
        shell.args(["-c", SCRIPT, "control-plane"]).current_dir(folder);
        for (name, line) in programs {
            fs::write(folder.join(format!("{name}.command")), line.join("\n"))?;
            shell.arg(name);
        }
        // Give the shell its own process group, so that Ctrl-C reaches only this process.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        Ok(Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }

    pub fn proceed(&mut self) -> Result<()> {
        let input = self.0.stdin.as_mut();
        Ok(input.map_or(Ok(()), |stdin| std::io::Write::write_all(stdin, b"\n"))?)
    }
}

impl Drop for Supervisor {
    /// Stops the programs, and waits until they are gone.
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}
