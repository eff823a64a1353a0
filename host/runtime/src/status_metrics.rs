//! Exports the parts of HostStatus that alerts need as gauges.

use std::fmt;

use nodeward_api::{HostState, HostStatus};
use nodeward_model::brake::Reason;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use crate::Cache;
use crate::series::Labels;

/// Computes gauges from the stored HostStatus at each scrape, so that alerts agree with
/// `nodeward status`. Only the leader exports them.
#[derive(Debug)]
pub struct StatusMetrics {
    pub stored: Cache<String>,
    pub is_leader: Gauge,
}

impl StatusMetrics {
    fn state(&self) -> Option<HostState> {
        let stored = self.stored.clone().snapshot().ok().filter(|_| self.is_leader.get() == 1)?;
        serde_json::from_str::<HostStatus>(stored.iter().next()?).ok()?.status
    }
}

impl Collector for StatusMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let Some(state) = self.state() else { return Ok(()) };
        let [conditions, holds, phases, shadows]: [Family<Labels, Gauge>; 4] = Default::default();
        for (part, list) in state.holds_in_force() {
            for reason in Reason::ALL.map(Reason::name) {
                let count = list.iter().filter(|hold| hold.reason == reason).count();
                let labels = vec![("part", part.into()), ("reason", reason.into())];
                holds.get_or_create(&labels).inc_by(count as i64);
            }
        }
        for condition in state.conditions {
            conditions
                .get_or_create(&vec![("type", condition.type_)])
                .set((condition.status == "True").into());
        }
        for policy in state.policies {
            let labels = |more: Labels| {
                [vec![("hook", policy.hook.clone()), ("policy", policy.name.clone())], more]
                    .concat()
            };
            phases
                .get_or_create(&labels(vec![("mode", policy.mode), ("phase", policy.phase)]))
                .set(1);
            let Some(it) = policy.shadow.map(|shadow| shadow.comparison) else { continue };
            let same = it.compared - it.differing - it.failed;
            for (result, count) in
                [("same", same), ("differing", it.differing), ("failed", it.failed)]
            {
                shadows.get_or_create(&labels(vec![("result", result.into())])).set(count);
            }
        }
        for (name, help, family) in [
            ("condition", "Whether a condition of HostStatus is True.", conditions),
            (
                "holds",
                "Holds that wait for a person, in the policies and the jobs that enforce.",
                holds,
            ),
            ("policy_phase", "1 for the phase of a policy's wanted version.", phases),
            (
                "policy_shadow_subjects",
                "Nodes or pools on which a shadow was compared: same, differing or failed.",
                shadows,
            ),
        ] {
            family.encode(encoder.encode_descriptor(name, help, None, family.metric_type())?)?;
        }
        Ok(())
    }
}
