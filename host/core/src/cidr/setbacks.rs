//! The nodes for which the policy has failed. A call that loops burns all its fuel, so it is not
//! repeated on every pass.

use std::collections::HashMap;
use std::sync::Arc;

use crate::UnixTime;
use crate::node::{Node, Uid};
use crate::policy::PolicyError;

const FIRST_DELAY: UnixTime = 5;
const MAX_DELAY: UnixTime = 600;

#[derive(Clone, Debug, Default)]
pub struct Setbacks(HashMap<Uid, Setback>);

#[derive(Clone, Debug)]
pub(super) struct Setback {
    pub error: PolicyError,
    node: Arc<Node>,
    delay: UnixTime,
    retry_at: UnixTime,
}

impl Setbacks {
    /// Makes every node due, for when the policy or the ranges have changed.
    pub fn expire(&mut self) {
        for setback in self.0.values_mut() {
            (setback.delay, setback.retry_at) = (0, 0);
        }
    }

    pub(super) fn get(&self, node: &Node) -> Option<&Setback> {
        self.0.get(&node.uid)
    }

    /// When the policy may be asked about this node. Nodes that never failed come before all others.
    pub(super) fn due(&self, node: &Node) -> UnixTime {
        self.get(node)
            .map_or(-1, |setback| if *setback.node == *node { setback.retry_at } else { 0 })
    }

    pub(super) fn next_due(&self) -> Option<UnixTime> {
        self.0.values().map(|setback| setback.retry_at).min()
    }

    pub(super) fn keep(&mut self, setback: &Setback) {
        self.0.insert(setback.node.uid.clone(), setback.clone());
    }

    pub(super) fn add(
        &mut self,
        node: &Arc<Node>,
        error: PolicyError,
        earlier: Option<&Setback>,
        now: UnixTime,
    ) {
        let delay = earlier.map_or(0, |setback| setback.delay * 2).clamp(FIRST_DELAY, MAX_DELAY);
        let setback = Setback { error, node: node.clone(), delay, retry_at: now + delay };
        self.0.insert(node.uid.clone(), setback);
    }
}
