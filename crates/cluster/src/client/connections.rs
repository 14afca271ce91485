//! A pool of connections to the API server, which can be given up as a whole.
//!
//! When a load balancer fails over, the open connections can go silent with no error, while new
//! ones work. To wait for each of them to time out would take minutes.

use tokio_util::sync::CancellationToken;

pub struct Connections {
    pub client: kube::Client,
    abandoned: CancellationToken,
}

impl Connections {
    pub(super) fn new(client: kube::Client) -> Self {
        Self { client, abandoned: CancellationToken::new() }
    }

    /// Ends every request and every watch that waits on these connections.
    pub(super) fn abandon(&self) {
        self.abandoned.cancel();
    }

    /// The result of `work`, or `None` once these connections are abandoned.
    pub async fn unless_abandoned<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.abandoned.run_until_cancelled(work).await
    }
}
