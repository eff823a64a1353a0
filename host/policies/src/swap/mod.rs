//! Swaps one policy from version to version. [`step`] decides, and [`Swap`] runs the tasks that it
//! asks for.

pub(crate) mod evaluations;
pub(crate) mod status;
mod step;
mod task_set;
#[cfg(test)]
mod tests;
mod workers;

use std::path::PathBuf;
use std::sync::Arc;

use nodeward_api::Comparison;
use nodeward_model::text::Text;
use nodeward_runtime::NotSynced;
use nodeward_sandbox::{Guest, Loaded};
use tokio::sync::{Notify, watch};

use self::evaluations::Snapshots;
use self::status::SwapStatus;
use self::step::{Actions, LoadKey, LoadStatus, Observed, SwapState, TrialKey, WriteKey, step};
use self::task_set::TaskSet;
use crate::store::Leader;
use crate::{LastGood, NotReady, PolicySet, PolicyStore, StoredPolicy, Version};

/// What the swaps of one hook's policies share during a reconcile.
pub(crate) struct SwapContext<'a, H: Guest> {
    pub store: &'a PolicyStore,
    /// The current leadership, or None on a standby.
    pub leader: Option<Leader>,
    pub snapshots: Snapshots<H>,
    pub policy_sets: watch::Receiver<Result<PolicySet<H>, NotSynced>>,
}

/// One policy's swap state, and the background tasks that do its I/O.
pub(crate) struct Swap<H: Guest> {
    name: Text,
    state: SwapState,
    files: TaskSet<PathBuf, Result<String, NotReady>>,
    loads: TaskSet<LoadKey, LoadStatus<Arc<Loaded<H>>>>,
    trials: TaskSet<TrialKey, Result<(), NotReady>>,
    writes: TaskSet<WriteKey, NotReady>,
    comparisons: TaskSet<(LoadKey, u64), Comparison>,
}

impl<H: Guest> Swap<H> {
    /// Creates a swap whose tasks notify `wake` whenever they have new output.
    pub fn new(name: &str, wake: &Arc<Notify>) -> Self {
        Self {
            name: name.into(),
            state: SwapState::default(),
            files: TaskSet::new(wake),
            loads: TaskSet::new(wake),
            trials: TaskSet::new(wake),
            writes: TaskSet::new(wake),
            comparisons: TaskSet::new(wake),
        }
    }

    /// Returns the version that calls go to once it has loaded.
    pub fn active(&self) -> Option<&Version> {
        self.state.active.as_ref()
    }

    /// Whether a trial has yet to give its verdict.
    pub fn is_in_trial(&self) -> bool {
        self.trials
            .outputs()
            .values()
            .any(|it| matches!(it, None | Some(Err(NotReady::Waiting(_)))))
    }

    /// Takes one step, and starts and stops tasks to match. It never waits.
    pub fn reconcile(&mut self, policy: StoredPolicy, context: &SwapContext<H>) -> SwapStatus<H> {
        let observed = Observed {
            hook: H::NAME,
            policy,
            term: context.leader.as_ref().map(|leader| leader.term),
            files: self.files.outputs(),
            loads: self.loads.outputs(),
            trials: self.trials.outputs(),
            writes: self.writes.outputs(),
        };
        let (outcome, actions) = step(&mut self.state, &observed);
        let comparison = self.apply(actions, policy, context);
        let idle = policy.idle(&self.name, &context.store.namespace);
        SwapStatus::new(&self.name, &self.state, outcome, idle, comparison)
    }

    /// Runs these tasks and no others, and returns the shadow's latest comparison.
    fn apply(
        &mut self,
        actions: Actions<Arc<Loaded<H>>>,
        policy: StoredPolicy,
        SwapContext { store, leader, snapshots, policy_sets }: &SwapContext<H>,
    ) -> Option<Comparison> {
        self.files.run_only(actions.follow_file.map(|path| {
            (path.clone(), |output| {
                workers::follow_file(store.loader.allowed.clone(), path, output)
            })
        }));
        self.loads.run_only(actions.load.into_iter().map(|(key, version)| {
            let name = &self.name;
            (key, |output| workers::keep_loaded((*store).clone(), name.clone(), version, output))
        }));
        self.trials.run_only(actions.trial.map(|(key, candidate, active)| {
            (key, |output| evaluations::trial(snapshots.clone(), candidate, active, output))
        }));
        self.writes.run_only(actions.write.and_then(|(key, version)| {
            let (object, client) = (policy.object?, leader.as_ref()?.client.clone());
            Some((key.clone(), move |output| {
                let refusal = key.refusal.as_ref();
                let record = LastGood::encode(
                    key.record,
                    object,
                    H::NAME,
                    version.as_ref(),
                    refusal,
                    &policy,
                );
                workers::write_record(client, object.namespace.clone(), record, output)
            }))
        }));
        self.comparisons.run_only(actions.compare.and_then(|key| {
            let loads = self.loads.subscribe(&key.0)?;
            Some((key, |output| {
                evaluations::shadow(snapshots.clone(), policy_sets.clone(), loads, output)
            }))
        }));
        self.comparisons.outputs().into_values().next()?
    }
}
