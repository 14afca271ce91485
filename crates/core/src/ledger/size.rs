//! Keeps a sheet within its size, by merging the entries that cost least.

use serde_json::json;

use super::{Account, Entry, Sheet};
use crate::keys;

/// About 300 namespaces that change every day fit. etcd takes three times as much.
pub const MAX_SHEET_BYTES: usize = 512 * 1024;

impl Sheet {
    /// Merges entries until the sheet fits, first those that have ended. The tenant's, each workspace's
    /// and each environment's amounts stay as they are. Returns whether it fits.
    pub fn shrink(&mut self) -> bool {
        while json!(self).to_string().len() > MAX_SHEET_BYTES {
            let (mut named, merged): (Vec<_>, Vec<_>) =
                self.entries.drain(..).partition(|it| it.namespace.is_some());
            self.entries = merged;
            if named.is_empty() {
                return false;
            }
            let is_running = |it: &Entry| Some(it.period.end) == self.covered.end();
            named.sort_by(|left, right| {
                is_running(left)
                    .cmp(&is_running(right))
                    .then(weight(left).total_cmp(&weight(right)))
            });
            let kept = named.split_off(named.len().div_ceil(10));
            for entry in named {
                self.merge_unnamed(entry);
            }
            self.entries.extend(kept);
        }
        true
    }

    /// Adds `entry` to an entry without a name, which keeps the labels that both have.
    fn merge_unnamed(&mut self, entry: Entry) {
        let fits = |it: &&mut Entry| {
            let is_same = |key: &&str| it.labels.get(*key) == entry.labels.get(*key);
            it.has_prices_of(&entry) && [keys::WORKSPACE, keys::ENVIRONMENT].iter().all(is_same)
        };
        match self.entries.iter_mut().find(fits) {
            Some(merged) => {
                merged.labels.retain(|key, value| entry.labels.get(key) == Some(value));
                merged.merge(&entry);
            }
            None => self.entries.push(Entry { namespace: None, ..entry }),
        }
    }
}

/// A measure of what `entry` costs.
fn weight(entry: &Entry) -> f64 {
    let of_account = |it: &Account| it.price.0 * it.reserved.total().max(it.requested.total());
    entry.resources.values().map(of_account).sum()
}
