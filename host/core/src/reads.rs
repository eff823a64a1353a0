//! The objects that a policy is given to read.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::text::Text;

/// By the name of the entry, each list by namespace and name.
pub type Reads = BTreeMap<String, Vec<ReadObject>>;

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
