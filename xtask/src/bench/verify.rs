//! How long `tenancy verify` takes, on a real node.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use xtask::cli;
use xtask::control_plane::User;
use xtask::node::{BUSYBOX, Node};

use super::cluster::built;

/// The longest of some `runs`. No policy is enforced, which is the slower case: each client keeps trying.
pub fn longest(runs: usize) -> Result<Duration> {
    xtask::node::fetch()?;
    let measure = || {
        let (_node, plane) = Node::start()?;
        let tenancy = |arguments: &[&str], status| {
            let mut command = cli::isolated(&built().join("tenancy"), plane.folder());
            let started = Instant::now();
            let output = command
                .env("KUBECONFIG", plane.kubeconfig(User::Admin))
                .args(arguments)
                .output()?;
            ensure!(output.status.code() == Some(status), "{command:?} gave {output:?}");
            Ok(started.elapsed())
        };
        tenancy(&["install"], 0)?;
        let times = (0..runs).map(|_| tenancy(&["verify", "--image", BUSYBOX], 1));
        Ok(times.collect::<Result<Vec<_>>>()?.into_iter().max().unwrap_or_default())
    };
    // The thread that starts a node can reach nothing else.
    std::thread::scope(|scope| scope.spawn(measure).join().expect("the measurement does not panic"))
}
