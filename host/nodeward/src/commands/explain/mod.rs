//! `nodeward explain`.

mod cidr;
mod drain;
mod labels;
mod record;
mod sriov;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Serialize;

use super::world::{Reader, Sources, World};
use crate::flags::Connection;
use crate::output::Output;

/// Say what a node has, what its policies choose for it, and why
///
/// The policies run here, on the cluster as it is now.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  nodeward explain worker-1\n  nodeward explain worker-1 --rule gpu\n  nodeward explain worker-1 --record cases/worker-1.yaml"
)]
pub struct Args {
    /// The node's name
    node: String,
    /// Show only the keys, notes and problems of rules that have this in their name or their object's
    #[arg(long, value_name = "TEXT")]
    rule: Option<String>,
    /// Also write one policy's decision about the node to a new file, as a case for `nodeward plugin test`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The policy to record [default: the only one of yours that is asked about the node]
    #[arg(long, value_name = "NAME", requires = "record")]
    of: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Serialize)]
struct Explanation {
    source: String,
    /// Why nothing that is described is being done.
    #[serde(rename = "noController", skip_serializing_if = "Option::is_none")]
    no_controller: Option<String>,
    node: String,
    cidr: cidr::CidrExplanation,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<labels::LabelsExplanation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    drain: Option<drain::DrainExplanation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sriov: Option<sriov::SriovExplanation>,
}

pub async fn run(
    connection: &Connection,
    Args { node, rule, record, of, output, sources }: Args,
) -> Result<()> {
    let name = node.strip_prefix("node/").unwrap_or(&node).to_owned();
    let mut reader = Reader::open(connection, &sources).await?;
    (reader.only, reader.wants_pods) = (Some(name.clone()), record.is_some());
    let world = World::with_policies(&reader).await?;
    let source = reader.describe();
    let node = world.cidr.view.nodes.iter().find(|node| *node.name == name).cloned();
    let node = node.with_context(|| format!("there is no node {name:?} in {source}"))?;
    if let Some(file) = &record {
        let recording = record::Recording {
            connection,
            jobs: &sources.jobs,
            reader: &reader,
            world: &world,
            node: &node,
        };
        recording.write(of.as_deref(), file).await?;
    }
    let shows_cidr = world.shows_cidr() && (rule.is_none() || world.labels.is_none());
    let no_controller = reader.no_controller.clone();
    let explanation = world.decide(move |World { cidr, labels, drain, sriov }| Explanation {
        cidr: cidr.with_policy(|policy| cidr::explain(&cidr, &node, policy)),
        labels: labels.and_then(|world| labels::explain(&world, &name, rule.as_deref())),
        drain: drain.map(|world| drain::explain(&world, &node)),
        sriov: sriov.and_then(|world| sriov::explain(&world, &node)),
        source,
        no_controller,
        node: name,
    });
    output.print(&explanation.await, |explanation| {
        let Explanation { source, no_controller, node, cidr, labels, drain, sriov } = explanation;
        let mut paragraphs = Vec::from_iter(no_controller.as_ref().map(|absence| {
            format!("Nothing is being done, since {absence}. This is what a controller would do.")
        }));
        if shows_cidr {
            paragraphs.extend(cidr::text(node, cidr));
        }
        paragraphs.extend(labels.iter().flat_map(|labels| labels::text(node, labels)));
        paragraphs.extend(drain.iter().flat_map(|drain| drain::text(node, drain)));
        paragraphs.extend(sriov.iter().flat_map(|sriov| sriov::text(node, sriov)));
        paragraphs.push(format!("Explained from {source}."));
        paragraphs
    })
}
