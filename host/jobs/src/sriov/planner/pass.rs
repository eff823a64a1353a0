//! One pass of a rollout: whether each node may have the target, and what it gets otherwise.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nodeward_model::UnixTime;
use nodeward_model::text::Text;
use nodeward_nodestate::{Configuration, DesiredState, Disruption, SyncStatus};

use super::node_context::NodeContext;
use super::{Forecast, Ledger, NodeRolloutState, Outcome, Revision, View, render};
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
    pub fn blocked_stage(&self, context: &NodeContext) -> Option<NodeRolloutState> {
        let name = &context.node.name;
        if let Some(why) = self.held.get(name) {
            Some(NodeRolloutState::Held(why.clone()))
        } else if let Some(why) = self.lost_pause(context) {
            Some(NodeRolloutState::Halted(why))
        } else if let Some(why) = self.must_keep_spec(context) {
            Some(NodeRolloutState::Waiting(why))
        } else {
            self.settling.get(name).cloned().map(NodeRolloutState::Waiting)
        }
    }

    /// Returns why the node's configuration must stay, whatever the target says.
    pub fn must_keep_spec(&self, context: &NodeContext) -> Option<String> {
        let mut groups = context.given().interfaces.iter().flat_map(|spec| &spec.vf_groups);
        if let Some(group) = groups.find(|group| self.view.lost.contains(&group.policy_name)) {
            return Some(format!(
                "its VFs come from policy {}, which is refused",
                group.policy_name
            ));
        }
        if let Some(policy) = self.view.lost.first().filter(|_| context.has_lost_spec()) {
            return Some(format!("its VFs may come from policy {policy}, which is refused"));
        }
        let has_lost_nics =
            context.state.report.interfaces.is_empty() && !context.given().interfaces.is_empty();
        has_lost_nics.then(|| "its agent finds none of its NICs".into())
    }

    fn current_revision(&self, context: &NodeContext) -> Option<&Revision> {
        let name = self.ledger.current.get(context.pool_name())?;
        self.view.revisions.get(name).map(|revision| &**revision)
    }

    /// Whether the target gives it the same policies as its pool's current revision does.
    pub fn is_current(&self, context: &NodeContext) -> bool {
        self.current_revision(context).is_some_and(|current| {
            render(current, context.node, &context.state.report.interfaces).set
                == context.wanted.set
        })
    }

    /// What a new node starts on while it may not have the target.
    pub fn fallback(&self, context: &NodeContext) -> Option<Configuration> {
        let revision =
            self.current_revision(context).filter(|it| it.name != self.view.target.name)?;
        let current =
            render(revision, context.node, &context.state.report.interfaces).configuration;
        Forecast::new(context.state, &current).refusals.is_empty().then_some(current)
    }

    /// For a node that has lost its spec, returns the configuration of a known revision that its
    /// NICs match already.
    pub fn recovered(&self, context: &NodeContext) -> Option<Configuration> {
        let pfs = &context.state.report.interfaces;
        let others = self.view.revisions.values().map(|revision| &**revision);
        let revisions = self.current_revision(context).into_iter().chain(others);
        revisions.map(|revision| render(revision, context.node, pfs).configuration).find(|it| {
            let is_covered =
                |address: &String| it.interfaces.iter().any(|spec| spec.pci_address == *address);
            let forecast = Forecast::new(context.state, it);
            pfs.iter().filter(|pf| pf.owned).all(|pf| is_covered(&pf.pci_address))
                && forecast.refusals.is_empty()
                && !forecast.touches_hardware()
        })
    }

    /// What a node gets if it may not have the target, and its NodeState has no earlier spec. One
    /// that has our VFs keeps them, even if its pool's current revision would take them away.
    fn keeping_vfs(&self, context: &NodeContext) -> Option<Configuration> {
        if !context.has_our_vfs() {
            return self.fallback(context);
        }
        // No revision matches if a reboot has removed its VFs meanwhile.
        self.recovered(context).or_else(|| {
            self.fallback(context)
                .filter(|it| Forecast::new(context.state, it).disruption() == Disruption::None)
        })
    }

    /// Whether a node that joins may have a proven set that is halted. One bad machine must not
    /// keep all the others from starting, if they have nothing else to start on and nothing to lose.
    fn may_start_despite_halt(&self, context: &NodeContext) -> bool {
        let is_undisturbed = context.forecast.disruption() == Disruption::None;
        self.is_current(context) || (is_undisturbed && self.fallback(context).is_none())
    }

    /// Returns the node's stage, as `Ok` if it may have the target and as `Err` if it may not.
    fn admit(&self, context: &NodeContext) -> Result<NodeRolloutState, NodeRolloutState> {
        let (set, name) = (&context.wanted.set, &*context.node.name);
        let (trial, new_nodes) = (
            self.ledger.trials.get(set),
            context.pool.map(|pool| pool.new_nodes).unwrap_or_default(),
        );
        let (is_starting, is_proven) = (context.is_starting(), self.ledger.proven.contains(set));
        let halt = self.ledger.halts.of(set);
        if let Some(stage) = self.blocked_stage(context) {
            Err(stage)
        } else if context.is_paused() && context.is_changed() && !context.has_wanted() {
            Err(NodeRolloutState::Waiting(format!("its pool, {}, is paused", context.pool_name())))
        } else if trial.is_some_and(|trial| trial.node == name && trial.successor.is_none()) {
            Ok(halt.map_or(NodeRolloutState::Trying, |why| NodeRolloutState::Halted(why.clone())))
        } else if !context.is_changed() {
            Ok(NodeRolloutState::Updating)
        } else if let Some(refusal) =
            context.forecast.refusals.first().filter(|_| !context.has_wanted())
        {
            Err(NodeRolloutState::Refused(refusal.to_string()))
        } else if is_starting && is_proven && self.may_start_despite_halt(context) {
            Ok(NodeRolloutState::Updating)
        } else if let Some(why) = halt {
            Err(NodeRolloutState::Halted(why.clone()))
        } else if is_starting && new_nodes == NewNodes::Current && self.fallback(context).is_some()
        {
            Err(NodeRolloutState::Waiting(
                "its pool starts new nodes on the current revision".into(),
            ))
        } else if is_proven || (is_starting && new_nodes == NewNodes::Target) {
            Ok(NodeRolloutState::Updating)
        } else {
            Err(NodeRolloutState::Waiting(match trial {
                Some(trial) => format!(
                    "node {} tries the new configuration first",
                    trial.successor.as_ref().unwrap_or(&trial.node)
                ),
                None => "no node that is Ready can try the new configuration".into(),
            }))
        }
    }

    /// Returns the configuration that the node's spec should have after this pass.
    fn configuration<'c>(
        &self,
        context: &'c NodeContext,
        is_admitted: bool,
    ) -> Cow<'c, Configuration> {
        let trial = self.ledger.trials.get(&context.wanted.set);
        let is_successor =
            trial.is_some_and(|trial| trial.successor.as_deref() == Some(&context.node.name));
        let hands_over = trial
            .is_some_and(|trial| trial.successor.is_some() && trial.node == *context.node.name);
        let is_recalled = hands_over || self.held.contains_key(&context.node.name);
        let other = match () {
            () if is_admitted => return Cow::Borrowed(&context.wanted.configuration),
            () if context.has_not_begun()
                || (is_recalled && context.has_wanted() && context.is_silent()) =>
            {
                let previous = context.state.desired.previous.clone();
                Some(previous.or_else(|| self.keeping_vfs(context)).unwrap_or_default())
            }
            () if context.has_lost_spec() => self.keeping_vfs(context),
            () if context.is_new() && !is_successor => self.fallback(context),
            () => None,
        };
        other.map_or(Cow::Borrowed(context.given()), Cow::Owned)
    }

    pub fn outcome(&self, context: NodeContext) -> Outcome {
        let is_selected = self.view.selector.matches(&context.node.labels);
        let admitted = if is_selected {
            self.admit(&context)
        } else {
            Err(NodeRolloutState::Waiting("--node-selector leaves it out".into()))
        };
        let old = &context.state.desired;
        let configuration = self.configuration(&context, admitted.is_ok());
        let is_same = configuration.digest == old.configuration.digest;
        let is_due = *configuration != old.configuration || context.retry() != old.retry;
        let desired = (is_selected && is_due).then(|| {
            let replaced = (!is_same && context.has_applied()).then_some(&old.configuration);
            DesiredState {
                configuration: configuration.into_owned(),
                retry: context.retry().into(),
                previous: replaced.or(old.previous.as_ref()).cloned(),
                ..old.clone()
            }
        });
        let is_done = is_same && context.sync() == Some(SyncStatus::Succeeded);
        let stage = match admitted.unwrap_or_else(|stage| stage) {
            _ if is_same && context.sync() == Some(SyncStatus::Failed) => {
                NodeRolloutState::Failed(context.state.report.last_sync_error.clone())
            }
            NodeRolloutState::Updating if is_done => NodeRolloutState::Updated,
            stage => stage,
        };
        Outcome {
            loses_taint: is_selected
                && is_done
                && context.is_unconfigured()
                && context.state.report.need.is_none(),
            desired,
            node: context.node.clone(),
            node_count: 1,
            is_changed: context.is_changed(),
            wanted: context.wanted,
            forecast: context.forecast,
            stage,
        }
    }
}
