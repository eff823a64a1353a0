//! `nodeward plan`.

use std::collections::HashMap;

use anyhow::Result;
use nodeward_api::{NodeCounts, Problem, RangeStatus};
use nodeward_controller::cidr::Summary;
use nodeward_controller::now;
use nodeward_core::cidr::{self, Caps, Plan, PolicyOrWhyNot, Setbacks, Verdict};
use nodeward_core::text::texts;
use serde::Serialize;

use super::world::{Sources, World};
use crate::flags::Connection;
use crate::output::{self, Output};

/// Show what the controller would do, and write nothing
///
/// On a live cluster, CIDR flags that are not given are taken from the running controller.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward plan --cluster-cidr=10.244.0.0/16
  nodeward plan -f new-range.yaml
  kubectl get nodes -o yaml | nodeward plan -f - --cluster-cidr=10.244.0.0/16")]
pub struct Args {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    world: Sources,
}

#[derive(Serialize)]
struct Report {
    source: String,
    cidr: CidrPlan,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct CidrPlan {
    policy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    policy_error: Option<String>,
    nodes: NodeCounts,
    /// Before the assignments.
    ranges: Vec<RangeStatus>,
    assignments: Vec<Assignment>,
    waiting: Vec<Problem>,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Assignment {
    node: String,
    cidrs: Vec<String>,
    /// None for a claim that is already in the ledger.
    range: Option<String>,
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let report = World::read(connection, args.world).await?.with_policy(report).await;
    args.output.print(&report, text)
}

fn report(world: &World, policy: PolicyOrWhyNot) -> Report {
    let plan =
        cidr::plan(&world.view, &world.ledger, &Setbacks::default(), policy, Caps::NONE, now());
    let summary = Summary::new(&world.objects, &world.view, &plan);
    let cidr = CidrPlan {
        policy: world.config.policy.name().into(),
        policy_error: world.policy_error(),
        nodes: summary.nodes,
        ranges: summary.ranges,
        assignments: assignments(&plan),
        waiting: summary.waiting.iter().map(Problem::from).collect(),
        problems: summary.problems.all.iter().map(Problem::from).collect(),
    };
    Report { source: world.source.clone(), cidr }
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

fn text(Report { source, cidr }: &Report) -> Vec<String> {
    let assignments = cidr.assignments.iter().map(|Assignment { node, cidrs, range }| {
        [node.clone(), cidrs.join(","), range.clone().unwrap_or_else(|| "(already claimed)".into())]
    });
    vec![
        format!("Planned from {source}. Nothing was written."),
        format!(
            "Pod CIDRs, by policy {}\n{}",
            cidr.policy,
            output::node_counts(cidr.nodes, "would get them")
        ),
        cidr.policy_error.clone().unwrap_or_default(),
        output::problems("PROBLEM", &cidr.problems, 0),
        output::problems("WAITING", &cidr.waiting, 0),
        output::table(["NODE", "WOULD GET", "FROM"], assignments),
        output::ranges(&cidr.ranges),
    ]
}
