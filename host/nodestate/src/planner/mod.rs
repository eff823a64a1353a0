//! Turns a node's configuration into the steps that apply it. The agent carries out the steps, and
//! the controller uses the same functions to forecast them.

mod device_plugin;
mod next_actions;
mod plan;
mod record;
mod refusal;
mod step;

use serde::Serialize;
use sha2::{Digest, Sha256};

pub use device_plugin::PluginConfig;
pub use next_actions::{AgentState, NextActions, next_actions};
pub use plan::{Host, MODULES, PfPlan, is_bound_as, plan};
pub use record::{Cause, Failure, PfRecord, Reboot, Record, is_later_retry};
pub use refusal::Refusal;
pub use step::Step;

/// A hash of a value's JSON, short enough to be part of an object's name.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    format!("{:x}", Sha256::digest(json))[..16].into()
}
