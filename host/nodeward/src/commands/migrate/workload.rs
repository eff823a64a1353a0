//! Finds a program among workloads, and reads its flags.

use std::fmt;
use std::path::Path;

use serde_json::Value;

/// The node selector with which the steps stop a DaemonSet. No node has this label.
pub const REPLACED: &str = "nodeward.io/replaced";

/// A DaemonSet, a Deployment or a static pod, with the container that runs a program.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
    is_stopped: bool,
    pub pod: &'a Value,
    pub container: &'a Value,
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Quotes a word for a shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into()
}

/// Splits a flag's value at its commas.
pub fn split(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim).filter(|it| !it.is_empty())
}

/// Returns the workloads that run this program. It is known by a container's name, its command or
/// its image.
pub fn running<'a>(objects: &'a [Value], program: &str) -> Vec<Workload<'a>> {
    let runs = |container: &&Value| {
        [&container["name"], &container["command"][0], &container["image"]].into_iter().any(
            |path| {
                let last = text(path).split('@').next().and_then(|it| it.rsplit('/').next());
                last.and_then(|it| it.split(':').next()) == Some(program)
            },
        )
    };
    let each = objects.iter().filter_map(Workload::first_of);
    each.filter_map(|it| {
        Some(Workload { container: items(&it.pod["containers"]).find(runs)?, ..it })
    })
    .collect()
}

impl<'a> Workload<'a> {
    /// Returns the object with its first container, if it is a workload.
    pub fn first_of(object: &'a Value) -> Option<Self> {
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let pod = match kind {
            "DaemonSet" | "Deployment" => &object["spec"]["template"]["spec"],
            "Pod" => &object["spec"],
            _ => return None,
        };
        let namespace = metadata["namespace"].as_str().unwrap_or("default");
        let is_stopped =
            object["spec"]["replicas"] == 0 || pod["nodeSelector"][REPLACED].is_string();
        Some(Self {
            is_stopped,
            kind,
            namespace,
            name: text(&metadata["name"]),
            pod,
            container: &pod["containers"][0],
        })
    }

    /// Returns each flag's name and value, in order. A flag with no value has `true`.
    pub fn flags(&self) -> Vec<(String, String)> {
        let words =
            items(&self.container["command"]).chain(items(&self.container["args"])).map(text);
        let (mut words, mut flags) = (words.peekable(), Vec::new());
        while let Some(word) = words.next() {
            let Some(flag) = word.strip_prefix('-').map(|it| it.trim_start_matches('-')) else {
                continue;
            };
            let (name, value) = flag.split_once('=').unwrap_or_else(|| {
                (flag, words.next_if(|it| !it.starts_with('-')).unwrap_or("true"))
            });
            flags.push((name.into(), value.into()));
        }
        flags
    }

    /// Returns the variables whose values are written out.
    pub fn variables(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        items(&self.container["env"]).filter_map(|it| it["name"].as_str().zip(it["value"].as_str()))
    }

    /// Returns the path on the host of a path in the container, if a hostPath volume puts it elsewhere.
    pub fn on_host(&self, path: &str) -> String {
        let mapped = items(&self.container["volumeMounts"]).find_map(|mount| {
            let rest = Path::new(path).strip_prefix(text(&mount["mountPath"])).ok()?;
            let volume = items(&self.pod["volumes"]).find(|it| it["name"] == mount["name"])?;
            Some(Path::new(volume["hostPath"]["path"].as_str()?).join(rest))
        });
        mapped.map_or(path.into(), |it| it.display().to_string())
    }
}

impl fmt::Display for Workload<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.is_stopped { " (already stopped)" } else { "" };
        write!(f, "{} {}/{}{state}", self.kind, self.namespace, self.name)
    }
}
