//! The nodes that will not get on until a person does something. Conditions, Events and the metric
//! are all made from this one list.

use nodeward_model::node::Uid;
use nodeward_model::text::Text;

use super::input::Objects;
use super::planner::{Plan, Pool, Wait};
use super::statuses::Slots;

/// One yield is routine: a disruption budget often has room by the next attempt.
const YIELDS: usize = 2;

/// A node that is stuck.
pub(super) struct Stuck {
    pub node: Text,
    pub uid: Uid,
    /// The node's pool, or None if it is in none.
    pub pool: Option<Text>,
    /// The reason of its Event.
    pub reason: &'static str,
    /// The reason of its pool's condition, which for a slot is more exact.
    pub cause: String,
    pub message: String,
}

/// Each node is listed once, those whose repair is stuck first, and then those that hold slots.
pub(super) fn find(objects: &Objects, plan: &Plan, slots: &Slots) -> Vec<Stuck> {
    let mut stuck: Vec<Stuck> = Vec::new();
    for (pool, health) in &plan.health.pools {
        stuck.extend(health.nodes.iter().filter(|it| it.is_stuck).map(|it| Stuck {
            node: it.node.name.clone(),
            uid: it.node.uid.clone(),
            pool: Some(pool.clone()),
            reason: it.reason,
            cause: it.reason.into(),
            message: it.message.clone(),
        }));
    }
    let repairs = stuck.len();
    for (slot, status) in slots.values() {
        if stuck[..repairs].iter().any(|it| it.uid == slot.uid) {
            continue;
        }
        let is_overdue = plan.progress.get(&slot.node).is_some_and(|progress| progress.is_overdue);
        if is_overdue || status.reason == "RequestFailed" {
            stuck.push(Stuck {
                node: slot.node.clone(),
                uid: slot.uid.clone(),
                pool: Some(slot.pool.clone()),
                reason: "SlotStuck",
                cause: status.reason.clone(),
                message: format!("it holds a slot: {}", status.message),
            });
        }
    }

    // A node that was never in a pool has no membership. Its request is a mistake, and says so.
    let holders = stuck.len();
    let pools: Vec<_> = plan.pools.iter().map(|it| it.pool.clone()).collect();
    for node in plan.ledger.memberships.nodes.keys().filter_map(|name| objects.node(name)) {
        let attempts = plan.ledger.backoff(&node.uid).map_or(&[][..], |it| &it.attempts);
        let (reason, message) = match (plan.waits.get(&node.name), attempts) {
            (Some(wait @ (Wait::PoolChanged { .. } | Wait::NoPool | Wait::AgentBehind)), _) => {
                (wait.reason(), wait.to_string())
            }
            (_, [.., last]) if attempts.len() >= YIELDS => {
                ("DrainBlocked", format!("it keeps giving up its turn, since {}", last.reason))
            }
            (Some(wait @ (Wait::ProtectedPod { .. } | Wait::Unfit)), _)
                if plan.stalled.contains(&node.name) =>
            {
                (wait.reason(), wait.to_string())
            }
            (Some(wait), _) if plan.stalled.contains(&node.name) => {
                ("PoolStalled", format!("no drain can begin: {wait}"))
            }
            _ => continue,
        };
        if stuck[..holders].iter().all(|holder| holder.uid != node.uid) {
            let pool = Pool::of(node, &pools);
            stuck.push(Stuck {
                node: node.name.clone(),
                uid: node.uid.clone(),
                pool: pool.map(|pool| pool.name.clone()),
                reason,
                cause: reason.into(),
                message,
            });
        }
    }
    stuck
}
