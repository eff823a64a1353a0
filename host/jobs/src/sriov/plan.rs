//! Which nodes the SR-IOV policies would change, and how each would be disrupted.

use nodeward_api::{HoldStatus, Problem};
use nodeward_model::text::{counted, texts};
use nodeward_nodestate::Disruption;
use nodeward_output as output;
use nodeward_runtime::brake::hold_status;
use serde::Serialize;

use super::SriovJob;
use super::dry_run::SriovDryRun;
use super::planner::Outcome;
use crate::{Job, PlanSection, Section, dry_run};

const MAX_ROWS: usize = 50;

/// The SR-IOV job's part of `nodeward plan`.
#[derive(Serialize)]
struct SriovPlan {
    target: String,
    /// How many nodes have an agent.
    total: usize,
    changes: Vec<Change>,
    /// What would be done to NetworkAttachmentDefinitions.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    networks: Vec<String>,
    holds: Vec<HoldStatus>,
    problems: Vec<Problem>,
}

/// What the target would do to one node.
#[derive(Serialize)]
pub struct Change {
    node: String,
    /// Trying, Updating, Waiting, Held, Halted, Refused, Failed or Updated.
    pub stage: &'static str,
    pub message: String,
    pub disruption: Disruption,
    /// A line for each PF.
    pub steps: Vec<String>,
    refusals: Vec<String>,
}

impl From<&Outcome> for Change {
    fn from(Outcome { node, forecast, stage, .. }: &Outcome) -> Self {
        let is_refused = !forecast.refusals.is_empty();
        let plans = forecast.plans.iter().filter(|_| !is_refused);
        Self {
            node: node.name.to_string(),
            stage: stage.name(),
            message: stage.message().into(),
            disruption: if is_refused { Disruption::None } else { forecast.disruption() },
            steps: plans.map(|plan| format!("{}: {}", plan.name, plan.summary())).collect(),
            refusals: texts(&forecast.refusals),
        }
    }
}

pub fn section(run: &SriovDryRun) -> PlanSection {
    let plan = plan(run);
    let refusals = dry_run::refusals(&plan.problems, &["Invalid", "Unsupported", "Refused"]);
    PlanSection {
        refusals,
        holds: plan.holds.len(),
        section: Section::new(SriovJob::NAME, text(&plan), plan),
    }
}

fn plan(SriovDryRun { view, rollout, problems, network_changes, .. }: &SriovDryRun) -> SriovPlan {
    SriovPlan {
        target: view.target.name.clone(),
        total: rollout.nodes.len(),
        changes: rollout.nodes.iter().filter(|it| it.is_changed).map(Change::from).collect(),
        holds: rollout.holds.iter().map(|it| hold_status(&it.hold)).collect(),
        networks: network_changes.clone(),
        problems: problems.clone(),
    }
}

fn text(
    SriovPlan { target, total, changes, networks, holds, problems }: &SriovPlan,
) -> Vec<String> {
    let rows = changes.iter().take(MAX_ROWS).map(|it| {
        let what = if it.refusals.is_empty() { &it.steps } else { &it.refusals };
        [it.node.clone(), it.stage.into(), it.disruption.name().into(), what.join("; ")]
    });
    let more = changes.len().checked_sub(MAX_ROWS).filter(|count| *count > 0);
    vec![
        format!(
            "SR-IOV: revision {target} differs on {} of {} with an agent.",
            changes.len(),
            counted(*total, "node")
        ),
        output::table(["NODE", "AT FIRST", "DISRUPTION", "CHANGE"], rows),
        more.map(|count| format!("And {count} more; -o json has them all.")).unwrap_or_default(),
        output::table(["FOR THE NETWORKS"], networks.iter().map(|it| [it.clone()])),
        output::holds(holds, "Would be held"),
        output::problems("PROBLEM", problems),
    ]
}
