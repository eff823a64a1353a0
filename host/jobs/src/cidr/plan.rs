//! The job's part of `nodeward plan`.

use std::collections::HashMap;

use nodeward_api::{HoldStatus, NodeCounts, Problem, RangeStatus};
use nodeward_model::text::texts;
use nodeward_output as output;
use serde::Serialize;

use super::CidrJob;
use super::dry_run::CidrDryRun;
use super::planner::{
    self, AddressIndex, ClusterSnapshot, Limits, Plan, PolicyOrWhyNot, RetryState, Verdict,
};
use super::status::{Summary, node_counts, range_table};
use crate::{DryRun, Job, PlanSection, Section, dry_run};

/// What the next pass would do, in the form that is printed as JSON.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CidrPlan {
    policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy_error: Option<String>,
    nodes: NodeCounts,
    /// The usage of each range before the assignments.
    ranges: Vec<RangeStatus>,
    assignments: Vec<Assignment>,
    waiting: Vec<Problem>,
    problems: Vec<Problem>,
    holds: Vec<HoldStatus>,
}

/// The CIDRs that one node would get.
#[derive(Serialize)]
struct Assignment {
    node: String,
    cidrs: Vec<String>,
    /// The range that they come from, or `None` for a claim that is already in the ledger.
    range: Option<String>,
}

pub fn section(run: &CidrDryRun) -> PlanSection {
    let plan = run.with_policy(|policy| plan(run, policy));
    let mut refusals = Vec::from_iter(plan.policy_error.clone());
    refusals.extend(dry_run::refusals(
        plan.problems.iter().chain(&plan.waiting),
        &["InvalidClusterCIDR"],
    ));
    let text = match (run.is_in_use(), run.is_audit) {
        (true, _) => text(&plan),
        (false, true) => text_without_ranges(&plan),
        (false, false) => Vec::new(),
    };
    PlanSection {
        refusals,
        holds: plan.holds.len(),
        section: Section::new(CidrJob::NAME, text, plan),
    }
}

fn plan(run: &CidrDryRun, policy: PolicyOrWhyNot) -> CidrPlan {
    let ClusterSnapshot { view, ledger, policy: name, .. } = &run.snapshot;
    let index = AddressIndex::new(view.clone());
    let plan = planner::plan_indexed(
        &index,
        ledger,
        &RetryState::default(),
        policy,
        Limits::NONE,
        run.objects.now,
    );
    let holds = run.unapproved.iter().filter_map(|it| it.hold(&plan, name));
    let summary = Summary::new(&run.objects, &index, &plan, holds);
    CidrPlan {
        policy: name.to_string(),
        policy_error: run.policy.as_ref().err().cloned(),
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

/// Returns the text for a cluster that has no range, where each node would otherwise be said to
/// wait.
fn text_without_ranges(CidrPlan { nodes, problems, .. }: &CidrPlan) -> Vec<String> {
    let (assigned, total) = (nodes.assigned, nodes.total);
    let verdict = if problems.is_empty() && assigned > 0 { ", and none overlaps" } else { "" };
    vec![
        format!(
            "Pod CIDRs: {assigned} of {total} nodes have them{verdict}. With --cluster-cidr, this shows what the others would get."
        ),
        output::problems("PROBLEM", problems),
    ]
}

fn text(cidr: &CidrPlan) -> Vec<String> {
    let assignments = cidr.assignments.iter().map(|Assignment { node, cidrs, range }| {
        [node.clone(), cidrs.join(","), range.clone().unwrap_or_else(|| "(already claimed)".into())]
    });
    vec![
        format!(
            "Pod CIDRs, by policy {}\nNodes: {}",
            cidr.policy,
            node_counts(cidr.nodes, "would get them")
        ),
        cidr.policy_error.clone().unwrap_or_default(),
        output::problems("PROBLEM", &cidr.problems),
        output::holds(&cidr.holds, "Would be held"),
        output::problems("WAITING", &cidr.waiting),
        output::table(["NODE", "WOULD GET", "FROM"], assignments),
        range_table(&cidr.ranges),
    ]
}
