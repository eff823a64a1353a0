//! `nodeward crds`.

use anyhow::Result;
use kube::CustomResourceExt;
use nodeward_api::{medik8s, nvidia};
use nodeward_output as output;
use serde_json::json;

/// Print nodeward's CustomResourceDefinitions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward crds | kubectl apply --server-side -f -
  nodeward crds --serve nvidia | kubectl create -f -")]
pub struct Args {
    /// Add CRDs for the upstream kinds that nodeward reads. Use `kubectl create`, which leaves an
    /// upstream CRD alone if it is already there
    #[arg(long)]
    compatible: bool,
    /// Print only the CRDs of these tools, for a cluster that lacks them. See the controller's --serve
    #[arg(long, value_name = "TOOLS", value_delimiter = ',', value_parser = ["nvidia", "medik8s"], conflicts_with = "compatible")]
    serve: Vec<String>,
    /// How to print them
    #[arg(long, short, value_name = "FORMAT", default_value = "yaml", value_parser = ["yaml", "json"])]
    output: String,
}

pub fn run(args: &Args) -> Result<()> {
    let of_tools =
        [("nvidia", nvidia::NodeMaintenance::crd()), ("medik8s", medik8s::NodeMaintenance::crd())];
    let of_tools = of_tools.into_iter().filter(|(tool, _)| args.serve.iter().any(|it| it == tool));
    let mut crds = Vec::from_iter(of_tools.map(|(_, crd)| crd));
    if args.serve.is_empty() {
        crds.extend(nodeward_api::crds());
    }
    if args.compatible {
        crds.extend(nodeward_api::compatible_crds());
    }
    output::write(&match args.output.as_str() {
        "json" => serde_json::to_string_pretty(
            &json!({"apiVersion": "v1", "kind": "List", "items": crds}),
        )?,
        _ => serde_saphyr::to_string_multiple(&crds)?,
    })?;
    Ok(())
}
