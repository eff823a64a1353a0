//! What a `drain-order` policy is asked, and its answer as it arrives.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::civil::DateTime;
use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::{Fault, Hook, TextMeter};
use nodeward_model::text::Text;

use super::fleet::Fleet;
use super::same_answer::Reads;
use super::{Attempt, Demand, EvictionScope, Pod, Pool, Workloads, window};

const MAX_DIRECTIVES: usize = 65_536;
const MAX_BYTES: usize = 16 << 20;

/// The `drain-order` hook, whose policies choose which of a pool's nodes go next.
pub enum DrainOrder {}

impl Hook for DrainOrder {
    const NAME: &'static str = "drain-order";
    type Request = Arc<Request>;
    type Answer = Answer;

    fn subject(request: &Arc<Request>) -> String {
        format!("pool {}", request.pool.name)
    }

    fn size(request: &Arc<Request>) -> usize {
        4 * request.fleet.nodes.len() + 2 * request.workloads.pod_count
    }

    fn node(request: &Arc<Request>, index: usize) -> Option<&Node> {
        Some(&request.member(index)?.node)
    }

    fn node_reads(answer: &mut Answer) -> &mut Option<NodeReads> {
        &mut answer.node_reads
    }

    fn read_time(request: &Arc<Request>, answer: &mut Answer) -> Option<UnixTime> {
        answer.reads.time = true;
        Some(request.now)
    }
}

/// One pool, at one moment.
#[derive(Clone, Debug)]
pub struct Request {
    pub pool: Arc<Pool>,
    pub now: UnixTime,
    pub window_end: Option<UnixTime>,
    pub max_parallel: usize,
    pub free_slots: usize,
    /// The pool's nodes, sorted by name.
    pub members: Arc<[Member]>,
    /// The members that wait for a slot, longest waiting first, as indexes into `members`.
    pub waiting: Vec<usize>,
    /// The indexes of the members that are cordoned, and about to evict unless a policy lets their
    /// pods finish.
    pub evicting: Vec<usize>,
    /// The indexes of the members that are down or hold a slot.
    pub unavailable: Vec<usize>,
    /// The members that the policies asked so far hold back, by index, each with a policy and its reason.
    pub held_back: BTreeMap<usize, (Text, String)>,
    pub workloads: Arc<Workloads>,
    pub(super) fleet: Arc<Fleet>,
}

/// One of a pool's nodes, as a policy sees it.
#[derive(Debug)]
pub struct Member {
    pub node: Arc<Node>,
    pub holds_slot: bool,
    /// The node's demands, oldest first.
    pub demands: Vec<Demand>,
    pub attempts: Vec<Attempt>,
}

impl Request {
    pub fn utc_offset(&self, zone: &str) -> Option<i32> {
        window::utc_offset(zone, self.now)
    }

    pub fn local_time(&self, zone: &str) -> Option<DateTime> {
        window::local_time(zone, self.now)
    }

    /// Returns the nodes outside the pool. Their indexes follow those of `members`.
    pub fn other_nodes(&self) -> &[Member] {
        self.fleet.others(&self.members)
    }

    /// Returns a member, or one of the other nodes.
    pub fn member(&self, index: usize) -> Option<&Member> {
        self.members.get(index).or_else(|| self.other_nodes().get(index - self.members.len()))
    }

    /// Returns the member's pods that would fit on no other node, if it were drained after the slot
    /// holders and the named nodes. It also returns how many steps that took to work out.
    pub fn pods_left_pending(
        &self,
        member: &Member,
        along_with: &[String],
    ) -> (Vec<Arc<Pod>>, usize) {
        let find = |name: &str| {
            let position =
                |all: &[Member]| all.binary_search_by(|it| (*it.node.name).cmp(name)).ok();
            let other = || Some(self.members.len() + position(self.other_nodes())?);
            position(&self.members).or_else(other)
        };
        let mut seen = BTreeSet::from([&*member.node.name]);
        let others = along_with.iter().filter(|name| seen.insert(name));
        let members =
            Vec::from_iter(others.filter_map(|name| self.member(find(name)?)).chain([member]));
        let nodes = Vec::from_iter(members.iter().map(|member| &member.node.name));
        self.fleet.left_pending(&nodes, |position| {
            let member = members[position];
            let evicts = self.evicts_from(member);
            self.pods_on(member).iter().filter(|pod| evicts(pod)).cloned().collect()
        })
    }

    pub fn pods_on(&self, member: &Member) -> &[Arc<Pod>] {
        self.workloads.on(&member.node.name)
    }

    /// Returns a test of whether a drain of the member would evict a pod.
    pub fn evicts_from(&self, member: &Member) -> impl Fn(&Pod) -> bool {
        let scope = EvictionScope::new(&member.demands, [&*self.pool]);
        move |pod| !self.pool.eviction.skip && scope.takes(pod)
    }

    pub fn is_evictable(&self, pod: &Pod) -> bool {
        pod.refusal(&self.pool.eviction, &EvictionScope::new(&[], []), self.now).is_none()
    }

    pub fn blocked_pod_count(&self, member: &Member) -> usize {
        let pods = self.workloads.blockers(
            &member.node.name,
            &self.pool.eviction,
            &EvictionScope::new(&member.demands, [&*self.pool]),
            self.now,
        );
        pods.iter().filter(|(pod, why)| why.is_some() && !pod.is_deleting()).count()
    }
}

/// A policy's answer as it arrives. Its size is bounded, and its contents are not checked yet.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub reads: Reads,
    pub node_reads: Option<NodeReads>,
    pub(super) directives: Vec<Directive>,
    pub(super) warning: Option<String>,
    pub(super) warning_count: usize,
    text: TextMeter<MAX_BYTES>,
}

/// What a policy says about one node.
#[derive(Clone, Debug)]
pub(super) struct Directive {
    pub node: String,
    pub action: Action,
    pub reason: String,
    pub until: Option<UnixTime>,
}

/// What a policy wants a node to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Puts the node next in the drain order.
    Go,
    /// Keeps the node from getting a slot.
    Wait,
    /// Delays evictions on a cordoned node, so that its pods can finish.
    LetFinish,
}

impl Answer {
    pub fn go(&mut self, node: &str, reason: &str) -> Result<(), Fault> {
        self.say(node, Action::Go, reason, None)
    }

    pub fn wait(&mut self, node: &str, reason: &str, until: Option<f64>) -> Result<(), Fault> {
        self.say(node, Action::Wait, reason, until)
    }

    pub fn let_finish(
        &mut self,
        node: &str,
        reason: &str,
        until: Option<f64>,
    ) -> Result<(), Fault> {
        self.say(node, Action::LetFinish, reason, until)
    }

    /// Records a warning. Only the first is kept.
    pub fn warn(&mut self, message: &str) -> Result<(), Fault> {
        self.warning_count += 1;
        self.warning.get_or_insert(self.text.admit(message)?);
        Ok(())
    }

    fn say(
        &mut self,
        node: &str,
        action: Action,
        reason: &str,
        until: Option<f64>,
    ) -> Result<(), Fault> {
        if self.directives.len() == MAX_DIRECTIVES {
            return Err(Fault::AnswerTooLarge { limit: MAX_DIRECTIVES, unit: "items" });
        }
        let (node, reason) = (self.text.admit(node)?, self.text.admit(reason)?);
        let until = until.filter(|until| until.is_finite()).map(|until| until.ceil() as UnixTime);
        self.directives.push(Directive { node, action, reason, until });
        Ok(())
    }
}
