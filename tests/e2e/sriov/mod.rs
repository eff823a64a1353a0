//! SR-IOV, reboots and discovery: the real controller, and agents on simulated hosts or a real kernel.

mod absence;
mod agents;
mod applying;
mod bad_input;
mod discovery;
mod faults;
mod hosts;
mod networks;
mod planner;
mod reboots;
mod rollouts;

pub use nodeward_lab::Host;
pub use nodeward_lab::kernel::{Kernel, VF_DRIVER as NET, pf_address};
pub use nodeward_lab::manifests::*;

pub use crate::support::*;

pub const VFIO: &str = "vfio-pci";
const FLAGS: &str = "--enforce=sriov,drain --disable=cidr,labels";
const PLUGIN_PODS: &str = "/api/v1/namespaces/nodeward-system/pods";

/// Runs a test on a cluster with one pool, `all`, of one slot.
pub fn sriov_scenario(pool_spec: Value, test: impl AsyncFnOnce(&Lab)) {
    upstream_scenario(async |lab| {
        lab.allow_cordons(1);
        lab.api.create_all([pool("all", pool_spec), service_account("default")]).await;
        test(lab).await;
    });
}

pub async fn configuring(lab: &Lab) -> Controller {
    lab.controller(&format!("{FLAGS} {QUICK}")).await
}

async fn host(lab: &Lab, name: &str) -> Host {
    Host::join(lab, node(name), Kernel::new(2)).await
}

/// The policy `fast`, for all of eth0.
async fn want(lab: &Lab, vfs: u32) {
    lab.api.apply(sriov_policy("fast", "eth0", vfs, json!({}))).await;
}

pub fn vfio() -> Value {
    json!({"deviceType": VFIO})
}

pub async fn delete_policy(lab: &Lab, name: &str) {
    lab.api.delete(&format!("{SRIOV_POLICIES}/{name}")).await;
}

/// Waits until the pool's rollout of the policies as they are now has this phase.
async fn rollout_is(lab: &Lab, phase: &str) -> Value {
    let target = lab.nodeward(["plan", "-o", "json"]).planned().json()["sriov"]["target"].take();
    until_some(&format!("the rollout of {target} is {phase}"), async || {
        let rollout = lab.api.get(&format!("{POOLS}/all")).await["status"]["rollout"].take();
        let is_over = rollout["current"] == rollout["target"] || phase != "Complete";
        (rollout["phase"] == phase && is_over && (target.is_null() || rollout["target"] == target))
            .then_some(rollout)
    })
    .await
}

async fn policy_event(lab: &Lab, policy: &str, reason: &str) -> String {
    lab.event(&format!("SriovNetworkNodePolicy/{policy}"), reason).await
}

async fn fails_with(host: &Host, cause: &str) -> String {
    let says = |state: &Value| {
        state["status"]["lastSyncError"].as_str().is_some_and(|it| it.contains(cause))
    };
    let state = host.reports(&format!("it failed with {cause:?}"), says).await;
    assert_eq!(state["status"]["syncStatus"], "Failed");
    state["status"]["lastSyncError"].as_str().unwrap().into()
}

fn changes(host: &Host) -> Vec<String> {
    host.kernel.with(|it| it.changes.clone())
}

/// Each resource in the device plugin's file, with its VFs.
fn offered(host: &Host) -> Vec<String> {
    let config: Value =
        serde_json::from_str(&host.kernel.file(Host::PLUGIN_CONFIG).unwrap_or("{}".into()))
            .unwrap();
    let resources = config["resourceList"].as_array().into_iter().flatten();
    let each = resources.flat_map(|it| {
        it["selectors"].as_array().unwrap().iter().map(move |selector| (it, selector))
    });
    each.map(|(it, selector)| {
        format!(
            "{} {}",
            it["resourceName"].as_str().unwrap(),
            &selector["rootDevices"][0].as_str().unwrap()[5..]
        )
    })
    .collect()
}

/// By all agents. Each looks for the plugin's pod, whether or not there is one.
fn plugin_restarts(lab: &Lab) -> usize {
    lab.proxy.seen(|request| request.lists(PLUGIN_PODS)).len()
}

/// Holds the host's calls that have this text, and waits for one.
async fn hang_at(host: &Host, text: &str, trigger: impl Future<Output = ()>) {
    host.kernel.with(|it| it.hangs.push(text.into()));
    trigger.await;
    until(&format!("a call with {text:?} hangs"), async || host.kernel.with(|it| it.hanging > 0))
        .await;
}

fn resume(host: &Host) {
    host.kernel.with(|it| it.hangs.clear());
}

fn holding_vfs(mut pod_spec: Value, containers: &str) -> Value {
    pod_spec[containers] = json!([{"name": "vf", "image": "example.com/app", "resources": {"limits": {"openshift.io/fast": "1"}}}]);
    pod_spec
}
