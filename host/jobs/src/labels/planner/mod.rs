//! Labels, annotations, taints and extended resources, from policies to patches.
//!
//! ```text
//! features ─► policy ─► check ─► draft ─► hold ─► write
//!             one node and       one      the
//!             one policy         node     fleet
//! ```

mod answers;
mod braking;
mod check;
mod dependents;
mod draft;
mod feature_index;
mod features;
mod flapping;
mod fleet;
mod holds;
mod hook;
mod key;
mod last_list;
mod member;
mod node_index;
mod options;
mod precedents;
mod problems;
mod snapshot;
mod subject;
mod tracking;
mod write;

pub use check::{Proposal, Warning};
pub use dependents::Dependents;
pub use draft::Change;
use draft::Draft;
pub use features::{Feature, FeatureObject, FeatureSet, Features};
pub use fleet::{Counts, Fleet, Plan, Stance, View};
pub use holds::{Cause, Hold, JOB};
pub use hook::{Answer, Item, Labels, Request, Source};
pub use key::{Key, Kind};
pub use member::Member;
pub use options::Options;
pub use precedents::{Look, Looks};
pub use problems::{KEY_FLAPPING, Problem};
pub use snapshot::ClusterSnapshot;
pub use subject::Subject;
pub use tracking::has_tracked_keys;
pub use write::{Part, Write};

/// The built-in policy. Whatever runs under this name keeps nfd-master's tracking annotations.
pub const NFD: &str = "nfd";

/// Where nfd-master puts keys that name no namespace.
const FEATURE_NAMESPACE: &str = "feature.node.kubernetes.io";
