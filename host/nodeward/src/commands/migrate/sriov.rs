//! The SR-IOV operator's settings, as the values of the `sriov` job and as pools.

use nodeward_jobs::Job;
use nodeward_jobs::sriov::SriovJob;
use nodeward_jobs::sriov::planner::Policy;
use serde_json::Value;

use super::migration::Migration;
use super::workload::{Workload, items, running, text};

pub fn add(objects: &[Value], migration: &mut Migration) {
    let operators = running(objects, "sriov-network-operator");
    let own = Vec::from_iter(
        objects
            .iter()
            .filter(|it| text(&it["apiVersion"]).starts_with("sriovnetwork.openshift.io/")),
    );
    if operators.is_empty() && own.is_empty() {
        return;
    }
    migration.found.extend(operators.iter().map(|it| format!("the SR-IOV operator, as {it}")));
    migration.found.extend(operators.is_empty().then(|| "the SR-IOV operator's objects".into()));
    migration.set("jobs.sriov", "observe");
    migration.set("agent.enabled", true);
    // kured's pool, if there is one, is the only one with settings so far.
    let has_kured = migration.values["drain"]["defaultPool"]["spec"].is_object();
    migration.set("drain.defaultPool.spec.drain.force", true);
    let settings = own.iter().filter(|it| !text(&it["kind"]).ends_with("Network"));
    let namespace = operators
        .first()
        .map(|it| it.namespace)
        .or(settings.filter_map(|it| it["metadata"]["namespace"].as_str()).next());
    namespace.into_iter().for_each(|it| migration.set("sriov.namespace", it));
    let variable = |name| {
        operators.iter().flat_map(Workload::variables).find(|it| it.0 == name).map(|it| it.1)
    };
    for (path, name, what) in [
        (
            "sriov.resourcePrefix",
            "RESOURCE_PREFIX",
            "its resource prefix, unless that is openshift.io",
        ),
        ("devicePlugin.image", "SRIOV_DEVICE_PLUGIN_IMAGE", "the image of its device plugin"),
    ] {
        match variable(name) {
            Some(value) => migration.set(path, value),
            None => migration.lacks("the SR-IOV operator", format_args!("set {path} to {what}")),
        }
    }
    let base_pool = migration.value("drain.defaultPool.spec").clone();
    own.into_iter().for_each(|object| add_object(object, &base_pool, has_kured, migration));
    add_steps(objects, &operators, migration);
}

fn add_object(object: &Value, base_pool: &Value, has_kured: bool, migration: &mut Migration) {
    let (kind, name, spec) =
        (text(&object["kind"]), text(&object["metadata"]["name"]), &object["spec"]);
    let subject = format!("{kind} {name}");
    let carried: &[&str] = match kind {
        "SriovNetworkNodePolicy" => {
            if let Some(error) = Policy::read(name, spec).err().filter(|_| name != Policy::IGNORED)
            {
                migration.lacks(
                    subject,
                    format_args!("{error}; to keep the operator for this, use drain.serve"),
                );
            }
            return;
        }
        "SriovOperatorConfig" => &["logLevel"],
        "SriovNetworkPoolConfig" => {
            add_pool(name, spec, base_pool.clone(), has_kured, migration);
            if has_kured { &["nodeSelector"] } else { &["nodeSelector", "maxUnavailable"] }
        }
        _ => &[],
    };
    let unread = SriovJob::unread().iter().filter(|it| it.kind == kind);
    for why in unread.flat_map(|it| (it.why)(object, &Default::default(), "")) {
        if carried.iter().all(|field| !why.starts_with(&format!("{field} "))) {
            migration.lacks(&subject, why);
        }
    }
}

/// Adds the pool for a SriovNetworkPoolConfig, starting from the settings that all pools share. A
/// pool also limits reboots, so with kured its limit applies to all pools together.
fn add_pool(name: &str, spec: &Value, mut pool: Value, has_kured: bool, migration: &mut Migration) {
    if !text(&spec["ovsHardwareOffloadConfig"]["name"]).is_empty() {
        return;
    }
    match &spec["maxUnavailable"] {
        _ if has_kured => {
            migration.set("drain.clusterMaxParallel", pool["maxParallel"].as_u64().unwrap_or(1))
        }
        Value::Null => migration.lacks(
            format_args!("SriovNetworkPoolConfig {name}"),
            "it has no limit, and its pool takes one node at a time; raise maxParallel if you like",
        ),
        none if *none == 0 || *none == "0%" => pool["paused"] = true.into(),
        limit => pool["maxParallel"] = limit.clone(),
    }
    let selector = &spec["nodeSelector"];
    let is_narrowed = selector["matchLabels"].as_object().is_some_and(|it| !it.is_empty())
        || items(&selector["matchExpressions"]).count() > 0;
    if is_narrowed {
        pool["nodeSelector"] = selector.clone();
        migration.value("drain.pools")[if name == "default" { "sriov" } else { name }] = pool;
    } else {
        migration.set("drain.defaultPool.spec", pool);
    }
}

/// Adds the steps that replace the operator. Its device plugin is replaced too, because that reads
/// another file and waits for the config daemon.
fn add_steps(objects: &[Value], operators: &[Workload], migration: &mut Migration) {
    let daemons = running(objects, "sriov-network-config-daemon");
    migration.stop(
        "Stop the SR-IOV operator, and its config daemon while that has no node cordoned.",
        &[operators, &daemons].concat(),
    );
    let webhooks = "kubectl delete validatingwebhookconfiguration,mutatingwebhookconfiguration sriov-operator-webhook-config --ignore-not-found";
    migration.step("Remove its webhook. Keep its CRDs and its objects, and install the SR-IOV CNI plugin on new nodes yourself.", [webhooks.into()]);
    migration.upgrade(
        "Let the agents adopt the PFs. One that matches its policy needs no drain.",
        "jobs.sriov=enforce,jobs.drain=enforce",
    );
    let plugins = objects
        .iter()
        .filter(|it| it["kind"] == "DaemonSet" && it["metadata"]["name"] == "sriov-device-plugin");
    migration.stop("Stop the operator's device plugin. Until then, the agents warn that they cannot find its pod. Pods keep their VFs, and new ones wait until the next step.", &Vec::from_iter(plugins.filter_map(Workload::first_of)));
    migration.upgrade("Start the chart's device plugin, and check that each node's allocatable has its VFs again.", "devicePlugin.enabled=true");
}
