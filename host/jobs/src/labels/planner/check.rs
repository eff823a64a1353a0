//! From an answer to what the host is willing to write.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Text, printable};

use super::answers::Origin;
use super::hook::{Doubt, Scope};
use super::options::Refusal;
use super::{Answer, Item, Key, Kind, Options, Request, Source};

/// For one policy's annotations and tracking lists. The API server allows a Node twice this in all,
/// and past that no policy's patch would land.
const MAX_ANNOTATION_BYTES: usize = 128 << 10;

/// One policy's answer for one node, checked. Like nodes share one.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Proposal {
    /// Valid and allowed, each key once, in the order given.
    items: Vec<Item>,
    /// Places in `items`, in the order of their keys.
    by_key: Vec<usize>,
    doubts: Vec<Doubt>,
    /// The names of the sources that were cited. They matter only beside a doubt.
    cited: BTreeSet<Text>,
    pub warnings: Vec<Warning>,
    /// Only while explaining.
    pub notes: Vec<(Option<Arc<Source>>, String)>,
    pub groups: Vec<(Arc<ObjectId>, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    pub source: Option<Arc<Source>>,
    pub reason: Text,
    pub message: Text,
}

impl Proposal {
    /// `missing` says what the policy should have read and could not.
    pub(super) fn check(
        answer: Answer,
        request: &Request,
        options: &Options,
        missing: Option<&Text>,
    ) -> Self {
        let Answer { items, doubts, warnings, notes, groups, cited, .. } = answer;
        let gap = || request.features.gap(options).filter(|_| answer.has_read_features);
        let gap = missing.map(ToString::to_string).or_else(gap);
        let mut proposal =
            Self { warnings, notes, groups, ..gap.map(Self::unsure).unwrap_or_default() };
        proposal.doubts.extend(doubts);
        if !proposal.doubts.is_empty() {
            proposal.cited = cited.iter().map(|source| source.name.clone()).collect();
        }

        let mut room = MAX_ANNOTATION_BYTES;
        for item in last_of_each(items) {
            match options.admit(&item.key, &item.value).and_then(|()| take_room(&mut room, &item)) {
                Ok(()) => proposal.items.push(item),
                Err(refusal) => proposal.refuse(item, refusal),
            }
        }
        proposal.by_key = (0..proposal.items.len()).collect();
        proposal.by_key.sort_by_key(|place| &proposal.items[*place].key);
        if !request.is_explaining {
            proposal.notes = Vec::new();
            proposal.items.iter_mut().for_each(|item| item.reason = None);
        }
        proposal
    }

    /// Sets nothing, and is partial for all keys.
    pub(super) fn unsure(reason: String) -> Self {
        let doubt = Doubt { scope: Scope::Prefix("".into()), source: None, reason: reason.into() };
        Self { doubts: vec![doubt], ..Self::default() }
    }

    fn refuse(&mut self, Item { key, source, .. }: Item, refusal: Refusal) {
        let named = printable(&key.to_string(), 340);
        let (reason, cause) = match refusal {
            Refusal::Filtered(why) => {
                return self.notes.push((source, format!("{named} is left out: {why}")));
            }
            Refusal::Key(cause) => ("KeyRefused", cause.to_string()),
            Refusal::Value(cause) => {
                let reason = format!("the new value of {named} is invalid").into();
                self.doubts.push(Doubt {
                    scope: Scope::Key(key.name),
                    source: source.clone(),
                    reason,
                });
                ("ValueRefused", cause)
            }
        };
        let message = format!("{named} is dropped: {cause}").into();
        self.warnings.push(Warning { source, reason: reason.into(), message });
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub(super) fn items_by_key(&self) -> impl Iterator<Item = &Item> {
        self.by_key.iter().map(|place| &self.items[*place])
    }

    pub(super) fn item(&self, key: &Key) -> Option<&Item> {
        let found = self.by_key.binary_search_by_key(&key, |place| &self.items[*place].key);
        Some(&self.items[self.by_key[found.ok()?]])
    }

    /// Why the answer is partial, each reason once.
    pub fn doubts(&self) -> BTreeSet<String> {
        self.doubts.iter().map(Doubt::to_words).collect()
    }

    /// Why a key may not move. `item` is what this proposal says of it.
    pub(super) fn doubt(
        &self,
        key: &Key,
        item: Option<&Item>,
        holder: Option<&Origin>,
    ) -> Option<String> {
        let is = |source: Option<&Arc<Source>>, doubt: &Doubt| {
            source.zip(doubt.source.as_ref()).is_some_and(|(a, b)| a.name == b.name)
        };
        let sources = [holder.and_then(Option::as_ref), item.and_then(|item| item.source.as_ref())];
        let names_it = |doubt: &&Doubt| match &doubt.scope {
            Scope::Prefix(prefix) => key.name.starts_with(&**prefix),
            Scope::Key(name) => key.name == *name,
            Scope::Source => sources.iter().any(|source| is(*source, doubt)),
        };
        let may_own_it = |doubt: &&Doubt| {
            let object = |source: &Source| source.object.as_ref().map(ToString::to_string);
            doubt.scope == Scope::Source
                && match holder {
                    // A source of the same object that is no longer cited may be this one, renamed.
                    Some(Some(holder)) => {
                        !self.cited.contains(&holder.name)
                            && doubt.source.as_deref().and_then(object) == object(holder)
                    }
                    Some(None) => true,
                    // Someone has changed a value of ours, or added to our list.
                    None => item.is_none(),
                }
        };
        let untraced = |doubt: &Doubt| {
            format!("the keys may come from a source that failed, such as {}", doubt.to_words())
        };
        let found = self.doubts.iter().find(names_it).map(Doubt::to_words);
        found.or_else(|| self.doubts.iter().find(may_own_it).map(untraced))
    }
}

impl Doubt {
    fn to_words(&self) -> String {
        match &self.source {
            Some(source) => format!("{}: {}", source.name, self.reason),
            None => self.reason.to_string(),
        }
    }
}

fn take_room(room: &mut usize, Item { key, value, .. }: &Item) -> Result<(), Refusal> {
    let bytes = key.name.len()
        + 1
        + match key.kind {
            Kind::Annotation => key.name.len() + value.len(),
            Kind::Taint(effect) => value.len() + effect.name().len() + 2,
            Kind::Label | Kind::Resource => 0,
        };
    *room = room.checked_sub(bytes).ok_or_else(|| {
        Refusal::Value(format!(
            "the policy's keys and annotations are past the limit of {MAX_ANNOTATION_BYTES} bytes"
        ))
    })?;
    Ok(())
}

/// A key that is set again keeps its first place, and takes the later value.
fn last_of_each(items: Vec<Item>) -> Vec<Item> {
    let (mut kept, mut places) = (Vec::with_capacity(items.len()), HashMap::new());
    for item in items {
        match *places.entry(item.key.clone()).or_insert(kept.len()) {
            place if place == kept.len() => kept.push(item),
            place => kept[place] = item,
        }
    }
    kept
}
