//! Writes granted CIDRs to Nodes, a bounded number at a time.
//!
//! A reply frees nothing and proves nothing. Each grant is sent again and again, always with the
//! same value, until a plan no longer has it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::Node;
use kube::api::Patch;
use nodeward_cluster::{ApiError, Backoff, Client, Collection, Trouble};
use nodeward_core::cidr::{Claim, Grant};
use nodeward_core::node::Uid;
use nodeward_core::text::texts;
use prometheus_client::metrics::counter::Counter;
use serde_json::json;
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const CONCURRENCY: usize = 32;

/// Enough to keep the API server busy while the next batch is planned and claimed.
const LOW_BACKLOG: usize = 4 * CONCURRENCY;

/// A node that was just deleted fails once or twice before the watch says so.
const QUIET_ATTEMPTS: u32 = 3;

/// How long to wait for the watch to confirm a patch that succeeded.
const CONFIRMATION: Duration = Duration::from_secs(30);

pub(super) type Failures = BTreeMap<Uid, ApiError>;

pub(super) struct Patcher {
    shared: Arc<Shared>,
    /// Dropping the sender lets a task end after the request that it is in.
    sending: HashMap<Uid, (Grant, oneshot::Sender<()>)>,
    tasks: JoinSet<()>,
    failures: watch::Receiver<Failures>,
    trouble: Trouble,
}

struct Shared {
    client: Client,
    permits: Semaphore,
    /// Grants that have not had their first turn.
    backlog: watch::Sender<usize>,
    failures: watch::Sender<Failures>,
    assigned: Counter,
}

impl Patcher {
    pub fn new(client: &Client, assigned: Counter) -> Self {
        let (backlog, failures) = Default::default();
        let shared = Shared {
            client: client.clone(),
            permits: Semaphore::new(CONCURRENCY),
            backlog,
            failures,
            assigned,
        };
        Self {
            failures: shared.failures.subscribe(),
            shared: Arc::new(shared),
            sending: HashMap::new(),
            tasks: JoinSet::new(),
            trouble: client.health().trouble("patching nodes"),
        }
    }

    /// Sends these grants from now on, and no others. They must be in the stored ledger.
    pub fn send_only(&mut self, grants: &[Grant]) {
        let mut earlier = std::mem::take(&mut self.sending);
        for grant in grants {
            let uid = &grant.claim().uid;
            let sending =
                earlier.remove(uid).filter(|(same, _)| same == grant).unwrap_or_else(|| {
                    let (keep, dropped) = oneshot::channel();
                    self.shared.backlog.send_modify(|backlog| *backlog += 1);
                    self.tasks.spawn(self.shared.clone().send(grant.clone(), dropped));
                    (grant.clone(), keep)
                });
            self.sending.insert(uid.clone(), sending);
        }
        while self.tasks.try_join_next().is_some() {}
    }

    /// The grants that keep failing.
    pub fn failures(&mut self) -> Failures {
        let mut failures = self.failures.borrow_and_update().clone();
        failures.retain(|uid, _| self.sending.contains_key(uid));
        self.trouble
            .show(failures.values().find(|error| error.is_access()).map(ToString::to_string));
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
    async fn send(self: Arc<Self>, grant: Grant, mut dropped: oneshot::Receiver<()>) {
        let claim = grant.claim();
        let (mut backoff, mut delay) = (Backoff::default(), None);
        loop {
            let turn = async {
                if let Some(delay) = delay {
                    sleep(delay).await;
                }
                self.permits.acquire().await.ok()
            };
            let permit = tokio::select! {
                biased;
                _ = &mut dropped => None,
                permit = turn => permit,
            };
            if delay.is_none() {
                self.backlog.send_modify(|backlog| *backlog -= 1);
            }
            let Some(_permit) = permit else { return self.record(&claim.uid, None) };

            delay = Some(match self.patch(claim).await {
                Ok(()) => {
                    self.record(&claim.uid, None);
                    CONFIRMATION
                }
                Err(error) => {
                    let delay = backoff.delay().max(error.asked_delay());
                    tracing::debug!("{error}");
                    if backoff.attempts() >= QUIET_ATTEMPTS || error.is_access() {
                        self.record(&claim.uid, Some(error));
                    }
                    delay
                }
            });
        }
    }

    /// All families at once, and only to the Node with this UID.
    async fn patch(&self, Claim { node, uid, cidrs }: &Claim) -> Result<(), ApiError> {
        let cidrs = texts(cidrs);
        let patch = json!({
            "metadata": {"uid": uid.to_string()},
            "spec": {"podCIDR": cidrs.first(), "podCIDRs": cidrs},
        });
        self.client.patch(&Collection::of::<Node>(), node, Patch::Merge(patch)).await?;
        tracing::info!(node = &**node, cidrs = cidrs.join(","), "assigned pod CIDRs");
        self.assigned.inc();
        Ok(())
    }

    /// Wakes the loop only when a grant starts or stops failing, or fails in another way.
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
