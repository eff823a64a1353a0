//! What `--wait` waits for.

use std::collections::BTreeSet;

use nodeward_api::{HostState, PolicyStatus};
use nodeward_cluster::{Client, list_all};
use nodeward_controller::policies::{PolicyObject, config_maps};

use crate::output;

#[derive(PartialEq, Eq)]
pub enum Verdict {
    Well,
    NotYet,
    Refused(String),
}

pub async fn of(client: &Client, state: &HostState) -> Verdict {
    let refused = state.policies.iter().find(|policy| policy.phase == PolicyStatus::REFUSED);
    let is_done = |policy: &PolicyStatus| {
        [PolicyStatus::RUNNING, PolicyStatus::OFF].contains(&&*policy.phase)
    };
    let verdict = match refused {
        Some(PolicyStatus { name, error, .. }) => {
            Verdict::Refused(format!("policy {name} is refused: {error}"))
        }
        None if is_well(state) && state.policies.iter().all(is_done) => Verdict::Well,
        None => return Verdict::NotYet,
    };
    if has_seen_policies(client, state).await { verdict } else { Verdict::NotYet }
}

/// Just after an apply, the status still speaks of the ConfigMaps as they were.
async fn has_seen_policies(client: &Client, state: &HostState) -> bool {
    let Some(controller) = state.controller.as_ref().filter(|_| !state.policies.is_empty()) else {
        return true;
    };
    let versions = list_all(client, &config_maps(&controller.namespace), |json| {
        PolicyObject::decode(json).resource_version
    })
    .await;
    match versions {
        Ok(versions) => {
            versions.iter().collect::<BTreeSet<_>>()
                == state.policies.iter().filter_map(|it| it.config_map_version.as_ref()).collect()
        }
        Err(error) if error.code() == Some(403) => {
            output::warn(&format!("the status may not show the latest edit of a policy: {error}"));
            true
        }
        Err(_) => false,
    }
}

fn is_well(state: &HostState) -> bool {
    state.conditions.iter().all(|condition| match condition.type_.as_str() {
        "Ready" => condition.status == "True",
        other => !other.ends_with("Degraded") || condition.status == "False",
    })
}

/// The first thing that keeps it from being well.
pub fn cause(state: &HostState) -> String {
    let failing =
        state.conditions.iter().filter(|it| it.type_ != "Ready" && !it.message.is_empty());
    let loading = state.policies.iter().filter(|it| it.phase == PolicyStatus::LOADING);
    let mut causes = failing
        .map(|it| it.message.clone())
        .chain(loading.map(|it| format!("policy {} is loading", it.name)));
    causes.next().unwrap_or("the controller has not caught up".into())
}
