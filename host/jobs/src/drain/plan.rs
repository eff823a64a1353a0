//! The forecast for drains.

use nodeward_api::{Problem, WaitingNode};
use nodeward_model::text::{counted, joined, texts};
use nodeward_output as output;
use serde::Serialize;

use super::DrainJob;
use super::dry_run::DrainDryRun;
use super::objects::REFUSED;
use super::planner::{self, ClusterSnapshot};
use super::words::{health_problem, unfit_node, waiting_table};
use crate::dry_run::{is_policy_failure, refusals};
use crate::{Job, PlanSection, Section};

/// The drain job's part of `nodeward plan`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DrainPlan {
    pools: Vec<PoolForecast>,
    cannot_drain: Vec<WaitingNode>,
    /// The pods that would fit on no other node while their own is out.
    left_pending: Vec<PendingPod>,
    /// The nodes that are in line beyond the last wave that was worked out.
    later: Vec<String>,
    /// The nodes that are unfit or under repair.
    unfit: Vec<WaitingNode>,
    problems: Vec<Problem>,
}

/// A pod that a drain would leave Pending.
#[derive(Serialize)]
struct PendingPod {
    node: String,
    /// The pod, as `namespace/name`.
    pod: String,
}

/// The order in which one pool's nodes would be drained.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PoolForecast {
    name: String,
    /// The nodes that would be out together, in order.
    waves: Vec<Vec<String>>,
    error: Option<String>,
    paused: bool,
    pause_reason: Option<String>,
    /// Whether the pool's selector matches no node.
    selects_nothing: bool,
    /// Why repairs are halted, or why the health of some of its nodes is not known.
    health_problem: Option<String>,
}

pub fn section(dry_run: &DrainDryRun) -> PlanSection {
    let plan = plan(dry_run);
    let stopped = plan.pools.iter().filter_map(|it| Some((&it.name, it.error.as_ref()?)));
    let stopped = stopped.map(|(name, error)| format!("pool {name} is stopped: {error}"));
    let failed = plan.cannot_drain.iter().filter(|node| is_policy_failure(&node.reason));
    let failed = failed.map(|it| format!("node {}: {}", it.node, it.message));
    let unknown = dry_run.snapshot.view.health.pools.iter();
    let unknown =
        unknown.filter_map(|(name, it)| Some(format!("pool {name}: {}", it.failure.as_ref()?)));
    let refusals =
        stopped.chain(failed).chain(unknown).chain(refusals(&plan.problems, &[REFUSED])).collect();
    PlanSection { refusals, holds: 0, section: Section::new(DrainJob::NAME, text(&plan), plan) }
}

fn plan(dry_run: &DrainDryRun) -> DrainPlan {
    let ClusterSnapshot { view, ledger, now } = &dry_run.snapshot;
    let mut forecast =
        dry_run.with_policies(|policies| planner::forecast(view, ledger, policies, *now));
    let pools = view.pools.iter().map(|pool| PoolForecast {
        name: pool.name.to_string(),
        waves: forecast
            .waves
            .remove(&pool.name)
            .unwrap_or_default()
            .into_iter()
            .map(texts)
            .collect(),
        error: pool.error.clone().or_else(|| {
            dry_run.with_policies(|policies| {
                pool.policies.iter().find_map(|name| policies(name).err())
            })
        }),
        paused: pool.is_paused(),
        pause_reason: pool.pause_reason(),
        selects_nothing: !view.nodes.iter().any(|node| pool.selects(node)),
        health_problem: view.health.pools.get(&pool.name).and_then(health_problem).map(|it| it.1),
    });
    let pools = pools.collect();
    let stuck = forecast.stuck.into_iter().map(|(node, (reason, message))| WaitingNode {
        node: node.to_string(),
        reason: reason.into(),
        message,
    });
    let pending = forecast.pending.iter().flat_map(|(node, pods)| {
        pods.iter().map(|pod| PendingPod { node: node.to_string(), pod: pod.to_string() })
    });
    DrainPlan {
        pools,
        cannot_drain: stuck.collect(),
        left_pending: pending.collect(),
        later: texts(forecast.later),
        problems: dry_run.problems.clone(),
        unfit: view.health.pools.values().flat_map(|it| &it.nodes).map(unfit_node).collect(),
    }
}

/// Why a pool drains nothing, if it does not.
fn remark(pool: &PoolForecast) -> Option<String> {
    let state = match (&pool.error, &pool.pause_reason) {
        (Some(error), _) => format!("is stopped: {error}"),
        (_, Some(reason)) => format!("is paused: {reason}"),
        _ if pool.selects_nothing => "selects no node.".into(),
        _ => format!("has a problem: {}", pool.health_problem.as_ref()?),
    };
    Some(format!("Pool {} {state}", pool.name))
}

fn text(plan: &DrainPlan) -> Vec<String> {
    let waves = plan.pools.iter().flat_map(|pool| {
        pool.waves
            .iter()
            .zip(1..)
            .filter(|(nodes, _)| !nodes.is_empty())
            .map(|(nodes, wave)| [pool.name.clone(), format!("{wave}"), joined(nodes)])
    });
    let waves = output::table(["POOL", "WAVE", "NODES"], waves);
    let pending = plan.left_pending.iter().map(|it| [it.pod.clone(), it.node.clone()]);
    let remarks = plan.pools.iter().filter_map(remark);
    vec![
        match (waves.is_empty(), plan.cannot_drain.is_empty()) {
            (true, true) => {
                "Drains: no node is asked for. `--drain POOL` supposes that all of a pool's are."
                    .into()
            }
            (true, false) => "Drains: no node can go now.".into(),
            (false, _) => format!(
                "Drains, if each node came straight back and pods stayed where they are\n{waves}"
            ),
        },
        if plan.later.is_empty() {
            String::new()
        } else {
            format!("… and {} after those", counted(plan.later.len(), "node"))
        },
        remarks.collect::<Vec<_>>().join("\n"),
        output::table(["WOULD BE LEFT PENDING", "BY THE DRAIN OF"], pending),
        waiting_table("CANNOT DRAIN NOW", &plan.cannot_drain),
        waiting_table("UNFIT", &plan.unfit),
        output::problems("PROBLEM", &plan.problems),
    ]
}
