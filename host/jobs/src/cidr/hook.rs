//! The `cidr` hook's imports and exports.

use std::collections::BTreeSet;

use nodeward_model::node_reads::Field;
use nodeward_model::policy::Fault;
use nodeward_model::prefix::{self, Prefix};
use nodeward_model::text::{Text, texts};
use nodeward_policies::BrakedHook;
use nodeward_sandbox::bindings::nodes::Node;
use nodeward_sandbox::{State, guest, methods};
use wasmtime::Result;
use wasmtime::component::Resource;

use self::bindings::nodeward::policy::cidr::{self, Answer, Choice, ClusterRange, Family, Request};
use super::planner::{self, Blocks, Cidr, Range};

guest!(Cidr, world: "cidr-policy", imports: "cidr", exports: CidrPolicy::nodeward_policy_cidr_hook);

impl BrakedHook for Cidr {
    fn dependents(policy: &str, _: Option<&Self::Snapshot>) -> BTreeSet<Text> {
        [format!("Flag --cidr-policy={policy}").into()].into()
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
fn range_of<'a>(
    state: &'a mut State<Cidr>,
    handle: &Resource<ClusterRange>,
) -> Result<(&'a Range, &'a planner::Request), Fault> {
    let index = state.enter(handle)?;
    let request = state.request()?;
    Ok((request.allocations.ranges().get(index).ok_or(Fault::StaleHandle)?, request))
}

/// Returns one family of a range, with another block length.
fn with_length(range: &Range, family: Family, length: u8) -> Option<Blocks> {
    range.family(family.into()).map(|blocks| Blocks { length, ..blocks })
}

fn family_of(blocks: &Blocks) -> Family {
    match blocks.prefix.family() {
        prefix::Family::V4 => Family::Ipv4,
        prefix::Family::V6 => Family::Ipv6,
    }
}

impl cidr::Host for State<Cidr> {}

impl cidr::HostRequest for State<Cidr> {
    methods! { Request, Self::enter_at;
        node((state, _)) -> Resource<Node> = state.handles.give(0)?;
        ranges((state, _)) -> Vec<Resource<ClusterRange>> =
            state.give_all(0..state.request()?.allocations.ranges().len())?;
        held_by((state, _), key: String, value: String) -> Vec<String> = {
            state.answer()?.node_reads = None;
            texts(state.request()?.allocations.held_by(&key, &value))
        };
    }
}

impl cidr::HostClusterRange for State<Cidr> {
    fn selector_matches(&mut self, this: Resource<ClusterRange>) -> Result<Option<u32>> {
        self.record_read(Field::Labels, None)?;
        let (range, request) = range_of(self, &this)?;
        Ok(range.selects(&request.node).map(|count| count.try_into().unwrap_or(u32::MAX)))
    }

    fn prefixes_held_by(
        &mut self,
        this: Resource<ClusterRange>,
        family: Family,
        length: u8,
        key: String,
        value: Option<String>,
    ) -> Result<Vec<String>> {
        self.answer()?.node_reads = None;
        let (range, request) = range_of(self, &this)?;
        let held = |blocks| request.allocations.blocks_held_by(blocks, &key, value.as_deref());
        let held = texts(with_length(range, family, length).map(held).unwrap_or_default());
        self.list(held)
    }

    methods! { ClusterRange, range_of;
        name((range, _)) -> String = range.name.to_string();
        label((range, _), key: String) -> Option<String> = range.labels.get(&key).map(Into::into);
        is_default((range, _)) -> bool = range.is_from_flags();
        selector((range, _)) -> Option<String> = range.selector.as_ref().map(|it| it.json().into());
        families((range, _)) -> Vec<Family> = range.families.iter().map(family_of).collect();
        prefix((range, _), family: Family) -> Option<String> =
            range.family(family.into()).map(|blocks| blocks.prefix.to_string());
        block_length((range, _), family: Family) -> Option<u8> =
            range.family(family.into()).map(|blocks| blocks.length);
        free_blocks((range, request), family: Family) -> u64 = {
            let free = range.family(family.into()).map(|it| request.allocations.count_free(it));
            free.unwrap_or(0).try_into().unwrap_or(u64::MAX)
        };
        has_room((range, request), prefix: String, length: u8) -> bool = {
            let inside = |prefix: Prefix| range.family(prefix.family())?.prefix.intersection(prefix);
            let prefix = prefix.parse().ok().and_then(inside);
            prefix.is_some_and(|prefix| request.allocations.has_room(Blocks { prefix, length }))
        };
        first_empty((range, request), family: Family, length: u8) -> Option<String> = {
            let find = |blocks| request.allocations.first_empty(blocks, &request.node);
            with_length(range, family, length).and_then(find).map(|prefix| prefix.to_string())
        };
    }
}

impl cidr::HostAnswer for State<Cidr> {
    fn prefer(
        &mut self,
        this: Resource<Answer>,
        range: String,
        reason: String,
    ) -> Result<Resource<Choice>> {
        let choice = self.enter_answer(&this)?.prefer(&range, &reason)?;
        Ok(self.handles.give(choice)?)
    }

    methods! { Answer, Self::enter_answer;
        wait(answer, reason: String) -> () = answer.wait(&reason)?;
        note(answer, message: String) -> () = answer.note(&message)?;
        warn(answer, message: String) -> () = answer.warn(&message)?;
    }
}

impl cidr::HostChoice for State<Cidr> {
    methods! { Choice, Self::enter_at;
        set_block_length((state, choice), family: Family, length: u8) -> () =
            state.answer()?.set_block_length(choice, family.into(), length)?;
        stay_within((state, choice), prefix: String) -> () = state.answer()?.stay_within(choice, &prefix)?;
    }
}
