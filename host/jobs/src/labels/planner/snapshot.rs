//! A evaluation of a `labels` policy: it is asked about every node.

use std::sync::Arc;

use nodeward_model::evaluation::{Effect, Evaluate};
use nodeward_model::policy::MAX_TEXT_BYTES;
use nodeward_model::text::{Text, printable};

use super::node_index::NodeIndex;
use super::{Answer, Item, Labels, Options, Proposal, Request, Source, View};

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
        let members = nodes.all().filter(|member| member.node.unreadable.is_none());
        members.map(|member| member.request(snapshot.is_explaining)).collect()
    }

    fn effect(
        snapshot: &ClusterSnapshot,
        _: &str,
        request: &Request,
        answer: Answer,
    ) -> Result<Effect, String> {
        let (said, mut effect) =
            (Proposal::check(answer, request, &snapshot.options, None), Effect::default());
        // The request's node lacks the keys that policies have set.
        let nodes = &snapshot.view.nodes;
        let node = nodes
            .binary_search_by(|node| node.name.cmp(&request.node.name))
            .map_or(&request.node, |place| &nodes[place]);

        let mut items: Vec<_> = said.items().iter().collect();
        items.sort_by_key(|item| &item.key);
        for Item { key, value, source, reason } in items {
            let what = format!("{key}={}", printable(value, MAX_TEXT_BYTES));
            effect
                .decide(what, cited(source, reason.as_deref().unwrap_or_default()))
                .is_already_so = key.value_on(node).is_some_and(|now| key.kind.is_same(now, value));
        }
        for (group, reason) in &said.groups {
            effect.decide(format!("joins {group}"), reason);
        }
        effect.remarks.extend(said.doubts().iter().map(|why| format!("partial: {why}")));
        effect.remarks.extend(
            said.warnings
                .iter()
                .map(|it| format!("warning {}: {}", it.reason, cited(&it.source, &it.message))),
        );
        effect.remarks.extend(
            said.notes.iter().map(|(source, note)| format!("note: {}", cited(source, note))),
        );
        Ok(effect)
    }

    fn rival(_: &ClusterSnapshot, _: &str, _: &Request) -> Option<Text> {
        None
    }
}

fn cited(source: &Option<Arc<Source>>, text: &str) -> String {
    match (source, text) {
        (None, _) => text.into(),
        (Some(source), "") => source.name.to_string(),
        (Some(source), _) => format!("{}: {text}", source.name),
    }
}
