//! Measures the time, requests and memory of a command, and takes the median of several runs.

use std::fmt;
use std::fs;
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub time: Duration,
    /// That of the command and of all that it started. It is measured only on Linux.
    pub cpu: Duration,
    pub requests: u64,
    /// The peak memory of `tenancy`, or of any provider process that the command started, in KiB.
    /// It is measured only on Linux.
    pub memory: u64,
}

impl Cost {
    /// Runs `command`, which must succeed.
    pub fn of(command: &mut Command) -> Result<Self> {
        let cpu_before = cpu_of_children();
        let started = Instant::now();
        let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let id = child.id();
        let (running, ended) = channel::<()>();
        let sampler = std::thread::spawn(move || {
            let mut most = 0;
            while ended.recv_timeout(Duration::from_millis(50)) == Err(RecvTimeoutError::Timeout) {
                most = most.max(peak_of_ours(id));
            }
            most
        });
        let output = child.wait_with_output()?;
        let time = started.elapsed();
        drop(running);
        ensure!(
            output.status.success(),
            "{command:?} failed ({}):\n{}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        let cpu = cpu_of_children().saturating_sub(cpu_before);
        Ok(Self { time, cpu, requests: 0, memory: sampler.join().unwrap_or_default() })
    }

    /// The median times and number of requests, and the most memory.
    pub fn of_all(runs: &[Self]) -> Self {
        let memory = runs.iter().map(|it| it.memory).max().unwrap_or_default();
        Self {
            time: median(runs.iter().map(|it| it.time)),
            cpu: median(runs.iter().map(|it| it.cpu)),
            requests: median(runs.iter().map(|it| it.requests)),
            memory,
        }
    }

    /// How many times as long as `other` this took.
    pub fn times(&self, other: &Self) -> f64 {
        self.time.div_duration_f64(other.time)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s, {} requests", self.time.as_secs_f64(), self.requests)?;
        if self.memory > 0 { write!(f, ", {} MB", self.memory * 1024 / 1_000_000) } else { Ok(()) }
    }
}

pub fn median<T: Ord + Copy + Default>(values: impl IntoIterator<Item = T>) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort();
    values.get(values.len() / 2).copied().unwrap_or_default()
}

/// The CPU time of this process's descendants that have ended.
fn cpu_of_children() -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string("/proc/self/stat").unwrap_or_default();
    // `cutime` and `cstime` are the 14th and the 15th field after the program's name.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    TICK * fields.skip(13).take(2).filter_map(|ticks| ticks.parse::<u32>().ok()).sum::<u32>()
}

fn peak_of_ours(parent: u32) -> u64 {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let peak = |child| {
        let status = fs::read_to_string(format!("/proc/{child}/status")).ok()?;
        // Skip the CLI, and a child that has not executed the provider yet and so reports the CLI's
        // memory.
        ["Name:\tterraform-prov", "Name:\ttenancy"].iter().find(|it| status.starts_with(*it))?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    };
    let parent = parent.to_string();
    children.split_whitespace().chain([&*parent]).filter_map(peak).max().unwrap_or_default()
}
