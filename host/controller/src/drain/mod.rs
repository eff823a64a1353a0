//! The `drain` job.

mod errands;
mod inputs;
mod job;
mod metrics;
mod orders;
mod penalties;
mod statuses;
mod stored;
mod summary;
mod words;

use nodeward_api::Mode;
use nodeward_core::drain::{DrainOrder, Pool};
use nodeward_core::policy::Policy;
use nodeward_sandbox::Batch;

pub use inputs::{Caches, Objects, list_workloads};
pub use job::Job;
pub use metrics::DrainMetrics;
pub use stored::read_ledger;
pub use words::{slot_status, waiting_node};

use crate::policies::{Lineup, Standing, Version};

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    /// The node that the controller runs on.
    pub own_node: Option<String>,
}

pub fn spread() -> Result<Version, String> {
    Version::built_in(Pool::SPREAD, "{}")
}

/// A policy that a pool names. If it is absent, the pool waits: it never falls back.
pub fn find_policy<'a, P: Policy<DrainOrder> + 'a>(
    lineup: &'a Lineup<DrainOrder>,
    name: &str,
    wrap: impl FnOnce(Batch<'a, DrainOrder>) -> P,
) -> Result<Box<dyn Policy<DrainOrder> + 'a>, String> {
    match lineup.get(name) {
        Some(Standing::Started(Ok(loaded))) => Ok(Box::new(wrap(loaded.batch()))),
        Some(Standing::Started(Err(why))) => Err(why.clone()),
        Some(Standing::Starting) => Err(format!("policy {name} is being loaded")),
        Some(Standing::Off) => Err(format!("policy {name} is off")),
        None => Err(format!(
            "there is no ConfigMap {name:?} with the label nodeward.io/hook=drain-order"
        )),
    }
}
