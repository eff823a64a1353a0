//! What a `drain-order` policy is asked, and its answer as it arrives.

use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::Node;
use nodeward_model::policy::{Fault, Hook, TextMeter};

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
        let pods = |member: &Member| request.workloads.on(&member.node.name).len();
        request.members.iter().map(|member| 4 + 2 * pods(member)).sum()
    }

    fn node(request: &Arc<Request>, index: usize) -> Option<&Node> {
        Some(&request.members.get(index)?.node)
    }
}

/// One pool, at one moment.
#[derive(Debug)]
pub struct Request {
    pub pool: Arc<Pool>,
    pub now: UnixTime,
    pub window_end: Option<UnixTime>,
    pub max_parallel: usize,
    pub free_slots: usize,
    /// The pool's nodes, sorted by name.
    pub members: Vec<Member>,
    /// The members that wait for a slot, longest waiting first, as indexes into `members`.
    pub waiting: Vec<usize>,
    /// The indexes of the members that are cordoned, and about to evict unless a policy lets their
    /// pods finish.
    pub evicting: Vec<usize>,
    /// The indexes of the members that are down or hold a slot.
    pub unavailable: Vec<usize>,
    pub workloads: Arc<Workloads>,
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

    pub fn pods_on(&self, member: &Member) -> &[Arc<Pod>] {
        self.workloads.on(&member.node.name)
    }

    /// Whether a drain would evict the pod.
    pub fn evicts(&self, member: &Member, pod: &Pod) -> bool {
        !self.pool.eviction.skip && EvictionScope::of(&member.demands).takes(pod)
    }

    pub fn is_evictable(&self, pod: &Pod) -> bool {
        pod.refusal(&self.pool.eviction, self.now).is_none()
    }

    pub fn blocked_pod_count(&self, member: &Member) -> usize {
        let pods = self.workloads.blockers(
            &member.node.name,
            &self.pool.eviction,
            &EvictionScope::of(&member.demands),
            self.now,
        );
        pods.iter().filter(|(pod, why)| why.is_some() && !pod.is_deleting()).count()
    }
}

/// A policy's answer as it arrives. Its size is bounded, and its contents are not checked yet.
#[derive(Debug, Default)]
pub struct Answer {
    pub(super) directives: Vec<Directive>,
    text: TextMeter<MAX_BYTES>,
}

/// What a policy says about one node.
#[derive(Debug)]
pub(super) struct Directive {
    pub node: String,
    pub action: Action,
    pub reason: String,
    pub until: Option<UnixTime>,
}

/// What a policy wants a node to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Go,
    Wait,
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
