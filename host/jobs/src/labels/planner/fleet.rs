//! Makes the plan of one pass, either from every node or from the nodes that can affect it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::brake::{Approvals, Brake};
use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::fast::HashSet;
use nodeward_model::node::Node;
use nodeward_model::policy::{Policy, PolicyError};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::Text;

use super::answers::{Answers, Round};
use super::dependents::Searches;
use super::flapping::Flapping;
use super::holds::{self, Context};
use super::node_index::NodeIndex;
use super::problems::Problems;
use super::{
    Change, Dependents, FeatureObject, Hold, Key, Labels, Member, NFD, Options, Problem, Proposal,
    Write,
};

/// The cluster, from complete lists.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// By name.
    pub nodes: Vec<Arc<Node>>,
    pub features: Vec<Arc<FeatureObject>>,
    pub daemon_sets: Vec<Arc<DaemonSet>>,
    pub approvals: Approvals,
    /// For each policy whose input went with its CRD, what is missing. Its answers are partial.
    pub missing: BTreeMap<Text, Text>,
    /// The policies that are expected to answer, since they are loading or had holds. No approval
    /// is spent until they have.
    pub awaited: BTreeSet<Text>,
}

/// How a policy stands. One that is not named at all is gone, and removing its keys is held.
pub enum Stance<'a> {
    /// Its keys are left as they are.
    Off,
    /// It cannot be asked now. What it said last still stands.
    Waiting,
    Ready {
        policy: Box<dyn Policy<Labels> + 'a>,
        /// It, or what it reads, has changed since the last plan.
        is_new: bool,
        /// Ends its turn, so that a slow policy holds up no other.
        should_stop: Box<dyn FnMut() -> bool + 'a>,
    },
}

#[derive(Debug, Default)]
pub struct Fleet {
    options: Arc<Options>,
    is_enforcing: bool,
    is_explaining: bool,
    nodes: NodeIndex,
    /// `nfd` first, and then by name.
    policies: Vec<(Text, Answers)>,
    searches: Searches,
}

/// Only its routine writes may be made before the brake is stored.
#[derive(Debug, Default)]
pub struct Plan {
    pub writes: Vec<Arc<Write>>,
    pub counts: Counts,
    pub holds: Vec<Hold>,
    pub problems: Vec<Problem>,
    /// The Nodes that cannot be read, sorted by name.
    pub unreadable_nodes: Vec<Arc<Node>>,
    /// The NodeFeatures that cannot be read or that name no node, sorted by namespace and name.
    pub unusable_features: Vec<Arc<FeatureObject>>,
    /// Whether [`Fleet::group`] may answer differently than it did after the last plan.
    pub have_groups_changed: bool,
    /// The number of nodes that the pass visited, which is a measure of its cost.
    pub visited: usize,
    /// The keys whose dependents should be looked for, and then given to [`Fleet::learn`].
    pub search: BTreeSet<Key>,
    /// Some wide changes wait for that search, and are in no hold yet.
    pub awaits_search: bool,
    /// The objects that are missing would change nothing, so they need no longer be waited for.
    pub is_missing_harmless: bool,
    /// The policies that ran out of time. Plan again at once.
    pub unfinished: Vec<Text>,
    /// The policies that have not answered since this fleet was made.
    pub unheard: BTreeSet<Text>,
    pub again_at: Option<UnixTime>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub total: usize,
    pub selected: usize,
    /// Selected or not, and held or not.
    pub differing: usize,
    pub held: usize,
    pub without_features: usize,
}

impl Fleet {
    pub fn new(options: Arc<Options>, is_enforcing: bool) -> Self {
        Self { options, is_enforcing, ..Self::default() }
    }

    /// Has policies give their reasons.
    pub fn explaining(self) -> Self {
        Self { is_explaining: true, ..self }
    }

    /// Plans from every node and every NodeFeature. Policies are still asked only about the nodes
    /// whose inputs have changed.
    pub fn plan(
        &mut self,
        view: &View,
        policies: BTreeMap<Text, Stance>,
        brake: &mut Brake,
        now: UnixTime,
    ) -> Plan {
        let gone = self.nodes.rebuild(view, &self.options, now);
        self.plan_active(view, &gone, policies, brake, now)
    }

    /// Returns the same plan as [`Self::plan`], but visits only the nodes that have changed or have
    /// something to write, hold or report. A change to a policy makes it visit them all.
    pub fn plan_incrementally(
        &mut self,
        view: &View,
        policies: BTreeMap<Text, Stance>,
        brake: &mut Brake,
        now: UnixTime,
    ) -> Plan {
        let gone = self.nodes.update(view, &self.options, now);
        self.plan_active(view, &gone, policies, brake, now)
    }

    /// Returns, for each namespace, the number of its NodeFeatures that are not named after their node.
    pub fn third_party_counts(&mut self, view: &View) -> &BTreeMap<Text, usize> {
        self.nodes.features.update(&view.features);
        &self.nodes.features.third_party_counts
    }

    fn plan_active(
        &mut self,
        view: &View,
        gone: &[Member],
        policies: BTreeMap<Text, Stance>,
        brake: &mut Brake,
        now: UnixTime,
    ) -> Plan {
        let mut plan = Plan {
            counts: self.nodes.totals(),
            unusable_features: self.nodes.features.unusable.values().cloned().collect(),
            ..Plan::default()
        };
        for member in gone {
            self.policies.iter_mut().for_each(|(_, answers)| answers.forget(&member.node.uid));
            plan.have_groups_changed |= !member.groups.is_empty();
        }
        self.ask(view, policies, now, &mut plan);
        self.nodes.for_each_active(|member| {
            member.update_draft(&self.policies, &self.options);
            plan.have_groups_changed |= member.update_groups(&self.policies);
        });
        // An observer writes nothing, so its changes stay wanted, and it would search without end.
        if self.is_enforcing {
            self.searches.expire(now);
        }

        let active = self.nodes.active().into_iter();
        let drafts: Vec<_> = active.filter_map(Member::selected_draft).collect();
        let is_awaited = |name| view.awaited.contains(name) || plan.unfinished.contains(name);
        let context = Context {
            view,
            nodes: &self.nodes,
            searches: &self.searches,
            now,
            is_enforcing: self.is_enforcing,
            unheard: &plan.unheard,
            is_incomplete: plan.unheard.iter().any(is_awaited),
        };
        let mut verdict = holds::judge(&drafts, brake, context);
        (plan.holds, plan.search) = (verdict.holds, verdict.search);
        plan.awaits_search = verdict.awaits_search;
        self.searches.forget_old_unless(|key| plan.holds.iter().any(|it| it.keys.contains(key)));

        let mut alarms = Vec::from_iter(brake.expires_at());
        self.nodes.for_each_active(|member| {
            alarms.extend(member.flapping.expire(now));
            let held = verdict.held.remove(&member.node.uid).unwrap_or_default();
            member.settle(held, &self.options, now);
            plan.count(member);
            let answers = self.policies.iter().filter_map(|(_, it)| it.asked(&member.node.uid));
            alarms.extend(answers.filter_map(|asked| asked.retry_at));
        });
        plan.problems = self.problems();
        plan.is_missing_harmless = self.is_missing_harmless(view);
        self.nodes.retain_active(|member| !member.is_idle());
        plan.again_at = alarms.into_iter().filter(|at| *at > now).min();
        plan
    }

    /// Takes the result of the search that a plan asked for.
    pub fn learn(&mut self, found: Dependents, now: UnixTime) {
        self.searches.add(found, now);
    }

    /// Takes note of a request of this write that has succeeded.
    pub fn wrote(&mut self, write: &Write, now: UnixTime) {
        if let Some(part) = write.next_part()
            && let Some(member) = self.nodes.activate(&write.node().name)
        {
            member.flapping.record(write.changes_in(part).map(|it| &it.key), now);
        }
    }

    /// A person has edited a rule or a policy. So frozen keys get another try, and a wide change
    /// gets a new search.
    pub fn note_edit(&mut self) {
        self.nodes.activate_all();
        self.nodes.for_each_active(|member| member.flapping = Flapping::default());
        self.searches.expire(UnixTime::MAX);
    }

    /// Whether each policy whose input is missing has answered without it, and no key would move for that.
    fn is_missing_harmless(&self, view: &View) -> bool {
        let has_answered = |(name, answers): &(Text, Answers)| {
            view.missing.get(name).is_none_or(|missing| answers.has_answered_without(missing))
        };
        let follows_from_it = |(change, _): (&Change, bool)| {
            change.doubt.is_some() && change.doubt.as_ref() == view.missing.get(&change.policy)
        };
        let writes = self.nodes.all().filter(|it| it.is_selected).flat_map(|it| &it.write);
        !view.missing.is_empty()
            && self.policies.iter().all(has_answered)
            && !writes.flat_map(|write| write.changes()).any(follows_from_it)
    }

    /// Asks each policy about the active nodes, after activating all of them if a policy has changed.
    fn ask(
        &mut self,
        view: &View,
        mut policies: BTreeMap<Text, Stance>,
        now: UnixTime,
        plan: &mut Plan,
    ) {
        let mut earlier: BTreeMap<_, _> = self.policies.drain(..).collect();
        let mut affects_all = !earlier.keys().eq(policies.keys());
        if affects_all {
            self.nodes.activate_all();
            self.nodes.for_each_active(|member| member.draft = None);
        }
        let mut ready = Vec::new();
        for (name, stance) in policies.remove_entry(NFD).into_iter().chain(policies) {
            let mut answers = earlier.remove(&name).unwrap_or_default();
            match stance {
                Stance::Off => affects_all |= std::mem::take(&mut answers).has_any(),
                Stance::Waiting => {
                    answers.is_up_to_date = false;
                    if !answers.has_any() {
                        plan.unheard.insert(name.clone());
                    }
                }
                Stance::Ready { policy, is_new, should_stop } => {
                    answers.follow(is_new, view.missing.get(&name));
                    affects_all |= !answers.is_up_to_date;
                    ready.push((self.policies.len(), policy, should_stop));
                }
            }
            self.policies.push((name, answers));
        }
        if affects_all {
            self.nodes.activate_all();
            plan.have_groups_changed = true;
        }

        let round = Round { options: &self.options, is_explaining: self.is_explaining, now };
        let active = self.nodes.active();
        for (index, mut policy, mut should_stop) in ready {
            let (name, answers) = &mut self.policies[index];
            answers.is_up_to_date =
                answers.refresh(&mut *policy, &active, &round, &mut should_stop);
            if !answers.is_up_to_date {
                plan.unfinished.push(name.clone());
            }
            if !answers.has_any() {
                plan.unheard.insert(name.clone());
            }
        }
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems = Problems::default();
        for member @ Member { node, write, .. } in self.nodes.active() {
            for (policy, answer) in self.answers(member) {
                match answer {
                    Ok(said) => said.warnings.iter().for_each(|w| problems.warn(node, policy, w)),
                    Err(error) => problems.fail(node, error),
                }
            }
            for (policy, clash) in write.iter().flat_map(|write| &write.draft.clashes) {
                problems.warn(node, policy, clash);
            }
            member.flapping.frozen().for_each(|key| problems.freeze(node, key));
        }
        problems.into_list()
    }

    /// Returns every node's state as of the last plan, sorted by name.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.nodes.all()
    }

    /// What each policy that has answered for a node said.
    pub fn answers(
        &self,
        member: &Member,
    ) -> impl Iterator<Item = (&Text, Result<&Proposal, &PolicyError>)> {
        self.policies.iter().filter_map(|(policy, answers)| {
            Some((policy, answers.asked(&member.node.uid)?.outcome.as_deref()))
        })
    }

    /// The nodes that a policy puts in a group, by name; none until it has answered for them all.
    /// A node that it cannot speak for stays in, or out, as `listed` has it.
    pub fn group(&self, policy: &str, group: &ObjectId, listed: &[String]) -> Option<Vec<String>> {
        let (_, answers) = self.policies.iter().find(|(name, _)| &**name == policy)?;
        let listed: HashSet<_> = listed.iter().map(String::as_str).collect();
        let is_in = |member: &&Member| match answers.groups_of(member) {
            Some(groups) => groups.iter().any(|(joined, _)| **joined == *group),
            None => listed.contains(&*member.node.name),
        };
        let names = self.nodes.all().filter(is_in).map(|member| member.node.name.to_string());
        answers.is_complete().then(|| names.collect())
    }
}

impl Plan {
    /// Adds what one active node contributes.
    fn count(&mut self, Member { node, is_selected, write, .. }: &Member) {
        self.visited += 1;
        let Some(write) = write else { return self.unreadable_nodes.push(node.clone()) };
        self.counts.differing += usize::from(!write.is_empty() || !write.held.is_empty());
        self.counts.held += usize::from(!write.held.is_empty());
        if *is_selected && !write.is_empty() {
            self.writes.push(write.clone());
        }
    }
}
