//! Converts the brake's holds to the form that HostStatus shows.

use nodeward_api::HoldStatus;
use nodeward_model::brake::Hold;
use nodeward_model::text::{counted, texts};

use crate::ConditionDetail;

/// The lists in each hold are cut to these lengths, to keep HostStatus small.
const MAX_NAMES: usize = 20;
const MAX_NODES: usize = 10;

/// Converts a hold for HostStatus. The caller fills in the keys, if the hold has any.
pub fn hold_status(hold: &Hold) -> HoldStatus {
    // Pods are listed last, because the names of their owners are more useful to a reader.
    let mut dependents: Vec<_> = hold.dependents.iter().collect();
    dependents.sort_by_key(|name| name.starts_with("Pod "));
    let daemon_sets = dependents.iter().filter_map(|name| name.strip_prefix("DaemonSet "));
    HoldStatus {
        digest: hold.digest.clone(),
        reason: hold.reason.name().into(),
        policy: hold.policy.to_string(),
        message: hold.message.clone(),
        sources: texts(hold.sources.iter().take(MAX_NAMES)),
        daemon_sets: texts(daemon_sets.take(MAX_NAMES)),
        dependents: texts(dependents.iter().take(MAX_NAMES)),
        nodes: texts(hold.nodes.iter().take(MAX_NODES)),
        node_count: hold.nodes.len() as i64,
        ..HoldStatus::default()
    }
}

/// Returns the reason and message of an enforcing job's Degraded condition, or None if the job has
/// no holds.
pub fn finding(holds: &[HoldStatus]) -> Option<ConditionDetail> {
    let HoldStatus { message, digest, .. } = holds.first()?;
    let count = counted(holds.len(), "hold");
    let advice = format!("fix the cause, or run: nodeward approve {digest}");
    Some(ConditionDetail::new("ChangesHeld", format!("{count}; {message}; {advice}")))
}
