//! Reports the pods that were on a node before its VFs were made again, after a boot that no drain
//! went before. The kubelet fails some of them for good.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_model::UnixTime;
use nodeward_model::text::{Text, joined};
use nodeward_runtime::notices::about_node;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::{Client, Notice};

use super::planner::{RESTORE_SECONDS, View};
use crate::drain::planner::Pod;
use crate::drain::pods_on;

const MAX_NAMED: usize = 10;

/// A node, when it was restored, and its resource prefix.
type Restore = (Text, UnixTime, String);

/// Lists the pods of each restored node once, and remembers those that are stale.
pub(super) struct StalePods {
    lists: RetryQueue<Restore, Vec<Pod>>,
    found: BTreeMap<Restore, Vec<String>>,
}

impl StalePods {
    pub fn new() -> Self {
        Self { lists: RetryQueue::default(), found: BTreeMap::new() }
    }

    /// Returns a notice for each node that has stale pods, and when the first of those notices
    /// ends.
    pub fn notices(
        &mut self,
        client: &Client,
        view: &View,
        now: UnixTime,
    ) -> (Vec<Notice>, Option<UnixTime>) {
        let restores = view.states.values().filter_map(|state| {
            let at = state.recent_restore(now)?;
            Some((state.name.clone(), at, state.report.resource_prefix.clone()))
        });
        let restores: BTreeSet<_> = restores.collect();
        self.found.retain(|restore, _| restores.contains(restore));
        let new: Vec<_> = restores.into_iter().filter(|it| !self.found.contains_key(it)).collect();
        for restore in self.lists.due(&new) {
            let (client, node) = (client.clone(), restore.0.clone());
            self.lists.start(restore, async move { pods_on(&client, &node).await });
        }

        let stale = || self.found.iter().filter(|(_, pods)| !pods.is_empty());
        let notices = stale().filter_map(|((name, ..), pods)| {
            let node = view.node(name)?;
            let pods = joined(pods.iter().take(MAX_NAMED));
            let message = format!(
                "it booted, and these pods lost their VFs; delete any that do not recover: {pods}"
            );
            Some(about_node(name, &node.uid, "StalePods", message))
        });
        (notices.collect(), stale().map(|((_, at, _), _)| at + RESTORE_SECONDS).min())
    }

    /// A list that fell due with no pass to start it would wake the loop without end.
    pub fn suspend(&mut self) {
        self.lists.due(&[]);
    }

    pub async fn changed(&mut self) {
        if let Some((restore, pods)) = self.lists.next().await {
            let (_, at, prefix) = &restore;
            let is_stale = |pod: &&Pod| {
                pod.holds_vfs(prefix)
                    && !pod.is_deleting()
                    && pod.started.is_some_and(|started| started < *at)
            };
            let stale = pods.iter().filter(is_stale).map(Pod::to_string).collect();
            self.found.insert(restore, stale);
        }
    }
}
