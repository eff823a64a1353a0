//! `nodeward plan`.

mod effects;
mod policies;
mod verdict;

use std::path::PathBuf;

use anyhow::Result;
use nodeward_jobs::{PlanSection, Section};
use nodeward_output as output;
use nodeward_output::Output;

use super::inputs::{Inputs, Sources};
use super::project::{Project, ProjectArgs};
use super::report::Report;
use crate::flags::Connection;
pub use verdict::PlanFailure;

/// Show what the controller would do, and write nothing
///
/// With no files it audits the cluster, which needs nothing of nodeward's: pod CIDRs that overlap,
/// labels that differ from the rules, and nodes that could never drain.
///
/// On a live cluster, flags that are not given are taken from the running controller.
///
/// It exits with 3 if it shows a refusal, and otherwise with 4 if a change would be held.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward plan
  nodeward plan -f rule.yaml
  nodeward plan --policy ./my-policy
  nodeward plan --drain workers
  nodeward plan --cluster-cidr=10.244.0.0/16
  kubectl get nodes -o yaml | nodeward plan -f - --cluster-cidr=10.244.0.0/16")]
pub struct Args {
    /// A candidate policy to compare with the running one: a project's folder, a module, or builtin:NAME. The exit code is 3 if it would be refused, or fails on a node or a pool. A ConfigMap given with -f is compared too
    #[arg(long, value_name = "PATH")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sources: Sources,
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let mut inputs = Inputs::open(connection, &args.sources).await?;
    if let Some(path) = &args.policy {
        inputs.add(&Project::open(path, &args.project)?);
    }
    inputs.context.is_audit = args.policy.is_none() && inputs.is_whole_cluster();
    let (context, runs) = (&inputs.context, inputs.dry_runs().await?);
    policies::check_unused(context).await;
    let candidates = policies::compare(context).await?;
    let policy_holds = policies::holds(context).await;

    let source = inputs.describe();
    let heading = format!("Planned from {source}. Nothing was written.");
    let mut report = Report(vec![Section::new("source", vec![heading], source)]);
    let (mut refusals, mut holds) = (policies::refusals(&candidates), policy_holds.len());
    for (_, run) in &runs {
        let PlanSection { section, refusals: more, holds: count } = run.plan();
        report.0.push(section);
        report.0.extend(run.relabelled().and_then(|nodes| effects::section(&runs, &nodes)));
        refusals.extend(more);
        holds += count;
    }
    refusals.extend(context.policies.refusals());
    // A policy that is held gives no answers, and says so with its hold's digest.
    refusals.retain(|why| !policy_holds.iter().any(|hold| why.contains(&hold.digest)));

    let unread = inputs.unread().await;
    if !unread.is_empty() {
        report.0.push(Section::new("notRead", vec![output::problems("NOT READ", &unread)], unread));
    }
    report.add_list("policyHolds", policy_holds, |hold| vec![policies::hold_text(hold)]);
    report.add_list("candidates", candidates, policies::text);
    args.output.print(&report, Report::text)?;
    Ok(verdict::judge(&refusals, holds)?)
}
