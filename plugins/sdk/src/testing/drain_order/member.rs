//! Builds a node of a pool, and its demands.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{FakeNode, FakePod};
use crate::fake::Pairs;
use crate::fake::drain::Stage;

/// At first it is Ready and has no pods. Unless it is idle or given demands, it has one since zero.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeMember {
    pub(crate) node: Arc<FakeNode>,
    pub(crate) stage: Stage,
    pub(crate) is_ready: bool,
    pub(crate) is_cordoned: bool,
    pub(crate) demands: Vec<FakeDemand>,
    pub(crate) attempts: Vec<(f64, f64, String)>,
    pub(crate) last_released: Option<f64>,
    pub(crate) pods: BTreeMap<(String, String), Arc<FakePod>>,
}

impl FakeMember {
    /// Neither a candidate nor the holder of a slot.
    pub fn idle(node: impl Into<FakeNode>) -> Self {
        Self::at(Stage::Idle, node.into())
    }

    /// A candidate. Those that have waited equally long are listed by name.
    pub fn waiting(node: impl Into<FakeNode>) -> Self {
        Self::at(Stage::Waiting, node.into())
    }

    /// It holds a slot, is cordoned, and is about to evict.
    pub fn evicting(node: impl Into<FakeNode>) -> Self {
        Self::at(Stage::Evicting, node.into())
    }

    /// It holds a slot, is cordoned, and is being worked on.
    pub fn drained(node: impl Into<FakeNode>) -> Self {
        Self::at(Stage::Drained, node.into())
    }

    /// Labels its node.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        Arc::make_mut(&mut self.node).labels.insert(key.into(), value.into());
        self
    }

    pub fn not_ready(self) -> Self {
        Self { is_ready: false, ..self }
    }

    /// Someone else has cordoned it.
    pub fn cordoned(self) -> Self {
        Self { is_cordoned: true, ..self }
    }

    pub fn demand(mut self, demand: FakeDemand) -> Self {
        self.demands.push(demand);
        self.demands.sort_by(|a, b| a.since.total_cmp(&b.since));
        self
    }

    /// Adds a drain that yielded.
    pub fn attempt(mut self, started: f64, ended: f64, reason: &str) -> Self {
        self.attempts.push((started, ended, reason.into()));
        self.attempts.sort_by(|a, b| a.0.total_cmp(&b.0));
        self
    }

    pub fn last_released(self, at: f64) -> Self {
        Self { last_released: Some(at), ..self }
    }

    pub fn pod(mut self, pod: FakePod) -> Self {
        self.pods.insert((pod.namespace.clone(), pod.name.clone()), Arc::new(pod));
        self
    }

    fn at(stage: Stage, node: FakeNode) -> Self {
        Self {
            node: Arc::new(node),
            stage,
            is_ready: true,
            is_cordoned: false,
            demands: Vec::new(),
            attempts: Vec::new(),
            last_released: None,
            pods: BTreeMap::new(),
        }
    }
}

/// At first it is a need that the agent reported at time zero, for `all-pods`.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeDemand {
    pub(crate) request_name: Option<String>,
    pub(crate) labels: Pairs,
    pub(crate) reason: String,
    pub(crate) requestor: Option<String>,
    pub(crate) is_urgent: bool,
    pub(crate) disruption: String,
    pub(crate) since: f64,
}

impl FakeDemand {
    pub fn new(reason: &str) -> Self {
        Self {
            request_name: None,
            labels: Pairs::new(),
            reason: reason.into(),
            requestor: None,
            is_urgent: false,
            disruption: "all-pods".into(),
            since: 0.0,
        }
    }

    /// Makes it a DrainRequest.
    pub fn request_name(self, name: &str) -> Self {
        Self { request_name: Some(name.into()), ..self }
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    pub fn requestor(self, requestor: &str) -> Self {
        Self { requestor: Some(requestor.into()), ..self }
    }

    pub fn urgent(self) -> Self {
        Self { is_urgent: true, ..self }
    }

    pub fn disruption(self, disruption: &str) -> Self {
        Self { disruption: disruption.into(), ..self }
    }

    pub fn since(self, since: f64) -> Self {
        Self { since, ..self }
    }
}
