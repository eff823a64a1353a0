//! A node's drain, explained.

use nodeward_api::{SlotStatus, WaitingNode};
use nodeward_controller::drain::{slot_status, waiting_node};
use nodeward_controller::now;
use nodeward_core::drain::{self, Emptied, Pool, Wait};
use nodeward_core::node::Node;
use nodeward_core::text::{joined, texts};
use serde::Serialize;

use crate::commands::world::DrainWorld;
use crate::output;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainExplanation {
    pool: Option<String>,
    requests: Vec<Request>,
    slot: Option<SlotStatus>,
    /// It holds no slot, and nothing keeps it from one.
    is_next: bool,
    waiting: Option<WaitingNode>,
    /// What the first policy says of its place in line.
    policy_reason: Option<String>,
    /// Whom it waits behind: those that hold slots, that are down, and that are ahead in line.
    holders: Vec<String>,
    down: Vec<String>,
    ahead: Vec<String>,
}

#[derive(Serialize)]
struct Request {
    name: Option<String>,
    requestor: Option<String>,
    reason: String,
}

pub fn explain(world: &DrainWorld, node: &Node) -> DrainExplanation {
    let DrainWorld { view, ledger, .. } = world;
    let plan =
        world.with_policies(|policies| drain::plan(view, ledger, &Emptied::new(), policies, now()));
    let (pool, wait) = (Pool::of(node, &view.pools), plan.waits.get(&node.name));
    let requests = view.demands_on(&node.name).iter().map(|demand| Request {
        name: demand.request.as_deref().map(Into::into),
        requestor: demand.requestor.as_deref().map(Into::into),
        reason: demand.reason.to_string(),
    });
    let (held, holds) = (ledger.slot(&node.uid), plan.ledger.slot(&node.uid));
    let mut it = DrainExplanation {
        pool: pool.map(|pool| pool.name.to_string()),
        requests: requests.collect(),
        slot: held.and(holds).map(|slot| slot_status(slot, &plan, &Default::default())),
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
    for (title, nodes) in [
        ("Holding slots", &it.holders),
        ("NotReady, cordoned or being removed", &it.down),
        ("Ahead in line", &it.ahead),
    ] {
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
    let requests = it
        .requests
        .iter()
        .map(|each| [or_dash(&each.name), or_dash(&each.requestor), each.reason.clone()]);
    let blockers = it
        .slot
        .iter()
        .flat_map(|slot| &slot.blockers)
        .map(|each| [each.reason.clone(), each.message.clone()]);
    vec![
        lines.join("\n"),
        output::table(["REQUEST", "REQUESTOR", "REASON"], requests),
        output::table(["BLOCKED BY", "MESSAGE"], blockers),
    ]
}
