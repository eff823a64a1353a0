//! A change that waits on a pause goes on waiting if the paused pool is deleted or stops selecting
//! the node. Otherwise a prune or a typo would roll it out under another pool's rules.

use serde::{Deserialize, Serialize};

use super::node_context::NodeContext;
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
    pub fn follow_pauses(&mut self, contexts: &[&NodeContext]) {
        self.ledger.pauses.retain(|name, _| self.view.node(name).is_some());
        for context in contexts {
            let is_waiting = context.is_changed() && !context.has_wanted();
            if is_waiting && self.lost_pause(context).is_some() {
                continue;
            }
            if is_waiting && context.is_paused() {
                let pause =
                    Pause { pool: context.pool_name().into(), retry: context.retry().into() };
                self.ledger.pauses.insert(context.node.name.to_string(), pause);
            } else {
                self.ledger.pauses.remove(&*context.node.name);
            }
        }
    }

    /// Why the node's change must wait, if the paused pool that held it no longer selects the node.
    pub fn lost_pause(&self, context: &NodeContext) -> Option<String> {
        let Pause { pool, retry } = self.ledger.pauses.get(&*context.node.name)?;
        let is_back =
            self.view.pools.iter().any(|it| *it.name == **pool && it.selects(context.node));
        (!is_back && context.retry() == retry).then(|| {
            let node = &context.node.name;
            format!(
                "node {node} waited in the paused pool {pool}, which is gone or no longer selects it; put that back, or run `nodeward retry {node}`"
            )
        })
    }
}
