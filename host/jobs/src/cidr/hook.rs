//! The `cidr` hook's imports and exports.

use std::collections::BTreeSet;

use nodeward_model::policy::Fault;
use nodeward_model::prefix::{self, Prefix};
use nodeward_model::text::{Text, texts};
use nodeward_policies::BrakedHook;
use nodeward_sandbox::bindings::host::Context;
use nodeward_sandbox::bindings::nodes::Node;
use nodeward_sandbox::{Guest, State};
use wasmtime::component::{HasSelf, Instance, Linker, Resource, ResourceAny};
use wasmtime::{Result, Store};

use self::bindings::CidrPolicy;
use self::bindings::nodeward::policy::cidr::{self, Answer, Choice, ClusterRange, Family, Request};
use super::planner::{self, Blocks, Cidr, Range};

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit",
        world: "cidr-policy",
        imports: { default: trappable },
        with: {
            "nodeward:policy/host": nodeward_sandbox::bindings::host,
            "nodeward:policy/nodes": nodeward_sandbox::bindings::nodes,
        },
    });
}

impl BrakedHook for Cidr {
    fn dependents(policy: &str, _: Option<&Self::Snapshot>) -> BTreeSet<Text> {
        [format!("Flag --cidr-policy={policy}").into()].into()
    }
}

impl Guest for Cidr {
    const IMPORTS: &'static [&'static str] = &["host", "nodes", "cidr"];
    type Exports = CidrPolicy;

    fn link(linker: &mut Linker<State<Self>>) -> Result<()> {
        CidrPolicy::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
    }

    fn exports(store: &mut Store<State<Self>>, instance: &Instance) -> Result<CidrPolicy> {
        CidrPolicy::new(store, instance)
    }

    fn load(
        exports: &CidrPolicy,
        store: &mut Store<State<Self>>,
        settings: &str,
        context: Resource<Context>,
    ) -> Result<Result<ResourceAny, String>> {
        exports.nodeward_policy_cidr_hook().policy().call_load(store, settings, context)
    }

    fn decide(
        exports: &CidrPolicy,
        store: &mut Store<State<Self>>,
        policy: ResourceAny,
    ) -> Result<Result<(), String>> {
        let handles = &mut store.data_mut().handles;
        let (request, answer) = (handles.lend()?, handles.lend()?);
        exports.nodeward_policy_cidr_hook().policy().call_decide(store, policy, request, answer)
    }

    fn node(request: &planner::Request, _: usize) -> Option<&nodeward_model::node::Node> {
        Some(&request.node)
    }
}

impl From<Family> for prefix::Family {
    fn from(family: Family) -> Self {
        match family {
            Family::Ipv4 => Self::V4,
            Family::Ipv6 => Self::V6,
        }
    }
}

/// Returns the range that a handle stands for, and the request that it belongs to.
fn range_of(
    state: &mut State<Cidr>,
    handle: Resource<ClusterRange>,
) -> Result<(&Range, &planner::Request), Fault> {
    let index = state.enter(&handle)?;
    let request = state.request()?;
    Ok((request.allocations.ranges().get(index).ok_or(Fault::StaleHandle)?, request))
}

/// Returns one family of a range, with another block length.
fn with_length(range: &Range, family: Family, length: u8) -> Option<Blocks> {
    range.family(family.into()).map(|blocks| Blocks { length, ..blocks })
}

impl cidr::Host for State<Cidr> {}

impl cidr::HostRequest for State<Cidr> {
    fn node(&mut self, request: Resource<Request>) -> Result<Resource<Node>> {
        self.enter(&request)?;
        Ok(self.handles.give(0)?)
    }

    fn ranges(&mut self, request: Resource<Request>) -> Result<Vec<Resource<ClusterRange>>> {
        self.enter(&request)?;
        let count = self.request()?.allocations.ranges().len();
        let ranges = (0..count).map(|index| self.handles.give(index)).collect::<Result<_, _>>()?;
        self.list(ranges)
    }

    fn held_by(
        &mut self,
        request: Resource<Request>,
        key: String,
        value: String,
    ) -> Result<Vec<String>> {
        self.enter(&request)?;
        self.list(texts(self.request()?.allocations.held_by(&key, &value)))
    }

    fn drop(&mut self, request: Resource<Request>) -> Result<()> {
        self.handles.release(request)
    }
}

impl cidr::HostClusterRange for State<Cidr> {
    fn name(&mut self, range: Resource<ClusterRange>) -> Result<String> {
        Ok(range_of(self, range)?.0.name.to_string())
    }

    fn label(&mut self, range: Resource<ClusterRange>, key: String) -> Result<Option<String>> {
        Ok(range_of(self, range)?.0.labels.get(&key).map(Into::into))
    }

    fn is_default(&mut self, range: Resource<ClusterRange>) -> Result<bool> {
        Ok(range_of(self, range)?.0.is_from_flags())
    }

    fn selector(&mut self, range: Resource<ClusterRange>) -> Result<Option<String>> {
        Ok(range_of(self, range)?.0.selector.as_ref().map(|selector| selector.json().into()))
    }

    fn selector_matches(&mut self, range: Resource<ClusterRange>) -> Result<Option<u32>> {
        let (range, request) = range_of(self, range)?;
        Ok(range.selects(&request.node).map(|count| count.try_into().unwrap_or(u32::MAX)))
    }

    fn families(&mut self, range: Resource<ClusterRange>) -> Result<Vec<Family>> {
        let family = |blocks: &Blocks| match blocks.prefix.family() {
            prefix::Family::V4 => Family::Ipv4,
            prefix::Family::V6 => Family::Ipv6,
        };
        Ok(range_of(self, range)?.0.families.iter().map(family).collect())
    }

    fn prefix(&mut self, range: Resource<ClusterRange>, family: Family) -> Result<Option<String>> {
        Ok(range_of(self, range)?.0.family(family.into()).map(|blocks| blocks.prefix.to_string()))
    }

    fn block_length(
        &mut self,
        range: Resource<ClusterRange>,
        family: Family,
    ) -> Result<Option<u8>> {
        Ok(range_of(self, range)?.0.family(family.into()).map(|blocks| blocks.length))
    }

    fn free_blocks(&mut self, range: Resource<ClusterRange>, family: Family) -> Result<u64> {
        let (range, request) = range_of(self, range)?;
        let free =
            range.family(family.into()).map_or(0, |blocks| request.allocations.count_free(blocks));
        Ok(free.try_into().unwrap_or(u64::MAX))
    }

    fn has_room(
        &mut self,
        range: Resource<ClusterRange>,
        prefix: String,
        length: u8,
    ) -> Result<bool> {
        let (range, request) = range_of(self, range)?;
        let inside = |prefix: Prefix| range.family(prefix.family())?.prefix.intersection(prefix);
        let prefix = prefix.parse().ok().and_then(inside);
        Ok(prefix.is_some_and(|prefix| request.allocations.has_room(Blocks { prefix, length })))
    }

    fn first_empty(
        &mut self,
        range: Resource<ClusterRange>,
        family: Family,
        length: u8,
    ) -> Result<Option<String>> {
        let (range, planner::Request { node, allocations }) = range_of(self, range)?;
        let empty = with_length(range, family, length)
            .and_then(|blocks| allocations.first_empty(blocks, node));
        Ok(empty.map(|prefix| prefix.to_string()))
    }

    fn prefixes_held_by(
        &mut self,
        range: Resource<ClusterRange>,
        family: Family,
        length: u8,
        key: String,
        value: Option<String>,
    ) -> Result<Vec<String>> {
        let (range, request) = range_of(self, range)?;
        let held = |blocks| request.allocations.blocks_held_by(blocks, &key, value.as_deref());
        let held = with_length(range, family, length).map(held).unwrap_or_default();
        self.list(texts(held))
    }

    fn drop(&mut self, range: Resource<ClusterRange>) -> Result<()> {
        self.handles.release(range)
    }
}

impl cidr::HostAnswer for State<Cidr> {
    fn prefer(
        &mut self,
        answer: Resource<Answer>,
        range: String,
        reason: String,
    ) -> Result<Resource<Choice>> {
        self.enter(&answer)?;
        let choice = self.answer()?.prefer(&range, &reason)?;
        Ok(self.handles.give(choice)?)
    }

    fn wait(&mut self, answer: Resource<Answer>, reason: String) -> Result<()> {
        self.enter(&answer)?;
        Ok(self.answer()?.wait(&reason)?)
    }

    fn note(&mut self, answer: Resource<Answer>, message: String) -> Result<()> {
        self.enter(&answer)?;
        Ok(self.answer()?.note(&message)?)
    }

    fn drop(&mut self, answer: Resource<Answer>) -> Result<()> {
        self.handles.release(answer)
    }
}

impl cidr::HostChoice for State<Cidr> {
    fn set_block_length(
        &mut self,
        choice: Resource<Choice>,
        family: Family,
        length: u8,
    ) -> Result<()> {
        let choice = self.enter(&choice)?;
        Ok(self.answer()?.set_block_length(choice, family.into(), length)?)
    }

    fn stay_within(&mut self, choice: Resource<Choice>, prefix: String) -> Result<()> {
        let choice = self.enter(&choice)?;
        Ok(self.answer()?.stay_within(choice, &prefix)?)
    }

    fn drop(&mut self, choice: Resource<Choice>) -> Result<()> {
        self.handles.release(choice)
    }
}
