//! Lets the tenants of one apply share requests for the records that they all use.
//!
//! This is no cache: an answer serves only those who had asked before its request was sent. So it
//! is as recent as an answer to their own request could be.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tenancy_core::object::{Object, ObjectId};
use tokio::time::Instant;

use crate::client::Query;
use crate::error::Result;
use crate::memo::lock;

/// Whoever has waited this long for the requests of others sends their own. Those may be failing slowly.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct SharedReads {
    pub(super) objects: Answers<ObjectId, Option<Object>>,
    pub(super) lists: Answers<Query, Vec<Object>>,
}

struct Answer<V> {
    sent: Instant,
    value: V,
}

/// The latest answer to one question. It is locked while a request is in flight.
type Slot<V> = Arc<tokio::sync::Mutex<Option<Answer<V>>>>;

pub(super) struct Answers<K, V>(Mutex<HashMap<K, Slot<V>>>);

impl<K, V> Default for Answers<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone> Answers<K, V> {
    /// The answer to a request for `key` that was sent after `asked`. If nobody else sends one, `read` does.
    pub async fn get(
        &self,
        key: &K,
        asked: Instant,
        read: impl Future<Output = Result<V>>,
    ) -> Result<V> {
        let slot = lock(&self.0).entry(key.clone()).or_default().clone();
        let Ok(mut latest) = tokio::time::timeout(LONGEST_WAIT, slot.lock()).await else {
            return Box::pin(read).await;
        };
        if let Some(answer) = latest.as_ref().filter(|answer| answer.sent > asked) {
            return Ok(answer.value.clone());
        }
        let sent = Instant::now();
        let value = Box::pin(read).await?;
        *latest = Some(Answer { sent, value: value.clone() });
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    /// A request that takes a moment, and whose answer is `value`.
    async fn answering(value: u8) -> Result<u8> {
        tokio::time::sleep(Duration::from_millis(2)).await;
        Ok(value)
    }

    #[tokio::test]
    async fn those_who_ask_during_a_request_share_the_next_and_not_that_one() {
        let answers = Answers::default();
        let ask = async |value| answers.get(&(), Instant::now(), answering(value)).await.unwrap();
        assert_eq!(tokio::join!(ask(1), ask(2), ask(3)), (1, 2, 2));
        assert_eq!(ask(4).await, 4);
    }

    #[tokio::test]
    async fn a_request_that_hangs_holds_up_nobody_else() {
        let (answers, asked) = (Answers::default(), Instant::now());
        tokio::select! {
            biased;
            _ = answers.get(&(), asked, std::future::pending()) => unreachable!(),
            answer = answers.get(&(), asked, answering(1)) => assert_eq!(answer.unwrap(), 1),
        }
    }

    #[tokio::test]
    async fn a_failure_is_not_shared() {
        let (answers, asked) = (Answers::default(), Instant::now());
        let failed = answers.get(&(), asked, async { Err(Error::Interrupted) }).await;
        assert!(matches!(failed, Err(Error::Interrupted)));
        assert_eq!(answers.get(&(), asked, answering(1)).await.unwrap(), 1);
    }
}
