//! What `migrate` has worked out so far.

use serde::Serialize;
use serde_json::{Value, json};

use super::workload::{REPLACED, Workload, quoted};
use crate::server::VERSION;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Migration {
    pub found: Vec<String>,
    /// The chart's values, with which every job only observes.
    pub values: Value,
    pub no_counterpart: Vec<String>,
    pub steps: Vec<Step>,
    /// The chart's name and its flags, for a command of Helm's.
    #[serde(skip)]
    release: String,
}

#[derive(Serialize)]
pub struct Step {
    pub text: String,
    pub commands: Vec<String>,
}

impl Migration {
    pub fn new(namespace: &str) -> Self {
        let release = format!("nodeward nodeward-{VERSION}.tgz -n {namespace} --wait");
        let jobs = json!({"cidr": "disabled", "labels": "disabled", "drain": "observe", "sriov": "disabled"});
        let install = format!(
            "helm install {release} --create-namespace -f values.yaml --set image.repository=\"$REPOSITORY\""
        );
        let mut it = Self {
            found: Vec::new(),
            values: json!({"jobs": jobs}),
            no_counterpart: Vec::new(),
            steps: Vec::new(),
            release,
        };
        it.step("Install nodeward with these values. It only observes.", [install]);
        it.step(
            "Go on only when the plan shows no change that you do not want.",
            ["nodeward status --wait", "nodeward plan"].map(Into::into),
        );
        it
    }

    /// Returns the chart value at a path such as `agent.enabled`, and makes it if it is absent.
    pub fn value(&mut self, path: &str) -> &mut Value {
        path.split('.').fold(&mut self.values, |value, key| &mut value[key])
    }

    pub fn set(&mut self, path: &str, value: impl Into<Value>) {
        *self.value(path) = value.into();
    }

    /// Appends to a chart value that is a list.
    pub fn push(&mut self, path: &str, item: impl Into<Value>) {
        match self.value(path) {
            Value::Array(items) => items.push(item.into()),
            absent => *absent = json!([item.into()]),
        }
    }

    pub fn lacks(&mut self, subject: impl std::fmt::Display, what: impl std::fmt::Display) {
        self.no_counterpart.push(format!("{subject}: {what}"));
    }

    pub fn step(&mut self, text: &str, commands: impl IntoIterator<Item = String>) {
        self.steps.push(Step { text: text.into(), commands: commands.into_iter().collect() });
    }

    /// Adds a step that stops these workloads in a way that can be undone.
    pub fn stop(&mut self, text: &str, workloads: &[Workload]) {
        let command = |it: &Workload| {
            let [namespace, name] = [it.namespace, it.name].map(quoted);
            match it.kind {
                "DaemonSet" => format!(
                    r#"kubectl -n {namespace} patch daemonset {name} -p '{{"spec": {{"template": {{"spec": {{"nodeSelector": {{"{REPLACED}": "true"}}}}}}}}}}'"#
                ),
                _ => format!("kubectl -n {namespace} scale deployment {name} --replicas=0"),
            }
        };
        self.step(text, workloads.iter().filter(|it| it.kind != "Pod").map(command));
    }

    /// Adds a step that changes chart values, which are given as for `--set`.
    pub fn upgrade(&mut self, text: &str, settings: &str) {
        let upgrade =
            format!("helm upgrade {} --reset-then-reuse-values --set {settings}", self.release);
        self.step(text, [upgrade, "nodeward status --wait".into()]);
    }
}
