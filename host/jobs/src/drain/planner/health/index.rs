//! Each node's verdict. A policy is asked again only when something that it read has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::fast::HashMap;
use nodeward_model::list::{Changes, List};
use nodeward_model::node::Node;
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::{self, Fault, Policy};
use nodeward_model::text::Text;

use super::{HealthRequest, NodeHealth};
use crate::drain::planner::{Pod, Pool, RETRY_SECONDS, View, earliest};

/// A policy that has read the time is asked again after this long at the latest.
const CLOCK_SECONDS: i64 = 60;

/// All pools share one pass. So once a policy has used up its whole budget on this many nodes, the
/// others wait for a later pass, and those that were costly wait much longer.
const MAX_COSTLY_FAILURES: usize = 3;
const POSTPONED_SECONDS: i64 = 5;
const COSTLY_SECONDS: i64 = 300;

/// What a node's policies have found, unless they all find it fit. The most severe comes last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// A policy is being loaded, or waits for the pods to be listed.
    Pending,
    /// A policy has failed or is missing. The text says how.
    Unknown(Text),
    /// The text names the policy, and has its reason.
    Unfit(Text),
}

/// A policy that a pool may name.
pub enum HealthPolicy<'a> {
    Running(Box<dyn Policy<NodeHealth> + 'a>),
    Starting,
    /// Its mode is `off` or `shadow`, so it finds nothing.
    Idle,
    /// Why it cannot be asked.
    Unavailable(String),
}

/// The policies that exist, by name.
pub type HealthPolicies<'a> = BTreeMap<Text, HealthPolicy<'a>>;

/// The last check of every node whose pool names a policy. Start a new one when the policies change.
#[derive(Debug, Default)]
pub struct HealthIndex {
    nodes: List<Node>,
    pools: Vec<Arc<Pool>>,
    checks: HashMap<Text, Check>,
    verdicts: BTreeMap<Text, Verdict>,
    /// These two may be earlier, or true for longer, than the checks now call for.
    next_due: Option<UnixTime>,
    reads_pods: bool,
}

/// What one node's verdict depends on.
#[derive(Debug)]
struct Check {
    request: HealthRequest,
    /// What each policy has read of the node. None means that it may have been anything.
    reads: Vec<Option<NodeReads>>,
    pods: PodsRead,
    due: Option<UnixTime>,
}

#[derive(Debug, PartialEq)]
enum PodsRead {
    NotAsked,
    NotListed,
    Listed(Vec<Arc<Pod>>),
}

/// The policies during one pass, with the number of calls in which each has used its whole budget.
struct Asking<'a, 'b> {
    policies: &'b mut HealthPolicies<'a>,
    costly: HashMap<Text, usize>,
}

impl HealthIndex {
    /// Asks about the nodes that need it, and gives the view its verdicts.
    pub fn update(&mut self, view: &mut View, policies: &mut HealthPolicies, now: UnixTime) {
        if self.pools != view.pools {
            *self = Self { pools: view.pools.clone(), ..Self::default() };
        }
        if self.pools.iter().all(|pool| pool.health.is_empty()) {
            return;
        }
        let Changes { removed, mut added } = self.nodes.replace(&view.nodes, Node::by_name);
        for node in removed.iter().filter(|node| view.node(&node.name).is_none()) {
            self.forget(&node.name);
        }
        if self.reads_pods || self.next_due.is_some_and(|due| due <= now) {
            (added, self.next_due, self.reads_pods) = (view.nodes.to_vec(), None, false);
        }
        let mut asking = Asking { policies, costly: HashMap::default() };
        added.into_iter().for_each(|node| self.check(node, view, &mut asking, now));
        view.verdicts = self.verdicts.clone();
    }

    /// When a node must be checked again, even if nothing changes.
    pub fn next_due(&self) -> Option<UnixTime> {
        self.next_due
    }

    /// Whether a policy reads pods, so that they must be watched.
    pub fn reads_pods(&self) -> bool {
        self.reads_pods
    }

    fn forget(&mut self, node: &str) {
        self.checks.remove(node);
        self.verdicts.remove(node);
    }

    fn check(&mut self, node: Arc<Node>, view: &View, asking: &mut Asking, now: UnixTime) {
        let name = node.name.clone();
        let Some(pool) = Pool::of(&node, &view.pools).filter(|it| !it.health.is_empty()) else {
            return self.forget(&name);
        };
        let workloads = view.workloads.clone();
        let request = HealthRequest { node, pool: pool.name.clone(), now, workloads };
        if !self.checks.get(&name).is_some_and(|check| check.stands_for(&request)) {
            let (check, verdict) = asking.ask_all(pool, &request);
            self.forget(&name);
            self.verdicts.extend(verdict.map(|verdict| (name.clone(), verdict)));
            self.checks.insert(name.clone(), check);
        }
        let check = &self.checks[&name];
        self.next_due = earliest(self.next_due, check.due);
        self.reads_pods |= check.pods != PodsRead::NotAsked;
    }
}

impl Check {
    fn stands_for(&self, request: &HealthRequest) -> bool {
        let (old, new) = (&self.request.node, &request.node);
        let is_same = |reads: &Option<NodeReads>| {
            reads.as_ref().map_or_else(|| old == new, |reads| reads.are_same(old, new))
        };
        self.request.pool == request.pool
            && self.due.is_none_or(|due| request.now < due)
            && self.reads.iter().all(is_same)
            && (self.pods == PodsRead::NotAsked || self.pods == PodsRead::of(request))
    }

    fn repeat_at(&mut self, at: UnixTime) {
        self.due = earliest(self.due, Some(at.max(self.request.now + 1)));
    }
}

impl PodsRead {
    fn of(request: &HealthRequest) -> Self {
        request.workloads.as_ref().map_or(Self::NotListed, |_| Self::Listed(request.pods().into()))
    }
}

impl Asking<'_, '_> {
    fn ask_all(&mut self, pool: &Pool, request: &HealthRequest) -> (Check, Option<Verdict>) {
        let mut check = Check {
            request: HealthRequest { workloads: None, ..request.clone() },
            reads: Vec::new(),
            pods: PodsRead::NotAsked,
            due: None,
        };
        let verdict = pool.health.iter().filter_map(|it| self.ask(it, request, &mut check)).max();
        (check, verdict)
    }

    /// Asks one policy, and adds what its answer depends on to the check.
    fn ask(&mut self, name: &Text, request: &HealthRequest, check: &mut Check) -> Option<Verdict> {
        let unknown = |why: String| Some(Verdict::Unknown(why.into()));
        let policy = match self.policies.get_mut(name) {
            Some(HealthPolicy::Running(policy)) => policy,
            Some(HealthPolicy::Starting) => return Some(Verdict::Pending),
            Some(HealthPolicy::Idle) => return None,
            Some(HealthPolicy::Unavailable(why)) => return unknown(why.clone()),
            None => {
                let label = "nodeward.io/hook=node-health";
                return unknown(format!("there is no ConfigMap {name:?} with the label {label}"));
            }
        };
        let costly = self.costly.entry(name.clone()).or_default();
        if *costly >= MAX_COSTLY_FAILURES {
            check.repeat_at(request.now + POSTPONED_SECONDS);
            return unknown(format!("policy {name} runs out of fuel or time on other nodes"));
        }
        let answer = match policy::ask(&mut **policy, request, Ok) {
            Ok(answer) => answer,
            Err(error) => {
                let is_costly = matches!(error.fault, Fault::OutOfFuel(_) | Fault::TimedOut(_));
                *costly += usize::from(is_costly);
                check.reads.extend((!is_costly).then_some(None));
                check.repeat_at(
                    request.now + if is_costly { COSTLY_SECONDS } else { RETRY_SECONDS },
                );
                // It may have failed for lack of the pods, and a failed call does not say what it read.
                if !is_costly {
                    check.pods = PodsRead::of(request);
                }
                let lacks_pods = !is_costly && request.workloads.is_none();
                return if lacks_pods {
                    Some(Verdict::Pending)
                } else {
                    unknown(error.to_string())
                };
            }
        };
        check.reads.push(answer.node_reads);
        let by_clock = answer.has_read_time.then_some(request.now + CLOCK_SECONDS);
        by_clock.into_iter().chain(answer.check_again).for_each(|at| check.repeat_at(at));
        if answer.has_read_pods {
            check.pods = PodsRead::of(request);
        }
        match (answer.unfit, answer.warning) {
            _ if answer.has_read_pods && request.workloads.is_none() => Some(Verdict::Pending),
            (Some(reason), _) => {
                Some(Verdict::Unfit(format!("policy {name} says: {reason}").into()))
            }
            (None, warning) => unknown(format!(
                "policy {name} failed for node {}: {}",
                request.node.name, warning?
            )),
        }
    }
}
