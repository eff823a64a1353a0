//! Hands each event of a chaos run to the checks of *meant*, *fit* and *honest*.

use serde_json::Value;

use super::fit::Fit;
use super::honest::Honest;
use super::meant::{Loss, Meant};
use super::revision;

pub(crate) struct Audit {
    meant: Meant,
    fit: Fit,
    honest: Honest,
}

impl Audit {
    /// `budget` is the most nodes that the main pool ever lets out at once.
    pub fn new(budget: usize) -> Self {
        Self { meant: Meant::default(), fit: Fit::new(budget), honest: Honest::default() }
    }

    /// Lets each of these nodes suffer a loss, once.
    pub fn approve(&mut self, loss: Loss, nodes: impl IntoIterator<Item = String>) {
        self.meant.approve(loss, nodes);
    }

    /// Returns the violations that this event has shown.
    pub(super) fn observe(&mut self, object: &Value, is_deleted: bool) -> Vec<String> {
        let found = match object["kind"].as_str().unwrap_or_default() {
            "Node" => {
                self.honest.node(object, is_deleted);
                vec![self.meant.node(object, is_deleted), self.fit.node(object, is_deleted)]
            }
            "Pod" => {
                self.fit.pod(object, is_deleted);
                vec![Meant::pod(object, is_deleted)]
            }
            "DrainRequest" => {
                self.honest.request(object, is_deleted);
                Vec::new()
            }
            "NodeState" => vec![self.meant.node_state(object, is_deleted)],
            "HostStatus" => vec![Honest::host_status(object)],
            "MaintenancePool" => vec![Honest::pool(object)],
            _ => Vec::new(),
        };
        let found = found.into_iter().flatten();
        let found = found.map(|what| format!("{what}, at revision {}", revision(object)));
        found.chain(self.judge(false)).collect()
    }

    /// Returns the violations that take events of two kinds to see.
    pub(super) fn judge(&mut self, has_caught_up: bool) -> Vec<String> {
        [self.fit.judge(has_caught_up), self.honest.judge(has_caught_up)].concat()
    }
}
