//! Records on the Lease that a standby would enforce jobs that the leader does not.
//!
//! Replicas differ in this way while they are restarted with a new `--enforce`, and keep differing
//! if one is not restarted. The standby does not take over because of the difference: when
//! enforcement is being turned off, the replica that enforces more is the outdated one.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use tokio::time::Instant;

/// The annotation that lists the jobs that the leader enforces, separated by commas.
const LEADER: &str = "nodeward.io/enforces";

/// The annotation that a standby writes, in the form `JOBS TIME`. The standby keeps updating the
/// time, and the leader removes the annotation once the time stops changing.
const STANDBY: &str = "nodeward.io/standby-enforces";

/// Maintains the two Lease annotations for one replica, whether it is the leader or a standby.
pub(crate) struct LeaseAnnotations {
    enforced: Vec<String>,
    lease_duration: Duration,
    /// When this replica last wrote the standby annotation.
    marked_at: Option<Instant>,
    /// The value of the standby annotation, and when this replica first saw that value as the
    /// leader.
    seen: Option<(String, Instant)>,
}

/// Returns the jobs that a standby would enforce and the leader does not, separated by commas.
pub fn enforced_only_by_standby(lease: &Lease) -> Option<&str> {
    let (jobs, _) = lease.metadata.annotations.as_ref()?.get(STANDBY)?.split_once(' ')?;
    Some(jobs)
}

impl LeaseAnnotations {
    pub fn new(enforced: &[&str], lease_duration: Duration) -> Self {
        let enforced = enforced.iter().map(ToString::to_string).collect();
        Self { enforced, lease_duration, marked_at: None, seen: None }
    }

    /// Sets the leader's annotation, and removes a stale standby annotation. Call this before each
    /// write of the Lease as the leader.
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

    /// Refreshes the standby annotation if this replica would enforce a job that the leader does
    /// not. Returns whether the annotations changed, in which case the Lease should be written.
    pub fn as_standby(&mut self, annotations: &mut BTreeMap<String, String>) -> bool {
        let Some(leaders) = annotations.get(LEADER) else { return false };
        let mut unenforced = self.enforced.clone();
        unenforced.retain(|job| !leaders.split(',').any(|other| other == job));
        let is_fresh = self.marked_at.is_some_and(|at| at.elapsed() < self.lease_duration / 3);
        if unenforced.is_empty() || is_fresh {
            return false;
        }
        let jobs = unenforced.join(",");
        if self.marked_at.replace(Instant::now()).is_none() {
            tracing::warn!(
                "the leader does not enforce {jobs}; restart it with this replica's flags"
            );
        }
        annotations.insert(STANDBY.into(), format!("{jobs} {}", jiff::Timestamp::now()));
        true
    }
}
