//! Remembers answers for the life of the process.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::OnceCell;

use crate::error::Result;

/// Keeps the first successful answer for each key. Callers that ask at once share one read.
pub struct Memo<K, V>(Mutex<HashMap<K, Arc<OnceCell<Arc<V>>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    pub async fn get(&self, key: &K, read: impl Future<Output = Result<V>>) -> Result<Arc<V>> {
        let cell = lock(&self.0).entry(key.clone()).or_default().clone();
        cell.get_or_try_init(|| async { Box::pin(read).await.map(Arc::new) }).await.cloned()
    }

    pub fn forget(&self, key: &K) {
        lock(&self.0).remove(key);
    }
}

/// Nothing here is left half-changed by a panic, so a poisoned lock is as good as any.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
