//! Evaluates a `cidr` policy by asking about each node as if it were the next to join.

use std::sync::Arc;

use nodeward_model::evaluation::{Effect, Evaluate};
use nodeward_model::text::{Text, joined};

use super::check::check;
use super::plan::{allocate_claims, as_if_new};
use super::{AddressIndex, Answer, Cidr, Ledger, Outcome, Request, View, Wait};

/// The cluster as a pass saw it, against which a new version of a policy is tried.
#[derive(Debug)]
pub struct ClusterSnapshot {
    pub view: Arc<View>,
    pub ledger: Ledger,
    /// The name of the active `cidr` policy, which the policy under test would replace.
    pub policy: Text,
    /// If this is set, only this node is asked about, as if it had been deleted and had registered
    /// again.
    pub only: Option<Text>,
}

impl Evaluate for Cidr {
    type Snapshot = ClusterSnapshot;

    fn requests(
        ClusterSnapshot { view, ledger, only, .. }: &ClusterSnapshot,
        _: &str,
    ) -> Vec<Request> {
        let allocations = Arc::new(allocate_claims(&AddressIndex::new(view.clone()), ledger).0);
        let nodes = view
            .nodes
            .iter()
            .filter(|node| node.unreadable.is_none() && !allocations.ranges().is_empty());
        match only {
            Some(name) => nodes
                .filter(|node| node.name == *name)
                .map(|node| as_if_new(view, ledger, node))
                .collect(),
            None => nodes
                .map(|node| Request { node: node.clone(), allocations: allocations.clone() })
                .collect(),
        }
    }

    fn effect(
        _: &ClusterSnapshot,
        _: &str,
        Request { node, allocations }: &Request,
        answer: Answer,
    ) -> Result<Effect, String> {
        let mut effect = Effect::with_warning(answer.warning.clone(), answer.choices.is_empty());
        let mut checked = check(answer, allocations).map_err(|error| error.to_string())?;
        match checked.place(&node.name, allocations) {
            Some((range, _)) if allocations.is_missing(&range) => {
                effect.decide("waits".into(), Wait::RangeMissing(range).to_string())
            }
            Some((range, cidrs)) => {
                effect.decide(format!("gets {} from {range}", joined(cidrs)), checked.reason())
            }
            None => effect.decide("waits".into(), checked.wait_reason),
        };
        let full = checked.choices.iter().filter(|choice| choice.outcome == Outcome::Full);
        effect.remarks.extend(full.map(|choice| format!("no room in {}", choice.range)));
        effect.remarks.extend(checked.notes.iter().map(|note| format!("note: {note}")));
        Ok(effect)
    }

    fn rival(snapshot: &ClusterSnapshot, _: &str, _: &Request) -> Option<Text> {
        Some(snapshot.policy.clone())
    }
}
