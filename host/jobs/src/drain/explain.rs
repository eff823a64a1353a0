//! A node's drain, explained.

use nodeward_api::{PauseStatus, SlotStatus, WaitingNode};
use nodeward_model::node::{Cordon, Node};
use nodeward_model::text::{joined, texts};
use nodeward_output as output;
use serde::Serialize;

use super::dry_run::DrainDryRun;
use super::pauses::pause_statuses;
use super::planner::{self, ClusterSnapshot, ConfirmedEmpty, Pool, Verdict, View, Wait};
use super::words::{slot_status, unfit_node, waiting_node};

/// The drain job's part of `nodeward explain`, for one node.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainExplanation {
    pool: Option<String>,
    /// Why its pool begins nothing new, if it is paused or stopped.
    pool_suspended: Option<String>,
    /// Who has paused its pool, why, and until when.
    pauses: Vec<PauseStatus>,
    /// Each reason, other than a slot, for which it counts against its pool's budget.
    unavailable: Vec<String>,
    /// What is wrong with its health, and what is being done about that.
    health: Option<WaitingNode>,
    /// The field managers of a cordon that is not nodeward's.
    cordoned_by: Vec<String>,
    /// Why no drain would empty it.
    undrainable: Option<WaitingNode>,
    requests: Vec<Request>,
    slot: Option<SlotStatus>,
    /// Whether the node holds no slot, and nothing keeps it from getting one.
    is_next: bool,
    waiting: Option<WaitingNode>,
    /// What the first policy says of its place in line.
    policy_reason: Option<String>,
    /// The nodes that hold slots. The node waits behind these, those that are down, and those ahead
    /// in line.
    holders: Vec<String>,
    down: Vec<String>,
    ahead: Vec<String>,
}

/// A DrainRequest for the node, or the request of a tool, its agent, a run or a repair.
#[derive(Serialize)]
struct Request {
    name: Option<String>,
    requestor: Option<String>,
    reason: String,
    /// Why it is not its turn, if it is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<String>,
}

pub fn explain(dry_run: &DrainDryRun, node: &Node) -> DrainExplanation {
    let ClusterSnapshot { view, ledger, now } = &dry_run.snapshot;
    let plan = dry_run.with_policies(|policies| {
        planner::plan(view, ledger, &ConfirmedEmpty::new(), policies, *now)
    });
    let (pool, wait) = (Pool::of(node, &view.pools), plan.waits.get(&node.name));
    let later = view.turns.values().filter(|(demand, _)| demand.node == node.name);
    let demands = view.demands_on(&node.name).iter().map(|demand| (demand, None));
    let requests =
        demands.chain(later.map(|(demand, wait)| (demand, Some(wait)))).map(|(demand, wait)| {
            Request {
                waiting: wait.map(ToString::to_string),
                name: demand.request.as_deref().map(Into::into),
                requestor: demand.requestor.as_deref().map(Into::into),
                reason: demand.reason.to_string(),
            }
        });
    let (held, holds) = (ledger.slot(&node.uid), plan.ledger.slot(&node.uid));
    let obstacle = (view.workloads.as_ref())
        .and_then(|workloads| planner::lasting_obstacle(node, &view.pools, workloads, *now));
    let mut it = DrainExplanation {
        pool_suspended: pool.and_then(|pool| pool.suspension()).map(|wait| wait.to_string()),
        pauses: pool.into_iter().flat_map(|pool| pause_statuses(pool)).collect(),
        unavailable: unavailability(node, view.is_unfit(node)),
        health: health(view, node),
        cordoned_by: texts(node.cordoned_by.iter().filter(|_| node.cordon == Some(Cordon::Theirs))),
        undrainable: obstacle.map(|(reason, message)| WaitingNode {
            node: node.name.to_string(),
            reason: reason.into(),
            message,
        }),
        pool: pool.map(|pool| pool.name.to_string()),
        requests: requests.collect(),
        slot: held.and(holds).map(|slot| {
            let planned = slot_status(slot, &plan, &Default::default());
            let is_same = |it: &&SlotStatus| it.node == planned.node && it.phase == planned.phase;
            dry_run
                .reported
                .iter()
                .find(is_same)
                .filter(|it| has_failures(it))
                .cloned()
                .unwrap_or(planned)
        }),
        is_next: held.is_none() && holds.is_some(),
        waiting: wait.map(|wait| waiting_node(&node.name, wait)),
        ..DrainExplanation::default()
    };
    let line = plan
        .pools
        .iter()
        .find(|each| Some(&each.pool) == pool)
        .filter(|_| wait.is_some_and(Wait::is_in_line));
    if let Some(line) = line {
        let place = line.waiting.iter().position(|(other, _)| *other == node.name).unwrap_or(0);
        it.policy_reason = line
            .waiting
            .get(place)
            .map(|(_, reason)| reason.clone())
            .filter(|reason| !reason.is_empty());
        it.ahead = texts(line.waiting[..place].iter().map(|(other, _)| other));
        (it.holders, it.down) = (texts(&line.holders), texts(&line.down));
    }
    it
}

fn health(view: &View, node: &Node) -> Option<WaitingNode> {
    let mut unfit = view.health.pools.values().flat_map(|pool| &pool.nodes);
    unfit.find(|it| it.node.name == node.name).map(unfit_node).or_else(|| {
        let Verdict::Unknown(why) = view.verdicts.get(&node.name)? else { return None };
        let (node, reason) = (node.name.to_string(), "HealthUnknown".into());
        Some(WaitingNode { node, reason, message: why.to_string() })
    })
}

fn has_failures(slot: &SlotStatus) -> bool {
    slot.reason == "RequestFailed" || slot.blockers.iter().any(|it| it.reason == "EvictionFailed")
}

/// Returns why the node counts as unavailable, as phrases that complete "it is".
fn unavailability(node: &Node, is_unfit: bool) -> Vec<String> {
    let cordon = match &*node.cordoned_by {
        [] => "cordoned by someone else (its managedFields do not say by whom)".into(),
        managers => format!("cordoned by {}", joined(managers)),
    };
    let causes = [
        (!node.is_ready, "NotReady".into()),
        (node.is_network_unavailable, "without a network (NetworkUnavailable)".into()),
        (is_unfit, "unfit".into()),
        (node.cordon == Some(Cordon::Theirs), cordon),
        (planner::is_being_removed(node), "being removed".into()),
    ];
    causes.into_iter().filter_map(|(applies, cause)| applies.then_some(cause)).collect()
}

pub fn text(node: &str, it: &DrainExplanation) -> Vec<String> {
    let pool = it.pool.as_ref().map_or("no MaintenancePool".into(), |pool| format!("pool {pool}"));
    let state = match (&it.slot, &it.waiting) {
        (Some(slot), _) => format!(
            "It has held a slot for {}. {}: {}",
            output::age(&slot.held_since),
            slot.phase,
            slot.message
        ),
        (_, Some(waiting)) => format!("It waits ({}): {}", waiting.reason, waiting.message),
        _ if it.is_next => "Nothing keeps it from a slot.".into(),
        _ => "Nobody has asked for it.".into(),
    };
    let mut lines = vec![format!("Node {node} is in {pool}."), state];
    if !it.unavailable.is_empty() {
        lines.push(format!("It counts as unavailable: it is {}.", it.unavailable.join(", and ")));
    }
    lines.extend(it.health.iter().map(|it| format!("Its health ({}): {}", it.reason, it.message)));
    if let Some(why) = it.pool_suspended.as_ref().filter(|why| !lines[1].contains(*why)) {
        lines.push(format!("No drain would begin now, since {why}"));
    }
    if let Some(WaitingNode { reason, message, .. }) = &it.undrainable {
        lines.push(format!("It could never drain ({reason}): {message}"));
    }
    for (title, nodes) in
        [("Holding slots", &it.holders), ("Unavailable", &it.down), ("Ahead in line", &it.ahead)]
    {
        let more = if nodes.len() > 10 {
            format!(" and {} more", nodes.len() - 10)
        } else {
            String::new()
        };
        lines.extend(
            (!nodes.is_empty())
                .then(|| format!("{title}: {}{more}", joined(nodes.iter().take(10)))),
        );
    }
    lines.extend(it.policy_reason.iter().map(|reason| format!("Its policy says: {reason}")));
    let or_dash = |text: &Option<String>| text.clone().unwrap_or_else(|| "-".into());
    let requests = it.requests.iter().map(|each| {
        let waiting = each.waiting.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        [
            or_dash(&each.name),
            or_dash(&each.requestor),
            format!("{}{waiting}", each.reason).trim().into(),
        ]
    });
    let blockers = it
        .slot
        .iter()
        .flat_map(|slot| &slot.blockers)
        .map(|each| [each.reason.clone(), each.message.clone()]);
    vec![
        lines.iter().map(|line| output::inline(line)).collect::<Vec<_>>().join("\n"),
        output::table(["REQUEST", "REQUESTOR", "REASON"], requests),
        output::table(["BLOCKED BY", "MESSAGE"], blockers),
    ]
}
