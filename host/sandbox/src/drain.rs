//! The `drain-order` hook's imports and exports.
//!
//! A handle for a part of a member, such as a pod, stands for the member's place and the part's.

use std::sync::Arc;

use nodeward_core::drain::{self as core, DrainOrder};
use nodeward_core::policy::Fault;
use nodeward_core::text::texts;
use wasmtime::component::{HasSelf, Instance, Linker, Resource, ResourceAny};
use wasmtime::{Result, Store};

use crate::Guest;
use crate::bindings::DrainOrderPolicy;
use crate::bindings::drain::{
    self, Answer, Attempt, Demand, DisruptionBudget, Member, Pod, Request,
};
use crate::bindings::host::Context;
use crate::bindings::nodes::Node;
use crate::nodes::copy;
use crate::state::State;

/// Each level of a handle's index has this many bits.
const BITS: u32 = 20;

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

    fn node(request: &Arc<core::Request>, index: usize) -> Option<&nodeward_core::node::Node> {
        Some(&request.members.get(index)?.node)
    }
}

fn split(index: usize) -> (usize, usize) {
    (index >> BITS, index & ((1 << BITS) - 1))
}

fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

impl State<DrainOrder> {
    fn pool(&mut self, handle: Resource<Request>) -> Result<&core::Request, Fault> {
        self.enter(&handle)?;
        Ok(self.request()?)
    }

    fn member_at(&self, index: usize) -> Result<&core::Member, Fault> {
        self.request()?.members.get(index).ok_or(Fault::StaleHandle)
    }

    fn pod_at(&self, index: usize) -> Result<&core::Pod, Fault> {
        let (member, place) = split(index);
        Ok(self.request()?.pods_on(self.member_at(member)?).get(place).ok_or(Fault::StaleHandle)?)
    }

    fn member(&mut self, handle: Resource<Member>) -> Result<&core::Member, Fault> {
        let index = self.enter(&handle)?;
        self.member_at(index)
    }

    /// For what looks at each of the member's pods.
    fn laden(
        &mut self,
        handle: &Resource<Member>,
    ) -> Result<(&core::Request, &core::Member), Fault> {
        let index = self.enter(handle)?;
        self.scan(self.request()?.pods_on(self.member_at(index)?).len())?;
        Ok((self.request()?, self.member_at(index)?))
    }

    fn demand(&mut self, handle: Resource<Demand>) -> Result<&core::Demand, Fault> {
        let (member, place) = split(self.enter(&handle)?);
        self.member_at(member)?.demands.get(place).ok_or(Fault::StaleHandle)
    }

    fn attempt(&mut self, handle: Resource<Attempt>) -> Result<&core::Attempt, Fault> {
        let (member, place) = split(self.enter(&handle)?);
        self.member_at(member)?.attempts.get(place).ok_or(Fault::StaleHandle)
    }

    fn pod(&mut self, handle: Resource<Pod>) -> Result<&core::Pod, Fault> {
        let index = self.enter(&handle)?;
        self.pod_at(index)
    }

    fn budget(
        &mut self,
        handle: Resource<DisruptionBudget>,
    ) -> Result<&core::DisruptionBudget, Fault> {
        let (pod, place) = split(self.enter(&handle)?);
        Ok(self
            .request()?
            .workloads
            .budgets_of(self.pod_at(pod)?)
            .nth(place)
            .ok_or(Fault::StaleHandle)?)
    }

    fn give_all<T>(
        &mut self,
        indices: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Resource<T>>> {
        let handles =
            indices.into_iter().map(|index| self.handles.give(index)).collect::<Result<_, _>>()?;
        self.list(handles)
    }

    fn give_parts<T, P>(
        &mut self,
        whole: &Resource<T>,
        places: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Resource<P>>> {
        let whole = self.enter(whole)?;
        self.give_all(places.into_iter().map(|place| whole << BITS | place))
    }

    fn give_pods(
        &mut self,
        member: Resource<Member>,
        are_evicted: bool,
    ) -> Result<Vec<Resource<Pod>>> {
        let (request, it) = self.laden(&member)?;
        let pods = request
            .pods_on(it)
            .iter()
            .enumerate()
            .filter(|(_, pod)| request.evicts(it, pod) == are_evicted);
        let places: Vec<_> = pods.map(|(place, _)| place).collect();
        self.give_parts(&member, places)
    }
}

impl drain::Host for State<DrainOrder> {}

impl drain::HostRequest for State<DrainOrder> {
    fn pool_name(&mut self, this: Resource<Request>) -> Result<String> {
        Ok(self.pool(this)?.pool.name.to_string())
    }

    fn now(&mut self, this: Resource<Request>) -> Result<f64> {
        Ok(self.pool(this)?.now as f64)
    }

    fn utc_offset(&mut self, this: Resource<Request>, zone: String) -> Result<Option<i32>> {
        Ok(self.pool(this)?.utc_offset(&zone))
    }

    fn window_end(&mut self, this: Resource<Request>) -> Result<Option<f64>> {
        Ok(self.pool(this)?.window_end.map(|end| end as f64))
    }

    fn max_parallel(&mut self, this: Resource<Request>) -> Result<u32> {
        Ok(count(self.pool(this)?.max_parallel))
    }

    fn free_slots(&mut self, this: Resource<Request>) -> Result<u32> {
        Ok(count(self.pool(this)?.free_slots))
    }

    fn topology_keys(&mut self, this: Resource<Request>) -> Result<Vec<String>> {
        Ok(texts(self.pool(this)?.pool.topology.iter().map(|each| &each.key)))
    }

    fn waiting(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let places = self.pool(this)?.waiting.clone();
        self.give_all(places)
    }

    fn evicting(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let places = self.pool(this)?.evicting.clone();
        self.give_all(places)
    }

    fn unavailable(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let places = self.pool(this)?.unavailable.clone();
        self.give_all(places)
    }

    fn members(&mut self, this: Resource<Request>) -> Result<Vec<Resource<Member>>> {
        let count = self.pool(this)?.members.len();
        self.give_all(0..count)
    }

    fn drop(&mut self, this: Resource<Request>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostMember for State<DrainOrder> {
    fn name(&mut self, this: Resource<Member>) -> Result<String> {
        Ok(self.member(this)?.node.name.to_string())
    }

    fn node(&mut self, this: Resource<Member>) -> Result<Resource<Node>> {
        let index = self.enter(&this)?;
        Ok(self.handles.give(index)?)
    }

    fn is_ready(&mut self, this: Resource<Member>) -> Result<bool> {
        Ok(self.member(this)?.node.is_ready)
    }

    fn is_cordoned(&mut self, this: Resource<Member>) -> Result<bool> {
        Ok(self.member(this)?.node.cordon.is_some())
    }

    fn holds_slot(&mut self, this: Resource<Member>) -> Result<bool> {
        Ok(self.member(this)?.holds_slot)
    }

    fn demands(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Demand>>> {
        let count = self.member_at(self.handles.index(&this)?)?.demands.len();
        self.give_parts(&this, 0..count)
    }

    fn attempts(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Attempt>>> {
        let count = self.member_at(self.handles.index(&this)?)?.attempts.len();
        self.give_parts(&this, 0..count)
    }

    fn last_released(&mut self, this: Resource<Member>) -> Result<Option<f64>> {
        Ok(core::last_released(&self.member(this)?.node).map(|at| at as f64))
    }

    fn pods(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Pod>>> {
        self.give_pods(this, true)
    }

    fn staying_pods(&mut self, this: Resource<Member>) -> Result<Vec<Resource<Pod>>> {
        self.give_pods(this, false)
    }

    fn pod_count(&mut self, this: Resource<Member>) -> Result<u32> {
        let (request, member) = self.laden(&this)?;
        Ok(count(request.pods_on(member).iter().filter(|pod| request.evicts(member, pod)).count()))
    }

    fn blocked_pod_count(&mut self, this: Resource<Member>) -> Result<u32> {
        let (request, member) = self.laden(&this)?;
        Ok(count(request.blocked_pod_count(member)))
    }

    fn drop(&mut self, this: Resource<Member>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostDemand for State<DrainOrder> {
    fn request_name(&mut self, this: Resource<Demand>) -> Result<Option<String>> {
        Ok(self.demand(this)?.request.as_deref().map(Into::into))
    }

    fn label(&mut self, this: Resource<Demand>, key: String) -> Result<Option<String>> {
        Ok(self.demand(this)?.labels.get(&key).map(Into::into))
    }

    fn reason(&mut self, this: Resource<Demand>) -> Result<String> {
        Ok(self.demand(this)?.reason.to_string())
    }

    fn requestor(&mut self, this: Resource<Demand>) -> Result<Option<String>> {
        Ok(self.demand(this)?.requestor.as_deref().map(Into::into))
    }

    fn is_urgent(&mut self, this: Resource<Demand>) -> Result<bool> {
        Ok(self.demand(this)?.is_urgent)
    }

    fn disruption(&mut self, this: Resource<Demand>) -> Result<String> {
        Ok(self.demand(this)?.disruption.name().into())
    }

    fn since(&mut self, this: Resource<Demand>) -> Result<f64> {
        Ok(self.demand(this)?.since as f64)
    }

    fn drop(&mut self, this: Resource<Demand>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostAttempt for State<DrainOrder> {
    fn started(&mut self, this: Resource<Attempt>) -> Result<f64> {
        Ok(self.attempt(this)?.started as f64)
    }

    fn ended(&mut self, this: Resource<Attempt>) -> Result<f64> {
        Ok(self.attempt(this)?.ended as f64)
    }

    fn reason(&mut self, this: Resource<Attempt>) -> Result<String> {
        Ok(self.attempt(this)?.reason.clone())
    }

    fn drop(&mut self, this: Resource<Attempt>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostPod for State<DrainOrder> {
    fn namespace(&mut self, this: Resource<Pod>) -> Result<String> {
        Ok(self.pod(this)?.shape.namespace.to_string())
    }

    fn name(&mut self, this: Resource<Pod>) -> Result<String> {
        Ok(self.pod(this)?.name.to_string())
    }

    fn label(&mut self, this: Resource<Pod>, key: String) -> Result<Option<String>> {
        Ok(self.pod(this)?.shape.labels.get(&key).map(Into::into))
    }

    fn labels(&mut self, this: Resource<Pod>) -> Result<Vec<(String, String)>> {
        let labels = copy(&self.pod(this)?.shape.labels);
        self.list(labels)
    }

    fn annotation(&mut self, this: Resource<Pod>, key: String) -> Result<Option<String>> {
        Ok(self.pod(this)?.shape.annotations.get(&key).map(Into::into))
    }

    fn owner(&mut self, this: Resource<Pod>) -> Result<Option<(String, String)>> {
        Ok(self
            .pod(this)?
            .shape
            .owner
            .as_ref()
            .map(|(kind, name)| (kind.to_string(), name.to_string())))
    }

    fn priority(&mut self, this: Resource<Pod>) -> Result<i32> {
        Ok(self.pod(this)?.shape.priority)
    }

    fn requested(&mut self, this: Resource<Pod>, name: String) -> Result<Option<f64>> {
        Ok(self.pod(this)?.shape.requests.get(&name).and_then(|amount| amount.parse().ok()))
    }

    fn started(&mut self, this: Resource<Pod>) -> Result<Option<f64>> {
        Ok(self.pod(this)?.started.map(|at| at as f64))
    }

    fn phase(&mut self, this: Resource<Pod>) -> Result<String> {
        Ok(format!("{:?}", self.pod(this)?.phase))
    }

    fn is_ready(&mut self, this: Resource<Pod>) -> Result<bool> {
        Ok(self.pod(this)?.is_ready)
    }

    fn has_empty_dir(&mut self, this: Resource<Pod>) -> Result<bool> {
        Ok(self.pod(this)?.shape.has_empty_dir)
    }

    fn is_evictable(&mut self, this: Resource<Pod>) -> Result<bool> {
        let index = self.enter(&this)?;
        Ok(self.request()?.is_evictable(self.pod_at(index)?))
    }

    fn budgets(&mut self, this: Resource<Pod>) -> Result<Vec<Resource<DisruptionBudget>>> {
        let pod = self.pod_at(self.handles.index(&this)?)?;
        let count = self.request()?.workloads.budgets_of(pod).count();
        self.give_parts(&this, 0..count)
    }

    fn drop(&mut self, this: Resource<Pod>) -> Result<()> {
        self.handles.release(this)
    }
}

impl drain::HostDisruptionBudget for State<DrainOrder> {
    fn namespace(&mut self, this: Resource<DisruptionBudget>) -> Result<String> {
        Ok(self.budget(this)?.namespace.to_string())
    }

    fn name(&mut self, this: Resource<DisruptionBudget>) -> Result<String> {
        Ok(self.budget(this)?.name.to_string())
    }

    fn disruptions_allowed(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(self.budget(this)?.allowed)
    }

    fn current_healthy(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(self.budget(this)?.current_healthy)
    }

    fn desired_healthy(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(self.budget(this)?.desired_healthy)
    }

    fn expected_pods(&mut self, this: Resource<DisruptionBudget>) -> Result<u32> {
        Ok(self.budget(this)?.expected)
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
