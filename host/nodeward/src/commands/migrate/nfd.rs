//! NFD's flags and configuration, as the values of the `labels` job and of discovery.

use anyhow::{Context, Result};
use nodeward_agent::DiscoveryConfig;
use nodeward_jobs::labels::NfdConfig;
use serde_json::{Map, Value, json};

use super::migration::Migration;
use super::workload::{Workload, running, split, text};
use crate::files;

/// The flags that affect only how NFD itself runs, and so need no counterpart.
const INTERNAL: [&str; 12] = [
    "config",
    "crd-controller",
    "enable-leader-election",
    "enable-nodefeature-api",
    "grpc-health",
    "kubeconfig",
    "metrics",
    "nfd-api-parallelism",
    "no-owner-refs",
    "port",
    "resync-period",
    "v",
];

/// The distinct configurations that have been found for the master and for the worker.
#[derive(Default)]
struct Configs {
    master: Vec<Value>,
    worker: Vec<Value>,
    /// The places of custom rules that are in files of their own.
    rule_files: Vec<String>,
}

pub fn add(objects: &[Value], migration: &mut Migration) -> Result<()> {
    let (masters, workers) = (running(objects, "nfd-master"), running(objects, "nfd-worker"));
    let mut configs = Configs::default();
    objects.iter().try_for_each(|object| configs.find_in(object))?;
    let programs = Vec::from_iter(masters.iter().chain(&workers));
    if programs.is_empty() && configs.master.is_empty() && configs.worker.is_empty() {
        return Ok(());
    }
    migration.found.extend(programs.iter().map(|it| format!("NFD, as {it}")));
    migration.found.extend(programs.is_empty().then(|| "NFD's configuration".into()));
    for (program, count) in [
        ("nfd-master", configs.master.len().max(masters.len())),
        ("nfd-worker", configs.worker.len().max(workers.len())),
    ] {
        if count > 1 {
            migration.lacks(
                program,
                format_args!(
                    "there are {count} instances or configurations, and only the first is used"
                ),
            );
        }
    }
    for (programs, all) in [(&masters, &configs.master), (&workers, &configs.worker)] {
        if let (Some(program), []) = (programs.first(), &all[..]) {
            migration.lacks(program, "its configuration file was not found; if it has one, copy it into the values, or labels will go");
        }
    }
    configs.rule_files.iter().for_each(|place| {
        migration.lacks(place, "add its rules to sources.custom in agent.discoveryConfig")
    });

    let [mut master, mut worker] =
        [configs.master, configs.worker].map(|all| all.into_iter().next().unwrap_or(json!({})));
    masters.iter().take(1).try_for_each(|it| add_flags(it, None, &mut master, migration))?;
    workers
        .iter()
        .take(1)
        .try_for_each(|it| add_flags(it, Some("core"), &mut worker, migration))?;
    if let Err(error) = NfdConfig::parse(&master.to_string()) {
        migration.lacks("nfd-master's configuration", error);
    }
    match DiscoveryConfig::new(worker.clone()) {
        Ok(config) => {
            config.warnings.iter().for_each(|it| migration.lacks("nfd-worker's configuration", it))
        }
        Err(error) => migration.lacks("nfd-worker's configuration", error),
    }
    migration.set("jobs.labels", "observe");
    migration.set("agent.enabled", true);
    for (path, config) in [("labels.config", master), ("agent.discoveryConfig", worker)]
        .into_iter()
        .filter(|it| it.1 != json!({}))
    {
        migration.set(path, config);
    }
    match workers.first().or(masters.first()) {
        Some(program) => migration.set("labels.nfdNamespace", program.namespace),
        None => migration.lacks("NFD", "set labels.nfdNamespace to the namespace that it runs in"),
    }
    migration.stop(
        "Stop nfd-master. Do not uninstall NFD's chart, whose hook would remove every label.",
        &masters,
    );
    migration.upgrade("Let nodeward write the labels.", "jobs.labels=enforce");
    migration.stop(
        "Stop nfd-worker. Its NodeFeatures stay for as long as its DaemonSet does.",
        &workers,
    );
    migration.upgrade("Let the agents publish the features.", "agent.discovery=true");
    Ok(())
}

/// Lays a program's flags over its configuration. The worker's settings are in a `section` of that.
fn add_flags(
    program: &Workload,
    section: Option<&str>,
    config: &mut Value,
    migration: &mut Migration,
) -> Result<()> {
    let flags = program.flags();
    for (_, options) in flags.iter().filter(|it| it.0 == "options") {
        merge(config, files::settings(options).with_context(|| format!("{program}: -options"))?);
    }
    for (name, value) in flags {
        let list = || Value::from_iter(split(&value));
        let setting = match &*name {
            "extra-label-ns" => json!({"extraLabelNs": list()}),
            "deny-label-ns" => json!({"denyLabelNs": list()}),
            "enable-taints" => json!({"enableTaints": value == "true"}),
            "no-publish" => json!({"noPublish": value == "true"}),
            "label-whitelist" => json!({"labelWhiteList": value}),
            "feature-sources" => json!({"featureSources": list()}),
            "label-sources" => json!({"labelSources": list()}),
            other => {
                match other {
                    "instance" => {
                        migration.push("controller.extraArgs", format!("--instance={value}"))
                    }
                    "feature-gates"
                        if value.contains("DisableAutoPrefix=true") && section.is_none() =>
                    {
                        migration
                            .push("controller.extraArgs", "--feature-gates=DisableAutoPrefix=true")
                    }
                    _ if INTERNAL.contains(&other)
                        || ["options", "feature-gates"].contains(&other) => {}
                    _ => migration.lacks(program, format_args!("-{name}")),
                }
                continue;
            }
        };
        merge(config, section.map_or(setting.clone(), |section| json!({section: setting})));
    }
    Ok(())
}

fn merge(base: &mut Value, more: Value) {
    match (base, more) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(more)) => more
            .into_iter()
            .for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value)),
        (base, more) => *base = more,
    }
}

fn add_distinct(all: &mut Vec<Value>, config: Value) {
    let config = if config.is_null() { json!({}) } else { config };
    if config != json!({}) {
        all.retain(|other| *other != json!({}));
    }
    if all.is_empty() || (config != json!({}) && !all.contains(&config)) {
        all.push(config);
    }
}

impl Configs {
    fn find_in(&mut self, object: &Value) -> Result<()> {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let parse = |field: &str, value: &Value| {
            files::settings(text(value)).with_context(|| format!("{kind} {name}: {field}"))
        };
        let is_set = |key| object.get(key).is_some();
        match kind {
            "ConfigMap" => {
                for (key, file) in object["data"].as_object().into_iter().flatten() {
                    if key.starts_with("nfd-master") {
                        add_distinct(&mut self.master, parse(key, file)?);
                    } else if key.starts_with("nfd-worker") {
                        add_distinct(&mut self.worker, parse(key, file)?);
                    } else if parse(key, file).is_ok_and(|it| {
                        it[0]["matchFeatures"].is_array() || it[0]["matchAny"].is_array()
                    }) {
                        self.rule_files.push(format!("ConfigMap {name}"));
                    }
                }
            }
            "NodeFeatureDiscovery" => {
                let spec = &object["spec"];
                add_distinct(
                    &mut self.worker,
                    parse("workerConfig", &spec["workerConfig"]["configData"])?,
                );
                add_distinct(&mut self.master, master_settings(spec));
                if !parse("customConfig", &spec["customConfig"]["configData"])?.is_null() {
                    self.rule_files.push(format!("{kind} {name}: customConfig"));
                }
            }
            "" if is_set("core") || is_set("sources") => {
                add_distinct(&mut self.worker, object.clone())
            }
            "" if *object != json!({}) && NfdConfig::parse(&object.to_string()).is_ok() => {
                add_distinct(&mut self.master, object.clone())
            }
            "" => self.find_in_values(object),
            "HelmRelease" => self.find_in_values(&object["spec"]["values"]),
            _ => {}
        }
        Ok(())
    }

    /// Reads the values of NFD's chart, or of a chart that includes it.
    fn find_in_values(&mut self, values: &Value) {
        for own in [values, &values["node-feature-discovery"], &values["nfd"]] {
            let worker = &own["worker"]["config"];
            let is_nfd = own["master"].is_object() && own["gc"].is_object()
                || worker["core"].is_object()
                || worker["sources"].is_object();
            if is_nfd {
                let mut master = master_settings(&own["master"]);
                merge(&mut master, own["master"]["config"].clone());
                add_distinct(&mut self.master, master);
                add_distinct(&mut self.worker, worker.clone());
            }
        }
    }
}

/// Returns the settings of nfd-master that its chart and its operator take outside the configuration file.
fn master_settings(fields: &Value) -> Value {
    let keys = ["enableTaints", "extraLabelNs", "denyLabelNs", "labelWhiteList"];
    let is_set = |value: &Value| ![Value::Null, json!(false), json!([]), json!("")].contains(value);
    Map::from_iter(
        keys.into_iter()
            .filter(|key| is_set(&fields[key]))
            .map(|key| (key.into(), fields[key].clone())),
    )
    .into()
}
