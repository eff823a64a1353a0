//! Plans for the whole fleet, and redoes only what has changed since the last plan.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::answers::{Answers, Asked, Round};
use super::brake::Brake;
use super::draft::Said;
use super::holds::{Holder, Moment};
use super::problems::Problems;
use super::tracking::Tracked;
use super::{
    Approvals, Draft, Engaged, FeatureObject, Features, Hold, Key, Labels, NFD, Options, Problem,
    Proposal, Recent, Request, Selected, Write, tracking,
};
use crate::UnixTime;
use crate::fast::{HashMap, HashSet};
use crate::node::Node;
use crate::policy::{Policy, PolicyError};
use crate::reads::ObjectId;
use crate::text::{Interner, Text};

/// The cluster, from complete lists.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// By name.
    pub nodes: Vec<Arc<Node>>,
    pub features: Vec<Arc<FeatureObject>>,
    pub selected: Selected,
    pub approvals: Approvals,
    /// The policy of each hold that the status shows, by digest.
    pub shown: BTreeMap<String, Text>,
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
    holder: Holder,
    tracked: Interner<Tracked>,
}

#[derive(Debug)]
pub struct Member {
    pub node: Arc<Node>,
    pub features: Arc<Features>,
    /// Whether `--node-selector` lets it be written.
    pub is_selected: bool,
    tracked: Arc<Tracked>,
    pub(super) untracked: Arc<Node>,
    /// The answers that `write` was drafted from, in the order of the policies.
    drafted_from: Vec<Option<Arc<Asked>>>,
    /// None for a Node that cannot be read.
    pub write: Option<Arc<Write>>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub writes: Vec<Arc<Write>>,
    pub counts: Counts,
    pub holds: Vec<Hold>,
    pub problems: Vec<Problem>,
    pub recent: Vec<Recent>,
    /// Approvals that should now be removed.
    pub spent: Vec<String>,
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

    /// Takes up the brake where an earlier leader left it.
    pub fn resuming(mut self, engaged: BTreeMap<Key, Engaged>, recent: Vec<Recent>) -> Self {
        self.holder.brake = Brake::resume(engaged, recent);
        self
    }

    pub fn plan(&mut self, view: &View, policies: BTreeMap<Text, Stance>, now: UnixTime) -> Plan {
        self.follow(view);
        let mut plan = self.ask(policies, now);
        let drafts = self.draft();

        let selected = self.members.iter().zip(&drafts).filter(|(member, _)| member.is_selected);
        let selected: Vec<_> = selected.filter_map(|(_, draft)| draft.as_deref()).collect();
        let moment = Moment { now, is_enforcing: self.is_enforcing, unheard: &plan.unheard };
        let mut verdict = self.holder.judge(&selected, view, moment);

        plan.holds = verdict.holds;
        for (member, draft) in self.members.iter_mut().zip(drafts) {
            let held = verdict.held.remove(&member.node.uid).unwrap_or_default();
            member.settle(draft, held, &self.options);
            plan.count(member);
        }
        (plan.problems, plan.recent) = (self.problems(), self.holder.brake.recent());
        plan.spent = self.holder.spent();
        let retries = self.policies.iter().filter_map(|(_, answers)| answers.retry_at());
        plan.again_at =
            retries.chain(plan.recent.iter().map(Recent::ends_at)).filter(|at| *at > now).min();
        plan
    }

    pub(super) fn follow(&mut self, view: &View) {
        let mut objects: HashMap<&str, Vec<_>> = HashMap::default();
        for (node, object) in view.features.iter().filter_map(|o| Some((o.node.as_deref()?, o))) {
            objects.entry(node).or_default().push(object);
        }
        let earlier = self.members.drain(..).map(|member| (member.node.uid.clone(), member));
        let mut earlier: HashMap<_, _> = earlier.collect();
        self.members.extend(view.nodes.iter().map(|node| {
            let objects = objects.get(&*node.name).map_or(&[][..], Vec::as_slice);
            let features = Features::new(&node.name, objects, &self.options);
            Member::new(node, features, earlier.remove(&node.uid), &mut self.tracked, &self.options)
        }));
    }

    /// Asks each policy. So far the plan names only those that are unfinished or unheard.
    fn ask(&mut self, mut policies: BTreeMap<Text, Stance>, now: UnixTime) -> Plan {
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
                    if is_new {
                        answers.expire();
                    }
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

impl Member {
    /// Keeps whatever has not changed, since answers are matched to their inputs by address.
    fn new(
        node: &Arc<Node>,
        features: Features,
        earlier: Option<Self>,
        shared: &mut Interner<Tracked>,
        options: &Options,
    ) -> Self {
        let mut member = earlier.unwrap_or_else(|| Self {
            node: Arc::default(),
            features: Arc::default(),
            is_selected: false,
            tracked: Arc::default(),
            untracked: Arc::default(),
            drafted_from: Vec::new(),
            write: None,
        });
        if *member.features != features {
            member.features = features.into();
        }
        if !Arc::ptr_eq(&member.node, node) {
            member.tracked = shared.adopt(tracking::read(node, options));
            let untracked = tracking::untracked(node, &member.tracked, options);
            if *member.untracked != untracked {
                member.untracked = untracked.into();
            }
            member.is_selected = options.node_selector.matches(&node.labels);
            member.node = node.clone();
        }
        member
    }

    pub(super) fn request(&self, is_explaining: bool) -> Request {
        Request { node: self.untracked.clone(), features: self.features.clone(), is_explaining }
    }

    fn settle(&mut self, draft: Option<Arc<Draft>>, held: BTreeSet<usize>, options: &Options) {
        self.write = draft.map(|draft| {
            let same =
                self.write.take().filter(|old| Arc::ptr_eq(&old.draft, &draft) && old.held == held);
            same.unwrap_or_else(|| Write::new(draft, held, options).into())
        });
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
