//! The `drain` job.

mod abandoned;
mod agents;
mod apply;
mod failures;
mod hook;
mod input;
mod metrics;
pub mod objects;
mod penalties;
pub mod planner;
pub mod pods;
mod reconciler;
mod retaint;
mod status;
mod statuses;
mod stored;
mod stuck;
mod volumes;
mod words;
mod workloads;

use std::sync::Arc;

use nodeward_api::Mode;
use nodeward_model::policy::Policy;
use nodeward_model::text::Text;
use nodeward_sandbox::Batch;
use planner::{DrainOrder, Pool, View};

pub use input::{Caches, Objects, requests_since};
pub use metrics::DrainMetrics;
pub use reconciler::Job;
pub use stored::read_ledger;
pub use words::{slot_status, waiting_node};
pub use workloads::WorkloadLists;
pub(crate) use workloads::pods_on;

use nodeward_policies::{DefaultPolicy, PolicySet, PolicyState};

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    /// The node that the controller runs on.
    pub own_node: Option<String>,
}

pub fn spread() -> Result<DefaultPolicy, String> {
    DefaultPolicy::built_in(Pool::SPREAD, "{}").map_err(|error| error.to_string())
}

/// A pool does without a policy that runs only in shadow, unless it has no other.
pub fn without_shadows(mut view: Arc<View>, policy_set: &PolicySet<DrainOrder>) -> Arc<View> {
    let is_shadow = |name: &Text| matches!(policy_set.get(name), Some(PolicyState::Shadow));
    for place in 0..view.pools.len() {
        let policies = &view.pools[place].policies;
        if policies.iter().any(is_shadow) && !policies.iter().all(is_shadow) {
            Arc::make_mut(&mut Arc::make_mut(&mut view).pools[place])
                .policies
                .retain(|name| !is_shadow(name));
        }
    }
    view
}

/// A policy that a pool names. If it is absent, the pool waits: it never falls back.
pub fn find_policy<'a, P: Policy<DrainOrder> + 'a>(
    policy_set: &'a PolicySet<DrainOrder>,
    name: &str,
    wrap: impl FnOnce(Batch<'a, DrainOrder>) -> P,
) -> Result<Box<dyn Policy<DrainOrder> + 'a>, String> {
    match policy_set.get(name) {
        Some(state) => Ok(Box::new(wrap(state.running(name)?.batch()))),
        None => Err(format!(
            "there is no ConfigMap {name:?} with the label nodeward.io/hook=drain-order"
        )),
    }
}
