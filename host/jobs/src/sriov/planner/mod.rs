//! SR-IOV: from policies to each node's configuration, from that to steps, and who changes when.
//!
//! ```text
//! policies ─► revision ─► render ─► rollout ─► NodeState ─► actions ─► plan ─► steps
//!             └───────── the controller ─────┘              └───── the agent ─────┘
//! ```

mod case;
mod halt;
mod index;
mod ledger;
mod pass;
mod pauses;
mod policy;
mod removals;
mod render;
mod rollout;
mod silence;
mod trial;

pub use case::{Forecast, NodeState, RESTORE_SECONDS};
pub use index::RolloutIndex;
pub use ledger::Ledger;
pub use policy::{Policy, PolicyError, Revision};
pub use removals::{JOB, POLICY_KIND, ResourceHold};
pub use render::{Remark, Rendering, render};
pub use rollout::{Drains, Outcome, PoolRollout, Rollout, Stage, View, rollout};
pub use silence::Silences;
pub use trial::Trial;
