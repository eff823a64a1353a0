use std::path::{Path, PathBuf};
use std::process::Command;

pub use nodeward_lab::components::*;
pub use nodeward_lab::manifests::policy_config_map;
pub use nodeward_lab::paths::*;
use nodeward_lab::reuse::{self, Installed};
pub use nodeward_lab::{
    Controller, Fault, Lab, RETRY_AFTER, Ran, Seen, User, node, until, until_some,
};
pub use serde_json::{Value, json};

/// The program under test. `NODEWARD_PROGRAM` names another build, to see a new test fail on it.
pub fn program() -> PathBuf {
    std::env::var_os("NODEWARD_PROGRAM")
        .map_or(env!("CARGO_BIN_EXE_nodeward").into(), PathBuf::from)
}

pub const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/nodeward-system/deployments/nodeward";

/// Renews twice a second, and yet survives a busy machine.
pub const QUICK: &str = "--leader-elect-retry-period=500ms";

/// For tests that wait for a Lease to run out. With less, a busy machine would lose it unasked.
pub const SHORT_LEASE: &str = "--leader-elect-renew-deadline=6s --leader-elect-lease-duration=8s";

/// Runs a test on a cluster that has nodeward's roles and CRDs.
pub fn scenario(test: impl AsyncFnOnce(&Lab)) {
    reuse::run(&program(), Installed::OwnCrds, test);
}

/// The cluster also has the CRDs of the projects that nodeward replaces.
pub fn upstream_scenario(test: impl AsyncFnOnce(&Lab)) {
    reuse::run(&program(), Installed::AllCrds, test);
}

/// The cluster is new, and has nothing of nodeward's.
pub fn bare_scenario(test: impl AsyncFnOnce(&Lab)) {
    reuse::run(&program(), Installed::Nothing, test);
}

/// Starts a controller that enforces the `cidr` job.
pub async fn enforcing(lab: &Lab, flags: &str) -> Controller {
    lab.controller(&format!("--enforce=cidr --disable=labels,drain {QUICK} {flags}")).await
}

/// Upstream's own CRDs and samples, which are not in this repository. A test that reads them is
/// marked `#[ignore]`, and has `upstream_data` in its name, by which `cargo xtask test` knows it.
pub fn upstream_data() -> PathBuf {
    let data = nodeward_lab::checkout().join("../shared/data");
    assert!(data.is_dir(), "there is no {}", data.display());
    data
}

/// Picks a size by `NODEWARD_FULL_SCALE`. The full sizes take tens of minutes, and 9 GB for the API server.
pub fn sized(usual: usize, full: usize) -> usize {
    if nodeward_lab::is_full_scale() { full } else { usual }
}

/// Runs a command with no cluster.
pub fn offline(args: &str, input: impl AsRef<[u8]>) -> Ran {
    Ran::new(Command::new(program()).args(args.split_whitespace()), input.as_ref())
}

/// Runs one of the lab's programs as the administrator. The arguments are separated by spaces.
pub fn tool(lab: &Lab, name: &str, args: &str, input: &str) -> Ran {
    lab.run(&nodeward_lab::assets::program(name).unwrap(), args.split_whitespace(), input)
}

/// Asks `kubectl auth can-i` about one of the chart's service accounts.
pub fn may(lab: &Lab, account: &str, what: &str) -> bool {
    let args = format!("auth can-i {what} --as=system:serviceaccount:nodeward-system:{account}");
    let Ran { stdout, stderr, .. } = tool(lab, "kubectl", &args, "");
    assert!(stdout.starts_with("yes") || stdout.starts_with("no"), "{stdout}{stderr}");
    stdout.starts_with("yes")
}

/// Starts a program with the arguments that the chart's Deployment has.
pub async fn deployed(lab: &Lab, program: &Path) -> Controller {
    lab.start_controller(&mut deployed_command(lab, program).await).await
}

pub async fn deployed_command(lab: &Lab, program: &Path) -> Command {
    let args =
        lab.api.get(DEPLOYMENT).await["spec"]["template"]["spec"]["containers"][0]["args"].take();
    let args = args.as_array().unwrap().iter().map(|it| {
        it.as_str().unwrap().replace("[$(HOST_IP)]:9440", "[127.0.0.1]:0").replace("$$", "$")
    });
    let kubeconfig = lab.plane.kubeconfig_via(&lab.proxy.url, User::Nodeward);
    let mut command = Command::new(program);
    command.args(args).args([QUICK, "--kubeconfig"]).arg(kubeconfig);
    command
}

/// Creates a node, and waits for its CIDRs.
pub async fn join(lab: &Lab, node: impl Into<Value>) -> String {
    lab.served(lab.api.create(node).await["metadata"]["name"].as_str().unwrap()).await
}

pub async fn get_node(lab: &Lab, name: &str) -> Value {
    lab.api.get(&format!("{NODES}/{name}")).await
}

pub async fn delete_node(lab: &Lab, name: &str) {
    lab.api.delete(&format!("{NODES}/{name}")).await;
}

/// Waits until the controller has given up on a node for now, and returns why.
pub async fn waits(lab: &Lab, name: &str, reason: &str) -> String {
    let entry = |status: &Value| {
        let waiting = status["cidr"]["waiting"].as_array()?;
        let entry =
            waiting.iter().find(|entry| entry["name"] == name && entry["reason"] == reason)?;
        Some(entry["message"].as_str()?.to_owned())
    };
    let status =
        lab.status(&format!("{name} waits with {reason}"), |status| entry(status).is_some()).await;
    assert_eq!(lab.cidrs().await[name], "");
    entry(&status).unwrap()
}

/// The usage of a prefix, in a status or a plan.
pub fn usage<'a>(status: &'a Value, cidr: &str) -> &'a Value {
    let ranges = status["cidr"]["ranges"].as_array().into_iter().flatten();
    let mut families = ranges.flat_map(|range| range["families"].as_array().unwrap());
    families.find(|family| family["cidr"] == cidr).unwrap_or(&Value::Null)
}

/// Waits until the controller has seen a range.
pub async fn observed(lab: &Lab, cidr: &str) {
    lab.status(&format!("{cidr} is a range"), |status| !usage(status, cidr).is_null()).await;
}

pub fn condition<'a>(status: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

pub async fn condition_is(lab: &Lab, type_: &str, wanted: &str) -> Value {
    let what = format!("{type_} is {wanted}");
    condition(
        &lab.status(&what, |status| condition(status, type_)["status"] == wanted).await,
        type_,
    )
    .clone()
}

/// Waits until a condition of HostStatus is True and passes this check. After a slow start, a
/// condition can first be True for another reason.
pub async fn true_condition_passes(lab: &Lab, type_: &str, check: impl Fn(&Value) -> bool) {
    lab.status(&format!("{type_} is True for the expected reason"), |status| {
        let found = condition(status, type_);
        found["status"] == "True" && check(found)
    })
    .await;
}

/// The writes other than the Lease's, over this many renewals.
pub async fn writes_during(lab: &Lab, renewals: usize) -> Vec<Seen> {
    let writes = || lab.proxy.seen(|request| request.is_write() && !request.writes(LEASE));
    let before = writes().len();
    lab.renewals(renewals).await;
    writes().split_off(before)
}

/// Waits until nothing but the Lease has been written for eight renewals.
pub async fn goes_quiet(lab: &Lab) {
    until("only the Lease is written", async || writes_during(lab, 8).await.is_empty()).await;
}

/// Waits until the API server has answered every write to a Node that the proxy has held up.
pub async fn node_writes_land(lab: &Lab) {
    let unanswered = |request: &Seen| request.writes(NODES) && request.status.is_none();
    until("the late writes have landed", async || lab.proxy.seen(unanswered).is_empty()).await;
}

/// Patches the spec of the pool named `all`.
pub async fn edit_pool(lab: &Lab, spec: Value) {
    lab.api.patch(&format!("{POOLS}/all"), json!({"spec": spec})).await;
}

pub async fn no_slots(lab: &Lab) {
    until("no slot is held", async || lab.api.get(DRAIN_LEDGER).await["spec"]["slots"].is_null())
        .await;
}

/// Waits until the controller has removed every approval from HostStatus.
pub async fn no_approvals(lab: &Lab) {
    until("every approval is spent", async || {
        let approvals = lab.api.get(STATUS).await["spec"]["approvals"].take();
        approvals.as_object().is_none_or(|all| all.is_empty())
    })
    .await;
}

pub fn cluster_cidr(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "networking.x-k8s.io/v1", "kind": "ClusterCIDR", "metadata": {"name": name}, "spec": spec})
}

pub fn ipv4_range(name: &str, ipv4: &str) -> Value {
    cluster_cidr(name, json!({"ipv4": ipv4, "perNodeHostBits": 8}))
}

/// A selector that wants all of these labels.
pub fn having(keys: &[&str]) -> Value {
    let requirements: Vec<_> =
        keys.iter().map(|key| json!({"key": key, "operator": "Exists"})).collect();
    json!({"nodeSelectorTerms": [{"matchExpressions": requirements}]})
}

/// A `cidr` policy named `mine`.
pub fn policy(data: Value, wasm: Option<&[u8]>) -> Value {
    policy_config_map("cidr", "mine", data, wasm)
}

pub fn ranges_with(settings: &str) -> Value {
    policy(json!({"source": "builtin:ranges", "settings.yaml": settings}), None)
}

/// Waits until a command, such as `explain a`, succeeds and prints all these parts. The controller
/// writes each status separately and after it has acted, so a single look could come too early.
pub async fn eventually_prints(lab: &Lab, command: &str, parts: &[&str]) {
    until(&format!("`{command}` says {parts:?}"), async || {
        let ran = lab.nodeward(command.split(' '));
        ran.code == Some(0) && parts.iter().all(|part| ran.stdout.contains(part))
    })
    .await;
}

#[track_caller]
pub fn assert_says(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
