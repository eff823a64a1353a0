//! The brake on taking a resource's VFs away. It looks only at what nodes would lose, so the cause
//! makes no difference: a deleted policy, a typo, a wrong namespace, or a node's label.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use nodeward_model::UnixTime;
use nodeward_model::brake::{Brake, ChangeExtent, Hold, Reason};
use nodeward_model::text::{Text, counted, joined};
use nodeward_nodestate::Configuration;
use serde::{Deserialize, Serialize};

use super::node_context::NodeContext;
use super::pass::Pass;
use super::{Policy, Revision};

/// The name of the job's BrakeLedger, and the prefix of its digests.
pub const JOB: &str = "sriov";

/// The kind under which the brake records which policies exist.
pub const POLICY_KIND: &str = "sriovnetworknodepolicies.sriovnetwork.openshift.io";

/// A removal waits until no further node has joined it for this many seconds. kubectl deletes
/// policies and relabels nodes one at a time, and the brake must see the whole of such a change.
const SETTLE_SECONDS: i64 = 5;

/// Stands for the resource of VFs that are ours, if neither a spec nor a revision names it.
const UNKNOWN: &str = "(unknown)";

/// How many nodes are to lose a resource, and when that number last grew. It is stored in the ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Settling {
    nodes: usize,
    since: UnixTime,
}

/// A hold on taking one resource's VFs away.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceHold {
    /// The resource's name without its prefix. It is the brake's subject.
    pub resource: String,
    pub hold: Hold,
}

/// A resource that a node has on one PF.
struct PfResource {
    pci_address: String,
    resource: String,
    policy: String,
}

/// What the target would do to one resource.
#[derive(Default)]
struct Removal<'a> {
    /// Every node that has the resource, and those of them that would lose VFs of it.
    holders: Vec<&'a NodeContext<'a>>,
    losing: Vec<&'a NodeContext<'a>>,
    /// The policies that the lost VFs come from.
    policies: BTreeSet<String>,
}

impl Removal<'_> {
    fn extent(&self, resource: &str, brake: &Brake) -> ChangeExtent {
        let losing = self.losing.iter().map(|context| &context.node.uid).collect();
        brake.extent(resource, &losing, self.holders.iter().map(|context| &context.node.uid))
    }
}

impl Pass<'_> {
    /// Decides which nodes must keep their VFs for now, and returns the holds.
    pub fn brake_removals(
        &mut self,
        contexts: &[&NodeContext],
        brake: &mut Brake,
    ) -> Vec<ResourceHold> {
        brake.expire(self.now);
        let missing = brake.missing(POLICY_KIND);
        let mut removals = self.removals(contexts, &missing);
        let is_fleet_wide = is_fleet_wide(&removals);
        removals.retain(|_, removal| !removal.losing.is_empty());

        let earlier = std::mem::take(&mut self.ledger.settling);
        for (resource, removal) in &removals {
            let extent = removal.extent(resource, brake);
            let is_missing = removal.policies.iter().any(|name| missing.contains(&**name));
            if extent.is_wide() || is_fleet_wide || is_missing {
                brake.engage(resource);
            }
            let is_settled = self.has_stopped_growing(resource, removal, earlier.get(resource));
            if is_settled && !brake.engaged().contains_key(&**resource) {
                for context in removal.losing.iter().filter(|context| !context.has_wanted()) {
                    brake.let_through(resource, &context.node.uid, extent, self.now);
                }
            }
        }
        self.release(contexts, &removals, &missing, brake);
        let holds = self.review(&removals, &missing, brake);
        self.hold_new_nodes(contexts, &holds);
        self.again_at = self.again_at.into_iter().chain(brake.expires_at()).min();
        holds
    }

    /// Works out what the target would do to each resource, keyed by the resource's name.
    fn removals<'a>(
        &self,
        contexts: &[&'a NodeContext<'a>],
        missing: &BTreeSet<Text>,
    ) -> BTreeMap<String, Removal<'a>> {
        let mut removals: BTreeMap<String, Removal> = BTreeMap::new();
        for context in contexts.iter().copied() {
            for PfResource { pci_address, resource, policy } in self.resources(context) {
                let is_lost = missing.contains(&*policy)
                    || !resources(&context.wanted.configuration)
                        .any(|it| it.pci_address == pci_address && it.resource == resource);
                let removal = removals.entry(resource).or_default();
                push_once(&mut removal.holders, context);
                if is_lost && self.must_keep_spec(context).is_none() {
                    push_once(&mut removal.losing, context);
                    removal.policies.insert(policy);
                }
            }
        }
        removals
    }

    /// What a node has. Until a new spec has succeeded, that is what the one before it gave.
    fn resources(&self, context: &NodeContext) -> Vec<PfResource> {
        let pfs = &context.state.report.interfaces;
        let is_ours =
            |it: &PfResource| pfs.iter().any(|pf| pf.owned && pf.pci_address == it.pci_address);
        match &context.state.desired.previous {
            _ if context.has_lost_spec() => match self.recovered(context) {
                Some(recovered) => resources(&recovered).collect(),
                None => self.guessed_resources(context),
            },
            _ if context.has_applied() => resources(context.given()).collect(),
            Some(previous) => {
                resources(previous).chain(resources(context.given())).filter(is_ours).collect()
            }
            None => resources(context.given()).filter(is_ours).collect(),
        }
    }

    /// For a node that has lost its spec, and that no known revision explains, as when it has lost a
    /// label too. Any policy that selects one of its PFs may be the one that made the VFs.
    fn guessed_resources(&self, context: &NodeContext) -> Vec<PfResource> {
        let mut guesses = Vec::new();
        for pf in context.state.report.interfaces.iter().filter(|pf| pf.owned && pf.num_vfs > 0) {
            let pci_address = &pf.pci_address;
            let wanted =
                resources(&context.wanted.configuration).find(|it| it.pci_address == *pci_address);
            let mut known = self.view.revisions.values().flat_map(|revision| &revision.policies);
            guesses.push(wanted.unwrap_or_else(|| {
                let policy = known.find(|policy| policy.range_on(pf).is_some());
                PfResource {
                    pci_address: pci_address.clone(),
                    resource: policy.map_or(UNKNOWN, |it| &it.resource_name).into(),
                    policy: policy.map_or(UNKNOWN, |it| &it.name).into(),
                }
            }));
        }
        guesses
    }

    /// Returns whether the removal has stopped growing. Until then no further node is told of it.
    fn has_stopped_growing(
        &mut self,
        resource: &str,
        removal: &Removal,
        earlier: Option<&Settling>,
    ) -> bool {
        let nodes = removal.losing.len();
        let since = earlier.filter(|it| nodes <= it.nodes).map_or(self.now, |it| it.since);
        self.ledger.settling.insert(resource.into(), Settling { nodes, since });
        let ends_at = since + SETTLE_SECONDS;
        if self.now < ends_at {
            self.again_at = self.again_at.into_iter().chain([ends_at]).min();
            for context in removal.losing.iter().filter(|context| !context.has_wanted()) {
                let why = format!(
                    "it loses the resource {resource} once that change has stood for {SETTLE_SECONDS}s"
                );
                self.settling.insert(context.node.name.clone(), why);
            }
        }
        self.now >= ends_at
    }

    /// Releases the brake for the resources that are no longer being removed. It is not enough that
    /// no node is seen to lose one, since NodeStates may be missing. Some node must be meant to
    /// have it again, or every pool must have moved on from it.
    fn release(
        &self,
        contexts: &[&NodeContext],
        removals: &BTreeMap<String, Removal>,
        missing: &BTreeSet<Text>,
        brake: &mut Brake,
    ) {
        let current: Vec<&Revision> = self
            .ledger
            .current
            .values()
            .filter_map(|name| Some(&**self.view.revisions.get(name)?))
            .collect();
        let is_current =
            |is_it: &dyn Fn(&Policy) -> bool| current.iter().flat_map(|it| &it.policies).any(is_it);
        brake.release_unless(|resource, _| {
            let is_wanted_again = contexts
                .iter()
                .flat_map(|context| resources(&context.wanted.configuration))
                .any(|it| it.resource == resource);
            removals.contains_key(resource)
                || (!is_wanted_again && is_current(&|policy| policy.resource_name == resource))
        });
        if removals.is_empty() && !is_current(&|policy| missing.contains(&*policy.name)) {
            brake.forget_missing(POLICY_KIND);
        }
    }

    /// Applies the approvals, and returns a hold for each braked removal that is not approved.
    fn review(
        &mut self,
        removals: &BTreeMap<String, Removal>,
        missing: &BTreeSet<Text>,
        brake: &mut Brake,
    ) -> Vec<ResourceHold> {
        let engaged = brake.engaged().clone();
        let mut review = brake.review(JOB, &self.view.approvals);
        let mut holds = Vec::new();
        for (resource, Removal { losing, policies, .. }) in removals {
            let Some(engaged) = engaged.get(&**resource) else { continue };
            let changes = losing
                .iter()
                .map(|context| (format!("{} loses {resource}\n", context.node.uid), context));
            let Some(held) = review.submit(resource, changes) else { continue };

            let is_missing = policies.iter().any(|name| missing.contains(&**name));
            let is_written =
                |name: &String| self.view.target.policies.iter().any(|it| it.name == *name);
            let cause = match () {
                () if is_missing => "went with its CRD",
                () if policies.iter().any(is_written) => "no longer gives them those VFs",
                () => "is gone",
            };
            let nodes: BTreeSet<_> =
                held.changes.iter().map(|context| context.node.name.clone()).collect();
            let policy = joined(policies.iter().take(3));
            let message = format!(
                "{} would lose VFs of the resource {resource}, since policy {policy} {cause}",
                counted(nodes.len(), "node")
            );
            for node in &nodes {
                self.held.insert(
                    node.clone(),
                    format!("{message}; mend that, or run: nodeward approve {}", held.digest),
                );
            }
            let hold = Hold {
                digest: held.digest,
                reason: if is_missing { Reason::Missing } else { Reason::Brake },
                policy: policy.into(),
                message,
                sources: policies
                    .iter()
                    .map(|name| format!("SriovNetworkNodePolicy {name}").into())
                    .collect(),
                dependents: engaged.dependents.clone(),
                nodes,
            };
            holds.push(ResourceHold { resource: resource.clone(), hold });
        }
        review.finish();
        holds
    }

    /// A node that joins during a hold gets the held resource too, like the other nodes of its
    /// pool.
    fn hold_new_nodes(&mut self, contexts: &[&NodeContext], holds: &[ResourceHold]) {
        for ResourceHold { resource, hold } in holds {
            let has_it =
                |it: &Configuration| resources(it).any(|offer| offer.resource == *resource);
            for context in contexts
                .iter()
                .filter(|context| context.is_starting() && !has_it(&context.wanted.configuration))
            {
                if self.fallback(context).as_ref().is_some_and(has_it) {
                    let why = format!(
                        "it starts on its pool's current revision while {} is held",
                        hold.digest
                    );
                    self.held.entry(context.node.name.clone()).or_insert(why);
                }
            }
        }
    }
}

/// Whether the removals are wide when all resources are counted together. This matters when each
/// node has a resource of its own.
fn is_fleet_wide(removals: &BTreeMap<String, Removal>) -> bool {
    let (mut holders, mut losing) = (HashSet::new(), HashSet::new());
    for removal in removals.values() {
        holders.extend(removal.holders.iter().map(|context| &context.node.uid));
        losing.extend(removal.losing.iter().map(|context| &context.node.uid));
    }
    ChangeExtent { nodes: losing.len(), among: holders.len(), unsure: 0 }.is_wide()
}

fn resources(configuration: &Configuration) -> impl Iterator<Item = PfResource> {
    configuration.interfaces.iter().flat_map(|spec| {
        spec.vf_groups.iter().map(|group| PfResource {
            pci_address: spec.pci_address.clone(),
            resource: group.resource_name.clone(),
            policy: group.policy_name.clone(),
        })
    })
}

/// Nodes come in order, so only the last can be the same.
fn push_once<'a>(list: &mut Vec<&'a NodeContext<'a>>, context: &'a NodeContext<'a>) {
    if list.last().is_none_or(|last| last.node.name != context.node.name) {
        list.push(context);
    }
}
