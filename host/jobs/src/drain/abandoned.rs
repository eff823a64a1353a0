//! Slots that a person has given up on by marking them in the ledger. `release --force` does that
//! when the Node refuses its annotation.

use nodeward_api::DrainLedger;
use nodeward_runtime::{Cache, Client, Collection};

use super::planner::Ledger;

/// Watches the ledger for the ids of such slots.
pub(super) struct AbandonedSlots(Cache<Vec<String>>);

impl AbandonedSlots {
    pub fn start(client: &Client) -> Self {
        Self(Cache::start(client, Collection::of::<DrainLedger>(), |json| {
            let slots = serde_json::from_str::<DrainLedger>(json).map(|it| it.spec.slots);
            let abandoned = slots.into_iter().flatten().filter(|slot| slot.abandoned);
            abandoned.map(|slot| slot.id).collect()
        }))
    }

    /// Marks them in our copy of the ledger. Storing that conflicts with the person's edit, and so
    /// the ledger is read afresh.
    pub fn mark(&mut self, ledger: &mut Ledger) {
        let Ok(all) = self.0.snapshot() else { return };
        for slot in &mut ledger.slots {
            slot.is_abandoned |= all.iter().any(|ids| ids.iter().any(|id| **id == *slot.id.0));
        }
    }

    pub async fn changed(&mut self) {
        self.0.changed().await;
    }
}
