//! Keeps one job's brake in its BrakeLedger.

use std::collections::{HashMap, HashSet};

use futures::future::OptionFuture;
use nodeward_api::{BrakeLedger, BrakeLedgerSpec, HoldStatus};
use nodeward_model::brake::{Approvals, Brake, Present};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::{approvals, installed_crd, read_ledger};
use crate::blocked::Blocked;
use crate::ledger::Existence;
use crate::{Backoff, Cache, Client, Collection, HealthCheck, WriteError};

/// Loads and saves one job's brake during one term as leader. In each pass, call [`Self::load`],
/// plan with [`Self::brake`], and call [`Self::save`] before writing anything that was planned.
pub struct BrakeStore {
    pub brake: Brake,
    client: Client,
    /// The job's name, which is also the ledger's name and the prefix of the job's digests.
    job: String,
    /// A job that only observes reads the ledger, and never writes it.
    is_enforcing: bool,
    /// The ledger as it was last read or written, or None if the next load must read it.
    stored: Option<BrakeLedger>,
    /// Watches the ledger once it exists, so that a deleted ledger is created again.
    existence: Option<Existence>,
    approvals: Cache<Approvals>,
    /// The time of the next attempt to remove used approvals from HostStatus, and its backoff.
    removal: Option<(Instant, Backoff)>,
    /// The objects that each kind had when its CRD was last read. The CRD is read again only when
    /// they differ.
    tracked: HashMap<String, Present>,
    /// The digests of the holds that have been logged, and still stand.
    logged: HashSet<String>,
    check: HealthCheck,
}

impl BrakeStore {
    pub fn new(client: &Client, job: &str, is_enforcing: bool) -> Self {
        Self {
            brake: Brake::default(),
            client: client.clone(),
            job: job.into(),
            is_enforcing,
            stored: None,
            existence: None,
            approvals: approvals::watch(client, job),
            removal: None,
            tracked: HashMap::new(),
            logged: HashSet::new(),
            check: client.health().check(format!("the brake ledger of {job}")),
        }
    }

    /// Reads the ledger unless the copy in memory is current, and returns the job's approvals.
    pub async fn load(&mut self) -> Result<Approvals, Blocked> {
        if self.existence.as_mut().is_some_and(Existence::is_replaced) {
            self.stored = None;
        }
        if self.stored.is_none() {
            let found = self.client.get(&Collection::of::<BrakeLedger>(), &self.job).await;
            let ledger = found.map_err(|error| self.failed(WriteError::Failed(error)))?;
            let ledger =
                ledger.unwrap_or_else(|| BrakeLedger::new(&self.job, BrakeLedgerSpec::default()));
            let stored = read_ledger(&ledger)
                .map_err(|why| Blocked::by_unreadable_ledger(&why, &mut self.check))?;
            self.brake.merge(stored);
            self.tracked.clear();
            (self.stored, self.existence) = (Some(ledger), None);
        }
        loop {
            match self.approvals.snapshot() {
                Ok(all) => return Ok(all.iter().flat_map(|it| Approvals::clone(it)).collect()),
                Err(waiting) if waiting.has_failed() => return Err(Blocked::not_synced(waiting)),
                Err(_) => self.approvals.changed().await,
            }
        }
    }

    /// Returns whether the job had a ledger in the cluster when the brake was last loaded or saved.
    pub fn has_ledger(&self) -> bool {
        self.stored.as_ref().is_some_and(|ledger| ledger.metadata.uid.is_some())
    }

    /// Records which objects of a custom kind exist, so that [`Brake::missing`] can tell which
    /// objects were deleted along with their CRD. The CRD is read only when an object has been
    /// added or removed.
    pub async fn track_kind(&mut self, kind: &Collection, present: Present) -> Result<(), Blocked> {
        let name = kind.to_string();
        let is_same = match self.tracked.get(&name) {
            Some(earlier) => *earlier == present,
            None => present.is_empty() && !self.brake.tracks(&name),
        };
        if !is_same {
            let crd = installed_crd(&self.client, kind).await;
            let crd = crd.map_err(|error| self.failed(WriteError::Failed(error)))?;
            self.brake.track_kind(&name, &present, crd.and_then(|it| it.uid).as_deref());
            self.tracked.insert(name, present);
        }
        Ok(())
    }

    /// Stores the brake if it has changed, and then removes the used approvals from HostStatus. A
    /// job that only observes writes nothing.
    pub async fn save(&mut self) -> Result<(), Blocked> {
        if self.is_enforcing {
            let written = self.write().await;
            // This is done even if the write failed. Otherwise the next leader would find the
            // approvals with no record that they are spent, and would use them again.
            self.remove_spent_approvals().await;
            written.map_err(|error| self.failed(error))?;
        }
        self.check.succeeded();
        Ok(())
    }

    /// Logs each of these holds once, if the job enforces. `version_of` gives the digest of a
    /// policy's version.
    pub fn log_holds(&mut self, holds: &[HoldStatus], version_of: impl Fn(&str) -> Option<String>) {
        let is_new = |hold: &&HoldStatus| self.is_enforcing && !self.logged.contains(&hold.digest);
        for HoldStatus { digest, policy, message, sources, node_count, .. } in
            holds.iter().filter(is_new)
        {
            let (version, sources) = (version_of(policy), sources.join("; "));
            tracing::warn!(
                hold = digest,
                policy,
                version,
                reason = message,
                sources,
                nodes = node_count,
                "held a change"
            );
        }
        self.logged = holds.iter().map(|hold| hold.digest.clone()).collect();
    }

    /// Waits until the approvals change, the ledger is deleted or replaced, or the removal of used
    /// approvals is due to be retried.
    pub async fn changed(&mut self) {
        let removal = self.removal.as_ref().map(|(at, _)| *at).filter(|at| *at > Instant::now());
        tokio::select! {
            () = self.approvals.changed() => {}
            Some(()) = OptionFuture::from(self.existence.as_mut().map(Existence::changed)) => {}
            Some(()) = OptionFuture::from(removal.map(sleep_until)) => {}
        }
    }

    async fn write(&mut self) -> Result<(), WriteError> {
        let (Some(stored), Value::Object(brake)) = (&self.stored, json!(self.brake)) else {
            return Ok(());
        };
        if stored.spec.brake != brake {
            let mut next = BrakeLedger { spec: BrakeLedgerSpec { brake }, ..stored.clone() };
            // If the write fails, the next pass reads the ledger again and merges it into the brake
            // in memory.
            self.stored = None;
            let written = self.client.put(&Collection::of::<BrakeLedger>(), &mut next).await;
            written.map_err(|error| WriteError::new(error, false))?;
            self.stored = Some(next);
        }
        if self.existence.is_none() && self.has_ledger() {
            self.existence = self.stored.as_ref().map(|it| Existence::watch(&self.client, it));
        }
        Ok(())
    }

    async fn remove_spent_approvals(&mut self) {
        if self.brake.spent().is_empty() {
            self.removal = None;
            return;
        }
        let (due, backoff) =
            self.removal.get_or_insert_with(|| (Instant::now(), Backoff::default()));
        if *due <= Instant::now() {
            // A used approval lets no further change through, so the job can carry on if the
            // removal fails.
            match approvals::remove(&self.client, self.brake.spent()).await {
                Ok(()) => self.brake.spent().keys().for_each(|hold| {
                    tracing::info!(
                        hold,
                        "removed an approval that has been used or matches no hold"
                    );
                }),
                Err(error) => tracing::info!("{error}"),
            }
            *due = Instant::now() + backoff.delay().max(std::time::Duration::from_secs(1));
        }
    }

    fn failed(&mut self, error: WriteError) -> Blocked {
        Blocked::by_ledger(&error, &mut self.check)
    }
}
