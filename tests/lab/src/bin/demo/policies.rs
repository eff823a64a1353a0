//! A live swap: a new drain order runs in shadow, then decides, and outlasts a broken upload.

use anyhow::{Result, ensure};
use nodeward_lab::components::RACK_BY_RACK;
use nodeward_lab::manifests::policy_config_map;
use nodeward_lab::{Lab, paths};
use serde_json::{Value, json};

use crate::{print_from, step};

const NAME: &str = "rack-by-rack";

pub async fn run(lab: &Lab) -> Result<()> {
    let upload = async |mode: &str, wasm: &[u8]| {
        let data = json!({"mode": mode, "settings.yaml": "rackLabel: rack"});
        lab.api.apply(policy_config_map("drain-order", NAME, data, Some(wasm))).await;
    };
    let use_in_pool = async |policies: Value| {
        let path = format!("{}/workers", paths::POOLS);
        lab.api.patch(&path, json!({"spec": {"policies": policies}})).await;
    };

    step("A new drain order, rack by rack, is tried in shadow");
    upload("shadow", RACK_BY_RACK).await;
    use_in_pool(json!([NAME, "spread"])).await;
    policy_status(lab, |it| it["shadow"]["compared"] == 1).await;
    print_from(&lab.nodeward(["status"]).ok(), "POLICY");

    step("It is swapped in, with no restart");
    upload("enforce", RACK_BY_RACK).await;
    let good = policy_status(lab, |it| it["mode"] == "enforce" && it["phase"] == "Running").await;
    print_from(&lab.nodeward(["plan", "--drain", "workers"]).ok(), "Drains");

    step("Half a file is uploaded in its place");
    upload("enforce", &RACK_BY_RACK[..RACK_BY_RACK.len() / 2]).await;
    let refused = policy_status(lab, |it| it["phase"] == "Refused").await;
    ensure!(refused["running"] == good["running"], "the good version is gone: {refused}");
    println!("{}", lab.event(&format!("ConfigMap/{NAME}"), "PolicyRejected").await);

    step("The whole file is put back");
    upload("enforce", RACK_BY_RACK).await;
    policy_status(lab, |it| it["phase"] == "Running").await;
    Ok(())
}

/// Waits for an entry in HostStatus that passes.
async fn policy_status(lab: &Lab, passes: impl Fn(&Value) -> bool) -> Value {
    let entry = |status: &Value| {
        status["policies"].as_array()?.iter().find(|it| it["name"] == NAME && passes(it)).cloned()
    };
    let status = lab.status("the controller has seen it", |status| entry(status).is_some()).await;
    entry(&status).unwrap_or_default()
}
