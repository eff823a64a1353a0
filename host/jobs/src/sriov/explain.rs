//! A node's VFs, explained.

use nodeward_api::HoldStatus;
use nodeward_model::node::Node;
use nodeward_model::text::joined;
use nodeward_nodestate::{Need, Pf, PfSpec};
use nodeward_output as output;
use nodeward_runtime::brake::hold_status;
use serde::Serialize;

use super::dry_run::SriovDryRun;
use super::plan::Change;

/// The SR-IOV job's part of `nodeward explain`, for one node.
#[derive(Serialize)]
pub struct SriovExplanation {
    revision: String,
    target: String,
    #[serde(flatten)]
    change: Change,
    /// The holds that cover this node.
    holds: Vec<HoldStatus>,
    need: Option<Need>,
    /// What the agent finds, and what the target asks for.
    interfaces: Vec<Pf>,
    wanted: Vec<PfSpec>,
    remarks: Vec<String>,
}

/// Explains the node's rollout. Returns None if it has no agent.
pub fn explain(
    SriovDryRun { view, rollout, .. }: &SriovDryRun,
    node: &Node,
) -> Option<SriovExplanation> {
    let (outcome, state) =
        (rollout.nodes.iter().find(|it| it.node.name == node.name)?, view.states.get(&node.name)?);
    let remarks =
        outcome.wanted.remarks.iter().map(|it| format!("Policy {}: {}", it.policy, it.message));
    Some(SriovExplanation {
        revision: state.desired.configuration.revision.clone(),
        target: view.target.name.clone(),
        change: outcome.into(),
        holds: rollout
            .holds
            .iter()
            .filter(|it| it.hold.nodes.contains(&node.name))
            .map(|it| hold_status(&it.hold))
            .collect(),
        need: state.report.need.clone(),
        interfaces: state.report.interfaces.clone(),
        wanted: outcome.wanted.configuration.interfaces.clone(),
        remarks: remarks
            .chain(state.report.warnings.iter().map(|it| format!("Its agent warns: {it}")))
            .collect(),
    })
}

pub fn text(node: &str, it: &SriovExplanation) -> Vec<String> {
    let Change { stage, message, disruption, steps, .. } = &it.change;
    let revision = if it.revision.is_empty() {
        "no SR-IOV revision".into()
    } else {
        format!("SR-IOV revision {}", it.revision)
    };
    let mut lines = vec![format!("Node {node} has {revision}, and the target is {}.", it.target)];
    lines.push(if message.is_empty() {
        format!("{stage}.")
    } else {
        format!("{stage}: {message}")
    });
    lines.extend(steps.iter().map(|step| format!("To do on {step}")));
    lines.extend((!steps.is_empty()).then(|| format!("Disruption: {}", disruption.name())));
    lines.extend(it.need.iter().map(|need| {
        format!("Its agent asks for a drain ({}), for {}", need.scope.name(), need.reason)
    }));
    lines.extend(it.remarks.clone());
    lines.extend(it.holds.iter().map(|hold| output::hold(hold, "Held")));
    let rows = it.interfaces.iter().map(|pf| {
        let groups = it
            .wanted
            .iter()
            .filter(|spec| spec.pci_address == pf.pci_address)
            .flat_map(|spec| &spec.vf_groups);
        let groups = groups.map(|it| {
            format!(
                "{} {} as {} (policy {})",
                it.vf_range,
                it.device_type.name(),
                it.resource_name,
                it.policy_name
            )
        });
        let ids = format!("{}:{}", pf.vendor, pf.device_id);
        [
            pf.name.clone(),
            pf.pci_address.clone(),
            ids,
            format!("{} of {}", pf.num_vfs, pf.total_vfs),
            pf.mtu.to_string(),
            joined(groups),
        ]
    });
    vec![lines.join("\n"), output::table(["PF", "ADDRESS", "DEVICE", "VFS", "MTU", "WANTED"], rows)]
}
