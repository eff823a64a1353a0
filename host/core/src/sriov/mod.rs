//! SR-IOV: from policies to each node's configuration, from that to steps, and who changes when.
//!
//! ```text
//! policies ─► revision ─► render ─► rollout ─► NodeState ─► course ─► plan ─► steps
//!             └───────── the controller ─────┘              └──── the agent ─────┘
//! ```

mod case;
mod course;
mod device_plugin;
mod halt;
mod ledger;
mod pass;
mod pauses;
mod plan;
mod policy;
mod record;
mod removals;
mod render;
mod rollout;
mod silence;
mod step;
mod trial;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use case::{Forecast, NodeState};
pub use course::{Course, Situation, course};
pub use device_plugin::PluginConfig;
pub use ledger::Ledger;
pub use plan::{Host, MODULES, PfPlan, Refusal, is_bound_as, plan};
pub use policy::{Policy, Revision};
pub use record::{Cause, Failure, PfRecord, Reboot, Record};
pub use removals::{JOB, POLICY_KIND, ResourceHold};
pub use render::{Remark, Rendering, render};
pub use rollout::{
    Drains, NewNodes, Outcome, PoolRollout, Rollout, Stage, UNCONFIGURED_TAINT, View, rollout,
};
pub use silence::Silences;
pub use step::Step;
pub use trial::Trial;

/// Short, since it is in names.
fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    format!("{:x}", Sha256::digest(json))[..16].into()
}
