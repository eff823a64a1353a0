//! *fit*: a node that nodeward took out counts against the budget until it works again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::timeline::Timeline;
use super::{condition, name, revision, text};

/// The DaemonSet that has a pod on each node.
pub(crate) const CNI: &str = "cni";

/// The nodes with this label are in a pool of their own.
pub(crate) const OTHER_POOL: &str = "example.com/careful";

pub(super) struct Fit {
    budget: usize,
    /// The nodes that bear a slot, each with the revision at which it was cordoned.
    out: BTreeMap<String, u64>,
    /// The nodes that were given back with their network down, until it is up.
    still_broken: BTreeSet<String>,
    /// Whether each node's pod of the DaemonSet is Ready. None while it has no running pod.
    pods: Timeline<Option<bool>>,
    /// Those that wait for the watch of pods to catch up.
    releases: Vec<Release>,
}

struct Release {
    node: String,
    cordoned: u64,
    released: u64,
}

impl Fit {
    pub fn new(budget: usize) -> Self {
        let (out, still_broken, pods, releases) = Default::default();
        Self { budget, out, still_broken, pods, releases }
    }

    pub fn node(&mut self, node: &Value, is_deleted: bool) -> Option<String> {
        let (name, meta) = (name(node), &node["metadata"]);
        let has_slot = meta["annotations"].get("nodeward.io/drain-slot").is_some();
        let is_broken = condition(node, "NetworkUnavailable")["status"] == "True";
        if is_deleted || !is_broken {
            self.still_broken.remove(&name);
        }
        if is_deleted || meta["labels"].get(OTHER_POOL).is_some() {
            self.out.remove(&name);
        } else if has_slot && !self.out.contains_key(&name) {
            self.out.insert(name.clone(), revision(node));
            let counted: BTreeSet<_> = self.out.keys().chain(&self.still_broken).collect();
            if counted.len() > self.budget {
                return Some(format!("fit: with {name}, {counted:?} were out or still broken"));
            }
        } else if !has_slot && let Some(cordoned) = self.out.remove(&name) {
            self.releases.push(Release { node: name.clone(), cordoned, released: revision(node) });
            if is_broken {
                self.still_broken.insert(name.clone());
                return Some(format!("fit: {name} was given back with NetworkUnavailable"));
            }
        }
        None
    }

    pub fn pod(&mut self, pod: &Value, is_deleted: bool) {
        if pod["metadata"]["labels"]["app"] == CNI {
            let is_running = !is_deleted && pod["status"]["phase"] == "Running";
            let is_ready = is_running.then(|| condition(pod, "Ready")["status"] == "True");
            self.pods.record(&text(&pod["spec"]["nodeName"]), revision(pod), is_ready);
        }
        self.pods.complete_to = self.pods.complete_to.max(revision(pod));
    }

    /// Judges the releases up to which every pod has been seen, or all of them if the watches have caught up.
    pub fn judge(&mut self, has_caught_up: bool) -> Vec<String> {
        let pods = &self.pods;
        let due =
            self.releases.extract_if(.., |it| has_caught_up || it.released <= pods.complete_to);
        let broken = due.filter(|Release { node, cordoned, released }| {
            pods.at(node, *cordoned) == Some(Some(true))
                && pods.at(node, *released) == Some(Some(false))
        });
        broken
            .map(|it| format!("fit: {} was given back while its {CNI} pod was not Ready", it.node))
            .collect()
    }
}
