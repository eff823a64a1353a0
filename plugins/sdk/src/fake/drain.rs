//! The `drain` interface.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::fixtures::member::{DrainState, FakeDemand, FakeMember};
use super::fixtures::pod::{FakeBudget, FakePod};
use super::fixtures::pool::FakePool;
use super::nodes::Node;
pub use super::time::{LocalTime, Weekday};
pub use super::values::{Hold, Toleration};
use super::{count, list, time};

/// The question that a `drain-order` policy answers, which is about one MaintenancePool at one
/// moment.
#[derive(Debug)]
pub struct Request(pub(crate) FakePool);

impl Request {
    pub fn pool_name(&self) -> String {
        self.0.name.clone()
    }

    pub fn now(&self) -> f64 {
        self.0.now
    }

    /// The offset from UTC, in seconds, of an IANA time zone now; none if it is unknown.
    pub fn utc_offset(&self, time_zone: &str) -> Option<i32> {
        self.0.utc_offsets.get(time_zone).copied()
    }

    /// When the open maintenance window closes; none if none is open, or the pool has none.
    pub fn window_end(&self) -> Option<f64> {
        self.0.window_end
    }

    /// How many slots there are.
    pub fn max_parallel(&self) -> u32 {
        self.0.max_parallel
    }

    /// How many more may go out now.
    pub fn free_slots(&self) -> u32 {
        let FakePool { max_parallel, max_unavailable, members, .. } = &self.0;
        let max_unavailable =
            max_unavailable.unwrap_or(count(members.len() / 10).max(*max_parallel));
        let by_slots =
            max_parallel.saturating_sub(count(self.members_where(Member::holds_slot).len()));
        by_slots.min(max_unavailable.saturating_sub(count(self.unavailable().len())))
    }

    /// The labels whose values are the pool's topology domains, in the order written.
    pub fn topology_keys(&self) -> Vec<String> {
        self.0.topology_keys.clone()
    }

    /// The candidates, longest waiting first.
    pub fn waiting(&self) -> Vec<Member> {
        let mut waiting = self.members_where(|member| member.0.state == DrainState::Waiting);
        let since = |member: &Member| member.demands().first().map_or(0.0, Demand::since);
        waiting.sort_by(|a, b| since(a).total_cmp(&since(b)));
        waiting
    }

    /// Slot holders that are cordoned and about to evict, for the first time or more widely.
    pub fn evicting(&self) -> Vec<Member> {
        self.members_where(|member| member.0.state == DrainState::Evicting)
    }

    /// The nodes that count against the budget. A candidate that is already down is one too.
    pub fn unavailable(&self) -> Vec<Member> {
        self.members_where(|member| member.is_cordoned() || !member.is_ready())
    }

    /// Every node of the pool.
    pub fn members(&self) -> Vec<Member> {
        self.members_where(|_| true)
    }

    /// The time in an IANA time zone; none if the zone is unknown.
    pub fn local_time(&self, time_zone: &str) -> Option<LocalTime> {
        Some(time::local_time(self.now() + f64::from(self.utc_offset(time_zone)?)))
    }

    /// Every node outside the pool. In a cluster, these have no demands and no attempts here.
    pub fn other_nodes(&self) -> Vec<Member> {
        self.0.other_nodes.values().cloned().map(Member).collect()
    }

    fn members_where(&self, is_wanted: impl Fn(&Member) -> bool) -> Vec<Member> {
        self.0.members.values().cloned().map(Member).filter(is_wanted).collect()
    }
}

/// A node of the pool, with its pods and the state of its maintenance.
#[derive(Debug)]
pub struct Member(Arc<FakeMember>);

impl Member {
    pub fn name(&self) -> String {
        self.0.node.name.clone()
    }

    pub fn node(&self) -> Node {
        Node(self.0.node.clone())
    }

    pub fn is_ready(&self) -> bool {
        self.0.is_ready
    }

    pub fn is_cordoned(&self) -> bool {
        self.0.is_cordoned || self.holds_slot()
    }

    pub fn holds_slot(&self) -> bool {
        matches!(self.0.state, DrainState::Evicting | DrainState::Drained)
    }

    /// The reasons to take the node out of service, oldest first.
    pub fn demands(&self) -> Vec<Demand> {
        // No node waits for a slot or holds one without a demand.
        if self.0.demands.is_empty() && self.0.state != DrainState::Idle {
            return vec![Demand(FakeDemand::new("maintenance").request_name(&self.name()))];
        }
        self.0.demands.iter().cloned().map(Demand).collect()
    }

    /// The drains that gave up their slot while the node has been waiting, oldest first.
    pub fn attempts(&self) -> Vec<Attempt> {
        let attempts = self.0.attempts.iter().cloned();
        attempts.map(|(started, ended, reason)| Attempt { started, ended, reason }).collect()
    }

    /// When it last gave back a slot, if it ever has.
    pub fn last_released(&self) -> Option<f64> {
        self.0.last_released
    }

    /// The pods that a drain for its demands would evict, by namespace and name.
    pub fn pods(&self) -> Vec<Pod> {
        self.0.pods.values().cloned().map(Pod).filter(|pod| !pod.stays()).collect()
    }

    /// The pods that a drain leaves on the node, such as those of DaemonSets.
    pub fn staying_pods(&self) -> Vec<Pod> {
        self.0.pods.values().cloned().map(Pod).filter(Pod::stays).collect()
    }

    /// The length of `pods`, without making the list.
    pub fn pod_count(&self) -> u32 {
        count(self.pods().len())
    }

    /// Those of `pods` whose replacements would fit on no other node, if this node were drained
    /// after the slot holders and the nodes in `along_with`. The host goes by requests, node
    /// selectors, required affinity and taints.
    pub fn pods_left_pending(&self, _along_with: &[String]) -> Vec<Pod> {
        self.pods().into_iter().filter(|pod| !pod.0.fits_elsewhere).collect()
    }

    /// Why another of the pool's policies holds the node back. Policies are asked from the last to
    /// the first, and each sees the answers of those after it.
    pub fn held_back(&self) -> Option<Hold> {
        self.0.held_back.clone()
    }

    /// How many of `pods` could not be evicted right now.
    pub fn blocked_pod_count(&self) -> u32 {
        let mut evictions = BTreeMap::new();
        let is_blocked = |pod: &Pod| match (&*pod.0.phase, &pod.budgets()[..]) {
            ("Succeeded" | "Failed", _) => false,
            _ if !pod.is_evictable() => true,
            ("Pending", _) | (_, []) => false,
            (_, [budget]) if !pod.is_ready() && budget.is_met() => false,
            (_, [budget]) => {
                let evicted = evictions.entry((budget.namespace(), budget.name())).or_insert(0);
                *evicted += 1;
                *evicted > budget.disruptions_allowed()
            }
            // The API server refuses to evict a pod that has several budgets.
            _ => true,
        };
        count(self.pods().into_iter().filter(is_blocked).count())
    }
}

/// One reason to take a node out of service: a DrainRequest, a run, a repair, another tool's
/// object, or a need that the agent reported.
#[derive(Debug)]
pub struct Demand(FakeDemand);

impl Demand {
    /// The DrainRequest's name; none for any other demand.
    pub fn request_name(&self) -> Option<String> {
        self.0.request_name.clone()
    }

    /// A label of the DrainRequest.
    pub fn label(&self, key: &str) -> Option<String> {
        self.0.labels.get(key).cloned()
    }

    pub fn reason(&self) -> String {
        self.0.reason.clone()
    }

    pub fn requestor(&self) -> Option<String> {
        self.0.requestor.clone()
    }

    pub fn is_urgent(&self) -> bool {
        self.0.is_urgent
    }

    /// `sriov-pods`, `all-pods` or `reboot`. More may be added.
    pub fn disruption(&self) -> String {
        self.0.disruption.clone()
    }

    pub fn since(&self) -> f64 {
        self.0.since
    }
}

/// An earlier drain of the node that could not finish and gave up its slot.
#[derive(Debug)]
pub struct Attempt {
    started: f64,
    ended: f64,
    reason: String,
}

impl Attempt {
    pub fn started(&self) -> f64 {
        self.started
    }

    pub fn ended(&self) -> f64 {
        self.ended
    }

    /// What prevented the drain from finishing.
    pub fn reason(&self) -> String {
        self.reason.clone()
    }
}

/// A pod that is bound to a node of the pool.
#[derive(Debug)]
pub struct Pod(Arc<FakePod>);

impl Pod {
    super::define_pod_getters!();

    /// An annotation of the pod. The host keeps only those whose value has at most 256 bytes.
    pub fn annotation(&self, key: &str) -> Option<String> {
        self.0.annotations.get(key).cloned()
    }

    pub fn priority(&self) -> i32 {
        self.0.priority
    }

    /// Its request for a resource as the scheduler counts it, in the base unit.
    pub fn requested(&self, name: &str) -> Option<f64> {
        self.0.requests.get(name).copied()
    }

    pub fn has_empty_dir(&self) -> bool {
        self.0.has_empty_dir
    }

    /// Whether the pool's rules let it go, budgets aside. By default one with no owner must stay.
    pub fn is_evictable(&self) -> bool {
        self.0.owner.is_some() || matches!(&*self.0.phase, "Succeeded" | "Failed")
    }

    /// The PodDisruptionBudgets that select it.
    pub fn budgets(&self) -> Vec<DisruptionBudget> {
        let budgets = self.0.budgets.values().cloned();
        budgets.map(|budget| DisruptionBudget { namespace: self.namespace(), budget }).collect()
    }

    pub fn node_selector(&self) -> Vec<(String, String)> {
        list(&self.0.node_selector)
    }

    /// `spec.affinity`, as JSON.
    pub fn affinity(&self) -> Option<String> {
        self.0.affinity.clone()
    }

    pub fn tolerations(&self) -> Vec<Toleration> {
        self.0.tolerations.clone()
    }

    /// The names of its PersistentVolumeClaims, in the order of its volumes.
    pub fn claims(&self) -> Vec<String> {
        self.0.claims.clone()
    }

    /// Whether a drain leaves the pod alone. A mirror pod's controller is its Node.
    fn stays(&self) -> bool {
        self.0.owner.as_ref().is_some_and(|(kind, _)| kind == "DaemonSet" || kind == "Node")
    }
}

/// A PodDisruptionBudget that selects a pod.
#[derive(Debug)]
pub struct DisruptionBudget {
    namespace: String,
    budget: FakeBudget,
}

impl DisruptionBudget {
    pub fn namespace(&self) -> String {
        self.namespace.clone()
    }

    pub fn name(&self) -> String {
        self.budget.name.clone()
    }

    /// How many of its pods may be evicted now. It is zero while the budget's status is out of
    /// date.
    pub fn disruptions_allowed(&self) -> u32 {
        self.current_healthy().saturating_sub(self.desired_healthy())
    }

    pub fn current_healthy(&self) -> u32 {
        self.budget.current_healthy
    }

    pub fn desired_healthy(&self) -> u32 {
        self.budget.desired_healthy
    }

    pub fn expected_pods(&self) -> u32 {
        self.budget.expected_pods
    }

    fn is_met(&self) -> bool {
        (1..=self.current_healthy()).contains(&self.desired_healthy())
    }
}

/// The order in which a policy wants the candidates drained, and the nodes that it holds back. The
/// host grants slots in the order that the pool's first policy gives, skipping any node that the
/// pool's rules forbid or that any of its policies holds back. A candidate that the first policy
/// does not name waits. If a policy names a node twice, the first call counts.
#[derive(Debug)]
pub struct Answer {
    pub(crate) directives: RefCell<Vec<Directive>>,
    pub(crate) warnings: RefCell<Vec<String>>,
}

/// One call that a policy has made on its [`Answer`].
#[derive(Debug)]
pub(crate) struct Directive {
    pub action: Action,
    pub node: String,
    pub reason: String,
    pub until: Option<f64>,
}

/// The method of [`Answer`] that was called.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    /// Puts the node next in the drain order.
    Go,
    /// Keeps the node from getting a slot.
    Wait,
    /// Delays evictions on a cordoned node, so that its pods can finish.
    LetFinish,
}

impl Answer {
    /// Puts a candidate next in the order.
    pub fn go(&self, node_name: &str, reason: &str) {
        self.record(Action::Go, node_name, reason, None);
    }

    /// Holds a candidate back. The policy is asked again when something that it read changes, and
    /// at `until`.
    pub fn wait(&self, node_name: &str, reason: &str, until: Option<f64>) {
        self.record(Action::Wait, node_name, reason, until);
    }

    /// Keeps a node in `evicting` cordoned with its pods running. The policy is asked again as for
    /// [`Self::wait`].
    pub fn let_finish(&self, node_name: &str, reason: &str, until: Option<f64>) {
        self.record(Action::LetFinish, node_name, reason, until);
    }

    /// Reports that the policy has failed to work out a part of its answer. The rest still
    /// applies, but `plan --policy` and a shadow count the call as failed.
    pub fn warn(&self, message: &str) {
        self.warnings.borrow_mut().push(message.into());
    }

    fn record(&self, action: Action, node: &str, reason: &str, until: Option<f64>) {
        self.directives.borrow_mut().push(Directive {
            action,
            node: node.into(),
            reason: reason.into(),
            until,
        });
    }
}
