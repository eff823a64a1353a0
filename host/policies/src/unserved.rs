//! Reports the ConfigMaps that no policy reconciler looks after.

use nodeward_api::{HOOK_LABEL, PolicyStatus};
use nodeward_model::text::joined;
use nodeward_runtime::{ConditionDetail, Report};

use crate::aggregator::PolicyReport;
use crate::{PolicyObject, PolicyStore};

impl PolicyStore {
    /// Spawns a task that reports each policy whose hook is unknown or disabled, since no
    /// reconciler does. `known` are all the hooks, and `served` are those whose jobs run.
    pub fn report_unserved(&self, known: Vec<&'static str>, served: Vec<&'static str>) {
        let (mut store, slot) = (self.clone(), self.aggregator.slot("unserved"));

        tokio::spawn(async move {
            loop {
                if let Ok((objects, _)) = store.stored() {
                    let unserved = objects.iter().filter(|object| !served.contains(&&*object.hook));
                    slot.publish(unserved.map(|object| report(object, &known)).collect());
                }
                store.changed().await;
            }
        });
    }
}

fn report(object: &PolicyObject, known: &[&str]) -> PolicyReport {
    let PolicyObject { name, hook, .. } = object;
    let is_mistake = !known.contains(&&**hook);
    let (phase, reason, error) = match is_mistake {
        true => (
            PolicyStatus::REFUSED,
            "PolicyRejected",
            format!("its label {HOOK_LABEL} is {hook:?}, not one of {}", joined(known)),
        ),
        false => (
            PolicyStatus::OFF,
            "PolicyUnused",
            format!("the job that asks {hook} policies is disabled"),
        ),
    };
    let finding = ConditionDetail::new(reason, format!("policy {name} is not loaded: {error}"));
    let status = PolicyStatus {
        name: name.clone(),
        hook: hook.clone(),
        mode: object.mode.name().into(),
        phase: phase.into(),
        error,
        config_map_version: Some(object.resource_version.clone()),
        unused: true,
        ..PolicyStatus::default()
    };
    let summary =
        Report { degraded: is_mistake.then(|| finding.clone()), ..Report::healthy([status]) };
    PolicyReport { warnings: vec![object.notice(finding)], ..summary.into() }
}
