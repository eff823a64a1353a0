//! How one node differs from what its policies want, and whose each key is.

use std::collections::BTreeSet;
use std::sync::Arc;

use nodeward_model::node::Node;
use nodeward_model::text::Text;

use super::answers::{Asked, Occasion};
use super::tracking::Tracked;
use super::{Item, Key, Kind, NFD, Options, Proposal, Source, Warning};

#[derive(Debug)]
pub(super) struct Draft {
    pub node: Arc<Node>,
    /// By key.
    pub changes: Vec<Change>,
    /// Keys that a policy wanted and did not get, by that policy's name.
    pub clashes: Vec<(Text, Warning)>,
    /// Each policy whose tracking lists we keep, with its answer.
    pub speakers: Vec<(Text, Arc<Proposal>)>,
    /// Keys that a speaker wanted and did not get, by its place in `speakers`.
    pub lost: BTreeSet<(usize, Key)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Key,
    pub from: Option<Text>,
    pub to: Option<Text>,
    pub policy: Text,
    /// Where the old value and the new one come from, as far as that is known.
    sources: [Option<Arc<Source>>; 2],
    /// Why the answer behind it is partial.
    pub(super) doubt: Option<Text>,
    /// It puts back a key of ours that someone has removed.
    pub(super) is_repair: bool,
    /// It is a repair, or it gives a node its first keys from this policy.
    pub(super) is_routine: bool,
    pub(super) occasion: Occasion,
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

    /// The policy, if it cites no rule and so moves as a whole. Keys of `nfd` that come from no
    /// rule come from each node's own features, and so move alone.
    pub(super) fn whole_policy(&self) -> Option<Text> {
        let has_rule = self.sources().any(|source| source.object.is_some());
        (!has_rule && &*self.policy != NFD).then(|| format!("policy {}", self.policy).into())
    }

    pub(super) fn source_names(&self) -> impl Iterator<Item = Text> {
        self.sources().map(|source| source.name.clone()).chain(self.whole_policy())
    }
}

/// What one policy has to say about one node.
pub(super) struct Said<'a> {
    pub policy: &'a Text,
    /// None if it is off, or has not answered yet.
    pub asked: Option<&'a Asked>,
}

struct Speaker<'a> {
    policy: Text,
    proposal: Arc<Proposal>,
    asked: Option<&'a Asked>,
}

impl Draft {
    /// `said` has every policy that exists, in order of precedence.
    pub fn new(node: &Arc<Node>, tracked: &Tracked, said: &[Said], options: &Options) -> Self {
        let speakers = speakers(said, tracked);

        // Lists and items are sorted already, so this only merges them. The sort is stable, which
        // keeps the wishes for one key in order of precedence.
        let mut mentions = Vec::new();
        for (place, Speaker { policy, proposal, .. }) in speakers.iter().enumerate() {
            mentions.extend(tracked.get(policy).into_iter().flatten().map(|key| (key, None)));
            mentions.extend(proposal.items_by_key().map(|item| (&item.key, Some((place, item)))));
        }
        mentions.sort_by_key(|(key, _)| *key);

        let mut draft = Self {
            node: node.clone(),
            changes: Vec::new(),
            clashes: Vec::new(),
            speakers: speakers.iter().map(|s| (s.policy.clone(), s.proposal.clone())).collect(),
            lost: BTreeSet::new(),
        };
        for of_one_key in mentions.chunk_by(|(a, _), (b, _)| a == b) {
            let wishes: Vec<_> = of_one_key.iter().filter_map(|(_, wish)| *wish).collect();
            draft.settle(of_one_key[0].0, &wishes, &speakers, tracked, options);
        }
        draft.changes.shrink_to_fit();
        draft
    }

    /// The node with every change to its labels made, held or not.
    pub fn relabelled(&self) -> Node {
        let changes = || self.changes.iter().filter(|change| change.key.kind == Kind::Label);
        let kept = self.node.labels.without(|name| changes().any(|it| *it.key.name == *name));
        let set = changes().filter_map(|it| Some((&*it.key.name, it.to.as_deref()?)));
        Node { labels: kept.iter().chain(set).collect(), ..Node::clone(&self.node) }
    }

    pub fn has_answer_of(&self, policy: &Text) -> bool {
        self.speakers.iter().any(|(speaker, _)| speaker == policy)
    }

    /// Whether the node has this label, and the policy cannot say that it should keep it.
    pub fn is_unsure_of(&self, key: &Key, policy: &Text) -> bool {
        let is_doubted =
            || self.changes.iter().any(|change| change.key == *key && change.doubt.is_some());
        !key.kind.is_taint()
            && key.value_on(&self.node).is_some()
            && (!self.has_answer_of(policy) || is_doubted())
    }

    fn settle(
        &mut self,
        key: &Key,
        wishes: &[(usize, &Item)],
        speakers: &[Speaker],
        tracked: &Tracked,
        options: &Options,
    ) {
        let from = key.value_on(&self.node).cloned();
        let speaker = |policy: &Text| speakers.iter().find(|speaker| speaker.policy == *policy);
        // Should two lists have the key, it is left to one that we do not keep.
        let owners =
            tracked.iter().filter(|(_, keys)| keys.contains(key)).map(|(policy, _)| policy);
        let owner = owners.min_by_key(|policy| speaker(policy).is_some());
        let owning = owner.and_then(speaker);

        // The owner keeps a key for as long as it wants it, or cannot say.
        let kept = wishes.iter().find(|(place, _)| Some(&speakers[*place].policy) == owner);
        let holder = owning.and_then(|owning| owning.asked?.holder(key));
        let is_in_doubt = |owning: &Speaker| {
            kept.is_none()
                && owning.asked.is_some()
                && owning.proposal.doubt(key, None, holder).is_some()
        };
        let is_out_of_reach = match owner {
            Some(_) => owning.is_none_or(|owning| from.is_some() && is_in_doubt(owning)),
            None => options.keep_foreign && from.is_some(),
        };
        let won = kept.or(wishes.first()).filter(|_| !is_out_of_reach);
        let winner = won.map(|(place, _)| &speakers[*place]);
        for wish in wishes.iter().filter(|wish| Some(*wish) != won) {
            self.lose(*wish, winner.map(|winner| &winner.policy).or(owner));
        }

        let item = won.map(|(_, item)| *item);
        let to = item.map(|item| item.value.clone());
        let is_same = match (&from, &to) {
            (Some(from), Some(to)) => key.kind.is_same(from, to),
            (from, to) => from == to,
        };
        let Some(actor) = winner.or(owning).filter(|_| !is_same) else { return };

        let doubt_of = |speaker: &Speaker| {
            let is = |other: Option<&Speaker>| other.is_some_and(|o| o.policy == speaker.policy);
            let holder = holder.filter(|_| is(owning));
            speaker.proposal.doubt(key, item.filter(|_| is(winner)), holder)
        };
        let is_repair = from.is_none() && owner.is_some();
        let is_harmless = from.is_none() && (is_repair || !key.kind.is_taint());
        let doubt =
            [owning, winner].into_iter().flatten().filter(|_| !is_harmless).find_map(doubt_of);
        // A flag that is left out must not take every taint off the fleet.
        let lacks_flag = key.kind.is_taint() && !options.enable_taints;
        let doubt = doubt.or_else(|| lacks_flag.then(|| "--enable-taints is not set".into()));

        self.changes.push(Change {
            key: key.clone(),
            is_repair,
            occasion: actor.asked.map(|asked| asked.occasion).unwrap_or_default(),
            is_routine: is_repair || (from.is_none() && !tracked.contains_key(&actor.policy)),
            from,
            to,
            policy: actor.policy.clone(),
            sources: [holder.cloned().flatten(), item.and_then(|item| item.source.clone())],
            doubt: doubt.map(Into::into),
        });
    }

    fn lose(&mut self, (place, item): (usize, &Item), to: Option<&Text>) {
        let Item { key, source, .. } = item;
        let message = match to {
            Some(other) => format!("{key} is not set, because it belongs to policy {other}"),
            None => format!("{key} is not set: it is there already, and allowOverwrite is false"),
        };
        let (source, reason) = (source.clone(), "KeyClash".into());
        let warning = Warning { source, reason, message: message.into() };
        self.clashes.push((self.speakers[place].0.clone(), warning));
        self.lost.insert((place, key.clone()));
    }
}

/// Those that answered, and then those that have keys on the node but exist no more.
fn speakers<'a>(said: &[Said<'a>], tracked: &Tracked) -> Vec<Speaker<'a>> {
    let answered = said.iter().filter_map(|&Said { policy, asked }| {
        let proposal = asked?.outcome.as_ref().ok()?.clone();
        Some(Speaker { policy: policy.clone(), proposal, asked })
    });
    let exists = |name: &Text| &**name == NFD || said.iter().any(|said| said.policy == name);
    let gone = tracked.keys().filter(|name| !exists(name)).map(|policy| Speaker {
        policy: policy.clone(),
        proposal: Proposal::unsure("its ConfigMap is gone".into()).into(),
        asked: None,
    });
    answered.chain(gone).collect()
}
