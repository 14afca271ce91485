//! What else this process is doing.
//!
//! Terraform does not tell a provider in what order it applies resources, or how many at once. But a
//! resource that waits for another can see whether any other is still at work.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use tokio::time::{Instant, sleep};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The operations of one process.
#[derive(Default)]
pub(crate) struct Activity {
    running: AtomicUsize,
    /// The running operations that wait for another.
    waiting: AtomicUsize,
    has_overlapped: AtomicBool,
}

/// Counts an operation as running until it is dropped.
pub(crate) struct Running(Arc<Activity>);

/// Counts an operation as waiting for another until it is dropped.
pub(crate) struct Waiting<'a>(&'a Activity);

impl Activity {
    pub fn start(self: &Arc<Self>) -> Running {
        if self.running.fetch_add(1, SeqCst) > 0 {
            self.has_overlapped.store(true, SeqCst);
        }
        Running(self.clone())
    }

    pub fn wait(&self) -> Waiting<'_> {
        self.waiting.fetch_add(1, SeqCst);
        Waiting(self)
    }

    /// Waits until another operation has made `has_happened` true, and returns whether one did. It gives up once
    /// no other has been at work for `timeout`.
    pub async fn wait_for(&self, timeout: Duration, has_happened: impl Fn() -> bool) -> bool {
        let waiting = self.wait();
        let mut end = Instant::now() + timeout;
        while !has_happened() {
            if waiting.are_others_at_work() {
                end = Instant::now() + timeout;
            } else if Instant::now() >= end {
                return false;
            }
            sleep(POLL_INTERVAL).await;
        }
        true
    }

    /// Whether two operations have ever run at the same time.
    pub fn has_overlapped(&self) -> bool {
        self.has_overlapped.load(SeqCst)
    }
}

impl Waiting<'_> {
    /// Whether any operation runs that is not waiting too.
    pub fn are_others_at_work(&self) -> bool {
        self.0.running.load(SeqCst) > self.0.waiting.load(SeqCst)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, SeqCst);
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, SeqCst);
    }
}
