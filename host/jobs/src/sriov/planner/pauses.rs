//! A change that waits on a pause goes on waiting if the paused pool is deleted or stops selecting
//! the node. Otherwise a prune or a typo would roll it out under another pool's rules.

use serde::{Deserialize, Serialize};

use super::case::Case;
use super::pass::Pass;

/// The paused pool that a node's change has waited in. It is stored in the ledger.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Pause {
    pool: String,
    /// The node's last retry at the time. Another one accepts its new pool.
    #[serde(skip_serializing_if = "String::is_empty")]
    retry: String,
}

impl Pass<'_> {
    /// Records the nodes whose change waits on a pause, and forgets those that wait no longer.
    pub fn follow_pauses(&mut self, cases: &[&Case]) {
        self.ledger.pauses.retain(|name, _| self.view.node(name).is_some());
        for case in cases {
            let is_waiting = case.is_changed() && !case.has_wanted();
            if is_waiting && self.lost_pause(case).is_some() {
                continue;
            }
            if is_waiting && case.is_paused() {
                let pause = Pause { pool: case.pool_name().into(), retry: case.retry().into() };
                self.ledger.pauses.insert(case.node.name.to_string(), pause);
            } else {
                self.ledger.pauses.remove(&*case.node.name);
            }
        }
    }

    /// Why the node's change must wait, if the paused pool that held it no longer selects the node.
    pub fn lost_pause(&self, case: &Case) -> Option<String> {
        let Pause { pool, retry } = self.ledger.pauses.get(&*case.node.name)?;
        let is_back = self.view.pools.iter().any(|it| *it.name == **pool && it.selects(case.node));
        (!is_back && case.retry() == retry).then(|| {
            let node = &case.node.name;
            format!(
                "node {node} waited in the paused pool {pool}, which is gone or no longer selects it; put that back, or run `nodeward retry {node}`"
            )
        })
    }
}
