//! The answer of a `labels` policy, as the fake records it and a test reads it.

use std::collections::BTreeMap;

use super::values::{ObjectRef, Taint};

/// What a policy wants on the node.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub extended_resources: BTreeMap<String, String>,
    /// In the order first given.
    pub taints: Vec<Taint>,
    pub groups: Vec<ObjectRef>,
    /// By key, of whatever kind. Only while explaining.
    pub reasons: BTreeMap<String, String>,
    /// By key: the source that was cited when it was set.
    pub sources: BTreeMap<String, String>,
    /// Each as `Reason: message`.
    pub warnings: Vec<String>,
    /// Only while explaining.
    pub notes: Vec<String>,
    pub(crate) doubts: Vec<(Scope, String)>,
}

impl Decision {
    /// Why the host would not change or remove this key; none if it would. The host is taken to
    /// know no sources from earlier answers, as after a restart.
    pub fn why_partial(&self, key: &str) -> Option<&str> {
        let covers = |scope: &Scope| match scope {
            Scope::Prefix(prefix) => key.starts_with(prefix),
            Scope::Key(name) => key == name,
            Scope::Source(source) => self.sources.get(key).is_none_or(|own| own == source),
        };
        self.doubts.iter().find(|(scope, _)| covers(scope)).map(|(_, reason)| reason.as_str())
    }
}

/// Which keys an answer is partial for.
#[derive(Clone, Debug)]
pub(crate) enum Scope {
    Prefix(String),
    Key(String),
    Source(String),
}
