//! One module per command, and what `plan`, `explain` and `plugin` share.

pub mod agent;
pub mod approve;
mod case;
pub mod completion;
pub mod controller;
pub mod crds;
pub mod explain;
pub mod history;
mod inputs;
mod liveness;
pub mod maintenance;
pub mod migrate;
pub mod plan;
pub mod plugin;
mod project;
mod report;
pub mod rollback;
pub mod run;
pub mod status;
mod unread;
