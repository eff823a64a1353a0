//! `nodeward plan`.

mod audit;
mod cidr;
mod drain;
mod effects;
mod labels;
mod policies;
pub mod sriov;
mod verdict;

use std::path::PathBuf;

use anyhow::Result;
use nodeward_api::{HoldStatus, WaitingNode};
use serde::Serialize;

use super::world::{Project, ProjectArgs, Reader, Sources, World};
use crate::flags::Connection;
use crate::output::Output;
pub use verdict::Objection;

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

#[derive(Serialize)]
struct Report {
    source: String,
    cidr: cidr::CidrPlan,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<labels::LabelsPlan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drain: Option<drain::DrainPlan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sriov: Option<sriov::SriovPlan>,
    /// What the changes to labels would lead to in the other jobs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    effects: Vec<effects::Effect>,
    /// Only in an audit.
    #[serde(skip_serializing_if = "Option::is_none")]
    undrainable: Option<Vec<WaitingNode>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<policies::Candidate>,
    #[serde(rename = "policyHolds", skip_serializing_if = "Vec::is_empty")]
    policy_holds: Vec<HoldStatus>,
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let mut reader = Reader::open(connection, &args.sources).await?;
    if let Some(path) = &args.policy {
        reader.add(&Project::open(path, &args.project)?);
    }
    let world = World::with_policies(&reader).await?;
    reader.check_unused_policies().await;
    let candidates = policies::compare(&world, &reader).await;
    let policy_holds = policies::holds(&world, &reader).await?;
    let is_audit = args.policy.is_none() && reader.is_whole_cluster();
    let undrainable = if is_audit { audit::plan(&reader, &world).await? } else { None };
    let (has_ranges, source) = (world.cidr.is_in_use(), reader.describe());
    let report = world.decide(|World { cidr, labels, drain, sriov }| Report {
        source,
        candidates,
        policy_holds,
        undrainable,
        cidr: cidr.with_policy(|policy| cidr::plan(&cidr, policy)),
        labels: labels.as_ref().map(labels::plan),
        drain: drain.as_ref().map(drain::plan),
        sriov: sriov.as_ref().map(sriov::plan),
        effects: labels.map(|it| effects::plan(&it, drain.as_ref(), sriov)).unwrap_or_default(),
    });
    let report = report.await;
    args.output.print(&report, |report| {
        let mut paragraphs = vec![format!("Planned from {}. Nothing was written.", report.source)];
        if has_ranges {
            paragraphs.extend(cidr::text(&report.cidr));
        } else if is_audit {
            paragraphs.extend(cidr::text_without_ranges(&report.cidr));
        }
        paragraphs.extend(report.labels.iter().flat_map(labels::text));
        paragraphs.push(effects::text(&report.effects));
        paragraphs.extend(report.drain.iter().flat_map(drain::text));
        paragraphs.extend(report.undrainable.as_deref().map(audit::text));
        paragraphs.extend(report.sriov.iter().flat_map(sriov::text));
        paragraphs.extend(report.policy_holds.iter().map(policies::hold_text));
        paragraphs.extend(report.candidates.iter().flat_map(policies::text));
        paragraphs
    })?;
    Ok(verdict::judge(&report, reader.refusals.take())?)
}
