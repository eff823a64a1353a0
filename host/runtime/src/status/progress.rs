//! Which versions of its inputs a loop has finished acting on.

use std::collections::{BTreeSet, HashSet};

use nodeward_api::InputVersion;

pub(super) type Inputs = BTreeSet<InputVersion>;

/// Waits only for the writes that the first pass with these inputs wanted. Later ones are due to
/// other changes, such as new nodes, and in a busy cluster there may always be some.
#[derive(Default)]
pub(super) struct Progress {
    /// None until the first whole pass.
    inputs: Option<Inputs>,
    awaited: HashSet<u64>,
}

impl Progress {
    /// Takes a whole pass, and the hash of each write that it still wants.
    pub fn record(&mut self, inputs: Inputs, pending: impl Iterator<Item = u64>) {
        if self.inputs.as_ref() != Some(&inputs) {
            self.inputs = Some(inputs);
            self.awaited = pending.collect();
        } else if !self.awaited.is_empty() {
            self.awaited = pending.filter(|write| self.awaited.contains(write)).collect();
        }
    }

    /// The inputs of the last pass, once the writes that they caused have landed.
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
