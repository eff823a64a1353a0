//! The `cidr` interface.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::json;

use super::count;
use super::fixtures::cidr::{DEFAULT_RANGE, FakeRange, FakeRequest};
use super::nodes::Node;
use super::prefix::{Blocks, Prefix};
pub use super::values::Family;

/// The question that a `cidr` policy answers, which is about one node that has no pod CIDRs yet.
#[derive(Debug)]
pub struct Request(pub(crate) Arc<FakeRequest>);

impl Request {
    pub fn node(&self) -> Node {
        Node(self.0.node.clone())
    }

    /// Every range still giving out blocks, whether or not it selects the node.
    pub fn ranges(&self) -> Vec<ClusterRange> {
        let ranges = self.0.ranges.values().cloned();
        ranges.map(|range| ClusterRange { range, request: self.0.clone() }).collect()
    }

    /// The CIDRs held or claimed by nodes with this label, in address order.
    pub fn held_by(&self, key: &str, value: &str) -> Vec<String> {
        self.0.held_by(key, Some(value)).map(|cidr| cidr.to_string()).collect()
    }
}

/// An address range from which nodes get pod CIDRs: one ClusterCIDR, or the range given by the
/// controller's flags. A node takes all its families from one range.
#[derive(Debug)]
pub struct ClusterRange {
    range: Arc<FakeRange>,
    request: Arc<FakeRequest>,
}

impl ClusterRange {
    pub fn name(&self) -> String {
        self.range.name.clone()
    }

    /// A label of the ClusterCIDR object.
    pub fn label(&self, key: &str) -> Option<String> {
        self.range.labels.get(key).cloned()
    }

    /// Whether it comes from the controller's flags.
    pub fn is_default(&self) -> bool {
        self.range.name == DEFAULT_RANGE
    }

    /// `spec.nodeSelector` as JSON.
    pub fn selector(&self) -> Option<String> {
        let expression = |(key, value)| json!({"key": key, "operator": "In", "values": [value]});
        let all: Vec<_> = self.range.selector.iter().map(expression).collect();
        (!all.is_empty())
            .then(|| json!({"nodeSelectorTerms": [{"matchExpressions": all}]}).to_string())
    }

    /// How many of the selector's requirements the node meets; none if it is not selected.
    pub fn selector_matches(&self) -> Option<u32> {
        let (selector, labels) = (&self.range.selector, &self.request.node.labels);
        let is_selected = selector.iter().all(|(key, value)| labels.get(key) == Some(value));
        is_selected.then(|| count(selector.len()))
    }

    /// Its families, in the order that the node's CIDRs will have.
    pub fn families(&self) -> Vec<Family> {
        self.range.families.iter().map(|blocks| blocks.prefix.family).collect()
    }

    pub fn prefix(&self, family: Family) -> Option<String> {
        Some(self.blocks(family)?.prefix.to_string())
    }

    /// The prefix length of a node's block, unless the policy asks for another.
    pub fn block_length(&self, family: Family) -> Option<u8> {
        Some(self.blocks(family)?.length)
    }

    /// How many such blocks are free, after earlier answers in this batch. Saturates.
    pub fn free_blocks(&self, family: Family) -> u64 {
        let free = self.blocks(family).map_or(0, |blocks| self.request.count_free(blocks));
        free.try_into().unwrap_or(u64::MAX)
    }

    /// Whether a block of this length is free in the part of `prefix` that lies in this range.
    pub fn has_room(&self, prefix: &str, length: u8) -> bool {
        let inside = |prefix: Prefix| self.blocks(prefix.family)?.prefix.intersection(prefix);
        let prefix = Prefix::parse(prefix).ok().and_then(inside);
        prefix.and_then(|prefix| self.request.first_free(Blocks { prefix, length })).is_some()
    }

    /// A prefix of this length in which nothing is in use: the one that the node was in, if it is
    /// rejoining, and otherwise the lowest. Prefixes with blocks in their cool-down period come
    /// last.
    pub fn first_empty(&self, family: Family, length: u8) -> Option<String> {
        Some(self.request.first_free(Blocks { length, ..self.blocks(family)? })?.to_string())
    }

    /// The prefixes of this length in which nodes with this label hold or claim CIDRs, in address
    /// order. With no value: those of the nodes that lack the label.
    pub fn prefixes_held_by(
        &self,
        family: Family,
        length: u8,
        key: &str,
        value: Option<&str>,
    ) -> Vec<String> {
        let Some(Blocks { prefix, .. }) = self.blocks(family) else { return Vec::new() };
        let around = self.request.held_by(key, value).filter_map(|cidr| cidr.widened_to(length));
        let mut held: Vec<_> = around.filter(|around| prefix.contains(*around)).collect();
        held.dedup();
        held.iter().map(Prefix::to_string).collect()
    }

    fn blocks(&self, family: Family) -> Option<Blocks> {
        self.range.families.iter().copied().find(|blocks| blocks.prefix.family == family)
    }
}

/// The ranges that a policy chooses for the node, in order of preference. The host takes the first
/// choice that has room, and if none has, the node waits.
///
/// A deleted node's blocks have a cool-down period. During it, the node gets them back from any
/// choice that allows them, and other nodes get them only when no choice has other room.
#[derive(Debug)]
pub struct Answer(pub(crate) RefCell<Recorded>);

/// The calls that a policy has made on its [`Answer`].
#[derive(Debug, Default)]
pub(crate) struct Recorded {
    pub choices: Vec<Rc<RefCell<Preference>>>,
    pub why_wait: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// One call of [`Answer::prefer`], with the constraints that were added through its [`Choice`].
#[derive(Debug, Default)]
pub(crate) struct Preference {
    pub range: String,
    pub reason: String,
    pub lengths: BTreeMap<Family, u8>,
    pub within: Vec<String>,
}

impl Answer {
    /// Adds a range as the next choice. One range may be chosen several times.
    pub fn prefer(&self, range_name: &str, reason: &str) -> Choice {
        let (range, reason) = (range_name.into(), reason.into());
        let choice = Rc::new(RefCell::new(Preference { range, reason, ..Preference::default() }));
        self.0.borrow_mut().choices.push(choice.clone());
        Choice(choice)
    }

    /// Says why the node waits, should no choice have room.
    pub fn wait(&self, reason: &str) {
        self.0.borrow_mut().why_wait = reason.into();
    }

    /// Explains something that led to no choice, such as a range that was passed over.
    pub fn note(&self, message: &str) {
        self.0.borrow_mut().notes.push(message.into());
    }

    /// Reports that the policy has failed to work out a part of its answer. The rest still
    /// applies, but `plan --policy` and a shadow count the call as failed.
    pub fn warn(&self, message: &str) {
        self.0.borrow_mut().warnings.push(message.into());
    }
}

/// One preferred range, whose methods constrain the block that the host picks from it. It counts
/// even if it is dropped untouched. A choice that could never be met, such as a prefix outside its
/// range, makes the host refuse the whole answer.
#[derive(Debug)]
pub struct Choice(Rc<RefCell<Preference>>);

impl Choice {
    /// Asks for a block with this prefix length.
    pub fn set_block_length(&self, family: Family, length: u8) {
        self.0.borrow_mut().lengths.insert(family, length);
    }

    /// Keeps the block of this prefix's family inside the prefix.
    pub fn stay_within(&self, prefix: &str) {
        self.0.borrow_mut().within.push(prefix.into());
    }
}
