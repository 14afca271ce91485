//! Works on the tenants that are asked for, a few at a time.

use std::collections::BTreeSet;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::mpsc::UnboundedReceiver;

use crate::tasks::TENANTS_AT_ONCE;

/// Runs `work` on each tenant that comes through `tenants`, and again for as long as it gives
/// `false`. A tenant that is asked for while it is being worked on gets one more turn afterwards.
pub async fn for_each_tenant<F>(mut tenants: UnboundedReceiver<String>, work: impl Fn(String) -> F)
where
    F: Future<Output = bool>,
{
    let mut waiting = Vec::<String>::new();
    let mut busy = BTreeSet::<String>::new();
    let mut running = FuturesUnordered::new();
    loop {
        let asked_for = tokio::select! {
            biased;
            Some(tenant) = tenants.recv() => Some(tenant),
            Some((tenant, is_done)) = running.next() => {
                busy.remove(&tenant);
                if is_done { None } else { Some(tenant) }
            }
            else => return,
        };
        waiting.extend(asked_for.filter(|tenant| !waiting.contains(tenant)));
        // First come, first served, so that tenants which keep changing do not starve the others.
        while busy.len() < TENANTS_AT_ONCE
            && let Some(position) = waiting.iter().position(|tenant| !busy.contains(tenant))
        {
            let tenant = waiting.remove(position);
            busy.insert(tenant.clone());
            let work = work(tenant.clone());
            running.push(async move { (tenant, work.await) });
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[tokio::test]
    async fn many_requests_for_a_busy_tenant_make_one_more_turn_and_a_failure_is_retried() {
        let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
        for tenant in ["a", "a", "a", "failing"] {
            sender.send(tenant.to_owned()).unwrap();
        }
        drop(sender);
        let turns = RefCell::new(Vec::new());
        let work = async |tenant: String| {
            let fails = tenant == "failing" && !turns.borrow().contains(&tenant);
            turns.borrow_mut().push(tenant);
            !fails
        };
        for_each_tenant(receiver, work).await;
        turns.borrow_mut().sort();
        assert_eq!(turns.into_inner(), ["a", "a", "failing", "failing"]);
    }
}
