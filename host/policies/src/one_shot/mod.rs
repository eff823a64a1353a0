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

/// How much of an edit is applied. The edit is the files and the candidate policies that a command
/// was given. `plan` loads policies at more than one stage, to show what the edit changes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EditStage {
    /// The cluster's policies, reading the cluster alone.
    Before,
    /// The cluster's policies, reading the files too.
    Baseline,
    /// The candidates in place of the policies with the same names, reading the files too.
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
    notes: RefCell<Notes>,
}

/// What the loading of policies has shown so far.
#[derive(Default)]
struct Notes {
    /// What each policy was last loaded from, by hook and name.
    loaded: BTreeMap<(&'static str, String), Version>,
    /// The holds, by hook, policy and digest.
    holds: BTreeMap<(&'static str, Text, String), Hold>,
    /// Why each refused version was refused. These have been printed only as warnings.
    refusals: Vec<String>,
    /// The warnings that have been printed.
    warnings: BTreeSet<String>,
}

impl OneShotPolicies {
    /// Reads the ConfigMaps, and loads no policy yet.
    pub async fn read(
        source: Rc<OneShot>,
        namespace: &str,
        loader: Loader,
    ) -> Result<Self, ApiError> {
        let (stored, records) = match &source.client {
            Some(client) => (
                list_all(client, &config_maps(namespace), |it| PolicyObject::decode(it).into())
                    .await?,
                list_all(client, &LastGood::collection(namespace), |it| {
                    LastGood::decode(it).into()
                })
                .await?,
            ),
            None => Default::default(),
        };
        let (namespace, (candidates, notes)) = (namespace.into(), Default::default());
        let mut all =
            Self { source: source.clone(), namespace, loader, stored, records, candidates, notes };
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

    fn objects(&self, stage: EditStage) -> Vec<Arc<PolicyObject>> {
        let candidates = self.candidates().filter(|_| stage == EditStage::After);
        let by_name = self.stored.iter().chain(candidates).map(|it| (&it.name, it.clone()));
        by_name.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// Whether any ConfigMap is for this hook.
    pub fn has(&self, hook: &str, stage: EditStage) -> bool {
        self.objects(stage).iter().any(|object| object.hook == hook)
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Arc<PolicyObject>> {
        self.candidates.values()
    }

    /// The version that a policy was last loaded from.
    pub fn version_of<H: Guest>(&self, name: &str) -> Option<Version> {
        self.notes.borrow().loaded.get(&(H::NAME, name.into())).cloned()
    }

    /// The policies of a dump. Unlike a cluster's, they have not been checked by any controller.
    pub fn unchecked(&self) -> impl Iterator<Item = &Arc<PolicyObject>> {
        self.stored.iter().filter(|_| self.source.client.is_none())
    }

    /// Returns the refusals that have been printed only as warnings.
    pub fn refusals(&self) -> Vec<String> {
        self.notes.borrow().refusals.clone()
    }

    /// Warns of a refusal, and keeps it for the exit code.
    pub fn refuse(&self, why: String) {
        if self.warn(&why) {
            self.notes.borrow_mut().refusals.push(why);
        }
    }

    /// Prints a warning, unless an earlier load has printed it. Returns whether it is new.
    fn warn(&self, text: &str) -> bool {
        let is_new = self.notes.borrow_mut().warnings.insert(text.into());
        if is_new {
            output::warn(text);
        }
        is_new
    }

    /// Loads those of a hook's policies that are needed.
    pub async fn policy_set<H: BrakedHook>(
        &self,
        default_policy: &DefaultPolicy,
        stage: EditStage,
        is_needed: impl Fn(&str) -> bool,
    ) -> PolicySet<H> {
        let (objects, mut policy_set) = (self.objects(stage), PolicySet::new());
        let (stored_policies, mut kinds) =
            (default_policy.stored_policies::<H>(&objects, &self.records), KindsRead::default());
        for (name, stored) in stored_policies.iter().filter(|(name, _)| is_needed(name)) {
            let state = self.state(name, *stored, stage).await;
            if let (Some(version), Ok(loaded)) = (self.version_of::<H>(name), state.running(name)) {
                kinds.add(name, &version, loaded);
            }
            policy_set.insert((*name).into(), state);
        }
        for hold in self.review::<H>(default_policy, &stored_policies, &kinds).await {
            policy_set
                .entry(hold.policy.clone())
                .and_modify(|state| *state = PolicyState::held(&hold));
            if stage == EditStage::After {
                self.notes
                    .borrow_mut()
                    .holds
                    .insert((H::NAME, hold.policy.clone(), hold.digest.clone()), hold);
            }
        }
        policy_set
    }

    /// The holds on a hook's built-in, and on those of its policies that have been loaded.
    pub async fn holds<H: BrakedHook>(&self, default_policy: &DefaultPolicy) -> Vec<Hold> {
        self.policy_set::<H>(default_policy, EditStage::After, |_| false).await;
        let all = &self.notes.borrow().holds;
        all.iter().filter(|(key, _)| key.0 == H::NAME).map(|(_, hold)| hold.clone()).collect()
    }

    /// Returns the holds that the controller would put on these policies.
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
        stage: EditStage,
    ) -> PolicyState<H> {
        let warn = |text: String| {
            if stage == EditStage::After {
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
            // A refusal by the controller is used if there is one. That saves a pull, and includes
            // the result of the trial.
            let recorded = stored.record.and_then(|it| it.refusal_of(object)).map(|it| &it.why);
            let verdict = self.verdict::<H>(object).filter(|_| stored.last_good().is_some());
            refusal = match (recorded.or(verdict.map(|it| &it.error)), wanted) {
                (Some(error), _) => Some(error.clone()).filter(|error| !error.is_empty()),
                (None, Err(why)) => Some(why.to_string()),
                (None, Ok(wanted)) => match self.load(name, wanted, stage).await {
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
        if let Some(why) = refusal.filter(|_| stage == EditStage::After) {
            self.refuse(format!(
                "the controller still decides with {} of policy {name}, and so does this: {why}",
                version.digest()
            ));
        }
        match self.load(name, version, stage).await {
            Ok(loaded) => PolicyState::Started(Ok(loaded)),
            Err(why) => PolicyState::not_loaded(name, why),
        }
    }

    /// Returns the controller's status for this resourceVersion of the ConfigMap, unless it is
    /// still loading.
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
        stage: EditStage,
    ) -> Running<H> {
        let stored = match &self.source.client {
            Some(client) => version.with_stored_copy(client, &self.namespace).await,
            None => version.clone(),
        };
        let prepared =
            self.loader.prepare::<H>(&stored).await.map_err(|error| error.to_string())?;
        let reads = self.reads(&prepared.reads, stage).await.map_err(|error| error.to_string())?;
        self.notes.borrow_mut().loaded.insert((H::NAME, name.into()), version.clone());
        prepared.load(name, reads).map_err(|error| error.to_string())
    }
}
