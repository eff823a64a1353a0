//! *drained* and *once*: a run's pod works only on a node that is cordoned and empty, and no attempt starts twice.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::timeline::Timeline;
use super::{condition, name, revision, text};

#[derive(Default)]
pub(super) struct Work {
    /// Whether each node is cordoned. None while it is deleted.
    cordoned: Timeline<Option<bool>>,
    /// Whether each node is Ready.
    ready: Timeline<bool>,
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
    /// The revision at which its deletion began.
    terminating_from: Option<u64>,
}

impl Work {
    pub fn node(&mut self, node: &Value, is_deleted: bool) {
        let is_cordoned = (!is_deleted).then(|| node["spec"]["unschedulable"] == true);
        self.cordoned.record(&name(node), revision(node), is_cordoned);
        self.ready.record(
            &name(node),
            revision(node),
            condition(node, "Ready")["status"] == "True",
        );
    }

    pub fn pod(&mut self, pod: &Value, is_deleted: bool) {
        let (meta, node) = (&pod["metadata"], text(&pod["spec"]["nodeName"]));
        if node.is_empty() || meta["ownerReferences"][0]["kind"] == "DaemonSet" {
            return;
        }
        let is_work = meta["labels"].get("nodeward.io/run").is_some();
        let new = Stay {
            name: name(pod),
            node,
            is_work,
            from: revision(pod),
            to: u64::MAX,
            terminating_from: None,
        };
        let stay = self.stays.entry(text(&meta["uid"])).or_insert(new);
        if meta["deletionTimestamp"].is_string() {
            stay.terminating_from.get_or_insert(revision(pod));
        }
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
            let others =
                self.stays.values().filter(is_there).filter(|it| !self.may_be_left(it, *from));
            found.extend(others.map(|it| format!("drained: {name} started beside {}", it.name)));
            // A pod is named after its attempt.
            if !names.insert(name) {
                found.push(format!("once: {name} was started twice"));
            }
        }
        found
    }

    /// Whether a drain may have stopped waiting for this pod by the given revision. It does so for a
    /// pod that is terminating on a node that is not Ready, since no kubelet will finish the deletion.
    fn may_be_left(&self, stay: &Stay, by: u64) -> bool {
        stay.terminating_from.filter(|since| *since < by).is_some_and(|since| {
            self.ready.at(&stay.node, since) == Some(false)
                || self.ready.entered(&stay.node, false, since, by)
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn work_may_start_beside_a_pod_only_if_that_is_terminating_on_a_node_that_is_not_ready() {
        for (ready, deleted, is_allowed) in
            [("False", Some("now"), true), ("False", None, false), ("True", Some("now"), false)]
        {
            let mut work = Work::default();
            let node = json!({
                "metadata": {"name": "a", "resourceVersion": "1"},
                "spec": {"unschedulable": true},
                "status": {"conditions": [{"type": "Ready", "status": ready}]},
            });
            work.node(&node, false);
            for metadata in [
                json!({"uid": "web", "resourceVersion": "2", "deletionTimestamp": deleted}),
                json!({"uid": "work", "resourceVersion": "3", "labels": {"nodeward.io/run": "r"}}),
            ] {
                work.pod(&json!({"metadata": metadata, "spec": {"nodeName": "a"}}), false);
            }
            assert_eq!(work.violations().is_empty(), is_allowed, "{ready}, {deleted:?}");
        }
    }
}
