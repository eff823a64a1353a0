//! The descriptions of slots and waits that statuses and commands share.

use std::collections::BTreeMap;

use nodeward_api::{BlockingPod, SlotStatus, WaitingNode};
use nodeward_model::node::Uid;
use nodeward_model::text::{counted, texts};
use nodeward_output as output;
use nodeward_runtime::ApiError;
use nodeward_runtime::clock::time;

use super::planner::{
    Blocker, Demand, Emptied, Pause, Phase, Plan, Pool, PoolHealth, Slot, SlotProgress, UnfitNode,
    Wait,
};

const MAX_BLOCKERS: usize = 10;

pub(super) const NO_NODES: &str = "its nodeSelector matches no node";

pub fn waiting_node(node: &str, wait: &Wait) -> WaitingNode {
    WaitingNode { node: node.into(), reason: wait.reason().into(), message: wait.to_string() }
}

pub fn unfit_node(it: &UnfitNode) -> WaitingNode {
    WaitingNode {
        node: it.node.name.to_string(),
        reason: it.reason.into(),
        message: it.message.clone(),
    }
}

/// Returns a reason and a message if a pool's repairs are halted, or its health is not known.
pub fn health_problem(health: &PoolHealth) -> Option<(&'static str, String)> {
    let halted = health.halted.clone().map(|why| ("RepairHalted", why));
    halted.or_else(|| {
        let effect = "a node that is out stays out, and no repair begins";
        Some(("HealthUnknown", format!("{}; so {effect}", health.failure.as_ref()?)))
    })
}

/// Returns a reason and a message if a query of a pool's `pauseWhen` fails, which pauses the pool.
pub fn query_failure(pool: &Pool) -> Option<(&'static str, String)> {
    let failed = pool.pauses.iter().find(|pause| matches!(pause, Pause::QueryFailed { .. }))?;
    Some(("PauseQueryFailed", format!("it is paused, since {failed}")))
}

/// `failures` has the requests that keep failing, by the UID of the pod or the node.
pub fn slot_status(slot: &Slot, plan: &Plan, failures: &BTreeMap<Uid, ApiError>) -> SlotStatus {
    let none = SlotProgress::default();
    let progress = plan.progress.get(&slot.node).unwrap_or(&none);
    let blockers = progress.pods.iter().filter_map(|(pod, why)| {
        let (reason, message) = match why {
            Some(why) => (why.reason(), format!("pod {pod} {why}")),
            None => ("EvictionFailed", failures.get(&pod.uid)?.to_string()),
        };
        let disruption_budgets = texts(why.iter().flat_map(Blocker::budgets));
        Some(BlockingPod {
            pod: pod.to_string(),
            reason: reason.into(),
            message,
            disruption_budgets,
        })
    });
    let blockers: Vec<_> = blockers.take(MAX_BLOCKERS).collect();
    let blocking = blockers.iter().find(|blocker| blocker.reason != Blocker::Terminating.reason());

    let context = (&progress.wait, &progress.unfit, failures.get(&slot.uid));
    let (reason, message): (&str, String) = match (slot.phase, context) {
        (_, (.., Some(error))) => ("RequestFailed", error.to_string()),
        (_, (Some(wait), ..)) => (wait.reason(), wait.to_string()),
        (phase, (_, Some(unfit), _)) => (
            unfit.reason(),
            format!(
                "it {} until {unfit}; to give up on it, run: nodeward release --force {}",
                if phase == Phase::Settling { "keeps its slot" } else { "stays cordoned" },
                slot.node
            ),
        ),
        (Phase::Granted | Phase::Cordoned, ..) => {
            ("Cordoning", "it waits for the controller to cordon it".into())
        }
        (Phase::Evicting, ..) => match (blocking, &blockers[..], &progress.volume) {
            (.., Some(volume)) => ("VolumeAttached", format!("volume {volume} is still attached")),
            (Some(blocker), ..) => ("Blocked", blocker.message.clone()),
            (None, [only], _) if progress.pods.len() == 1 => ("Evicting", only.message.clone()),
            (None, ..) => ("Evicting", format!("{} left", counted(progress.pods.len(), "pod"))),
        },
        (Phase::Drained, ..) => (
            "Drained",
            match (&progress.work, &progress.need) {
                (Some(Demand { reason, failure: Some(why), .. }), _) => {
                    format!("it stays drained after {reason}: {why}")
                }
                (Some(work), _) => format!("it is cordoned for {} ({})", work.asker(), work.reason),
                (_, Some(need)) => format!("it is cordoned until its agent has dealt with {need}"),
                (None, None) if slot.emptied == Emptied::Partly => format!(
                    "it is cordoned, and only the pods that the requests' filters chose were evicted; it still has {}",
                    counted(progress.pod_count, "pod")
                ),
                (None, None) => {
                    "it is cordoned, and stays so until every request for it is deleted".into()
                }
            },
        ),
        (Phase::Releasing | Phase::Yielding, ..) => {
            ("Releasing", "it waits for the controller to put it back in service".into())
        }
        (Phase::Settling, ..) => {
            ("Settling", "it is back in service, and keeps its slot for drain.settle".into())
        }
    };
    SlotStatus {
        node: slot.node.to_string(),
        held_since: time(slot.granted),
        phase: slot.phase.name().into(),
        phase_since: time(slot.since),
        reason: reason.into(),
        message,
        pod_count: progress.pods.len() as i64,
        blockers,
    }
}

pub fn waiting_table(title: &str, nodes: &[WaitingNode]) -> String {
    let rows = nodes.iter().map(|it| [it.node.clone(), it.reason.clone(), it.message.clone()]);
    output::table([title, "REASON", "MESSAGE"], rows)
}
