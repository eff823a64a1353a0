//! `nodeward explain`.

mod record;

use std::path::PathBuf;

use anyhow::{Context, Result};
use nodeward_jobs::labels::LabelsJob;
use nodeward_jobs::{Job, Section};
use nodeward_model::node::Node;
use nodeward_output::Output;
use nodeward_runtime::source::{Object, Source};

use super::inputs::{Inputs, Sources};
use super::report::Report;
use crate::flags::Connection;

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

pub async fn run(connection: &Connection, args: Args) -> Result<()> {
    let name = args.node.strip_prefix("node/").unwrap_or(&args.node).to_owned();
    let mut inputs = Inputs::open(connection, &args.sources).await?;
    inputs.context.only = Some(name.clone());
    let runs = inputs.dry_runs().await?;
    let source = inputs.describe();
    let nodes = inputs.context.source.whole().list::<Node>(Node::all()).await?;
    let node = nodes.iter().find(|node| *node.name == name);
    let node = node.with_context(|| format!("there is no node {name:?} in {source}"))?;
    if let Some(file) = &args.record {
        let recording =
            record::Recording { connection, jobs: &args.sources.jobs, inputs: &inputs, node };
        recording.write(&runs, args.of.as_deref(), file).await?;
    }

    let is_any_in_use = runs.iter().any(|(_, run)| run.is_in_use());
    let is_about_rule = args.rule.is_some() && runs.iter().any(|(job, _)| *job == LabelsJob::NAME);
    let mut jobs = Vec::new();
    for (_, run) in &runs {
        let Some(mut section) = run.explain(node, args.rule.as_deref()) else { continue };
        if section.is_optional && (is_about_rule || (is_any_in_use && !run.is_in_use())) {
            section.text.clear();
        }
        jobs.push(section);
    }
    let ending = Section { text: vec![format!("Explained from {source}.")], ..Section::default() };
    let mut sections = vec![Section::new("source", Vec::new(), source)];
    sections.extend(inputs.no_controller.map(|absence| {
        let text =
            format!("Nothing is being done, since {absence}. This is what a controller would do.");
        Section::new("noController", vec![text], absence)
    }));
    sections.push(Section::new("node", Vec::new(), name));
    sections.extend(jobs.into_iter().chain([ending]));
    Ok(args.output.print(&Report(sections), Report::text)?)
}
