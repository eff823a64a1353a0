//! Which configuration each node is given now.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_nodestate::{Configuration, Orders, SyncStatus};
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::render::Renderer;
use super::trial::{Field, Verdict};
use super::{Forecast, NodeState, Rendering, Revision, Trial, render};
use crate::UnixTime;
use crate::drain::Pool;
use crate::label_selector::LabelSelector;
use crate::node::Node;
use crate::text::Text;

/// A node that joins with it keeps it until it has been configured.
pub const UNCONFIGURED_TAINT: &str = "nodeward.io/unconfigured";

const MAX_PROOFS: usize = 1000;

/// The cluster, from complete lists.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// Both by name.
    pub nodes: Vec<Arc<Node>>,
    pub pools: Vec<Arc<Pool>>,
    pub states: BTreeMap<Text, Arc<NodeState>>,
    pub target: Arc<Revision>,
    pub revisions: BTreeMap<String, Arc<Revision>>,
    /// Policies that are refused, and that the target has no earlier version of.
    pub lost: BTreeSet<String>,
    /// The nodes that may be written to.
    pub selector: LabelSelector,
    pub drains: Drains,
}

/// What the drain job knows, by the nodes' names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Drains {
    pub holders: BTreeSet<Text>,
    /// They wait for something other than their turn.
    pub blocked: BTreeSet<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewNodes {
    #[default]
    WhenProven,
    Target,
    Current,
}

/// It is stored as it is, so fields may only be added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Ledger {
    pub target: String,
    /// By pool. The nodes that are in none count as one with no name.
    pub current: BTreeMap<String, String>,
    /// Sets of policies, oldest first.
    pub proven: Vec<String>,
    /// By set.
    pub trials: BTreeMap<String, Trial>,
}

/// Nothing in it may be done until `ledger` is stored.
#[derive(Debug, Default)]
pub struct Rollout {
    pub ledger: Ledger,
    /// For each node whose agent has reported, by name.
    pub nodes: Vec<Outcome>,
    pub pools: BTreeMap<String, PoolRollout>,
    pub again_at: Option<UnixTime>,
}

#[derive(Debug)]
pub struct Outcome {
    pub node: Arc<Node>,
    pub wanted: Arc<Rendering>,
    pub forecast: Forecast,
    pub stage: Stage,
    /// The target would do something to it that it has not been through.
    pub is_changed: bool,
    /// Its new spec, if that is to change.
    pub orders: Option<Orders>,
    pub loses_taint: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stage {
    Updated,
    Updating,
    /// It is the one that tries the target.
    Trying,
    /// Each of these says why.
    Waiting(String),
    Halted(String),
    Refused(String),
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PoolRollout {
    pub current: String,
    /// Places in the rollout's nodes.
    pub members: Vec<usize>,
}

pub fn rollout(view: &View, ledger: &Ledger, now: UnixTime) -> Rollout {
    let readable = view.nodes.iter().filter(|node| node.unreadable.is_none());
    let mut target = Renderer::new(&view.target);
    let cases: Vec<_> = readable.filter_map(|node| Case::new(view, node, &mut target)).collect();
    let ledger = Ledger { target: view.target.name.clone(), ..ledger.clone() };
    let mut pass = Pass { view, ledger, halts: BTreeMap::new(), again_at: None, now };
    let selected: Vec<_> =
        cases.iter().filter(|case| view.selector.matches(&case.node.labels)).collect();
    pass.advance_pools(&selected);
    pass.hold_trials(&selected);

    let mut pools: BTreeMap<_, PoolRollout> = BTreeMap::new();
    for (place, case) in cases.iter().enumerate() {
        let pool = pools.entry(case.pool_name().to_owned()).or_default();
        pool.current = pass.ledger.current.get(case.pool_name()).cloned().unwrap_or_default();
        pool.members.push(place);
    }
    let nodes = cases.into_iter().map(|case| pass.outcome(case)).collect();
    Rollout { nodes, pools, ledger: pass.ledger, again_at: pass.again_at }
}

struct Pass<'a> {
    view: &'a View,
    ledger: Ledger,
    /// By set.
    halts: BTreeMap<String, String>,
    again_at: Option<UnixTime>,
    now: UnixTime,
}

impl Pass<'_> {
    /// What every node of a pool runs is its current revision, and is proven.
    fn advance_pools(&mut self, cases: &[&Case]) {
        let mut pools: BTreeMap<_, Vec<_>> = BTreeMap::new();
        cases.iter().for_each(|case| pools.entry(case.pool_name()).or_default().push(case));
        let exists =
            |name: &str| name.is_empty() || self.view.pools.iter().any(|pool| *pool.name == *name);
        self.ledger.current.retain(|name, _| exists(name));
        for (name, members) in pools {
            let is_done = |case: &&&Case| {
                case.has_wanted()
                    && case.has_applied()
                    && !self.ledger.trials.contains_key(&case.wanted.set)
            };
            if members.iter().all(is_done) {
                self.ledger.current.insert(name.into(), self.view.target.name.clone());
                members.iter().for_each(|case| self.prove(&case.wanted.set));
            }
        }
    }

    fn prove(&mut self, set: &String) {
        let proven = &mut self.ledger.proven;
        if !proven.contains(set) {
            proven.push(set.clone());
            proven.drain(..proven.len().saturating_sub(MAX_PROOFS));
        }
    }

    fn hold_trials(&mut self, cases: &[&Case]) {
        let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for case in cases.iter().copied().filter(|case| self.frozen(case).is_none()) {
            sets.entry(&case.wanted.set).or_default().push(case);
        }
        let mut earlier = std::mem::take(&mut self.ledger.trials);
        for (set, cases) in sets {
            let (trial, mut halt) =
                (earlier.remove(set), cases.iter().find_map(|case| case.failure()));
            if !self.ledger.proven.contains(set) && (trial.is_some() || halt.is_none()) {
                let has_fallback = |case: &Case| self.fallback(case).is_some();
                match (Field { view: self.view, cases, has_fallback: &has_fallback, now: self.now })
                    .judge(trial)
                {
                    Verdict::Proven => {
                        self.prove(set);
                        // Its pool may now be complete.
                        self.again_at = Some(self.now);
                    }
                    Verdict::Trying(trial, again_at) => {
                        halt = trial.failure.clone().or(halt);
                        self.again_at = again_at.into_iter().chain(self.again_at).min();
                        self.ledger.trials.insert(set.clone(), trial);
                    }
                    Verdict::Vacant => {}
                }
            }
            self.halts.extend(halt.map(|why| (set.clone(), why)));
        }
    }

    /// Why what it has must stay, whatever the target says.
    fn frozen(&self, case: &Case) -> Option<String> {
        let mut groups = case.given().interfaces.iter().flat_map(|spec| &spec.vf_groups);
        if let Some(group) = groups.find(|group| self.view.lost.contains(&group.policy_name)) {
            return Some(format!(
                "its VFs come from policy {}, which is refused",
                group.policy_name
            ));
        }
        let has_lost_nics =
            case.state.report.interfaces.is_empty() && !case.given().interfaces.is_empty();
        has_lost_nics.then(|| "its agent finds none of its NICs".into())
    }

    /// What a new node starts on while it may not have the target.
    fn fallback(&self, case: &Case) -> Option<Configuration> {
        let name = self
            .ledger
            .current
            .get(case.pool_name())
            .filter(|name| **name != self.view.target.name)?;
        let current =
            render(self.view.revisions.get(name)?, case.node, &case.state.report.interfaces)
                .configuration;
        Forecast::new(case.state, &current).refusals.is_empty().then_some(current)
    }

    /// Whether it may have the target, and otherwise why not.
    fn admit(&self, case: &Case) -> Result<Stage, Stage> {
        let (set, name) = (&case.wanted.set, &*case.node.name);
        let (trial, new_nodes) =
            (self.ledger.trials.get(set), case.pool.map(|pool| pool.new_nodes).unwrap_or_default());
        let is_starting =
            case.state.report.applied_digest.is_empty() && case.sync() != Some(SyncStatus::Failed);
        if let Some(why) = self.frozen(case) {
            Err(Stage::Waiting(why))
        } else if trial.is_some_and(|trial| trial.node == name && trial.successor.is_none()) {
            Ok(self.halts.get(set).map_or(Stage::Trying, |why| Stage::Halted(why.clone())))
        } else if !case.is_changed() {
            Ok(Stage::Updating)
        } else if let Some(refusal) = case.forecast.refusals.first().filter(|_| !case.has_wanted())
        {
            Err(Stage::Refused(refusal.to_string()))
        } else if is_starting && self.ledger.proven.contains(set) && self.fallback(case).is_none() {
            // It is what the pool runs, so one bad machine must not stop all that join.
            Ok(Stage::Updating)
        } else if let Some(why) = self.halts.get(set) {
            Err(Stage::Halted(why.clone()))
        } else if is_starting && new_nodes == NewNodes::Current && self.fallback(case).is_some() {
            Err(Stage::Waiting("its pool starts new nodes on the current revision".into()))
        } else if self.ledger.proven.contains(set) || (is_starting && new_nodes == NewNodes::Target)
        {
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
        let other = match () {
            () if is_admitted => return Cow::Borrowed(&case.wanted.configuration),
            () if case.has_not_begun() => Some(
                case.state
                    .orders
                    .previous
                    .clone()
                    .or_else(|| self.fallback(case))
                    .unwrap_or_default(),
            ),
            () if case.is_new() && !is_successor => self.fallback(case),
            () => None,
        };
        other.map_or(Cow::Borrowed(case.given()), Cow::Owned)
    }

    fn outcome(&self, case: Case) -> Outcome {
        let is_selected = self.view.selector.matches(&case.node.labels);
        let admitted = if is_selected {
            self.admit(&case)
        } else {
            Err(Stage::Waiting("--node-selector leaves it out".into()))
        };
        let old = &case.state.orders;
        let configuration = self.configuration(&case, admitted.is_ok());
        let is_same = configuration.digest == old.configuration.digest;
        let is_due = *configuration != old.configuration || case.retry() != old.retry;
        let orders = (is_selected && is_due).then(|| {
            let replaced = (!is_same && case.has_applied()).then_some(&old.configuration);
            Orders {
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
            orders,
            node: case.node.clone(),
            is_changed: case.is_changed(),
            wanted: case.wanted,
            forecast: case.forecast,
            stage,
        }
    }
}

impl Stage {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Updated => "Updated",
            Self::Updating => "Updating",
            Self::Trying => "Trying",
            Self::Waiting(_) => "Waiting",
            Self::Halted(_) => "Halted",
            Self::Refused(_) => "Refused",
            Self::Failed(_) => "Failed",
        }
    }

    pub fn message(&self) -> &str {
        match self {
            Self::Updated | Self::Updating | Self::Trying => "",
            Self::Waiting(why) | Self::Halted(why) | Self::Refused(why) | Self::Failed(why) => why,
        }
    }
}
