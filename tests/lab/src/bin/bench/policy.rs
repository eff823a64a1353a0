//! Three figures: a live swap, a simple call, and what wasm costs the built-in label rules.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Error, Result, bail, ensure};
use nodeward_lab::components::{UNRULY_POLICY, stamped};
use nodeward_lab::manifests::policy_config_map;
use nodeward_lab::{Controller, FLEET_RULES, Lab, User, machine, node, paths, pod_cidrs, until};
use nodeward_nfd::Nfd;
use nodeward_sdk::testing::labels::{FakeContext, FakeFeatures, FakeRequest, load_with};
use serde_json::{Value, json};

use crate::costs::{cluster, median};
use crate::fleet::rule_on;

const CIDR_FLAGS: &str = "--cluster-cidr=10.0.0.0/8 --cidr-policy=mine";
const SWAPS: u32 = 20;
const JOIN_EVERY: Duration = Duration::from_millis(20);
const SIMPLE_CALLS: usize = 1000;
const MACHINES: u32 = 200;

pub async fn run(nodeward: &Path) -> Result<()> {
    let (mut delays, joined) = swap(&cluster(nodeward).await?).await?;
    delays.sort_by(f64::total_cmp);
    println!(
        "\nFrom writing a {} KB policy's ConfigMap to the first CIDR that it chose: {:.0} ms, the median \
         of {SWAPS}, and at most {:.0} ms. All {joined} nodes that joined meanwhile were served, and no call failed.",
        UNRULY_POLICY.len() / 1000,
        median(delays.clone()) * 1e3,
        delays[delays.len() - 1] * 1e3,
    );

    let simple = simple_call(&cluster(nodeward).await?).await;
    println!("\nA simple call, with its share of instantiation: {:.1} µs", simple * 1e6);

    let [wasm, native] = label_rules(&cluster(nodeward).await?).await?;
    println!(
        "\nThe label rules, for one node: {:.0} µs in wasm, and {:.0} µs natively ({:.1})",
        wasm * 1e6,
        native * 1e6,
        wasm / native
    );
    Ok(())
}

/// With no proxy in between.
async fn controller(lab: &Lab, flags: &str) -> Controller {
    let flags = format!("--leader-elect=false {flags}");
    lab.controller_with(&lab.plane.kubeconfig(User::Nodeward), &flags).await
}

/// A module that has not been compiled before, and the length of the blocks that it gives.
fn version(number: u32) -> (Value, String) {
    let length = 26 + number % 2;
    let data = json!({"settings.yaml": format!("length: {length}")});
    let wasm = stamped(UNRULY_POLICY, number);
    (policy_config_map("cidr", "mine", data, Some(&wasm)), format!("/{length}"))
}

/// How long each swap took to show on a Node, and how many nodes joined.
async fn swap(lab: &Lab) -> Result<(Vec<f64>, usize)> {
    let controller = controller(lab, &format!("--enforce=all {CIDR_FLAGS}")).await;
    let (latest, mut seen) = tokio::sync::watch::channel(String::new());
    let watch = lab.api.watch(paths::NODES, lab.api.version(paths::NODES).await, |node, _| {
        pod_cidrs(&node).into_iter().for_each(|cidr| _ = latest.send_replace(cidr));
        ControlFlow::Continue(())
    });
    let join = async {
        let mut ticks = tokio::time::interval(JOIN_EVERY);
        for n in 0_u32.. {
            ticks.tick().await;
            lab.api.create(node(format!("node-{n}"))).await;
        }
    };
    let swaps = async {
        let mut delays = Vec::new();
        for (config_map, length) in (0..=SWAPS).map(version) {
            let began = Instant::now();
            lab.api.apply(config_map).await;
            seen.wait_for(|cidr| cidr.ends_with(&length)).await?;
            delays.push(began.elapsed().as_secs_f64());
        }
        // The first was the controller's start.
        anyhow::Ok(delays.split_off(1))
    };
    let delays = tokio::select! {
        delays = swaps => delays?,
        ended = watch => bail!("the watch ended: {ended:?}"),
        () = join => bail!("there are no names left"),
    };
    let joined = lab.all_served().await.len();
    let failures = controller.metric("nodeward_policy_failures_total").await;
    ensure!(failures == 0.0, "{failures} calls failed");
    Ok((delays, joined))
}

/// As the controller times them, once it has made this many.
async fn mean_call(controller: &Controller, at_least: usize) -> f64 {
    let total = async |part: &str| {
        controller.metric(&format!("nodeward_policy_call_duration_seconds_{part}")).await
    };
    until("it has asked about every node", async || total("count").await >= at_least as f64).await;
    total("sum").await / total("count").await
}

async fn simple_call(lab: &Lab) -> f64 {
    lab.api.create_all((0..SIMPLE_CALLS).map(|n| node(format!("node-{n}")))).await;
    lab.api.create(version(0).0).await;
    let flags = format!("--disable=labels,drain {CIDR_FLAGS}");
    mean_call(&controller(lab, &flags).await, SIMPLE_CALLS).await
}

/// The mean time for one node: under the controller, and compiled natively against the SDK's fakes.
/// One rule reads the node's name, so that no two nodes share a call.
async fn label_rules(lab: &Lab) -> Result<[f64; 2]> {
    lab.install_upstream_crds().await;
    lab.api.apply_yaml(FLEET_RULES).await;
    lab.api.apply(rule_on("system.name", "nodename", "a")).await;
    let names: Vec<_> = (0..MACHINES).map(|n| format!("node-{n}")).collect();
    let machines: Vec<Value> = names.iter().zip(0..).map(|(it, n)| machine(it, n).into()).collect();
    lab.api.create_all(names.iter().map(node)).await;
    lab.api.create_all(machines.clone()).await;
    let wasm = mean_call(&controller(lab, "--disable=cidr,drain").await, names.len()).await;

    let rules = lab.api.list("/apis/nfd.k8s-sigs.io/v1alpha1/nodefeaturerules").await;
    let rules: Vec<_> = rules.iter().map(Value::to_string).collect();
    let context = FakeContext::new().read("rules", rules.iter().map(|it| &**it)).read("groups", []);
    let policy = load_with::<Nfd>("{}", context).map_err(Error::msg)?;
    let mut native = Duration::ZERO;
    for (name, machine) in names.iter().zip(&machines) {
        let request = FakeRequest::new(&**name).features(fake(&machine["spec"])).explaining(false);
        let began = Instant::now();
        let decision = policy.decide(&request).map_err(Error::msg)?;
        native += began.elapsed();
        ensure!(!decision.labels.is_empty(), "{name} gets no labels natively");
    }
    Ok([wasm, native.as_secs_f64() / f64::from(MACHINES)])
}

/// From the spec of a NodeFeature.
fn fake(spec: &Value) -> FakeFeatures {
    fn entries(map: &Value) -> impl Iterator<Item = (&str, &Value)> {
        map.as_object().into_iter().flatten().map(|(key, value)| (&**key, value))
    }
    fn pairs(map: &Value) -> impl Iterator<Item = (&str, &str)> {
        entries(map).map(|(key, value)| (key, value.as_str().unwrap_or_default()))
    }
    let of_kind = |kind| entries(&spec["features"][kind]).map(|(name, it)| (name, &it["elements"]));
    let mut all = FakeFeatures::new().requested_labels(pairs(&spec["labels"]));
    for (name, flags) in of_kind("flags") {
        all = all.flags(name, entries(flags).map(|(flag, _)| flag));
    }
    for (name, attributes) in of_kind("attributes") {
        all = all.attributes(name, pairs(attributes));
    }
    for (name, instances) in of_kind("instances") {
        for instance in instances.as_array().into_iter().flatten() {
            all = all.instance(name, pairs(&instance["attributes"]));
        }
    }
    all
}
