//! Plans for the whole fleet, and redoes only what has changed since the last plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::UnixTime;
use nodeward_model::brake::{Approvals, Brake};
use nodeward_model::daemon_set::DaemonSet;
use nodeward_model::fast::{HashMap, HashSet};
use nodeward_model::node::Node;
use nodeward_model::policy::{Policy, PolicyError};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Interner, Text};

use super::answers::{Answers, Asked, Round};
use super::dependents::Searches;
use super::draft::Said;
use super::flapping::Flapping;
use super::holds::{self, Context};
use super::problems::Problems;
use super::tracking::Tracked;
use super::{
    Change, Dependents, Draft, FeatureObject, Features, Hold, Key, Labels, Member, NFD, Options,
    Problem, Proposal, Write,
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
    /// By name.
    members: Vec<Member>,
    /// `nfd` first, and then by name.
    policies: Vec<(Text, Answers)>,
    searches: Searches,
    tracked: Interner<Tracked>,
}

/// Only its routine writes may be made before the brake is stored.
#[derive(Debug, Default)]
pub struct Plan {
    pub writes: Vec<Arc<Write>>,
    pub counts: Counts,
    pub holds: Vec<Hold>,
    pub problems: Vec<Problem>,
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

    pub fn plan(
        &mut self,
        view: &View,
        policies: BTreeMap<Text, Stance>,
        brake: &mut Brake,
        now: UnixTime,
    ) -> Plan {
        self.follow(view, now);
        let mut plan = self.ask(view, policies, now);
        let drafts = self.draft();
        // An observer writes nothing, so its changes stay wanted, and it would search without end.
        if self.is_enforcing {
            self.searches.expire(now);
        }

        let selected = self.members.iter().zip(&drafts).filter(|(member, _)| member.is_selected);
        let selected: Vec<_> = selected.filter_map(|(_, draft)| draft.as_deref()).collect();
        let is_awaited = |name| view.awaited.contains(name) || plan.unfinished.contains(name);
        let context = Context {
            view,
            searches: &self.searches,
            now,
            is_enforcing: self.is_enforcing,
            unheard: &plan.unheard,
            is_incomplete: plan.unheard.iter().any(is_awaited),
        };
        let mut verdict = holds::judge(&selected, brake, context);
        (plan.holds, plan.search) = (verdict.holds, verdict.search);
        plan.awaits_search = verdict.awaits_search;
        self.searches.forget_old_unless(|key| plan.holds.iter().any(|it| it.keys.contains(key)));

        let mut alarms = Vec::from_iter(brake.expires_at());
        for (member, draft) in self.members.iter_mut().zip(drafts) {
            alarms.extend(member.flapping.expire(now));
            let held = verdict.held.remove(&member.node.uid).unwrap_or_default();
            member.settle(draft, held, &self.options, now);
            plan.count(member);
        }
        plan.problems = self.problems();
        plan.is_missing_harmless = self.is_missing_harmless(view);
        alarms.extend(self.policies.iter().filter_map(|(_, answers)| answers.retry_at()));
        plan.again_at = alarms.into_iter().filter(|at| *at > now).min();
        plan
    }

    /// Takes the result of the search that a plan asked for.
    pub fn learn(&mut self, found: Dependents, now: UnixTime) {
        self.searches.add(found, now);
    }

    /// Takes note of a request of this write that has succeeded.
    pub fn wrote(&mut self, write: &Write, now: UnixTime) {
        let place = self.members.binary_search_by(|it| it.node.name.cmp(&write.node().name));
        if let (Ok(place), Some(part)) = (place, write.next_part()) {
            self.members[place].flapping.record(write.changes_in(part).map(|it| &it.key), now);
        }
    }

    /// A person has edited a rule or a policy. So frozen keys get another try, and a wide change
    /// gets a new search.
    pub fn note_edit(&mut self) {
        self.members.iter_mut().for_each(|member| member.flapping = Flapping::default());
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
        let writes = self.members.iter().filter(|it| it.is_selected).flat_map(|it| &it.write);
        !view.missing.is_empty()
            && self.policies.iter().all(has_answered)
            && !writes.flat_map(|write| write.changes()).any(follows_from_it)
    }

    pub(super) fn follow(&mut self, view: &View, now: UnixTime) {
        let mut objects: HashMap<&str, Vec<_>> = HashMap::default();
        for (node, object) in view.features.iter().filter_map(|o| Some((o.node.as_deref()?, o))) {
            objects.entry(node).or_default().push(object);
        }
        let earlier = self.members.drain(..).map(|member| (member.node.uid.clone(), member));
        let mut earlier: HashMap<_, _> = earlier.collect();
        self.members.extend(view.nodes.iter().map(|node| {
            let objects = objects.get(&*node.name).map_or(&[][..], Vec::as_slice);
            let features = Features::new(&node.name, objects, &self.options);
            let mut member = earlier.remove(&node.uid).unwrap_or_default();
            member.follow(node, features, &mut self.tracked, &self.options, now);
            member
        }));
    }

    /// Asks each policy. So far the plan names only those that are unfinished or unheard.
    fn ask(&mut self, view: &View, mut policies: BTreeMap<Text, Stance>, now: UnixTime) -> Plan {
        let mut earlier: BTreeMap<_, _> = self.policies.drain(..).collect();
        if !earlier.keys().eq(policies.keys()) {
            self.members.iter_mut().for_each(|member| member.write = None);
        }
        let round = Round { options: &self.options, is_explaining: self.is_explaining, now };
        let members = self.members.iter().filter(|member| member.node.unreadable.is_none());
        let mut plan = Plan::default();
        for (name, stance) in policies.remove_entry(NFD).into_iter().chain(policies) {
            let mut answers = earlier.remove(&name).unwrap_or_default();
            let is_off = matches!(stance, Stance::Off);
            match stance {
                Stance::Off => answers = Answers::default(),
                Stance::Waiting => {}
                Stance::Ready { mut policy, is_new, mut should_stop } => {
                    answers.follow(is_new, view.missing.get(&name));
                    if !answers.refresh(&mut *policy, members.clone(), &round, &mut should_stop) {
                        plan.unfinished.push(name.clone());
                    }
                }
            }
            plan.unheard.extend((!is_off && !answers.has_any()).then(|| name.clone()));
            self.policies.push((name, answers));
        }
        plan
    }

    /// One for each member.
    fn draft(&mut self) -> Vec<Option<Arc<Draft>>> {
        let drafts = self.members.iter_mut().map(|member| {
            let Member { node, tracked, drafted_from, write, .. } = member;
            let asked = || self.policies.iter().map(|(_, answers)| answers.asked(&node.uid));
            let address = |asked: Option<&Arc<Asked>>| asked.map(Arc::as_ptr);
            let is_same =
                asked().map(address).eq(drafted_from.iter().map(Option::as_ref).map(address));
            match write {
                _ if node.unreadable.is_some() => None,
                Some(write) if is_same && Arc::ptr_eq(write.node(), node) => {
                    Some(write.draft.clone())
                }
                _ => {
                    *drafted_from = asked().map(Option::<&_>::cloned).collect();
                    let said = self.policies.iter().zip(&*drafted_from);
                    let said =
                        said.map(|((policy, _), asked)| Said { policy, asked: asked.as_deref() });
                    Some(Draft::new(node, tracked, &said.collect::<Vec<_>>(), &self.options).into())
                }
            }
        });
        drafts.collect()
    }

    fn problems(&self) -> Vec<Problem> {
        let mut problems = Problems::default();
        for member @ Member { node, write, .. } in &self.members {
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

    /// By name, as of the last plan.
    pub fn members(&self) -> &[Member] {
        &self.members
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
        let is_in = |Member { node, features, .. }: &&Member| {
            let said = answers.asked(&node.uid).and_then(|asked| asked.outcome.as_ref().ok());
            match said.filter(|_| !features.is_unreadable()) {
                Some(said) => said.groups.iter().any(|(joined, _)| **joined == *group),
                None => listed.contains(&*node.name),
            }
        };
        let names = self.members.iter().filter(is_in).map(|member| member.node.name.to_string());
        answers.is_complete().then(|| names.collect())
    }
}

impl Plan {
    fn count(&mut self, Member { is_selected, write, features, .. }: &Member) {
        self.counts.without_features += usize::from(!features.has_own());
        self.counts.total += 1;
        self.counts.selected += usize::from(*is_selected);
        let Some(write) = write else { return };
        self.counts.differing += usize::from(!write.is_empty() || !write.held.is_empty());
        self.counts.held += usize::from(!write.held.is_empty());
        if *is_selected && !write.is_empty() {
            self.writes.push(write.clone());
        }
    }
}
