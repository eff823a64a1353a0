//! One module per command, and what `plan`, `explain` and `plugin` share.

pub mod agent;
pub mod approve;
pub mod completion;
pub mod controller;
pub mod crds;
pub mod explain;
mod liveness;
pub mod maintenance;
pub mod plan;
pub mod plugin;
pub mod status;
mod world;
