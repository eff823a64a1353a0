//! The cluster's NodeFeatures, indexed so that a pass reads only those that have changed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_model::fast::HashMap;
use nodeward_model::list::{Changes, List};
use nodeward_model::text::Text;

use super::FeatureObject;

/// What the planner and the status need to know about all NodeFeatures.
#[derive(Debug, Default)]
pub(super) struct FeatureIndex {
    listed: List<FeatureObject>,
    by_node: HashMap<Text, Vec<Arc<FeatureObject>>>,
    /// The nodes whose objects have changed since this set was last taken.
    pub changed_nodes: BTreeSet<Text>,
    /// For each namespace, the number of its objects that are not named after their node.
    pub third_party_counts: BTreeMap<Text, usize>,
    /// The objects that cannot be read or that name no node, keyed by `namespace/name`.
    pub unusable: BTreeMap<String, Arc<FeatureObject>>,
}

impl FeatureIndex {
    /// Brings the index up to date with a complete list.
    pub fn update(&mut self, objects: &List<FeatureObject>) {
        let Changes { removed, added } = self.listed.replace(objects, |a, b| id(a).cmp(&id(b)));
        removed.iter().for_each(|object| self.remove(object));
        added.iter().for_each(|object| self.add(object));
    }

    pub fn of_node(&self, node: &str) -> &[Arc<FeatureObject>] {
        self.by_node.get(node).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, object: &Arc<FeatureObject>) {
        if let Some(node) = &object.node {
            self.by_node.entry(node.clone()).or_default().push(object.clone());
            self.changed_nodes.insert(node.clone());
        }
        if is_third_party(object) {
            *self.third_party_counts.entry(object.namespace.clone()).or_default() += 1;
        }
        if object.node.is_none() || object.content.is_err() {
            self.unusable.insert(id(object), object.clone());
        }
    }

    fn remove(&mut self, object: &Arc<FeatureObject>) {
        if let Some(node) = &object.node
            && let Some(objects) = self.by_node.get_mut(node)
        {
            objects.retain(|other| !Arc::ptr_eq(other, object));
            if objects.is_empty() {
                self.by_node.remove(node);
            }
            self.changed_nodes.insert(node.clone());
        }
        if is_third_party(object)
            && let Some(count) = self.third_party_counts.get_mut(&object.namespace)
        {
            *count -= 1;
            if *count == 0 {
                self.third_party_counts.remove(&object.namespace);
            }
        }
        self.unusable.remove(&id(object));
    }
}

/// Returns the key by which lists are sorted.
fn id(object: &FeatureObject) -> String {
    format!("{}/{}", object.namespace, object.name)
}

fn is_third_party(object: &FeatureObject) -> bool {
    object.node.as_ref() != Some(&object.name)
}
