//! MaintenanceRuns.

mod absence;
mod failures;
mod order;
mod reboots;
mod refusals;

use super::*;

/// Makes the run named `patch`.
async fn start(lab: &Lab, spec: Value) {
    lab.api.create(maintenance_run("patch", spec)).await;
}

fn verified() -> Value {
    json!({"verify": run_step("check")})
}

/// Waits until the Ready condition of a run has this reason, and returns its status.
async fn run_says(lab: &Lab, run: &str, reason: &str) -> Value {
    run_status(lab, run, reason, |status| condition(status, "Ready")["reason"] == reason).await
}

async fn run_status(lab: &Lab, run: &str, what: &str, passes: impl Fn(&Value) -> bool) -> Value {
    let status = async || {
        let mut run = lab.api.get(&format!("{RUNS}/{run}")).await;
        let is_current = run["status"]["observedGeneration"] == run["metadata"]["generation"];
        Some(run["status"].take()).filter(|status| is_current && passes(status))
    };
    until_some(&format!("run {run} says {what}"), status).await
}

/// Waits until the run named `patch` has succeeded and given back its nodes.
async fn succeeds(lab: &Lab) -> Value {
    let status = run_says(lab, "patch", "Succeeded").await;
    no_slots(lab).await;
    status
}

fn message(status: &Value) -> &str {
    condition(status, "Ready")["message"].as_str().unwrap()
}

/// Waits until the run named `patch` has one node, which waits for this.
async fn waits_for(lab: &Lab, text: &str) {
    run_status(lab, "patch", text, |it| it["active"][0]["message"].to_string().contains(text))
        .await;
}
