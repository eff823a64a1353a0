//! The `labels` interface.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use super::fixtures::labels::{FakeFeatures, FakeRequest};
use super::host::ObjectRef;
use super::labels_decision::{Decision, PartialScope};
use super::nodes::{Node, Taint};
use super::{Pairs, count, list};

/// The question that a `labels` policy answers, which is about one node. Nodes that look alike to
/// the policy share one call: if it does not ask for `node`, its answer may be used for any node
/// whose features agree in all that it read.
#[derive(Debug)]
pub struct Request {
    pub(crate) given: FakeRequest,
    pub(crate) has_read_features: Cell<bool>,
}

impl Request {
    pub fn node(&self) -> Node {
        Node(self.given.node.clone())
    }

    /// Returns the node's features. Calling it makes the answer partial for all keys while the
    /// node's own NodeFeature is absent, or while any of its NodeFeatures cannot be read.
    pub fn features(&self) -> Features {
        self.has_read_features.set(true);
        Features(self.given.features.clone().unwrap_or_default())
    }
}

/// The kinds of element that a feature has. All are false if the node lacks the feature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeatureKinds {
    pub has_flags: bool,
    pub has_attributes: bool,
    pub has_instances: bool,
}

/// The node's NodeFeature objects, merged. A feature has a name such as `kernel.config` and is of
/// one or more kinds: a set of flags, a map of attributes, a list of instances.
#[derive(Debug)]
pub struct Features(FakeFeatures);

impl Features {
    pub fn names(&self) -> Vec<String> {
        let FakeFeatures { flags, attributes, instances, .. } = &self.0;
        let names = flags.keys().chain(attributes.keys()).chain(instances.keys());
        names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Which kinds the feature has. A kind that is present may still be empty.
    pub fn kinds(&self, feature: &str) -> FeatureKinds {
        FeatureKinds {
            has_flags: self.0.flags.contains_key(feature),
            has_attributes: self.0.attributes.contains_key(feature),
            has_instances: self.0.instances.contains_key(feature),
        }
    }

    pub fn has_flag(&self, feature: &str, name: &str) -> bool {
        self.0.flags.get(feature).is_some_and(|flags| flags.contains(name))
    }

    pub fn flag_names(&self, feature: &str) -> Vec<String> {
        self.0.flags.get(feature).into_iter().flatten().cloned().collect()
    }

    pub fn attribute(&self, feature: &str, name: &str) -> Option<String> {
        self.0.attributes.get(feature)?.get(name).cloned()
    }

    pub fn attribute_names(&self, feature: &str) -> Vec<String> {
        self.0.attributes.get(feature).into_iter().flat_map(Pairs::keys).cloned().collect()
    }

    pub fn attributes(&self, feature: &str) -> Vec<(String, String)> {
        self.0.attributes.get(feature).map(list).unwrap_or_default()
    }

    /// Instances are numbered from zero, in the order published.
    pub fn instance_count(&self, feature: &str) -> u32 {
        count(self.0.instances.get(feature).map_or(0, Vec::len))
    }

    pub fn instance_attribute(&self, feature: &str, index: u32, name: &str) -> Option<String> {
        self.instance(feature, index)?.get(name).cloned()
    }

    pub fn instance_attributes(&self, feature: &str, index: u32) -> Vec<(String, String)> {
        self.instance(feature, index).map(list).unwrap_or_default()
    }

    /// The labels that the objects ask for in `spec.labels`: one list for each object, keys as
    /// written, in merge order, so that the later wins. The list is empty for an object that cannot
    /// be read, or that the host does not let set labels.
    pub fn requested_labels(&self) -> Vec<Vec<(String, String)>> {
        self.0.requested_labels.iter().map(list).collect()
    }

    fn instance(&self, feature: &str, index: u32) -> Option<&Pairs> {
        self.0.instances.get(feature)?.get(index as usize)
    }
}

/// The complete set of keys that the policy wants on the node. A key that it set earlier and leaves
/// out now is removed. Keys are written in full, and setting a key again replaces it.
#[derive(Debug)]
pub struct Answer {
    pub(crate) recorded: RefCell<Recorded>,
    pub(crate) is_explaining: bool,
}

/// The calls that a policy has made on its [`Answer`].
#[derive(Debug, Default)]
pub(crate) struct Recorded {
    pub decision: Decision,
    pub cited_objects: Vec<ObjectRef>,
    source: Option<String>,
}

impl Answer {
    pub fn label(&self, key: &str, value: &str, reason: &str) {
        self.set(key, reason, |decision| _ = decision.labels.insert(key.into(), value.into()));
    }

    pub fn annotation(&self, key: &str, value: &str, reason: &str) {
        self.set(key, reason, |decision| _ = decision.annotations.insert(key.into(), value.into()));
    }

    /// A taint is identified by its key and effect.
    pub fn taint(&self, taint: &Taint, reason: &str) {
        self.set(&taint.key, reason, |Decision { taints, .. }| {
            match taints.iter_mut().find(|old| old.key == taint.key && old.effect == taint.effect) {
                Some(old) => *old = taint.clone(),
                None => taints.push(taint.clone()),
            }
        });
    }

    /// `quantity` is a Kubernetes quantity, such as `4` or `16Gi`.
    pub fn extended_resource(&self, name: &str, quantity: &str, reason: &str) {
        self.set(name, reason, |decision| {
            decision.extended_resources.insert(name.into(), quantity.into());
        });
    }

    /// Puts the node in a NodeFeatureGroup. The host writes the status of each that is read.
    pub fn join_group(&self, group: &ObjectRef, _reason: &str) {
        let groups = &mut self.recorded.borrow_mut().decision.groups;
        if !groups.contains(group) {
            groups.push(group.clone());
        }
    }

    /// Marks the answer incomplete for keys that start with `key_prefix`, or for all keys if that
    /// is empty. Such a key, of whatever kind, is not changed or removed; it may be added, unless
    /// it is a taint. Held changes are grouped by `reason`, so leave the node out.
    pub fn partial(&self, key_prefix: &str, reason: &str) {
        self.mark_partial(PartialScope::Prefix(key_prefix.into()), reason);
    }

    /// Marks the answer incomplete for exactly this key, with the effect that
    /// [`partial`](Self::partial) describes.
    pub fn partial_key(&self, key: &str, reason: &str) {
        self.mark_partial(PartialScope::Key(key.into()), reason);
    }

    /// Marks the answer incomplete for every key that the cited source sets now or set earlier. The
    /// host forgets sources when it restarts, so this also keeps each key that it cannot trace to
    /// another source that this answer cites. Therefore cite the sources that succeeded too, even
    /// those that set nothing. Before any `cite`, it covers all keys.
    pub fn partial_source(&self, reason: &str) {
        let source = self.recorded.borrow().source.clone();
        self.mark_partial(
            source.map_or(PartialScope::Prefix(String::new()), PartialScope::Source),
            reason,
        );
    }

    /// Says where all that follows comes from, until the next `cite`: a part of the policy, such as
    /// `rule gpu`, and the object that holds that part. Events about it go to that object.
    pub fn cite(&self, source: &str, object: Option<&ObjectRef>) {
        let mut recorded = self.recorded.borrow_mut();
        recorded.source = Some(source.into());
        recorded.cited_objects.extend(object.cloned());
    }

    /// Reports a problem with the cited source. `reason` is one CamelCase word, for the Event.
    pub fn warn(&self, reason: &str, message: &str) {
        let is_word = reason.starts_with(|c: char| c.is_ascii_uppercase())
            && reason.len() <= 64
            && reason.bytes().all(|c| c.is_ascii_alphanumeric());
        let reason = if is_word { reason } else { "PolicyWarning" };
        self.recorded.borrow_mut().decision.warnings.push(format!("{reason}: {message}"));
    }

    /// Explains something that set no key, such as why the cited rule did not match.
    pub fn note(&self, message: &str) {
        if self.is_explaining && !message.is_empty() {
            self.recorded.borrow_mut().decision.notes.push(message.into());
        }
    }

    /// Whether anyone will read notes, and the reasons for keys. Nothing else may depend on it.
    pub fn is_explaining(&self) -> bool {
        self.is_explaining
    }

    fn set(&self, key: &str, reason: &str, write: impl FnOnce(&mut Decision)) {
        let Recorded { decision, source, .. } = &mut *self.recorded.borrow_mut();
        write(decision);
        if let Some(source) = source {
            decision.sources.insert(key.into(), source.clone());
        }
        if self.is_explaining {
            decision.reasons.insert(key.into(), reason.into());
        }
    }

    fn mark_partial(&self, scope: PartialScope, reason: &str) {
        self.recorded.borrow_mut().decision.partials.push((scope, reason.into()));
    }
}
