//! What is in `deploy/`, and the references that are made from the code.

mod access;
mod generated;
mod install;
mod migrate;
mod monitoring;
mod platforms;

pub use nodeward_lab::manifests::*;
pub use nodeward_lab::{Host, chart, checkout, features, kernel::Kernel};

pub use crate::support::*;

/// Runs helm in nodeward's namespace. `CHART` stands for the chart's folder.
fn helm(lab: &Lab, args: &str, values: &Value) -> String {
    let args = args.replace("CHART", &format!("{} --values=-", chart::folder().display()));
    tool(lab, "helm", &format!("{args} --namespace={}", chart::NAMESPACE), &values.to_string()).ok()
}

/// Installs the chart with its MaintenancePool, and does not wait for pods.
async fn install_with_pool(lab: &Lab, values: &Value) {
    install_crds_first(lab).await;
    helm(lab, "install nodeward CHART --create-namespace", values);
}

/// Without `--wait`, Helm can look for the kind of pools before a busy API server serves it.
async fn install_crds_first(lab: &Lab) {
    lab.api.apply_yaml(&offline("crds", "").ok()).await;
    until("discovery has the kind", async || {
        tool(lab, "kubectl", "api-resources --api-group=nodeward.io", "")
            .stdout
            .contains("MaintenancePool")
    })
    .await;
}

fn all_jobs(mode: &str) -> Value {
    json!({"cidr": mode, "labels": mode, "drain": mode, "sriov": mode})
}
