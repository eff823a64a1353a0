//! Tracks which versions of its inputs a reconciler has finished acting on.

use std::collections::{BTreeSet, HashSet};

use nodeward_api::InputVersion;

/// The versions of all the configuration that one pass was planned from.
pub(super) type Inputs = BTreeSet<InputVersion>;

/// Tracks the writes that the first pass with the current inputs wanted. Later writes are ignored,
/// because they come from other changes, such as new nodes, and a busy cluster may always have
/// some.
#[derive(Default)]
pub(super) struct Progress {
    /// The inputs of the last complete pass, or None before the first.
    inputs: Option<Inputs>,
    /// The hashes of the tracked writes that are still pending.
    awaited: HashSet<u64>,
}

impl Progress {
    /// Records a complete pass, with the hash of each write that the pass still wants.
    pub fn record(&mut self, inputs: Inputs, pending: impl Iterator<Item = u64>) {
        if self.inputs.as_ref() != Some(&inputs) {
            self.inputs = Some(inputs);
            self.awaited = pending.collect();
        } else if !self.awaited.is_empty() {
            self.awaited = pending.filter(|write| self.awaited.contains(write)).collect();
        }
    }

    /// Returns the inputs of the last pass, if the writes that they caused are no longer pending.
    pub fn finished(&self) -> Option<&Inputs> {
        self.inputs.as_ref().filter(|_| self.awaited.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_are_finished_once_their_own_writes_land_whatever_else_is_pending() {
        let mut progress = Progress::default();
        assert_eq!(progress.finished(), None);
        for (version, pending, is_finished) in [
            ("a", vec![1, 2], false),
            ("a", vec![2, 3], false),
            ("a", vec![1, 3], true),
            ("b", vec![3], false),
            ("a", vec![4], false),
            ("a", vec![], true),
            ("c", vec![], true),
        ] {
            let inputs = Inputs::from([InputVersion::of_policy("labels", "nfd", version)]);
            progress.record(inputs.clone(), pending.into_iter());
            assert_eq!(progress.finished(), is_finished.then_some(&inputs), "{version}");
        }
    }
}
