//! The brake as HostStatus shows it.

use nodeward_api::{HoldStatus, LabelsStatus, NodeKey, RecentChange};
use nodeward_model::brake::{Brake, Reason, Recent};
use nodeward_model::text::Text;
use nodeward_runtime::brake;
use nodeward_runtime::clock::time;

use super::missing;
use super::planner::{Hold, HoldCause, Key, Subject};

/// These limits keep HostStatus small.
const MAX_KEYS: usize = 100;
const MAX_RECENT: usize = 200;

pub fn node_key(key: &Key) -> NodeKey {
    NodeKey { kind: key.kind.noun().into(), key: key.spelled() }
}

pub(super) fn hold_status(hold: &Hold) -> HoldStatus {
    let first = match &hold.cause {
        HoldCause::Brake(subject) => Some(&subject.key),
        HoldCause::Partial { .. } => None,
    };
    let keys = first.into_iter().chain(hold.keys.iter().filter(|key| Some(*key) != first));
    HoldStatus {
        keys: keys.take(MAX_KEYS).map(node_key).collect(),
        key_count: hold.keys.len() as i64,
        ..brake::hold_status(&hold.common)
    }
}

pub(super) fn recent_changes(brake: &Brake) -> Vec<RecentChange> {
    let each = brake.recent().filter_map(|(subject, recent)| {
        Some(RecentChange {
            key: node_key(&Subject::parse(subject)?.key),
            node_count: recent.nodes as i64,
            among: recent.among as i64,
            last_time: time(recent.at),
        })
    });
    each.take(MAX_RECENT).collect()
}

/// Rebuilds a brake that has no ledger from what HostStatus shows. That is all there is after the
/// ledger has been deleted, while the job only observes, and after an upgrade from 0.1.0.
pub fn resume(brake: &mut Brake, LabelsStatus { holds, recent, .. }: &LabelsStatus) {
    let subject = |NodeKey { kind, key }: &NodeKey| Text::from(format!("{kind} {key}"));
    for hold in holds.iter().filter(|hold| hold.reason == Reason::Brake.name()) {
        let Some(first) = hold.keys.first() else { continue };
        let engaged = brake.engage(&subject(first));
        let daemon_sets = hold.daemon_sets.iter().map(|name| format!("DaemonSet {name}"));
        engaged.add_dependents(hold.dependents.iter().cloned().chain(daemon_sets).map(Text::from));
        engaged.policy = hold.policy.as_str().into();
        engaged.sources.extend(hold.sources.iter().map(|source| source.as_str().into()));
        engaged.companions.extend(hold.keys.iter().map(subject));
    }
    if holds.iter().any(|hold| hold.reason == Reason::Missing.name()) {
        missing::mark_unknown(brake);
    }
    for RecentChange { key, node_count, among, last_time } in recent {
        let [nodes, among] = [node_count, among].map(|it| usize::try_from(*it).unwrap_or(0));
        brake.resume_count(&subject(key), Recent { nodes, among, at: last_time.0.as_second() });
    }
}
