//! The job's metrics.

use nodeward_api::LabelCounts;
use nodeward_model::brake::Reason;
use nodeward_runtime::series::{GaugeSet, Labels};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::status::Summary;

/// The job's metric families, which outlast a term as leader.
#[derive(Clone, Debug, Default)]
pub struct LabelMetrics {
    pub(super) patches: Counter,
    nodes: Family<Labels, Gauge>,
    holds: Family<Labels, Gauge>,
    problems: Family<Labels, Gauge>,
}

/// The gauges of one term. They go when it is dropped.
pub(super) struct Gauges {
    nodes: GaugeSet,
    holds: GaugeSet,
    problems: GaugeSet,
}

impl LabelMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let Self { patches, nodes, holds, problems } = Self::default();
        registry.register("label_patches", "Patches that changed a node's keys", patches.clone());
        registry.register(
            "label_nodes",
            "Nodes that are differing, pending or held; these overlap",
            nodes.clone(),
        );
        registry.register(
            "label_holds",
            "Groups of changes that wait for approval, for the reason Brake, Partial or Missing",
            holds.clone(),
        );
        registry.register(
            "label_problems",
            "Failing rules, refused keys and the like",
            problems.clone(),
        );
        Self { patches, nodes, holds, problems }
    }

    pub(super) fn gauges(&self) -> Gauges {
        let [nodes, holds, problems] =
            [&self.nodes, &self.holds, &self.problems].map(GaugeSet::new);
        Gauges { nodes, holds, problems }
    }
}

impl Gauges {
    pub fn show(&mut self, summary: &Summary) {
        let LabelCounts { differing, pending, held, .. } = summary.nodes;
        let nodes = [("differing", differing), ("pending", pending), ("held", held)];
        self.nodes
            .replace(nodes.map(|(state, count)| (vec![("state", state.into())], count)).into());
        let holds = Reason::ALL.map(Reason::name).map(|reason| {
            let count = summary.holds.iter().filter(|hold| hold.reason == reason).count();
            (vec![("reason", reason.into())], count as i64)
        });
        self.holds.replace(holds.into());
        self.problems.replace([(Vec::new(), summary.problems.len() as i64)].into());
    }
}
