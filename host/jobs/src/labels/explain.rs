//! A node's labels, annotations, taints and extended resources, explained.

use std::collections::BTreeMap;

use nodeward_api::{HoldStatus, NodeKey, Problem};
use nodeward_model::text::{joined, printable};
use nodeward_output as output;
use serde::Serialize;

use super::dry_run::LabelsDryRun;
use super::planner::{HoldCause, Item, Key, NodeEntry, Plan, Source};
use super::status::Summary;
use super::stored::node_key;

/// The job's part of `nodeward explain`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LabelsExplanation {
    /// Whether --node-selector lets the node be written.
    selected: bool,
    /// The node's NodeFeatures as `namespace/name`, in merge order.
    node_features: Vec<String>,
    policy_errors: Vec<String>,
    keys: Vec<ExplainedKey>,
    /// The holds that the node is in.
    holds: Vec<HoldStatus>,
    /// Why answers are partial.
    partial: Vec<String>,
    groups: Vec<String>,
    notes: Vec<Note>,
    problems: Vec<Problem>,
}

/// One key that the node has from a policy, or should have.
#[derive(Serialize)]
struct ExplainedKey {
    #[serde(flatten)]
    key: NodeKey,
    /// The value that the policy wants.
    value: Option<String>,
    /// The value that the node has.
    current: Option<String>,
    /// The action, which is Keep, Add, Change or Remove.
    action: &'static str,
    /// Why the action waits for approval.
    held: Option<String>,
    policy: String,
    source: Option<String>,
    reason: Option<String>,
}

/// A remark that a policy made about the node.
#[derive(Serialize)]
struct Note {
    policy: String,
    source: Option<String>,
    message: String,
}

pub fn explain(run: &LabelsDryRun, node: &str, rule: Option<&str>) -> Option<LabelsExplanation> {
    let LabelsDryRun { planner, plan, .. } = run;
    let entry = planner.entries().find(|entry| *entry.node.name == *node)?;
    let holds = || plan.holds.iter().filter(|hold| hold.common.nodes.contains(node));
    let why_held = |key: &Key| {
        holds().find(|hold| hold.keys.contains(key)).map(|hold| match &hold.cause {
            HoldCause::Partial { why, .. } => why.to_string(),
            HoldCause::Brake(subject) => format!("the brake is on for {}", subject.key),
        })
    };
    let mut own = Plan { holds: holds().cloned().collect(), ..Plan::default() };
    own.problems.extend(plan.problems.iter().filter(|it| it.nodes.contains(&entry.node)).cloned());
    own.problems.iter_mut().for_each(|problem| problem.nodes = vec![entry.node.clone()]);
    let features = plan.unusable_features.iter().filter(|it| it.node.as_deref() == Some(node));
    own.unusable_features.extend(features.cloned());
    own.unreadable_nodes
        .extend(plan.unreadable_nodes.iter().filter(|it| *it.name == *node).cloned());
    let Summary { holds, mut problems, .. } = Summary::new(&own);
    problems.extend(run.frozen.iter().cloned());

    let mut it = LabelsExplanation {
        selected: entry.is_selected,
        node_features: entry
            .features
            .objects()
            .map(|o| format!("{}/{}", o.namespace, o.name))
            .collect(),
        policy_errors: run.policy_errors(),
        keys: keys(entry, why_held),
        holds,
        problems,
        ..LabelsExplanation::default()
    };
    for (policy, proposal) in
        planner.answers(entry).filter_map(|(policy, proposal)| Some((policy, proposal.ok()?)))
    {
        it.partial.extend(proposal.partial_reasons());
        it.groups.extend(proposal.groups.iter().map(|(group, _)| group.name.clone()));
        it.notes.extend(proposal.notes.iter().map(|(source, message)| Note {
            policy: policy.to_string(),
            source: source.as_deref().map(name),
            message: message.clone(),
        }));
    }
    if let Some(rule) = rule {
        let is_meant =
            |source: &Option<String>| source.as_ref().is_some_and(|source| source.contains(rule));
        it.keys.retain(|key| is_meant(&key.source));
        it.partial.retain(|why| why.contains(rule));
        it.notes.retain(|note| is_meant(&note.source));
        it.problems.retain(|problem| {
            problem.name.contains(rule)
                || problem.message.split(':').next().is_some_and(|whose| whose.contains(rule))
        });
        if it.keys.is_empty() && it.notes.is_empty() && it.problems.is_empty() {
            output::warn(&format!(
                "nothing about this node comes from a rule with {rule:?} in its name"
            ));
        }
    }
    Some(it)
}

fn name(source: &Source) -> String {
    source.name.to_string()
}

fn keys(entry: &NodeEntry, why_held: impl Fn(&Key) -> Option<String>) -> Vec<ExplainedKey> {
    let Some(write) = &entry.write else { return Vec::new() };
    let row = |key: &Key, policy: &str| ExplainedKey {
        key: node_key(key),
        value: None,
        current: key.value_on(&entry.node).map(ToString::to_string),
        action: "Keep",
        held: why_held(key),
        policy: policy.into(),
        source: None,
        reason: None,
    };
    let mut rows = BTreeMap::new();
    for (policy, Item { key, value, source, reason }) in write.won() {
        let (value, reason) = (Some(value.to_string()), reason.as_deref().map(Into::into));
        let source = source.as_deref().map(name);
        rows.insert(key, ExplainedKey { value, source, reason, ..row(key, policy) });
    }
    for (change, _) in write.changes() {
        let removal = || ExplainedKey {
            source: change.sources().next().map(name),
            ..row(&change.key, &change.policy)
        };
        rows.entry(&change.key).or_insert_with(removal).action = change.action();
    }
    rows.into_values().collect()
}

pub fn text(node: &str, it: &LabelsExplanation) -> Vec<String> {
    let keys = it.keys.iter().map(|row| {
        let short = |value: &Option<String>| printable(value.as_deref().unwrap_or_default(), 64);
        let state = match (row.action, &row.held) {
            ("Keep", _) => "set".into(),
            (action, Some(why)) => format!("{} is held: {why}", action.to_lowercase()),
            ("Change", None) => format!("to change from {}", short(&row.current)),
            (action, None) => format!("to {}", action.to_lowercase()),
        };
        let value = short(if row.value.is_some() { &row.value } else { &row.current });
        let source = row.source.clone().unwrap_or_else(|| format!("policy {}", row.policy));
        let source = match &row.reason {
            Some(reason) => format!("{source}: {reason}"),
            None => source,
        };
        [format!("{} {}", row.key.kind, row.key.key), value, source, state]
    });
    let notes = it.notes.iter().map(|Note { policy, source, message }| {
        [source.clone().unwrap_or_else(|| format!("policy {policy}")), message.clone()]
    });

    let mut lines = vec![match &it.node_features[..] {
        [] => format!("Node {node} has no NodeFeature."),
        objects => format!("Node {node} has its features from {}.", joined(objects)),
    }];
    if !it.selected {
        lines.push("--node-selector leaves it out, so it is only observed.".into());
    }
    if !it.groups.is_empty() {
        lines.push(format!("Groups: {}", joined(&it.groups)));
    }
    lines.extend(it.partial.iter().map(|why| format!("Partial: {why}")));
    lines.extend(it.policy_errors.iter().cloned());
    vec![
        lines.join("\n"),
        output::table(["KEY", "VALUE", "SOURCE", "STATE"], keys),
        output::holds(&it.holds, "Held"),
        output::table(["SOURCE", "NOTE"], notes),
        output::problems("PROBLEM", &it.problems),
    ]
}
