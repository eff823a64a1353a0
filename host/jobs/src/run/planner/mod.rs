//! Runs: which nodes each wants next, and each node's way through the work.
//!
//! ```text
//! queued ─► drained ─► Working ─► Rebooting ─► Recovering ─► Verifying ─► given back
//!                         └───────────┴────────────┴────────────┴─► Failed ─► retried
//! ```

mod ledger;
mod leftovers;
mod plan;
mod pod;
mod queue;
mod records;
mod run;
mod task;

pub use ledger::{Ledger, Progress, Record};
pub use plan::{Agent, Plan, View, plan};
pub use pod::{PodAction, PodState, RunPod, Step, Termination};
pub use queue::{RunPlan, RunState, groups_left};
pub use run::{Reboot, Run};
pub use task::{Failure, Stage, Task, is_drained_for};

use sha2::{Digest, Sha256};

/// Returns 64 bits of the text's SHA-256, in hexadecimal.
pub fn short_hash(text: &str) -> String {
    let mut hash = format!("{:x}", Sha256::digest(text));
    hash.truncate(16);
    hash
}
