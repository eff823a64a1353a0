//! One pass of the allocator.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::node::{Node, Uid};
use nodeward_model::node_reads::NodeReads;
use nodeward_model::policy::Rationale;
use nodeward_model::policy::{Policy, PolicyError, ask};
use nodeward_model::prefix::Prefix;
use nodeward_model::text::{Text, joined};

use super::check::check;
use super::{
    AddressIndex, Allocations, CheckedChoice, Cidr, Claim, Cooling, Ledger, Request, RetryState,
    Usage, View,
};

/// The policy to ask, or why there is none.
pub type PolicyOrWhyNot<'a> = Result<&'a mut dyn Policy<Cidr>, &'a str>;

/// Bounds on one pass. What they leave undone is [`Plan::queued`].
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// The most claims that may be sent at once.
    pub grants: usize,
    /// The size of all claims in the stored ledger, past which no other node gets one.
    pub claim_bytes: usize,
    /// The most policy calls that may fail, since each may have used its whole budget.
    pub failures: usize,
    /// Whether to end the pass. It is asked after each call, since a policy may be slow and yet
    /// within its limits.
    pub should_stop: &'a dyn Fn() -> bool,
}

impl Limits<'_> {
    pub const ENFORCING: Self = Self { grants: 1000, claim_bytes: 900_000, ..Self::OBSERVING };
    pub const OBSERVING: Self = Self { failures: 8, ..Self::NONE };
    pub const NONE: Self = Self {
        grants: usize::MAX,
        claim_bytes: usize::MAX,
        failures: usize::MAX,
        should_stop: &|| false,
    };
}

/// The result of one pass.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// The new ledger, which must be stored before any grant is acted on.
    pub ledger: Ledger,
    /// Every claim that should be written to its Node, old ones included.
    pub grants: Vec<Grant>,
    /// The decisions for the nodes that get a new claim or wait, in the order in which they were
    /// made.
    pub decisions: Vec<Decision>,
    /// How many nodes without CIDRs were left for a later pass.
    pub queued: usize,
    /// How full each range was before this pass's decisions. `usage[i][j]` is for IP family `j` of
    /// range `i` in [`View::ranges`].
    pub usage: Vec<Vec<Usage>>,
    /// The policy calls that failed in this pass.
    pub failures: Vec<PolicyError>,
    /// What the next pass must be given, to know which nodes are due.
    pub retries: RetryState,
    /// When to plan again even if nothing changes.
    pub again_at: Option<UnixTime>,
}

/// A claim whose blocks overlap nothing else. Only [`plan_indexed`] makes one, and a Node's CIDRs
/// are written from nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant(Claim, Rationale);

impl Grant {
    pub fn claim(&self) -> &Claim {
        &self.0
    }

    pub fn rationale(&self) -> &Rationale {
        &self.1
    }
}

/// What was decided for one node, with the choices and notes that explain it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub node: Arc<Node>,
    pub choices: Vec<CheckedChoice>,
    pub notes: Vec<String>,
    pub verdict: Verdict,
    /// It is empty if no policy has answered.
    pub rationale: Rationale,
    node_reads: Option<NodeReads>,
}

/// Whether a node gets CIDRs or waits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Assign { range: Text, cidrs: Vec<Prefix> },
    Wait(Wait),
}

/// Why a node gets no CIDRs for now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    NoRanges,
    NoRoom(String),
    /// The policy chose this ClusterCIDR, which has gone missing.
    RangeMissing(Text),
    NoPolicy(String),
    PolicyFailed(PolicyError),
}

impl Wait {
    /// The reason in Events and in HostStatus.
    pub fn reason(&self) -> &'static str {
        match self {
            // kube-controller-manager's reason, which existing alerts match on.
            Self::NoRanges | Self::NoRoom(_) => "CIDRNotAvailable",
            Self::RangeMissing(_) => "ClusterCIDRMissing",
            Self::NoPolicy(_) => "PolicyNotLoaded",
            Self::PolicyFailed(error) => error.fault.reason(),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRanges => {
                f.write_str("there is no range: set --cluster-cidr, or create a ClusterCIDR")
            }
            Self::RangeMissing(name) => write!(
                f,
                "its range, ClusterCIDR {name}, is gone; restore it, or approve the hold that `nodeward status` lists"
            ),
            Self::NoRoom(why) | Self::NoPolicy(why) => f.write_str(why),
            Self::PolicyFailed(error) => error.fmt(f),
        }
    }
}

/// Decides for the nodes that lack CIDRs, one at a time, so that each sees what the last one took.
///
/// A claim is sent only while the policy and the ranges are those that chose it. After a change, or under
/// a new leader, its node is asked about again. If the answer no longer allows the claim, that stays
/// allocated, as its patch may still land, and the node gets a second one. Only one of the two can
/// succeed, since a Node's CIDRs can be set only once.
pub fn plan(
    view: &View,
    ledger: &Ledger,
    retries: &RetryState,
    policy: PolicyOrWhyNot<'_>,
    limits: Limits<'_>,
    now: UnixTime,
) -> Plan {
    plan_indexed(&AddressIndex::new(view.clone().into()), ledger, retries, policy, limits, now)
}

/// Returns what [`plan`] does for the index's view, and reads only the nodes that lack CIDRs.
pub fn plan_indexed(
    index: &AddressIndex,
    ledger: &Ledger,
    retries: &RetryState,
    mut policy: PolicyOrWhyNot<'_>,
    limits: Limits<'_>,
    now: UnixTime,
) -> Plan {
    let view: &View = index.view();
    let (allocations, claims) = allocate_claims(index, ledger);
    let usage = view
        .ranges
        .iter()
        .map(|range| range.families.iter().map(|f| allocations.usage(*f)).collect());
    let mut plan = Plan { ledger: ledger.clone(), usage: usage.collect(), ..Plan::default() };
    let claims_of = |uid: &Uid| claims.get(uid).map_or(&[][..], Vec::as_slice);
    for claim in &ledger.claims {
        if let Some(rationale) = retries.confirmation(claim)
            && claims_of(&claim.uid).contains(&claim)
        {
            plan.grant(claim, rationale);
        }
    }

    let queue = queue(index, &plan.grants, &claims, &allocations, retries);
    // It is copied only when a node that waits needs it, and each new claim makes it stale.
    let mut free_space = OnceCell::new();
    let mut allocations = Arc::new(allocations);
    let mut claim_bytes: usize = ledger.claims.iter().map(Claim::stored_size).sum();
    let (mut has_stopped, mut is_cut_short, mut is_full) = (false, false, false);
    for node in queue {
        let earlier = retries.get(node);
        let is_due = retries.due(node) <= now
            && !earlier.is_some_and(|it| {
                it.is_still_valid(node, free_space.get_or_init(|| allocations.free_space()))
            });
        let claims = claims_of(&node.uid);
        let lacks_room = plan.grants.len() >= limits.grants
            || (claim_bytes >= limits.claim_bytes && claims.is_empty());
        if !is_due || has_stopped || lacks_room {
            is_full |= lacks_room && !has_stopped;
            is_cut_short |= is_due;
            match earlier {
                Some(waiting_node) => {
                    plan.retries.keep(waiting_node);
                    plan.decisions.push(waiting(node, waiting_node.wait.clone()));
                }
                None => plan.queued += 1,
            }
            continue;
        }

        let decision = Allocations::without_claims(&mut allocations, claims, |allocations| {
            decide(node, allocations, &mut policy)
        });
        match &decision.verdict {
            Verdict::Assign { cidrs, .. } => {
                let claim =
                    Claim { node: node.name.clone(), uid: node.uid.clone(), cidrs: cidrs.clone() };
                plan.grant(&claim, &decision.rationale);
                if !claims.contains(&&claim) {
                    Arc::make_mut(&mut allocations).allocate(Some(node), cidrs);
                    claim_bytes += claim.stored_size();
                    free_space.take();
                    plan.ledger.claims.push(claim);
                    plan.decisions.push(decision);
                }
            }
            Verdict::Wait(wait) => {
                let reads = decision
                    .node_reads
                    .clone()
                    .filter(|_| claims.is_empty() && matches!(wait, Wait::NoRoom(_)));
                let basis = reads
                    .map(|it| (it, free_space.get_or_init(|| allocations.free_space()).clone()));
                plan.retries.add(node, wait, basis, earlier, now);
                match wait {
                    Wait::PolicyFailed(error) => plan.failures.push(error.clone()),
                    Wait::RangeMissing(range) => plan.ledger.require_approval(range),
                    Wait::NoRanges | Wait::NoRoom(_) | Wait::NoPolicy(_) => {}
                }
                plan.decisions.push(decision);
            }
        }
        has_stopped = plan.failures.len() >= limits.failures || (limits.should_stop)();
    }

    let began_with = retries.round.as_ref().unwrap_or(view);
    if is_cut_short {
        plan.retries.round = Some(began_with.clone());
    } else {
        plan.retries.end_round();
    }
    // The nodes that were asked about early in a round have not seen what has changed since.
    let has_more = is_cut_short || began_with != view;
    let ask_at = if has_more { Some(now) } else { plan.retries.next_retry() };
    // While the ledger is full, no node can be asked about until a patch succeeds or fails.
    let ask_at = ask_at.filter(|_| !is_full);
    plan.ledger.cooling = allocations.still_cooling().cloned().collect();
    let cooled = plan.ledger.cooling.iter().map(|entry| entry.until);
    plan.again_at = cooled.chain(plan.ledger.expiries()).chain(ask_at).min();
    plan
}

impl Plan {
    fn grant(&mut self, claim: &Claim, rationale: &Rationale) {
        self.retries.confirm(claim, rationale);
        self.grants.push(Grant(claim.clone(), rationale.clone()));
    }
}

/// What the policy would decide for a node today, were it deleted and registered again.
pub fn explain(
    view: &View,
    ledger: &Ledger,
    node: &Node,
    mut policy: PolicyOrWhyNot<'_>,
) -> Decision {
    let Request { node, allocations } = as_if_new(view, ledger, node);
    decide(&node, &allocations, &mut policy)
}

/// Makes the request that the policy would get if this node were deleted and registered again.
pub(super) fn as_if_new(view: &View, ledger: &Ledger, node: &Node) -> Request {
    let (mut view, mut ledger) = (view.clone(), ledger.clone());
    view.nodes.retain(|other| other.uid != node.uid);
    let claimed = ledger.claims.extract_if(.., |claim| claim.uid == node.uid).last();
    let mut cidrs: Vec<_> = node.prefixes().collect();
    if cidrs.is_empty() {
        cidrs = claimed.map(|claim| claim.cidrs).unwrap_or_default();
    }
    if !cidrs.is_empty() {
        ledger.cooling.insert(0, Cooling { node: node.name.clone(), cidrs, until: 0 });
    }

    let node = Arc::new(Node { pod_cidrs: Box::default(), ..node.clone() });
    Request {
        node,
        allocations: allocate_claims(&AddressIndex::new(view.into()), &ledger).0.into(),
    }
}

/// The claims of each node that wants CIDRs, oldest first, without those that overlap anything else.
type SafeClaims<'a> = HashMap<&'a Uid, Vec<&'a Claim>>;

/// Counts the Nodes' CIDRs and all the claims as allocated, and picks out the claims that are still
/// safe to write.
pub(super) fn allocate_claims<'a>(
    index: &AddressIndex,
    ledger: &'a Ledger,
) -> (Allocations, SafeClaims<'a>) {
    let mut allocations = Allocations::from_index(index, ledger);
    let unassigned: HashMap<&Uid, &Arc<Node>> =
        index.unassigned.values().map(|node| (&node.uid, node)).collect();
    let mut by_node = SafeClaims::new();
    for claim in &ledger.claims {
        by_node.entry(&claim.uid).or_default().push(claim);
    }

    let mut safe = SafeClaims::new();
    for Claim { uid, .. } in &ledger.claims {
        // A node's own claims may overlap each other, so all are checked before any is allocated.
        let Some(claims) = by_node.remove(uid) else { continue };
        let mut free = claims.clone();
        free.retain(|claim| allocations.are_free(&claim.cidrs));
        claims.iter().for_each(|claim| allocations.allocate(None, &claim.cidrs));
        if let (Some(node), Some(newest)) = (unassigned.get(uid), free.last()) {
            allocations.allocate(Some(node), &newest.cidrs);
            safe.insert(uid, free);
        }
    }
    (allocations, safe)
}

/// Returns the nodes to decide for, in order. Nodes with claims go first. Next are those that
/// register again, before another can take their blocks, and then the oldest.
fn queue<'a>(
    index: &'a AddressIndex,
    grants: &[Grant],
    claims: &SafeClaims,
    allocations: &Allocations,
    retries: &RetryState,
) -> Vec<&'a Arc<Node>> {
    let granted: HashSet<&Uid> = grants.iter().map(|grant| &grant.0.uid).collect();
    let returning: HashSet<&Text> = allocations.still_cooling().map(|entry| &entry.node).collect();
    let mut queue: Vec<_> =
        index.unassigned.values().filter(|node| !granted.contains(&node.uid)).collect();
    queue.sort_by_cached_key(|&node| {
        let (has_claim, is_returning) =
            (claims.contains_key(&node.uid), returning.contains(&node.name));
        (retries.due(node), !has_claim, !is_returning, node.created, &node.name)
    });
    queue
}

/// Asks the policy about one node, and finds the blocks that its answer leads to.
fn decide(
    node: &Arc<Node>,
    allocations: &Arc<Allocations>,
    policy: &mut PolicyOrWhyNot<'_>,
) -> Decision {
    let policy = match policy {
        Err(why) => return waiting(node, Wait::NoPolicy((*why).to_owned())),
        Ok(_) if allocations.ranges().iter().all(|range| range.is_closed) => {
            return waiting(node, Wait::NoRanges);
        }
        Ok(policy) => &mut **policy,
    };
    let request = Request { node: node.clone(), allocations: allocations.clone() };
    let mut checked = match ask(policy, &request, |answer| {
        check(answer, allocations).map_err(|error| error.to_string())
    }) {
        Ok(checked) => checked,
        Err(error) => return waiting(node, Wait::PolicyFailed(error)),
    };

    let placed = checked.place(&node.name, allocations);
    let rationale = Rationale::new(policy, checked.reason());
    let verdict = match placed {
        Some((range, _)) if allocations.is_missing(&range) => {
            Verdict::Wait(Wait::RangeMissing(range))
        }
        Some((range, cidrs)) => Verdict::Assign { range, cidrs },
        None => Verdict::Wait(Wait::NoRoom(match (checked.wait_reason, &checked.choices[..]) {
            (why, _) if !why.is_empty() => why,
            (_, []) => format!("policy {} chose no range", policy.name()),
            (_, choices) => {
                format!("no free block in {}", joined(choices.iter().take(8).map(|c| &c.range)))
            }
        })),
    };
    let (choices, notes, node_reads) = (checked.choices, checked.notes, checked.node_reads);
    Decision { node: node.clone(), choices, notes, verdict, rationale, node_reads }
}

fn waiting(node: &Arc<Node>, wait: Wait) -> Decision {
    Decision {
        node: node.clone(),
        choices: Vec::new(),
        notes: Vec::new(),
        verdict: Verdict::Wait(wait),
        rationale: Rationale::default(),
        node_reads: None,
    }
}
