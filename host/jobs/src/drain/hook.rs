//! The `drain-order` hook's imports and exports.
//!
//! A handle for a part of a member, such as a pod, stands for the member's place and the part's.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::policy::Fault;
use nodeward_model::text::{Text, texts};
use nodeward_policies::BrakedHook;
use nodeward_sandbox::bindings::host::Context;
use nodeward_sandbox::bindings::nodes::Node;
use nodeward_sandbox::{Guest, State, copy};
use wasmtime::component::{HasSelf, Instance, Linker, Resource, ResourceAny};
use wasmtime::{Result, Store};

use self::bindings::DrainOrderPolicy;
use self::bindings::nodeward::policy::drain::{
    self, Answer, Attempt, Demand, DisruptionBudget, Member, Pod, Request,
};
use super::planner::{self, DrainOrder};

/// Each level of a handle's index has this many bits.
const BITS: u32 = 20;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "drain-order-policy",
        imports: { default: trappable },
        with: {
            "nodeward:policy/host": nodeward_sandbox::bindings::host,
            "nodeward:policy/nodes": nodeward_sandbox::bindings::nodes,
        },
    });
}

impl BrakedHook for DrainOrder {
    fn dependents(policy: &str, snapshot: Option<&Self::Snapshot>) -> BTreeSet<Text> {
        let pools = snapshot.into_iter().flat_map(|snapshot| &snapshot.view.pools);
        let naming = pools.filter(|pool| pool.policies.iter().any(|name| **name == *policy));
        naming.map(|pool| format!("MaintenancePool {}", pool.name).into()).collect()
    }
}

impl Guest for DrainOrder {
    const IMPORTS: &'static [&'static str] = &["host", "nodes", "drain"];
    type Exports = DrainOrderPolicy;

    fn link(linker: &mut Linker<State<Self>>) -> Result<()> {
        DrainOrderPolicy::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
    }

    fn exports(store: &mut Store<State<Self>>, instance: &Instance) -> Result<DrainOrderPolicy> {
        DrainOrderPolicy::new(store, instance)
    }

    fn load(
        exports: &DrainOrderPolicy,
        store: &mut Store<State<Self>>,
        settings: &str,
        context: Resource<Context>,
    ) -> Result<Result<ResourceAny, String>> {
        exports.nodeward_policy_drain_order_hook().policy().call_load(store, settings, context)
    }

    fn decide(
        exports: &DrainOrderPolicy,
        store: &mut Store<State<Self>>,
        policy: ResourceAny,
    ) -> Result<Result<(), String>> {
        let handles = &mut store.data_mut().handles;
        let (request, answer) = (handles.lend()?, handles.lend()?);
        exports
            .nodeward_policy_drain_order_hook()
            .policy()
            .call_decide(store, policy, request, answer)
    }

    fn node(request: &Arc<planner::Request>, index: usize) -> Option<&nodeward_model::node::Node> {
        Some(&request.members.get(index)?.node)
    }
}

fn split(index: usize) -> (usize, usize) {
    (index >> BITS, index & ((1 << BITS) - 1))
}

fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

fn pool_of(
    state: &mut State<DrainOrder>,
    handle: Resource<Request>,
) -> Result<&planner::Request, Fault> {
    state.enter(&handle)?;
    Ok(state.request()?)
}

fn member_at(state: &State<DrainOrder>, index: usize) -> Result<&planner::Member, Fault> {
    state.request()?.members.get(index).ok_or(Fault::StaleHandle)
}

fn pod_at(state: &State<DrainOrder>, index: usize) -> Result<&planner::Pod, Fault> {
    let (member, place) = split(index);
    Ok(state.request()?.pods_on(member_at(state, member)?).get(place).ok_or(Fault::StaleHandle)?)
}

fn member_of(
    state: &mut State<DrainOrder>,
    handle: Resource<Member>,
) -> Result<&planner::Member, Fault> {
    let index = state.enter(&handle)?;
    member_at(state, index)
}

/// For what looks at each of the member's pods.
fn member_with_pods<'a>(
    state: &'a mut State<DrainOrder>,
    handle: &Resource<Member>,
) -> Result<(&'a planner::Request, &'a planner::Member), Fault> {
    let index = state.enter(handle)?;
    state.scan(state.request()?.pods_on(member_at(state, index)?).len())?;
    Ok((state.request()?, member_at(state, index)?))
}

fn demand_of(
    state: &mut State<DrainOrder>,
    handle: Resource<Demand>,
) -> Result<&planner::Demand, Fault> {
    let (member, place) = split(state.enter(&handle)?);
    member_at(state, member)?.demands.get(place).ok_or(Fault::StaleHandle)
}

fn attempt_of(
    state: &mut State<DrainOrder>,
    handle: Resource<Attempt>,
) -> Result<&planner::Attempt, Fault> {
    let (member, place) = split(state.enter(&handle)?);
    member_at(state, member)?.attempts.get(place).ok_or(Fault::StaleHandle)
}

fn pod_of(state: &mut State<DrainOrder>, handle: Resource<Pod>) -> Result<&planner::Pod, Fault> {
    let index = state.enter(&handle)?;
    pod_at(state, index)
}

fn budget_of(
    state: &mut State<DrainOrder>,
    handle: Resource<DisruptionBudget>,
) -> Result<&planner::DisruptionBudget, Fault> {
    let (pod, place) = split(state.enter(&handle)?);
    Ok(state
        .request()?
        .workloads
        .budgets_of(pod_at(state, pod)?)
        .nth(place)
        .ok_or(Fault::StaleHandle)?)
}

fn give_all<T>(
    state: &mut State<DrainOrder>,
    indices: impl IntoIterator<Item = usize>,
) -> Result<Vec<Resource<T>>> {
    let handles =
        indices.into_iter().map(|index| state.handles.give(index)).collect::<Result<_, _>>()?;
    state.list(handles)
}

fn give_parts<T, P>(
    state: &mut State<DrainOrder>,
    whole: &Resource<T>,
    places: impl IntoIterator<Item = usize>,
) -> Result<Vec<Resource<P>>> {
    let whole = state.enter(whole)?;
    give_all(state, places.into_iter().map(|place| whole << BITS | place))
}

fn give_pods(
    state: &mut State<DrainOrder>,
    member: Resource<Member>,
    are_evicted: bool,
) -> Result<Vec<Resource<Pod>>> {
    let (request, it) = member_with_pods(state, &member)?;
    let pods = request
        .pods_on(it)
        .iter()
        .enumerate()
        .filter(|(_, pod)| request.evicts(it, pod) == are_evicted);
    let places: Vec<_> = pods.map(|(place, _)| place).collect();
    give_parts(state, &member, places)
}

impl drain::Host for State<DrainOrder> {}

impl drain::HostRequest for State<DrainOrder> {
    fn pool_name(&mut self, this: Resource<Request>) -> Result<String> {
        Ok(pool_of(self, this)?.pool.name.to_string())
    }

    fn now(&mut self, this: Resource<Request>) -> Result<f64> {
        Ok(pool_of(self, this)?.now as f64)
    }

    fn utc_offset(&mut self, this: Resource<Request>, zone: String) -> Result<Option<i32>> {
        Ok(pool_of(self, this)?.utc_offset(&zone))
    }

    fn window_end(&mut self, this: Resource<Request>) -> Result<Option<f64>> {
        Ok(pool_of(self, this)?.window_end.map(|end| end as f64))
    }

    fn max_parallel(&mut self, this: Resource<Request>) -> Result<u32> {
        Ok(count(pool_of(self, this)?.max_parallel))
    }

    fn free_slots(&mut self, this: Resource<Request>) -> Result<u32> {
        Ok(count(pool_of(self, this)?.free_slots))
    }

    fn topology_keys(&mut self, this: Resource<Request>) -> Result<Vec<String>> {
        Ok(texts(pool_of(self, this)?.pool.topology.iter().map(|each| &each.key)))
    }

    fn waiting(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let places = pool_of(self, this)?.waiting.clone();
        give_all(self, places)
    }

    fn evicting(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let places = pool_of(self, this)?.evicting.clone();
        give_all(self, places)
    }

    fn unavailable(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let places = pool_of(self, this)?.unavailable.clone();
        give_all(self, places)
    }

    fn members(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let count = pool_of(self, this)?.members.len();
        give_all(self, 0..count)
    }

    fn drop(&mut self, this: Resource<Request>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostMember for State<DrainOrder> {
    fn name(&mut self, this: Resource<Member>) -> Result<String> {
        Ok(member_of(self, this)?.node.name.to_string())
    }

    fn node(&mut self, this: Resource<Member>) -> Result<Resource<Node>> {
        let index = self.enter(&this)?;
        Ok(self.handles.give(index)?)
    }

    fn is_ready(&mut self, this: Resource<Member>) -> Result<bool> {
        Ok(member_of(self, this)?.node.is_ready)
    }

    fn is_cordoned(&mut self, this: Resource<Member>) -> Result<bool> {
        Ok(member_of(self, this)?.node.cordon.is_some())
    }

    fn holds_slot(&mut self, this: Resource<Member>) -> Result<bool> {
        Ok(member_of(self, this)?.holds_slot)
    }

    fn demands(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Demand>>> {
        let count = member_at(self, self.handles.index(&this)?)?.demands.len();
        give_parts(self, &this, 0..count)
    }

    fn attempts(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Attempt>>> {
        let count = member_at(self, self.handles.index(&this)?)?.attempts.len();
        give_parts(self, &this, 0..count)
    }

    fn last_released(&mut self, this: Resource<Member>) -> Result<Option<f64>> {
        Ok(planner::last_released(&member_of(self, this)?.node).map(|at| at as f64))
    }

    fn pods(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Pod>>> {
        give_pods(self, this, true)
    }

    fn staying_pods(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Pod>>> {
        give_pods(self, this, false)
    }

    fn pod_count(&mut self, this: Resource<Member>) -> Result<u32> {
        let (request, member) = member_with_pods(self, &this)?;
        Ok(count(request.pods_on(member).iter().filter(|pod| request.evicts(member, pod)).count()))
    }

    fn blocked_pod_count(&mut self, this: Resource<Member>) -> Result<u32> {
        let (request, member) = member_with_pods(self, &this)?;
        Ok(count(request.blocked_pod_count(member)))
    }

    fn drop(&mut self, this: Resource<Member>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostDemand for State<DrainOrder> {
    fn request_name(&mut self, this: Resource<Demand>) -> Result<Option<String>> {
        Ok(demand_of(self, this)?.request.as_deref().map(Into::into))
    }

    fn label(&mut self, this: Resource<Demand>, key: String) -> Result<Option<String>> {
        Ok(demand_of(self, this)?.labels.get(&key).map(Into::into))
    }

    fn reason(&mut self, this: Resource<Demand>) -> Result<String> {
        Ok(demand_of(self, this)?.reason.to_string())
    }

    fn requestor(&mut self, this: Resource<Demand>) -> Result<Option<String>> {
        Ok(demand_of(self, this)?.requestor.as_deref().map(Into::into))
    }

    fn is_urgent(&mut self, this: Resource<Demand>) -> Result<bool> {
        Ok(demand_of(self, this)?.is_urgent)
    }

    fn disruption(&mut self, this: Resource<Demand>) -> Result<String> {
        Ok(demand_of(self, this)?.disruption.name().into())
    }

    fn since(&mut self, this: Resource<Demand>) -> Result<f64> {
        Ok(demand_of(self, this)?.since as f64)
    }

    fn drop(&mut self, this: Resource<Demand>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostAttempt for State<DrainOrder> {
    fn started(&mut self, this: Resource<Attempt>) -> Result<f64> {
        Ok(attempt_of(self, this)?.started as f64)
    }

    fn ended(&mut self, this: Resource<Attempt>) -> Result<f64> {
        Ok(attempt_of(self, this)?.ended as f64)
    }

    fn reason(&mut self, this: Resource<Attempt>) -> Result<String> {
        Ok(attempt_of(self, this)?.reason.clone())
    }

    fn drop(&mut self, this: Resource<Attempt>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostPod for State<DrainOrder> {
    fn namespace(&mut self, this: Resource<Pod>) -> Result<String> {
        Ok(pod_of(self, this)?.shape.namespace.to_string())
    }

    fn name(&mut self, this: Resource<Pod>) -> Result<String> {
        Ok(pod_of(self, this)?.name.to_string())
    }

    fn label(&mut self, this: Resource<Pod>, key: String) -> Result<Option<String>> {
        Ok(pod_of(self, this)?.shape.labels.get(&key).map(Into::into))
    }

    fn labels(&mut self, this: Resource<Pod>) -> Result<Vec<(String, String)>> {
        let labels = copy(&pod_of(self, this)?.shape.labels);
        self.list(labels)
    }

    fn annotation(&mut self, this: Resource<Pod>, key: String) -> Result<Option<String>> {
        Ok(pod_of(self, this)?.shape.annotations.get(&key).map(Into::into))
    }

    fn owner(&mut self, this: Resource<Pod>) -> Result<Option<(String, String)>> {
        Ok(pod_of(self, this)?
            .shape
            .owner
            .as_ref()
            .map(|(kind, name)| (kind.to_string(), name.to_string())))
    }

    fn priority(&mut self, this: Resource<Pod>) -> Result<i32> {
        Ok(pod_of(self, this)?.shape.priority)
    }

    fn requested(&mut self, this: Resource<Pod>, name: String) -> Result<Option<f64>> {
        Ok(pod_of(self, this)?.shape.requests.get(&name).and_then(|amount| amount.parse().ok()))
    }

    fn started(&mut self, this: Resource<Pod>) -> Result<Option<f64>> {
        Ok(pod_of(self, this)?.started.map(|at| at as f64))
    }

    fn phase(&mut self, this: Resource<Pod>) -> Result<String> {
        Ok(format!("{:?}", pod_of(self, this)?.phase))
    }

    fn is_ready(&mut self, this: Resource<Pod>) -> Result<bool> {
        Ok(pod_of(self, this)?.is_ready)
    }

    fn has_empty_dir(&mut self, this: Resource<Pod>) -> Result<bool> {
        Ok(pod_of(self, this)?.shape.has_empty_dir)
    }

    fn is_evictable(&mut self, this: Resource<Pod>) -> Result<bool> {
        let index = self.enter(&this)?;
        Ok(self.request()?.is_evictable(pod_at(self, index)?))
    }

    fn budgets(&mut self, this: Resource<Pod>) -> Result<Vec<Resource<DisruptionBudget>>> {
        let pod = pod_at(self, self.handles.index(&this)?)?;
        let count = self.request()?.workloads.budgets_of(pod).count();
        give_parts(self, &this, 0..count)
    }

    fn drop(&mut self, this: Resource<Pod>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostDisruptionBudget for State<DrainOrder> {
    fn namespace(&mut self, this: Resource<DisruptionBudget>) -> Result<String> {
        Ok(budget_of(self, this)?.namespace.to_string())
    }

    fn name(&mut self, this: Resource<DisruptionBudget>) -> Result<String> {
        Ok(budget_of(self, this)?.name.to_string())
    }

    fn disruptions_allowed(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(budget_of(self, this)?.allowed)
    }

    fn current_healthy(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(budget_of(self, this)?.current_healthy)
    }

    fn desired_healthy(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(budget_of(self, this)?.desired_healthy)
    }

    fn expected_pods(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(budget_of(self, this)?.expected)
    }

    fn drop(&mut self, this: Resource<DisruptionBudget>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostAnswer for State<DrainOrder> {
    fn go(&mut self, this: Resource<Answer>, node: String, reason: String) -> Result<()> {
        self.enter(&this)?;
        Ok(self.answer()?.go(&node, &reason)?)
    }

    fn wait(
        &mut self,
        this: Resource<Answer>,
        node: String,
        reason: String,
        until: Option<f64>,
    ) -> Result<()> {
        self.enter(&this)?;
        Ok(self.answer()?.wait(&node, &reason, until)?)
    }

    fn let_finish(
        &mut self,
        this: Resource<Answer>,
        node: String,
        reason: String,
        until: Option<f64>,
    ) -> Result<()> {
        self.enter(&this)?;
        Ok(self.answer()?.let_finish(&node, &reason, until)?)
    }

    fn drop(&mut self, this: Resource<Answer>) -> Result<()> {
        self.handles.release(this)
    }
}
