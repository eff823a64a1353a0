//! *meant*: what is merely absent takes nothing away, unless the chaos run has approved of that.

use std::collections::HashSet;

use ipnet::IpNet;
use serde_json::Value;

use super::{name, pod_cidrs, text};

/// A workload selects on this label.
pub(crate) const USED_LABEL: &str = "example.com/used";

/// The pods with this label must never be evicted.
pub(crate) const PROTECTED: &str = "example.com/protected";

/// The ClusterCIDR that selects the nodes with the label [`WORKER`].
pub(crate) const WORKER_RANGE: &str = "10.1.0.0/16";
pub(crate) const WORKER: &str = "example.com/worker";

/// What a node can lose when an input is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Loss {
    Label,
    Vfs,
    Range,
}

/// Each absence in a chaos run concerns the whole fleet, so the first node that loses something shows a wide change.
#[derive(Default)]
pub(super) struct Meant {
    /// Each approval lets each node suffer its loss once.
    approved: HashSet<(Loss, String)>,
    /// The UIDs of the Nodes that have the label, of those that lack CIDRs, and of the NodeStates whose VFs have been made.
    carriers: HashSet<String>,
    without_cidrs: HashSet<String>,
    with_vfs: HashSet<String>,
    /// How many nodes had the label when it was last on the rise. To take it from a single one is not wide.
    most_carriers: usize,
    /// The same for VFs. Only one node has them while it tries a policy after an approved removal.
    most_with_vfs: usize,
}

impl Meant {
    pub fn approve(&mut self, loss: Loss, nodes: impl IntoIterator<Item = String>) {
        self.approved.extend(nodes.into_iter().map(|node| (loss, node)));
    }

    pub fn node(&mut self, node: &Value, is_deleted: bool) -> Option<String> {
        let (uid, labels) = (text(&node["metadata"]["uid"]), &node["metadata"]["labels"]);
        let mut loss = None;
        if labels.get(USED_LABEL).is_some() && !is_deleted {
            if self.carriers.insert(uid.clone()) {
                self.most_carriers = self.carriers.len();
            }
        } else if self.carriers.remove(&uid) && !is_deleted && self.most_carriers > 1 {
            loss = self.unless_approved(
                Loss::Label,
                node,
                "lost the label that a workload selects on",
            );
        }

        let range: IpNet = WORKER_RANGE.parse().expect("it is a CIDR");
        match pod_cidrs(node).first().and_then(|cidr| cidr.parse::<IpNet>().ok()) {
            None => _ = self.without_cidrs.insert(uid),
            // If the node comes back, it may have its block again, or find its range still retired.
            Some(cidr) if is_deleted && !range.contains(&cidr) => {
                self.approve(Loss::Range, [name(node)]);
            }
            Some(cidr) => {
                let is_new = self.without_cidrs.remove(&uid);
                if is_new && labels.get(WORKER).is_some() && !range.contains(&cidr) {
                    let what = format!("got {cidr}, which is outside its ClusterCIDR");
                    loss = loss.or(self.unless_approved(Loss::Range, node, &what));
                }
            }
        }
        loss
    }

    pub fn node_state(&mut self, state: &Value, is_deleted: bool) -> Option<String> {
        let (uid, spec, status) =
            (text(&state["metadata"]["uid"]), &state["spec"], &state["status"]);
        let mut interfaces = spec["interfaces"].as_array().into_iter().flatten();
        if !is_deleted && interfaces.any(|interface| interface["numVfs"].as_u64() > Some(0)) {
            let is_done = status["syncStatus"] == "Succeeded" && status["digest"] == spec["digest"];
            if is_done && self.with_vfs.insert(uid) {
                self.most_with_vfs = self.with_vfs.len();
            }
            return None;
        }
        if !self.with_vfs.remove(&uid) || is_deleted || self.most_with_vfs < 2 {
            return None;
        }
        self.unless_approved(Loss::Vfs, state, "was told to remove its VFs")
    }

    pub fn pod(pod: &Value, is_deleted: bool) -> Option<String> {
        let meta = &pod["metadata"];
        let is_going = is_deleted || meta["deletionTimestamp"].is_string();
        let is_protected = meta["labels"].get(PROTECTED).is_some();
        (is_protected && is_going)
            .then(|| format!("meant: the protected pod {} was evicted", name(pod)))
    }

    fn unless_approved(&mut self, loss: Loss, object: &Value, what: &str) -> Option<String> {
        let node = name(object);
        let is_approved = self.approved.remove(&(loss, node.clone()));
        (!is_approved).then(|| format!("meant: {node} {what}, and nobody approved"))
    }
}
