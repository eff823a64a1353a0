//! The plan for labels.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_api::{HoldStatus, LabelCounts, NodeKey, Problem};
use nodeward_model::text::{counted, joined, texts};
use nodeward_output as output;
use nodeward_policies::{GROUPS, PolicyState};
use serde::Serialize;

use super::LabelsJob;
use super::dry_run::LabelsDryRun;
use super::planner::{Change, Key, LabelPlanner, NodeEntry};
use super::status::{Summary, label_counts};
use super::stored::node_key;
use crate::{Job, PlanSection, Section, dry_run};

const MAX_EXAMPLES: usize = 3;

/// The reasons of the problems which mean that a rule or a key is not used as it was written.
const REFUSALS: [&str; 7] = [
    "RuleInvalid",
    "RuleFailed",
    "ReferenceFailed",
    "InvalidTaint",
    "KeyClash",
    "KeyRefused",
    "ValueRefused",
];

/// The job's part of `nodeward plan`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct LabelsPlan {
    policy_errors: Vec<String>,
    nodes: LabelCounts,
    /// The changes to the nodes that `--node-selector` selects.
    changes: Vec<KeyChange>,
    holds: Vec<HoldStatus>,
    groups: Vec<Group>,
    problems: Vec<Problem>,
    #[serde(skip)]
    is_edit: bool,
}

/// One kind of change to one key, over all the nodes that would get it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KeyChange {
    #[serde(flatten)]
    key: NodeKey,
    action: &'static str,
    held: bool,
    /// Whether the change comes from the files, so that the cluster as it is would not have it.
    from_files: bool,
    node_count: usize,
    /// The first few nodes. The values and the sources are cut short in the same way.
    nodes: Vec<String>,
    values: Vec<String>,
    sources: Vec<String>,
}

/// A NodeFeatureGroup, with the number of nodes that it would have.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Group {
    name: String,
    node_count: usize,
}

fn changes(planner: &LabelPlanner) -> impl Iterator<Item = (&NodeEntry, &Change, bool)> {
    let selected = planner.entries().filter(|entry| entry.is_selected);
    selected.flat_map(|entry| {
        let changes = entry.write.iter().flat_map(|write| write.changes());
        changes.map(move |(change, is_held)| (entry, change, is_held))
    })
}

pub fn section(run: &LabelsDryRun) -> PlanSection {
    let plan = plan(run);
    let refusals =
        [plan.policy_errors.clone(), dry_run::refusals(&plan.problems, &REFUSALS)].concat();
    PlanSection {
        refusals,
        holds: plan.holds.len(),
        section: Section::new(LabelsJob::NAME, text(&plan), plan),
    }
}

fn plan(run: &LabelsDryRun) -> LabelsPlan {
    let id = |entry: &NodeEntry, change: &Change| {
        (entry.node.uid.clone(), change.key.clone(), change.to.clone())
    };
    let LabelsDryRun { planner, plan, changes_without_files, .. } = run;
    let mut rows: BTreeMap<(&Key, _, _, _), Vec<_>> = BTreeMap::new();
    for (entry, change, is_held) in changes(planner) {
        let is_new = changes_without_files.as_ref().is_some_and(|changes_without_files| {
            !changes_without_files.contains(&id(entry, change))
        });
        rows.entry((&change.key, change.action(), is_held, is_new))
            .or_default()
            .push((entry, change));
    }
    let rows = rows.into_iter().map(|((key, action, held, from_files), all)| {
        let first = |texts: BTreeSet<String>| texts.into_iter().take(MAX_EXAMPLES).collect();
        KeyChange {
            key: node_key(key),
            action,
            held,
            from_files,
            node_count: all.len(),
            nodes: texts(all.iter().take(MAX_EXAMPLES).map(|(entry, _)| &entry.node.name)),
            values: first(
                all.iter().filter_map(|(_, change)| Some(change.to.as_deref()?.into())).collect(),
            ),
            sources: first(
                all.iter()
                    .flat_map(|(_, change)| change.sources())
                    .map(|s| s.name.to_string())
                    .collect(),
            ),
        }
    });

    let Summary { nodes, holds, mut problems, .. } = Summary::new(plan);
    problems.extend(run.frozen.iter().cloned());
    LabelsPlan {
        policy_errors: run.policy_errors(),
        nodes,
        changes: rows.collect(),
        holds,
        groups: groups(run),
        problems,
        is_edit: changes_without_files.is_some(),
    }
}

fn groups(run: &LabelsDryRun) -> Vec<Group> {
    let mut members: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (policy, state) in &run.policy_set {
        let PolicyState::Started(Ok(loaded)) = state else { continue };
        for group in loaded.reads().get(GROUPS).into_iter().flatten() {
            let joined = run.planner.group(policy, &group.id, &[]).unwrap_or_default();
            members.entry(&group.id.name).or_default().extend(joined);
        }
    }
    members
        .into_iter()
        .map(|(name, nodes)| Group { name: name.clone(), node_count: nodes.len() })
        .collect()
}

fn text(plan: &LabelsPlan) -> Vec<String> {
    let (shown, others): (Vec<_>, Vec<_>) =
        plan.changes.iter().partition(|change| change.from_files == plan.is_edit);
    let rows = shown.iter().map(|change| {
        let action = format!("{}{}", change.action, if change.held { " (held)" } else { "" });
        let NodeKey { kind, key } = &change.key;
        let count = change.node_count.to_string();
        [
            format!("{kind} {key}"),
            action,
            count,
            joined(&change.nodes),
            joined(&change.values),
            change.sources.join("; "),
        ]
    });
    let table = output::table(["KEY", "ACTION", "NODES", "SUCH AS", "VALUES", "SOURCE"], rows);
    let groups = plan.groups.iter().map(|group| [group.name.clone(), group.node_count.to_string()]);
    vec![
        format!("Labels\nNodes: {}", label_counts(plan.nodes, "would be written")),
        plan.policy_errors.join("\n"),
        match (plan.is_edit, shown.is_empty()) {
            (true, true) => "The files would change no key.".into(),
            (true, false) => format!("The files would change:\n{table}"),
            (false, _) => table,
        },
        match others.len() {
            0 => String::new(),
            more => format!(
                "Without them, {} would change anyway; `nodeward plan` lists those.",
                counted(more, "key")
            ),
        },
        output::holds(&plan.holds, "Would be held"),
        output::problems("PROBLEM", &plan.problems),
        output::table(["GROUP", "NODES"], groups),
    ]
}
