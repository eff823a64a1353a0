//! The plan for pod CIDRs.

use std::collections::HashMap;

use nodeward_api::{HoldStatus, NodeCounts, Problem, RangeStatus};
use nodeward_jobs::cidr::Summary;
use nodeward_jobs::cidr::planner::{self, Caps, Plan, PolicyOrWhyNot, Setbacks, Verdict};
use nodeward_model::text::texts;
use nodeward_runtime::clock::now;
use serde::Serialize;

use crate::commands::world::CidrWorld;
use crate::output;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CidrPlan {
    policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) policy_error: Option<String>,
    nodes: NodeCounts,
    /// Before the assignments.
    ranges: Vec<RangeStatus>,
    assignments: Vec<Assignment>,
    pub(super) waiting: Vec<Problem>,
    pub(super) problems: Vec<Problem>,
    pub(super) holds: Vec<HoldStatus>,
}

#[derive(Serialize)]
struct Assignment {
    node: String,
    cidrs: Vec<String>,
    /// None for a claim that is already in the ledger.
    range: Option<String>,
}

pub fn plan(world: &CidrWorld, policy: PolicyOrWhyNot) -> CidrPlan {
    let plan =
        planner::plan(&world.view, &world.ledger, &Setbacks::default(), policy, Caps::NONE, now());
    let holds = world.unapproved.iter().filter_map(|it| it.hold(&plan, &world.config.policy.name));
    let summary = Summary::new(&world.objects, &world.view, &plan, holds);
    CidrPlan {
        policy: world.config.policy.name.to_string(),
        policy_error: world.policy_error(),
        nodes: summary.nodes,
        ranges: summary.ranges,
        assignments: assignments(&plan),
        holds: summary.holds,
        waiting: summary.waiting.iter().map(Problem::from).collect(),
        problems: summary.problems.all.iter().map(Problem::from).collect(),
    }
}

fn assignments(plan: &Plan) -> Vec<Assignment> {
    let ranges = plan.decisions.iter().filter_map(|decision| match &decision.verdict {
        Verdict::Assign { range, .. } => Some((&decision.node.uid, range)),
        Verdict::Wait(_) => None,
    });
    let ranges: HashMap<_, _> = ranges.collect();
    let assignments = plan.grants.iter().map(|grant| grant.claim()).map(|claim| Assignment {
        node: claim.node.to_string(),
        cidrs: texts(&claim.cidrs),
        range: ranges.get(&claim.uid).map(ToString::to_string),
    });
    assignments.collect()
}

/// For a cluster that has no range, where each node would otherwise be said to wait.
pub fn text_without_ranges(CidrPlan { nodes, problems, .. }: &CidrPlan) -> Vec<String> {
    let (assigned, total) = (nodes.assigned, nodes.total);
    let verdict = if problems.is_empty() && assigned > 0 { ", and none overlaps" } else { "" };
    vec![
        format!(
            "Pod CIDRs: {assigned} of {total} nodes have them{verdict}. With --cluster-cidr, this shows what the others would get."
        ),
        output::problems("PROBLEM", problems),
    ]
}

pub fn text(cidr: &CidrPlan) -> Vec<String> {
    let assignments = cidr.assignments.iter().map(|Assignment { node, cidrs, range }| {
        [node.clone(), cidrs.join(","), range.clone().unwrap_or_else(|| "(already claimed)".into())]
    });
    vec![
        format!(
            "Pod CIDRs, by policy {}\nNodes: {}",
            cidr.policy,
            output::node_counts(cidr.nodes, "would get them")
        ),
        cidr.policy_error.clone().unwrap_or_default(),
        output::problems("PROBLEM", &cidr.problems),
        output::holds(&cidr.holds, "Would be held"),
        output::problems("WAITING", &cidr.waiting),
        output::table(["NODE", "WOULD GET", "FROM"], assignments),
        output::ranges(&cidr.ranges),
    ]
}
