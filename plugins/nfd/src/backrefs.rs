//! The feature `rule.matched`: what earlier rules set, and what failed ones might have set.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, DefaultHasher};

use crate::text::{Text, TextMap};

pub const FEATURE: &str = "rule.matched";

/// When something last happened, counted in updates. Never is earlier than any time.
type When = Option<usize>;

/// With a fixed hasher, so that each call walks it in the same order.
type ByName<T> = HashMap<Text, T, BuildHasherDefault<DefaultHasher>>;

#[derive(Default)]
pub struct Backrefs {
    /// The feature is absent until a rule has finished.
    exists: bool,
    elements: ByName<Element>,
    doubted: ByName<When>,
    all_doubted: When,
    any_doubted: bool,
    clock: usize,
}

struct Element {
    value: Text,
    /// When a rule that is not in doubt set it.
    confirmed: When,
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

    pub fn extend(&mut self, values: &TextMap, is_sure: bool) {
        let now = self.tick();
        self.elements.reserve(values.len());
        for (name, value) in values {
            let confirmed = if is_sure { now } else { self.confirmed(name) };
            self.elements.insert(name.clone(), Element { value: value.clone(), confirmed });
        }
    }

    /// Records that these elements might have been set otherwise, but for a failure.
    pub fn doubt<'a>(&mut self, names: impl Iterator<Item = &'a Text>) {
        let now = self.tick();
        self.doubted.extend(names.map(|name| (name.clone(), now)));
        self.any_doubted = true;
    }

    pub fn doubt_all(&mut self) {
        self.all_doubted = self.tick();
        self.any_doubted = true;
    }

    pub fn has_doubts(&self) -> bool {
        self.any_doubted
    }

    pub fn is_value_sure(&self, name: &str) -> bool {
        let doubted = self.doubted.get(name).copied().flatten().max(self.all_doubted);
        self.confirmed(name) >= doubted
    }

    /// No rule removes an element, so one that was ever confirmed is there to stay.
    pub fn is_surely_present(&self, name: &str) -> bool {
        self.confirmed(name).is_some()
    }

    /// The names that were ever in doubt, or none if any name could be.
    pub fn doubted_names(&self) -> Option<impl Iterator<Item = &Text>> {
        self.all_doubted.is_none().then(|| self.doubted.keys())
    }

    fn confirmed(&self, name: &str) -> When {
        self.elements.get(name)?.confirmed
    }

    fn tick(&mut self) -> When {
        self.clock += 1;
        Some(self.clock)
    }
}
