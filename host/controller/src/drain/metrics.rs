//! The job's metrics.

use nodeward_core::drain::{Phase, Plan};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use crate::series::{Labels, Series};

#[derive(Clone, Debug)]
pub struct DrainMetrics {
    pub(super) evictions: Counter,
    pub(super) decisions: Histogram,
    nodes: Family<Labels, Gauge>,
}

/// The gauges of one term. They go when it is dropped.
pub(super) struct Gauges(Series);

impl DrainMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (evictions, nodes): (Counter, Family<Labels, Gauge>) = Default::default();
        let decisions = Histogram::new(exponential_buckets(1e-3, 10.0, 5));
        registry.register("drain_evictions", "Pods evicted", evictions.clone());
        registry.register("drain_nodes", "Nodes that wait for a slot, or hold one", nodes.clone());
        let help = "Time taken to decide for every pool, policies included";
        registry.register_with_unit(
            "drain_decision_duration",
            help,
            Unit::Seconds,
            decisions.clone(),
        );
        Self { evictions, decisions, nodes }
    }

    pub(super) fn gauges(&self) -> Gauges {
        Gauges(Series::new(&self.nodes))
    }
}

impl Gauges {
    pub fn show(&mut self, plan: &Plan) {
        let series = plan.pools.iter().flat_map(|pool| {
            let count = |is: fn(Phase) -> bool| {
                plan.ledger
                    .slots
                    .iter()
                    .filter(|slot| slot.pool == pool.pool.name && is(slot.phase))
                    .count()
            };
            let counts = [
                ("waiting", pool.waiting.len()),
                ("draining", count(Phase::is_draining)),
                ("drained", count(|phase| phase == Phase::Drained)),
                ("returning", count(|phase| !phase.is_draining() && phase != Phase::Drained)),
            ];
            counts.map(|(state, count)| {
                (vec![("pool", pool.pool.name.to_string()), ("state", state.into())], count as i64)
            })
        });
        self.0.replace(series.collect());
    }
}
