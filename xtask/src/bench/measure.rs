//! Measures the time, requests and memory of a command, and takes the median of several runs.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub time: Duration,
    /// The CPU time of the command and of all that it started. It is measured only on Linux.
    pub cpu: Duration,
    /// The part of `cpu` that is the provider's or `tenancy`'s, as it was last sampled.
    pub own_cpu: Duration,
    pub requests: u64,
    /// The peak memory of `tenancy`, or of any provider process that the command started, in KiB.
    /// It is measured only on Linux.
    pub memory: u64,
}

impl Cost {
    /// Runs `command`, which must succeed.
    pub fn measure(command: &mut Command) -> Result<Self> {
        let cpu_before = cpu_of_children();
        let started = Instant::now();
        let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let id = child.id();
        let (running, ended) = channel::<()>();
        let watcher = std::thread::spawn(move || {
            let mut samples = BTreeMap::new();
            while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                samples.extend(sample_ours(id));
            }
            samples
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
        let samples = watcher.join().unwrap_or_default();
        let memory = samples.values().map(|it| it.peak_memory).max().unwrap_or_default();
        Ok(Self {
            time,
            cpu,
            own_cpu: samples.values().map(|it| it.cpu).sum(),
            requests: 0,
            memory,
        })
    }

    /// The median times and number of requests, and the most memory.
    pub fn of_all(runs: &[Self]) -> Self {
        let memory = runs.iter().map(|it| it.memory).max().unwrap_or_default();
        Self {
            time: median(runs.iter().map(|it| it.time)),
            cpu: median(runs.iter().map(|it| it.cpu)),
            own_cpu: median(runs.iter().map(|it| it.own_cpu)),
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
    // These are `cutime` and `cstime`.
    cpu_in_stat("self", 13)
}

/// The sum of two fields of a process's `stat`, after so many that follow the program's name.
fn cpu_in_stat(process: &str, skipped: usize) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    TICK * fields.skip(skipped).take(2).filter_map(|ticks| ticks.parse::<u32>().ok()).sum::<u32>()
}

/// The most memory that a running `process` has had, in KiB.
pub fn peak_memory(process: impl fmt::Display) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

struct Sample {
    /// In KiB.
    peak_memory: u64,
    cpu: Duration,
}

/// What `tenancy` and each provider have used so far, among `parent` and its children, by their ids.
fn sample_ours(parent: u32) -> Vec<(String, Sample)> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let sample = |process: &str| {
        let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
        // Skip the CLI, and a child that has not executed the provider yet and so reports the CLI's
        // memory.
        ["Name:\tterraform-prov", "Name:\ttenancy"].iter().find(|it| status.starts_with(*it))?;
        let peak_memory = peak_memory(process)?;
        // These are `utime` and `stime`.
        Some((process.to_owned(), Sample { peak_memory, cpu: cpu_in_stat(process, 11) }))
    };
    let parent = parent.to_string();
    children.split_whitespace().chain([&*parent]).filter_map(sample).collect()
}
