//! *exclusive*: whoever wants a node to itself has it alone, and cordoned, for as long as it is told so.

use std::collections::HashMap;

use serde_json::Value;

use super::timeline::Timeline;
use super::{condition, name, revision, text};
use crate::sriov_daemon::CURRENT;

#[derive(Default)]
pub(super) struct Turns {
    /// Whether each node is schedulable, or None once it is deleted.
    schedulable: Timeline<Option<bool>>,
    /// The turns that have not ended, by the UID of their object.
    open: HashMap<String, Turn>,
    ended: Vec<Turn>,
}

/// The revisions between which an object said that its node was ready for it.
struct Turn {
    holder: String,
    node: String,
    from: u64,
    to: u64,
}

/// Returns the node that the object has to itself, if it has one.
pub(crate) fn node_of(object: &Value) -> Option<String> {
    let (meta, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
    let is_any_of = |value: &Value, all: &[&str]| all.iter().any(|it| value == it);
    let is_live = meta["deletionTimestamp"].is_null();
    let has_node = match (object["kind"].as_str()?, spec["requestorID"].is_string()) {
        ("SriovNetworkNodeState", _) => {
            return (meta["annotations"][CURRENT] == "DrainComplete").then(|| name(object));
        }
        ("NodeMaintenance", true) => {
            is_any_of(&condition(object, "Ready")["reason"], &["Ready", "RequestorFailed"])
        }
        ("NodeMaintenance", false) => is_live && status["phase"] == "Succeeded",
        ("DrainRequest", _) => is_live && spec["exclusive"] == true && status["phase"] == "Drained",
        _ => {
            is_live
                && meta["labels"]["nodeward.io/run"].is_string()
                && is_any_of(&status["phase"], &["Pending", "Running"])
        }
    };
    spec["nodeName"].as_str().filter(|_| has_node).map(Into::into)
}

impl Turns {
    pub fn node(&mut self, node: &Value, is_deleted: bool) {
        self.schedulable.record(
            &name(node),
            revision(node),
            (!is_deleted).then(|| node["spec"]["unschedulable"] != true),
        );
    }

    pub fn object(&mut self, object: &Value, is_deleted: bool) {
        let (uid, now) = (text(&object["metadata"]["uid"]), revision(object));
        if let Some(node) = node_of(object).filter(|_| !is_deleted) {
            let holder = format!("{} {}", text(&object["apiVersion"]), name(object));
            self.open.entry(uid).or_insert(Turn { holder, node, from: now, to: u64::MAX });
        } else {
            self.ended.extend(self.open.remove(&uid).map(|turn| Turn { to: now, ..turn }));
        }
    }

    /// Returns every violation so far. All watches must have caught up.
    pub fn violations(&self) -> Vec<String> {
        let (all, mut found) = (|| self.open.values().chain(&self.ended), Vec::new());
        for Turn { holder, node, from, to } in all() {
            let became = |state| self.schedulable.entered(node, state, *from, *to);
            // A Node that joins under a deleted one's name is another node.
            if self.schedulable.at(node, *from) == Some(Some(true))
                || (became(Some(true)) && !became(None))
            {
                found.push(format!("exclusive: {node} was in service while {holder} had it"));
            }
            let others = all().filter(|it| it.node == *node && it.from < *from && *from < it.to);
            found
                .extend(others.map(|it| {
                    format!("exclusive: {holder} got {node} while {} had it", it.holder)
                }));
        }
        found
    }
}
