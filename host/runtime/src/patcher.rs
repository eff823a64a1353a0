//! Patches objects or evicts pods, a bounded number at a time.
//!
//! A reply frees nothing and proves nothing. Each operation is sent again and again, always the same,
//! until a plan no longer has it. One that keeps failing, or keeps having no effect, is reported.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use nodeward_model::node::Uid;
use prometheus_client::metrics::counter::Counter;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::{ApiError, Backoff, Client, HealthCheck};

const CONCURRENCY: usize = 32;

/// How many of those requests may be repeats, so that operations which keep failing slowly starve no new one.
const REPEATS: usize = CONCURRENCY / 2;

/// Enough to keep the API server busy while the next batch is planned and claimed.
const LOW_BACKLOG: usize = 4 * CONCURRENCY;

/// A node that was just deleted fails once or twice before the watch says so.
const QUIET_ATTEMPTS: u32 = 3;

/// How long to wait for the watch to confirm a patch that succeeded.
const CONFIRMATION: Duration = Duration::from_secs(30);

pub type Failures = BTreeMap<Uid, ApiError>;

/// A write to one object. It is safe to send twice, and late.
pub trait Operation: Clone + PartialEq + Send + Sync + 'static {
    fn object(&self) -> &Uid;
    fn send(&self, client: &Client) -> impl Future<Output = Result<(), ApiError>> + Send;
}

pub struct Patcher<O> {
    shared: Arc<Shared>,
    /// Dropping the sender lets a task end after the request that it is in.
    sending: HashMap<Uid, (O, oneshot::Sender<()>)>,
    tasks: JoinSet<()>,
    failures: watch::Receiver<Failures>,
    check: HealthCheck,
}

struct Shared {
    client: Client,
    /// Such as `patching labels`.
    activity: String,
    permits: Semaphore,
    repeat_permits: Semaphore,
    /// Operations that have not had their first turn.
    backlog: watch::Sender<usize>,
    failures: watch::Sender<Failures>,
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

    /// Sends these operations from now on, and no others.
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

    /// The operations that keep failing.
    pub fn failures(&mut self) -> Failures {
        let mut failures = self.failures.borrow_and_update().clone();
        failures.retain(|uid, _| self.sending.contains_key(uid));
        self.check.show(failures.values().find(|error| error.is_access()).map(ToString::to_string));
        failures
    }

    pub async fn failures_changed(&mut self) {
        let _ = self.failures.changed().await;
    }

    /// Waits while another plan could only lengthen the queue, but never for long.
    pub async fn caught_up(&self) {
        let mut backlog = self.shared.backlog.subscribe();
        let _ =
            timeout(Duration::from_secs(1), backlog.wait_for(|backlog| *backlog <= LOW_BACKLOG))
                .await;
    }
}

impl Shared {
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

            // Boxed, so that the thousands that wait for their turn have no room for a request.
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
                Err(error) if error.was_held_back() => error.asked_delay(),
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

    /// Waits for room to send a request. A repeat has a delay, and needs a permit of each kind.
    async fn turn(&self, delay: Option<Duration>) -> Option<Vec<SemaphorePermit<'_>>> {
        let mut permits = Vec::new();
        if let Some(delay) = delay {
            sleep(delay).await;
            permits.push(self.repeat_permits.acquire().await.ok()?);
        }
        permits.push(self.permits.acquire().await.ok()?);
        Some(permits)
    }

    /// Wakes the loop only when an operation starts or stops failing, or fails in another way.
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
