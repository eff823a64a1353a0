//! `nodeward plan`.

mod cidr;
mod drain;
mod labels;
mod policies;
pub mod sriov;

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::world::{Project, ProjectArgs, Reader, Sources, World};
use crate::flags::Connection;
use crate::output::Output;

/// Show what the controller would do, and write nothing
///
/// On a live cluster, flags that are not given are taken from the running controller.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward plan -f rule.yaml
  nodeward plan --policy ./my-policy
  nodeward plan --drain workers
  nodeward plan --cluster-cidr=10.244.0.0/16
  kubectl get nodes -o yaml | nodeward plan -f - --cluster-cidr=10.244.0.0/16")]
pub struct Args {
    /// A candidate policy to compare with the running one: a project's folder, a module, or builtin:NAME. The exit code is 1 if it would be refused. A ConfigMap given with -f is compared too
    #[arg(long, value_name = "PATH")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    world: Sources,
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<policies::Candidate>,
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let mut reader = Reader::open(connection, &args.world).await?;
    if let Some(path) = &args.policy {
        reader.add(&Project::open(path, &args.project)?);
    }
    let world = World::with_policies(&reader).await?;
    let candidates = policies::compare(&world, &reader).await;
    let refused = candidates
        .iter()
        .find(|it| it.error.is_some() && args.policy.is_some())
        .map(|it| it.name.clone());
    let (shows_cidr, source) = (world.shows_cidr(), reader.describe());
    let report = world.decide(|World { cidr, labels, drain, sriov }| Report {
        source,
        candidates,
        cidr: cidr.with_policy(|policy| cidr::plan(&cidr, policy)),
        labels: labels.as_ref().map(labels::plan),
        drain: drain.as_ref().map(drain::plan),
        sriov: sriov.as_ref().map(sriov::plan),
    });
    args.output.print(
        &report.await,
        |Report { source, cidr, labels, drain, sriov, candidates }| {
            let mut paragraphs = vec![format!("Planned from {source}. Nothing was written.")];
            paragraphs.extend(cidr::text(cidr).into_iter().filter(|_| shows_cidr));
            paragraphs.extend(labels.iter().flat_map(labels::text));
            paragraphs.extend(drain.iter().flat_map(drain::text));
            paragraphs.extend(sriov.iter().flat_map(sriov::text));
            paragraphs.extend(candidates.iter().flat_map(policies::text));
            paragraphs
        },
    )?;
    refused.map_or(Ok(()), |name| Err(anyhow::anyhow!("policy {name} would be refused")))
}
