//! Finds the agents that owe a report. One whose writes are refused cannot say so itself.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::{NodeState, View};

/// How many seconds an agent has to report. One that is being upgraded is back well within this.
const REPORT_TIMEOUT_SECONDS: i64 = 120;

/// Since when each node's agent has owed a report, by the node's name.
#[derive(Debug, Default)]
pub struct SilentAgents(BTreeMap<Text, UnixTime>);

impl SilentAgents {
    /// Returns when the next one becomes overdue. A node that is down is reported by Kubernetes.
    pub fn update(&mut self, view: &View, now: UnixTime) -> Option<UnixTime> {
        let owes_report = |node: &&Arc<Node>| {
            view.states.get(&node.name).map(Arc::as_ref).is_some_and(
                |NodeState { desired, report, .. }| {
                    let is_behind = report.digest != desired.configuration.digest
                        || report.retry != desired.retry;
                    node.is_ready && (report.boot_id.is_empty() || is_behind)
                },
            )
        };
        let since = |node: &Arc<Node>| (node.name.clone(), *self.0.get(&node.name).unwrap_or(&now));
        self.0 = view.nodes.iter().filter(owes_report).map(since).collect();
        self.0.values().map(|since| since + REPORT_TIMEOUT_SECONDS).filter(|at| *at > now).min()
    }

    pub fn overdue<'a>(
        &self,
        view: &'a View,
        now: UnixTime,
    ) -> impl Iterator<Item = &'a Arc<Node>> {
        let is_overdue = move |since: &UnixTime| now >= since + REPORT_TIMEOUT_SECONDS;
        view.nodes.iter().filter(move |node| self.0.get(&node.name).is_some_and(is_overdue))
    }
}
