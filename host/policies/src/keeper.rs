//! One policy's versions: the one that decides, and the one that is to follow it or to shadow it.

use std::path::PathBuf;
use std::sync::Arc;

use nodeward_api::Comparison;
use nodeward_model::text::Text;
use nodeward_runtime::NotSynced;
use nodeward_sandbox::{Guest, Loaded};
use tokio::sync::{Notify, watch};

use crate::evaluations::{self, Snapshots};
use crate::last_good::{Kept, Refusal};
use crate::outlook::{Outlook, Wanted};
use crate::runner::{self, Progress};
use crate::source::Source;
use crate::store::Leader;
use crate::stored::StoredPolicy;
use crate::tasks::{Latest, Tasks};
use crate::{
    LastGood, PolicyMode, PolicyObject, PolicySet, PolicyState, PolicyStore, Setback, Version,
};

/// What a hook's keepers share during one pass.
pub(crate) struct Stage<'a, H: Guest> {
    pub store: &'a PolicyStore,
    /// None on a standby.
    pub leader: Option<Leader>,
    pub snapshots: Snapshots<H>,
    pub policy_sets: watch::Receiver<Result<PolicySet<H>, NotSynced>>,
}

pub(crate) struct Keeper<H: Guest> {
    name: Text,
    /// The version that calls go to. It gives way only to one that has loaded.
    deciding: Option<Version>,
    shadowing: Option<Version>,
    /// The term as leader of the last pass.
    term: Option<u64>,
    /// The last good version and the UID that it belongs to, should someone delete the record.
    remembered: Option<(String, Kept)>,
    /// The digest of the last version that this replica has put forward as last good.
    promoted: Option<String>,
    /// Of the ConfigMap as it is now.
    refused: Option<Refusal>,
    files: Tasks<PathBuf, Result<String, String>>,
    /// By digest, and whether it started from the record.
    runners: Tasks<(String, bool), Progress<H>>,
    /// By digest and the ConfigMap's resourceVersion, so that any edit earns another trial.
    trials: Tasks<(String, String), Result<(), Setback>>,
    stores: Tasks<Store, String>,
    /// By digest and term.
    shadows: Tasks<(String, u64), Comparison>,
}

/// One write of the record.
#[derive(PartialEq, Eq, Hash)]
struct Store {
    owner: String,
    digest: Option<String>,
    refusal: Option<Refusal>,
    replaces: Option<String>,
    term: u64,
}

/// None while it is on its way.
type Step<T> = Option<Result<T, Setback>>;

impl<H: Guest> Keeper<H> {
    pub fn new(name: &str, news: &Arc<Notify>) -> Self {
        Self {
            name: name.into(),
            deciding: None,
            shadowing: None,
            term: None,
            remembered: None,
            promoted: None,
            refused: None,
            files: Tasks::new(news),
            runners: Tasks::new(news),
            trials: Tasks::new(news),
            stores: Tasks::new(news),
            shadows: Tasks::new(news),
        }
    }

    /// The version that calls go to, once it has loaded.
    pub fn deciding(&self) -> Option<&Version> {
        self.deciding.as_ref()
    }

    /// Never waits.
    pub fn pass(&mut self, stored: StoredPolicy, stage: &Stage<H>) -> Outlook<H> {
        let asked = self.asked(stored);
        let kept = self.last_good(stored, stage);
        // The record may have a copy of the module.
        let version = asked.clone().and_then(Result::ok).map(|asked| {
            kept.iter()
                .flatten()
                .find(|kept| kept.digest() == asked.digest())
                .cloned()
                .unwrap_or(asked)
        });
        let recorded = stored.record.and_then(|record| record.refusal.clone());
        self.refused = self.refused.take().into_iter().chain(recorded).find(|refusal| {
            stored
                .object
                .is_some_and(|object| object.resource_version == refusal.config_map_version)
        });
        let due = stored.deciding(kept.as_ref()).cloned();
        self.hand_over(due.as_ref(), stage);

        let mut wanted =
            Wanted { digest: version.as_ref().map(Version::digest), ..Wanted::default() };
        let mut keep = match stored.mode() {
            PolicyMode::Off => Some(None),
            _ => kept.map(|_| due),
        };
        match (version, stored.object) {
            (None, _) => wanted.setback = asked.and_then(Result::err),
            (Some(version), Some(object)) if version.mode == PolicyMode::Enforce => {
                match self.promote(version, object, stored.kept(), stage) {
                    Some(Ok(version)) => keep = Some(Some(version)),
                    step => wanted.setback = step.and_then(Result::err),
                }
            }
            (Some(version), _) => {
                wanted.setback = self.state(&version, stage).and_then(Result::err)
            }
        }
        if let Some(why) = keep.and_then(|keep| self.store(&keep, stored, stage)) {
            wanted.setback.get_or_insert(Setback::Waiting(why));
        }
        let outlook = self.look(stored, wanted, stage);
        self.sweep();
        outlook
    }

    /// The version that the ConfigMap asks for, once any file has been read.
    fn asked(&mut self, stored: StoredPolicy) -> Step<Version> {
        let version = match stored.object {
            None => return stored.built_in.cloned().map(Ok),
            Some(object) if object.mode == PolicyMode::Off => return None,
            Some(object) => object.version_for::<H>(),
        };
        match version {
            Err(why) => Some(Err(Setback::Refused(why))),
            Ok(version @ Version { source: Source::File(path), .. }) => {
                let read = self
                    .files
                    .want(path.clone(), |voice| runner::follow_file(path.clone(), voice))
                    .borrow()
                    .clone()?;
                Some(
                    read.map(|id| Version { module_id: Some(id), ..version.clone() })
                        .map_err(Setback::Waiting),
                )
            }
            Ok(version) => Some(Ok(version.clone())),
        }
    }

    fn last_good(&mut self, stored: StoredPolicy, stage: &Stage<H>) -> Option<Kept> {
        let earlier = self.remembered.take();
        let object = stored.object?;
        let remembered = earlier.filter(|(uid, _)| *uid == object.uid).map(|(_, kept)| kept);
        let kept = stored.kept().cloned().or(remembered).or_else(|| {
            // A built-in that was deciding when its replacement arrived goes on until that is ready.
            let is_deciding = |built_in: &&Version| {
                self.deciding.as_ref().is_some_and(|it| it.digest() == built_in.digest())
            };
            // A standby runs the built-in even while the brake holds it, so only a leader can tell.
            let was_leading = stage.leader.as_ref().is_some_and(|it| self.term == Some(it.term));
            let built_in = stored.built_in.filter(is_deciding);
            let built_in =
                built_in.filter(|_| was_leading && object.mode == PolicyMode::Enforce)?;
            self.has_loaded(built_in, stage).then(|| Some(built_in.clone()))
        });
        self.remembered = kept.clone().map(|kept| (object.uid.clone(), kept));
        kept
    }

    fn hand_over(&mut self, due: Option<&Version>, stage: &Stage<H>) {
        // A standby may have missed a swap, and what the old leader had replaced must not return.
        let term = stage.leader.as_ref().map(|leader| leader.term);
        let is_same_term = std::mem::replace(&mut self.term, term) == term;
        let old = self.deciding.take().filter(|_| is_same_term);
        let stays = |old: &Version| {
            due.is_some_and(|due| !self.has_loaded(due, stage) && self.has_loaded(old, stage))
        };
        self.deciding = old.filter(stays).or(due.cloned());
    }

    /// Gives the version back once it is fit to be stored as last good.
    fn promote(
        &mut self,
        version: Version,
        object: &PolicyObject,
        stored: Option<&Kept>,
        stage: &Stage<H>,
    ) -> Step<Version> {
        let (digest, Progress { state, copy, .. }) =
            (version.digest(), self.progress(&version, stage)?);
        let candidate = match state {
            Ok(candidate) => candidate,
            Err(setback) => return Some(Err(setback)),
        };
        if let Some(Some(stored)) = stored
            && stored.digest() == digest
        {
            // An earlier release kept no copy of a large module.
            let lacks_copy = copy.is_some() && !stored.has_copy();
            return lacks_copy.then_some(Ok(Version { copy, ..version }));
        }
        if let Some(refusal) = self.refused.as_ref().filter(|refusal| refusal.digest == digest) {
            return Some(Err(Setback::Refused(refusal.why.clone())));
        }
        stage.leader.as_ref()?;

        // With nothing that decides, there is nothing to lose, and nothing to measure it by.
        let running = self.deciding.clone().filter(|running| running.digest() != digest);
        match running.map(|running| self.state(&running, stage)) {
            Some(None | Some(Err(Setback::Listing { has_failed: false, .. }))) => return None,
            Some(Some(Ok(running))) => {
                let start =
                    |voice| evaluations::trial(stage.snapshots.clone(), candidate, running, voice);
                let config_map_version = object.resource_version.clone();
                let attempt = (digest.clone(), config_map_version.clone());
                if let Err(setback) = self.trials.want(attempt, start).borrow().clone()? {
                    if let Setback::Refused(why) = &setback {
                        self.refused =
                            Some(Refusal { digest, config_map_version, why: why.clone() });
                    }
                    return Some(Err(setback));
                }
            }
            None | Some(Some(Err(_))) => {}
        }
        self.promoted = Some(digest);
        Some(Ok(Version { copy, ..version }))
    }

    /// Makes the record say this, and returns why it cannot.
    fn store(&mut self, keep: &Kept, stored: StoredPolicy, stage: &Stage<H>) -> Option<String> {
        let (object, Leader { client, term }) = (stored.object?, stage.leader.clone()?);
        let digest = |kept: &Kept| kept.as_ref().map(Version::digest);
        let refusal = self.refused.as_ref();
        let is_refusal_stored =
            refusal.is_none() || refusal == stored.record.and_then(|it| it.refusal.as_ref());
        let version = stored.kept().and_then(Option::as_ref);
        let is_copy_stored =
            version.is_some_and(Version::has_copy) || !keep.as_ref().is_some_and(Version::has_copy);
        if stored.kept().map(digest) == Some(digest(keep)) && is_refusal_stored && is_copy_stored {
            return None;
        }
        let replaces = stored.record.and_then(|record| record.resource_version.clone());
        let key = Store {
            owner: object.uid.clone(),
            digest: digest(keep),
            refusal: refusal.cloned(),
            replaces,
            term,
        };
        let start = |voice| {
            let record = LastGood::encode(object, H::NAME, keep, refusal, stored.record);
            runner::store(client, object.namespace.clone(), record, voice)
        };
        self.stores.want(key, start).borrow().clone()
    }

    fn look(&mut self, stored: StoredPolicy, wanted: Wanted, stage: &Stage<H>) -> Outlook<H> {
        let deciding =
            self.deciding.clone().map(|version| (version.digest(), self.progress(&version, stage)));
        let not_loaded = |setback: &Setback| PolicyState::not_loaded(&self.name, setback);
        let standing = match (&deciding, &wanted.setback) {
            (Some((_, Some(Progress { state: Ok(loaded), .. }))), _) => {
                PolicyState::Started(Ok(loaded.clone()))
            }
            (
                Some((
                    _,
                    None
                    | Some(Progress {
                        state: Err(Setback::Listing { has_failed: false, .. }), ..
                    })
                    | Some(Progress {
                        state: Err(Setback::Listing { .. }), has_loaded: false, ..
                    }),
                )),
                _,
            ) => PolicyState::Starting,
            (Some((_, Some(Progress { state: Err(setback), .. }))), _) => not_loaded(setback),
            (None, setback) => {
                stored.idle(&self.name, &stage.store.namespace).unwrap_or_else(|| match setback {
                    None | Some(Setback::Listing { has_failed: false, .. }) => {
                        PolicyState::Starting
                    }
                    Some(setback) => not_loaded(setback),
                })
            }
        };
        let deciding = deciding
            .filter(|(_, progress)| progress.as_ref().is_some_and(|it| it.has_loaded))
            .map(|(digest, _)| digest);
        let is_fresh = deciding.is_some() && deciding == self.promoted;
        Outlook {
            shadow: self.shadow(stored, stage),
            standing,
            deciding,
            is_fresh,
            wanted,
            holds: Vec::new(),
        }
    }

    /// The digest of the version in shadow, and its last comparison. A bad edit leaves it running.
    fn shadow(
        &mut self,
        stored: StoredPolicy,
        stage: &Stage<H>,
    ) -> Option<(String, Option<Comparison>)> {
        let earlier = self.shadowing.take();
        if stored.mode() != PolicyMode::Shadow {
            return None;
        }
        let asked = self
            .asked(stored)
            .and_then(Result::ok)
            .filter(|version| self.has_loaded(version, stage));
        let version = asked.or(earlier)?;
        let (digest, candidates) = (version.digest(), self.runner(&version, stage).clone());
        self.shadowing = Some(version);
        let comparison = stage.leader.as_ref().and_then(|leader| {
            let start = |voice| {
                evaluations::shadow(
                    stage.snapshots.clone(),
                    stage.policy_sets.clone(),
                    candidates,
                    voice,
                )
            };
            self.shadows.want((digest.clone(), leader.term), start).borrow().clone()
        });
        Some((digest, comparison))
    }

    fn runner(&mut self, version: &Version, stage: &Stage<H>) -> &Latest<Progress<H>> {
        let start = |voice| {
            runner::keep_loaded(stage.store.clone(), self.name.clone(), version.clone(), voice)
        };
        // One that began before the version was stored goes on, unless it needs what the record has.
        let is_sound = |said: &Latest<Progress<H>>| {
            said.borrow()
                .as_ref()
                .is_none_or(|it| it.has_loaded || matches!(it.state, Err(Setback::Listing { .. })))
        };
        let began_earlier = self.runners.get(&(version.digest(), false)).is_some_and(is_sound);
        self.runners.want((version.digest(), version.is_last_good && !began_earlier), start)
    }

    fn progress(&mut self, version: &Version, stage: &Stage<H>) -> Option<Progress<H>> {
        let mut progress = self.runner(version, stage).borrow().clone()?;
        let is_from_standby =
            stage.leader.as_ref().is_some_and(|it| progress.term != Some(it.term));
        if is_from_standby && progress.state.is_ok() {
            let why = "waiting for a fresh list of what it reads".into();
            progress.state = Err(Setback::Listing { why, has_failed: false });
        }
        Some(progress)
    }

    fn state(&mut self, version: &Version, stage: &Stage<H>) -> Step<Arc<Loaded<H>>> {
        self.progress(version, stage).map(|progress| progress.state)
    }

    fn has_loaded(&mut self, version: &Version, stage: &Stage<H>) -> bool {
        self.progress(version, stage).is_some_and(|progress| progress.has_loaded)
    }

    fn sweep(&mut self) {
        self.files.sweep();
        self.runners.sweep();
        self.trials.sweep();
        self.stores.sweep();
        self.shadows.sweep();
    }
}
