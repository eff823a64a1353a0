//! One pass of a rollout: whether each node may have the target, and what it gets otherwise.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nodeward_model::UnixTime;
use nodeward_model::text::Text;
use nodeward_nodestate::{Configuration, DesiredState, Disruption, SyncStatus};

use super::case::Case;
use super::{Forecast, Ledger, Outcome, Revision, Stage, View, render};
use crate::drain::planner::NewNodes;

/// The working state of one call of [`super::rollout()`].
pub(super) struct Pass<'a> {
    pub view: &'a View,
    pub ledger: Ledger,
    /// Why each node must keep its VFs while the brake holds their removal, keyed by its name.
    pub held: BTreeMap<Text, String>,
    /// Why each node must keep its VFs while their removal is too new, keyed by its name.
    pub settling: BTreeMap<Text, String>,
    pub again_at: Option<UnixTime>,
    pub now: UnixTime,
}

impl Pass<'_> {
    /// The stage of a node that takes no part in the rollout just now.
    pub fn standstill(&self, case: &Case) -> Option<Stage> {
        let name = &case.node.name;
        if let Some(why) = self.held.get(name) {
            Some(Stage::Held(why.clone()))
        } else if let Some(why) = self.lost_pause(case) {
            Some(Stage::Halted(why))
        } else if let Some(why) = self.frozen(case) {
            Some(Stage::Waiting(why))
        } else {
            self.settling.get(name).cloned().map(Stage::Waiting)
        }
    }

    /// Returns why the node's configuration must stay, whatever the target says.
    pub fn frozen(&self, case: &Case) -> Option<String> {
        let mut groups = case.given().interfaces.iter().flat_map(|spec| &spec.vf_groups);
        if let Some(group) = groups.find(|group| self.view.lost.contains(&group.policy_name)) {
            return Some(format!(
                "its VFs come from policy {}, which is refused",
                group.policy_name
            ));
        }
        if let Some(policy) = self.view.lost.first().filter(|_| case.has_lost_spec()) {
            return Some(format!("its VFs may come from policy {policy}, which is refused"));
        }
        let has_lost_nics =
            case.state.report.interfaces.is_empty() && !case.given().interfaces.is_empty();
        has_lost_nics.then(|| "its agent finds none of its NICs".into())
    }

    fn current_revision(&self, case: &Case) -> Option<&Revision> {
        let name = self.ledger.current.get(case.pool_name())?;
        self.view.revisions.get(name).map(|revision| &**revision)
    }

    /// Whether the target gives it the same policies as its pool's current revision does.
    pub fn is_current(&self, case: &Case) -> bool {
        self.current_revision(case).is_some_and(|current| {
            render(current, case.node, &case.state.report.interfaces).set == case.wanted.set
        })
    }

    /// What a new node starts on while it may not have the target.
    pub fn fallback(&self, case: &Case) -> Option<Configuration> {
        let revision = self.current_revision(case).filter(|it| it.name != self.view.target.name)?;
        let current = render(revision, case.node, &case.state.report.interfaces).configuration;
        Forecast::new(case.state, &current).refusals.is_empty().then_some(current)
    }

    /// For a node that has lost its spec: that of a known revision which its NICs match already.
    pub fn recovered(&self, case: &Case) -> Option<Configuration> {
        let pfs = &case.state.report.interfaces;
        let others = self.view.revisions.values().map(|revision| &**revision);
        let revisions = self.current_revision(case).into_iter().chain(others);
        revisions.map(|revision| render(revision, case.node, pfs).configuration).find(|it| {
            let is_covered =
                |address: &String| it.interfaces.iter().any(|spec| spec.pci_address == *address);
            let forecast = Forecast::new(case.state, it);
            pfs.iter().filter(|pf| pf.owned).all(|pf| is_covered(&pf.pci_address))
                && forecast.refusals.is_empty()
                && !forecast.touches_hardware()
        })
    }

    /// Whether a node that joins may have a proven set that is halted. One bad machine must not
    /// keep all the others from starting, if they have nothing else to start on and nothing to lose.
    fn may_start_despite_halt(&self, case: &Case) -> bool {
        let is_undisturbed = case.forecast.disruption() == Disruption::None;
        self.is_current(case) || (is_undisturbed && self.fallback(case).is_none())
    }

    /// Whether it may have the target, and otherwise why not.
    fn admit(&self, case: &Case) -> Result<Stage, Stage> {
        let (set, name) = (&case.wanted.set, &*case.node.name);
        let (trial, new_nodes) =
            (self.ledger.trials.get(set), case.pool.map(|pool| pool.new_nodes).unwrap_or_default());
        let (is_starting, is_proven) = (case.is_starting(), self.ledger.proven.contains(set));
        let halt = self.ledger.halts.of(set);
        if let Some(stage) = self.standstill(case) {
            Err(stage)
        } else if case.is_paused() && case.is_changed() && !case.has_wanted() {
            Err(Stage::Waiting(format!("its pool, {}, is paused", case.pool_name())))
        } else if trial.is_some_and(|trial| trial.node == name && trial.successor.is_none()) {
            Ok(halt.map_or(Stage::Trying, |why| Stage::Halted(why.clone())))
        } else if !case.is_changed() {
            Ok(Stage::Updating)
        } else if let Some(refusal) = case.forecast.refusals.first().filter(|_| !case.has_wanted())
        {
            Err(Stage::Refused(refusal.to_string()))
        } else if is_starting && is_proven && self.may_start_despite_halt(case) {
            Ok(Stage::Updating)
        } else if let Some(why) = halt {
            Err(Stage::Halted(why.clone()))
        } else if is_starting && new_nodes == NewNodes::Current && self.fallback(case).is_some() {
            Err(Stage::Waiting("its pool starts new nodes on the current revision".into()))
        } else if is_proven || (is_starting && new_nodes == NewNodes::Target) {
            Ok(Stage::Updating)
        } else {
            Err(Stage::Waiting(match trial {
                Some(trial) => format!(
                    "node {} tries the new configuration first",
                    trial.successor.as_ref().unwrap_or(&trial.node)
                ),
                None => "no node that is Ready can try the new configuration".into(),
            }))
        }
    }

    fn configuration<'c>(&self, case: &'c Case, is_admitted: bool) -> Cow<'c, Configuration> {
        let trial = self.ledger.trials.get(&case.wanted.set);
        let is_successor =
            trial.is_some_and(|trial| trial.successor.as_deref() == Some(&case.node.name));
        let gives_way =
            trial.is_some_and(|trial| trial.successor.is_some() && trial.node == *case.node.name);
        let is_recalled = gives_way || self.held.contains_key(&case.node.name);
        let other = match () {
            () if is_admitted => return Cow::Borrowed(&case.wanted.configuration),
            () if case.has_not_begun()
                || (is_recalled && case.has_wanted() && case.is_silent()) =>
            {
                Some(
                    case.state
                        .desired
                        .previous
                        .clone()
                        .or_else(|| self.fallback(case))
                        .unwrap_or_default(),
                )
            }
            () if case.has_lost_spec() => self.recovered(case).or_else(|| {
                // As when a boot has taken its VFs meanwhile.
                self.fallback(case)
                    .filter(|it| Forecast::new(case.state, it).disruption() == Disruption::None)
            }),
            () if case.is_new() && !is_successor => self.fallback(case),
            () => None,
        };
        other.map_or(Cow::Borrowed(case.given()), Cow::Owned)
    }

    pub fn outcome(&self, case: Case) -> Outcome {
        let is_selected = self.view.selector.matches(&case.node.labels);
        let admitted = if is_selected {
            self.admit(&case)
        } else {
            Err(Stage::Waiting("--node-selector leaves it out".into()))
        };
        let old = &case.state.desired;
        let configuration = self.configuration(&case, admitted.is_ok());
        let is_same = configuration.digest == old.configuration.digest;
        let is_due = *configuration != old.configuration || case.retry() != old.retry;
        let desired = (is_selected && is_due).then(|| {
            let replaced = (!is_same && case.has_applied()).then_some(&old.configuration);
            DesiredState {
                configuration: configuration.into_owned(),
                retry: case.retry().into(),
                previous: replaced.or(old.previous.as_ref()).cloned(),
                ..old.clone()
            }
        });
        let is_done = is_same && case.sync() == Some(SyncStatus::Succeeded);
        let stage = match admitted.unwrap_or_else(|stage| stage) {
            _ if is_same && case.sync() == Some(SyncStatus::Failed) => {
                Stage::Failed(case.state.report.last_sync_error.clone())
            }
            Stage::Updating if is_done => Stage::Updated,
            stage => stage,
        };
        Outcome {
            loses_taint: is_selected
                && is_done
                && case.is_unconfigured()
                && case.state.report.need.is_none(),
            desired,
            node: case.node.clone(),
            node_count: 1,
            is_changed: case.is_changed(),
            wanted: case.wanted,
            forecast: case.forecast,
            stage,
        }
    }
}
