//! Indexes CIDRs by their nodes' labels, so that a policy can keep a rack together cheaply.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_model::node::Node;
use nodeward_model::prefix::Prefix;

/// A policy chooses the keys, so the number of indexes needs a bound.
const MAX_INDEXES: usize = 8;

/// The prefixes that are held under each value of one label key. `None` is for nodes that lack the
/// label.
type ByValue = HashMap<Option<String>, BTreeSet<Prefix>>;

/// CIDRs and the nodes that hold them, which can be looked up by any label.
#[derive(Debug, Default)]
pub(super) struct LabelIndex {
    /// The nodes that hold each prefix. There is more than one only if they overlap.
    holders: BTreeMap<Prefix, Vec<Arc<Node>>>,
    len: usize,
    /// An index for each label key, which is built when a policy first asks for that key.
    indexes: Mutex<HashMap<String, ByValue>>,
}

impl LabelIndex {
    pub fn add(&mut self, node: &Arc<Node>, prefix: Prefix) {
        for (key, index) in self.indexes.get_mut().unwrap_or_else(PoisonError::into_inner) {
            insert(index, key, node, prefix);
        }
        self.holders.entry(prefix).or_default().push(node.clone());
        self.len += 1;
    }

    /// Removes a prefix from every node that holds it.
    pub fn remove(&mut self, prefix: Prefix) {
        for node in self.holders.remove(&prefix).unwrap_or_default() {
            self.len -= 1;
            for (key, index) in self.indexes.get_mut().unwrap_or_else(PoisonError::into_inner) {
                let value = node.labels.get(key).map(str::to_owned);
                let Some(prefixes) = index.get_mut(&value) else { continue };
                prefixes.remove(&prefix);
                if prefixes.is_empty() {
                    index.remove(&value);
                }
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Calls `read` with the prefixes of the nodes that have this label, or that lack it if there
    /// is no value.
    pub fn read<T>(
        &self,
        key: &str,
        value: Option<&str>,
        read: impl FnOnce(&BTreeSet<Prefix>) -> T,
    ) -> T {
        let mut indexes = self.indexes.lock().unwrap_or_else(PoisonError::into_inner);
        if indexes.len() >= MAX_INDEXES && !indexes.contains_key(key) {
            indexes.clear();
        }
        let index = indexes.entry(key.to_owned()).or_insert_with(|| {
            let mut index = ByValue::new();
            for (prefix, nodes) in &self.holders {
                nodes.iter().for_each(|node| insert(&mut index, key, node, *prefix));
            }
            index
        });
        read(index.get(&value.map(str::to_owned)).unwrap_or(&BTreeSet::new()))
    }
}

fn insert(index: &mut ByValue, key: &str, node: &Node, prefix: Prefix) {
    index.entry(node.labels.get(key).map(str::to_owned)).or_default().insert(prefix);
}

impl Clone for LabelIndex {
    fn clone(&self) -> Self {
        Self { holders: self.holders.clone(), len: self.len, indexes: Mutex::default() }
    }
}
