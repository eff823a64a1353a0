//! Other tools that ask for nodes, and the person who pauses them all.

use fastrand::Rng;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::world::{OPERATOR_NODE, World};
use crate::manifests::{maintenance_pause, medik8s_maintenance, nvidia_maintenance};
use crate::paths::{MEDIK8S, NVIDIA, PAUSES};
use crate::watcher::node_of;

/// No more objects of one tool wait at once, or a long run would only queue them.
const MOST_WAITING: usize = 2;

impl World<'_> {
    /// The chart does not serve the SR-IOV operator while the `sriov` job enforces, since both would
    /// configure a node. Here they have different nodes.
    pub async fn allow_serving_the_operator(&self) {
        let rbac = "rbac.authorization.k8s.io";
        let rule = json!({
            "apiGroups": ["sriovnetwork.openshift.io"],
            "resources": ["sriovnetworknodestates"],
            "verbs": ["list", "watch", "patch"],
        });
        let mut role =
            json!({"apiVersion": format!("{rbac}/v1"), "metadata": {"name": OPERATOR_NODE}});
        let mut binding = role.clone();
        (role["kind"], role["rules"]) = ("ClusterRole".into(), json!([rule]));
        binding["kind"] = "ClusterRoleBinding".into();
        binding["roleRef"] =
            json!({"apiGroup": rbac, "kind": "ClusterRole", "name": OPERATOR_NODE});
        binding["subjects"] = json!([{"kind": "User", "name": crate::roles::account("nodeward")}]);
        self.lab.api.create_all([role, binding]).await;
    }

    /// Returns what it did.
    pub async fn ask_as_a_tool(&self, random: &mut Rng) -> String {
        let api = &self.lab.api;
        let hosts = self.hosts.iter().map(|host| host.config.node.as_str());
        let node =
            random.choice(Vec::from_iter(hosts.chain([OPERATOR_NODE]))).expect("there is one");
        let name = format!("asked-{}", self.version);
        let (collection, object) = match random.u8(..7) {
            0 | 1 => (NVIDIA, nvidia_maintenance(&name, node, json!({"drainSpec": {}}))),
            2 | 3 => (MEDIK8S, medik8s_maintenance(&name, node)),
            4 | 5 => return self.ask_as_the_operator(random.bool()).await,
            _ => {
                let until = Timestamp::now() + SignedDuration::from_secs(random.i64(2..6));
                let spec = json!({"reason": "chaos", "until": format!("{until:.0}")});
                api.apply(maintenance_pause("chaos", spec)).await;
                return format!("everything is paused until {until}");
            }
        };
        if api.list(collection).await.len() >= MOST_WAITING {
            return format!("{collection} has enough waiting");
        }
        api.create(object).await;
        format!("{collection}/{name} asks for {node}")
    }

    async fn ask_as_the_operator(&self, is_reboot: bool) -> String {
        if !self.daemon.is_idle().await {
            return "the SR-IOV operator is still waiting".into();
        }
        let state = if is_reboot { "Reboot_Required" } else { "Drain_Required" };
        self.daemon.asks(state).await;
        format!("the SR-IOV operator says {state}")
    }

    /// Has each tool give back the node that it has been given.
    pub async fn tend_tools(&mut self) {
        let api = &self.lab.api;
        for object in [api.list(NVIDIA).await, api.list(MEDIK8S).await].concat() {
            let is_deleted = object["metadata"]["deletionTimestamp"].is_string();
            if let Some(node) = node_of(&object).filter(|_| !is_deleted) {
                self.history.note(format!("{} is done with {node}", object["metadata"]["name"]));
                api.discard(&crate::paths::of(&object)).await;
            }
        }
        if self.daemon.is_drained().await {
            self.history.note("the SR-IOV operator is done".into());
            self.daemon.withdraws().await;
        }
    }

    /// Ends any pause. Returns a tool that has not been served, or whose object has not gone.
    pub async fn tools_left(&self) -> Option<String> {
        let api = &self.lab.api;
        api.discard(&format!("{PAUSES}/chaos")).await;
        if let Some(left) = [api.list(NVIDIA).await, api.list(MEDIK8S).await].concat().first() {
            return Some(format!("live: {} is left: {}", left["metadata"]["name"], left["status"]));
        }
        (!self.daemon.is_idle().await).then(|| "live: the SR-IOV operator is waiting".into())
    }
}
