//! The brake, which every job shares. It holds a change that is wide, or that follows only from
//! something being absent, until the change is no longer wanted or a person approves it.
//!
//! Each thing that a job guards, such as `label example.com/gpu`, is a *subject*. In each pass, the
//! job:
//!
//! 1. measures the [extent](Brake::extent) of the changes to each subject, and
//!    [engages](Brake::engage) the brake if they are wide;
//! 2. [releases](Brake::release_unless) the subjects for which no change is wanted any more;
//! 3. submits the changes to engaged subjects to a [`Review`], which lets approved ones through;
//! 4. [counts](Brake::let_through) the changes that were not held, and stores the brake before it
//!    writes them.
//!
//! Invariant: a brake that is engaged stays so, even if what depended on its subject has gone.

mod inventory;
mod review;
mod window;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

pub use inventory::Present;
pub use review::{Approvals, Held, Review, job_of};
pub use window::{ChangeExtent, Recent};

use crate::UnixTime;
use crate::node::Uid;
use crate::text::Text;
use inventory::Inventory;
use window::Window;

// These limits keep the ledger small.
const MAX_SUBJECTS_COUNTED: usize = 2000;
const MAX_NODES_NAMED: usize = 2000;
const MAX_DEPENDENTS: usize = 100;
const MAX_USED_APPROVALS: usize = 100;

/// One job's brake. It is stored as it is in the job's BrakeLedger, so fields may only be added.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Brake {
    /// The subjects whose changes are held.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    engaged: BTreeMap<Text, Engaged>,
    /// The changes that have been let through in the last ten minutes, keyed by subject.
    #[serde(skip_serializing_if = "BTreeMap::is_empty", serialize_with = "serialize_widest")]
    recent: BTreeMap<Text, Window>,
    /// For each approved digest, the fingerprints of the changes that it covers.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    approved: BTreeMap<String, BTreeSet<String>>,
    /// For each approved digest, what wants its changes, such as the policies.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    origins: BTreeMap<String, BTreeSet<Text>>,
    /// The approvals that have been carried out or match no hold. Each stays here until it is seen
    /// to be removed from HostStatus.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    spent: Approvals,
    /// The digest and token of each approval that is in use or has been spent, oldest first.
    /// Restoring HostStatus from a backup can bring one back, and it must not work a second time.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    used: Vec<(String, String)>,
    /// The objects that the job has decided from, keyed by kind.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    inventory: BTreeMap<Text, Inventory>,
}

/// What is known about a subject whose brake is engaged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Engaged {
    /// What depended on the subject at any time during the hold, such as `DaemonSet default/driver`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub dependents: BTreeSet<Text>,
    /// The policy that wants the change.
    #[serde(skip_serializing_if = "str::is_empty")]
    pub policy: Text,
    /// The rules behind the change. Whatever else they would change is held with it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub sources: BTreeSet<Text>,
    /// The other subjects that are held together with this one. They are stored because nothing
    /// else links them after a restart.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub companions: BTreeSet<Text>,
}

/// Why changes are held.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The changes are wide, and something depends on what they would change.
    Brake,
    /// The changes come from a policy's answer that may be incomplete.
    Partial,
    /// The changes follow from an object being gone, which may be an accident.
    Missing,
}

/// Changes that wait for a person, and that can be approved as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    /// The digest with which a person approves the changes, from [`Review::submit`].
    pub digest: String,
    pub reason: Reason,
    /// The policy that wants the changes, or that is held.
    pub policy: Text,
    /// A description of what the changes would do.
    pub message: String,
    /// The rules or objects that the changes come from.
    pub sources: BTreeSet<Text>,
    /// What depends on the changes, such as `Deployment default/web`.
    pub dependents: BTreeSet<Text>,
    /// The names of the nodes that would change.
    pub nodes: BTreeSet<Text>,
}

impl Brake {
    /// Engages the brake for a subject, unless it is engaged already.
    pub fn engage(&mut self, subject: &str) -> &mut Engaged {
        self.engaged.entry(subject.into()).or_default()
    }

    /// Returns the subjects for which the brake is engaged.
    pub fn engaged(&self) -> &BTreeMap<Text, Engaged> {
        &self.engaged
    }

    /// Releases each subject for which `is_wanted` returns false. A job that cannot tell whether a
    /// change is still wanted must return true.
    pub fn release_unless(&mut self, mut is_wanted: impl FnMut(&str, &Engaged) -> bool) {
        self.engaged.retain(|subject, engaged| is_wanted(subject, engaged));
    }

    /// Counts the nodes that the changes to a subject would affect, with those of the last ten
    /// minutes. `wanted` are the nodes that would change, and `concerned` all the nodes that could.
    pub fn extent<'a>(
        &self,
        subject: &str,
        wanted: &HashSet<&Uid>,
        concerned: impl Iterator<Item = &'a Uid>,
    ) -> ChangeExtent {
        self.recent.get(subject).unwrap_or(&Window::default()).extent(wanted, concerned)
    }

    /// Counts a change that is about to be written.
    pub fn let_through(&mut self, subject: &str, node: &Uid, extent: ChangeExtent, now: UnixTime) {
        self.recent.entry(subject.into()).or_default().add(node, extent, now);
    }

    /// Starts a subject's count again, as when a person has approved the changes to it.
    pub fn reset_count(&mut self, subject: &str) {
        self.recent.remove(subject);
    }

    /// Restores a subject's count from a total in HostStatus, for a job that has no ledger.
    pub fn resume_count(&mut self, subject: &str, recent: Recent) {
        self.recent.insert(subject.into(), recent.into());
    }

    /// Forgets the changes that are more than ten minutes old. Call it at the start of each pass.
    pub fn expire(&mut self, now: UnixTime) {
        self.recent.retain(|_, window| window.expire(now));
    }

    /// Returns each subject's total of the changes let through in the last ten minutes.
    pub fn recent(&self) -> impl Iterator<Item = (&Text, Recent)> {
        self.recent.iter().map(|(subject, window)| (subject, window.total()))
    }

    /// Returns when the next count expires, so that the job can run then and remove it from the
    /// ledger.
    pub fn expires_at(&self) -> Option<UnixTime> {
        self.recent().map(|(_, recent)| recent.ends_at()).min()
    }

    /// Returns whether approved changes are being carried out. A job must then report without
    /// delay, or the status would still show their hold once the approval has been removed.
    pub fn is_using_approval(&self) -> bool {
        !self.approved.is_empty()
    }

    /// Returns the approvals that should now be removed from HostStatus.
    pub fn spent(&self) -> &Approvals {
        &self.spent
    }

    /// Adds what another controller has stored to what this one knows, and releases nothing.
    pub fn merge(&mut self, other: Self) {
        fn fill<K: Ord, V>(ours: &mut BTreeMap<K, V>, theirs: BTreeMap<K, V>) {
            for (key, value) in theirs {
                ours.entry(key).or_insert(value);
            }
        }
        fill(&mut self.engaged, other.engaged);
        fill(&mut self.recent, other.recent);
        fill(&mut self.approved, other.approved);
        fill(&mut self.origins, other.origins);
        fill(&mut self.spent, other.spent);
        fill(&mut self.inventory, other.inventory);
        for approval in std::mem::replace(&mut self.used, other.used) {
            self.remember_use(approval);
        }
    }

    /// Adds an approval to the used ones, and forgets the oldest if there are too many.
    fn remember_use(&mut self, approval: (String, String)) {
        if !self.used.contains(&approval) {
            self.used.push(approval);
            self.used.drain(..self.used.len().saturating_sub(MAX_USED_APPROVALS));
        }
    }
}

impl Engaged {
    /// Notes what depends on the subject. Nothing that was noted earlier is forgotten.
    pub fn add_dependents(&mut self, dependents: impl IntoIterator<Item = Text>) {
        for dependent in dependents {
            if self.dependents.len() < MAX_DEPENDENTS {
                self.dependents.insert(dependent);
            }
        }
    }
}

impl Reason {
    pub const ALL: [Self; 3] = [Self::Brake, Self::Partial, Self::Missing];

    /// Returns the reason as HostStatus and the metrics spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Brake => "Brake",
            Self::Partial => "Partial",
            Self::Missing => "Missing",
        }
    }
}

/// Serialises only the subjects with the most changed nodes. Beyond [`MAX_NODES_NAMED`], a subject
/// keeps its total and loses its list of nodes.
fn serialize_widest<S: serde::Serializer>(
    all: &BTreeMap<Text, Window>,
    out: S,
) -> Result<S::Ok, S::Error> {
    let mut windows: Vec<_> = all.iter().map(|(subject, it)| (subject, it, it.total())).collect();
    windows.sort_by_key(|(.., total)| std::cmp::Reverse(total.nodes));
    let mut named: usize = 0;
    out.collect_map(windows.into_iter().take(MAX_SUBJECTS_COUNTED).map(
        |(subject, window, total)| {
            named = named.saturating_add(total.nodes);
            (subject, if named <= MAX_NODES_NAMED { window.clone() } else { total.into() })
        },
    ))
}
