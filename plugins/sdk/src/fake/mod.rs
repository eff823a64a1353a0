//! The contract's imports in memory, one module for each interface.
//!
//! Invariant: a type here has the public methods and traits of its counterpart in `bindings` and no
//! others, so a policy that compiles natively compiles to wasm. Builders belong in `fixtures`.

pub mod cidr;
pub mod drain;
pub(crate) mod fixtures;
pub mod health;
pub mod host;
pub mod labels;
pub(crate) mod labels_decision;
pub mod nodes;
pub(crate) mod prefix;
mod time;
mod values;

use std::collections::BTreeMap;

/// A map of strings, such as labels or annotations.
pub(crate) type Pairs = BTreeMap<String, String>;

fn list(pairs: &Pairs) -> Vec<(String, String)> {
    pairs.iter().map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn count(count: usize) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
