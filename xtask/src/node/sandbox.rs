//! Linux namespaces in which a kubelet can act as root, and can change nothing of the machine.
//!
//! Root inside is an unprivileged user outside, so the kernel refuses it every machine-wide setting. The
//! sandbox has its own processes, mounts and cgroup, and a network that leads nowhere.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use crate::workspace::capture;

/// The machine's user and group that root in the sandbox is. The next 65,535 are its other users.
const ROOT: u32 = 1_900_000;

/// Holds the namespaces until standard input closes, as it does when the owner ends for whatever reason.
/// The kernel then kills all that runs in them. The first process prints its id on the machine.
const KEEPER: &str = r#"
trap '' INT HUP
(
    echo 0 >"$1/cgroup.procs" &&
    exec unshare --user --net --mount --pid --uts --ipc --cgroup --fork \
        sh -c 'read -r id _ </proc/self/stat && echo "$id" && cat >/dev/null; exit'
)
until find "$1" -depth -type d -exec rmdir {} + 2>/dev/null; do sleep 0.1; done
rm -rf "$2"
"#;

/// Gives the sandbox file systems of its own wherever a kubelet or containerd writes.
const MOUNTS: &str = "
set -e
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
for path in /opt /run /var/lib /var/log; do
    mkdir -p \"root$path\"
    mount --bind \"root$path\" \"$path\"
done
mount --make-rshared /
";

/// It ends when it is dropped, or when this process does, and leaves nothing behind.
pub struct Sandbox {
    folder: PathBuf,
    cgroup: PathBuf,
    /// The id of its first process.
    init: u32,
    keeper: Child,
    daemons: Vec<Child>,
}

impl Sandbox {
    /// Starts a sandbox with a copy of the Debian packages' files in `tools`.
    pub fn start(tools: &Path) -> Result<Self> {
        ensure!(rustix::process::geteuid().is_root(), "a node needs root, to map its users");
        // The checkout may be in a folder that no other user can enter.
        let folder = tempfile::Builder::new().prefix("tenancy-node-").tempdir_in("/tmp")?;
        let cgroup = own_cgroup()?.join(folder.path().file_name().unwrap_or_default());
        fs::create_dir(&cgroup).with_context(|| format!("cannot make {}", cgroup.display()))?;
        let folder = folder.keep();
        let mut keeper = Command::new("sh");
        keeper.args(["-c", KEEPER, "node"]).args([&cgroup, &folder]).process_group(0);
        let keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let mut sandbox = Self { folder, cgroup, init: 0, keeper, daemons: Vec::new() };

        let first_line =
            sandbox.keeper.stdout.take().and_then(|it| BufReader::new(it).lines().next());
        sandbox.init = first_line.context("the kernel has refused the namespaces")??.parse()?;
        for map in ["uid_map", "gid_map"] {
            fs::write(format!("/proc/{}/{map}", sandbox.init), format!("0 {ROOT} 65536"))?;
        }
        fs::set_permissions(&sandbox.folder, fs::Permissions::from_mode(0o755))?;
        capture(Command::new("cp").arg("--archive").args([tools, &sandbox.tools()]))?;
        sandbox.hand_over(&sandbox.folder)?;
        sandbox.hand_over(&sandbox.cgroup)?;
        capture(sandbox.command("sh").args(["-c", MOUNTS]))?;
        Ok(sandbox)
    }

    /// The working folder of all that runs in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The files of the Debian packages.
    pub fn tools(&self) -> PathBuf {
        self.folder.join("tools")
    }

    /// Gives root in the sandbox all that is at `path`.
    pub fn hand_over(&self, path: &Path) -> Result<()> {
        let owner = format!("{ROOT}:{ROOT}");
        let mut chown = Command::new("chown");
        capture(chown.args(["--recursive", &owner]).arg(self.folder.join(path))).map(drop)
    }

    /// Moves this thread into the sandbox's network. All that it starts from then on is there too.
    pub fn enter_network(&self) -> Result<()> {
        let namespace = File::open(format!("/proc/{}/ns/net", self.init))?;
        Ok(move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?)
    }

    /// `program`, run by root in the sandbox.
    pub fn command(&self, program: &str) -> Command {
        let tools = self.tools().display().to_string();
        let libraries = format!("{tools}/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let mut command = Command::new("sh");
        command.args(["-c", r#"echo 0 >"$0/cgroup.procs" && exec "$@""#]).arg(&self.cgroup);
        command.args(["nsenter", "--all", "--target", &self.init.to_string(), "env", "--chdir"]);
        command.arg(&self.folder).args([
            "--ignore-environment",
            &format!(
                "PATH={tools}/usr/sbin:{tools}/usr/bin:{tools}/bin:/usr/sbin:/usr/bin:/sbin:/bin"
            ),
            &format!("LD_LIBRARY_PATH={libraries}"),
            &format!("XTABLES_LIBDIR={libraries}/xtables"),
            program,
        ]);
        command.stdin(Stdio::null());
        command
    }

    /// Runs `program` with the words of `flags` until the sandbox ends. Its output goes to `<program>.log`.
    pub fn start_daemon(&mut self, program: &str, flags: &str) -> Result<()> {
        let log = File::create(self.folder.join(format!("{program}.log")))?;
        let mut command = self.command(program);
        command.args(flags.split_whitespace()).stdout(log.try_clone()?).stderr(log);
        self.daemons.push(command.process_group(0).spawn()?);
        Ok(())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        drop(self.keeper.stdin.take());
        for child in self.daemons.iter_mut().chain([&mut self.keeper]) {
            let _ = child.wait();
        }
    }
}

/// The folder of this process's cgroup, in version 2 of the hierarchy.
fn own_cgroup() -> Result<PathBuf> {
    let mounts =
        capture(Command::new("findmnt").args(["-n", "--types=cgroup2", "--output=TARGET"]));
    let mounts = mounts.context("a node needs cgroup v2, which this machine has not mounted")?;
    let groups = fs::read_to_string("/proc/self/cgroup")?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    Ok(Path::new(mounts.lines().next().unwrap_or_default()).join(own))
}
