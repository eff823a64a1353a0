//! The decisions of a swap: which version of a policy is active, and what its successor needs next.
//!
//! Invariant: there is no tokio, client or clock here. [`step`] is given what the background tasks
//! have reported, and returns the tasks that should run. Any other task is then stopped.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::last_good::{LastGoodVersion, Refusal};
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
    /// The failed trial of the ConfigMap as it is now. Any edit clears it.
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

/// Identifies a trial. It includes the resourceVersion, so that any edit earns another trial.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TrialKey {
    digest: String,
    config_map_version: String,
}

/// Identifies one write of the last good record, so that any change restarts the write.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct WriteKey {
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
    /// A trial, with the candidate and then the active version that it is measured against.
    pub trial: Option<(TrialKey, L, L)>,
    pub write: Option<(WriteKey, LastGoodVersion)>,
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
    let write_error = match (&candidate, last_good) {
        _ if policy.mode() == PolicyMode::Off => step.store(None),
        (Candidate::Accepted(version), _) => step.store(Some(Version::clone(version))),
        (_, Some(last_good)) => step.store(last_good),
        (_, None) => None,
    };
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

    /// Drops a refusal once the ConfigMap is edited, and adopts one that an earlier leader recorded.
    fn restore_refusal(&mut self) {
        let StoredPolicy { object, record, .. } = self.observed.policy;
        let is_current = |refusal: &Refusal| {
            object.is_some_and(|object| object.resource_version == refusal.config_map_version)
        };
        if !self.state.refusal.as_ref().is_some_and(is_current) {
            self.state.refusal = record.and_then(|it| it.refusal.clone()).filter(is_current);
        }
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
        let (loaded, copy) = match self.load(&version) {
            None => return Candidate::Loading,
            Some(LoadStatus { result: Err(not_ready), .. }) => {
                return Candidate::Blocked(not_ready);
            }
            Some(LoadStatus { result: Ok(loaded), copy, .. }) => (loaded, copy),
        };
        let (policy, digest) = (self.observed.policy, version.digest());
        let (Some(object), PolicyMode::Enforce) = (policy.object, version.mode) else {
            return Candidate::Loaded;
        };
        let has_copy = copy.is_some();
        let accepted = Candidate::Accepted(Version { copy, ..version }.into());
        match (policy.recorded_version(), &self.state.refusal) {
            (Some(recorded), _) if recorded.digest() == digest => {
                // An earlier release kept no copy of a large module.
                if has_copy && !recorded.has_copy() { accepted } else { Candidate::Stored }
            }
            (_, Some(refusal)) if refusal.digest == digest => {
                Candidate::Blocked(NotReady::Refused(refusal.why.clone()))
            }
            _ if self.observed.term.is_none() => Candidate::AwaitingLeader,
            _ => match self.trial(&digest, object, loaded) {
                Err(candidate) => candidate,
                Ok(()) => {
                    self.state.promoted = Some(digest);
                    accepted
                }
            },
        }
    }

    /// Succeeds once the candidate has passed its trial. With no other version that works, there is
    /// nothing to lose and nothing to measure it by, so it needs none.
    fn trial(&mut self, digest: &str, object: &PolicyObject, loaded: L) -> Result<(), Candidate> {
        let active = match &self.state.active {
            Some(active) if active.digest() != digest => active.clone(),
            _ => return Ok(()),
        };
        let baseline = match self.load(&active).ok_or(Candidate::AwaitingBaseline)?.result {
            Ok(baseline) => baseline,
            Err(not_ready) if not_ready.is_pending() => return Err(Candidate::AwaitingBaseline),
            Err(_) => return Ok(()),
        };
        let (digest, config_map_version) = (digest.to_owned(), object.resource_version.clone());
        let key =
            TrialKey { digest: digest.clone(), config_map_version: config_map_version.clone() };
        self.actions.trial = Some((key.clone(), loaded, baseline));
        let verdict = output(&self.observed.trials, &key).ok_or(Candidate::InTrial)?;
        if let Err(NotReady::Refused(why)) = &verdict {
            self.state.refusal = Some(Refusal { digest, config_map_version, why: why.clone() });
        }
        verdict.map_err(Candidate::Blocked)
    }

    /// Has the leader write the record unless it is up to date, and returns why that is failing.
    fn store(&mut self, version: LastGoodVersion) -> Option<NotReady> {
        let Observed { policy, term, writes, .. } = self.observed;
        let key = WriteKey {
            owner_uid: policy.object?.uid.clone(),
            term: (*term)?,
            digest: version.as_ref().map(Version::digest),
            refusal: self.state.refusal.clone(),
            record_version: policy.record.and_then(|record| record.resource_version.clone()),
        };
        if let (Some(record), Some(recorded)) = (policy.record, policy.last_good()) {
            let has_copy = |it: &LastGoodVersion| it.as_ref().is_some_and(Version::has_copy);
            if recorded.as_ref().map(Version::digest) == key.digest
                && (key.refusal.is_none() || key.refusal == record.refusal)
                && (has_copy(recorded) || !has_copy(&version))
            {
                return None;
            }
        }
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
