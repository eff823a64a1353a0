//! Tells whether a policy would answer a new request as it answered the last one, so that it is
//! asked again only when something that it read has changed.

use nodeward_model::node_reads::NodeReads;

use super::{Answer, Member, Pod, Request, last_released};

/// What a call has read, besides the pool, its members' demands and the fields of Nodes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reads {
    pub time: bool,
    /// Anything about pods or their disruption budgets.
    pub pods: bool,
    pub other_nodes: bool,
    /// Where pods would fit.
    pub room: bool,
}

impl Answer {
    /// Whether this answer to the `old` request is also the policy's answer to the `new` one.
    pub fn stands(&self, old: &Request, new: &Request) -> bool {
        let (Some(node_reads), reads) = (&self.node_reads, self.reads) else { return false };
        let are_same = |a: &[Member], b: &[Member]| {
            a.len() == b.len()
                && a.iter().zip(b).all(|(a, b)| {
                    is_same_member(a, b, node_reads) && (!reads.pods || has_same_pods(a, old, new))
                })
        };
        (!reads.time || old.now == new.now)
            && self.directives.iter().all(|it| it.until.is_none_or(|until| new.now < until))
            && is_same_pool(old, new)
            && (!reads.pods || old.workloads.budgets == new.workloads.budgets)
            && (!reads.room
                || (old.fleet.drains == new.fleet.drains
                    && old.workloads.unscheduled == new.workloads.unscheduled))
            && are_same(&old.members, &new.members)
            && (!reads.other_nodes || are_same(old.other_nodes(), new.other_nodes()))
    }
}

fn is_same_pool(a: &Request, b: &Request) -> bool {
    (&a.pool, a.window_end, a.max_parallel, a.free_slots)
        == (&b.pool, b.window_end, b.max_parallel, b.free_slots)
        && [&a.waiting, &a.evicting, &a.unavailable] == [&b.waiting, &b.evicting, &b.unavailable]
        && a.held_back == b.held_back
}

fn is_same_member(a: &Member, b: &Member, reads: &NodeReads) -> bool {
    let state = |Member { node, holds_slot, .. }: &Member| {
        [*holds_slot, node.is_ready, node.is_working(), node.is_deleting, node.cordon.is_some()]
    };
    (&a.node.name, &a.demands, &a.attempts) == (&b.node.name, &b.demands, &b.attempts)
        && state(a) == state(b)
        && last_released(&a.node) == last_released(&b.node)
        && reads.are_same(&a.node, &b.node)
}

/// A pod that asks not to be disrupted for a while becomes evictable by time alone.
fn has_same_pods(member: &Member, old: &Request, new: &Request) -> bool {
    let pods = new.pods_on(member);
    let is_protected = |pod: &Pod, now| pod.protection(&new.pool.eviction, now).is_some();
    old.pods_on(member) == pods
        && (!new.workloads.may_protect(&member.node.name)
            || pods.iter().all(|pod| is_protected(pod, old.now) == is_protected(pod, new.now)))
}
