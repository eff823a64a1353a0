//! `nodeward crds`.

use anyhow::Result;
use nodeward_output as output;
use serde_json::json;

/// Print nodeward's CustomResourceDefinitions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  nodeward crds | kubectl apply --server-side -f -")]
pub struct Args {
    /// Add CRDs for the upstream kinds that nodeward reads. Use `kubectl create`, which leaves an
    /// upstream CRD alone if it is already there
    #[arg(long)]
    compatible: bool,
    /// How to print them
    #[arg(long, short, value_name = "FORMAT", default_value = "yaml", value_parser = ["yaml", "json"])]
    output: String,
}

pub fn run(args: &Args) -> Result<()> {
    let mut crds = nodeward_api::crds();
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
