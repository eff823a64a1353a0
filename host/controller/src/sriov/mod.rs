//! The `sriov` job.

mod dependents;
mod inputs;
mod job;
mod order;
mod revisions;
mod stale_pods;
mod summary;

use nodeward_api::Mode;
use nodeward_core::label_selector::LabelSelector;

pub use dependents::Search;
pub use inputs::{Caches, Objects, policies, read_ledger};
pub use job::{Job, SriovMetrics};
pub use summary::Summary;

#[derive(Clone, Debug)]
pub struct Config {
    pub mode: Mode,
    /// The controller's own, where the revisions are.
    pub namespace: String,
    pub policy_namespace: String,
    /// As it was written, and as it is used.
    pub node_selector: (Option<String>, LabelSelector),
    /// Whether an agent that asks for a drain can get one.
    pub has_drains: bool,
}
