//! From a draft, less what is held, to JSON patches.
//!
//! A key and the list that tracks it always move in one request, so no key is ever untracked. Each
//! patch tests what it was planned from, so one that is stale or late fails whole.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::text::Text;
use serde_json::{Value, json};

use super::tracking::{self, List};
use super::{Change, Draft, Item, Kind, NFD, Options};

/// The API server takes extended resources only through `nodes/status`, and taints only without.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Node,
    Status,
}

/// What may be written to one node. Only a plan for the whole fleet makes one.
#[derive(Debug)]
pub struct Write {
    pub(super) draft: Arc<Draft>,
    /// Places in the draft's changes.
    pub(super) held: BTreeSet<usize>,
    /// The tracking annotations that change. None removes one.
    lists: Vec<(Part, String, Option<String>)>,
}

impl Write {
    pub(super) fn new(draft: Arc<Draft>, held: BTreeSet<usize>, options: &Options) -> Self {
        let mut write = Self { draft: draft.clone(), held, lists: Vec::new() };
        let annotations = &draft.node.annotations;
        for (place, (policy, _)) in draft.speakers.iter().enumerate() {
            for list in tracking::lists(policy, options) {
                let name = list.annotation(policy, options);
                let wanted = write.listed(place, list, options);
                if wanted.as_deref() != annotations.get(&name) {
                    write.lists.push((part_of(list.noun), name, wanted));
                }
            }
            let obsolete = tracking::obsolete(options).into_iter().filter(|_| &**policy == NFD);
            let obsolete = obsolete.filter(|name| annotations.get(name).is_some());
            write.lists.extend(obsolete.map(|name| (Part::Node, name, None)));
        }
        write
    }

    /// What a speaker's list holds once this is written. None if it is then absent.
    fn listed(&self, place: usize, list: List, options: &Options) -> Option<String> {
        let Draft { node, speakers, changes, .. } = &*self.draft;
        let held: BTreeSet<_> = self.held.iter().map(|held| &changes[*held].key).collect();
        let won = self
            .won_by(place)
            .filter(|item| item.key.kind.noun() == list.noun && !held.contains(&item.key));
        let mut entries: Vec<_> = won.map(|item| (&item.key, &*item.value)).collect();
        if held.is_empty() {
            return list.write(&entries);
        }

        // A key that is held stays with its owner, in the place that it had.
        let earlier = list.read(&speakers[place].0, node, options);
        for (at, key) in earlier.iter().enumerate() {
            if held.contains(key) && entries.iter().all(|(other, _)| *other != key) {
                let value = key.value_on(node).map_or("", |value| value);
                entries.insert(at.min(entries.len()), (key, value));
            }
        }
        list.write(&entries)
    }

    fn won_by(&self, place: usize) -> impl Iterator<Item = &Item> {
        let Draft { speakers, lost, .. } = &*self.draft;
        let items = speakers[place].1.items().iter();
        items.filter(move |item| lost.is_empty() || !lost.contains(&(place, item.key.clone())))
    }

    /// What the node should have, each with the policy that it belongs to.
    pub fn won(&self) -> impl Iterator<Item = (&Text, &Item)> {
        let speakers = self.draft.speakers.iter().enumerate();
        speakers.flat_map(|(place, (policy, _))| self.won_by(place).map(move |item| (policy, item)))
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.draft.node
    }

    /// The node with every change to its labels made, held or not.
    pub fn relabelled(&self) -> Node {
        self.draft.relabelled()
    }

    /// Whether it only gives a node its first keys, or puts back keys that someone has removed.
    pub fn is_routine(&self) -> bool {
        self.changes().all(|(change, is_held)| is_held || change.is_routine)
    }

    pub fn is_empty(&self) -> bool {
        self.lists.is_empty() && self.held.len() == self.draft.changes.len()
    }

    /// Every change that the node's policies want, and whether it is held.
    pub fn changes(&self) -> impl Iterator<Item = (&Change, bool)> {
        let changes = self.draft.changes.iter().enumerate();
        changes.map(|(place, change)| (change, self.held.contains(&place)))
    }

    /// The changes that one request makes.
    pub fn changes_in(&self, part: Part) -> impl Iterator<Item = &Change> {
        let free = self.changes().filter(|(_, is_held)| !is_held).map(|(change, _)| change);
        free.filter(move |change| part_of(change.key.kind.noun()) == part)
    }

    /// What the next request changes. If both parts change, the status follows once the first is
    /// seen to land.
    pub(super) fn next_part(&self) -> Option<Part> {
        [Part::Node, Part::Status].into_iter().find(|&part| {
            self.changes_in(part).next().is_some() || self.lists.iter().any(|(of, ..)| *of == part)
        })
    }

    /// The next request.
    pub fn patch(&self, options: &Options) -> Option<(Part, Value)> {
        let (part, node) = (self.next_part()?, &*self.draft.node);
        let changes: Vec<_> = self.changes_in(part).collect();
        let lists = self.lists.iter().filter(|(of, ..)| *of == part);

        let mut patch = Patch { node, steps: Vec::new(), made: BTreeSet::new() };
        patch.step("test", "/metadata/uid".into(), node.uid.to_string());
        if !node.annotations.is_empty() {
            for (policy, _) in &self.draft.speakers {
                for list in tracking::lists(policy, options).filter(|it| part_of(it.noun) == part) {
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
        Some((part, patch.steps.into()))
    }
}

pub(super) fn part_of(noun: &str) -> Part {
    if noun == Kind::Resource.noun() { Part::Status } else { Part::Node }
}

const LABELS: &str = "/metadata/labels";
const ANNOTATIONS: &str = "/metadata/annotations";
const TAINTS: &str = "/spec/taints";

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

    /// A test for null passes where nothing is, so this cannot replace what another has just made.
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

    /// Taints are a list that others write too, so each is tested before it is touched.
    fn taints(&mut self, changes: &[&Change]) {
        let taints = changes.iter().filter_map(|change| match change.key.kind {
            Kind::Taint(effect) => Some((change.key.place_among_taints(self.node), change, effect)),
            _ => None,
        });
        let mut taints: Vec<_> = taints.collect();
        // From the end, so that a removal moves nothing that is still to come.
        taints.sort_by_key(|(place, ..)| std::cmp::Reverse(*place));
        for (place, Change { key, to, .. }, effect) in taints {
            let taint = json!({"key": key.name, "value": to, "effect": effect.name()});
            let Some(place) = place else {
                if self.node.taints.is_empty() {
                    self.make(TAINTS, json!([]));
                }
                self.step("add", format!("{TAINTS}/-"), taint);
                continue;
            };
            self.step("test", format!("{TAINTS}/{place}/key"), &*key.name);
            self.step("test", format!("{TAINTS}/{place}/effect"), effect.name());
            match to {
                Some(value) => self.step("add", format!("{TAINTS}/{place}/value"), &**value),
                None => self.step("remove", format!("{TAINTS}/{place}"), Value::Null),
            }
        }
    }
}

fn within(map: &str, name: &str) -> String {
    format!("{map}/{}", name.replace('~', "~0").replace('/', "~1"))
}
