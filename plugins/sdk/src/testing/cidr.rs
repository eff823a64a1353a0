//! Tests of a `cidr` policy. No block is cooling here.

use std::collections::BTreeMap;
use std::sync::Arc;

pub use super::{FakeContext, FakeNode};
use crate::cidr::{Answer, Policy, Request};
use crate::fake::Pairs;
use crate::fake::cidr::{DEFAULT_RANGE, Preference, Recorded};
use crate::fake::prefix::{Blocks, Prefix};

super::runner::define_runner!();

/// A policy's answer, and what the host would make of it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// What the node gets, from the first choice that has room. Empty if it waits.
    pub cidrs: Vec<String>,
    /// The range of each choice, in order.
    pub preferred: Vec<String>,
    /// By range: the reason for the first choice of it.
    pub reasons: BTreeMap<String, String>,
    /// Empty if the policy did not say.
    pub why_wait: String,
    pub notes: Vec<String>,
}

impl<P: Policy> Loaded<P> {
    /// Fails if the policy does, or if one of its choices could never be met.
    pub fn decide(&self, request: &FakeRequest) -> Result<Decision, String> {
        let answer = Answer(Default::default());
        let asked = self.policy.decide(&Request(Arc::new(request.clone())), &answer);
        asked.map_err(|error| error.to_string())?;

        let Recorded { choices, why_wait, notes } = answer.0.take();
        let mut decision = Decision { why_wait, notes, ..Decision::default() };
        for choice in choices.iter().map(|choice| choice.take()) {
            let windows = request.windows(&choice)?;
            if decision.cidrs.is_empty() {
                let place = |window| Some(request.first_free(window)?.to_string());
                let placed: Option<_> = windows.into_iter().map(place).collect();
                decision.cidrs = placed.unwrap_or_default();
            }
            decision.preferred.push(choice.range.clone());
            decision.reasons.entry(choice.range).or_insert(choice.reason);
        }
        Ok(decision)
    }
}

/// A node that needs CIDRs, and the cluster around it.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeRequest {
    pub(crate) node: Arc<FakeNode>,
    pub(crate) ranges: BTreeMap<String, Arc<FakeRange>>,
    /// The prefixes that are in use, each with the nodes that hold it. A service range has none.
    taken: BTreeMap<Prefix, Vec<FakeNode>>,
}

impl FakeRequest {
    pub fn new(node: impl Into<FakeNode>) -> Self {
        Self { node: Arc::new(node.into()), ranges: BTreeMap::new(), taken: BTreeMap::new() }
    }

    pub fn range(mut self, range: FakeRange) -> Self {
        self.ranges.insert(range.name.clone(), Arc::new(range));
        self
    }

    /// Adds a CIDR that another node holds. Panics if it is not one.
    #[track_caller]
    pub fn held(mut self, cidr: &str, holder: impl Into<FakeNode>) -> Self {
        self.taken.entry(parse(cidr)).or_default().push(holder.into());
        self
    }

    /// Adds a prefix that no node may get. Panics if it is not one.
    #[track_caller]
    pub fn service_range(mut self, prefix: &str) -> Self {
        self.taken.entry(parse(prefix)).or_default();
        self
    }

    pub(crate) fn held_by(&self, key: &str, value: Option<&str>) -> impl Iterator<Item = Prefix> {
        let has_label = move |node: &FakeNode| node.labels.get(key).map(String::as_str) == value;
        let held = self.taken.iter().filter(move |(_, holders)| holders.iter().any(has_label));
        held.map(|(cidr, _)| *cidr)
    }

    pub(crate) fn first_free(&self, blocks: Blocks) -> Option<Prefix> {
        blocks.free_runs(self.taken.keys().copied()).first().map(|(first, _)| *first)
    }

    pub(crate) fn count_free(&self, blocks: Blocks) -> u128 {
        blocks.free_runs(self.taken.keys().copied()).iter().map(|(_, count)| count).sum()
    }

    /// Where a choice lets the host look, for each family of its range.
    fn windows(&self, choice: &Preference) -> Result<Vec<Blocks>, String> {
        let name = &choice.range;
        let range = self.ranges.get(name).ok_or(format!("there is no range named {name:?}"))?;
        let mut windows = range.families.clone();
        for within in &choice.within {
            let within = Prefix::parse(within)?;
            let narrowed =
                windows.iter_mut().find_map(|w| Some((w.prefix.intersection(within)?, w)));
            let (prefix, window) = narrowed.ok_or(format!("{within} is outside range {name}"))?;
            window.prefix = prefix;
        }
        for window in &mut windows {
            window.length = *choice.lengths.get(&window.prefix.family).unwrap_or(&window.length);
            if !window.fit() {
                let Blocks { prefix, length } = window;
                return Err(format!("a /{length} block does not fit in {prefix} of range {name}"));
            }
        }
        Ok(windows)
    }
}

/// At first it selects every node, and has no addresses.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeRange {
    pub(crate) name: String,
    pub(crate) labels: Pairs,
    pub(crate) selector: Pairs,
    pub(crate) families: Vec<Blocks>,
}

impl FakeRange {
    /// A ClusterCIDR.
    pub fn new(name: &str) -> Self {
        let (labels, selector, families) = Default::default();
        Self { name: name.into(), labels, selector, families }
    }

    /// The range that comes from the controller's flags. It is named `--cluster-cidr`.
    pub fn from_flags() -> Self {
        Self::new(DEFAULT_RANGE)
    }

    /// Gives the next family its prefix, cut into blocks of this length. Panics if they do not fit.
    #[track_caller]
    pub fn blocks(mut self, prefix: &str, length: u8) -> Self {
        let blocks = Blocks { prefix: parse(prefix), length };
        assert!(blocks.fit(), "a /{length} block does not fit in {prefix}");
        self.families.retain(|other| other.prefix.family != blocks.prefix.family);
        self.families.push(blocks);
        self
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    /// Adds a requirement to its selector: the node must have this label.
    pub fn selects(mut self, key: &str, value: &str) -> Self {
        self.selector.insert(key.into(), value.into());
        self
    }
}

#[track_caller]
fn parse(text: &str) -> Prefix {
    Prefix::parse(text).expect("a test's own prefix")
}
