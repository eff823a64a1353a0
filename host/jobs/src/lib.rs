//! The jobs, with one folder for each. [`Job`] says what a folder provides.
//!
//! Invariant: a job's `planner` is pure. It has no I/O, clock, async, kube or wasmtime, so the
//! controller and the commands make the same decisions. A test holds it to that.

pub mod cidr;
pub mod drain;
pub mod labels;
pub mod run;
pub mod sriov;

pub mod agents;
mod dry_run;
pub mod flags;
mod job;
mod object_status;
mod replica;
mod rollout_channels;
mod unread;

pub use dry_run::{Context, DryRun, DryRunError, PlanSection, Section};
pub use job::{Configs, Job, JobHook, JobSummary};
pub use replica::Replica;
pub use unread::Unread;
