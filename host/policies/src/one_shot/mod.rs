//! The policies that a command runs: those that decide, and candidates to take their place.

mod reads;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use nodeward_api::PolicyStatus;
use nodeward_model::brake::Hold;
use nodeward_model::text::Text;
use nodeward_output as output;
use nodeward_runtime::source::{Document, OneShot};
use nodeward_runtime::{ApiError, list_all};
use nodeward_sandbox::Guest;

use crate::{
    BrakedHook, DefaultPolicy, KindsRead, LastGood, Loader, PolicyMode, PolicyObject, PolicySet,
    PolicyState, Running, StoredPolicy, Version, brake_name, config_maps,
};

/// Says how much of the edit that a command was given is taken into account.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edition {
    /// The cluster's policies, reading the cluster alone.
    Before,
    /// The cluster's policies, reading the files too.
    Baseline,
    /// The candidates in place of their namesakes, reading the files too.
    After,
}

/// Loads policies for a command, as the controller would.
pub struct OneShotPolicies {
    source: Rc<OneShot>,
    /// The controller's namespace, where the ConfigMaps are.
    namespace: String,
    pub loader: Loader,
    stored: Vec<Arc<PolicyObject>>,
    records: Vec<Arc<LastGood>>,
    /// The policies that the command was given to try, by name.
    candidates: BTreeMap<String, Arc<PolicyObject>>,
    /// What each policy was last loaded from, by hook and name.
    loaded: RefCell<BTreeMap<(&'static str, String), Version>>,
    /// The holds that have been found so far, by hook, policy and digest.
    holds: RefCell<BTreeMap<(&'static str, Text, String), Hold>>,
    /// The versions that were refused, and that only a warning has told of.
    pub refusals: RefCell<Vec<String>>,
    /// The warnings that have been printed.
    warnings: RefCell<BTreeSet<String>>,
}

impl OneShotPolicies {
    /// Reads the ConfigMaps, and loads no policy yet.
    pub async fn read(
        source: Rc<OneShot>,
        namespace: &str,
        loader: Loader,
    ) -> Result<Self, ApiError> {
        let (stored, records, candidates, loaded, holds, refusals, warnings) = Default::default();
        let mut all = Self {
            source: source.clone(),
            namespace: namespace.into(),
            loader,
            stored,
            records,
            candidates,
            loaded,
            holds,
            refusals,
            warnings,
        };
        if let Some(client) = &source.client {
            all.stored =
                list_all(client, &config_maps(namespace), |json| PolicyObject::decode(json).into())
                    .await?;
            all.records = list_all(client, &LastGood::collection(namespace), |json| {
                LastGood::decode(json).into()
            })
            .await?;
        }
        for Document { json, .. } in
            source.documents.iter().filter(|document| Self::takes(document))
        {
            let object = PolicyObject::decode(json);
            if LastGood::is_record(json) {
                all.records.insert(0, LastGood::decode(json).into());
            } else if source.client.is_some() || object.mode == PolicyMode::Shadow {
                all.propose(object);
            } else {
                all.stored.push(object.into());
            }
        }
        Ok(all)
    }

    /// Whether a document is a policy's ConfigMap, or the record of its last good version.
    pub fn takes(document: &Document) -> bool {
        document.kind == "ConfigMap"
            && (!PolicyObject::decode(&document.json).hook.is_empty()
                || LastGood::is_record(&document.json))
    }

    /// Adds a candidate, as an edit of the ConfigMap of that name, if there is one.
    pub fn propose(&mut self, mut object: PolicyObject) {
        if let Some(stored) = self.stored.iter().find(|stored| stored.name == object.name) {
            object.uid.clone_from(&stored.uid);
        }
        object.resource_version.clear();
        self.candidates.insert(object.name.clone(), object.into());
    }

    fn objects(&self, edition: Edition) -> Vec<Arc<PolicyObject>> {
        let candidates = self.candidates().filter(|_| edition == Edition::After);
        let by_name = self.stored.iter().chain(candidates).map(|it| (&it.name, it.clone()));
        by_name.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Whether any ConfigMap is for this hook.
    pub fn has(&self, hook: &str, edition: Edition) -> bool {
        self.objects(edition).iter().any(|object| object.hook == hook)
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Arc<PolicyObject>> {
        self.candidates.values()
    }

    /// The version that a policy was last loaded from.
    pub fn version_of<H: Guest>(&self, name: &str) -> Option<Version> {
        self.loaded.borrow().get(&(H::NAME, name.into())).cloned()
    }

    /// The policies of a dump. Unlike a cluster's, they have not been checked by any controller.
    pub fn unchecked(&self) -> impl Iterator<Item = &Arc<PolicyObject>> {
        self.stored.iter().filter(|_| self.source.client.is_none())
    }

    /// Warns of a refusal, and keeps it for the exit code.
    pub fn refuse(&self, why: String) {
        if self.warn(&why) {
            self.refusals.borrow_mut().push(why);
        }
    }

    /// Prints a warning, unless an earlier load has printed it. Returns whether it is new.
    fn warn(&self, text: &str) -> bool {
        let is_new = self.warnings.borrow_mut().insert(text.into());
        if is_new {
            output::warn(text);
        }
        is_new
    }

    /// Loads those of a hook's policies that are needed.
    pub async fn policy_set<H: BrakedHook>(
        &self,
        default_policy: &DefaultPolicy,
        edition: Edition,
        is_needed: impl Fn(&str) -> bool,
    ) -> PolicySet<H> {
        let (objects, mut policy_set) = (self.objects(edition), PolicySet::new());
        let (stored_policies, mut kinds) =
            (default_policy.stored_policies::<H>(&objects, &self.records), KindsRead::default());
        for (name, stored) in stored_policies.iter().filter(|(name, _)| is_needed(name)) {
            let state = self.state(name, *stored, edition).await;
            if let (Some(version), Ok(loaded)) = (self.version_of::<H>(name), state.running(name)) {
                kinds.add(name, &version, loaded);
            }
            policy_set.insert((*name).into(), state);
        }
        for hold in self.review::<H>(default_policy, &stored_policies, &kinds).await {
            policy_set
                .entry(hold.policy.clone())
                .and_modify(|state| *state = PolicyState::held(&hold));
            if edition == Edition::After {
                self.holds
                    .borrow_mut()
                    .insert((H::NAME, hold.policy.clone(), hold.digest.clone()), hold);
            }
        }
        policy_set
    }

    /// The holds on a hook's built-in, and on those of its policies that have been loaded.
    pub async fn holds<H: BrakedHook>(&self, default_policy: &DefaultPolicy) -> Vec<Hold> {
        self.policy_set::<H>(default_policy, Edition::After, |_| false).await;
        let all = self.holds.borrow();
        all.iter()
            .filter(|((hook, ..), _)| *hook == H::NAME)
            .map(|(_, hold)| hold.clone())
            .collect()
    }

    /// Puts the policies to the brake, as the controller does.
    async fn review<H: BrakedHook>(
        &self,
        default_policy: &DefaultPolicy,
        stored_policies: &BTreeMap<&str, StoredPolicy<'_>>,
        kinds: &KindsRead,
    ) -> Vec<Hold> {
        let mut brake = match self.source.brake(&brake_name::<H>()).await {
            Ok(Some(brake)) => brake,
            Ok(None) => return Vec::new(),
            Err(error) => {
                output::warn(&format!("the controller may hold more than is shown: {error}"));
                return Vec::new();
            }
        };
        default_policy.track(stored_policies, &mut brake);
        for (kind, present, _) in kinds.iter() {
            self.source.track_kind(&mut brake, kind, present).await;
        }
        default_policy.review::<H>(
            stored_policies,
            kinds,
            &mut brake,
            &self.source.approvals,
            false,
        )
    }

    async fn state<H: Guest>(
        &self,
        name: &str,
        stored: StoredPolicy<'_>,
        edition: Edition,
    ) -> PolicyState<H> {
        let warn = |text: String| {
            if edition == Edition::After {
                self.warn(&text);
            }
        };
        for key in stored.object.iter().flat_map(|object| &object.unknown_keys) {
            warn(format!("ConfigMap {name}: the key {key:?} means nothing here"));
        }
        let wanted = stored.object.map(PolicyObject::version_for::<H>);
        let mut refusal = None;
        if let (Some(object), Some(wanted), PolicyMode::Enforce) =
            (stored.object, &wanted, stored.mode())
        {
            // The controller's word spares a pull, and covers the trial.
            refusal = match (
                self.verdict::<H>(object).filter(|_| stored.last_good().is_some()),
                wanted,
            ) {
                (Some(verdict), _) => Some(verdict.error.clone()).filter(|error| !error.is_empty()),
                (None, Err(why)) => Some(why.to_string()),
                (None, Ok(wanted)) => match self.load(name, wanted, edition).await {
                    Ok(loaded) => return PolicyState::Started(Ok(loaded)),
                    Err(why) => Some(why),
                },
            };
        }
        let Some(version) = stored.active_version(stored.last_good()) else {
            return stored
                .idle(name, &self.namespace)
                .unwrap_or_else(|| PolicyState::not_loaded(name, refusal.unwrap_or_default()));
        };
        if let Some(why) = refusal.filter(|_| edition == Edition::After) {
            self.refuse(format!(
                "the controller still decides with {} of policy {name}, and so does this: {why}",
                version.digest()
            ));
        }
        match self.load(name, version, edition).await {
            Ok(loaded) => PolicyState::Started(Ok(loaded)),
            Err(why) => PolicyState::not_loaded(name, why),
        }
    }

    /// What the controller has made of this very ConfigMap.
    fn verdict<H: Guest>(&self, object: &PolicyObject) -> Option<&PolicyStatus> {
        self.source.status.policies.iter().find(|it| {
            (&*it.name, &*it.hook) == (&*object.name, H::NAME)
                && it.config_map_version.as_ref() == Some(&object.resource_version)
                && it.phase != PolicyStatus::LOADING
        })
    }

    /// Fetches, compiles and loads one version.
    pub async fn load<H: Guest>(
        &self,
        name: &str,
        version: &Version,
        edition: Edition,
    ) -> Running<H> {
        let stored = match &self.source.client {
            Some(client) => version.with_stored_copy(client, &self.namespace).await,
            None => version.clone(),
        };
        let prepared =
            self.loader.prepare::<H>(&stored).await.map_err(|error| error.to_string())?;
        let reads =
            self.reads(&prepared.reads, edition).await.map_err(|error| error.to_string())?;
        self.loaded.borrow_mut().insert((H::NAME, name.into()), version.clone());
        prepared.load(name, reads).map_err(|error| error.to_string())
    }
}
