//! Reports the pods that were on a node before its VFs were made again, after a boot that no drain
//! went before. The kubelet fails some of them for good.

use nodeward_model::UnixTime;
use nodeward_model::text::{Text, joined};
use nodeward_runtime::lookups::Lookups;
use nodeward_runtime::notices::about_node;
use nodeward_runtime::{ApiError, Client, Notice};

use super::planner::{RESTORE_SECONDS, View};
use crate::drain::planner::Pod;
use crate::drain::pods_on;

const MAX_NAMED: usize = 10;

/// A node, when it was restored, and its resource prefix.
type Restore = (Text, UnixTime, String);

/// The stale pods of each restored node, whose pods are listed once.
pub(super) type StalePods = Lookups<Restore, Vec<String>>;

/// Returns a notice for each node that has stale pods, and when the first of those notices ends.
pub(super) fn notices(
    stale_pods: &mut StalePods,
    client: &Client,
    view: &View,
    now: UnixTime,
) -> (Vec<Notice>, Option<UnixTime>) {
    let restores = view.states.values().filter_map(|state| {
        let at = state.recent_restore(now)?;
        Some((state.name.clone(), at, state.report.resource_prefix.clone()))
    });
    stale_pods.want(restores.collect(), |restore| find(client.clone(), restore));

    let stale = || stale_pods.found.iter().filter(|(_, pods)| !pods.is_empty());
    let notices = stale().filter_map(|((name, ..), pods)| {
        let pods = joined(pods.iter().take(MAX_NAMED));
        let message = format!(
            "it booted, and these pods lost their VFs; delete any that do not recover: {pods}"
        );
        Some(about_node(name, &view.node(name)?.uid, "StalePods", message))
    });
    (notices.collect(), stale().map(|((_, at, _), _)| at + RESTORE_SECONDS).min())
}

async fn find(client: Client, (node, at, prefix): Restore) -> Result<Vec<String>, ApiError> {
    let is_stale = |pod: &&Pod| {
        pod.resources_with_prefix(&prefix).next().is_some()
            && !pod.is_deleting()
            && pod.started.is_some_and(|started| started < at)
    };
    Ok(pods_on(&client, &node).await?.iter().filter(is_stale).map(Pod::to_string).collect())
}
