//! The objects that a policy is given to read.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::text::Text;

/// The objects that a policy reads, keyed by the name of the entry that asks for them. Each list is
/// sorted by namespace and name.
pub type Reads = BTreeMap<String, Vec<ReadObject>>;

/// What a policy was loaded from, so that a job can say which versions it has acted on.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The digest of the policy's version.
    pub digest: String,
    /// The address and the version of each list of rules or groups that the policy was given.
    pub lists: Vec<(String, String)>,
}

/// One Kubernetes object that a policy reads, as JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadObject {
    pub id: Arc<ObjectId>,
    pub json: Text,
}

/// The identity of a Kubernetes object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub api_version: String,
    pub kind: String,
    /// The namespace, which is empty for a cluster-scoped object.
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}
