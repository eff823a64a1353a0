//! Labels, annotations, taints and extended resources, from policies to patches.
//!
//! ```text
//! features ─► policy ─► check ─► diff ─► hold ─► write
//!             one node and       one     all
//!             one policy         node    nodes
//! ```

mod answers;
mod braking;
mod check;
mod decision_cache;
mod dependents;
mod diff;
mod feature_index;
mod features;
mod flapping;
mod holds;
mod hook;
mod key;
mod node_entry;
mod node_index;
mod options;
mod pass;
mod problems;
mod snapshot;
mod subject;
mod tracking;
mod write;

pub use check::{Proposal, Warning};
pub use decision_cache::{FeatureRead, FeatureReads};
pub use dependents::Dependents;
pub use diff::Change;
use diff::NodeDiff;
pub use features::{Feature, FeatureObject, FeatureSet, Features};
pub use holds::{Hold, HoldCause, JOB};
pub use hook::{Answer, Item, Labels, Request, Source};
pub use key::{Key, Kind};
pub use node_entry::NodeEntry;
pub use options::Options;
pub use pass::{Counts, LabelPlanner, Plan, PolicyAvailability, View};
pub use problems::{KEY_FLAPPING, Problem};
pub use snapshot::ClusterSnapshot;
pub use subject::Subject;
pub use tracking::has_tracked_keys;
pub use write::{Endpoint, Write};

/// The name of the built-in policy. Whatever runs under this name keeps nfd-master's tracking
/// annotations.
pub const NFD: &str = "nfd";

/// The namespace that nfd-master gives to keys that name none.
const FEATURE_NAMESPACE: &str = "feature.node.kubernetes.io";
