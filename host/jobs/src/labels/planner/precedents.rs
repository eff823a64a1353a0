//! Nodes that look alike to a policy share one call.
//!
//! A policy's answer depends only on what it reads. So if another node's features would have given
//! the same reply to each of its looks, the policy would have said the same of that node.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use super::{Features, Options, Proposal};

/// A call that looks at more is not shared, since comparing would cost too much.
const MAX_LOOKED_BYTES: usize = 64 << 10;
const MAX_PRECEDENTS: usize = 32;

/// After this many nodes in a row, the policy is taken to read something that no two share.
const MAX_MISSES: usize = 128;

/// What a policy has read of a node's features. It may cover more than was read, but never less.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Look {
    Names,
    RequestedLabels,
    Kinds(String),
    Whole(String),
    /// A feature, and one of its flags or attributes.
    Element(String, String),
}

/// Those of one call.
#[derive(Debug, Default)]
pub struct Looks {
    all: BTreeSet<Look>,
    bytes: usize,
}

/// The latest calls in one turn of a policy.
#[derive(Default)]
pub(super) struct Precedents {
    latest: VecDeque<(Looks, Arc<Features>, Arc<Proposal>)>,
    misses: usize,
}

impl Look {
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

impl Looks {
    pub fn add(&mut self, look: Look) {
        let text = match &look {
            Look::Names | Look::RequestedLabels => 0,
            Look::Kinds(feature) | Look::Whole(feature) => feature.len(),
            Look::Element(feature, name) => feature.len() + name.len(),
        };
        if self.is_complete() && self.all.insert(look) {
            self.bytes += size_of::<Look>() + text;
        }
    }

    fn is_complete(&self) -> bool {
        self.bytes <= MAX_LOOKED_BYTES
    }
}

impl Precedents {
    pub fn find(&mut self, features: &Features, options: &Options) -> Option<Arc<Proposal>> {
        let found = self.latest.iter().find(|(looks, theirs, _)| {
            looks.all.iter().all(|look| look.is_same(features, theirs))
                && features.gap(options) == theirs.gap(options)
        });
        self.misses = if found.is_some() { 0 } else { self.misses + 1 };
        found.map(|(_, _, proposal)| proposal.clone())
    }

    /// For a call that read nothing but `features`.
    pub fn add(&mut self, looks: Looks, features: &Arc<Features>, proposal: &Arc<Proposal>) {
        if self.misses >= MAX_MISSES {
            self.latest.clear();
        } else if looks.is_complete() {
            self.latest.truncate(MAX_PRECEDENTS - 1);
            self.latest.push_front((looks, features.clone(), proposal.clone()));
        }
    }
}
