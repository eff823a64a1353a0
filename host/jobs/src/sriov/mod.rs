//! The `sriov` job.

mod apply;
mod dependents;
mod input;
pub mod objects;
pub mod planner;
mod reconciler;
mod revisions;
mod stale_pods;
mod status;

use nodeward_api::Mode;
use nodeward_model::label_selector::LabelSelector;

pub use dependents::Search;
pub use input::{Caches, Objects, policies, read_ledger};
pub use reconciler::{Job, SriovMetrics};
pub use status::Summary;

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
