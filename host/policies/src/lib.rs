//! Which policies decide, and how a new version takes over. It is the same for every hook.
//!
//! ```text
//! ConfigMap ─► fetch ─► compile ─► load ─┬─► trial ─► store as last good ─► decide
//!                                        └─► compare, in shadow
//! ```
//!
//! Invariant: a version from a ConfigMap decides only once it is the stored last good. So standbys
//! and restarts need no rule of their own: every replica follows that record.

mod aggregator;
mod allowlist;
mod brake;
mod holds;
mod input_versions;
mod last_good;
mod loader;
mod metrics;
mod module;
mod not_ready;
mod object;
mod one_shot;
mod parts;
mod policy_set;
mod reads;
mod reconciler;
mod registry;
mod rollback;
mod signature;
mod source;
mod store;
mod stored;
mod swap;
mod unserved;
mod version;
pub mod yaml;

pub use aggregator::StatusAggregator;
pub use allowlist::{Allowlist, NotAllowed, allowed_folder, allowed_kind};
pub use holds::BrakedHook;
use holds::{KindsRead, brake_name};
pub use input_versions::policy_versions;
pub use last_good::LastGood;
pub use loader::Loader;
pub use metrics::PolicyMetrics;
pub use module::{MAX_STORED_BYTES, ModuleError, gzip, read_file, unpack};
pub use not_ready::NotReady;
pub use object::{ObjectError, PolicyObject, config_maps};
pub use one_shot::{EditStage, OneShotPolicies};
pub use policy_set::{PolicySet, PolicyState, Running, enforcing};
pub use reads::{GROUPS, RULES, ReadSpec, ReadsError, node_feature_groups};
pub use reconciler::{PolicyHandle, PolicyReconciler};
pub use registry::{Registries, RegistryError, allowed_registry, install_tls_provider};
pub use rollback::{Rollback, RollbackError};
pub use signature::{KeysError, PublicKeys};
pub use source::SourceError;
pub use store::PolicyStore;
pub use stored::{DefaultPolicy, StoredPolicy};
pub use swap::evaluations::{comparison_status, run_trial};
pub use version::{
    MODE, MODULE, MODULE_GZ, PolicyMode, READS, SETTINGS, SOURCE, Version, VersionError,
};
