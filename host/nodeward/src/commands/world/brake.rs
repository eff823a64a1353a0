//! A job's brake as the controller has stored it, so that commands hold what the controller holds.

use anyhow::{Context, Result};
use nodeward_api::BrakeLedger;
use nodeward_model::brake::{Brake, Present};
use nodeward_runtime::Collection;
use nodeward_runtime::brake::{crd_uid, read_ledger};

use super::Reader;
use crate::output;

impl Reader {
    /// None if the job has no ledger.
    pub(super) async fn brake(&self, job: &str) -> Result<Option<Brake>> {
        let document = self.of_kind("BrakeLedger").find(|document| document.name == job);
        let ledger: Option<BrakeLedger> = match (document, &self.client) {
            (Some(it), _) => serde_json::from_str(&it.json).with_context(|| it.to_string())?,
            (None, Some(client)) => match client.get(&Collection::of::<BrakeLedger>(), job).await {
                Err(error) if error.code() == Some(403) => {
                    output::warn(&format!("the controller may hold more than is shown: {error}"));
                    None
                }
                found => found?,
            },
            (None, None) => None,
        };
        ledger.as_ref().map(read_ledger).transpose().map_err(anyhow::Error::msg)
    }

    /// Tells the brake which objects of a custom kind exist, as the controller does.
    pub(super) async fn track_kind(&self, brake: &mut Brake, kind: &Collection, present: &Present) {
        let name = kind.to_string();
        let Some(client) = self.client.as_ref().filter(|_| brake.tracks(&name)) else { return };
        match crd_uid(client, kind).await {
            Ok(crd) => brake.track_kind(&name, present, crd.as_deref()),
            Err(error) => {
                output::warn(&format!("the holds that are shown may be out of date: {error}"))
            }
        }
    }
}
