//! Evaluates a `labels` policy for a trial or a shadow run, by asking it about every node.

use std::sync::Arc;

use nodeward_model::evaluation::{Effect, Evaluate};
use nodeward_model::policy::MAX_TEXT_BYTES;
use nodeward_model::text::{Text, printable};

use super::check::Warning;
use super::node_index::NodeIndex;
use super::{Answer, Item, Labels, Options, Proposal, Request, Source, View};

/// The objects from which the requests of a trial or a shadow run are made.
#[derive(Debug)]
pub struct ClusterSnapshot {
    pub view: Arc<View>,
    pub options: Arc<Options>,
    pub is_explaining: bool,
}

impl Evaluate for Labels {
    type Snapshot = ClusterSnapshot;

    fn requests(snapshot: &ClusterSnapshot, _: &str) -> Vec<Request> {
        let mut nodes = NodeIndex::default();
        nodes.rebuild(&snapshot.view, &snapshot.options, 0);
        let entries = nodes.all().filter(|entry| entry.node.unreadable.is_none());
        entries.map(|entry| entry.request(snapshot.is_explaining)).collect()
    }

    fn effect(
        snapshot: &ClusterSnapshot,
        _: &str,
        request: &Request,
        answer: Answer,
    ) -> Result<Effect, String> {
        // A warning about an object, such as a broken rule, is no fault of the policy's version.
        let is_own_failure = |Warning { source, reason, .. }: &Warning| {
            reason.ends_with("Failed") && source.as_ref().is_none_or(|it| it.object.is_none())
        };
        let is_failure =
            !answer.partial_marks.is_empty() && answer.warnings.iter().any(is_own_failure);
        let (proposal, mut effect) = (
            Proposal::check(answer, request, &snapshot.options, None),
            Effect { is_failure, ..Effect::default() },
        );
        // The request's node lacks the keys that policies have set.
        let nodes = &snapshot.view.nodes;
        let node = nodes
            .binary_search_by(|node| node.name.cmp(&request.node.name))
            .map_or(&request.node, |index| &nodes[index]);

        let mut items: Vec<_> = proposal.items().iter().collect();
        items.sort_by_key(|item| &item.key);
        for Item { key, value, source, reason } in items {
            let what = format!("{key}={}", printable(value, MAX_TEXT_BYTES));
            effect
                .decide(what, cited(source, reason.as_deref().unwrap_or_default()))
                .is_already_so = key.value_on(node).is_some_and(|now| key.kind.is_same(now, value));
        }
        for (group, reason) in &proposal.groups {
            effect.decide(format!("joins {group}"), reason);
        }
        effect
            .remarks
            .extend(proposal.partial_reasons().iter().map(|why| format!("partial: {why}")));
        effect.remarks.extend(
            proposal
                .warnings
                .iter()
                .map(|it| format!("warning {}: {}", it.reason, cited(&it.source, &it.message))),
        );
        effect.remarks.extend(
            proposal.notes.iter().map(|(source, note)| format!("note: {}", cited(source, note))),
        );
        effect.warning = proposal.warnings.first().map(|it| cited(&it.source, &it.message));
        Ok(effect)
    }

    fn rival(_: &ClusterSnapshot, _: &str, _: &Request) -> Option<Text> {
        None
    }
}

/// Puts the name of the source, if there is one, before a text.
fn cited(source: &Option<Arc<Source>>, text: &str) -> String {
    match (source, text) {
        (None, _) => text.into(),
        (Some(source), "") => source.name.to_string(),
        (Some(source), _) => format!("{}: {text}", source.name),
    }
}
