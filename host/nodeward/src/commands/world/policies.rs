//! The policies that a command runs: those that decide, and candidates to take their place.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use nodeward_api::PolicyStatus;
use nodeward_model::brake::Hold;
use nodeward_model::text::Text;
use nodeward_policies::{
    KindsRead, LastGood, PolicyMode, PolicyObject, PolicySet, PolicyState, Running, StoredPolicy,
    Version, brake_name, config_maps,
};
use nodeward_runtime::task::blocking;
use nodeward_runtime::{Client, list_all};
use nodeward_sandbox::Guest;

use super::{Reader, Staged, lay_over};
use crate::files::Document;
use crate::output;

/// With or without the edit that the command was given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edition {
    /// The cluster alone.
    Before,
    /// The cluster's policies, reading the files too.
    Baseline,
    After,
}

#[derive(Default)]
pub(super) struct Shelf {
    stored: Vec<Arc<PolicyObject>>,
    records: Vec<Arc<LastGood>>,
    candidates: Vec<Arc<PolicyObject>>,
    /// What each policy was last loaded from, by hook and name.
    loaded: RefCell<BTreeMap<(&'static str, String), Version>>,
    /// The holds that have been found so far, by hook, policy and digest.
    holds: RefCell<BTreeMap<(&'static str, Text, String), Hold>>,
}

impl Shelf {
    pub async fn read(
        client: Option<&Client>,
        namespace: &str,
        documents: &[Document],
    ) -> Result<Self> {
        let mut shelf = Self::default();
        if let Some(client) = client {
            shelf.stored =
                list_all(client, &config_maps(namespace), |json| PolicyObject::decode(json).into())
                    .await?;
            shelf.records = list_all(client, &LastGood::collection(namespace), |json| {
                LastGood::decode(json).into()
            })
            .await?;
        }
        for Document { json, .. } in documents.iter().filter(|document| Self::takes(document)) {
            let object = PolicyObject::decode(json);
            if LastGood::is_record(json) {
                shelf.records.insert(0, LastGood::decode(json).into());
            } else if client.is_some() || object.mode == PolicyMode::Shadow {
                shelf.propose(object);
            } else {
                shelf.stored.push(object.into());
            }
        }
        Ok(shelf)
    }

    pub fn takes(document: &Document) -> bool {
        document.kind == "ConfigMap"
            && (!PolicyObject::decode(&document.json).hook.is_empty()
                || LastGood::is_record(&document.json))
    }

    /// As an edit of the ConfigMap of that name, if there is one.
    pub fn propose(&mut self, mut object: PolicyObject) {
        if let Some(stored) = self.stored.iter().find(|stored| stored.name == object.name) {
            object.uid.clone_from(&stored.uid);
        }
        object.resource_version.clear();
        lay_over(&mut self.candidates, [object].into_iter(), |object| object.name.clone());
    }

    fn objects(&self, edition: Edition) -> Vec<Arc<PolicyObject>> {
        let mut objects = self.stored.clone();
        let candidates = self.candidates.iter().filter(|_| edition == Edition::After);
        lay_over(&mut objects, candidates.map(|object| PolicyObject::clone(object)), |object| {
            object.name.clone()
        });
        objects
    }

    pub fn has(&self, hook: &str, edition: Edition) -> bool {
        self.objects(edition).iter().any(|object| object.hook == hook)
    }
}

impl Reader {
    pub fn candidates(&self) -> &[Arc<PolicyObject>] {
        &self.shelf.candidates
    }

    /// The version that a policy was last loaded from.
    pub fn version_of<H: Guest>(&self, name: &str) -> Option<Version> {
        self.shelf.loaded.borrow().get(&(H::NAME, name.into())).cloned()
    }

    /// Warns of what is wrong with the policies of a dump that nothing has asked for.
    pub async fn check_unused_policies(&self) {
        for object in self.shelf.stored.iter().filter(|_| self.client.is_none()) {
            let checked = super::with_hook!(object.hook.as_str(), H => self.check_if_unused::<H>(&object.name).await);
            checked.unwrap_or_else(|why| self.refuse(format!("ConfigMap {}: {why}", object.name)));
        }
    }

    async fn check_if_unused<H: Staged>(&self, name: &str) -> Result<()> {
        let policy_set = self
            .policy_set::<H>(Edition::After, |other| {
                other == name && self.version_of::<H>(name).is_none()
            })
            .await;
        match policy_set.get(name) {
            Some(PolicyState::Started(Err(why))) => Err(anyhow::anyhow!(why.clone())),
            _ => Ok(()),
        }
    }

    /// Loads those of a hook's policies that are needed.
    pub async fn policy_set<H: Staged>(
        &self,
        edition: Edition,
        is_needed: impl Fn(&str) -> bool,
    ) -> PolicySet<H> {
        let (objects, mut policy_set) = (self.shelf.objects(edition), PolicySet::new());
        let (stored_policies, mut kinds) = (
            H::default_policy(self).stored_policies::<H>(&objects, &self.shelf.records),
            KindsRead::default(),
        );
        for (name, stored) in stored_policies.iter().filter(|(name, _)| is_needed(name)) {
            let state = self.state(name, *stored, edition).await;
            if let (Some(version), Ok(loaded)) = (self.version_of::<H>(name), state.running(name)) {
                kinds.add(name, &version, loaded);
            }
            policy_set.insert((*name).into(), state);
        }
        for hold in self.review::<H>(&stored_policies, &kinds).await {
            policy_set
                .entry(hold.policy.clone())
                .and_modify(|state| *state = PolicyState::held(&hold));
            if edition == Edition::After {
                self.shelf
                    .holds
                    .borrow_mut()
                    .insert((H::NAME, hold.policy.clone(), hold.digest.clone()), hold);
            }
        }
        policy_set
    }

    /// The holds on a hook's built-in, and on those of its policies that have been loaded.
    pub async fn policy_holds<H: Staged>(&self) -> Vec<Hold> {
        self.policy_set::<H>(Edition::After, |_| false).await;
        let all = self.shelf.holds.borrow();
        all.iter()
            .filter(|((hook, ..), _)| *hook == H::NAME)
            .map(|(_, hold)| hold.clone())
            .collect()
    }

    /// Puts the policies to the brake, as the controller does.
    async fn review<H: Staged>(
        &self,
        stored_policies: &BTreeMap<&str, StoredPolicy<'_>>,
        kinds: &KindsRead,
    ) -> Vec<Hold> {
        let mut brake = match self.brake(&brake_name::<H>()).await {
            Ok(Some(brake)) => brake,
            Ok(None) => return Vec::new(),
            Err(error) => {
                output::warn(&format!("the controller may hold more than is shown: {error}"));
                return Vec::new();
            }
        };
        H::default_policy(self).track(stored_policies, &mut brake);
        for (kind, present, _) in kinds.iter() {
            self.track_kind(&mut brake, kind, present).await;
        }
        H::default_policy(self).review::<H>(
            stored_policies,
            kinds,
            &mut brake,
            &self.approvals,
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
                output::warn(&text);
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
        self.running.policies.iter().find(|it| {
            (&*it.name, &*it.hook) == (&*object.name, H::NAME)
                && it.config_map_version.as_ref() == Some(&object.resource_version)
                && it.phase != PolicyStatus::LOADING
        })
    }

    pub async fn load<H: Guest>(
        &self,
        name: &str,
        version: &Version,
        edition: Edition,
    ) -> Running<H> {
        let stored = match &self.client {
            Some(client) => version.with_stored_copy(client, &self.namespace).await,
            None => version.clone(),
        };
        let prepared =
            self.loader.prepare::<H>(&stored).await.map_err(|setback| setback.to_string())?;
        let reads =
            self.reads(&prepared.reads, edition).await.map_err(|error| error.to_string())?;
        self.shelf.loaded.borrow_mut().insert((H::NAME, name.into()), version.clone());
        let name = name.to_owned();
        blocking(move || prepared.load(&name, reads)).await.map_err(|setback| setback.to_string())
    }
}
