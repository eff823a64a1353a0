//! Runs: which nodes each wants next, and each node's way through the work.
//!
//! ```text
//! queued ─► drained ─► Working ─► Rebooting ─► Recovering ─► Verifying ─► given back
//!                         └───────────┴────────────┴────────────┴─► Failed ─► retried
//! ```
//!
//! The planner uses these terms:
//!
//! - A *record* ([`Record`]) is one run's progress in the ledger. A run with no `nodeSelector` is
//!   a *template* for repairs, and has no record.
//! - A *task* ([`Task`]) is one attempt at the work on one node. It belongs to a record or to a
//!   step of a repair.
//! - A task is *orphaned* if its run was deleted, its repair has moved on, or it was rebuilt from a
//!   pod after the ledger was lost.
//! - A *token* identifies a request to the drain job. That job repeats the token in its own ledger
//!   once the node is drained.
//! - A run's *digest* is a hash of its `work`, `reboot` and `verify`.
//! - A run is on *trial* until a node has succeeded with its current digest. Until then it works on
//!   one node at a time.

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
