//! Halts: the failures that stop a set of policies from going to further nodes.
//!
//! A halt is stored, because its evidence may go: an autoscaler deletes a broken node, and the next
//! node would then break in the same way. It ends only when the node that failed has the
//! configuration and works, or when someone runs `nodeward retry`. An edited policy makes another
//! set.

use jiff::Timestamp;
use nodeward_nodestate::planner::is_later_retry;
use serde::{Deserialize, Serialize};

use super::View;
use super::node_context::NodeContext;
use crate::drain::planner::RETRY;

/// These two bound the size of the ledger. The oldest halts are forgotten first.
const MAX_HALTS: usize = 200;
const MAX_HALTS_OF_A_SET: usize = 10;

/// One node's failure with one set of policies.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Halt {
    pub set: String,
    pub node: String,
    pub uid: String,
    pub why: String,
    /// The time of the last `nodeward retry` on any node when the halt began. A later one ends it.
    pub last_retry: String,
}

/// Every halt in force, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(super) struct Halts(Vec<Halt>);

impl Halt {
    /// The halt for a failure of this node with the target.
    pub fn new(context: &NodeContext, why: String) -> Self {
        Self {
            set: context.wanted.set.clone(),
            node: context.node.name.to_string(),
            uid: context.node.uid.to_string(),
            why,
            last_retry: String::new(),
        }
    }
}

impl Halts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the cause of each halt.
    pub fn causes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|halt| &*halt.why)
    }

    /// Why the set is halted, if it is.
    pub fn of(&self, set: &str) -> Option<&String> {
        self.0.iter().find(|halt| halt.set == set).map(|halt| &halt.why)
    }

    /// Adds a halt. If this node has one for the set already, only its message is updated.
    pub fn add(&mut self, halt: Halt, view: &View) {
        if let Some(known) = self.0.iter_mut().find(|it| it.set == halt.set && it.uid == halt.uid) {
            known.why = halt.why;
        } else if self.0.iter().filter(|it| it.set == halt.set).count() < MAX_HALTS_OF_A_SET {
            let asked = view.nodes.iter().filter_map(|node| node.annotations.get(RETRY));
            let retries = asked.chain(view.states.values().map(|state| &*state.desired.retry));
            let last = retries.filter_map(|retry| retry.parse::<Timestamp>().ok()).max();
            self.0.push(Halt { last_retry: last.unwrap_or_default().to_string(), ..halt });
            self.0.drain(..self.0.len().saturating_sub(MAX_HALTS));
        }
    }

    /// Ends the halts of a set whose node has recovered, or that have been retried. `contexts` are
    /// the nodes that are to have the set. Returns the one on which `retry` was run, if that ended
    /// a halt.
    pub fn lift<'a>(
        &mut self,
        set: &str,
        contexts: &[&'a NodeContext<'a>],
    ) -> Option<&'a NodeContext<'a>> {
        let mut retried = None;
        self.0.retain(|halt| {
            if halt.set != set {
                return true;
            }
            let asked =
                contexts.iter().find(|context| is_later_retry(context.retry(), &halt.last_retry));
            retried = retried.or(asked.copied());
            let has_recovered = |context: &&NodeContext| {
                *context.node.name == *halt.node
                    && context.is_proof()
                    && context.node.uid.to_string() == halt.uid
            };
            asked.is_none() && !contexts.iter().any(has_recovered)
        });
        retried
    }
}
