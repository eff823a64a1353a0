//! Caches decisions, so that nodes which look alike to a policy share one call.
//!
//! A policy's answer depends only on what it reads. So if another node's features would have given
//! the same reply to each of its reads, the policy would have said the same of that node.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::{Features, Options, Proposal};

/// A call that reads more than this is not cached, since comparing its reads would cost too much.
const MAX_READ_BYTES: usize = 64 << 10;
const MAX_DECISIONS: usize = 32;

/// After this many misses in a row, the policy is assumed to read something that no two nodes
/// share.
const MAX_MISSES: usize = 128;

/// One thing that a policy has read of a node's features. It may cover more than was read, but
/// never less.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FeatureRead {
    /// The policy read the names of all features.
    Names,
    /// The policy read the `spec.labels` of the node's NodeFeatures.
    RequestedLabels,
    /// The policy read which kinds of element this feature has.
    Kinds(String),
    /// The policy may have read any element of this feature.
    Whole(String),
    /// The policy read one flag or attribute, which is given by its feature and its name.
    Element(String, String),
}

/// Everything that one call has read of a node's features.
#[derive(Debug, Default)]
pub struct FeatureReads {
    all: BTreeSet<FeatureRead>,
    bytes: usize,
}

/// The latest calls to one policy in one pass, each with what it read and what it answered.
#[derive(Default)]
pub(super) struct DecisionCache {
    latest: VecDeque<(FeatureReads, Arc<Features>, Arc<Proposal>)>,
    misses: usize,
}

impl FeatureRead {
    /// Whether this read gives the same result for both nodes.
    fn is_same(&self, a: &Features, b: &Features) -> bool {
        match self {
            Self::Names => a.names() == b.names(),
            Self::RequestedLabels => a.requested_labels().eq(b.requested_labels()),
            Self::Kinds(feature) => a.kinds(feature) == b.kinds(feature),
            Self::Whole(feature) => a.parts(feature).eq(b.parts(feature)),
            Self::Element(feature, name) => {
                a.has_flag(feature, name) == b.has_flag(feature, name)
                    && a.attribute(feature, name) == b.attribute(feature, name)
            }
        }
    }
}

impl FeatureReads {
    pub fn add(&mut self, read: FeatureRead) {
        let text = match &read {
            FeatureRead::Names | FeatureRead::RequestedLabels => 0,
            FeatureRead::Kinds(feature) | FeatureRead::Whole(feature) => feature.len(),
            FeatureRead::Element(feature, name) => feature.len() + name.len(),
        };
        if self.is_complete() && self.all.insert(read) {
            self.bytes += size_of::<FeatureRead>() + text;
        }
    }

    /// Whether every read has been recorded, which stops at the limit.
    fn is_complete(&self) -> bool {
        self.bytes <= MAX_READ_BYTES
    }
}

impl DecisionCache {
    /// Returns the answer of an earlier call whose reads give the same results for these features.
    pub fn find(&mut self, features: &Features, options: &Options) -> Option<Arc<Proposal>> {
        let found = self.latest.iter().find(|(reads, theirs, _)| {
            reads.all.iter().all(|read| read.is_same(features, theirs))
                && features.incompleteness(options) == theirs.incompleteness(options)
        });
        self.misses = if found.is_some() { 0 } else { self.misses + 1 };
        found.map(|(_, _, proposal)| proposal.clone())
    }

    /// Whether so many nodes in a row have matched no call that it keeps none.
    pub fn has_given_up(&self) -> bool {
        self.misses >= MAX_MISSES
    }

    /// Caches a call. The call must have read nothing but `features`.
    pub fn add(&mut self, reads: FeatureReads, features: &Arc<Features>, proposal: &Arc<Proposal>) {
        if self.has_given_up() {
            self.latest.clear();
        } else if reads.is_complete() {
            self.latest.truncate(MAX_DECISIONS - 1);
            self.latest.push_front((reads, features.clone(), proposal.clone()));
        }
    }
}
