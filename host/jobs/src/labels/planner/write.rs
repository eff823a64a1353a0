//! Turns a node's diff, without the changes that are held, into JSON patches. A key and the
//! annotation that tracks it always change in one request, so no key is ever untracked. Each patch
//! tests what it was planned from, so one that is stale or late fails whole.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::text::Text;
use serde_json::{Value, json};

use super::tracking::{self, TrackingList};
use super::{Change, Item, Kind, NFD, NodeDiff, Options};

/// The endpoint that a patch goes to. The API server accepts extended resources only through
/// `nodes/status`, and taints only through `nodes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Endpoint {
    Node,
    Status,
}

/// What may be written to one node. Only the planner makes one, after it has applied the brake.
#[derive(Debug)]
pub struct Write {
    pub(super) diff: Arc<NodeDiff>,
    /// The indexes, in the diff, of the changes that are held.
    pub(super) held: BTreeSet<usize>,
    /// The tracking annotations that change, each with its name and new value. None removes one.
    lists: Vec<(Endpoint, String, Option<String>)>,
}

impl Write {
    pub(super) fn new(diff: Arc<NodeDiff>, held: BTreeSet<usize>, options: &Options) -> Self {
        let mut write = Self { diff: diff.clone(), held, lists: Vec::new() };
        let annotations = &diff.node.annotations;
        for (index, (policy, _)) in diff.contributors.iter().enumerate() {
            for list in tracking::lists(policy, options) {
                let name = list.annotation(policy, options);
                let wanted = write.listed(index, list, options);
                if wanted.as_deref() != annotations.get(&name) {
                    write.lists.push((endpoint_of(list.noun), name, wanted));
                }
            }
            let obsolete = tracking::obsolete(options).into_iter().filter(|_| &**policy == NFD);
            let obsolete = obsolete.filter(|name| annotations.get(name).is_some());
            write.lists.extend(obsolete.map(|name| (Endpoint::Node, name, None)));
        }
        write
    }

    /// Returns the value of a policy's tracking annotation after this write, or None if it is then
    /// absent.
    fn listed(&self, index: usize, list: TrackingList, options: &Options) -> Option<String> {
        let NodeDiff { node, contributors, changes, .. } = &*self.diff;
        let held: BTreeSet<_> = self.held.iter().map(|held| &changes[*held].key).collect();
        let won = self
            .won_by(index)
            .filter(|item| item.key.kind.noun() == list.noun && !held.contains(&item.key));
        let mut entries: Vec<_> = won.map(|item| (&item.key, &*item.value)).collect();
        if held.is_empty() {
            return list.write(&entries);
        }

        // A key that is held stays with its owner, in the place that it had.
        let earlier = list.read(&contributors[index].0, node, options);
        for (at, key) in earlier.iter().enumerate() {
            if held.contains(key) && entries.iter().all(|(other, _)| *other != key) {
                let value = key.value_on(node).map_or("", |value| value);
                entries.insert(at.min(entries.len()), (key, value));
            }
        }
        list.write(&entries)
    }

    /// Returns the items of one contributor, without those whose keys went to another owner.
    fn won_by(&self, index: usize) -> impl Iterator<Item = &Item> {
        let NodeDiff { contributors, lost, .. } = &*self.diff;
        let items = contributors[index].1.items().iter();
        items.filter(move |item| lost.is_empty() || !lost.contains(&(index, item.key.clone())))
    }

    /// Returns what the node should have, each item with the policy that owns it.
    pub fn won(&self) -> impl Iterator<Item = (&Text, &Item)> {
        let contributors = self.diff.contributors.iter().enumerate();
        contributors
            .flat_map(|(index, (policy, _))| self.won_by(index).map(move |item| (policy, item)))
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.diff.node
    }

    /// Returns the node with every change to its labels made, held or not.
    pub fn relabelled(&self) -> Node {
        self.diff.relabelled()
    }

    /// Whether the write only gives a node its first keys, or puts back keys that someone has
    /// removed.
    pub fn is_routine(&self) -> bool {
        self.changes().all(|(change, is_held)| is_held || change.is_routine)
    }

    pub fn is_empty(&self) -> bool {
        self.lists.is_empty() && self.held.len() == self.diff.changes.len()
    }

    /// Returns every change that the node's policies want, and whether it is held.
    pub fn changes(&self) -> impl Iterator<Item = (&Change, bool)> {
        let changes = self.diff.changes.iter().enumerate();
        changes.map(|(index, change)| (change, self.held.contains(&index)))
    }

    /// Returns the changes that the request to one endpoint makes.
    pub fn changes_in(&self, endpoint: Endpoint) -> impl Iterator<Item = &Change> {
        let free = self.changes().filter(|(_, is_held)| !is_held).map(|(change, _)| change);
        free.filter(move |change| endpoint_of(change.key.kind.noun()) == endpoint)
    }

    /// Returns the endpoint of the next request. If both need a patch, the status follows once the
    /// watch has shown the first.
    pub(super) fn next_endpoint(&self) -> Option<Endpoint> {
        [Endpoint::Node, Endpoint::Status].into_iter().find(|&endpoint| {
            self.changes_in(endpoint).next().is_some()
                || self.lists.iter().any(|(of, ..)| *of == endpoint)
        })
    }

    /// Returns the endpoint and the JSON patch of the next request.
    pub fn patch(&self, options: &Options) -> Option<(Endpoint, Value)> {
        let (endpoint, node) = (self.next_endpoint()?, &*self.diff.node);
        let changes: Vec<_> = self.changes_in(endpoint).collect();
        let lists = self.lists.iter().filter(|(of, ..)| *of == endpoint);

        let mut patch = Patch { node, steps: Vec::new(), made: BTreeSet::new() };
        patch.step("test", "/metadata/uid".into(), node.uid.to_string());
        if !node.annotations.is_empty() {
            for (policy, _) in &self.diff.contributors {
                for list in
                    tracking::lists(policy, options).filter(|it| endpoint_of(it.noun) == endpoint)
                {
                    let name = list.annotation(policy, options);
                    patch.step("test", within(ANNOTATIONS, &name), node.annotations.get(&name));
                }
            }
        }
        patch.taints(&changes);
        changes.iter().for_each(|change| patch.change(change));
        for (_, name, list) in lists {
            patch.set(ANNOTATIONS, node.annotations.is_empty(), name, list.as_deref());
        }
        Some((endpoint, patch.steps.into()))
    }
}

pub(super) fn endpoint_of(noun: &str) -> Endpoint {
    if noun == Kind::Resource.noun() { Endpoint::Status } else { Endpoint::Node }
}

const LABELS: &str = "/metadata/labels";
const ANNOTATIONS: &str = "/metadata/annotations";
const TAINTS: &str = "/spec/taints";

/// Builds the JSON patch of one request.
struct Patch<'a> {
    node: &'a Node,
    steps: Vec<Value>,
    /// The maps and lists that the node lacked, and that an earlier step has made.
    made: BTreeSet<&'static str>,
}

impl Patch<'_> {
    fn step(&mut self, op: &str, path: String, value: impl Into<Value>) {
        self.steps.push(json!({"op": op, "path": path, "value": value.into()}));
    }

    /// Creates a map or a list that the node lacks. A test for null passes only where nothing is,
    /// so this cannot replace one that another writer has just created.
    fn make(&mut self, path: &'static str, empty: Value) {
        if self.made.insert(path) {
            self.step("test", path.into(), Value::Null);
            self.step("add", path.into(), empty);
        }
    }

    fn set(&mut self, map: &'static str, is_absent: bool, name: &str, value: Option<&str>) {
        if is_absent {
            self.make(map, json!({}));
        }
        // Adding first lets a key be removed whether it is there or not.
        self.step("add", within(map, name), value.unwrap_or("0"));
        if value.is_none() {
            self.step("remove", within(map, name), Value::Null);
        }
    }

    fn change(&mut self, Change { key, from, to, .. }: &Change) {
        let (node, to) = (self.node, to.as_deref());
        // The lists say nothing of values, so without this a late patch could put back an old one.
        match (key.kind, from) {
            (Kind::Label, Some(from)) => self.step("test", within(LABELS, &key.name), &**from),
            (Kind::Annotation, Some(from)) => {
                self.step("test", within(ANNOTATIONS, &key.name), &**from)
            }
            _ => {}
        }
        match key.kind {
            Kind::Label => self.set(LABELS, node.labels.is_empty(), &key.name, to),
            Kind::Annotation => self.set(ANNOTATIONS, node.annotations.is_empty(), &key.name, to),
            Kind::Resource => {
                self.set("/status/capacity", node.capacity.is_empty(), &key.name, to);
                // The kubelet copies a new resource to allocatable, once it is ready to offer it.
                if from.is_some() {
                    self.set("/status/allocatable", false, &key.name, to);
                }
            }
            Kind::Taint(_) => {}
        }
    }

    /// Adds the changes to taints. Others write that list too, so each entry is tested before it is
    /// touched.
    fn taints(&mut self, changes: &[&Change]) {
        let taints = changes.iter().filter_map(|change| match change.key.kind {
            Kind::Taint(effect) => Some((change.key.taint_index(self.node), change, effect)),
            _ => None,
        });
        let mut taints: Vec<_> = taints.collect();
        // The highest index goes first, so that a removal shifts no taint that a later step names.
        taints.sort_by_key(|(index, ..)| std::cmp::Reverse(*index));
        for (index, Change { key, to, .. }, effect) in taints {
            let taint = json!({"key": key.name, "value": to, "effect": effect.name()});
            let Some(index) = index else {
                if self.node.taints.is_empty() {
                    self.make(TAINTS, json!([]));
                }
                self.step("add", format!("{TAINTS}/-"), taint);
                continue;
            };
            self.step("test", format!("{TAINTS}/{index}/key"), &*key.name);
            self.step("test", format!("{TAINTS}/{index}/effect"), effect.name());
            match to {
                Some(value) => self.step("add", format!("{TAINTS}/{index}/value"), &**value),
                None => self.step("remove", format!("{TAINTS}/{index}"), Value::Null),
            }
        }
    }
}

/// Returns the JSON pointer to one key of a map.
fn within(map: &str, name: &str) -> String {
    format!("{map}/{}", name.replace('~', "~0").replace('/', "~1"))
}
