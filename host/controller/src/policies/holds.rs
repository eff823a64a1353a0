//! The brake on policies. A policy is held, and its decisions wait, when something that it was
//! deciding from is gone: the ConfigMap that replaced a built-in, or a kind that it reads.
//! The controller and the commands both go by this.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_api::HOOK_LABEL;
use nodeward_cluster::Collection;
use nodeward_core::brake::{Approvals, Brake, Hold, Present, Reason};
use nodeward_core::cidr::Cidr;
use nodeward_core::drain::DrainOrder;
use nodeward_core::labels::Labels;
use nodeward_core::policy::Hook;
use nodeward_core::text::{Text, joined};
use nodeward_sandbox::{Guest, Loaded};

use super::{Cast, PolicyMode, Role, Standing, Version};

/// A hook whose policies the brake guards.
pub trait Guarded: Guest {
    /// False if the job itself sees to it that a kind that has gone takes nothing away.
    const HOLDS_FOR_READS: bool = true;

    /// What waits while this policy is held.
    fn dependents(policy: &str, scene: Option<&Self::Scene>) -> BTreeSet<Text>;
}

impl Guarded for Cidr {
    fn dependents(policy: &str, _: Option<&Self::Scene>) -> BTreeSet<Text> {
        [format!("Flag --cidr-policy={policy}").into()].into()
    }
}

impl Guarded for Labels {
    const HOLDS_FOR_READS: bool = false;

    fn dependents(policy: &str, _: Option<&Self::Scene>) -> BTreeSet<Text> {
        [format!("Every key that policy {policy} sets on Nodes").into()].into()
    }
}

impl Guarded for DrainOrder {
    fn dependents(policy: &str, scene: Option<&Self::Scene>) -> BTreeSet<Text> {
        let pools = scene.into_iter().flat_map(|scene| &scene.view.pools);
        let naming = pools.filter(|pool| pool.policies.iter().any(|name| **name == *policy));
        naming.map(|pool| format!("MaintenancePool {}", pool.name).into()).collect()
    }
}

/// The name of a hook's BrakeLedger, and the prefix of its digests.
pub fn brake_name<H: Hook>() -> String {
    format!("policies-{}", H::NAME)
}

/// The custom resources that a hook's running policies have been given, by the kind's name.
#[derive(Default)]
pub struct KindsRead(BTreeMap<String, KindRead>);

struct KindRead {
    collection: Collection,
    present: Present,
    /// The names of the policies.
    readers: BTreeSet<Text>,
}

impl KindsRead {
    pub fn add<H: Guarded>(&mut self, policy: &str, version: &Version, loaded: &Loaded<H>) {
        // A kind of the core group has no CRD.
        let specs = version.reads.iter().filter(|spec| spec.api_version.contains('/'));
        for spec in specs.filter(|_| H::HOLDS_FOR_READS) {
            let kind = self.0.entry(spec.kind()).or_insert_with(|| KindRead {
                collection: spec.collection(),
                present: Present::new(),
                readers: BTreeSet::new(),
            });
            let objects = loaded.reads().get(&spec.name).into_iter().flatten();
            kind.present
                .extend(objects.map(|it| (it.id.to_string().into(), it.id.uid.as_str().into())));
            kind.readers.insert(policy.into());
        }
    }

    /// Each kind with its objects, for the brake to track, and the policies that read it.
    pub fn iter(&self) -> impl Iterator<Item = (&Collection, &Present, &BTreeSet<Text>)> {
        self.0.values().map(|kind| (&kind.collection, &kind.present, &kind.readers))
    }
}

impl Cast {
    fn inventory_name(&self) -> String {
        format!("replacement of {}", self.name)
    }

    /// Records whether a ConfigMap stands in the built-in's place. Returns whether one is missing.
    pub fn track_replacement(&self, roles: &BTreeMap<&str, Role>, brake: &mut Brake) -> bool {
        let Some(role) = roles.get(&*self.name).filter(|role| role.built_in.is_some()) else {
            return false;
        };
        // Beside a ConfigMap that has only ever been in shadow, the built-in decides.
        let replacement =
            role.object.filter(|it| it.mode != PolicyMode::Shadow || role.kept().is_some());
        let present =
            replacement.map(|it| (format!("ConfigMap {}", it.name).into(), it.uid.as_str().into()));
        brake.track(&self.inventory_name(), &present.into_iter().collect());
        !brake.missing(&self.inventory_name()).is_empty()
    }

    /// The holds on a hook's policies, without their dependents. What is approved is no longer
    /// missed. `is_complete` says that no policy is still on its way.
    pub fn review<H: Hook>(
        &self,
        kinds: &KindsRead,
        brake: &mut Brake,
        approvals: &Approvals,
        is_complete: bool,
    ) -> Vec<Hold> {
        let mut losses = Vec::new();
        if self.built_in.is_some() {
            let message = format!(
                "the ConfigMap {} has gone, or lost its label {HOOK_LABEL}, and the built-in's defaults would take over",
                self.name
            );
            losses.push((self.inventory_name(), [self.name.clone()].into(), message));
        }
        for (name, kind) in &kinds.0 {
            let message = format!(
                "the CRD {name} has gone with its objects, and {} would decide without them",
                joined(&kind.readers)
            );
            losses.push((name.clone(), kind.readers.clone(), message));
        }

        let (job, mut holds, mut approved) = (brake_name::<H>(), Vec::new(), Vec::new());
        let missing: Vec<_> = losses.iter().map(|(name, ..)| brake.missing(name)).collect();
        let mut review = brake.review(&job, approvals);
        for ((name, policies, message), missing) in losses.into_iter().zip(missing) {
            if missing.is_empty() {
                continue;
            }
            match review.submit(&name, [(format!("{name}: {}", joined(&missing)), ())]) {
                None => approved.push(name),
                Some(held) => holds.extend(policies.into_iter().map(|policy| Hold {
                    digest: held.digest.clone(),
                    reason: Reason::Missing,
                    policy,
                    message: message.clone(),
                    sources: missing.clone(),
                    dependents: BTreeSet::new(),
                    nodes: BTreeSet::new(),
                })),
            }
        }
        if is_complete {
            review.finish();
        }
        approved.iter().for_each(|name| brake.forget_missing(name));
        holds
    }
}

impl<H: Guest> Standing<H> {
    pub fn held(Hold { policy, message, digest, .. }: &Hold) -> Self {
        Self::Started(Err(format!(
            "policy {policy} is held: {message}; bring that back, or run: nodeward approve {digest}"
        )))
    }
}
