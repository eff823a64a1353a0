//! From an answer to what the host is willing to write.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::hook::{Doubt, Scope};
use super::options::Refusal;
use super::{Answer, Item, Key, Options, Request, Source};
use crate::reads::ObjectId;
use crate::text::{Text, printable};

/// One policy's answer for one node, checked. Like nodes share one.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Proposal {
    /// Valid and allowed, each key once, in the order given.
    items: Vec<Item>,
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
    pub(super) fn check(answer: Answer, request: &Request, options: &Options) -> Self {
        let Answer { items, doubts, warnings, notes, groups, cited, .. } = answer;
        let gap = request.features.gap(options).filter(|_| answer.has_read_features);
        let mut proposal =
            Self { warnings, notes, groups, ..gap.map(Self::unsure).unwrap_or_default() };
        proposal.doubts.extend(doubts);
        if !proposal.doubts.is_empty() {
            proposal.cited = cited.iter().map(|source| source.name.clone()).collect();
        }

        for item in last_of_each(items) {
            match options.admit(&item.key, &item.value) {
                Ok(()) => proposal.items.push(item),
                Err(refusal) => proposal.refuse(item, refusal),
            }
        }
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
            Refusal::Key(cause) => ("KeyRefused", cause),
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

    /// Why the answer is partial, each reason once.
    pub fn doubts(&self) -> BTreeSet<String> {
        self.doubts.iter().map(Doubt::to_words).collect()
    }

    /// Why a key may not move. `item` is what this proposal says of it, and `holder` is the source
    /// of the value that the node has now, if that is known.
    pub(super) fn doubt(
        &self,
        key: &Key,
        item: Option<&Item>,
        holder: Option<&Source>,
    ) -> Option<String> {
        let is = |source: Option<&Source>, doubt: &Doubt| {
            source.zip(doubt.source.as_ref()).is_some_and(|(a, b)| a.name == b.name)
        };
        let names_it = |doubt: &&Doubt| match &doubt.scope {
            Scope::Prefix(prefix) => key.name.starts_with(&**prefix),
            Scope::Key(name) => key.name == *name,
            Scope::Source => {
                is(holder, doubt) || is(item.and_then(|item| item.source.as_deref()), doubt)
            }
        };
        // A source that is no longer cited may be the failing one, under its old name.
        let is_untraced = match holder {
            Some(holder) => !self.cited.contains(&holder.name),
            None => item.is_none(),
        };
        let may_own_it = |doubt: &&Doubt| is_untraced && doubt.scope == Scope::Source;
        let found =
            self.doubts.iter().find(names_it).or_else(|| self.doubts.iter().find(may_own_it));
        found.map(Doubt::to_words)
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
