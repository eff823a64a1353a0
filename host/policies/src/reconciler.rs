//! The loop that keeps one hook's policies loaded. It runs on standbys too, so that they are ready.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::OptionFuture;
use nodeward_api::Mode;
use nodeward_model::brake::Hold;
use nodeward_model::text::Text;
use nodeward_runtime::debounce::Debounce;
use nodeward_runtime::task::send_if_changed;
use nodeward_runtime::{ConditionDetail, NotSynced, Report};
use nodeward_sandbox::Guest;
use tokio::sync::{Notify, watch};

use crate::aggregator::{AggregatorSlot, PolicyReport};
use crate::brake::PolicyBrake;
use crate::store::Leader;
use crate::swap::status::{SwapStatus, Usage};
use crate::swap::{Swap, SwapContext};
use crate::{
    BrakedHook, DefaultPolicy, KindsRead, PolicyMetrics, PolicyMode, PolicySet, PolicyState,
    PolicyStore, StoredPolicy,
};

/// A job's handle on its policy reconciler, through which it gets policies and supplies input for
/// trials.
pub struct PolicyHandle<H: Guest> {
    pub policy_set: watch::Receiver<Result<PolicySet<H>, NotSynced>>,
    pub metrics: PolicyMetrics,
    /// Whether a trial waits for its verdict, and so needs a snapshot that is whole.
    pub has_trial: watch::Receiver<bool>,
    snapshot: watch::Sender<Option<Arc<H::Snapshot>>>,
    named: watch::Sender<Option<BTreeSet<Text>>>,
}

/// Swaps one hook's policies as their ConfigMaps change, and reports their status.
pub struct PolicyReconciler<H: BrakedHook> {
    store: PolicyStore,
    default_policy: DefaultPolicy,
    /// The mode of the hook's job. One that only observes writes no BrakeLedger.
    mode: Mode,
    /// The brake for this term, or None on a standby, which decides nothing.
    brake: Option<PolicyBrake>,
    /// Whether the last reconcile found holds. Their dependents come from the job's snapshot, so
    /// each new snapshot then needs a reconcile.
    has_holds: bool,
    swaps: BTreeMap<Text, Swap<H>>,
    /// Notified when a task of any swap has new output.
    wake: Arc<Notify>,
    leader: watch::Receiver<Option<Leader>>,
    policy_set: watch::Sender<Result<PolicySet<H>, NotSynced>>,
    snapshot: watch::Sender<Option<Arc<H::Snapshot>>>,
    /// The policies that flags and pools name. It is None if every policy is used, or if that is
    /// not known yet.
    named: watch::Receiver<Option<BTreeSet<Text>>>,
    has_trial: watch::Sender<bool>,
    slot: AggregatorSlot,
    debounce: Debounce,
}

/// The result of a reconcile: the job's policies, their reports, and whether all have settled.
type Reconciled<H> = (Result<PolicySet<H>, NotSynced>, Vec<PolicyReport>, bool);

impl<H: Guest> PolicyHandle<H> {
    /// Gives trials and shadows the latest snapshot.
    pub fn set_snapshot(&self, snapshot: H::Snapshot) {
        self.snapshot.send_replace(Some(snapshot.into()));
    }

    /// Says which policies are asked for, so that the others can be reported.
    pub fn set_named(&self, names: BTreeSet<Text>) {
        send_if_changed(&self.named, Some(names));
    }
}

impl<H: BrakedHook> PolicyReconciler<H> {
    /// Spawns the reconciler, and returns the job's handle on it.
    pub fn start(
        store: &PolicyStore,
        default_policy: DefaultPolicy,
        mode: Mode,
    ) -> PolicyHandle<H> {
        let first = store.clone().stored().map(|(objects, records)| {
            let names = default_policy.stored_policies::<H>(&objects, &records).into_keys();
            names.map(|name| (name.into(), PolicyState::Starting)).collect()
        });
        let (policy_set, (snapshot, named)) =
            (watch::Sender::new(first), (watch::Sender::new(None), watch::Sender::new(None)));
        let has_trial = watch::Sender::new(false);
        let handle = PolicyHandle {
            has_trial: has_trial.subscribe(),
            policy_set: policy_set.subscribe(),
            metrics: store.metrics.clone(),
            snapshot: snapshot.clone(),
            named,
        };
        let reconciler = Self {
            leader: store.leader.subscribe(),
            slot: store.aggregator.slot(H::NAME),
            store: store.clone(),
            named: handle.named.subscribe(),
            swaps: BTreeMap::new(),
            wake: Arc::default(),
            debounce: Debounce::default(),
            brake: None,
            has_holds: false,
            has_trial,
            mode,
            default_policy,
            policy_set,
            snapshot,
        };
        store.terms_seen.send_modify(|all| _ = all.insert(H::NAME, None));
        tokio::spawn(reconciler.run());
        handle
    }

    async fn run(mut self) {
        let mut snapshots = self.snapshot.subscribe();
        loop {
            snapshots.mark_unchanged();
            let leader = self.leader.borrow_and_update().clone();
            let term = leader.as_ref().map(|leader| leader.term);
            let (policy_set, reports, is_settled) =
                self.reconcile(leader).await.unwrap_or_else(|waiting| {
                    let degraded = Some(ConditionDetail::new("NotSynced", &waiting));
                    (Err(waiting), vec![Report { degraded, ..Report::default() }.into()], false)
                });
            // Calls go to a version before the status says so.
            send_if_changed(&self.policy_set, policy_set);
            send_if_changed(&self.has_trial, self.swaps.values().any(Swap::is_in_trial));
            self.store.terms_seen.send_if_modified(|all| all.insert(H::NAME, term) != Some(term));
            let is_using_approval = self.brake.as_ref().is_some_and(PolicyBrake::is_using_approval);
            if self.debounce.should_report(is_settled) || is_using_approval {
                self.slot.publish(reports);
            }
            tokio::select! {
                () = self.store.changed() => {}
                () = self.wake.notified() => {}
                Ok(()) = self.leader.changed() => {}
                Ok(()) = self.named.changed() => {}
                () = self.debounce.ended() => {}
                Some(()) = OptionFuture::from(self.brake.as_mut().map(PolicyBrake::changed)) => {}
                Ok(()) = snapshots.changed(), if self.has_holds => {}
            }
        }
    }

    /// Takes one step of every policy's swap, and then applies the brake.
    async fn reconcile(&mut self, leader: Option<Leader>) -> Result<Reconciled<H>, NotSynced> {
        let named = self.named.borrow_and_update().clone();
        if leader.is_none() {
            self.snapshot.send_replace(None);
        }
        self.has_holds = false;
        if self.brake.as_ref().map(|brake| brake.term) != leader.as_ref().map(|leader| leader.term)
        {
            self.brake =
                leader.as_ref().map(|it| PolicyBrake::new::<H>(it, self.mode == Mode::Enforce));
        }
        let (objects, records) = self.store.stored()?;
        let mut stored_policies = self.default_policy.stored_policies::<H>(&objects, &records);
        let is_built_in_withheld = match &mut self.brake {
            Some(brake) => brake.begin(&self.default_policy, &mut stored_policies).await,
            None => false,
        };
        for (name, _) in self.swaps.extract_if(.., |name, _| !stored_policies.contains_key(&**name))
        {
            self.store.metrics.forget::<H>(&name);
        }

        let context = SwapContext {
            store: &self.store,
            leader,
            snapshots: self.snapshot.subscribe(),
            policy_sets: self.policy_set.subscribe(),
        };
        let (mut statuses, mut kinds) = (BTreeMap::new(), KindsRead::default());
        for (name, stored) in &stored_policies {
            let swap =
                self.swaps.entry((*name).into()).or_insert_with(|| Swap::new(name, &self.wake));
            let status = swap.reconcile(*stored, &context);
            if let (Some(version), Ok(loaded)) = (swap.active(), status.state.running(name)) {
                kinds.add(name, version, loaded);
            }
            statuses.insert(*name, status);
        }
        if let Some(brake) = &mut self.brake {
            let is_complete =
                statuses.values().all(|it| !matches!(it.state, PolicyState::Starting));
            let (holds, unchecked) = brake
                .review::<H>(&self.default_policy, &stored_policies, &kinds, is_complete)
                .await;
            self.has_holds = !holds.is_empty();
            let snapshot = self.snapshot.borrow().clone();
            for (name, status) in &mut statuses {
                if unchecked.contains(*name)
                    || (is_built_in_withheld && self.default_policy.is_named(name))
                {
                    // With no failure, it is either held below or has just been approved.
                    status.state = match &brake.failure {
                        Some(why) => PolicyState::not_loaded(name, why),
                        None => PolicyState::Starting,
                    };
                }
                for hold in holds.iter().filter(|hold| *hold.policy == **name) {
                    status.hold(Hold {
                        dependents: H::dependents(name, snapshot.as_deref()),
                        ..hold.clone()
                    });
                }
            }
        }
        Ok(self.summarize(&stored_policies, statuses, named.as_ref()))
    }

    /// Turns the swaps' statuses into the job's policy set and the reports.
    fn summarize(
        &self,
        stored_policies: &BTreeMap<&str, StoredPolicy>,
        statuses: BTreeMap<&str, SwapStatus<H>>,
        named: Option<&BTreeSet<Text>>,
    ) -> Reconciled<H> {
        let (mut policy_set, mut reports, mut is_settled) =
            (PolicySet::new(), Vec::<PolicyReport>::new(), true);
        for (name, status) in statuses {
            let stored = stored_policies[name];
            let is_unused = stored.object.is_some()
                && stored.mode() == PolicyMode::Enforce
                && named.is_some_and(|named| !named.contains(name));
            let is_required = self.default_policy.is_required && self.default_policy.is_named(name);
            reports.push(status.report(stored, Usage { name, is_required, is_unused }));
            is_settled &= status.is_settled(stored);
            policy_set.insert(name.into(), status.state);
        }
        if let Some(why) = self.brake.as_ref().and_then(|brake| brake.failure.as_ref()) {
            let degraded = Some(ConditionDetail::new("LedgerUnavailable", why));
            reports.push(Report { degraded, ..Report::healthy([(); 0]) }.into());
            is_settled = false;
        }
        (Ok(policy_set), reports, is_settled)
    }
}
