//! The job's metrics.

use nodeward_api::RolloutCounts;
use nodeward_runtime::series::{GaugeSet, Labels};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

/// The SR-IOV job's metrics, which are registered once for each process.
pub struct SriovMetrics(Family<Labels, Gauge>);

/// The gauges that only the leader has.
pub struct Gauges(GaugeSet);

impl SriovMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let nodes = Family::default();
        registry.register(
            "sriov_nodes",
            "Nodes with an agent that are updated, updating, waiting or failed",
            nodes.clone(),
        );
        Self(nodes)
    }

    pub fn gauges(&self) -> Gauges {
        Gauges(GaugeSet::new(&self.0))
    }
}

impl Gauges {
    pub fn show(&mut self, counts: RolloutCounts) {
        let RolloutCounts { updated, updating, waiting, failed, .. } = counts;
        let counts = [
            ("updated", updated),
            ("updating", updating),
            ("waiting", waiting),
            ("failed", failed),
        ];
        self.0.replace(counts.map(|(state, count)| (vec![("state", state.into())], count)).into());
    }
}
