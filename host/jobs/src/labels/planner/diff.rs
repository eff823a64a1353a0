//! How one node differs from what its policies want, and which policy owns each key.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::answers::{CachedAnswer, Trigger};
use super::tracking::TrackedKeys;
use super::{Item, Key, Kind, NFD, Options, Proposal, Source, Warning};

/// The changes that one node needs, before the brake has held any.
#[derive(Debug)]
pub(super) struct NodeDiff {
    pub node: Arc<Node>,
    /// The changes, sorted by key.
    pub changes: Vec<Change>,
    /// A warning for each key that a policy wanted and did not get, with that policy's name.
    pub clashes: Vec<(Text, Warning)>,
    /// Each policy whose tracking annotations this job maintains on the node, with its answer.
    pub contributors: Vec<(Text, Arc<Proposal>)>,
    /// The keys that a policy wanted and did not get, each with the policy's index in `contributors`.
    pub lost: BTreeSet<(usize, Key)>,
}

/// A change to one key of one node. A value of None means that the key is absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Key,
    pub from: Option<Text>,
    pub to: Option<Text>,
    pub policy: Text,
    /// The policy that had the key. The change depends on its answer too.
    pub(super) owner: Option<Text>,
    /// Where the old value and the new one come from, as far as that is known.
    sources: [Option<Arc<Source>>; 2],
    /// Why the answer behind the change is partial, if it is.
    pub(super) partial_reason: Option<Text>,
    /// Whether the change puts back a tracked key that someone has removed.
    pub(super) is_repair: bool,
    /// Whether the change is a repair, or gives a node its first keys from this policy.
    pub(super) is_routine: bool,
    pub(super) trigger: Trigger,
}

impl Change {
    pub fn action(&self) -> &'static str {
        match (&self.from, &self.to) {
            (None, _) => "Add",
            (_, None) => "Remove",
            _ => "Change",
        }
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().flatten().map(|source| &**source)
    }

    /// Returns the policy as the change's source if it cites no rule, since its changes are then
    /// held together. Keys of `nfd` that come from no rule come from each node's own features, so
    /// they are held singly.
    pub(super) fn whole_policy(&self) -> Option<Text> {
        let has_rule = self.sources().any(|source| source.object.is_some());
        (!has_rule && &*self.policy != NFD).then(|| format!("policy {}", self.policy).into())
    }

    pub(super) fn source_names(&self) -> impl Iterator<Item = Text> {
        self.sources().map(|source| source.name.clone()).chain(self.whole_policy())
    }
}

/// One policy's answer for one node.
pub(super) struct PolicyAnswer<'a> {
    pub policy: &'a Text,
    /// The answer, or None if the policy is off or has not answered yet.
    pub answer: Option<&'a CachedAnswer>,
}

/// A policy that takes part in a node's diff, because it has answered or has been deleted.
struct Contributor<'a> {
    policy: Text,
    proposal: Arc<Proposal>,
    answer: Option<&'a CachedAnswer>,
}

impl NodeDiff {
    /// Compares a node with its answers. `answers` has every policy that exists, in order of
    /// precedence.
    pub fn new(
        node: &Arc<Node>,
        tracked: &TrackedKeys,
        answers: &[PolicyAnswer],
        options: &Options,
    ) -> Self {
        let contributors = contributors(answers, tracked);

        // Lists and items are sorted already, so this only merges them. The sort is stable, which
        // keeps the items for one key in order of precedence.
        let mut mentions = Vec::new();
        for (index, Contributor { policy, proposal, .. }) in contributors.iter().enumerate() {
            mentions.extend(tracked.get(policy).into_iter().flatten().map(|key| (key, None)));
            mentions.extend(proposal.items_by_key().map(|item| (&item.key, Some((index, item)))));
        }
        mentions.sort_by_key(|(key, _)| *key);

        let mut diff = Self {
            node: node.clone(),
            changes: Vec::new(),
            clashes: Vec::new(),
            contributors: contributors
                .iter()
                .map(|s| (s.policy.clone(), s.proposal.clone()))
                .collect(),
            lost: BTreeSet::new(),
        };
        for of_one_key in mentions.chunk_by(|(a, _), (b, _)| a == b) {
            let candidates: Vec<_> =
                of_one_key.iter().filter_map(|(_, candidate)| *candidate).collect();
            diff.resolve_key(of_one_key[0].0, &candidates, &contributors, tracked, options);
        }
        diff.changes.shrink_to_fit();
        diff
    }

    /// Returns the node with every change to its labels made, held or not.
    pub fn relabelled(&self) -> Node {
        let changes = || self.changes.iter().filter(|change| change.key.kind == Kind::Label);
        let kept = self.node.labels.without(|name| changes().any(|it| *it.key.name == *name));
        let set = changes().filter_map(|it| Some((&*it.key.name, it.to.as_deref()?)));
        Node { labels: kept.iter().chain(set).collect(), ..Node::clone(&self.node) }
    }

    pub fn has_answer_of(&self, policy: &Text) -> bool {
        self.contributors.iter().any(|(contributor, _)| contributor == policy)
    }

    /// Whether the node has this label, and the policy cannot say that it should keep it.
    pub fn is_unsure_of(&self, key: &Key, policy: &Text) -> bool {
        let is_partial = || {
            self.changes.iter().any(|change| change.key == *key && change.partial_reason.is_some())
        };
        !key.kind.is_taint()
            && key.value_on(&self.node).is_some()
            && (!self.has_answer_of(policy) || is_partial())
    }

    /// Decides which policy gets one key, and records the change if the node differs. `candidates` has
    /// the items that set the key, each with its policy's index.
    fn resolve_key(
        &mut self,
        key: &Key,
        candidates: &[(usize, &Item)],
        contributors: &[Contributor],
        tracked: &TrackedKeys,
        options: &Options,
    ) {
        let from = key.value_on(&self.node).cloned();
        let contributor =
            |policy: &Text| contributors.iter().find(|contributor| contributor.policy == *policy);
        // If two tracking lists have the key, its owner is the policy whose list this pass leaves
        // alone.
        let owners =
            tracked.iter().filter(|(_, keys)| keys.contains(key)).map(|(policy, _)| policy);
        let owner = owners.min_by_key(|policy| contributor(policy).is_some());
        let owning = owner.and_then(contributor);

        // The owner keeps a key for as long as it wants it, or cannot say.
        let kept = candidates.iter().find(|(index, _)| Some(&contributors[*index].policy) == owner);
        let former_source = owning.and_then(|owning| owning.answer?.former_source(key));
        let is_partial = |owning: &Contributor| {
            kept.is_none()
                && owning.answer.is_some()
                && owning.proposal.partial_reason(key, None, former_source).is_some()
        };
        let is_unavailable = match owner {
            Some(_) => owning.is_none_or(|owning| from.is_some() && is_partial(owning)),
            None => options.keep_foreign && from.is_some(),
        };
        let won = kept.or(candidates.first()).filter(|_| !is_unavailable);
        let winner = won.map(|(index, _)| &contributors[*index]);
        for candidate in candidates.iter().filter(|candidate| Some(*candidate) != won) {
            self.record_clash(*candidate, winner.map(|winner| &winner.policy).or(owner));
        }

        let item = won.map(|(_, item)| *item);
        let to = item.map(|item| item.value.clone());
        let is_same = match (&from, &to) {
            (Some(from), Some(to)) => key.kind.is_same(from, to),
            (from, to) => from == to,
        };
        let Some(actor) = winner.or(owning).filter(|_| !is_same) else { return };

        let partial_reason_of = |contributor: &Contributor| {
            let is =
                |other: Option<&Contributor>| other.is_some_and(|o| o.policy == contributor.policy);
            let former_source = former_source.filter(|_| is(owning));
            contributor.proposal.partial_reason(key, item.filter(|_| is(winner)), former_source)
        };
        let is_repair = from.is_none() && owner.is_some();
        let is_harmless = from.is_none() && (is_repair || !key.kind.is_taint());
        let partial_reason = [owning, winner]
            .into_iter()
            .flatten()
            .filter(|_| !is_harmless)
            .find_map(partial_reason_of);
        // A flag that is left out must not take every taint off the fleet.
        let lacks_flag = key.kind.is_taint() && !options.enable_taints;
        let partial_reason =
            partial_reason.or_else(|| lacks_flag.then(|| "--enable-taints is not set".into()));

        self.changes.push(Change {
            key: key.clone(),
            is_repair,
            trigger: actor.answer.map(|answer| answer.trigger).unwrap_or_default(),
            is_routine: is_repair || (from.is_none() && !tracked.contains_key(&actor.policy)),
            from,
            to,
            policy: actor.policy.clone(),
            owner: owner.cloned(),
            sources: [former_source.cloned().flatten(), item.and_then(|item| item.source.clone())],
            partial_reason: partial_reason.map(Into::into),
        });
    }

    /// Records that a policy does not get a key, because `to` owns it or it was there already.
    fn record_clash(&mut self, (index, item): (usize, &Item), to: Option<&Text>) {
        let Item { key, source, .. } = item;
        let message = match to {
            Some(other) => format!("{key} is not set, because it belongs to policy {other}"),
            None => format!("{key} is not set: it is there already, and allowOverwrite is false"),
        };
        let (source, reason) = (source.clone(), "KeyClash".into());
        let warning = Warning { source, reason, message: message.into() };
        self.clashes.push((self.contributors[index].0.clone(), warning));
        self.lost.insert((index, key.clone()));
    }
}

/// Returns the policies that have answered, and then those that have keys on the node but were
/// deleted.
fn contributors<'a>(answers: &[PolicyAnswer<'a>], tracked: &TrackedKeys) -> Vec<Contributor<'a>> {
    let answered = answers.iter().filter_map(|&PolicyAnswer { policy, answer }| {
        let proposal = answer?.outcome.as_ref().ok()?.clone();
        Some(Contributor { policy: policy.clone(), proposal, answer })
    });
    let exists = |name: &Text| &**name == NFD || answers.iter().any(|it| it.policy == name);
    let gone = tracked.keys().filter(|name| !exists(name)).map(|policy| Contributor {
        policy: policy.clone(),
        proposal: Proposal::unsure("its ConfigMap is gone".into()).into(),
        answer: None,
    });
    answered.chain(gone).collect()
}
