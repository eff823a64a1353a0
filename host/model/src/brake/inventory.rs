//! The objects that a job has decided from, so that it can tell one that is missing from one that
//! was never there.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Brake;
use crate::text::Text;

/// How many objects of a kind are recorded. Deleting a kind deletes all its objects, so this many
/// are enough to notice that.
const MAX_OBJECTS: usize = 1000;

/// The objects of one kind that exist now, as a map from each object's readable name to its UID.
pub type Present = BTreeMap<Text, Text>;

/// The objects of one kind that a job has seen, and the names of those that are missing.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct Inventory {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    objects: BTreeMap<Text, Seen>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    missing: BTreeSet<Text>,
}

/// The identity of an object that a job has seen.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct Seen {
    uid: Text,
    /// The UID of the CRD under which the object was first seen.
    #[serde(skip_serializing_if = "str::is_empty")]
    crd: Text,
}

impl Brake {
    /// Records the objects that exist now. An object that was recorded before and is absent now
    /// becomes missing.
    pub fn track(&mut self, kind: &str, present: &Present) {
        self.update(kind, present, "", |_| true);
    }

    /// Records custom resources. One that is absent now becomes missing only if it was deleted with
    /// its CRD. The deletion of a single object is taken to be deliberate.
    ///
    /// `crd` is the CRD's UID, or None if the CRD is absent or being deleted. It must have been
    /// read after `present` was.
    pub fn track_kind(&mut self, kind: &str, present: &Present, crd: Option<&str>) {
        if let Some(crd) = crd {
            self.update(kind, present, crd, |seen| *seen.crd != *crd);
        } else if let Some(Inventory { objects, missing }) = self.inventory.get_mut(kind) {
            // The remaining objects are about to be deleted too, and become missing again then.
            missing.extend(objects.keys().cloned());
            objects.retain(|name, _| present.contains_key(name));
        }
    }

    /// Records an object as missing, for a job that has learned this in some other way.
    pub fn mark_missing(&mut self, kind: &str, name: Text) {
        self.inventory.entry(kind.into()).or_default().missing.insert(name);
    }

    /// Records the present objects. `counts_as_missing` decides about each recorded object that has
    /// gone or been replaced.
    fn update(
        &mut self,
        kind: &str,
        present: &Present,
        crd: &str,
        counts_as_missing: impl Fn(&Seen) -> bool,
    ) {
        let Inventory { mut objects, mut missing } =
            self.inventory.remove(kind).unwrap_or_default();
        for (name, seen) in
            objects.extract_if(.., |name, seen| present.get(name) != Some(&seen.uid))
        {
            if counts_as_missing(&seen) {
                missing.insert(name);
            }
        }
        missing.retain(|name| !present.contains_key(name));
        for (name, uid) in present.iter().take(MAX_OBJECTS) {
            objects
                .entry(name.clone())
                .or_insert_with(|| Seen { uid: uid.clone(), crd: crd.into() });
        }
        if !objects.is_empty() || !missing.is_empty() {
            self.inventory.insert(kind.into(), Inventory { objects, missing });
        }
    }

    /// Whether anything of this kind has been recorded.
    pub fn tracks(&self, kind: &str) -> bool {
        self.inventory.contains_key(kind)
    }

    /// The names of the objects that have gone, and have neither returned nor been forgotten.
    pub fn missing(&self, kind: &str) -> BTreeSet<Text> {
        self.inventory.get(kind).map(|it| it.missing.clone()).unwrap_or_default()
    }

    /// Stops waiting for the missing objects of a kind, as after an approval.
    pub fn forget_missing(&mut self, kind: &str) {
        if let Some(inventory) = self.inventory.get_mut(kind) {
            inventory.missing.clear();
        }
    }
}
