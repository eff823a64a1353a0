//! SR-IOV: from policies to each node's configuration, from that to steps, and who changes when.
//!
//! ```text
//! policies ─► revision ─► render ─► rollout ─► NodeState ─► actions ─► plan ─► steps
//!             └───────── the controller ─────┘              └───── the agent ─────┘
//! ```

mod cni;
mod halt;
mod index;
mod ledger;
pub mod networks;
mod node_context;
mod pass;
mod pauses;
mod policy;
mod removals;
mod render;
mod rollout;
mod silent_agents;
mod trial;

pub use index::RolloutIndex;
pub use ledger::Ledger;
pub use node_context::{Forecast, NodeState, RESTORE_SECONDS};
pub use policy::{Policy, PolicyError, Revision};
pub use removals::{JOB, POLICY_KIND, ResourceHold};
pub use render::{Remark, Rendering, render};
pub use rollout::{Drains, NodeRolloutState, Outcome, PoolRollout, Rollout, View, rollout};
pub use silent_agents::SilentAgents;
pub use trial::Trial;
