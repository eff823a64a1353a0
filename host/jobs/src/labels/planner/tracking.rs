//! The annotations that say which policy owns each key on a Node. They are the only record of that.
//!
//! `nfd` has nfd-master's four, in its exact format. Each other policy has four of its own, which
//! nfd-master ignores.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::{FEATURE_NAMESPACE, Key, Kind, NFD, Options};

const NFD_NAMESPACE: &str = "nfd.node.kubernetes.io";
const POLICY_SUFFIX: &str = ".policies.nodeward.io";

/// For each kind of key: its noun, and the name of its list for `nfd` and for other policies.
const LISTS: [TrackingList; 4] = [
    TrackingList { noun: "label", for_nfd: "feature-labels", for_others: "labels" },
    TrackingList { noun: "annotation", for_nfd: "feature-annotations", for_others: "annotations" },
    TrackingList { noun: "taint", for_nfd: "taints", for_others: "taints" },
    TrackingList {
        noun: "resource",
        for_nfd: "extended-resources",
        for_others: "extended-resources",
    },
];

/// The tracking annotation for one kind of key.
#[derive(Clone, Copy)]
pub(super) struct TrackingList {
    pub noun: &'static str,
    for_nfd: &'static str,
    for_others: &'static str,
}

/// The keys that each policy has set on a node, keyed by the policy's name.
pub(super) type TrackedKeys = BTreeMap<Text, BTreeSet<Key>>;

impl TrackingList {
    /// Returns the name of a policy's annotation.
    pub fn annotation(self, policy: &str, options: &Options) -> String {
        match policy {
            // All instances of nfd-master share this one.
            NFD if self.noun == "taint" => format!("{NFD_NAMESPACE}/{}", self.for_nfd),
            NFD => instance_annotation(self.for_nfd, options),
            _ => format!("{policy}{POLICY_SUFFIX}/{}", self.for_others),
        }
    }

    /// Returns the listed keys in the order written. An entry that cannot be parsed is skipped.
    pub fn read(self, policy: &str, node: &Node, options: &Options) -> Vec<Key> {
        let list = node.annotations.get(&self.annotation(policy, options)).unwrap_or_default();
        let entries = list.split(',').filter(|entry| !entry.is_empty());
        entries.filter_map(|entry| self.key(entry, node, options)).collect()
    }

    fn key(self, entry: &str, node: &Node, options: &Options) -> Option<Key> {
        if self.noun == "taint" {
            let (pair, effect) = entry.rsplit_once(':')?;
            return Key::parse(self.noun, &format!("{}:{effect}", pair.split('=').next()?));
        }
        let written = Key::parse(self.noun, entry)?;
        if entry.contains('/') {
            return Some(written);
        }
        let prefixed = Key { name: format!("{FEATURE_NAMESPACE}/{entry}").into(), ..written };
        let is_bare = options.allow_bare_keys
            && written.kind != Kind::Resource
            && prefixed.value_on(node).is_none()
            && written.value_on(node).is_some();
        Some(if is_bare { written } else { prefixed })
    }

    /// Returns the annotation's value, or None if it should be absent. Taints keep their order, and
    /// the other kinds are sorted.
    pub fn write(self, entries: &[(&Key, &str)]) -> Option<String> {
        let entries = entries.iter().map(|&(key, value)| match key.kind {
            Kind::Taint(_) if value.is_empty() => key.spelled().into(),
            Kind::Taint(effect) => format!("{}={value}:{}", key.name, effect.name()).into(),
            _ => match key.name.split_once('/') {
                Some((FEATURE_NAMESPACE, name)) => name.into(),
                _ => Cow::Borrowed(&*key.name),
            },
        });
        let mut entries: Vec<_> = entries.collect();
        if self.noun != "taint" {
            entries.sort();
        }
        (!entries.is_empty()).then(|| entries.join(","))
    }
}

/// The lists that we keep for a policy. All instances of `nfd` share one list of taints, so a named
/// instance that sets no taints leaves that list, and what is on it, to the others.
pub(super) fn lists(policy: &str, options: &Options) -> impl Iterator<Item = TrackingList> {
    let leaves_taints = policy == NFD && !options.instance.is_empty() && !options.enable_taints;
    LISTS.into_iter().filter(move |list| !(leaves_taints && list.noun == "taint"))
}

/// Returns the annotations that older versions of nfd-master wrote, and that newer ones delete.
pub(super) fn obsolete(options: &Options) -> [String; 2] {
    ["master.version", "worker.version"].map(|name| instance_annotation(name, options))
}

fn instance_annotation(name: &str, options: &Options) -> String {
    match options.instance.as_str() {
        "" => format!("{NFD_NAMESPACE}/{name}"),
        instance => format!("{instance}.{NFD_NAMESPACE}/{name}"),
    }
}

fn policy_of(annotation: &str) -> Option<&str> {
    annotation.split_once('/')?.0.strip_suffix(POLICY_SUFFIX)
}

/// Reads all the tracking annotations of a node.
pub(super) fn read(node: &Node, options: &Options) -> TrackedKeys {
    let others = node.annotations.iter().filter_map(|(key, _)| policy_of(key));
    let policies: BTreeSet<_> = others.chain([NFD]).collect();
    let tracked = policies.into_iter().map(|policy| {
        let keys = lists(policy, options).flat_map(|list| list.read(policy, node, options));
        (policy.into(), keys.collect::<BTreeSet<_>>())
    });
    tracked.filter(|(_, keys)| !keys.is_empty()).collect()
}

/// Whether a node's tracking annotations list any key.
pub fn has_tracked_keys(node: &Node, options: &Options) -> bool {
    !read(node, options).is_empty()
}

/// Returns the node as policies see it, which is the same before and after this job's writes.
pub(super) fn untracked(node: &Node, tracked: &TrackedKeys, options: &Options) -> Node {
    let keys: BTreeSet<_> = tracked.values().flatten().map(|key| (key.kind, &*key.name)).collect();
    let has = |kind: Kind, name: &str| keys.contains(&(kind, name));
    let lists = LISTS.map(|list| list.annotation(NFD, options));
    let is_list = |name: &str| policy_of(name).is_some() || lists.iter().any(|list| list == name);
    let taints = node.taints.iter().filter(|taint| !has(Kind::Taint(taint.effect), &taint.key));
    Node {
        labels: node.labels.without(|name| has(Kind::Label, name)),
        annotations: node.annotations.without(|name| has(Kind::Annotation, name) || is_list(name)),
        taints: taints.cloned().collect(),
        capacity: node.capacity.without(|name| has(Kind::Resource, name)),
        allocatable: node.allocatable.without(|name| has(Kind::Resource, name)),
        conditions: node.conditions.clone(),
        software: node.software.clone(),
        addresses: node.addresses.clone(),
        name: node.name.clone(),
        uid: node.uid.clone(),
        created: node.created,
        is_deleting: node.is_deleting,
        provider_id: node.provider_id.clone(),
        ..Node::default()
    }
}
