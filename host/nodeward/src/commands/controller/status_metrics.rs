//! Exports the parts of HostStatus that alerts need as gauges.

use nodeward_api::{Comparison, HostState, HostStatus, Mode};
use nodeward_model::brake::Reason;
use nodeward_runtime::Cache;
use nodeward_runtime::gauges::{self, Gauges};
use prometheus_client::collector::Collector;
use prometheus_client::metrics::gauge::Gauge;

use crate::holds::hold_lists;

/// Computes gauges from the stored HostStatus at each scrape, so that alerts agree with
/// `nodeward status`. Only the leader exports them.
pub fn collector(stored: Cache<String>, is_leader: Gauge) -> Box<dyn Collector> {
    let state = move || {
        let stored = stored.clone().snapshot().ok().filter(|_| is_leader.get() == 1)?;
        serde_json::from_str::<HostStatus>(stored.first()?).ok()?.status
    };
    gauges::collector(move || state().iter().flat_map(of_state).collect())
}

fn of_state(state: &HostState) -> [Gauges; 4] {
    let conditions = state.conditions.iter().map(|it| ([&it.type_], (it.status == "True").into()));
    let in_force = hold_lists(state).into_iter().filter(|list| list.mode == Some(Mode::Enforce));
    let holds = in_force.flat_map(|list| {
        let count = |reason| list.holds.iter().filter(|hold| hold.reason == reason).count() as i64;
        Reason::ALL.map(|reason| ([list.part, reason.name()], count(reason.name())))
    });
    let phases = state.policies.iter().map(|it| ([&it.hook, &it.name, &it.mode, &it.phase], 1));
    let shadows = state.policies.iter().filter_map(|it| {
        let Comparison { compared, differing, failed, .. } = it.shadow.as_ref()?.comparison;
        let counts =
            [("same", compared - differing - failed), ("differing", differing), ("failed", failed)];
        Some(counts.map(|(result, count)| ([&*it.hook, &it.name, result], count)))
    });
    [
        Gauges::new(
            "condition",
            "Whether a condition of HostStatus is True.",
            ["type"],
            conditions,
        ),
        Gauges::new(
            "holds",
            "Holds that wait for a person, in the policies and the jobs that enforce.",
            ["part", "reason"],
            holds,
        ),
        Gauges::new(
            "policy_phase",
            "1 for the phase of a policy's wanted version.",
            ["hook", "policy", "mode", "phase"],
            phases,
        ),
        Gauges::new(
            "policy_shadow_subjects",
            "Nodes or pools on which a shadow was compared: same, differing or failed.",
            ["hook", "policy", "result"],
            shadows.flatten(),
        ),
    ]
}
