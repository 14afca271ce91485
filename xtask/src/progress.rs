//! Shows that a slow step is under way.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;

/// Runs `work` behind a spinner, or between two lines where there is no terminal.
pub fn step<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    if !std::io::stderr().is_terminal() {
        eprintln!("{what} ...");
    }
    let spinner = ProgressBar::new_spinner().with_message(what.to_owned());
    spinner.enable_steady_tick(Duration::from_millis(100));
    let started = Instant::now();
    let result = work();
    spinner.finish_and_clear();
    let outcome = if result.is_ok() { "done" } else { "failed" };
    eprintln!("{what}: {outcome} in {:.1} s", started.elapsed().as_secs_f64());
    result
}
