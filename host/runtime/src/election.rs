//! Leader election on a Lease. The election only avoids duplicate work: conditional writes to the
//! ledgers are what keep two leaders from conflicting.
//!
//! Every write to the Lease is conditional, and no clock is compared with another machine's.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::call::Call;
use crate::standby::LeaseAnnotations;
use crate::{ApiError, Cache, Client, Collection, HealthCheck, lock};

pub const LEASE_NAME: &str = "nodeward";

/// Limits the wait to release the Lease, so that shutdown does not hang if the API server is down.
const RELEASE_DEADLINE: Duration = Duration::from_secs(3);

/// The durations of leader election, which have the same meanings as in client-go.
#[derive(Clone, Copy, Debug)]
pub struct LeaseTiming {
    /// How long a standby waits after the last renewal before it takes the Lease.
    pub lease_duration: Duration,
    /// How long the leader keeps working without a successful renewal.
    pub renew_deadline: Duration,
    /// The pause between attempts to take or renew the Lease.
    pub retry_period: Duration,
}

/// One unbroken period in which this replica is the leader.
#[derive(Clone, Debug)]
pub struct Term {
    /// This replica's identity in the Lease.
    pub(crate) holder: String,
    /// The time at which the term ends. Each renewal of the Lease moves this time forward.
    end: Arc<Mutex<Instant>>,
}

impl Term {
    fn end(&self) -> Instant {
        *lock(&self.end)
    }

    pub(crate) fn is_over(&self) -> bool {
        Instant::now() >= self.end()
    }
}

/// Takes, renews and releases the Lease for one replica.
pub struct Election {
    client: Client,
    leases: Collection,
    /// The holder identity that this replica writes, which is unique to this run of the process.
    identity: String,
    timing: LeaseTiming,
    check: HealthCheck,
    annotator: LeaseAnnotations,
    /// The Lease as this replica last wrote it, which saves a read before each renewal.
    written: Option<Lease>,
    /// The latest spec of the Lease, and when this replica first saw that spec. Expiry is measured
    /// from that local time.
    seen: Option<(LeaseSpec, Instant)>,
}

/// The result of one attempt to take or renew the Lease.
enum Attempt {
    /// This replica holds the Lease, by a write that was sent at this time.
    Won(Instant),
    /// The replica with this identity holds the Lease.
    HeldBy(String),
    /// The write conflicted with another replica's write.
    Raced,
}

impl Election {
    /// `enforced` names the jobs that this replica enforces when it leads.
    pub fn new(
        client: &Client,
        namespace: &str,
        identity: &str,
        timing: LeaseTiming,
        enforced: &[&str],
    ) -> Self {
        Self {
            annotator: LeaseAnnotations::new(enforced, timing.lease_duration),
            check: client.health.check("leader election"),
            client: client.clone(),
            leases: Collection::in_namespace::<Lease>(namespace),
            identity: identity.into(),
            timing,
            written: None,
            seen: None,
        }
    }

    /// Waits for as long as it takes to become the leader.
    pub async fn win(&mut self) -> Term {
        let (mut leader, mut holders) = (String::new(), None);
        loop {
            match self.attempt().await {
                Ok(Attempt::Won(sent)) => {
                    let end = Arc::new(Mutex::new(sent + self.timing.renew_deadline));
                    return Term { holder: self.identity.clone(), end };
                }
                Ok(Attempt::HeldBy(holder)) if holder != leader => {
                    tracing::info!(leader = holder.as_str(), "standing by");
                    leader = holder;
                    holders.get_or_insert_with(|| self.watch_holder());
                }
                Ok(Attempt::HeldBy(_) | Attempt::Raced) => {}
                Err(error) => {
                    self.check.wait_after(&error).await;
                    continue;
                }
            }
            let pause = self.timing.retry_period.mul_f64(0.8 + fastrand::f64() * 0.2);
            match &mut holders {
                Some(holders) => _ = timeout(pause, holders.changed()).await,
                None => sleep(pause).await,
            }
        }
    }

    /// Watches the Lease's holder, so that a released Lease is taken at once. The watch only
    /// triggers an attempt, and each attempt reads the Lease from the API server.
    fn watch_holder(&self) -> Cache<Option<String>> {
        let ours = self.leases.clone().with_field("metadata.name", LEASE_NAME);
        Cache::start(&self.client.without_readiness(), ours, |json| {
            serde_json::from_str::<Lease>(json).ok()?.spec?.holder_identity
        })
    }

    /// Renews the Lease, and returns when the term is over.
    pub async fn hold(&mut self, term: &Term) {
        loop {
            let renewal = async {
                sleep(self.timing.retry_period).await;
                self.attempt().await
            };
            match timeout_at(term.end(), renewal).await {
                // If the process was paused past the end of its term, another replica may have
                // taken the ledgers. The term is then over even if the renewal succeeded.
                _ if term.is_over() => return,
                Ok(Ok(Attempt::Won(sent))) => *lock(&term.end) = sent + self.timing.renew_deadline,
                Ok(Ok(Attempt::Raced)) => {}
                Ok(Err(error)) => _ = self.check.failed(&error),
                Ok(Ok(Attempt::HeldBy(_))) | Err(_) => return *lock(&term.end) = Instant::now(),
            }
        }
    }

    /// Gives up the Lease, so that a standby can take over at once. Call this only after the
    /// leader's work has stopped.
    pub async fn release(self) {
        // The last renewal may still be in flight and cause a conflict, so conflicts are retried.
        let release = async {
            while let Some(mut lease) = self.client.get::<Lease>(&self.leases, LEASE_NAME).await? {
                let spec = lease.spec.get_or_insert_default();
                if spec.holder_identity.as_ref() != Some(&self.identity) {
                    break;
                }
                (spec.holder_identity, spec.lease_duration_seconds) =
                    (Some(String::new()), Some(1));
                match self.client.put(&self.leases, &mut lease).await {
                    Err(error) if error.code() == Some(409) => {}
                    result => return result.inspect(|()| tracing::info!("gave up the Lease")),
                }
            }
            Ok(())
        };
        match timeout(RELEASE_DEADLINE, release).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("leaving the Lease to expire: {error}"),
            Err(_) => {
                tracing::warn!("leaving the Lease to expire: the API server is slow to answer")
            }
        }
    }

    async fn attempt(&mut self) -> Result<Attempt, ApiError> {
        let (client, leases) = (self.client.clone(), self.leases.clone());
        let call = Call { verb: "take or renew", collection: &leases, name: LEASE_NAME };
        // The deadline is short enough that one hung request leaves time for another.
        let attempt =
            client.within(call, self.timing.renew_deadline / 2, self.read_and_write()).await?;
        self.check.succeeded();
        Ok(attempt)
    }

    async fn read_and_write(&mut self) -> Result<Attempt, ApiError> {
        let lease = match self.written.take() {
            Some(lease) => Some(lease),
            None => self.client.get::<Lease>(&self.leases, LEASE_NAME).await?,
        };
        // If the Lease has been deleted, its last spec still counts, because its holder may still
        // be working.
        if let Some(spec) = lease.as_ref().map(|lease| lease.spec.clone().unwrap_or_default())
            && self.seen.as_ref().is_none_or(|(seen, _)| *seen != spec)
        {
            self.seen = Some((spec, Instant::now()));
        }
        let mut lease = lease.unwrap_or_default();
        let annotations = lease.metadata.annotations.get_or_insert_default();
        if let Some(other_holder) = self.other_holder() {
            // A failure is ignored, because the annotation only informs people and is soon written
            // again.
            if self.annotator.as_standby(annotations) {
                _ = self.client.put(&self.leases, &mut lease).await;
            }
            return Ok(Attempt::HeldBy(other_holder));
        }

        self.annotator.as_leader(annotations);
        lease.metadata.name = Some(LEASE_NAME.into());
        self.set_holder(lease.spec.get_or_insert_default());
        let sent = Instant::now();
        match self.client.put(&self.leases, &mut lease).await {
            Ok(()) => self.written = Some(lease),
            Err(error) if error.code() == Some(409) => return Ok(Attempt::Raced),
            Err(error) => return Err(error),
        }
        Ok(Attempt::Won(sent))
    }

    /// Returns the other replica that holds the Lease, unless the Lease has expired by this
    /// replica's clock.
    fn other_holder(&self) -> Option<String> {
        let (spec, since) = self.seen.as_ref()?;
        let holder =
            spec.holder_identity.clone().filter(|id| !id.is_empty() && *id != self.identity)?;
        let duration = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        let duration = duration.map_or(self.timing.lease_duration, Duration::from_secs);
        (since.elapsed() < duration).then_some(holder)
    }

    /// Makes this replica the holder in the spec, and sets the renewal time.
    fn set_holder(&self, spec: &mut LeaseSpec) {
        let now = Some(MicroTime(jiff::Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions =
                Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.timing.lease_duration.as_secs_f64().ceil() as i32);
    }
}
