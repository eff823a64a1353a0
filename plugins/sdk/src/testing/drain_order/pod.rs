//! Builds a pod, and its disruption budgets.

use std::collections::BTreeMap;

use crate::fake::Pairs;

/// At first it is Running and Ready, and belongs to a ReplicaSet of its own name.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakePod {
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) labels: Pairs,
    pub(crate) annotations: Pairs,
    pub(crate) owner: Option<(String, String)>,
    pub(crate) priority: i32,
    pub(crate) requests: BTreeMap<String, f64>,
    pub(crate) started: Option<f64>,
    pub(crate) phase: String,
    pub(crate) is_ready: bool,
    pub(crate) has_empty_dir: bool,
    pub(crate) budgets: BTreeMap<String, FakeBudget>,
}

impl FakePod {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
            labels: Pairs::new(),
            annotations: Pairs::new(),
            owner: Some(("ReplicaSet".into(), name.into())),
            priority: 0,
            requests: BTreeMap::new(),
            started: None,
            phase: "Running".into(),
            is_ready: true,
            has_empty_dir: false,
            budgets: BTreeMap::new(),
        }
    }

    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.into(), value.into());
        self
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.annotations.insert(key.into(), value.into());
        self
    }

    /// The pod of a `DaemonSet`, or of a `Node`, stays through a drain.
    pub fn owner(self, kind: &str, name: &str) -> Self {
        Self { owner: Some((kind.into(), name.into())), ..self }
    }

    /// A pod with no controller blocks a drain.
    pub fn no_owner(self) -> Self {
        Self { owner: None, ..self }
    }

    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// In the resource's base unit, such as cores or bytes.
    pub fn requested(mut self, name: &str, amount: f64) -> Self {
        self.requests.insert(name.into(), amount);
        self
    }

    pub fn started(self, at: f64) -> Self {
        Self { started: Some(at), ..self }
    }

    /// Only a pod that is `Running` can be Ready.
    pub fn phase(self, phase: &str) -> Self {
        Self { phase: phase.into(), ..self }
    }

    pub fn not_ready(self) -> Self {
        Self { is_ready: false, ..self }
    }

    pub fn empty_dir(self) -> Self {
        Self { has_empty_dir: true, ..self }
    }

    /// Pods of one namespace draw on the same budget if it has the same name.
    pub fn budget(mut self, budget: FakeBudget) -> Self {
        self.budgets.insert(budget.name.clone(), budget);
        self
    }
}

/// A PodDisruptionBudget. It allows as many disruptions as it has healthy pods to spare.
#[derive(Clone, Debug)]
#[must_use]
pub struct FakeBudget {
    pub(crate) name: String,
    pub(crate) current_healthy: u32,
    pub(crate) desired_healthy: u32,
    pub(crate) expected_pods: u32,
}

impl FakeBudget {
    /// At first all its pods are healthy, and all must stay so.
    pub fn new(name: &str, expected_pods: u32) -> Self {
        Self {
            name: name.into(),
            current_healthy: expected_pods,
            desired_healthy: expected_pods,
            expected_pods,
        }
    }

    pub fn current_healthy(self, current_healthy: u32) -> Self {
        Self { current_healthy, ..self }
    }

    pub fn desired_healthy(self, desired_healthy: u32) -> Self {
        Self { desired_healthy, ..self }
    }
}
