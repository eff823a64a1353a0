//! The Helm chart in `deploy/`, from which every role in the lab comes.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::{Ran, assets, checkout};

pub const NAMESPACE: &str = "nodeward-system";

pub fn folder() -> PathBuf {
    checkout().join("deploy/chart")
}

/// `helm template`, which needs no cluster.
pub fn template(values: &Value) -> Ran {
    let mut helm = Command::new(assets::program("helm").expect("helm can be fetched"));
    helm.args(["template", "nodeward", "--namespace", NAMESPACE, "--values=-", "--kube-version"]);
    Ran::new(helm.arg(assets::KUBERNETES_VERSION).arg(folder()), values.to_string().as_bytes())
}

pub fn objects(values: &Value) -> Vec<Value> {
    static RENDERED: Mutex<BTreeMap<String, Vec<Value>>> = Mutex::new(BTreeMap::new());
    let known = RENDERED.lock().unwrap().get(&values.to_string()).cloned();
    known.unwrap_or_else(|| {
        let objects: Vec<_> =
            serde_saphyr::from_multiple(&template(values).ok()).expect("it is YAML");
        RENDERED.lock().unwrap().insert(values.to_string(), objects.clone());
        objects
    })
}

/// No job, and an agent with all that it can do.
pub(crate) fn least_values() -> Value {
    let roles = include_str!("../../../deploy/chart/files/jobs.yaml");
    let roles: BTreeMap<String, Value> = serde_saphyr::from_str(roles).expect("it is YAML");
    let jobs = Value::from_iter(roles.into_keys().map(|job| (job, "disabled")));
    json!({"jobs": jobs, "agent": {"enabled": true, "discovery": true}, "sandbox": {"allowReads": []}})
}

/// Raises `values` to those with which the chart would run a controller with these flags.
pub(crate) fn allow_for(values: &mut Value, flags: &str) {
    let flag = |name: &str| {
        flags
            .split_whitespace()
            .filter_map(|it| it.strip_prefix(name)?.strip_prefix('='))
            .collect::<Vec<_>>()
    };
    for (job, mode) in values["jobs"].as_object_mut().into_iter().flatten() {
        let names = |name| {
            flag(name).iter().flat_map(|list| list.split(',')).any(|it| it == job || it == "all")
        };
        if !names("--disable") && *mode != "enforce" {
            *mode = if names("--enforce") { "enforce" } else { "observe" }.into();
        }
    }
    for tool in flag("--serve").iter().flat_map(|list| list.split(',')) {
        // The chart refuses this pair, so a test that wants it must grant the role itself.
        if tool == "sriov-operator" && values["jobs"]["sriov"] == "enforce" {
            continue;
        }
        let served = values["drain"]["serve"].as_array().into_iter().flatten();
        let others = served.filter_map(Value::as_str).filter(|it| *it != tool);
        values["drain"]["serve"] = others.chain([tool]).collect();
    }
    for (name, section, key) in [
        ("--nfd-namespace", "labels", "nfdNamespace"),
        ("--sriov-namespace", "sriov", "namespace"),
        ("--run-namespace", "run", "namespace"),
    ] {
        flag(name).iter().for_each(|namespace| values[section][key] = (*namespace).into());
    }
}
