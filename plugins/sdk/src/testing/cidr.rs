//! Tests of a `cidr` policy. No block is cooling here.

use std::collections::BTreeMap;
use std::sync::Arc;

pub use super::{FakeContext, FakeNode};
use crate::cidr::{Answer, Policy, Request};
use crate::fake::cidr::{Preference, Recorded};
pub use crate::fake::fixtures::cidr::{FakeRange, FakeRequest};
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
            let windows = windows(request, &choice)?;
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

/// Where a choice lets the host look, for each family of its range.
fn windows(request: &FakeRequest, choice: &Preference) -> Result<Vec<Blocks>, String> {
    let name = &choice.range;
    let range = request.ranges.get(name).ok_or(format!("there is no range named {name:?}"))?;
    let mut windows = range.families.clone();
    for within in &choice.within {
        let within = Prefix::parse(within)?;
        let narrowed = windows.iter_mut().find_map(|w| Some((w.prefix.intersection(within)?, w)));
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
