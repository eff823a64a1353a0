//! Reports a plan in HostStatus and in Events.

use nodeward_api::{DrainRequest, DrainStatus, MaintenancePool, Mode, Problem, TakenNode};
use nodeward_model::text::{counted, printable};
use nodeward_output as output;
use nodeward_runtime::notices::{about_node, summarize_problems};
use nodeward_runtime::{ConditionDetail, NotSynced, Notice, ObjectRef, Report};

use super::flags::{Config, DrainFlags};
use super::input::Objects;
use super::objects::RequestObject;
use super::pauses::pause_statuses;
use super::planner::{Plan, Wait};
use super::statuses::Slots;
use super::stuck::Stuck;
use super::words::{NO_NODES, health_problem, query_failure};
use crate::JobSummary;

const MAX_PROBLEMS: usize = 20;

/// A drain that is going on is not Progressing: it may last for days, and all is well meanwhile.
pub(super) fn report(
    config: &Config,
    objects: &Objects,
    plan: &Plan,
    slots: &Slots,
    stuck: &[Stuck],
    mut faults: Vec<Notice>,
    unlisted: Option<NotSynced>,
) -> (Report, Vec<Notice>) {
    let mut others = Vec::from_iter(objects.problems());
    others.extend(objects.tools.overridden(config, &plan.ledger, objects.now));
    // Until the job enforces, the tools' own drainers are meant to be at work.
    (if config.mode == Mode::Enforce { &mut faults } else { &mut others })
        .extend(objects.tools.rivals());
    for (object, pool) in objects.pools.iter().zip(&plan.pools) {
        let about = |reason: &'static str, message| {
            let object =
                ObjectRef::new::<MaintenancePool>(None, &object.stored.name, &object.stored.uid);
            Notice { object, reason: reason.into(), message }
        };
        faults.extend(pool.stopped.as_ref().map(|wait| about(wait.reason(), wait.to_string())));
        faults.extend(query_failure(&pool.pool).map(|(reason, message)| about(reason, message)));
        let health = plan.health.pools.get(&pool.pool.name);
        faults.extend(
            health.and_then(health_problem).map(|(reason, message)| about(reason, message)),
        );
        let unfit =
            health.iter().flat_map(|it| &it.nodes).filter(|it| !it.is_stuck).take(MAX_PROBLEMS);
        others.extend(
            unfit.map(|it| about_node(&it.node.name, &it.node.uid, it.reason, it.message.clone())),
        );
        others.extend(pool.selects_nothing.then(|| about("NoNodes", NO_NODES.into())));
        let is_unused = |key: &str| objects.nodes.iter().all(|node| node.labels.get(key).is_none());
        let unused =
            pool.pool.topology.iter().filter(|limit| pool.size > 0 && is_unused(&limit.key));
        others.extend(unused.map(|limit| {
            about(
                "TopologyKeyUnused",
                format!("no node has the label {:?}, so they are all one domain", limit.key),
            )
        }));
        others.extend(pool.unknown_node.as_ref().map(|(policy, node)| {
            about(
                "PolicyWarning",
                format!(
                    "policy {policy} names {node:?}, which it was not asked about; that is ignored"
                ),
            )
        }));
    }
    faults.extend(
        stuck.iter().map(|it| about_node(&it.node, &it.uid, it.reason, it.message.clone())),
    );
    for node in &plan.cordoned {
        let message = match config.mode {
            Mode::Observe => {
                "it bears nodeward's cordon, which only a controller that enforces drains will lift"
            }
            _ if slots.contains_key(&*node.name) => continue,
            _ => {
                "it bears nodeward's cordon and holds no slot, so its release was undone; lift it with kubectl uncordon"
            }
        };
        faults.push(about_node(&node.name, &node.uid, "CordonLeft", message.into()));
    }
    for RequestObject { stored, demand, .. } in objects.requests.iter().map(|object| &**object) {
        let wait =
            plan.waits.get(&demand.node).filter(|wait| matches!(wait, Wait::NoNode | Wait::NoPool));
        others.extend(wait.map(|wait| Notice {
            object: ObjectRef::new::<DrainRequest>(None, &stored.name, &stored.uid),
            reason: wait.reason().into(),
            message: wait.to_string(),
        }));
    }
    let backoffs = plan.ledger.backoffs.iter();
    for backoff in backoffs.filter(|backoff| stuck.iter().all(|it| it.uid != backoff.uid)) {
        let last = backoff
            .attempts
            .last()
            .map(|attempt| format!("it gave up its turn, since {}", attempt.reason));
        others.extend(
            last.map(|message| about_node(&backoff.node, &backoff.uid, "DrainBlocked", message)),
        );
    }

    let degraded = summarize_problems(&faults);
    let notices = [faults, others].concat();
    let pauses = plan.pools.iter().flat_map(|it| pause_statuses(&it.pool));
    let taken = plan
        .taken
        .iter()
        .map(|(node, by)| TakenNode { node: node.to_string(), by: printable(by, 200) });
    let status = DrainStatus {
        mode: config.mode,
        node_name: config.flags.node_name.clone(),
        pool_count: plan.pools.len() as i64,
        waiting: plan.waits.len() as i64,
        holding: slots.len() as i64,
        pauses: pauses.take(MAX_PROBLEMS).collect(),
        taken_by_others: taken.take(MAX_PROBLEMS).collect(),
        problems: notices.iter().take(MAX_PROBLEMS).map(Problem::from).collect(),
        problem_count: notices.len() as i64,
    };
    let report = match unlisted {
        Some(waiting) => {
            Report::healthy(status).blocked(ConditionDetail::new("NotSynced", waiting))
        }
        None => Report { degraded, ..Report::healthy(status) },
    };
    (report, notices)
}

/// What `nodeward status` shows of the job.
pub fn summarize(status: &DrainStatus) -> JobSummary<'_, DrainFlags> {
    let holding = if status.mode == Mode::Enforce { "holding slots" } else { "would get slots" };
    let pools = counted(status.pool_count.try_into().unwrap_or(0), "pool");
    let taken = status.taken_by_others.iter().map(|it| [it.node.clone(), it.by.clone()]);
    JobSummary {
        mode: status.mode,
        holds: None,
        flags: DrainFlags { node_name: status.node_name.clone(), ..DrainFlags::default() },
        nodes: format!("{} waiting, {} {holding}; {pools}", status.waiting, status.holding),
        problems: vec![&status.problems],
        unlisted: status.problem_count - status.problems.len() as i64,
        table: output::table(["TAKEN OUT BY OTHERS", "BY"], taken),
    }
}
