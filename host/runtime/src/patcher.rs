//! Patches objects or evicts pods in the background, with a limit on concurrent requests.
//!
//! A successful reply does not finish an operation. Each operation is repeated unchanged until the
//! job's plan no longer contains it, normally because the watch has shown its effect. An operation
//! that keeps failing, or keeps having no effect, is reported.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use nodeward_model::node::Uid;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::{ApiError, Backoff, Client, HealthCheck};

/// The maximum number of requests that one patcher has in flight.
const CONCURRENCY: usize = 32;

/// The maximum number of requests in flight that are retries, so that slow failures cannot starve
/// new operations.
const REPEATS: usize = CONCURRENCY / 2;

/// A backlog of this size keeps the API server busy while the job plans its next batch.
const LOW_BACKLOG: usize = 4 * CONCURRENCY;

/// A failure is reported only after this many attempts, because a write to a node that was just
/// deleted fails once or twice before the watch shows the deletion.
const QUIET_ATTEMPTS: u32 = 3;

/// How long to wait for the watch to confirm a patch that succeeded.
const CONFIRMATION: Duration = Duration::from_secs(30);

/// The last error of each operation that keeps failing, by the UID of its object.
pub type Failures = BTreeMap<Uid, ApiError>;

/// A write to one object. The write must be safe to send twice, and safe to arrive late.
pub trait Operation: Clone + PartialEq + Send + Sync + 'static {
    fn object(&self) -> &Uid;
    fn send(&self, client: &Client) -> impl Future<Output = Result<(), ApiError>> + Send;
}

/// Sends a job's planned writes, at most one for each object, and retries them while they are
/// planned.
pub struct Patcher<O> {
    shared: Arc<Shared>,
    /// The current operation for each object. Dropping an operation's sender ends its task, once
    /// any request in flight has finished.
    sending: HashMap<Uid, (O, oneshot::Sender<()>)>,
    tasks: JoinSet<()>,
    failures: watch::Receiver<Failures>,
    check: HealthCheck,
}

/// The state that a patcher shares with the tasks that send its operations.
struct Shared {
    client: Client,
    /// What the operations do, for messages, such as `patching labels`.
    activity: String,
    permits: Semaphore,
    repeat_permits: Semaphore,
    /// The number of operations that are waiting to be sent for the first time.
    backlog: watch::Sender<usize>,
    failures: watch::Sender<Failures>,
    /// Counts the operations that the API server has accepted.
    landed: Counter,
}

impl<O: Operation> Patcher<O> {
    pub fn new(client: &Client, activity: &str, landed: Counter) -> Self {
        let (backlog, failures) = Default::default();
        let shared = Shared {
            client: client.clone(),
            activity: activity.into(),
            permits: Semaphore::new(CONCURRENCY),
            repeat_permits: Semaphore::new(REPEATS),
            backlog,
            failures,
            landed,
        };
        Self {
            failures: shared.failures.subscribe(),
            shared: Arc::new(shared),
            sending: HashMap::new(),
            tasks: JoinSet::new(),
            check: client.health().check(activity),
        }
    }

    /// Replaces the set of operations to send. An unchanged operation keeps its task and its
    /// backoff.
    pub fn send_only(&mut self, operations: impl IntoIterator<Item = O>) {
        let mut earlier = std::mem::take(&mut self.sending);
        for operation in operations {
            let uid = operation.object().clone();
            let sending =
                earlier.remove(&uid).filter(|(same, _)| *same == operation).unwrap_or_else(|| {
                    let (keep, dropped) = oneshot::channel();
                    self.shared.backlog.send_modify(|backlog| *backlog += 1);
                    self.tasks.spawn(self.shared.clone().send(operation.clone(), dropped));
                    (operation, keep)
                });
            self.sending.insert(uid, sending);
        }
        while self.tasks.try_join_next().is_some() {}
    }

    /// Stops sending the operations that are not among these, and starts none.
    pub fn keep_only(&mut self, operations: &[O]) {
        let wanted: HashMap<_, _> =
            operations.iter().map(|operation| (operation.object(), operation)).collect();
        self.sending.retain(|uid, (operation, _)| wanted.get(uid) == Some(&&*operation));
    }

    /// Returns the operations that keep failing. A failure to access the API server is also shown
    /// in `/readyz`.
    pub fn failures(&mut self) -> Failures {
        let mut failures = self.failures.borrow_and_update().clone();
        failures.retain(|uid, _| self.sending.contains_key(uid));
        self.check.show(failures.values().find(|error| error.is_access()).map(ToString::to_string));
        failures
    }

    pub async fn failures_changed(&mut self) {
        let _ = self.failures.changed().await;
    }

    /// Waits for up to a second for the backlog to shrink, because planning again before then would
    /// only lengthen the queue.
    pub async fn caught_up(&self) {
        let mut backlog = self.shared.backlog.subscribe();
        let _ =
            timeout(Duration::from_secs(1), backlog.wait_for(|backlog| *backlog <= LOW_BACKLOG))
                .await;
    }
}

impl Shared {
    /// Sends one operation repeatedly, until the patcher drops the sender of `dropped`.
    async fn send(self: Arc<Self>, operation: impl Operation, mut dropped: oneshot::Receiver<()>) {
        let (mut backoff, mut delay, mut was_accepted) = (Backoff::default(), None, false);
        loop {
            let permits = tokio::select! {
                biased;
                _ = &mut dropped => None,
                permits = self.turn(delay) => permits,
            };
            if delay.is_none() {
                self.backlog.send_modify(|backlog| *backlog -= 1);
            }
            let Some(_permits) = permits else { return self.record(operation.object(), None) };

            // The request's future is boxed, so that each of thousands of waiting tasks stays
            // small.
            delay = Some(match Box::pin(operation.send(&self.client)).await {
                Ok(()) if was_accepted => {
                    let error = ApiError::without_effect(format!("finish {}", self.activity));
                    self.record(operation.object(), Some(error));
                    CONFIRMATION
                }
                Ok(()) => {
                    was_accepted = true;
                    self.landed.inc();
                    self.record(operation.object(), None);
                    CONFIRMATION
                }
                Err(error) if error.was_throttled() => error.asked_delay(),
                Err(error) => {
                    let delay = backoff.delay().max(error.asked_delay());
                    tracing::debug!("{error}");
                    if backoff.attempts() >= QUIET_ATTEMPTS || error.is_access() {
                        self.record(operation.object(), Some(error));
                    }
                    delay
                }
            });
        }
    }

    /// Waits until a request may be sent. A retry first sleeps for its delay, and also needs one of
    /// the permits for retries.
    async fn turn(&self, delay: Option<Duration>) -> Option<Vec<SemaphorePermit<'_>>> {
        let mut permits = Vec::new();
        if let Some(delay) = delay {
            sleep(delay).await;
            permits.push(self.repeat_permits.acquire().await.ok()?);
        }
        permits.push(self.permits.acquire().await.ok()?);
        Some(permits)
    }

    /// Sets or clears an operation's failure. The reconciler wakes only when the operation starts
    /// or stops failing, or fails with another status code.
    fn record(&self, uid: &Uid, error: Option<ApiError>) {
        self.failures.send_if_modified(|failures| match error {
            Some(error) => {
                let code = error.code();
                failures.insert(uid.clone(), error).is_none_or(|earlier| earlier.code() != code)
            }
            None => failures.remove(uid).is_some(),
        });
    }
}
