//! The statuses of MaintenancePools and DrainRequests.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use nodeward_api::{
    DrainRequest, MaintenancePool, Mode, PoolCounts, PoolStatus, RequestPhase, RequestStatus,
    SlotStatus,
};
use nodeward_model::UnixTime;
use nodeward_model::fast::HashMap;
use nodeward_model::text::counted;
use nodeward_runtime::{Amendment, Collection};

use super::input::Objects;
use super::objects::{REFUSED, RequestObject};
use super::pauses::pause_statuses;
use super::planner::{Emptied, Plan, PoolPlan, Slot, Wait};
use super::stage::Stage;
use super::stuck::Stuck;
use super::words::{NO_NODES, health_problem, query_failure, unfit_node, waiting_node};
use crate::object_status::{Conditions, amendment};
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
        let mut pools = HashMap::default();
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
            let (phase, reason, message) =
                progress(request, Stage::of(demand, plan, slots), mode, objects.now);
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

/// Returns a request's phase, and the reason and the message of its conditions.
fn progress(
    request: &RequestObject,
    stage: Stage,
    mode: Mode,
    now: UnixTime,
) -> (RequestPhase, String, String) {
    use RequestPhase::{Drained, Draining, Pending};
    let (phase, reason, message) = match (stage, &request.error) {
        _ if request.is_deleting => {
            (Pending, "Withdrawn", "it is being deleted, so it asks for nothing".into())
        }
        _ if request.has_expired(now) => {
            (Pending, "Expired", "it has expired, so it asks for nothing; delete it".into())
        }
        (_, Some(error)) => (Pending, REFUSED, error.clone()),
        (Stage::Drained(it), _) => {
            let reason =
                if it.slot.emptied == Emptied::NotAtAll { "EvictionSkipped" } else { "Drained" };
            (Drained, reason, "delete this request to give the node back".into())
        }
        (Stage::Waiting { reason, message }, _) => (Pending, reason, message),
        (Stage::Draining(_), _) if mode == Mode::Observe => {
            (Pending, "Observing", OBSERVING.into())
        }
        (Stage::Draining(it), _) => (Draining, &*it.status.reason, it.status.message.clone()),
    };
    (phase, reason.into(), message)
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
    let health = plan.health.pools.get(&pool.pool.name);
    let problem = stuck.or_else(|| health_problem(health?));
    let unfit = health.iter().flat_map(|it| &it.nodes).take(MAX_WAITING).map(unfit_node);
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
            make("Degraded", problem.or_else(|| query_failure(&pool.pool)).or_else(gave_up)),
        ],
        nodes: PoolCounts {
            total,
            waiting: waiting_count,
            holding,
            unavailable,
            max_parallel,
            max_unavailable,
        },
        paused: pool.pool.is_paused(),
        pauses: pause_statuses(&pool.pool).collect(),
        rollout: None,
        unfit: unfit.collect(),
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
