//! Checks the guarantees at every event, since most faults have healed by the end of a test.

mod audit;
mod fit;
mod honest;
mod meant;
mod timeline;
mod turns;
mod work;

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use ipnet::IpNet;
use serde_json::Value;

use crate::servers::SERVICE_RANGE;
use crate::{Api, paths, until};
pub(crate) use audit::Audit;
pub(crate) use fit::{CNI, OTHER_POOL};
pub(crate) use meant::{Loss, PROTECTED, USED_LABEL, WORKER, WORKER_RANGE};
pub(crate) use turns::node_of;

pub(crate) struct Watcher {
    api: Api,
    pub history: Arc<Mutex<History>>,
}

type IsForbidden = fn(&Value, &Value) -> bool;
type Observe = fn(&mut History, &Value, bool);

#[derive(Default)]
pub(crate) struct History {
    /// Ranges that no node may be given, besides the API server's own service range.
    pub forbidden: Vec<IpNet>,
    /// How many nodes may bear nodeward's cordon at once.
    pub most_cordons: Option<usize>,
    /// The name of each node as nodeward cordoned it, and the UIDs of those that still are.
    pub cordons: Vec<String>,
    cordoned: HashSet<String>,
    /// Every version of HostStatus.
    pub statuses: Vec<Value>,
    /// By UID.
    nodes: HashMap<String, (String, Vec<IpNet>)>,
    /// The etcd revision at which each UID first had each claim, and at which nodeward wrote it.
    claimed: HashMap<(String, Vec<String>), u64>,
    assigned: HashMap<(String, Vec<String>), u64>,
    /// For each collection that is watched: the versions of its objects that have been seen.
    seen: HashMap<&'static str, HashMap<String, u64>>,
    /// Changes to a Node, from and to, that break a guarantee; and each Node as it last was, by UID.
    pub forbidden_changes: Vec<(&'static str, IsForbidden)>,
    last: HashMap<String, Value>,
    /// The digest of each node's VFs as they are to be, and those that some node has applied.
    orders: HashMap<String, String>,
    proven: HashSet<String>,
    work: work::Work,
    /// None until a test turns these checks on.
    turns: Option<turns::Turns>,
    /// The checks that only a chaos run has.
    pub audit: Option<Audit>,
    pub violations: Vec<String>,
}

impl Watcher {
    pub async fn start(api: &Api) -> Self {
        let watcher = Self { api: api.clone(), history: Arc::default() };
        watcher.follow(paths::NODES, History::node).await;
        watcher
    }

    pub async fn follow_custom_resources(&self) {
        // The claims of CIDRs that were given out earlier, as in the upgrade test, cannot be seen.
        self.history.lock().unwrap().assigned.clear();
        self.follow(paths::LEDGERS, History::ledger).await;
        self.follow(paths::STATUSES, History::status).await;
    }

    /// Turns on the checks of a chaos run, whose hosts all have the same NICs and policies.
    pub async fn begin_audit(&self, budget: usize) {
        self.history.lock().unwrap().audit = Some(Audit::new(budget));
        self.follow(paths::STATES, History::node_state).await;
        self.follow_pods().await;
        self.follow(paths::POOLS, |_, _, _| {}).await;
        self.follow_turns().await;
    }

    pub async fn follow_turns(&self) {
        self.history.lock().unwrap().turns = Some(Default::default());
        self.follow_pods().await;
        for path in [paths::NVIDIA, paths::MEDIK8S, paths::OPERATOR_STATES, paths::REQUESTS] {
            self.follow(path, History::turn).await;
        }
    }

    pub async fn follow_pods(&self) {
        if !self.history.lock().unwrap().seen.contains_key(paths::PODS) {
            self.follow(paths::PODS, History::pod).await;
        }
    }

    async fn follow(&self, path: &'static str, observe: Observe) {
        let (api, history) = (self.api.clone(), self.history.clone());
        // Version 0 begins with what there is, in case a controller got there first.
        history.lock().unwrap().seen.insert(path, HashMap::new());
        let from = if path == paths::NODES { api.version(path).await } else { "0".into() };
        tokio::spawn(async move {
            let watch = api.watch(path, from, |object, is_deleted| {
                let mut history = history.lock().unwrap();
                observe(&mut history, &object, is_deleted);
                let found = history.audit.as_mut().map(|audit| audit.observe(&object, is_deleted));
                history.violations.extend(found.into_iter().flatten());
                history
                    .seen
                    .entry(path)
                    .or_default()
                    .insert(text(&object["metadata"]["uid"]), revision(&object));
                ControlFlow::Continue(())
            });
            if let Err(error) = watch.await {
                history
                    .lock()
                    .unwrap()
                    .violations
                    .push(format!("the watcher has missed events: {error}"));
            }
        });
    }

    /// Waits until every event so far has been checked.
    pub async fn catch_up(&self) {
        let followed: Vec<_> = self.history.lock().unwrap().seen.keys().copied().collect();
        for path in followed {
            for object in self.api.list(path).await {
                let uid = text(&object["metadata"]["uid"]);
                let has_seen = || {
                    self.history.lock().unwrap().seen[path].get(&uid) >= Some(&revision(&object))
                };
                until("the watcher has caught up", async || has_seen()).await;
            }
        }
    }

    pub async fn violations(&self) -> Vec<String> {
        self.catch_up().await;
        let mut history = self.history.lock().unwrap();
        let found = history.audit.as_mut().map(|audit| audit.judge(true));
        history.violations.extend(found.into_iter().flatten());
        let unclaimed = history
            .assigned
            .iter()
            .filter(|(key, at)| history.claimed.get(*key).is_none_or(|claim| claim > at));
        let unclaimed = unclaimed.map(|((uid, cidrs), _)| {
            format!("resumable: node {uid} got {cidrs:?} before the ledger had it")
        });
        history
            .violations
            .iter()
            .cloned()
            .chain(unclaimed)
            .chain(history.work.violations())
            .chain(history.turns.iter().flat_map(turns::Turns::violations))
            .collect()
    }
}

impl History {
    fn node(&mut self, node: &Value, is_deleted: bool) {
        let (name, uid) = (text(&node["metadata"]["name"]), text(&node["metadata"]["uid"]));
        self.check_tracking(&name, node);
        self.check_budget(&name, node, is_deleted);
        self.check_forbidden_changes(&name, node, is_deleted);
        self.work.node(node, is_deleted);
        self.turns.iter_mut().for_each(|turns| turns.node(node, is_deleted));
        let before = self.nodes.remove(&uid);
        let cidrs = pod_cidrs(node);
        let nets: Vec<IpNet> = cidrs.iter().filter_map(|cidr| cidr.parse().ok()).collect();

        let mut managers = node["metadata"]["managedFields"].as_array().into_iter().flatten();
        let is_ours = managers.any(|entry| entry["manager"] == "nodeward");
        if is_ours && !cidrs.is_empty() && before.is_some_and(|(_, before)| before.is_empty()) {
            let services = self
                .forbidden
                .iter()
                .copied()
                .chain(SERVICE_RANGE.parse())
                .map(|net| ("services", net));
            let held = self
                .nodes
                .values()
                .flat_map(|(name, nets)| nets.iter().map(move |net| (&**name, *net)));
            for (other, theirs) in services.chain(held) {
                for ours in
                    nets.iter().filter(|ours| ours.contains(&theirs) || theirs.contains(*ours))
                {
                    self.violations.push(format!(
                        "unique: {name} got {ours}, which overlaps {theirs} of {other}"
                    ));
                }
            }
            self.assigned.insert((uid.clone(), cidrs), revision(node));
        }
        if !is_deleted {
            self.nodes.insert(uid, (name, nets));
        }
    }

    fn pod(&mut self, pod: &Value, is_deleted: bool) {
        self.work.pod(pod, is_deleted);
        self.turn(pod, is_deleted);
    }

    fn turn(&mut self, object: &Value, is_deleted: bool) {
        self.turns.iter_mut().for_each(|turns| turns.object(object, is_deleted));
    }

    fn check_forbidden_changes(&mut self, name: &str, node: &Value, is_deleted: bool) {
        let uid = text(&node["metadata"]["uid"]);
        if let Some(before) = self.last.remove(&uid) {
            let broken =
                self.forbidden_changes.iter().filter(|(_, is_such)| is_such(&before, node));
            self.violations.extend(broken.map(|(what, _)| format!("{what} on {name}")));
        }
        if !is_deleted && !self.forbidden_changes.is_empty() {
            self.last.insert(uid, node.clone());
        }
    }

    fn node_state(&mut self, state: &Value, is_deleted: bool) {
        let (name, digest) = (name(state), text(&state["spec"]["digest"]));
        if is_deleted {
            self.orders.remove(&name);
            return;
        }
        if state["status"]["syncStatus"] == "Succeeded" {
            self.proven.insert(text(&state["status"]["digest"]));
        }
        self.orders.insert(name.clone(), digest.clone());
        let trying = self.orders.values().filter(|other| **other == digest).count();
        if trying > 1 && state["spec"]["interfaces"].is_array() && !self.proven.contains(&digest) {
            self.violations.push(format!("proven: {name} made {trying} nodes that try {digest}"));
        }
    }

    fn check_budget(&mut self, name: &str, node: &Value, is_deleted: bool) {
        let mut entries = node["metadata"]["managedFields"].as_array().into_iter().flatten();
        let is_ours = entries.any(|entry| {
            entry["manager"] == "nodeward"
                && entry["fieldsV1"]["f:spec"].get("f:unschedulable").is_some()
        });
        let uid = text(&node["metadata"]["uid"]);
        if is_deleted || !is_ours || node["spec"]["unschedulable"] != true {
            self.cordoned.remove(&uid);
        } else if self.cordoned.insert(uid) {
            self.cordons.push(name.into());
            if self.most_cordons.is_some_and(|most| self.cordoned.len() > most) {
                self.violations
                    .push(format!("budget: {name} made {} nodes cordoned", self.cordoned.len()));
            }
        }
    }

    /// A resource that no list tracks would never be removed.
    fn check_tracking(&mut self, name: &str, node: &Value) {
        let list =
            text(&node["metadata"]["annotations"]["nfd.node.kubernetes.io/extended-resources"]);
        let resources =
            node["status"]["capacity"].as_object().into_iter().flat_map(|all| all.keys());
        for resource in resources.filter_map(|key| key.strip_prefix("feature.node.kubernetes.io/"))
        {
            if !list.split(',').any(|entry| entry == resource) {
                self.violations
                    .push(format!("resumable: {name} has {resource}, which is untracked"));
            }
        }
    }

    fn ledger(&mut self, ledger: &Value, _: bool) {
        for claim in ledger["spec"]["claims"].as_array().into_iter().flatten() {
            let cidrs = serde_json::from_value(claim["cidrs"].clone()).unwrap_or_default();
            self.claimed.entry((text(&claim["uid"]), cidrs)).or_insert(revision(ledger));
        }
    }

    fn status(&mut self, object: &Value, _: bool) {
        let conditions =
            |object: &Value| object["status"]["conditions"].as_array().cloned().unwrap_or_default();
        let last =
            self.statuses.last().filter(|it| it["metadata"]["uid"] == object["metadata"]["uid"]);
        let before = last.map(conditions).unwrap_or_default();
        for now in conditions(object) {
            let same = before
                .iter()
                .find(|old| old["type"] == now["type"] && old["status"] == now["status"]);
            if same.is_some_and(|old| old["lastTransitionTime"] != now["lastTransitionTime"]) {
                self.violations
                    .push(format!("one writer: the time moved with no transition in {now}"));
            }
        }
        self.statuses.push(object.clone());
    }
}

pub fn pod_cidrs(node: &Value) -> Vec<String> {
    node["spec"]["podCIDRs"].as_array().into_iter().flatten().map(text).collect()
}

fn name(object: &Value) -> String {
    text(&object["metadata"]["name"])
}

/// Null if the object has no such condition.
fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// Opaque to clients, but the lab knows that its one etcd counts all writes in one sequence.
fn revision(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"])
        .parse()
        .expect("a resourceVersion is a number here")
}
