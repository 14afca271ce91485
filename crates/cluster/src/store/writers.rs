//! Counts the resources that this process is writing, so that the last of them can renew what all share.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

#[derive(Default)]
pub(super) struct Writers(AtomicUsize);

/// Counts as one of the writers until it is dropped.
pub(super) struct Writer<'a>(&'a Writers);

impl Writers {
    pub fn join(&self) -> Writer<'_> {
        self.0.fetch_add(1, SeqCst);
        Writer(self)
    }

    pub fn are_done(&self) -> bool {
        self.0.load(SeqCst) == 0
    }
}

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, SeqCst);
    }
}
