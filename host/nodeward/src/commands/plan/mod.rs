//! `nodeward plan`.

mod cidr;
mod drain;
mod labels;

use anyhow::Result;
use serde::Serialize;

use super::world::{Sources, World};
use crate::flags::Connection;
use crate::output::Output;

/// Show what the controller would do, and write nothing
///
/// On a live cluster, flags that are not given are taken from the running controller.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward plan -f rule.yaml
  nodeward plan --drain workers
  nodeward plan --cluster-cidr=10.244.0.0/16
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
    cidr: cidr::CidrPlan,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<labels::LabelsPlan>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drain: Option<drain::DrainPlan>,
}

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let world = World::read(connection, args.world, None).await?;
    let shows_cidr = world.shows_cidr();
    let report = world.decide(|World { source, cidr, labels, drain }| Report {
        source,
        cidr: cidr.with_policy(|policy| cidr::plan(&cidr, policy)),
        labels: labels.as_ref().map(labels::plan),
        drain: drain.as_ref().map(drain::plan),
    });
    args.output.print(&report.await, |Report { source, cidr, labels, drain }| {
        let mut paragraphs = vec![format!("Planned from {source}. Nothing was written.")];
        paragraphs.extend(cidr::text(cidr).into_iter().filter(|_| shows_cidr));
        paragraphs.extend(labels.iter().flat_map(labels::text));
        paragraphs.extend(drain.iter().flat_map(drain::text));
        paragraphs
    })
}
