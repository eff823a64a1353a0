//! Reports the ConfigMaps that no roster looks after.

use nodeward_api::{HOOK_LABEL, PolicyStatus, Section};
use nodeward_cluster::{Finding, Report};
use nodeward_core::HOOKS;
use nodeward_core::text::joined;

use super::board::Entry;
use super::{Library, PolicyObject};

impl Library {
    /// `served` are the hooks whose jobs run.
    pub fn report_strays(&self, served: Vec<&'static str>) {
        let (mut library, post) = (self.clone(), self.board.post("strays"));

        tokio::spawn(async move {
            loop {
                if let Ok((objects, _)) = library.stored() {
                    let strays = objects.iter().filter(|object| !served.contains(&&*object.hook));
                    post.pin(strays.map(|object| entry(object)).collect());
                }
                library.changed().await;
            }
        });
    }
}

fn entry(object: &PolicyObject) -> Entry {
    let PolicyObject { name, hook, .. } = object;
    let is_mistake = !HOOKS.contains(&&**hook);
    let (phase, reason, error) = match is_mistake {
        true => (
            PolicyStatus::REFUSED,
            "PolicyRejected",
            format!("its label {HOOK_LABEL} is {hook:?}, not one of {}", joined(HOOKS)),
        ),
        false => (
            PolicyStatus::OFF,
            "PolicyUnused",
            format!("the job that asks {hook} policies is disabled"),
        ),
    };
    let finding = Finding::new(reason, format!("policy {name} is not loaded: {error}"));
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
    let report = Report {
        degraded: is_mistake.then(|| finding.clone()),
        ..Report::healthy(Section::Policies(vec![status]))
    };
    Entry { warnings: vec![object.notice(finding)], ..report.into() }
}
