//! Which fields of a Node a call has read, so that a change to any other field causes no new call.

use std::collections::BTreeSet;

use crate::node::Node;
use crate::text::Pairs;

/// Once this many reads are recorded, a read of a key counts as a read of its whole field.
const MAX_KEYS: usize = 64;
/// A read of a longer key also counts as a read of the whole field. No valid key is this long.
const MAX_KEY_BYTES: usize = 320;

/// The fields that a policy read in one call. It may cover more than was read, but never less.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeReads {
    /// Each field, with the key that was looked up in it, or with None if all of it was read.
    fields: BTreeSet<(Field, Option<Box<str>>)>,
}

/// A field of a Node that can change. The name, the UID and the time of creation cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Labels,
    Annotations,
    Taints,
    ProviderId,
    Capacity,
    Allocatable,
    Conditions,
    KubeletVersion,
    KernelVersion,
    ContainerRuntimeVersion,
    OsImage,
    Addresses,
}

impl NodeReads {
    /// Records a read of one key of a field, or of the whole field.
    pub fn add(&mut self, field: Field, key: Option<&str>) {
        let key = key.filter(|key| self.fields.len() < MAX_KEYS && key.len() <= MAX_KEY_BYTES);
        self.fields.insert((field, key.map(Into::into)));
    }

    /// Whether these are two states of one node, in which every read has the same result.
    pub fn are_same(&self, a: &Node, b: &Node) -> bool {
        a.uid == b.uid && self.fields.iter().all(|(field, key)| field.is_same(key.as_deref(), a, b))
    }
}

impl Field {
    fn is_same(self, key: Option<&str>, a: &Node, b: &Node) -> bool {
        let pairs =
            |a: &Pairs, b: &Pairs| key.map_or_else(|| a == b, |key| a.get(key) == b.get(key));
        match self {
            Self::Labels => pairs(&a.labels, &b.labels),
            Self::Annotations => pairs(&a.annotations, &b.annotations),
            Self::Capacity => pairs(&a.capacity, &b.capacity),
            Self::Allocatable => pairs(&a.allocatable, &b.allocatable),
            Self::Conditions => match key {
                Some(kind) => a.condition(kind) == b.condition(kind),
                None => a.conditions == b.conditions,
            },
            Self::Taints => a.taints == b.taints,
            Self::ProviderId => a.provider_id == b.provider_id,
            Self::KubeletVersion => a.software.kubelet_version == b.software.kubelet_version,
            Self::KernelVersion => a.software.kernel_version == b.software.kernel_version,
            Self::ContainerRuntimeVersion => {
                a.software.container_runtime_version == b.software.container_runtime_version
            }
            Self::OsImage => a.software.os_image == b.software.os_image,
            Self::Addresses => a.addresses == b.addresses,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_what_was_read_counts_and_many_keys_count_as_all() {
        let with = |zone, rack| Node {
            labels: [("zone", zone), ("rack", rack)].into_iter().collect(),
            ..Node::default()
        };
        let mut reads = NodeReads::default();
        reads.add(Field::Labels, Some("zone"));
        assert!(reads.are_same(&with("a", "1"), &with("a", "2")));
        assert!(!reads.are_same(&with("a", "1"), &with("b", "1")));
        assert!(!reads.are_same(&with("a", "1"), &Node { uid: "new".into(), ..with("a", "1") }));

        (0..1000).for_each(|number| reads.add(Field::Labels, Some(&number.to_string())));
        assert!(!reads.are_same(&with("a", "1"), &with("a", "2")));
        assert_eq!(reads.fields.len(), MAX_KEYS + 1);
    }
}
