//! Tests of a `labels` policy.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use super::{FakeContext, FakeNode};
use crate::fake::Pairs;
use crate::fake::labels::{Recorded, Scope};
use crate::labels::{Answer, Policy, Request};
use crate::{ObjectRef, Taint};

super::runner::define_runner!();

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

impl<P: Policy> Loaded<P> {
    /// Fails if the policy does, or if it names an object that it does not read.
    pub fn decide(&self, request: &FakeRequest) -> Result<Decision, String> {
        let answer = Answer { recorded: Default::default(), is_explaining: request.is_explaining };
        let request = Request { given: request.clone(), has_read_features: false.into() };
        self.policy.decide(&request, &answer).map_err(|error| error.to_string())?;

        if request.has_read_features.get() && request.given.features.is_none() {
            answer.partial("", "the node has no NodeFeature");
        }
        let Recorded { decision, cited_objects, .. } = answer.recorded.take();
        for object in cited_objects.iter().chain(&decision.groups) {
            self.context.given.check(object)?;
        }
        Ok(decision)
    }
}

/// A node to be labelled. At first it has no NodeFeature, and reasons and notes are wanted.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeRequest {
    pub(crate) node: Arc<FakeNode>,
    pub(crate) features: Option<FakeFeatures>,
    is_explaining: bool,
}

impl FakeRequest {
    pub fn new(node: impl Into<FakeNode>) -> Self {
        Self { node: Arc::new(node.into()), features: None, is_explaining: true }
    }

    pub fn features(self, features: FakeFeatures) -> Self {
        Self { features: Some(features), ..self }
    }

    /// The controller asks without explaining, and `nodeward explain` with.
    pub fn explaining(self, is_explaining: bool) -> Self {
        Self { is_explaining, ..self }
    }
}

/// A node's NodeFeature objects, merged. Each method adds to what is there, and a clone is cheap.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct FakeFeatures {
    pub(crate) flags: Arc<BTreeMap<String, BTreeSet<String>>>,
    pub(crate) attributes: Arc<BTreeMap<String, Pairs>>,
    pub(crate) instances: Arc<BTreeMap<String, Vec<Pairs>>>,
    pub(crate) requested_labels: Arc<Vec<Pairs>>,
}

impl FakeFeatures {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn flags<'a>(mut self, feature: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        entry(&mut self.flags, feature).extend(names.into_iter().map(String::from));
        self
    }

    pub fn attributes<'a>(
        mut self,
        feature: &str,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        entry(&mut self.attributes, feature).extend(owned(attributes));
        self
    }

    /// Adds the feature's next instance.
    pub fn instance<'a>(
        mut self,
        feature: &str,
        attributes: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        entry(&mut self.instances, feature).push(owned(attributes));
        self
    }

    /// Publishes the feature with an empty list of instances, which is not the same as its absence.
    pub fn no_instances(mut self, feature: &str) -> Self {
        entry(&mut self.instances, feature).clear();
        self
    }

    /// Adds the next object's `spec.labels`.
    pub fn requested_labels<'a>(
        mut self,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        Arc::make_mut(&mut self.requested_labels).push(owned(labels));
        self
    }
}

fn entry<'a, T: Clone + Default>(all: &'a mut Arc<BTreeMap<String, T>>, name: &str) -> &'a mut T {
    Arc::make_mut(all).entry(name.into()).or_default()
}

fn owned<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Pairs {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}
