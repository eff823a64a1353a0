//! The `drain-order` hook's imports and exports.
//!
//! The handle of a member's pod, demand or attempt packs two numbers: the member's index, and the
//! item's position in that member.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use jiff::civil::DateTime;
use nodeward_model::daemon_set;
use nodeward_model::node_reads::Field;
use nodeward_model::policy::Fault;
use nodeward_model::text::{Text, texts};
use nodeward_policies::BrakedHook;
use nodeward_sandbox::bindings::nodes::Node;
use nodeward_sandbox::{State, copy, guest, methods};
use wasmtime::Result;
use wasmtime::component::Resource;

use self::bindings::nodeward::policy::drain::{
    self, Answer, Attempt, Demand, DisruptionBudget, Hold, LocalTime, Member, Pod, Request,
    Toleration, Weekday,
};
use super::planner::{self, DrainOrder};

/// Each level of a handle's index has this many bits.
const BITS: u32 = 20;

guest!(DrainOrder, world: "drain-order-policy", imports: "drain", exports: DrainOrderPolicy::nodeward_policy_drain_order_hook);

impl BrakedHook for DrainOrder {
    fn dependents(policy: &str, snapshot: Option<&Self::Snapshot>) -> BTreeSet<Text> {
        let pools = snapshot.into_iter().flat_map(|snapshot| &snapshot.view.pools);
        let naming = pools.filter(|pool| pool.policies.iter().any(|name| **name == *policy));
        naming.map(|pool| format!("MaintenancePool {}", pool.name).into()).collect()
    }
}

/// Splits a part's index into the index of its whole, and its place there.
fn split(index: usize) -> (usize, usize) {
    (index >> BITS, index & ((1 << BITS) - 1))
}

/// Returns the indexes of the first `count` parts of a whole.
fn parts(whole: usize, count: usize) -> Range<usize> {
    whole << BITS..(whole << BITS) + count
}

fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

fn member_at(state: &State<DrainOrder>, index: usize) -> Result<&planner::Member, Fault> {
    state.request()?.member(index).ok_or(Fault::StaleHandle)
}

fn pod_at(state: &State<DrainOrder>, index: usize) -> Result<&planner::Pod, Fault> {
    let (member, place) = split(index);
    Ok(state.request()?.pods_on(member_at(state, member)?).get(place).ok_or(Fault::StaleHandle)?)
}

/// Pays for looking at each of a member's pods, and returns the member with its request.
fn scan_pods(
    state: &mut State<DrainOrder>,
    index: usize,
) -> Result<(&planner::Request, &planner::Member), Fault> {
    state.answer()?.reads.pods = true;
    state.scan(state.request()?.pods_on(member_at(state, index)?).len())?;
    Ok((state.request()?, member_at(state, index)?))
}

/// Returns the indexes of the member's pods that a drain would evict, or else of the others.
fn pods(
    state: &mut State<DrainOrder>,
    index: usize,
    are_evicted: bool,
) -> Result<Vec<usize>, Fault> {
    let (request, member) = scan_pods(state, index)?;
    let all = request.pods_on(member);
    let (all, evicts) = (parts(index, all.len()).zip(all), request.evicts_from(member));
    Ok(all.filter(|(_, pod)| evicts(pod) == are_evicted).map(|it| it.0).collect())
}

fn demand_of<'a>(
    state: &'a mut State<DrainOrder>,
    handle: &Resource<Demand>,
) -> Result<&'a planner::Demand, Fault> {
    let (member, place) = split(state.enter(handle)?);
    member_at(state, member)?.demands.get(place).ok_or(Fault::StaleHandle)
}

fn attempt_of<'a>(
    state: &'a mut State<DrainOrder>,
    handle: &Resource<Attempt>,
) -> Result<&'a planner::Attempt, Fault> {
    let (member, place) = split(state.enter(handle)?);
    member_at(state, member)?.attempts.get(place).ok_or(Fault::StaleHandle)
}

fn pod_of<'a>(
    state: &'a mut State<DrainOrder>,
    handle: &Resource<Pod>,
) -> Result<&'a planner::Pod, Fault> {
    let index = state.enter(handle)?;
    pod_at(state, index)
}

fn budget_of<'a>(
    state: &'a mut State<DrainOrder>,
    handle: &Resource<DisruptionBudget>,
) -> Result<&'a Arc<planner::DisruptionBudget>, Fault> {
    let (pod, place) = split(state.enter(handle)?);
    state.request()?.workloads.budgets_of(pod_at(state, pod)?).nth(place).ok_or(Fault::StaleHandle)
}

/// Returns the indexes of the member's pods that would fit on no other node.
fn left_pending(
    state: &mut State<DrainOrder>,
    index: usize,
    along_with: &[String],
) -> Result<Vec<usize>, Fault> {
    for field in [Field::Labels, Field::Taints, Field::Allocatable] {
        state.record_read(field, None)?;
    }
    let reads = &mut state.answer()?.reads;
    (reads.room, reads.other_nodes) = (true, true);
    let (request, member) = scan_pods(state, index)?;
    let (all, (pending, steps)) =
        (request.pods_on(member), request.pods_left_pending(member, along_with));
    let all = parts(index, all.len()).zip(all);
    let indexes = all.filter(|(_, pod)| pending.contains(pod)).map(|it| it.0).collect();
    state.scan(steps + along_with.len())?;
    Ok(indexes)
}

/// Returns the request, for an answer that depends on its time.
fn timed(state: &mut State<DrainOrder>) -> Result<&planner::Request, Fault> {
    state.read_time();
    Ok(state.request()?)
}

fn local_time(time: DateTime) -> LocalTime {
    use Weekday::*;
    let days = [Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday];
    let weekday = days[time.weekday().to_monday_zero_offset() as usize];
    let [month, day, hour, minute] =
        [time.month(), time.day(), time.hour(), time.minute()].map(i8::unsigned_abs);
    LocalTime { year: time.year(), month, day, weekday, hour, minute }
}

fn toleration(toleration: &daemon_set::Toleration) -> Toleration {
    let daemon_set::Toleration { key, operator, value, effect } = toleration.clone();
    Toleration { key, operator, value, effect }
}

impl drain::Host for State<DrainOrder> {}

impl drain::HostRequest for State<DrainOrder> {
    methods! { Request, Self::enter_at;
        pool_name((it, _)) -> String = it.request()?.pool.name.to_string();
        now((it, _)) -> f64 = timed(it)?.now as f64;
        utc_offset((it, _), zone: String) -> Option<i32> = timed(it)?.utc_offset(&zone);
        local_time((it, _), zone: String) -> Option<LocalTime> = timed(it)?.local_time(&zone).map(local_time);
        window_end((it, _)) -> Option<f64> = it.request()?.window_end.map(|end| end as f64);
        max_parallel((it, _)) -> u32 = count(it.request()?.max_parallel);
        free_slots((it, _)) -> u32 = count(it.request()?.free_slots);
        topology_keys((it, _)) -> Vec<String> = texts(it.request()?.pool.topology.iter().map(|it| &it.key));
        waiting((it, _)) -> Vec<Resource<Member>> = it.give_all(it.request()?.waiting.clone())?;
        evicting((it, _)) -> Vec<Resource<Member>> = it.give_all(it.request()?.evicting.clone())?;
        unavailable((it, _)) -> Vec<Resource<Member>> = it.give_all(it.request()?.unavailable.clone())?;
        members((it, _)) -> Vec<Resource<Member>> = it.give_all(0..it.request()?.members.len())?;
        other_nodes((it, _)) -> Vec<Resource<Member>> = {
            it.answer()?.reads.other_nodes = true;
            let first = it.request()?.members.len();
            it.give_all(first..first + it.request()?.other_nodes().len())?
        };
    }
}

impl drain::HostMember for State<DrainOrder> {
    methods! { Member, Self::enter_at;
        name((it, index)) -> String = member_at(it, index)?.node.name.to_string();
        node((it, index)) -> Resource<Node> = it.handles.give(index)?;
        is_ready((it, index)) -> bool = member_at(it, index)?.node.is_ready;
        is_cordoned((it, index)) -> bool = member_at(it, index)?.node.cordon.is_some();
        holds_slot((it, index)) -> bool = member_at(it, index)?.holds_slot;
        demands((it, index)) -> Vec<Resource<Demand>> =
            it.give_all(parts(index, member_at(it, index)?.demands.len()))?;
        attempts((it, index)) -> Vec<Resource<Attempt>> =
            it.give_all(parts(index, member_at(it, index)?.attempts.len()))?;
        last_released((it, index)) -> Option<f64> =
            planner::last_released(&member_at(it, index)?.node).map(|at| at as f64);
        pods((it, index)) -> Vec<Resource<Pod>> = pods(it, index, true).and_then(|all| it.give_all(all))?;
        staying_pods((it, index)) -> Vec<Resource<Pod>> =
            pods(it, index, false).and_then(|all| it.give_all(all))?;
        pod_count((it, index)) -> u32 = count(pods(it, index, true)?.len());
        blocked_pod_count((it, index)) -> u32 =
            scan_pods(it, index).map(|(request, member)| count(request.blocked_pod_count(member)))?;
        pods_left_pending((it, index), along_with: Vec<String>) -> Vec<Resource<Pod>> =
            left_pending(it, index, &along_with).and_then(|all| it.give_all(all))?;
        held_back((it, index)) -> Option<Hold> = {
            let hold = it.request()?.held_back.get(&index);
            hold.map(|(policy, reason)| Hold { policy: policy.to_string(), reason: reason.clone() })
        };
    }
}

impl drain::HostDemand for State<DrainOrder> {
    methods! { Demand, demand_of;
        request_name(demand) -> Option<String> = demand.request.as_deref().map(Into::into);
        label(demand, key: String) -> Option<String> = demand.labels.get(&key).map(Into::into);
        reason(demand) -> String = demand.reason.to_string();
        requestor(demand) -> Option<String> = demand.requestor.as_deref().map(Into::into);
        is_urgent(demand) -> bool = demand.is_urgent;
        disruption(demand) -> String = demand.disruption.name().into();
        since(demand) -> f64 = demand.since as f64;
    }
}

impl drain::HostAttempt for State<DrainOrder> {
    methods! { Attempt, attempt_of;
        started(attempt) -> f64 = attempt.started as f64;
        ended(attempt) -> f64 = attempt.ended as f64;
        reason(attempt) -> String = attempt.reason.clone();
    }
}

impl drain::HostPod for State<DrainOrder> {
    fn is_evictable(&mut self, this: Resource<Pod>) -> Result<bool> {
        let index = self.enter(&this)?;
        Ok(self.request()?.is_evictable(pod_at(self, index)?))
    }

    fn budgets(&mut self, this: Resource<Pod>) -> Result<Vec<Resource<DisruptionBudget>>> {
        let index = self.enter(&this)?;
        let count = self.request()?.workloads.budgets_of(pod_at(self, index)?).count();
        self.scan(count)?;
        Ok(self.give_all(parts(index, count))?)
    }

    methods! { Pod, pod_of;
        namespace(pod) -> String = pod.shape.namespace.to_string();
        name(pod) -> String = pod.name.to_string();
        label(pod, key: String) -> Option<String> = pod.shape.labels.get(&key).map(Into::into);
        labels(pod) -> Vec<(String, String)> = copy(&pod.shape.labels);
        annotation(pod, key: String) -> Option<String> = pod.shape.annotations.get(&key).map(Into::into);
        owner(pod) -> Option<(String, String)> =
            pod.shape.owner.as_ref().map(|(kind, name)| (kind.to_string(), name.to_string()));
        priority(pod) -> i32 = pod.shape.priority;
        requested(pod, name: String) -> Option<f64> = pod.shape.requests.get(&name).and_then(|it| it.parse().ok());
        started(pod) -> Option<f64> = pod.started.map(|at| at as f64);
        phase(pod) -> String = format!("{:?}", pod.phase);
        is_ready(pod) -> bool = pod.is_ready;
        has_empty_dir(pod) -> bool = pod.shape.has_empty_dir;
        node_selector(pod) -> Vec<(String, String)> = copy(&pod.shape.node_selector);
        affinity(pod) -> Option<String> = pod.affinity.as_deref().map(Into::into);
        tolerations(pod) -> Vec<Toleration> = pod.shape.tolerations.iter().map(toleration).collect();
        claims(pod) -> Vec<String> = texts(pod.claims.iter().filter_map(|claim| claim.rsplit('/').next()));
    }
}

impl drain::HostDisruptionBudget for State<DrainOrder> {
    methods! { DisruptionBudget, budget_of;
        namespace(budget) -> String = budget.namespace.to_string();
        name(budget) -> String = budget.name.to_string();
        disruptions_allowed(budget) -> u32 = budget.allowed;
        current_healthy(budget) -> u32 = budget.current_healthy;
        desired_healthy(budget) -> u32 = budget.desired_healthy;
        expected_pods(budget) -> u32 = budget.expected;
    }
}

impl drain::HostAnswer for State<DrainOrder> {
    methods! { Answer, Self::enter_answer;
        go(answer, node: String, reason: String) -> () = answer.go(&node, &reason)?;
        wait(answer, node: String, reason: String, until: Option<f64>) -> () =
            answer.wait(&node, &reason, until)?;
        let_finish(answer, node: String, reason: String, until: Option<f64>) -> () =
            answer.let_finish(&node, &reason, until)?;
        warn(answer, message: String) -> () = answer.warn(&message)?;
    }
}
