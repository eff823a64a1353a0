//! The runs, repairs and tools from which a person has taken a node, with `release --force`.

use nodeward_model::text::Text;
use serde::{Deserialize, Serialize};

use super::{Demand, Ledger, Slot, View, marks};

/// A demand that is ignored for as long as it goes on asking for a node.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Override {
    pub node: Text,
    /// The requestor of a run or a repair, or the token of a tool's demand.
    pub requestor: Text,
    /// The node's retry annotation at the time. After a new one, a tool's demand counts again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry: Option<Text>,
}

impl Demand {
    /// Returns what an [`Override`] knows it by. The other demands need none, since the command deletes
    /// their objects.
    fn override_key(&self) -> Option<Text> {
        match self.tool {
            Some(_) => Some(self.token.clone()),
            None => self.activity.as_ref().map(|_| self.asker()),
        }
    }
}

impl Ledger {
    pub fn is_overridden(&self, node: &str, requestor: &str) -> bool {
        self.overrides.iter().any(|it| *it.node == *node && *it.requestor == *requestor)
    }
}

impl View {
    /// Takes out the demands on the nodes that a person has given up on. The ledger remembers each
    /// until it stops asking, or it would only get the node again.
    pub(super) fn drop_overridden(&mut self, ledger: &mut Ledger) {
        let retry_of = |node: &Text| self.node(node).and_then(|node| marks::retry_of(node));
        ledger.overrides.retain(|Override { node, requestor, retry }| {
            let mut demands = self.demands_on(node).iter();
            let demand = demands.find(|it| it.override_key().as_ref() == Some(requestor));
            demand.is_some_and(|it| it.tool.is_none() || *retry == retry_of(node))
        });
        let is_given_up = |slot: &&Slot| {
            let is_marked = |node: &_| marks::is_abandoned(node, &slot.id);
            slot.is_abandoned || self.node(&slot.node).is_some_and(|node| is_marked(node))
        };
        for node in
            Vec::from_iter(ledger.slots.iter().filter(is_given_up).map(|it| it.node.clone()))
        {
            for requestor in self.demands_on(&node).iter().filter_map(Demand::override_key) {
                if !ledger.is_overridden(&node, &requestor) {
                    ledger.overrides.push(Override {
                        node: node.clone(),
                        requestor,
                        retry: retry_of(&node),
                    });
                }
            }
        }
        for Override { node, requestor, .. } in &ledger.overrides {
            let Some(demands) = self.demands.get_mut(node) else { continue };
            demands.retain(|it| it.override_key().as_ref() != Some(requestor));
            if demands.is_empty() {
                self.demands.remove(node);
            }
        }
    }
}
