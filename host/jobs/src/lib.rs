//! The jobs. Each has one folder, with its inputs, its planner, its hook and its reconciler.

pub mod agents;
pub mod cidr;
pub mod drain;
mod fleet;
pub mod labels;
mod rollout_channels;
pub mod sriov;

use nodeward_model::policy::Hook;

pub use fleet::Fleet;
pub use rollout_channels::RolloutChannels;

/// The name of every hook.
pub const HOOKS: [&str; 3] =
    [cidr::planner::Cidr::NAME, labels::planner::Labels::NAME, drain::planner::DrainOrder::NAME];
