//! The answer of a `labels` policy, as the fake records it and a test reads it.

use std::collections::BTreeMap;

use super::values::{ObjectRef, Taint};

/// The answer of a `labels` policy, for a test to assert on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Decision {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub extended_resources: BTreeMap<String, String>,
    /// The taints, in the order in which they were first set.
    pub taints: Vec<Taint>,
    pub groups: Vec<ObjectRef>,
    /// The reason for each key, of whatever kind. It is filled only while explaining.
    pub reasons: BTreeMap<String, String>,
    /// For each key, the source that was cited when it was set.
    pub sources: BTreeMap<String, String>,
    /// The warnings, each as `Reason: message`.
    pub warnings: Vec<String>,
    /// The notes, which are recorded only while explaining.
    pub notes: Vec<String>,
    pub(crate) partials: Vec<(PartialScope, String)>,
}

impl Decision {
    /// Why the host would not change or remove this key; none if it would. The host is taken to
    /// know no sources from earlier answers, as after a restart.
    pub fn why_partial(&self, key: &str) -> Option<&str> {
        let covers = |scope: &PartialScope| match scope {
            PartialScope::Prefix(prefix) => key.starts_with(prefix),
            PartialScope::Key(name) => key == name,
            PartialScope::Source(source) => self.sources.get(key).is_none_or(|own| own == source),
        };
        self.partials.iter().find(|(scope, _)| covers(scope)).map(|(_, reason)| reason.as_str())
    }
}

/// The keys for which an answer is marked incomplete.
#[derive(Clone, Debug)]
pub(crate) enum PartialScope {
    Prefix(String),
    Key(String),
    Source(String),
}
