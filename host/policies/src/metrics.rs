//! Counts and times calls, whatever the hook.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use nodeward_model::policy::{Fault, Hook, Policy, PolicyError};
use nodeward_model::text::Text;
use nodeward_runtime::gauges::{self, Gauges};
use nodeward_sandbox::Sandbox;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

/// The names and values of a series' labels.
type Labels<const N: usize> = [(&'static str, String); N];

/// The durations and failures of calls, by hook and policy.
#[derive(Clone, Debug)]
pub struct PolicyMetrics {
    calls: Family<Labels<2>, Histogram, fn() -> Histogram>,
    failures: Family<Labels<3>, Counter>,
    /// The failure reasons that have been counted. Removing a policy's series needs them, since a
    /// family cannot be searched.
    reasons: Arc<Mutex<BTreeSet<&'static str>>>,
}

/// A policy whose calls are recorded in the metrics.
pub struct Timed<P> {
    policy: P,
    calls: Histogram,
    /// Where failures are counted. It is None for an instance whose failed calls are repeated.
    failures: Option<PolicyMetrics>,
}

impl PolicyMetrics {
    pub fn new(registry: &mut Registry, sandbox: &Sandbox) -> Self {
        let sandbox = sandbox.clone();
        registry.register_collector(gauges::collector(move || {
            let help = "Compiled modules in memory, other than the built-ins.";
            vec![Gauges::new(
                "policy_modules",
                help,
                [],
                [([""; 0], sandbox.modules_in_use() as i64)],
            )]
        }));
        let metrics = Self {
            calls: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(1e-5, 10.0, 7))
            }),
            failures: Family::default(),
            reasons: Arc::default(),
        };
        let help = "Time taken by calls to a policy";
        registry.register_with_unit(
            "policy_call_duration",
            help,
            Unit::Seconds,
            metrics.calls.clone(),
        );
        registry.register(
            "policy_failures",
            "Calls that gave no usable answer",
            metrics.failures.clone(),
        );
        metrics
    }

    /// Wraps a policy so that its calls are timed and its failures counted.
    pub fn timed<H: Hook, P: Policy<H>>(&self, policy: P) -> Timed<P> {
        let labels = [("hook", H::NAME.into()), ("policy", policy.name().to_string())];
        Timed {
            calls: self.calls.get_or_create_owned(&labels),
            policy,
            failures: Some(self.clone()),
        }
    }

    /// Drops the series of a policy that is gone.
    pub(crate) fn forget<H: Hook>(&self, policy: &str) {
        let [hook, policy] =
            [("hook", H::NAME), ("policy", policy)].map(|(name, value)| (name, value.to_owned()));
        for reason in self.reasons.lock().unwrap_or_else(PoisonError::into_inner).iter().copied() {
            self.failures.remove(&[hook.clone(), policy.clone(), ("reason", reason.into())]);
        }
        self.calls.remove(&[hook, policy]);
    }

    fn count_failure<H: Hook>(&self, policy: &str, fault: &Fault) {
        self.reasons.lock().unwrap_or_else(PoisonError::into_inner).insert(fault.reason());
        let labels = [("hook", H::NAME), ("policy", policy), ("reason", fault.reason())];
        self.failures.get_or_create(&labels.map(|(name, value)| (name, value.into()))).inc();
    }

    /// Counts an answer that the host refused. Calls that fail are counted by [`Timed`].
    pub fn count_refusal<H: Hook>(&self, PolicyError { policy, fault, .. }: &PolicyError) {
        if matches!(fault, Fault::Refused(_)) {
            self.count_failure::<H>(policy, fault);
        }
    }
}

impl<H: Hook, P: Policy<H>> Policy<H> for Timed<P> {
    fn name(&self) -> &Text {
        self.policy.name()
    }

    fn version(&self) -> &str {
        self.policy.version()
    }

    fn decide(&mut self, request: &H::Request) -> Result<H::Answer, Fault> {
        let began = Instant::now();
        let answer = self.policy.decide(request);
        self.calls.observe(began.elapsed().as_secs_f64());
        if let (Err(fault), Some(metrics)) = (&answer, &self.failures) {
            metrics.count_failure::<H>(self.policy.name(), fault);
        }
        answer
    }

    fn split(&self) -> Vec<Box<dyn Policy<H> + Send + '_>> {
        let timed =
            |policy| Box::new(Timed { policy, calls: self.calls.clone(), failures: None }) as _;
        self.policy.split().into_iter().map(timed).collect()
    }
}
