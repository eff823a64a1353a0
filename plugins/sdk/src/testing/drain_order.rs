//! Tests of a `drain-order` policy. The pool has the default rules for eviction.

use std::collections::BTreeMap;

pub use super::{FakeContext, FakeNode};
use crate::drain_order::{Answer, Policy, Request};
use crate::fake::drain::{Action, Directive};
use crate::fake::fixtures::member::DrainState;
pub use crate::fake::fixtures::member::{FakeDemand, FakeMember};
pub use crate::fake::fixtures::pod::{FakeBudget, FakePod};
pub use crate::fake::fixtures::pool::FakePool;

super::runner::define_runner!();

/// The answer of a `drain-order` policy, for a test to assert on. Only the first call about each
/// node counts. The lists have nodes' names, in the order given.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    /// The candidates that may go. The host grants slots in this order, as far as the pool's rules
    /// allow.
    pub go: Vec<String>,
    /// The candidates that are held back. One that is in neither list waits too, if this is the
    /// pool's first policy.
    pub wait: Vec<String>,
    pub let_finish: Vec<String>,
    /// Names that the host would pass over, because the policy was not asked that about them.
    pub ignored: Vec<String>,
    /// The reason that was given for each node.
    pub reasons: BTreeMap<String, String>,
    /// For each node, when the policy would be asked again. That is a whole second, and after now.
    pub until: BTreeMap<String, f64>,
    pub warnings: Vec<String>,
}

impl<P: Policy> Loaded<P> {
    /// Fails if the policy does.
    pub fn decide(&self, pool: &FakePool) -> Result<Decision, String> {
        let answer = Answer { directives: Default::default(), warnings: Default::default() };
        self.policy.decide(&Request(pool.clone()), &answer).map_err(|error| error.to_string())?;

        let mut decision = Decision { warnings: answer.warnings.take(), ..Decision::default() };
        for Directive { action, node, reason, until } in answer.directives.take() {
            let (state, names) = match action {
                Action::Go => (DrainState::Waiting, &mut decision.go),
                Action::Wait => (DrainState::Waiting, &mut decision.wait),
                Action::LetFinish => (DrainState::Evicting, &mut decision.let_finish),
            };
            if pool.members.get(&node).is_none_or(|member| member.state != state) {
                decision.ignored.push(node);
            } else if !decision.reasons.contains_key(&node) {
                names.push(node.clone());
                if let Some(until) = until.filter(|until| until.is_finite()) {
                    decision.until.insert(node.clone(), until.ceil().max(pool.now + 1.0));
                }
                decision.reasons.insert(node, reason);
            }
        }
        Ok(decision)
    }
}
