//! The job's gauges, and its histogram.

use std::collections::BTreeMap;

use nodeward_runtime::gauges::Gauges;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use super::planner::{Phase, Plan, PoolHealth};
use super::stuck::Stuck;

/// Registers the histogram of how long a pass takes to decide.
pub fn decision_durations(registry: &mut Registry) -> Histogram {
    let durations = Histogram::new(exponential_buckets(1e-3, 10.0, 5));
    let help = "Time taken to decide for every pool, policies included";
    registry.register_with_unit("drain_decision_duration", help, Unit::Seconds, durations.clone());
    durations
}

pub fn gauges(plan: &Plan, stuck: &[Stuck]) -> Vec<Gauges> {
    let nodes = plan.pools.iter().flat_map(|it| {
        let slots = || plan.ledger.slots.iter().filter(|slot| slot.pool == it.pool.name);
        let draining = slots().filter(|slot| slot.phase.is_draining()).count();
        let drained = slots().filter(|slot| slot.phase == Phase::Drained).count();
        let returning = slots().count() - draining - drained;
        [
            ("waiting", it.waiting.len()),
            ("draining", draining),
            ("drained", drained),
            ("returning", returning),
        ]
        .map(|(state, count)| ([&*it.pool.name, state], count as i64))
    });
    let stuck = stuck.iter().map(|node| ([node.pool.as_deref().unwrap_or_default()], 1));
    let stuck = plan.pools.iter().map(|it| ([&*it.pool.name], 0)).chain(stuck);
    // The oldest comes last, and so stays.
    let oldest =
        BTreeMap::from_iter(plan.ledger.slots.iter().rev().map(|it| ([&it.pool], it.granted)));
    let none = PoolHealth::default();
    let health = || {
        plan.pools
            .iter()
            .map(|it| (&*it.pool.name, plan.health.pools.get(&it.pool.name).unwrap_or(&none)))
    };
    let unfit = health().flat_map(|(pool, it)| {
        let repairing = it.nodes.iter().filter(|it| it.reason == "Repairing").count();
        let stuck = it.nodes.iter().filter(|it| it.is_stuck).count();
        [
            ("waiting", it.nodes.len() - repairing - stuck),
            ("repairing", repairing),
            ("stuck", stuck),
            ("unknown", it.unknown_count),
        ]
        .map(|(state, count)| ([pool, state], count as i64))
    });
    vec![
        Gauges::new(
            "unfit_nodes",
            "Unfit nodes that are waiting, repairing or stuck, and nodes whose health is unknown.",
            ["pool", "state"],
            unfit,
        ),
        Gauges::new(
            "repair_halted",
            "1 while a pool has too many unfit nodes for any repair to begin.",
            ["pool"],
            health().map(|(pool, it)| ([pool], it.halted.is_some().into())),
        ),
        Gauges::new(
            "pool_paused",
            "1 while a pool is paused, for any reason.",
            ["pool"],
            plan.pools.iter().map(|it| ([&*it.pool.name], it.pool.is_paused().into())),
        ),
        Gauges::new(
            "drain_nodes",
            "Nodes that are waiting, draining, drained or returning.",
            ["pool", "state"],
            nodes,
        ),
        Gauges::new(
            "drain_stuck_nodes",
            "Nodes whose drain or return will not get on until a person acts.",
            ["pool"],
            stuck,
        ),
        Gauges::new(
            "drain_oldest_slot_timestamp_seconds",
            "When the oldest of a pool's slots was granted, if it has any.",
            ["pool"],
            oldest,
        ),
    ]
}
