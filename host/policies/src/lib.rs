//! Which policies decide, and how a new version takes over. It is the same for every hook.
//!
//! ```text
//! ConfigMap ─► fetch ─► compile ─► load ─┬─► trial ─► store as last good ─► decide
//!                                        └─► compare, in shadow
//! ```
//!
//! Invariant: a version from a ConfigMap decides only once it is the stored last good. So standbys
//! and restarts need no rule of their own: every replica follows that record.

mod board;
mod cast;
mod guard;
mod holds;
mod keeper;
mod last_good;
mod library;
mod lineup;
mod loader;
mod metrics;
mod object;
mod observed;
mod outlook;
mod parts;
mod reads;
mod registry;
mod rehearsals;
mod roster;
mod runner;
mod source;
mod strays;
mod tasks;
mod version;
pub mod yaml;

pub use board::Board;
pub use cast::{Cast, Role};
pub use holds::{Guarded, KindsRead, brake_name};
pub use last_good::LastGood;
pub use library::Library;
pub use lineup::{Lineup, Running, Standing, enforcing};
pub use loader::{Allowed, Loader, Setback};
pub use metrics::PolicyMetrics;
pub use object::{PolicyObject, config_maps};
pub use observed::policy_versions;
pub use reads::node_feature_groups;
pub use reads::{GROUPS, RULES, ReadSpec, allowed_kind};
pub use registry::{Registries, allowed_registry};
pub use rehearsals::{comparison_status, try_out};
pub use roster::{Policies, Roster};
pub use source::{MAX_STORED_BYTES, gzip, read_file, unpack};
pub use version::{MODE, MODULE, MODULE_GZ, PolicyMode, READS, SETTINGS, SOURCE, Version};
