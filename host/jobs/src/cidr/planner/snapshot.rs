//! A evaluation of a `cidr` policy: each node is asked about as if it were the next to join.

use std::sync::Arc;

use nodeward_model::evaluation::{Effect, Evaluate};
use nodeward_model::text::{Text, joined};

use super::check::check;
use super::plan::{as_if_new, open_book};
use super::{Answer, Cidr, Ledger, NodeIndex, Outcome, Request, View, Wait};

#[derive(Debug)]
pub struct ClusterSnapshot {
    pub view: Arc<View>,
    pub ledger: Ledger,
    /// The policy that decides.
    pub policy: Text,
    /// Asks about this node alone, as `explain` does: as if it had been deleted, and were back.
    pub only: Option<Text>,
}

impl Evaluate for Cidr {
    type Snapshot = ClusterSnapshot;

    fn requests(
        ClusterSnapshot { view, ledger, only, .. }: &ClusterSnapshot,
        _: &str,
    ) -> Vec<Request> {
        let book = Arc::new(open_book(&NodeIndex::new(view.clone()), ledger).0);
        let nodes =
            view.nodes.iter().filter(|node| node.unreadable.is_none() && !book.ranges().is_empty());
        match only {
            Some(name) => nodes
                .filter(|node| node.name == *name)
                .map(|node| as_if_new(view, ledger, node))
                .collect(),
            None => nodes.map(|node| Request { node: node.clone(), book: book.clone() }).collect(),
        }
    }

    fn effect(
        _: &ClusterSnapshot,
        _: &str,
        Request { node, book }: &Request,
        answer: Answer,
    ) -> Result<Effect, String> {
        let (mut checked, mut effect) = (check(answer, book)?, Effect::default());
        match checked.place(&node.name, book) {
            Some((range, _)) if book.is_missing(&range) => {
                effect.decide("waits".into(), Wait::RangeMissing(range).to_string())
            }
            Some((range, cidrs)) => {
                let taken = checked
                    .choices
                    .iter()
                    .find(|choice| !matches!(choice.outcome, Outcome::Full | Outcome::NotNeeded));
                let why = taken.map(|choice| choice.reason.clone()).unwrap_or_default();
                effect.decide(format!("gets {} from {range}", joined(cidrs)), why)
            }
            None => effect.decide("waits".into(), checked.why_wait),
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
