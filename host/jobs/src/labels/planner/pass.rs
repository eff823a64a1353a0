//! Makes the plan of one pass, either from every node or from the nodes that can affect it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::brake::{Approvals, Brake};
use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::fast::HashSet;
use nodeward_model::list::List;
use nodeward_model::node::Node;
use nodeward_model::policy::{Policy, PolicyError};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::Text;

use super::answers::{AnswerCache, CallContext};
use super::dependents::SearchResults;
use super::flapping::FlapDetector;
use super::holds::{self, HoldContext};
use super::node_index::NodeIndex;
use super::problems::Problems;
use super::{
    Change, Dependents, FeatureObject, Hold, Key, Labels, NFD, NodeEntry, Options, Problem,
    Proposal, Write,
};

/// The objects that one pass plans from. Every list is complete.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// The Nodes, sorted by name.
    pub nodes: List<Node>,
    /// The NodeFeatures, sorted by `namespace/name`.
    pub features: List<FeatureObject>,
    pub daemon_sets: List<DaemonSet>,
    pub approvals: Approvals,
    /// For each policy that lost some of its input when a CRD was deleted, a description of what is
    /// missing. The answers of such a policy are partial.
    pub missing: BTreeMap<Text, Text>,
    /// The policies that are loading. An approval that matches no hold is kept until they answer.
    pub loading: BTreeSet<Text>,
    /// The policy of each hold that an earlier leader reported, by digest. An approval of that
    /// digest is kept until the policy answers.
    pub earlier_holds: BTreeMap<String, Text>,
}

/// Whether a policy can be asked in this pass. A policy that is not listed at all has been deleted,
/// and the removal of its keys is held.
pub enum PolicyAvailability<'a> {
    /// The policy is turned off, so its keys are left as they are.
    Off,
    /// The policy cannot be asked now, so its last answers stay in use.
    Waiting,
    /// The policy is loaded, and can be asked.
    Ready {
        policy: Box<dyn Policy<Labels> + 'a>,
        /// Whether the policy, or an object that it reads, has changed since the last plan.
        is_new: bool,
        /// Returns true once the policy has used its time for this pass, so that a slow policy
        /// delays no other.
        should_stop: Box<dyn FnMut() -> bool + 'a>,
    },
}

/// Plans the keys of all nodes. It keeps answers and indexes from one pass to the next.
#[derive(Debug, Default)]
pub struct LabelPlanner {
    options: Arc<Options>,
    is_enforcing: bool,
    is_explaining: bool,
    nodes: NodeIndex,
    /// Each policy's answers, in order of precedence: `nfd` first, and then by name.
    policies: Vec<(Text, AnswerCache)>,
    searches: SearchResults,
}

/// The result of one pass. Only its routine writes may be made before the brake is stored.
#[derive(Debug, Default)]
pub struct Plan {
    /// The writes to the selected nodes, sorted by name.
    pub writes: Vec<Arc<Write>>,
    pub counts: Counts,
    pub holds: Vec<Hold>,
    pub problems: Vec<Problem>,
    /// The Nodes that cannot be read, sorted by name.
    pub unreadable_nodes: Vec<Arc<Node>>,
    /// The NodeFeatures that cannot be read or that name no node, sorted by namespace and name.
    pub unusable_features: Vec<Arc<FeatureObject>>,
    /// Whether [`LabelPlanner::group`] may answer differently than it did after the last plan.
    pub have_groups_changed: bool,
    /// The number of nodes that the pass visited, which is a measure of its cost.
    pub visited: usize,
    /// The keys whose dependents should be looked for, and then given to [`LabelPlanner::record_search`].
    pub search: BTreeSet<Key>,
    /// Whether some wide changes wait for that search, and so are in no hold yet.
    pub awaits_search: bool,
    /// Whether the missing objects would change nothing, so that the brake need not wait for them.
    pub is_missing_harmless: bool,
    /// The policies that ran out of time. If there are any, the caller should plan again at once.
    pub unfinished: Vec<Text>,
    /// The policies that have not answered since the planner was created.
    pub unanswered: BTreeSet<Text>,
    /// When the plan may change although no object has.
    pub again_at: Option<UnixTime>,
}

/// The numbers of nodes that the status shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub total: usize,
    /// The nodes that match `--node-selector`.
    pub selected: usize,
    /// The nodes that differ from what the policies want, including those that are held or not
    /// selected.
    pub differing: usize,
    /// The nodes with at least one change that is held.
    pub held: usize,
    /// The nodes that have no NodeFeature of their own.
    pub without_features: usize,
}

impl LabelPlanner {
    pub fn new(options: Arc<Options>, is_enforcing: bool) -> Self {
        Self { options, is_enforcing, ..Self::default() }
    }

    /// Makes the planner ask policies for their reasons too.
    pub fn explaining(self) -> Self {
        Self { is_explaining: true, ..self }
    }

    /// Plans from every node and every NodeFeature. Policies are still asked only about the nodes
    /// whose inputs have changed.
    pub fn plan(
        &mut self,
        view: &View,
        policies: BTreeMap<Text, PolicyAvailability>,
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
        policies: BTreeMap<Text, PolicyAvailability>,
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
        gone: &[NodeEntry],
        policies: BTreeMap<Text, PolicyAvailability>,
        brake: &mut Brake,
        now: UnixTime,
    ) -> Plan {
        let mut plan = Plan {
            counts: self.nodes.totals(),
            unusable_features: self.nodes.features.unusable.values().cloned().collect(),
            ..Plan::default()
        };
        for entry in gone {
            self.policies.iter_mut().for_each(|(_, answers)| answers.forget(&entry.node.uid));
            plan.have_groups_changed |= !entry.groups.is_empty();
        }
        self.ask(view, policies, now, &mut plan);
        self.nodes.for_each_active(|entry| {
            entry.update_diff(&self.policies, &self.options);
            plan.have_groups_changed |= entry.update_groups(&self.policies);
        });
        // An observer writes nothing, so its changes stay wanted, and it would search without end.
        if self.is_enforcing {
            self.searches.expire(now);
        }

        let active = self.nodes.active().into_iter();
        let diffs: Vec<_> = active.filter_map(NodeEntry::selected_diff).collect();
        let is_awaited = |name| view.loading.contains(name) || plan.unfinished.contains(name);
        let context = HoldContext {
            view,
            nodes: &self.nodes,
            searches: &self.searches,
            now,
            is_enforcing: self.is_enforcing,
            unanswered: &plan.unanswered,
            is_incomplete: plan.unanswered.iter().any(is_awaited),
        };
        let mut decision = holds::decide_holds(&diffs, brake, context);
        (plan.holds, plan.search) = (decision.holds, decision.search);
        plan.awaits_search = decision.awaits_search;
        self.searches.forget_old_unless(|key| plan.holds.iter().any(|it| it.keys.contains(key)));

        let mut deadlines = Vec::from_iter(brake.expires_at());
        self.nodes.for_each_active(|entry| {
            deadlines.extend(entry.flapping.expire(now));
            let held = decision.held.remove(&entry.node.uid).unwrap_or_default();
            entry.update_write(held, &self.options, now);
            plan.count(entry);
            let answers = self.policies.iter().filter_map(|(_, it)| it.answer(&entry.node.uid));
            deadlines.extend(answers.filter_map(|answer| answer.retry_at));
        });
        plan.problems = self.problems();
        plan.is_missing_harmless = self.is_missing_harmless(view);
        self.nodes.retain_active(|entry| !entry.is_idle());
        plan.again_at = deadlines.into_iter().filter(|at| *at > now).min();
        plan
    }

    /// Records the result of the search that a plan asked for.
    pub fn record_search(&mut self, found: Dependents, now: UnixTime) {
        self.searches.add(found, now);
    }

    /// Records that a request of this write has succeeded, so that a flapping key is noticed.
    pub fn record_write(&mut self, write: &Write, now: UnixTime) {
        if let Some(endpoint) = write.next_endpoint()
            && let Some(entry) = self.nodes.activate(&write.node().name)
        {
            entry.flapping.record(write.changes_in(endpoint).map(|it| &it.key), now);
        }
    }

    /// Records that a person has edited a rule or a policy. Frozen keys then get another try, and a
    /// wide change gets a new search.
    pub fn record_edit(&mut self) {
        self.nodes.activate_all();
        self.nodes.for_each_active(|entry| entry.flapping = FlapDetector::default());
        self.searches.expire(UnixTime::MAX);
    }

    /// Whether each policy whose input is missing has answered without it, and no key would change
    /// as a result.
    fn is_missing_harmless(&self, view: &View) -> bool {
        let has_answered = |(name, answers): &(Text, AnswerCache)| {
            view.missing.get(name).is_none_or(|missing| answers.has_answered_without(missing))
        };
        let follows_from_it = |(change, _): (&Change, bool)| {
            change.partial_reason.is_some()
                && change.partial_reason.as_ref() == view.missing.get(&change.policy)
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
        mut policies: BTreeMap<Text, PolicyAvailability>,
        now: UnixTime,
        plan: &mut Plan,
    ) {
        let mut earlier: BTreeMap<_, _> = self.policies.drain(..).collect();
        let mut affects_all = !earlier.keys().eq(policies.keys());
        if affects_all {
            self.nodes.activate_all();
            self.nodes.for_each_active(|entry| entry.diff = None);
        }
        let mut ready = Vec::new();
        for (name, availability) in policies.remove_entry(NFD).into_iter().chain(policies) {
            let mut answers = earlier.remove(&name).unwrap_or_default();
            match availability {
                PolicyAvailability::Off => affects_all |= std::mem::take(&mut answers).has_any(),
                PolicyAvailability::Waiting => {
                    answers.is_up_to_date = false;
                    if !answers.has_any() {
                        plan.unanswered.insert(name.clone());
                    }
                }
                PolicyAvailability::Ready { policy, is_new, should_stop } => {
                    answers.update_version(is_new, view.missing.get(&name));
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

        let call = CallContext { options: &self.options, is_explaining: self.is_explaining, now };
        let active = self.nodes.active();
        for (index, mut policy, mut should_stop) in ready {
            let (name, answers) = &mut self.policies[index];
            answers.is_up_to_date = answers.refresh(&mut *policy, &active, &call, &mut should_stop);
            if !answers.is_up_to_date {
                plan.unfinished.push(name.clone());
            }
            if !answers.has_any() {
                plan.unanswered.insert(name.clone());
            }
        }
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems = Problems::default();
        for entry @ NodeEntry { node, write, .. } in self.nodes.active() {
            for (policy, answer) in self.answers(entry) {
                match answer {
                    Ok(proposal) => {
                        proposal.warnings.iter().for_each(|w| problems.warn(node, policy, w))
                    }
                    Err(error) => problems.fail(node, error),
                }
            }
            for (policy, clash) in write.iter().flat_map(|write| &write.diff.clashes) {
                problems.warn(node, policy, clash);
            }
            entry.flapping.frozen().for_each(|key| problems.freeze(node, key));
        }
        problems.into_list()
    }

    /// Returns every node's entry as of the last plan, sorted by name.
    pub fn entries(&self) -> impl Iterator<Item = &NodeEntry> {
        self.nodes.all()
    }

    /// Returns the answer or the error of each policy that has been asked about a node.
    pub fn answers(
        &self,
        entry: &NodeEntry,
    ) -> impl Iterator<Item = (&Text, Result<&Proposal, &PolicyError>)> {
        self.policies.iter().filter_map(|(policy, answers)| {
            Some((policy, answers.answer(&entry.node.uid)?.outcome.as_deref()))
        })
    }

    /// Returns the sorted names of the nodes that a policy puts in a group, or None until it has
    /// answered for every node. A node for which it has no usable answer is included if `listed`
    /// has it.
    pub fn group(&self, policy: &str, group: &ObjectId, listed: &[String]) -> Option<Vec<String>> {
        let (_, answers) = self.policies.iter().find(|(name, _)| &**name == policy)?;
        let listed: HashSet<_> = listed.iter().map(String::as_str).collect();
        let is_in = |entry: &&NodeEntry| match answers.groups_of(entry) {
            Some(groups) => groups.iter().any(|(joined, _)| **joined == *group),
            None => listed.contains(&*entry.node.name),
        };
        let names = self.nodes.all().filter(is_in).map(|entry| entry.node.name.to_string());
        answers.is_complete().then(|| names.collect())
    }
}

impl Plan {
    /// Adds what one active node contributes.
    fn count(&mut self, NodeEntry { node, is_selected, write, .. }: &NodeEntry) {
        self.visited += 1;
        let Some(write) = write else { return self.unreadable_nodes.push(node.clone()) };
        self.counts.differing += usize::from(!write.is_empty() || !write.held.is_empty());
        self.counts.held += usize::from(!write.held.is_empty());
        if *is_selected && !write.is_empty() {
            self.writes.push(write.clone());
        }
    }
}
