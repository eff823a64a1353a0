//! *drained* and *once*: a run's pod works only on a node that is cordoned and empty, and no attempt starts twice.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::timeline::Timeline;
use super::{name, revision, text};

#[derive(Default)]
pub(super) struct Work {
    /// Whether each node is cordoned. None while it is deleted.
    cordoned: Timeline<Option<bool>>,
    /// The pods that have been bound, except those of DaemonSets, by UID.
    stays: HashMap<String, Stay>,
}

/// The revisions between which a pod was on a node.
struct Stay {
    name: String,
    node: String,
    is_work: bool,
    from: u64,
    to: u64,
}

impl Work {
    pub fn node(&mut self, node: &Value, is_deleted: bool) {
        let is_cordoned = (!is_deleted).then(|| node["spec"]["unschedulable"] == true);
        self.cordoned.record(&name(node), revision(node), is_cordoned);
    }

    pub fn pod(&mut self, pod: &Value, is_deleted: bool) {
        let (meta, node) = (&pod["metadata"], text(&pod["spec"]["nodeName"]));
        if node.is_empty() || meta["ownerReferences"][0]["kind"] == "DaemonSet" {
            return;
        }
        let is_work = meta["labels"].get("nodeward.io/run").is_some();
        let new = Stay { name: name(pod), node, is_work, from: revision(pod), to: u64::MAX };
        let stay = self.stays.entry(text(&meta["uid"])).or_insert(new);
        let has_ended = ["Succeeded", "Failed"].iter().any(|it| pod["status"]["phase"] == *it);
        // A release by force deletes the work, and does not wait for a kubelet that may be gone.
        if is_deleted || has_ended || (is_work && meta["deletionTimestamp"].is_string()) {
            stay.to = stay.to.min(revision(pod));
        }
    }

    /// Returns every violation so far. Both watches must have caught up.
    pub fn violations(&self) -> Vec<String> {
        let (mut names, mut found) = (HashSet::new(), Vec::new());
        for Stay { name, node, from, to, .. } in self.stays.values().filter(|it| it.is_work) {
            let became = |state| self.cordoned.entered(node, state, *from, *to);
            let is_there = |it: &&Stay| it.node == *node && it.from < *from && *from < it.to;
            if self.cordoned.at(node, *from) == Some(Some(false)) {
                found.push(format!("drained: {name} started on {node}, which was not cordoned"));
            } else if became(Some(false)) && !became(None) {
                found.push(format!("drained: {node} was given back while {name} was at work"));
            }
            let others = self.stays.values().filter(is_there);
            found.extend(others.map(|it| format!("drained: {name} started beside {}", it.name)));
            // A pod is named after its attempt.
            if !names.insert(name) {
                found.push(format!("once: {name} was started twice"));
            }
        }
        found
    }
}
