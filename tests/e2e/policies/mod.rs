//! Policies in ConfigMaps, good and bad, under the real controller.

mod absence;
mod cel;
mod limits;
mod memory;
mod reads;
mod reasons;
mod refusals;
mod rollback;
mod shadow;
mod signatures;
mod sources;
mod swaps;

use std::io::Write;

use flate2::write::GzEncoder;
pub use nodeward_lab::manifests::*;

pub use crate::support::*;

const FLAGS: &str = "--cluster-cidr=10.0.0.0/8 --cidr-policy=mine";

/// For [`Handmade::slow_to_compile`].
const MINUTES_TO_COMPILE: usize = 20;

fn module(wasm: &[u8]) -> Value {
    policy(json!({}), Some(wasm))
}

/// A policy whose version shows in the length of the blocks that it gives.
fn giving(length: u8) -> Value {
    module(&Handmade::giving(length).build())
}

fn unruly(settings: &str) -> Value {
    policy(json!({"settings.yaml": settings}), Some(UNRULY_POLICY))
}

fn in_mode(mode: &str, mut config_map: Value) -> Value {
    config_map["data"]["mode"] = mode.into();
    config_map
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn gzipped(bytes: &[u8]) -> Value {
    let mut config_map = module(bytes);
    config_map["binaryData"] = json!({"plugin.wasm.gz": config_map["binaryData"]["plugin.wasm"]});
    config_map
}

fn entry<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut policies = status["policies"].as_array().into_iter().flatten();
    policies.find(|policy| policy["name"] == name).unwrap_or(&Value::Null)
}

/// Waits until the policy's entry in HostStatus is about the current ConfigMap and passes, and returns it.
async fn policy_status(
    lab: &Lab,
    name: &str,
    what: &str,
    passes: impl Fn(&Value) -> bool,
) -> Value {
    let version =
        lab.api.get(&format!("{CONFIG_MAPS}/{name}")).await["metadata"]["resourceVersion"].take();
    let is_so = |it: &Value| it["configMapVersion"] == version && passes(it);
    entry(
        &lab.status(&format!("policy {name} {what}"), |status| is_so(entry(status, name))).await,
        name,
    )
    .clone()
}

/// Applies a ConfigMap, and waits for this phase.
async fn swap(lab: &Lab, config_map: Value, phase: &str) -> Value {
    let name = config_map["metadata"]["name"].as_str().unwrap().to_owned();
    lab.api.apply(config_map).await;
    policy_status(lab, &name, &format!("is {phase}"), |it| it["phase"] == phase).await
}

/// The length of the block that a new node gets.
async fn next_length(lab: &Lab) -> u8 {
    let mut node = Value::from(node("any"));
    node["metadata"] = json!({"generateName": "node-"});
    join(lab, node).await.split_once('/').unwrap().1.parse().unwrap()
}

#[track_caller]
fn assert_error(policy: &Value, parts: &[&str]) {
    assert_says(policy["error"].as_str().unwrap(), parts);
}
