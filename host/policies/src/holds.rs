//! The brake on policies. A policy is held, and its decisions wait, when one of these has gone: the
//! ConfigMap that replaced a built-in, the last good version of a policy whose ConfigMap is in
//! shadow mode, or a kind that the policy reads. The controller and the commands both use these
//! rules.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_api::HOOK_LABEL;
use nodeward_model::brake::{Approvals, Brake, Hold, Present, Reason};
use nodeward_model::policy::Hook;
use nodeward_model::text::{Text, joined};
use nodeward_runtime::Collection;
use nodeward_sandbox::{Guest, Loaded};

use crate::{DefaultPolicy, PolicyMode, PolicyState, StoredPolicy, Version};

/// The kind under which the brake records which policies have a last good version.
const LAST_GOOD: &str = "last good versions";

/// A hook whose policies the brake guards.
pub trait BrakedHook: Guest {
    /// The entries of `reads.yaml` that need no hold, because the job itself removes nothing when
    /// their kind has gone.
    const GUARDED_BY_JOB: &[&str] = &[];

    /// Returns what has to wait while this policy is held, such as pools.
    fn dependents(policy: &str, snapshot: Option<&Self::Snapshot>) -> BTreeSet<Text>;
}

/// The name of a hook's BrakeLedger, and the prefix of its digests.
pub fn brake_name<H: Hook>() -> String {
    format!("policies-{}", H::NAME)
}

/// The custom resources that a hook's running policies have been given, by the kind's name.
#[derive(Default)]
pub struct KindsRead(BTreeMap<String, KindRead>);

/// One kind of custom resource, with its objects and the policies that read them.
struct KindRead {
    collection: Collection,
    present: Present,
    /// The names of the policies.
    readers: BTreeSet<Text>,
}

impl KindsRead {
    /// Records the custom resources that a running policy was loaded with.
    pub fn add<H: BrakedHook>(&mut self, policy: &str, version: &Version, loaded: &Loaded<H>) {
        // A kind of the core group has no CRD.
        let specs = version.reads.iter().filter(|spec| spec.api_version.contains('/'));
        for spec in specs.filter(|spec| !H::GUARDED_BY_JOB.contains(&&*spec.name)) {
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

    /// Returns each kind with its objects, for the brake to track, and the policies that read it.
    pub fn iter(&self) -> impl Iterator<Item = (&Collection, &Present, &BTreeSet<Text>)> {
        self.0.values().map(|kind| (&kind.collection, &kind.present, &kind.readers))
    }
}

impl DefaultPolicy {
    /// Returns the name under which the brake records the ConfigMap that replaces the built-in.
    fn inventory_name(&self) -> String {
        format!("replacement of {}", self.name.as_deref().unwrap_or_default())
    }

    /// Records the policies' ConfigMaps and last good versions. Returns whether the ConfigMap that
    /// replaced the built-in is missing.
    pub fn track(&self, stored_policies: &BTreeMap<&str, StoredPolicy>, brake: &mut Brake) -> bool {
        let recorded = stored_policies.iter().filter(|(_, stored)| stored.last_good().is_some());
        brake.track(
            LAST_GOOD,
            &recorded.map(|(name, _)| ((*name).into(), Text::default())).collect(),
        );
        if self.lost_beside_shadow(stored_policies, brake).is_empty() {
            brake.forget_missing(LAST_GOOD);
        }

        let Some(stored @ StoredPolicy { built_in: Some(built_in), .. }) =
            self.name.as_deref().and_then(|name| stored_policies.get(name))
        else {
            return false;
        };
        let name = self.inventory_name();
        // If the ConfigMap has only ever been in shadow mode, the built-in still decides.
        let replacement = stored
            .object
            .filter(|it| it.mode != PolicyMode::Shadow || stored.last_good().is_some());
        if stored.recorded_version().is_some_and(|it| it.digest() == built_in.digest()) {
            // The defaults decide already, so nothing would change if the ConfigMap went.
            brake.track(&name, &Present::new());
            brake.forget_missing(&name);
        } else {
            let present = replacement
                .map(|it| (format!("ConfigMap {}", it.name).into(), it.uid.as_str().into()));
            brake.track(&name, &present.into_iter().collect());
        }
        !brake.missing(&name).is_empty()
    }

    /// Returns the policies whose ConfigMap is in shadow mode and whose last good record has gone.
    /// Only these need a hold, because jobs skip a policy that runs only in shadow. They wait for
    /// any other policy that lacks a version.
    fn lost_beside_shadow(
        &self,
        stored_policies: &BTreeMap<&str, StoredPolicy>,
        brake: &Brake,
    ) -> BTreeSet<Text> {
        let mut lost = brake.missing(LAST_GOOD);
        lost.retain(|name| {
            let is_built_in = self.is_named(name) && self.built_in.is_some();
            !is_built_in
                && stored_policies
                    .get(&**name)
                    .is_some_and(|stored| stored.mode() == PolicyMode::Shadow)
        });
        lost
    }

    /// Returns the holds on a hook's policies, without their dependents, and has the brake forget
    /// each loss that is approved. `is_complete` says that no policy is still loading.
    pub fn review<H: Hook>(
        &self,
        stored_policies: &BTreeMap<&str, StoredPolicy>,
        kinds: &KindsRead,
        brake: &mut Brake,
        approvals: &Approvals,
        is_complete: bool,
    ) -> Vec<Hold> {
        let mut losses = Vec::new();
        if self.built_in.is_some() {
            let message = format!(
                "the ConfigMap {} has gone, or lost its label {HOOK_LABEL}, and the built-in's defaults would take over",
                self.name.as_deref().unwrap_or_default()
            );
            losses.push((self.inventory_name(), self.name.iter().cloned().collect(), message));
        }
        let shadowed = self.lost_beside_shadow(stored_policies, brake);
        let message = format!(
            "the last good version of {} has gone, and the ConfigMap is in shadow, so it would stop deciding",
            joined(&shadowed)
        );
        losses.push((LAST_GOOD.into(), shadowed, message));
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
            let change = format!("{name}: {}", joined(&missing));
            match review.submit(&name, [(change, ())]) {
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
        // A policy that is still loading may turn out to read a kind that is missing.
        review.finish_partly(|_| false, |_| !is_complete);
        approved.iter().for_each(|name| brake.forget_missing(name));
        holds
    }
}

impl<H: Guest> PolicyState<H> {
    /// Returns the state of a policy under this hold, with a message that says how to end it.
    pub fn held(Hold { policy, message, digest, .. }: &Hold) -> Self {
        Self::Started(Err(format!(
            "policy {policy} is held: {message}; bring that back, or run: nodeward approve {digest}"
        )))
    }
}
