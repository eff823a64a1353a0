//! The objects that a policy is given to read.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::text::Text;

/// By the name of the entry, each list by namespace and name.
pub type Reads = BTreeMap<String, Vec<ReadObject>>;

/// What a policy was loaded from, so that a job can say which versions it has acted on.
#[derive(Clone, Debug, Default)]
pub struct Origin {
    /// The digest of the policy's version.
    pub digest: String,
    /// The address and the version of each list of rules or groups that it was given.
    pub lists: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReadObject {
    pub id: Arc<ObjectId>,
    pub json: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub api_version: String,
    pub kind: String,
    /// Empty if it has none.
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
