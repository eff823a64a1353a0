//! *drained* and *once*: a run's pod works only on a node that is cordoned and empty, and no attempt starts twice.

use std::collections::{HashMap, HashSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::timeline::Timeline;
use super::{condition, name, revision, text};

/// How overdue a pod's deletion must be before a drain may stop waiting for it.
const OVERDUE: SignedDuration = SignedDuration::from_mins(1);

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
    created: Option<Timestamp>,
    /// The revision at which its deletion began, and the time by which that was due to end.
    deletion: Option<(u64, Timestamp)>,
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
        let time = |field: &str| meta[field].as_str().and_then(|it| it.parse().ok());
        let new = Stay {
            name: name(pod),
            node,
            is_work,
            from: revision(pod),
            to: u64::MAX,
            created: time("creationTimestamp"),
            deletion: None,
        };
        let stay = self.stays.entry(text(&meta["uid"])).or_insert(new);
        if let Some(due) = time("deletionTimestamp") {
            stay.deletion = Some((stay.deletion.map_or(revision(pod), |(since, _)| since), due));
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
        for work in self.stays.values().filter(|it| it.is_work) {
            let Stay { name, node, from, to, .. } = work;
            let became = |state| self.cordoned.entered(node, state, *from, *to);
            let is_there = |it: &&Stay| it.node == *node && it.from < *from && *from < it.to;
            if self.cordoned.at(node, *from) == Some(Some(false)) {
                found.push(format!("drained: {name} started on {node}, which was not cordoned"));
            } else if became(Some(false)) && !became(None) {
                found.push(format!("drained: {node} was given back while {name} was at work"));
            }
            let others =
                self.stays.values().filter(is_there).filter(|it| !self.may_be_left(it, work));
            found.extend(others.map(|it| format!("drained: {name} started beside {}", it.name)));
            // A pod is named after its attempt.
            if !names.insert(name) {
                found.push(format!("once: {name} was started twice"));
            }
        }
        found
    }

    /// Whether a drain may have stopped waiting for this pod before the work began. It does so if the
    /// pod's deletion is overdue on a node that is not Ready, since no kubelet will finish it.
    fn may_be_left(&self, stay: &Stay, work: &Stay) -> bool {
        let Some((since, due)) = stay.deletion else { return false };
        let was_not_ready = self.ready.at(&stay.node, since) == Some(false)
            || self.ready.entered(&stay.node, false, since, work.from);
        since < work.from && was_not_ready && work.created >= Some(due + OVERDUE)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn work_may_start_beside_a_pod_only_if_its_deletion_is_overdue_on_a_node_that_is_not_ready() {
        let [overdue, recent] = ["2026-01-01T12:00:00Z", "2026-01-01T12:00:01Z"].map(Some);
        for (ready, due, is_allowed) in [
            ("False", overdue, true),
            ("False", recent, false),
            ("False", None, false),
            ("True", overdue, false),
        ] {
            let mut work = Work::default();
            let node = json!({
                "metadata": {"name": "a", "resourceVersion": "1"},
                "spec": {"unschedulable": true},
                "status": {"conditions": [{"type": "Ready", "status": ready}]},
            });
            work.node(&node, false);
            for metadata in [
                json!({"uid": "web", "resourceVersion": "2", "deletionTimestamp": due}),
                json!({
                    "uid": "work",
                    "resourceVersion": "3",
                    "creationTimestamp": "2026-01-01T12:01:00Z",
                    "labels": {"nodeward.io/run": "r"},
                }),
            ] {
                work.pod(&json!({"metadata": metadata, "spec": {"nodeName": "a"}}), false);
            }
            assert_eq!(work.violations().is_empty(), is_allowed, "{ready}, {due:?}");
        }
    }
}
