//! What is in `deploy/`, and the references that are made from the code.

mod access;
mod generated;
mod install;
mod monitoring;

pub use nodeward_lab::manifests::*;
pub use nodeward_lab::{Host, chart, checkout, features, kernel::Kernel};

pub use crate::support::*;

/// Runs helm in nodeward's namespace. `CHART` stands for the chart's folder.
fn helm(lab: &Lab, args: &str, values: &Value) -> String {
    let args = args.replace("CHART", &format!("{} --values=-", chart::folder().display()));
    tool(lab, "helm", &format!("{args} --namespace={}", chart::NAMESPACE), &values.to_string()).ok()
}

fn all_jobs(mode: &str) -> Value {
    json!({"cidr": mode, "labels": mode, "drain": mode, "sriov": mode})
}
