//! The job's metrics.

use std::collections::HashMap;

use nodeward_runtime::series::{GaugeSet, Labels};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use super::planner::{Phase, Plan};
use super::stuck::Stuck;

/// The drain job's metrics, which are registered once for each process.
#[derive(Clone, Debug)]
pub struct DrainMetrics {
    pub(super) evictions: Counter,
    pub(super) decisions: Histogram,
    nodes: Family<Labels, Gauge>,
    oldest: Family<Labels, Gauge>,
    stuck: Family<Labels, Gauge>,
}

/// The gauges of one term. They go when it is dropped.
pub(super) struct Gauges {
    nodes: GaugeSet,
    oldest: GaugeSet,
    stuck: GaugeSet,
}

impl DrainMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let (evictions, [nodes, oldest, stuck]): (Counter, [Family<Labels, Gauge>; 3]) =
            Default::default();
        let decisions = Histogram::new(exponential_buckets(1e-3, 10.0, 5));
        registry.register("drain_evictions", "Pods evicted", evictions.clone());
        let help = "Nodes that are waiting, draining, drained or returning";
        registry.register("drain_nodes", help, nodes.clone());
        let help = "Nodes whose drain or return will not get on until a person acts";
        registry.register("drain_stuck_nodes", help, stuck.clone());
        let help = "When the oldest of a pool's slots was granted, if it has any";
        registry.register_with_unit(
            "drain_oldest_slot_timestamp",
            help,
            Unit::Seconds,
            oldest.clone(),
        );
        let help = "Time taken to decide for every pool, policies included";
        registry.register_with_unit(
            "drain_decision_duration",
            help,
            Unit::Seconds,
            decisions.clone(),
        );
        Self { evictions, decisions, nodes, oldest, stuck }
    }

    pub(super) fn gauges(&self) -> Gauges {
        Gauges {
            nodes: GaugeSet::new(&self.nodes),
            oldest: GaugeSet::new(&self.oldest),
            stuck: GaugeSet::new(&self.stuck),
        }
    }
}

impl Gauges {
    pub fn show(&mut self, plan: &Plan, stuck: &[Stuck]) {
        let of_pool = |name: &str| vec![("pool", name.to_owned())];
        let mut counts: HashMap<_, _> =
            plan.pools.iter().map(|it| (of_pool(&it.pool.name), 0)).collect();
        for node in stuck {
            *counts.entry(of_pool(node.pool.as_deref().unwrap_or_default())).or_default() += 1;
        }
        self.stuck.replace(counts);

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
        self.nodes.replace(series.collect());
        // The oldest comes last, and so stays.
        let slots = plan.ledger.slots.iter().rev();
        self.oldest.replace(slots.map(|slot| (of_pool(&slot.pool), slot.granted)).collect());
    }
}
