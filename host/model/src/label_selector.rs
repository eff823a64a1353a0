//! Kubernetes' `LabelSelector`, which the host shares with the built-in policies.

pub use nodeward_selector::LabelSelector;
use nodeward_selector::Labels;

use crate::text::Pairs;

impl Labels for Pairs {
    fn value(&self, key: &str) -> Option<impl AsRef<str>> {
        self.get(key)
    }
}
