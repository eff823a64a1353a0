//! Tests of a `cidr` policy. The fakes have no deleted nodes, so no block is in its cool-down
//! period.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::invalid_answer::InvalidAnswer;
pub use super::{FakeContext, FakeNode};
use crate::cidr::{Answer, Policy, Request};
use crate::fake::cidr::{Preference, Recorded};
pub use crate::fake::fixtures::cidr::{FakeRange, FakeRequest};
use crate::fake::prefix::{Blocks, Prefix};

super::runner::define_runner!();

/// The answer of a `cidr` policy and the CIDRs that it leads to, for a test to assert on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// What the node gets, from the first choice that has room. Empty if it waits.
    pub cidrs: Vec<String>,
    /// The range of each choice, in order.
    pub preferred: Vec<String>,
    /// For each range, the reason that was given when it was first chosen.
    pub reasons: BTreeMap<String, String>,
    /// The reason that the policy gave to `wait`, or empty if it gave none.
    pub why_wait: String,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl<P: Policy> Loaded<P> {
    /// Fails if the policy does, or if one of its choices could never be met.
    pub fn decide(&self, request: &FakeRequest) -> Result<Decision, String> {
        let answer = Answer(Default::default());
        let asked = self.policy.decide(&Request(Arc::new(request.clone())), &answer);
        asked.map_err(|error| error.to_string())?;

        let Recorded { choices, why_wait, notes, warnings } = answer.0.take();
        let mut decision = Decision { why_wait, notes, warnings, ..Decision::default() };
        for choice in choices.iter().map(|choice| choice.take()) {
            let families = allowed_blocks(request, &choice).map_err(|error| error.to_string())?;
            if decision.cidrs.is_empty()
                && let Some(cidrs) = allocate(request, &families)
            {
                decision.cidrs = cidrs;
            }
            decision.preferred.push(choice.range.clone());
            decision.reasons.entry(choice.range).or_insert(choice.reason);
        }
        Ok(decision)
    }
}

/// Returns, for each family of the chosen range, the blocks among which the host looks.
fn allowed_blocks(
    request: &FakeRequest,
    choice: &Preference,
) -> Result<Vec<Blocks>, InvalidAnswer> {
    let name = || choice.range.clone();
    let Some(range) = request.ranges.get(&choice.range) else {
        return Err(InvalidAnswer::UnknownRange(name()));
    };
    let mut families = range.families.clone();
    for text in &choice.within {
        let prefix = Prefix::parse(text).map_err(InvalidAnswer::InvalidPrefix)?;
        if let Some(blocks) = families.iter_mut().find(|it| it.prefix.family == prefix.family)
            && let Some(narrowed) = blocks.prefix.intersection(prefix)
        {
            blocks.prefix = narrowed;
        } else {
            return Err(InvalidAnswer::OutsideRange { prefix, range: name() });
        }
    }
    for blocks in &mut families {
        let (own, max) = (blocks.length, request.max_block_multiple);
        if let Some(length) = choice.lengths.get(&blocks.prefix.family) {
            blocks.length = *length;
        }
        if !blocks.fit() {
            return Err(InvalidAnswer::BlockDoesNotFit { blocks: *blocks, range: name() });
        }
        if u32::from(own.saturating_sub(blocks.length)) > max.max(1).ilog2() {
            return Err(InvalidAnswer::BlockTooLarge {
                length: blocks.length,
                own,
                max,
                range: name(),
            });
        }
    }
    Ok(families)
}

/// Returns the lowest free block of each family, or none at all if any family is full.
fn allocate(request: &FakeRequest, families: &[Blocks]) -> Option<Vec<String>> {
    let mut cidrs = Vec::new();
    for blocks in families {
        cidrs.push(request.first_free(*blocks)?.to_string());
    }
    Some(cidrs)
}
