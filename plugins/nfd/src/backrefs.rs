//! The feature `rule.matched`: what earlier rules set, and what failed ones might have set.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

use crate::text::{Text, TextMap};

pub const FEATURE: &str = "rule.matched";

/// The moment of an event, counted in updates of [`Backrefs`]. `None` means never, and sorts first.
type Tick = Option<usize>;

/// A map with a fixed hasher, so that every call iterates over it in the same order.
type ByName<T> = HashMap<Text, T, BuildHasherDefault<DefaultHasher>>;

/// The labels and vars that earlier rules have set for one node, which later rules match as
/// `rule.matched`. It also tracks which of them are uncertain, because a failed rule might have set
/// them differently.
#[derive(Default)]
pub struct Backrefs {
    /// The feature is absent until a rule has finished.
    exists: bool,
    elements: ByName<Element>,
    uncertain_since: ByName<Tick>,
    all_uncertain_since: Tick,
    has_uncertain: bool,
    clock: usize,
}

struct Element {
    value: Text,
    /// When a rule whose outcome is certain last set the element.
    certain_since: Tick,
}

impl Backrefs {
    pub fn exists(&self) -> bool {
        self.exists
    }

    pub fn get(&self, name: &str) -> Option<&Text> {
        self.elements.get(name).map(|element| &element.value)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &Text)> {
        self.elements.iter().map(|(name, element)| (name, &element.value))
    }

    /// Records that a rule ended without an error, whether or not it matched.
    pub fn finish_rule(&mut self) {
        self.exists = true;
    }

    /// Records what a rule has set. `is_certain` is false if the rule may depend on a failed one.
    pub fn extend(&mut self, values: &TextMap, is_certain: bool) {
        let now = self.tick();
        self.elements.reserve(values.len());
        for (name, value) in values {
            let certain_since = if is_certain { now } else { self.certain_since(name) };
            self.elements.insert(name.clone(), Element { value: value.clone(), certain_since });
        }
    }

    /// Records that these elements might have other values if no rule had failed.
    pub fn mark_uncertain<'a>(&mut self, names: impl Iterator<Item = &'a Text>) {
        let now = self.tick();
        self.uncertain_since.extend(names.map(|name| (name.clone(), now)));
        self.has_uncertain = true;
    }

    /// Records that any element might have another value, because a failed rule's keys are unknown.
    pub fn mark_all_uncertain(&mut self) {
        self.all_uncertain_since = self.tick();
        self.has_uncertain = true;
    }

    pub fn has_uncertain(&self) -> bool {
        self.has_uncertain
    }

    /// Whether the element's value, or its absence, would be the same if no rule had failed.
    pub fn is_value_certain(&self, name: &str) -> bool {
        let uncertain_since =
            self.uncertain_since.get(name).copied().flatten().max(self.all_uncertain_since);
        self.certain_since(name) >= uncertain_since
    }

    /// Whether the element would exist even if no rule had failed. No rule removes an element, so
    /// it is enough that it was certain once.
    pub fn is_certainly_present(&self, name: &str) -> bool {
        self.certain_since(name).is_some()
    }

    /// Returns the names that were ever uncertain, or `None` if any name could be.
    pub fn uncertain_names(&self) -> Option<impl Iterator<Item = &Text>> {
        self.all_uncertain_since.is_none().then(|| self.uncertain_since.keys())
    }

    fn certain_since(&self, name: &str) -> Tick {
        self.elements.get(name)?.certain_since
    }

    fn tick(&mut self) -> Tick {
        self.clock += 1;
        Some(self.clock)
    }
}
