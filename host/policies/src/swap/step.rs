//! The decisions of a swap: which version of a policy is active, and what its successor needs next.
//!
//! Invariant: there is no tokio, client or clock here. [`step`] is given what the background tasks
//! have reported, and returns the tasks that should run. Any other task is then stopped.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::last_good::{LastGoodVersion, Record, Refusal};
use crate::signature::Proof;
use crate::source::Source;
use crate::{NotReady, PolicyMode, PolicyObject, StoredPolicy, Version};

/// What one replica remembers about a policy from one step to the next.
#[derive(Default)]
pub(super) struct SwapState {
    /// The version that calls go to. It gives way only to one that has loaded.
    pub active: Option<Version>,
    /// The version that runs in shadow. It stays through a bad edit.
    pub shadow: Option<Version>,
    /// The leadership term of the previous step, or None if this replica was a standby.
    term: Option<u64>,
    /// The ConfigMap's UID and its last good version, in case someone deletes the record.
    last_good: Option<(String, LastGoodVersion)>,
    /// The digest of the last version that this replica accepted as last good.
    pub promoted: Option<String>,
    /// The failed trial or the rollback that applies to the ConfigMap as it is now.
    refusal: Option<Refusal>,
}

/// The inputs of a step. Each map has the latest output of every running task, or None before its
/// first. `L` is a loaded policy, which a step only passes on.
pub(super) struct Observed<'a, L> {
    pub hook: &'a str,
    pub policy: StoredPolicy<'a>,
    /// The current leadership term, or None on a standby.
    pub term: Option<u64>,
    /// The digest of each followed file's contents.
    pub files: HashMap<PathBuf, Option<Result<String, NotReady>>>,
    pub loads: HashMap<LoadKey, Option<LoadStatus<L>>>,
    pub trials: HashMap<TrialKey, Option<Result<(), NotReady>>>,
    /// Why each write is failing. One that succeeds shows in `policy` instead.
    pub writes: HashMap<WriteKey, Option<NotReady>>,
}

/// The latest output of the task that keeps one version loaded.
#[derive(Clone)]
pub(super) struct LoadStatus<L> {
    pub result: Result<L, NotReady>,
    /// Whether the version has ever loaded, even if `result` is an error now.
    pub has_loaded: bool,
    /// The gzipped module, if it came from a file or a registry and so must be stored.
    pub copy: Option<Arc<[u8]>>,
    /// The proof that the module was signed, if that was checked. It is stored with the copy.
    pub proof: Option<Arc<Proof>>,
    /// The leadership term in which the task last looked at the objects that the policy reads.
    pub term: Option<u64>,
}

/// Identifies the task that keeps a version loaded.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct LoadKey {
    pub digest: String,
    /// Whether the task started from the last good record, which may have a copy of the module.
    from_record: bool,
}

/// Identifies a trial. It includes the resourceVersion, so that any edit starts another trial.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TrialKey {
    digest: String,
    config_map_version: String,
}

/// Identifies one write of a record, so that any change restarts the write.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct WriteKey {
    pub record: Record,
    owner_uid: String,
    digest: Option<String>,
    pub refusal: Option<Refusal>,
    record_version: Option<String>,
    term: u64,
}

/// The tasks that should run until the next step.
pub(super) struct Actions<L> {
    pub follow_file: Option<PathBuf>,
    pub load: HashMap<LoadKey, Version>,
    /// A trial, with the candidate and then the active version, if there is one that works.
    pub trial: Option<(TrialKey, L, Option<L>)>,
    /// A write, with the version to store. It has none if it stores only a refusal.
    pub write: Option<(WriteKey, Option<LastGoodVersion>)>,
    /// The load task of the shadow version to compare, and the leadership term.
    pub compare: Option<(LoadKey, u64)>,
}

/// How far the version that the ConfigMap asks for has got.
pub(super) enum Candidate {
    /// No version is asked for, because the policy is off or has no ConfigMap.
    Absent,
    /// Its file is being read, or it is being compiled and loaded.
    Loading,
    /// It is invalid, or it has failed to load or to pass its trial.
    Blocked(NotReady),
    /// It has loaded and needs no trial or record, because it is a built-in default or a shadow.
    Loaded,
    /// It has loaded on a standby, and only the leader tries and stores versions.
    AwaitingLeader,
    /// Its trial cannot start until the active version has loaded.
    AwaitingBaseline,
    InTrial,
    /// It is to be stored as last good, with the copy of its module.
    Accepted(Box<Version>),
    /// It is the stored last good version.
    Stored,
}

/// Whether the active version can take calls.
pub(super) enum Active<L> {
    /// No version is active.
    Absent,
    Starting,
    Ready(L),
    Failed(NotReady),
}

/// What a step has concluded, for the job and for the status.
pub(super) struct Outcome<L> {
    pub active: Active<L>,
    /// The digest of the active version, once that has loaded.
    pub active_digest: Option<String>,
    pub candidate: Candidate,
    pub candidate_digest: Option<String>,
    /// Why the last good record cannot be written.
    pub write_error: Option<NotReady>,
}

/// Advances one policy's swap, and returns how it stands and which tasks it needs.
pub(super) fn step<L: Clone>(
    state: &mut SwapState,
    observed: &Observed<L>,
) -> (Outcome<L>, Actions<L>) {
    let (policy, load) = (observed.policy, HashMap::new());
    let actions = Actions { follow_file: None, load, trial: None, write: None, compare: None };
    let mut step = Step { state, observed, actions };

    let last_good = step.last_good();
    let requested = step.requested(last_good.as_ref().and_then(Option::as_ref));
    step.restore_refusal();
    step.activate(policy.active_version(last_good.as_ref()));
    step.shadow(requested.as_ref().ok());

    let candidate_digest = requested.as_ref().ok().map(Version::digest);
    let candidate = match requested {
        Ok(version) => step.advance(version),
        Err(candidate) => candidate,
    };
    let next = match &candidate {
        _ if policy.mode() == PolicyMode::Off => Some(None),
        Candidate::Accepted(version) => Some(Some(Version::clone(version))),
        _ => last_good.clone(),
    };
    let write_error = step.store(last_good.flatten(), next);
    let (active, active_digest) = step.active();
    (Outcome { active, active_digest, candidate, candidate_digest, write_error }, step.actions)
}

/// A step in progress, which collects its actions as it goes.
struct Step<'a, L> {
    state: &'a mut SwapState,
    observed: &'a Observed<'a, L>,
    actions: Actions<L>,
}

impl<L: Clone> Step<'_, L> {
    /// Finds the last good version in the record, or else in memory, or else in the built-in.
    fn last_good(&mut self) -> Option<LastGoodVersion> {
        let (policy, remembered) = (self.observed.policy, self.state.last_good.take());
        let object = policy.object?;
        let last_good = match (policy.last_good(), remembered) {
            (Some(recorded), _) => recorded.clone(),
            (None, Some((uid, remembered))) if uid == object.uid => remembered,
            (None, _) => Some(self.active_built_in(object)?),
        };
        self.state.last_good = Some((object.uid.clone(), last_good.clone()));
        Some(last_good)
    }

    /// Returns the built-in if it was active when its replacement arrived, so that it can go on
    /// until that is ready.
    fn active_built_in(&mut self, object: &PolicyObject) -> Option<Version> {
        let (built_in, active) = (self.observed.policy.built_in?, self.state.active.as_ref()?);
        // A standby runs the built-in even while the brake holds it, so only a leader can tell.
        let was_leading = self.observed.term.is_some() && self.observed.term == self.state.term;
        let was_active = was_leading && active.digest() == built_in.digest();
        (was_active && object.mode == PolicyMode::Enforce && self.has_loaded(built_in))
            .then(|| built_in.clone())
    }

    /// Returns the version that is asked for, or the state that explains why there is none.
    fn requested(&mut self, last_good: Option<&Version>) -> Result<Version, Candidate> {
        let Observed { hook, policy, files, .. } = self.observed;
        let mut version = match policy.object {
            None => return policy.built_in.cloned().ok_or(Candidate::Absent),
            Some(object) if object.mode == PolicyMode::Off => return Err(Candidate::Absent),
            Some(object) => match object.version_for_hook(hook) {
                Ok(version) => version.clone(),
                Err(error) => return Err(Candidate::Blocked(NotReady::refused(error))),
            },
        };
        if let Source::File(path) = &version.source {
            self.actions.follow_file = Some(path.clone());
            match output(files, path) {
                None => return Err(Candidate::Loading),
                Some(Err(not_ready)) => return Err(Candidate::Blocked(not_ready)),
                Some(Ok(digest)) => version.module_id = Some(digest),
            }
        }
        match last_good {
            // The record may have a copy of the module.
            Some(last_good) if last_good.digest() == version.digest() => Ok(last_good.clone()),
            _ => Ok(version),
        }
    }

    /// Takes the refusal that a leader or `nodeward rollback` has recorded, or keeps the one in
    /// memory while the record is missing. [`Refusal::stands_for`] says how long it applies.
    fn restore_refusal(&mut self) {
        let StoredPolicy { object, record, .. } = self.observed.policy;
        let is_current = |it: &Refusal| object.is_some_and(|object| it.stands_for(object));
        self.state.refusal = match record {
            Some(record) => object.and_then(|object| record.refusal_of(object)).cloned(),
            None => self.state.refusal.take().filter(is_current),
        };
    }

    /// Makes `next` the active version, unless the old one has loaded and `next` has not.
    fn activate(&mut self, next: Option<&Version>) {
        // A standby may have missed a swap, and what the old leader had replaced must not return.
        let is_same_term = self.state.term == self.observed.term;
        self.state.term = self.observed.term;
        self.state.active = match (self.state.active.take(), next) {
            (Some(old), Some(next))
                if is_same_term && !self.has_loaded(next) && self.has_loaded(&old) =>
            {
                Some(old)
            }
            _ => next.cloned(),
        };
    }

    /// Keeps the newest shadow version that has loaded running, and has the leader compare it.
    fn shadow(&mut self, requested: Option<&Version>) {
        match requested {
            _ if self.observed.policy.mode() != PolicyMode::Shadow => self.state.shadow = None,
            Some(version) if self.has_loaded(version) => self.state.shadow = Some(version.clone()),
            _ => {}
        }
        if let Some(version) = self.state.shadow.clone() {
            let key = self.keep_loaded(&version);
            self.actions.compare = self.observed.term.map(|term| (key, term));
        }
    }

    /// Takes the requested version through its load and its trial.
    fn advance(&mut self, version: Version) -> Candidate {
        let (loaded, copy, proof) = match self.load(&version) {
            None => return Candidate::Loading,
            Some(LoadStatus { result: Err(not_ready), .. }) => {
                return Candidate::Blocked(not_ready);
            }
            Some(LoadStatus { result: Ok(loaded), copy, proof, .. }) => (loaded, copy, proof),
        };
        let (policy, digest) = (self.observed.policy, version.digest());
        let (Some(object), PolicyMode::Enforce) = (policy.object, version.mode) else {
            return Candidate::Loaded;
        };
        let version = Version { copy, proof: proof.or(version.proof), ..version };
        match (policy.recorded_version(), &self.state.refusal) {
            (Some(recorded), _) if recorded.digest() == digest => match version.adds_to(recorded) {
                true => Candidate::Accepted(version.into()),
                false => Candidate::Stored,
            },
            (_, Some(refusal)) if refusal.digest == digest => {
                Candidate::Blocked(NotReady::Refused(refusal.why.clone()))
            }
            _ if self.observed.term.is_none() => Candidate::AwaitingLeader,
            _ => match self.trial(&digest, object, loaded) {
                Err(candidate) => candidate,
                Ok(()) => {
                    // A file can change to a new version with no edit of the ConfigMap.
                    (self.state.promoted, self.state.refusal) = (Some(digest), None);
                    Candidate::Accepted(version.into())
                }
            },
        }
    }

    /// Succeeds once the candidate has passed its trial, which is against the active version if
    /// that works.
    fn trial(&mut self, digest: &str, object: &PolicyObject, loaded: L) -> Result<(), Candidate> {
        let baseline = match self.state.active.clone() {
            None => None,
            Some(active) if active.digest() == digest => return Ok(()),
            Some(active) => match self.load(&active).ok_or(Candidate::AwaitingBaseline)?.result {
                Err(not_ready) if not_ready.is_pending() => {
                    return Err(Candidate::AwaitingBaseline);
                }
                result => result.ok(),
            },
        };
        let (digest, config_map_version) = (digest.to_owned(), object.resource_version.clone());
        let key =
            TrialKey { digest: digest.clone(), config_map_version: config_map_version.clone() };
        self.actions.trial = Some((key.clone(), loaded, baseline));
        let verdict = output(&self.observed.trials, &key).ok_or(Candidate::InTrial)?;
        if let Err(NotReady::Refused(why)) = &verdict {
            self.state.refusal =
                Some(Refusal { digest, config_map_version, contents: None, why: why.clone() });
        }
        verdict.map_err(Candidate::Blocked)
    }

    /// Has the leader bring the records up to date, and returns why that is failing. A version
    /// that `next` replaces is stored as the previous one first, so that no crash can lose it.
    fn store(&mut self, old: Option<Version>, next: Option<LastGoodVersion>) -> Option<NotReady> {
        let Observed { policy, term, writes, .. } = self.observed;
        let digest = |version: Option<&Version>| version.map(Version::digest);
        let (new, refusal) = (next.as_ref().and_then(Option::as_ref), self.state.refusal.clone());
        let is_replaced = old.is_some() && digest(old.as_ref()) != digest(new);
        let is_stored = match (policy.last_good(), &next) {
            (Some(Some(recorded)), Some(Some(new))) => {
                recorded.digest() == new.digest() && !new.adds_to(recorded)
            }
            (Some(None), Some(None)) | (_, None) => true,
            _ => false,
        };
        let recorded = policy.record.and_then(|it| it.refusal.as_ref());
        let is_refusal_stored = match &refusal {
            Some(refusal) => Some(refusal) == recorded,
            None => !recorded.zip(policy.object).is_some_and(|(it, object)| it.has_ended(object)),
        };
        let (record, stored, version, refusal) =
            if is_replaced && digest(policy.previous_version()) != digest(old.as_ref()) {
                (Record::Previous, policy.previous, Some(old), None)
            } else if !is_stored || !is_refusal_stored {
                (Record::LastGood, policy.record, next, refusal)
            } else {
                return None;
            };
        let key = WriteKey {
            record,
            owner_uid: policy.object?.uid.clone(),
            term: (*term)?,
            digest: digest(version.as_ref().and_then(Option::as_ref)),
            refusal,
            record_version: stored.and_then(|it| it.resource_version.clone()),
        };
        self.actions.write = Some((key.clone(), version));
        output(writes, &key)
    }

    /// Returns the state of the active version, and its digest once it has loaded.
    fn active(&mut self) -> (Active<L>, Option<String>) {
        let Some(version) = self.state.active.clone() else { return (Active::Absent, None) };
        let Some(LoadStatus { result, has_loaded, .. }) = self.load(&version) else {
            return (Active::Starting, None);
        };
        let active = match result {
            Ok(loaded) => Active::Ready(loaded),
            Err(NotReady::Listing { has_failed, .. }) if !has_failed || !has_loaded => {
                Active::Starting
            }
            Err(not_ready) => Active::Failed(not_ready),
        };
        (active, has_loaded.then(|| version.digest()))
    }

    /// Asks for the version to be kept loaded, and returns the key of the task that does so.
    fn keep_loaded(&mut self, version: &Version) -> LoadKey {
        let mut key = LoadKey { digest: version.digest(), from_record: false };
        // A task that began before the version was stored goes on, unless it needs the record's copy.
        let can_go_on = match self.observed.loads.get(&key) {
            Some(Some(status)) => {
                status.has_loaded || matches!(status.result, Err(NotReady::Listing { .. }))
            }
            Some(None) => true,
            None => self.actions.load.contains_key(&key),
        };
        key.from_record = version.is_last_good && !can_go_on;
        self.actions.load.entry(key.clone()).or_insert_with(|| version.clone());
        key
    }

    /// Keeps the version loaded, and returns its status once there is one.
    fn load(&mut self, version: &Version) -> Option<LoadStatus<L>> {
        let key = self.keep_loaded(version);
        let mut status = output(&self.observed.loads, &key)?;
        // What it read before this term may be stale, so a leader does not decide from that.
        let is_stale = self.observed.term.is_some() && status.term != self.observed.term;
        if is_stale && status.result.is_ok() {
            let why = "waiting for a fresh list of what it reads".into();
            status.result = Err(NotReady::Listing { why, has_failed: false });
        }
        Some(status)
    }

    /// Keeps the version loaded, and returns whether it has ever been ready.
    fn has_loaded(&mut self, version: &Version) -> bool {
        self.load(version).is_some_and(|status| status.has_loaded)
    }
}

/// Returns the latest output of a task, or None if it has none or has yet to start.
fn output<K: Eq + std::hash::Hash, T: Clone>(tasks: &HashMap<K, Option<T>>, key: &K) -> Option<T> {
    tasks.get(key)?.clone()
}
