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

/// Defines the methods that `drain::Pod` and `health::Pod` have in common. Each wraps a `FakePod`.
macro_rules! define_pod_getters {
    () => {
        pub fn namespace(&self) -> String {
            self.0.namespace.clone()
        }

        pub fn name(&self) -> String {
            self.0.name.clone()
        }

        pub fn label(&self, key: &str) -> Option<String> {
            self.0.labels.get(key).cloned()
        }

        pub fn labels(&self) -> Vec<(String, String)> {
            $crate::fake::list(&self.0.labels)
        }

        /// The kind and name of its controller.
        pub fn owner(&self) -> Option<(String, String)> {
            self.0.owner.clone()
        }

        /// `Pending`, `Running`, `Succeeded`, `Failed` or `Unknown`.
        pub fn phase(&self) -> String {
            self.0.phase.clone()
        }

        pub fn is_ready(&self) -> bool {
            self.0.is_ready && self.0.phase == "Running"
        }

        pub fn started(&self) -> Option<f64> {
            self.0.started
        }
    };
}

use define_pod_getters;
