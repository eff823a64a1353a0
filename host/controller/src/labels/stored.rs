//! What the job keeps in HostStatus: holds, the brake's count, and approvals.

use nodeward_api::{HoldStatus, HostStatus, LabelsStatus, NodeKey, RecentChange, SINGLETON};
use nodeward_cluster::{Amendment, Collection};
use nodeward_core::labels::{Approvals, Cause, Engaged, Fleet, Hold, Key, Recent};
use nodeward_core::text::texts;
use serde_json::json;

use crate::time;

const BRAKE: &str = "Brake";

/// These keep HostStatus small.
const MAX_KEYS: usize = 100;
const MAX_NAMES: usize = 20;
const MAX_NODES: usize = 10;

pub fn node_key(key: &Key) -> NodeKey {
    NodeKey { kind: key.kind.noun().into(), key: key.spelled() }
}

pub(super) fn hold_status(hold: &Hold) -> HoldStatus {
    let (reason, first) = match &hold.cause {
        Cause::Brake(key) => (BRAKE, Some(key)),
        Cause::Partial { .. } => ("Partial", None),
    };
    let keys = first.into_iter().chain(hold.keys.iter().filter(|key| Some(*key) != first));
    HoldStatus {
        digest: hold.digest.clone(),
        reason: reason.into(),
        policy: hold.policy.to_string(),
        message: hold.message.clone(),
        keys: keys.take(MAX_KEYS).map(node_key).collect(),
        key_count: hold.keys.len() as i64,
        sources: texts(hold.sources.iter().take(MAX_NAMES)),
        dependents: Vec::new(),
        daemon_sets: texts(hold.daemon_sets.iter().take(MAX_NAMES)),
        nodes: texts(hold.nodes.iter().take(MAX_NODES)),
        node_count: hold.nodes.len() as i64,
    }
}

pub(super) fn recent_change(recent: &Recent) -> RecentChange {
    RecentChange {
        key: node_key(&recent.key),
        node_count: recent.nodes as i64,
        among: recent.among as i64,
        last_time: time(recent.at),
    }
}

/// Takes up the brake as the status has it.
pub fn resume(fleet: Fleet, status: Option<&LabelsStatus>) -> Fleet {
    let Some(LabelsStatus { holds, recent, .. }) = status else { return fleet };
    let parse = |NodeKey { kind, key }: &NodeKey| Key::parse(kind, key);
    let engaged = holds.iter().filter(|hold| hold.reason == BRAKE).filter_map(|hold| {
        let sources = hold.sources.iter().map(|source| source.as_str().into()).collect();
        let keys = hold.keys.iter().filter_map(parse).collect();
        Some((
            parse(hold.keys.first()?)?,
            Engaged { policy: hold.policy.as_str().into(), sources, keys },
        ))
    });
    let recent = recent.iter().filter_map(|change| {
        Some(Recent {
            key: parse(&change.key)?,
            nodes: change.node_count.try_into().ok()?,
            among: change.among.try_into().ok()?,
            at: change.last_time.0.as_second(),
        })
    });
    fleet.resuming(engaged.collect(), recent.collect())
}

/// Removes approvals, unless one has been given afresh.
pub(super) fn withdrawal(digests: &[String], approvals: &Approvals) -> Option<Amendment> {
    let steps = digests.iter().flat_map(|digest| {
        let path = format!("/spec/approvals/{}", digest.replace('~', "~0").replace('/', "~1"));
        [
            json!({"op": "test", "path": path, "value": approvals.get(digest)}),
            json!({"op": "remove", "path": path}),
        ]
    });
    (!digests.is_empty()).then(|| Amendment {
        collection: Collection::of::<HostStatus>(),
        name: SINGLETON.into(),
        part: None,
        steps: steps.collect(),
        seen: String::new(),
    })
}
