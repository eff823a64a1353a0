//! The pass that the job would make, and how the rest of each run would go, for commands.

use std::sync::Arc;

use nodeward_api::{RunCounts, RunLedger, RunPhase, SINGLETON, WaitingNode};
use nodeward_model::node::Node;
use nodeward_model::text::{Text, counted, joined, texts};
use nodeward_output as output;
use nodeward_runtime::source::{Object, Source};
use serde::Serialize;

use super::RunJob;
use super::input::Objects;
use super::objects::{RunObject, read_ledger};
use super::planner::{self, Plan, Run, View};
use super::statuses::describe;
use crate::drain::DrainDryRun;
use crate::drain::planner::{ClusterSnapshot, Ledger, RunQueue, RunRequests, forecast};
use crate::{Context, DryRun, DryRunError, PlanSection, Section};

/// The run job's next pass, as `plan` and `explain` show it.
pub struct RunDryRun {
    objects: Objects,
    view: View,
    plan: Plan,
    drains: DrainDryRun,
}

/// One run's part of `nodeward plan`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunForecast {
    name: String,
    phase: RunPhase,
    reason: &'static str,
    message: String,
    nodes: RunCounts,
    /// The nodes that would be worked on together, in order.
    waves: Vec<Vec<String>>,
    cannot_begin: Vec<WaitingNode>,
    /// The nodes that are in line beyond the last wave that was worked out.
    later: Vec<String>,
}

/// What one run has to do with a node.
#[derive(Serialize)]
struct RunOfNode {
    run: String,
    /// Waiting, a stage of the work, or Done.
    stage: String,
    message: String,
}

impl RunDryRun {
    /// None if no run selects nodes.
    pub async fn new(context: &Context) -> Result<Option<Self>, DryRunError> {
        let source = context.source.whole();
        let runs = match source.list::<RunObject>(RunObject::all()).await {
            // Someone whose role predates runs can still plan all else.
            Err(error) if error.is_forbidden() => {
                output::warn(&format!("not looking at runs: {error}"));
                return Ok(None);
            }
            runs => runs?,
        };
        if runs.iter().all(|it| it.run.selector.is_none() && it.run.error.is_none()) {
            return Ok(None);
        }
        let objects = Objects::read(&source, context.config::<RunJob>()).await?;
        let stored = context.source.get::<RunLedger>(SINGLETON).await?;
        let ledger = read_ledger(&stored.map(|ledger| ledger.spec).unwrap_or_default())?;
        let mut view = objects.view(&ledger);
        // Only the controller can have pods checked, so use the result in each run's status.
        view.checked.extend(objects.runs.iter().map(|it| {
            let refused = it.stored.status.conditions.iter().find(|it| it.reason == "Invalid");
            (it.run.digest.clone(), refused.map_or(Ok(()), |it| Err(it.message.clone())))
        }));
        let plan = planner::plan(&view, &ledger, objects.now);
        let has_nodes_left = plan.runs.values().any(|run| !run.waiting.is_empty());
        let drains = DrainDryRun::new(context, has_nodes_left).await?;
        Ok(Some(Self { objects, view, plan, drains }))
    }

    fn forecast(&self, object: &RunObject) -> Option<RunForecast> {
        let (run, run_plan) = (&object.run, self.plan.runs.get(&object.run.name)?);
        let (status, summary) = describe(&self.objects, &self.plan, object, run_plan);
        let mut it = RunForecast {
            name: run.name.to_string(),
            phase: summary.phase,
            reason: summary.reason,
            message: summary.message,
            nodes: status.nodes,
            waves: Vec::new(),
            cannot_begin: Vec::new(),
            later: Vec::new(),
        };
        for mut nodes in planner::groups_left(&self.view, run, &self.plan.ledger.progress) {
            let lacks_agent = |node: &mut Text| {
                self.view.node(node).is_some_and(|it| !self.view.can_reboot(run, it))
            };
            it.cannot_begin.extend(nodes.extract_if(.., lacks_agent).map(|node| WaitingNode {
                node: node.to_string(),
                reason: "NoAgent".into(),
                message: "the run reboots, and the node has no agent".into(),
            }));
            let is_trial = run_plan.is_trial && it.waves.is_empty() && status.nodes.active == 0;
            self.add_waves(run, nodes, is_trial, &mut it);
        }
        Some(it)
    }

    /// Works out how these nodes would be drained, if nobody else wanted a slot.
    fn add_waves(&self, run: &Run, nodes: Vec<Text>, is_trial: bool, to: &mut RunForecast) {
        let ClusterSnapshot { view, now, .. } = &self.drains.snapshot;
        let queue = RunQueue {
            run: run.name.clone(),
            token: "forecast".into(),
            since: *now,
            is_trial,
            nodes,
        };
        let requests = RunRequests { queues: vec![queue], ..RunRequests::default() };
        let mut view = view.as_if_idle(*now);
        view.demands = requests.demands(true).map(|it| (it.node.clone(), vec![it])).collect();
        let found = self
            .drains
            .with_policies(|policies| forecast(&view, &Ledger::default(), policies, *now));
        to.waves.extend(found.in_all_pools.iter().map(texts));
        to.later.extend(texts(found.later));
        to.cannot_begin.extend(found.stuck.into_iter().map(|(node, (reason, message))| {
            WaitingNode { node: node.to_string(), reason: reason.into(), message }
        }));
    }
}

impl DryRun for RunDryRun {
    fn plan(&self) -> PlanSection {
        let runs = Vec::from_iter(self.objects.runs.iter().filter_map(|it| self.forecast(it)));
        let invalid = runs.iter().filter(|run| run.reason == "Invalid");
        let refusals =
            invalid.map(|it| format!("MaintenanceRun {}: {}", it.name, it.message)).collect();
        let text = runs.iter().flat_map(text).collect();
        PlanSection { refusals, holds: 0, section: Section::new("runs", text, runs) }
    }

    fn explain(&self, node: &Arc<Node>, _: Option<&str>) -> Option<Section> {
        let each = self.view.runs.iter().filter_map(|run| {
            let mut tasks = self.plan.ledger.progress.tasks.iter();
            let task = tasks.find(|task| task.node == node.name && task.run == run.name);
            let run_plan = self.plan.runs.get(&run.name)?;
            let (stage, message) = match task {
                Some(task) => {
                    let failure = task.failure.as_ref().map(|it| &it.message);
                    (
                        format!("{:?}", task.stage),
                        failure.or(self.plan.waits.get(&node.name))?.clone(),
                    )
                }
                None if run_plan.waiting.contains(&node.name) => {
                    let object = self.objects.run(&run.name)?;
                    (
                        "Waiting".into(),
                        describe(&self.objects, &self.plan, object, run_plan).1.message,
                    )
                }
                None if run.selects(node) && run.reported_successes.is_none() => {
                    ("Done".into(), String::new())
                }
                None => return None,
            };
            Some(RunOfNode { run: run.name.to_string(), stage, message })
        });
        let runs = Some(Vec::from_iter(each)).filter(|runs| !runs.is_empty())?;
        let rows = runs.iter().map(|it| [it.run.clone(), it.stage.clone(), it.message.clone()]);
        Some(Section::new("runs", vec![output::table(["RUN", "STAGE", "MESSAGE"], rows)], runs))
    }
}

fn text(it: &RunForecast) -> Vec<String> {
    let RunCounts { total, waiting, .. } = it.nodes;
    let left = format!("{waiting} of {} left to begin", counted(total as usize, "node"));
    let heading = match it.reason {
        "Succeeded" | "Template" => format!("Run {}: {}.", it.name, it.message),
        "Working" | "WaitingForDrain" => {
            format!("Run {}: {left}, if no other drain were wanted.", it.name)
        }
        reason => format!("Run {}: {left} ({reason}): {}.", it.name, it.message),
    };
    let waves = it.waves.iter().zip(1..).map(|(nodes, wave)| [format!("{wave}"), joined(nodes)]);
    let stuck =
        it.cannot_begin.iter().map(|it| [it.node.clone(), it.reason.clone(), it.message.clone()]);
    let later = if it.later.is_empty() {
        String::new()
    } else {
        format!("\n… and {} after those", counted(it.later.len(), "node"))
    };
    vec![
        format!("{}\n{}{later}", output::inline(&heading), output::table(["WAVE", "NODES"], waves))
            .trim_end()
            .into(),
        output::table(["CANNOT BEGIN NOW", "REASON", "MESSAGE"], stuck),
    ]
}
