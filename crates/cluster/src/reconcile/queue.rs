//! Runs each [`Job`] when it is due, on kube's scheduler, which merges the requests for one job.
//!
//! Two things are added to it. kube's own runner has one limit for all that runs, so slow repairs
//! would keep expired access open; here each kind of job has a limit of its own. And its timers are
//! monotonic and keep one time for each job, while deadlines are many, and go by the wall clock.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use futures::stream::{self, FuturesUnordered};
use futures::{FutureExt, StreamExt};
use kube::runtime::scheduler::{ScheduleRequest, scheduler};
use kube::runtime::watcher::DefaultBackoff;
use tenancy_core::time::{Deadline, Timestamp};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, timeout};

use super::job::Job;
use crate::memo::lock;
use crate::tasks::TENANTS_AT_ONCE;

/// The longest pause after a failure.
pub const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);
/// How often the wall clock is read. A sleep does not notice that the clock was set, or that the
/// machine was suspended.
const CLOCK_INTERVAL: Duration = Duration::from_secs(2);
/// A longer delay could overflow an `Instant`.
const MAX_DELAY: Duration = Duration::from_hours(100 * 24);

/// Takes the requests for jobs, and runs them.
pub struct Queue {
    requests: UnboundedSender<ScheduleRequest<Job>>,
    deadlines: Mutex<BTreeSet<(Deadline, Job)>>,
    deadline_added: Notify,
}

/// What a [`Queue`] has been asked for.
pub type Requests = UnboundedReceiver<ScheduleRequest<Job>>;

/// How one run of a job has ended.
pub enum Turn {
    Done,
    /// The job runs again after a pause, which grows with each failure and which no request ends.
    Failed,
}

impl Queue {
    pub fn new() -> (Self, Requests) {
        let (requests, receiver) = unbounded_channel();
        (Self { requests, deadlines: Mutex::default(), deadline_added: Notify::new() }, receiver)
    }

    /// Runs each of `jobs` after `delay`, unless it is to run sooner anyway. A job that is running
    /// gets one more turn afterwards.
    pub fn run_after(&self, delay: Duration, jobs: impl IntoIterator<Item = Job>) {
        let run_at = Instant::now() + delay.min(MAX_DELAY);
        for message in jobs {
            // This fails only once `serve` has been dropped.
            let _ = self.requests.send(ScheduleRequest { message, run_at });
        }
    }

    /// Runs `job` once `deadline` has passed, whenever else it runs.
    pub fn run_at(&self, deadline: Deadline, job: Job) {
        lock(&self.deadlines).insert((deadline, job));
        self.deadline_added.notify_one();
    }

    /// Takes back what [`Self::run_at`] has asked for `job`.
    pub fn forget_deadlines(&self, job: &Job) {
        lock(&self.deadlines).retain(|(_, other)| other != job);
    }

    /// Runs `work` on each job that is due, until it is dropped.
    pub async fn serve<F: Future<Output = Turn>>(
        &self,
        requests: Requests,
        work: impl Fn(Job) -> F,
    ) {
        tokio::join!(self.follow_deadlines(), self.take_turns(requests, work));
    }

    async fn take_turns<F: Future<Output = Turn>>(
        &self,
        mut requests: Requests,
        work: impl Fn(Job) -> F,
    ) {
        let mut scheduler = pin!(scheduler(stream::poll_fn(|context| requests.poll_recv(context))));
        let (mut running, mut pausing) = (HashSet::<Job>::new(), HashSet::<Job>::new());
        let (mut turns, mut pauses) = (FuturesUnordered::new(), FuturesUnordered::new());
        let mut backoffs = HashMap::<Job, DefaultBackoff>::new();
        loop {
            let may_start = |job: &Job| {
                running.iter().filter(|it| it.task() == job.task()).count() < TENANTS_AT_ONCE
                    && !running.contains(job)
                    && !pausing.contains(job)
            };
            let mut due = scheduler.as_mut().hold_unless(may_start);
            tokio::select! {
                Some(job) = due.next() => {
                    running.insert(job.clone());
                    turns.push(work(job.clone()).map(|turn| (job, turn)));
                }
                Some((job, turn)) = turns.next() => {
                    running.remove(&job);
                    match turn {
                        Turn::Done => drop(backoffs.remove(&job)),
                        Turn::Failed => {
                            let delay = backoffs.entry(job.clone()).or_default().next();
                            let delay = delay.unwrap_or(Duration::MAX).min(MAX_RETRY_DELAY);
                            pausing.insert(job.clone());
                            pauses.push(sleep(delay).map(|()| job));
                        }
                    }
                }
                Some(job) = pauses.next() => {
                    pausing.remove(&job);
                    self.run_after(Duration::ZERO, [job]);
                }
            }
        }
    }

    async fn follow_deadlines(&self) {
        loop {
            let left = self.run_overdue(Timestamp::now()).unwrap_or(Duration::MAX);
            let _ = timeout(left.min(CLOCK_INTERVAL), self.deadline_added.notified()).await;
        }
    }

    /// Asks for each job whose deadline has passed. Returns the time that is left until the next.
    fn run_overdue(&self, now: Timestamp) -> Option<Duration> {
        let mut deadlines = lock(&self.deadlines);
        while deadlines.first()?.0.has_passed(now) {
            self.run_after(Duration::ZERO, deadlines.pop_first().map(|(_, job)| job));
        }
        deadlines.first().map(|(next, _)| next.0.duration_since(now).unsigned_abs())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    /// The jobs that start within an hour of the paused clock, in order. `work` is also told how
    /// often its job has run before.
    async fn started(
        ask: impl FnOnce(&Queue),
        work: impl AsyncFn(&Queue, &Job, usize) -> Turn,
    ) -> Vec<Job> {
        let (queue, requests) = Queue::new();
        ask(&queue);
        let started = RefCell::new(Vec::new());
        let take_turn = async |job: Job| {
            let earlier = started.borrow().iter().filter(|it| **it == job).count();
            started.borrow_mut().push(job.clone());
            work(&queue, &job, earlier).await
        };
        timeout(Duration::from_hours(1), queue.serve(requests, take_turn)).await.unwrap_err();
        started.take()
    }

    fn repairs(count: usize) -> impl Iterator<Item = Job> {
        (0..count).map(|tenant| Job::Repair(tenant.to_string()))
    }

    #[tokio::test(start_paused = true)]
    async fn many_requests_for_a_running_job_make_one_more_turn() {
        let thrice = |queue: &Queue| queue.run_after(Duration::ZERO, vec![Job::Resync; 3]);
        let work = async |queue: &Queue, _: &Job, earlier| {
            for _ in earlier * 3..3 {
                thrice(queue);
                sleep(Duration::from_secs(1)).await;
            }
            Turn::Done
        };
        assert_eq!(started(thrice, work).await, [Job::Resync, Job::Resync]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_job_that_fails_runs_again_until_it_succeeds() {
        let ask = |queue: &Queue| queue.run_after(Duration::ZERO, repairs(1));
        let work = async |_: &Queue, _: &Job, earlier| {
            if earlier < 20 { Turn::Failed } else { Turn::Done }
        };
        assert_eq!(started(ask, work).await.len(), 21);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failing_job_that_asks_for_itself_still_pauses() {
        let ask = |queue: &Queue| queue.run_after(Duration::ZERO, repairs(1));
        let work = async |queue: &Queue, _: &Job, _| {
            ask(queue);
            Turn::Failed
        };
        // The first few pauses are shorter than the five seconds of all others.
        assert!((720..725).contains(&started(ask, work).await.len()));
    }

    #[tokio::test(start_paused = true)]
    async fn repairs_that_hang_hold_up_only_other_repairs() {
        let others = [Job::EndAccess, Job::Hibernate("0".into())];
        let ask = |queue: &Queue| {
            queue.run_after(Duration::ZERO, repairs(2 * TENANTS_AT_ONCE));
            queue.run_after(Duration::from_secs(1), others.clone());
        };
        let mut jobs = started(ask, async |_, _, _| std::future::pending().await).await;
        let mut last = jobs.split_off(TENANTS_AT_ONCE);
        last.sort();
        assert_eq!(last, others);
    }

    #[test]
    fn each_deadline_of_a_job_is_kept_until_it_has_passed() {
        let (queue, mut requests) = Queue::new();
        for time in ["2001-01-01T00:00:00Z", "2001-01-01T00:01:00Z"] {
            queue.run_at(time.parse().unwrap(), Job::EndAccess);
        }
        for (now, left, is_asked_for) in [
            ("2001-01-01T00:00:00Z", Some(60), true),
            ("2001-01-01T00:00:59Z", Some(1), false),
            ("2002-01-01T00:00:00Z", None, true),
        ] {
            assert_eq!(queue.run_overdue(now.parse().unwrap()), left.map(Duration::from_secs));
            assert_eq!(requests.try_recv().is_ok(), is_asked_for, "{now}");
        }
    }
}
