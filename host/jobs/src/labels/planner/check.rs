//! Checks a policy's answer, and keeps what the host is willing to write.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use nodeward_model::reads::ObjectId;
use nodeward_model::text::{Text, printable};

use super::answers::Origin;
use super::hook::{PartialMark, Scope};
use super::options::Refusal;
use super::{Answer, Item, Key, Kind, Options, Request, Source};

/// The limit on one policy's annotations and tracking lists. The API server allows a Node twice
/// this in all, and past that it would refuse every policy's patch.
const MAX_ANNOTATION_BYTES: usize = 128 << 10;

/// One policy's checked answer for one node. Nodes with equal answers share one.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Proposal {
    /// The valid and allowed items, each key once, in the order given.
    items: Vec<Item>,
    /// The indexes of `items`, sorted by key.
    by_key: Vec<usize>,
    partial_marks: Vec<PartialMark>,
    /// The names of the sources that were cited. They are kept only if the answer is partial.
    cited: BTreeSet<Text>,
    pub warnings: Vec<Warning>,
    /// The policy's notes, which are kept only while explaining.
    pub notes: Vec<(Option<Arc<Source>>, String)>,
    /// The NodeFeatureGroups that the node joins, each with the policy's reason.
    pub groups: Vec<(Arc<ObjectId>, String)>,
}

/// Something that is wrong with a rule or a key, and that leaves the rest of the answer usable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Warning {
    pub source: Option<Arc<Source>>,
    pub reason: Text,
    pub message: Text,
}

impl Proposal {
    /// Drops the items that are invalid or not allowed. `missing` says what the policy should have
    /// read and could not.
    pub(super) fn check(
        answer: Answer,
        request: &Request,
        options: &Options,
        missing: Option<&Text>,
    ) -> Self {
        let Answer { items, partial_marks, warnings, notes, groups, cited, .. } = answer;
        let incompleteness =
            || request.features.incompleteness(options).filter(|_| answer.has_read_features);
        let incompleteness = missing.map(ToString::to_string).or_else(incompleteness);
        let mut proposal = Self {
            warnings,
            notes,
            groups,
            ..incompleteness.map(Self::unsure).unwrap_or_default()
        };
        proposal.partial_marks.extend(partial_marks);
        if !proposal.partial_marks.is_empty() {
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
        proposal.by_key.sort_by_key(|index| &proposal.items[*index].key);
        if !request.is_explaining {
            proposal.notes = Vec::new();
            proposal.items.iter_mut().for_each(|item| item.reason = None);
        }
        proposal
    }

    /// Returns a proposal that sets nothing, and is partial for all keys.
    pub(super) fn unsure(reason: String) -> Self {
        let mark =
            PartialMark { scope: Scope::Prefix("".into()), source: None, reason: reason.into() };
        Self { partial_marks: vec![mark], ..Self::default() }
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
                self.partial_marks.push(PartialMark {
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
        self.by_key.iter().map(|index| &self.items[*index])
    }

    pub(super) fn item(&self, key: &Key) -> Option<&Item> {
        let found = self.by_key.binary_search_by_key(&key, |index| &self.items[*index].key);
        Some(&self.items[self.by_key[found.ok()?]])
    }

    /// Returns the reasons why the answer is partial, each once.
    pub fn partial_reasons(&self) -> BTreeSet<String> {
        self.partial_marks.iter().map(PartialMark::to_words).collect()
    }

    /// Returns why a key may not be changed, if the answer is partial for it. `item` is what this
    /// proposal says of the key, and `former_source` is the source of the value that the node has.
    pub(super) fn partial_reason(
        &self,
        key: &Key,
        item: Option<&Item>,
        former_source: Option<&Origin>,
    ) -> Option<String> {
        let is = |source: Option<&Arc<Source>>, mark: &PartialMark| {
            source.zip(mark.source.as_ref()).is_some_and(|(a, b)| a.name == b.name)
        };
        let sources =
            [former_source.and_then(Option::as_ref), item.and_then(|item| item.source.as_ref())];
        let names_it = |mark: &&PartialMark| match &mark.scope {
            Scope::Prefix(prefix) => key.name.starts_with(&**prefix),
            Scope::Key(name) => key.name == *name,
            Scope::Source => sources.iter().any(|source| is(*source, mark)),
        };
        let may_own_it = |mark: &&PartialMark| {
            let object = |source: &Source| source.object.as_ref().map(ToString::to_string);
            mark.scope == Scope::Source
                && match former_source {
                    // A source of the same object that is no longer cited may be this one, renamed.
                    Some(Some(former_source)) => {
                        !self.cited.contains(&former_source.name)
                            && mark.source.as_deref().and_then(object) == object(former_source)
                    }
                    Some(None) => true,
                    // Someone has changed a value of ours, or added to our list.
                    None => item.is_none(),
                }
        };
        let untraced = |mark: &PartialMark| {
            format!("the keys may come from a source that failed, such as {}", mark.to_words())
        };
        let found = self.partial_marks.iter().find(names_it).map(PartialMark::to_words);
        found.or_else(|| self.partial_marks.iter().find(may_own_it).map(untraced))
    }
}

impl PartialMark {
    fn to_words(&self) -> String {
        match &self.source {
            Some(source) => format!("{}: {}", source.name, self.reason),
            None => self.reason.to_string(),
        }
    }
}

/// Subtracts the bytes that an item adds to the node's annotations from `room`.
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

/// Keeps one item for each key. A key that is set again keeps its first position, and takes the
/// later value.
fn last_of_each(items: Vec<Item>) -> Vec<Item> {
    let (mut kept, mut indexes) = (Vec::with_capacity(items.len()), HashMap::new());
    for item in items {
        match *indexes.entry(item.key.clone()).or_insert(kept.len()) {
            index if index == kept.len() => kept.push(item),
            index => kept[index] = item,
        }
    }
    kept
}
