//! Shows on the Lease that a standby would enforce jobs that the leader does not.
//!
//! That is so while replicas are restarted with a new `--enforce`, and it lasts if one is forgotten.
//! The standby does not take the Lease for that reason: when enforcing is being switched off, the
//! replica that enforces is the old one.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

/// The jobs that the leader enforces, separated by commas.
const LEADER: &str = "nodeward.io/enforces";

/// `JOBS TIME`. A standby keeps changing the time, and the leader removes a mark that stands still.
const STANDBY: &str = "nodeward.io/standby-enforces";

/// One replica's side of the two annotations.
pub(crate) struct Marks {
    enforced: Vec<String>,
    lease_duration: Duration,
    /// When this replica last marked the Lease as a standby.
    marked_at: Option<Instant>,
    /// A standby's mark, and when this replica first saw it as the leader.
    seen: Option<(String, Instant)>,
}

/// The jobs that a standby would enforce and the leader does not, separated by commas.
pub fn enforced_only_by_standby(lease: &Lease) -> Option<&str> {
    let (jobs, _) = lease.metadata.annotations.as_ref()?.get(STANDBY)?.split_once(' ')?;
    Some(jobs)
}

impl Marks {
    pub fn new(enforced: &[&str], lease_duration: Duration) -> Self {
        let enforced = enforced.iter().map(ToString::to_string).collect();
        Self { enforced, lease_duration, marked_at: None, seen: None }
    }

    /// Before each write as the leader.
    pub fn as_leader(&mut self, annotations: &mut BTreeMap<String, String>) {
        let enforced = self.enforced.join(",");
        let is_new = annotations.insert(LEADER.into(), enforced.clone()) != Some(enforced);
        let Some(mark) = annotations.get(STANDBY) else { return };
        self.seen.take_if(|(seen, _)| seen != mark);
        let (_, since) = self.seen.get_or_insert_with(|| (mark.clone(), Instant::now()));
        if is_new || since.elapsed() > self.lease_duration {
            annotations.remove(STANDBY);
        }
    }

    /// Returns whether it has changed the annotations, so that the Lease should be written.
    pub fn as_standby(&mut self, annotations: &mut BTreeMap<String, String>) -> bool {
        let Some(leaders) = annotations.get(LEADER) else { return false };
        let mut idle = self.enforced.clone();
        idle.retain(|job| !leaders.split(',').any(|other| other == job));
        let is_fresh = self.marked_at.is_some_and(|at| at.elapsed() < self.lease_duration / 3);
        if idle.is_empty() || is_fresh {
            return false;
        }
        let jobs = idle.join(",");
        if self.marked_at.replace(Instant::now()).is_none() {
            tracing::warn!(
                "the leader does not enforce {jobs}; restart it with this replica's flags"
            );
        }
        annotations.insert(STANDBY.into(), format!("{jobs} {}", jiff::Timestamp::now()));
        true
    }
}
