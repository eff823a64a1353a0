//! A node as a rule sees it: its features, with `rule.matched` added.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::backrefs::{self, Backrefs};
use crate::features::{Features, Kinds, Pairs};
use crate::fuel::{self, OutOfFuel};
use crate::text::{Text, TextMap};

const FUEL_PER_STRING: u64 = 900;
const FUEL_TO_SORT_ELEMENT: u64 = 8_000;

/// The attributes of a feature or of one instance, shared between the rules that read them.
pub type Attributes = Rc<[(Text, Text)]>;

/// The value of one attribute in each instance of a feature, by the instance's index.
pub type Column = Rc<[Option<String>]>;

/// A node's features together with `rule.matched`. It caches whatever takes a long reply or many
/// calls to get from the host, so that all rules share one read.
pub struct Node<'a> {
    pub features: &'a dyn Features,
    pub backrefs: Backrefs,
    flag_names: Cache<Text, Rc<[Text]>>,
    attributes: Cache<Text, Attributes>,
    instance_counts: Cache<Text, u32>,
    instances: Cache<(Text, u32), Attributes>,
    columns: Cache<(Text, Text), Column>,
}

impl<'a> Node<'a> {
    pub fn new(features: &'a dyn Features) -> Self {
        Self {
            features,
            backrefs: Backrefs::default(),
            flag_names: Cache::new(),
            attributes: Cache::new(),
            instance_counts: Cache::new(),
            instances: Cache::new(),
            columns: Cache::new(),
        }
    }

    pub fn kinds(&self, feature: &str) -> Kinds {
        let mut kinds = self.features.kinds(feature);
        kinds.attributes |= feature == backrefs::FEATURE && self.backrefs.exists();
        kinds
    }

    pub fn attribute(&self, feature: &str, name: &str) -> Option<Text> {
        if feature == backrefs::FEATURE
            && let Some(value) = self.backrefs.get(name)
        {
            return Some(value.clone());
        }
        self.features.attribute(feature, name).map(Text::from)
    }

    pub fn flag_names(&mut self, feature: &Text) -> Result<Rc<[Text]>, OutOfFuel> {
        self.flag_names.get(feature.clone(), || {
            let names = self.features.flag_names(feature);
            fuel::add_input_allowance(names.len());
            let count = names.len();
            (names.into_iter().map(Text::from).collect(), count)
        })
    }

    pub fn attributes(&mut self, feature: &Text) -> Result<Attributes, OutOfFuel> {
        let published = self.attributes.get(feature.clone(), || {
            let pairs = self.features.attributes(feature);
            fuel::add_input_allowance(pairs.len());
            share(pairs)
        })?;
        if &**feature != backrefs::FEATURE {
            return Ok(published);
        }
        fuel::charge_each(published.len() + self.backrefs.iter().len(), FUEL_TO_SORT_ELEMENT)?;
        let set = self.backrefs.iter().map(|(name, value)| (name.clone(), value.clone()));
        Ok(published.iter().cloned().chain(set).collect::<TextMap>().into_iter().collect())
    }

    pub fn instance_count(&mut self, feature: &Text) -> Result<u32, OutOfFuel> {
        self.instance_counts.get(feature.clone(), || {
            let count = self.features.instance_count(feature);
            fuel::add_input_allowance(count as usize);
            (count, 0)
        })
    }

    pub fn instance(&mut self, feature: &Text, index: u32) -> Result<Attributes, OutOfFuel> {
        let read = || share(self.features.instance_attributes(feature, index));
        self.instances.get((feature.clone(), index), read)
    }

    pub fn column(
        &mut self,
        feature: &Text,
        name: &Text,
        instances: u32,
    ) -> Result<Column, OutOfFuel> {
        self.columns.get((feature.clone(), name.clone()), || {
            let read = |index| self.features.instance_attribute(feature, index, name);
            ((0..instances).map(read).collect(), instances as usize)
        })
    }
}

fn share(pairs: Pairs) -> (Attributes, usize) {
    let strings = 2 * pairs.len();
    (pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect(), strings)
}

struct Cache<K, V>(BTreeMap<K, V>);

impl<K: Ord, V: Clone> Cache<K, V> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    /// Returns the cached value, or reads it. `read` also returns how many strings it copied,
    /// because the cost is not known in advance.
    fn get(&mut self, key: K, read: impl FnOnce() -> (V, usize)) -> Result<V, OutOfFuel> {
        fuel::charge(2 * FUEL_PER_STRING)?;
        if let Some(value) = self.0.get(&key) {
            return Ok(value.clone());
        }
        let (value, strings) = read();
        self.0.insert(key, value.clone());
        fuel::charge_each(strings + 2, FUEL_PER_STRING)?;
        Ok(value)
    }
}
