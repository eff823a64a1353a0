//! A policy that ran out of fuel or time is not asked about that pool again for a while. All pools
//! share one pass, and pods cause frequent passes, so it would slow down every other pool.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_model::UnixTime;
use nodeward_model::policy::{Fault, Policy};
use nodeward_model::text::Text;
use nodeward_policies::PolicySet;

use super::planner::{Answer, DrainOrder, RETRY_SECONDS, Request};

/// The policies that are not asked about a pool for now. Clones share one record.
#[derive(Clone, Default)]
pub(super) struct PolicyBackoffs(Arc<Mutex<ByPolicyAndPool>>);

/// When each back-off ends and the fault that began it, keyed by the policy's name and the pool's.
type ByPolicyAndPool = HashMap<(Text, Text), (UnixTime, Fault)>;

impl PolicyBackoffs {
    /// Ends the back-offs of the policies that have a new version. One that has only read new data
    /// keeps them.
    pub fn reset_for_new_versions(
        &self,
        earlier: &PolicySet<DrainOrder>,
        policy_set: &PolicySet<DrainOrder>,
    ) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).retain(|(name, _), _| {
            earlier
                .get(name)
                .zip(policy_set.get(name))
                .is_some_and(|(old, new)| new.is_same_version(old))
        });
    }
}

/// A policy that repeats its last fault, without being run, while it is backing off.
pub(super) struct WithBackoff<P>(pub P, pub PolicyBackoffs);

impl<P: Policy<DrainOrder>> Policy<DrainOrder> for WithBackoff<P> {
    fn name(&self) -> &Text {
        self.0.name()
    }

    fn version(&self) -> &str {
        self.0.version()
    }

    fn decide(&mut self, request: &Arc<Request>) -> Result<Answer, Fault> {
        let Self(policy, PolicyBackoffs(policy_backoffs)) = self;
        let mut policy_backoffs = policy_backoffs.lock().unwrap_or_else(PoisonError::into_inner);
        policy_backoffs.retain(|_, (until, _)| request.now < *until);
        let key = (policy.name().clone(), request.pool.name.clone());
        if let Some((_, fault)) = policy_backoffs.get(&key) {
            return Err(fault.clone());
        }
        policy.decide(request).inspect_err(|fault| {
            if matches!(fault, Fault::OutOfFuel(_) | Fault::TimedOut(_)) {
                policy_backoffs.insert(key, (request.now + RETRY_SECONDS, fault.clone()));
            }
        })
    }
}
