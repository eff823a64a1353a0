//! The job's metrics.

use std::collections::HashMap;

use nodeward_api::{BlockUsage, NodeCounts};
use nodeward_runtime::series::{GaugeSet, Labels};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::status::Summary;

/// The job's metric families, which are registered once for the process.
#[derive(Clone, Debug, Default)]
pub struct CidrMetrics {
    pub(super) assigned: Counter,
    blocks: Family<Labels, Gauge>,
    nodes: Family<Labels, Gauge>,
    problems: Family<Labels, Gauge>,
}

/// The gauges of one term. They go when it is dropped.
pub(super) struct Gauges([GaugeSet; 3]);

impl CidrMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register(
            "cidr_assignments",
            "Patches that gave a node its pod CIDRs",
            metrics.assigned.clone(),
        );
        registry.register(
            "cidr_range_blocks",
            "Blocks of a range that are used, reserved for Services, cooling or free; these add up to its size",
            metrics.blocks.clone(),
        );
        registry.register(
            "cidr_nodes",
            "Nodes whose pod CIDRs are assigned, pending or waiting",
            metrics.nodes.clone(),
        );
        registry.register(
            "cidr_problems",
            "Bad ranges, and nodes with bad CIDRs",
            metrics.problems.clone(),
        );
        metrics
    }

    pub(super) fn gauges(&self) -> Gauges {
        Gauges([&self.blocks, &self.nodes, &self.problems].map(GaugeSet::new))
    }
}

impl Gauges {
    /// Sets every gauge from the summary, and removes the series that it no longer has.
    pub fn show(&mut self, summary: &Summary) {
        let mut blocks = HashMap::new();
        for range in &summary.ranges {
            for BlockUsage { cidr, used, reserved, free, cooling, .. } in &range.families {
                for (state, count) in [
                    ("used", *used),
                    ("reserved", *reserved),
                    ("cooling", *cooling),
                    ("free", free - cooling),
                ] {
                    blocks.insert(
                        vec![
                            ("range", range.name.clone()),
                            ("cidr", cidr.clone()),
                            ("state", state.into()),
                        ],
                        count,
                    );
                }
            }
        }
        let NodeCounts { assigned, pending, waiting, .. } = summary.nodes;
        let nodes = [("assigned", assigned), ("pending", pending), ("waiting", waiting)];
        let nodes = nodes.map(|(state, count)| (vec![("state", state.into())], count));
        let mut problems = HashMap::new();
        for problem in &summary.problems.all {
            *problems.entry(vec![("reason", problem.reason.to_string())]).or_default() += 1;
        }
        for (series, values) in self.0.iter_mut().zip([blocks, nodes.into(), problems]) {
            series.replace(values);
        }
    }
}
