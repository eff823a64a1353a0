//! What a template sees: `.domain.feature` is the list of that feature's matched elements.

use std::collections::BTreeMap;

use gotmpl::Value;

use crate::fuel::{self, OutOfFuel};
use crate::search::Element;
use crate::term::FeatureName;
use crate::text::Text;

const FUEL_PER_FEATURE: u64 = 5_000;

/// The elements that a rule's terms have matched so far, by domain and feature.
#[derive(Default)]
pub struct Data<'r>(BTreeMap<&'r str, BTreeMap<&'r str, Vec<Element>>>);

/// The value that a template runs on, with the number of elements in it, which raises the
/// template's fuel limit.
pub struct Input {
    pub(super) root: Value,
    pub(super) elements: usize,
}

impl<'r> Data<'r> {
    pub fn add(
        &mut self,
        feature: &'r FeatureName,
        elements: Vec<Element>,
    ) -> Result<(), OutOfFuel> {
        fuel::charge(FUEL_PER_FEATURE)?;
        let (domain, name) = feature.written.split_once('.').unwrap_or((&feature.lowercase, ""));
        self.0.entry(domain).or_default().entry(name).or_default().extend(elements);
        Ok(())
    }

    pub fn finish(self) -> Input {
        let elements = self.0.values().flat_map(BTreeMap::values).map(Vec::len).sum();
        let (name_key, value_key) = (Text::from("Name"), Text::from("Value"));
        let element = |element| match element {
            Element::Flag(name) => map([(name_key.clone(), name)]),
            Element::Attribute(name, value) => {
                map([(name_key.clone(), name), (value_key.clone(), value)])
            }
            Element::Instance(attributes) => map(attributes.iter().cloned()),
        };
        let list = |elements: Vec<_>| Value::List(elements.into_iter().map(element).collect());
        let domain = |features: BTreeMap<_, _>| {
            map(features.into_iter().map(|(name, elements)| (name, list(elements))))
        };
        let root = map(self.0.into_iter().map(|(name, features)| (name, domain(features))));
        Input { root, elements }
    }
}

pub(super) fn map(entries: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>) -> Value {
    // Collecting would first gather and sort them.
    let mut map = BTreeMap::<Text, Value>::new();
    map.extend(entries.into_iter().map(|(key, value)| (key.into(), value.into())));
    map.into()
}
