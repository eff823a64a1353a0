//! The statuses of MaintenancePools and DrainRequests.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use nodeward_api::{
    DrainRequest, MaintenancePool, Mode, PoolCounts, PoolStatus, RequestPhase, RequestStatus,
    SlotStatus,
};
use nodeward_model::UnixTime;
use nodeward_model::text::counted;
use nodeward_runtime::clock::time;
use nodeward_runtime::{Amendment, Collection};
use serde::Serialize;
use serde_json::json;

use super::input::Objects;
use super::objects::{RequestObject, Stored};
use super::planner::{Phase, Plan, PoolPlan, Slot, Wait};
use super::stuck::Stuck;
use super::words::{NO_NODES, waiting_node};
use crate::rollout_channels::Rollouts;

const MAX_SLOTS: usize = 100;
const MAX_WAITING: usize = 20;

const OBSERVING: &str =
    "the controller only observes; it would drain the node now with --enforce=drain";

/// Each slot, by its node's name.
pub(super) type Slots<'a> = BTreeMap<&'a str, (&'a Slot, SlotStatus)>;

/// Remembers the conditions that it has asked for, since the cache may not show them yet.
#[derive(Default)]
pub(super) struct Statuses(HashMap<String, Vec<Condition>>);

/// One object's conditions, as they are made.
struct Conditions<'a> {
    /// Those that are stored, and those that were last asked for.
    earlier: [&'a [Condition]; 2],
    generation: i64,
    now: UnixTime,
}

impl Statuses {
    /// Returns the status writes that are due. Requests whose nodes are out come first, since
    /// someone is waiting on each.
    pub fn amendments(
        &mut self,
        objects: &Objects,
        plan: &Plan,
        slots: &Slots,
        stuck: &[Stuck],
        rollouts: &Rollouts,
        mode: Mode,
    ) -> Vec<Amendment> {
        let now = nodeward_runtime::clock::now();
        let earlier = std::mem::take(&mut self.0);
        let (mut urgent, mut others) = (Vec::new(), Vec::new());
        let mut pools = HashMap::new();
        for (object, pool) in objects.pools.iter().zip(&plan.pools) {
            let stored = &object.stored;
            let earlier = [
                &stored.status.conditions[..],
                earlier.get(&stored.uid).map_or(&[], Vec::as_slice),
            ];
            let mut status = pool_status(
                pool,
                plan,
                slots,
                stuck,
                mode,
                &Conditions { earlier, generation: stored.generation, now },
            );
            status.rollout = rollouts
                .as_ref()
                .map_or(stored.status.rollout.as_ref(), |all| all.get(&stored.name))
                .cloned();
            self.0.insert(stored.uid.clone(), status.conditions.clone());
            others.extend(amendment(Collection::of::<MaintenancePool>, stored, status, false));
            let nodes = pool.waiting.iter().map(|(node, _)| node).chain(&pool.holders);
            pools.extend(nodes.map(|node| (node, &*stored.name)));
        }
        for request @ RequestObject { stored, demand, .. } in
            objects.requests.iter().map(|object| &**object)
        {
            let earlier = [
                &stored.status.conditions[..],
                earlier.get(&stored.uid).map_or(&[], Vec::as_slice),
            ];
            let conditions = Conditions { earlier, generation: stored.generation, now };
            let (phase, reason, message) = progress(request, plan, slots, mode);
            let both = ["Drained", "Ready"].map(|type_| {
                conditions.make(type_, phase == RequestPhase::Drained, &reason, &message)
            });
            let status = RequestStatus {
                observed_generation: stored.generation,
                phase: Some(phase),
                pool: pools.get(&demand.node).map(|pool| (*pool).into()),
                conditions: both.into(),
            };
            if status != stored.status {
                self.0.insert(stored.uid.clone(), status.conditions.clone());
            }
            let is_urgent = phase.max(stored.status.phase.unwrap_or(phase)) > RequestPhase::Pending;
            (if is_urgent { &mut urgent } else { &mut others }).extend(amendment(
                Collection::of::<DrainRequest>,
                stored,
                status,
                phase == RequestPhase::Drained,
            ));
        }
        urgent.into_iter().chain(others).collect()
    }
}

/// A test that fails is no conflict. The generation keeps a late one from going back, and one that
/// someone will act on `is_exact`: it cannot land after any other write.
fn amendment<S: PartialEq + Serialize>(
    collection: fn() -> Collection,
    stored: &Stored<S>,
    status: S,
    is_exact: bool,
) -> Option<Amendment> {
    let (field, value) = match is_exact {
        true => ("resourceVersion", json!(stored.resource_version)),
        false => ("generation", json!(stored.generation)),
    };
    (status != stored.status).then(|| Amendment {
        collection: collection(),
        name: stored.name.clone(),
        part: Some("status"),
        steps: json!([
            {"op": "test", "path": "/metadata/uid", "value": stored.uid},
            {"op": "test", "path": format!("/metadata/{field}"), "value": value},
            {"op": "add", "path": "/status", "value": status},
        ]),
        seen: stored.resource_version.clone(),
    })
}

fn progress(
    RequestObject { demand, is_deleting, .. }: &RequestObject,
    plan: &Plan,
    slots: &Slots,
    mode: Mode,
) -> (RequestPhase, String, String) {
    match (slots.get(&*demand.node), plan.waits.get(&demand.node)) {
        _ if *is_deleting => (
            RequestPhase::Pending,
            "Withdrawn".into(),
            "it is being deleted, so it asks for nothing".into(),
        ),
        (Some((slot, _)), _) if slot.answered.contains(&demand.token) => {
            let reason = if slot.has_skipped_eviction { "EvictionSkipped" } else { "Drained" };
            (
                RequestPhase::Drained,
                reason.into(),
                "delete this request to give the node back".into(),
            )
        }
        (_, Some(wait)) => (RequestPhase::Pending, wait.reason().into(), wait.to_string()),
        (Some((slot, status)), None) if mode == Mode::Enforce && slot.phase != Phase::Yielding => {
            (RequestPhase::Draining, status.reason.clone(), status.message.clone())
        }
        (Some((_, status)), None) if mode == Mode::Enforce => {
            (RequestPhase::Pending, status.reason.clone(), status.message.clone())
        }
        _ => (RequestPhase::Pending, "Observing".into(), OBSERVING.into()),
    }
}

fn pool_status(
    pool: &PoolPlan,
    plan: &Plan,
    slots: &Slots,
    stuck: &[Stuck],
    mode: Mode,
    conditions: &Conditions,
) -> PoolStatus {
    let holders =
        pool.holders.iter().filter_map(|node| slots.get(&**node)).filter(|_| mode == Mode::Enforce);
    let holders: Vec<_> = holders.map(|(_, status)| status).collect();
    let supposed = pool.holders.len() - holders.len();
    let waiting =
        || pool.waiting.iter().filter_map(|(node, _)| Some((node, plan.waits.get(node)?)));

    let stuck = stuck
        .iter()
        .find(|it| it.pool.as_ref() == Some(&pool.pool.name) || pool.holders.contains(&it.node));
    let stuck = stuck.map(|it| (&*it.cause, format!("node {}: {}", it.node, it.message)));
    let gave_up = || {
        let (node, wait) = waiting().find(|(_, wait)| matches!(wait, Wait::BackingOff { .. }))?;
        Some(("DrainBlocked", format!("node {node}: {wait}")))
    };
    let count = holders.len() + supposed + pool.waiting.len();
    let busy =
        (count > 0).then(|| ("Draining", format!("{} asked for or out", counted(count, "node"))));
    let make = |type_, found: Option<(&str, String)>| match found {
        Some((reason, message)) => conditions.make(type_, true, reason, &message),
        None => conditions.make(type_, false, "AsExpected", ""),
    };
    let [total, waiting_count, holding, unavailable, max_parallel, max_unavailable] = [
        pool.size,
        pool.waiting.len() + supposed,
        holders.len(),
        if supposed == 0 { pool.out } else { pool.down.len() },
        pool.max_parallel,
        pool.max_unavailable,
    ]
    .map(|count| count as i64);
    PoolStatus {
        observed_generation: conditions.generation,
        conditions: vec![
            readiness(pool, conditions),
            make("Progressing", busy),
            make("Degraded", stuck.or_else(gave_up)),
        ],
        nodes: PoolCounts {
            total,
            waiting: waiting_count,
            holding,
            unavailable,
            max_parallel,
            max_unavailable,
        },
        paused: pool.pool.is_paused,
        pause_reason: pool.pool.pause_reason.as_deref().map(Into::into),
        rollout: None,
        slots: holders.into_iter().take(MAX_SLOTS).cloned().collect(),
        waiting: waiting().take(MAX_WAITING).map(|(node, wait)| waiting_node(node, wait)).collect(),
    }
}

/// A pool that is paused, or whose nodes are all in more specific pools, is as it was meant to be.
fn readiness(pool: &PoolPlan, conditions: &Conditions) -> Condition {
    let (is_ready, reason, message) = match (&pool.stopped, pool.pool.suspension()) {
        (Some(wait), _) => (false, wait.reason(), wait.to_string()),
        _ if pool.selects_nothing => (false, "NoNodes", NO_NODES.into()),
        (_, Some(pause)) => (true, pause.reason(), pause.to_string()),
        _ if pool.size == 0 => {
            (true, "NoNodes", "every node that it selects belongs to another pool".into())
        }
        _ => (true, "AsExpected", String::new()),
    };
    conditions.make("Ready", is_ready, reason, &message)
}

impl Conditions<'_> {
    fn make(&self, type_: &str, is_true: bool, reason: &str, message: &str) -> Condition {
        let status = if is_true { "True" } else { "False" };
        let same = self
            .earlier
            .into_iter()
            .flatten()
            .find(|old| old.type_ == type_ && old.status == status);
        Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: Some(self.generation),
            last_transition_time: same
                .map_or_else(|| time(self.now), |old| old.last_transition_time.clone()),
        }
    }
}
