//! A job's brake as the controller has stored it, so that commands hold what the controller holds.

use nodeward_api::BrakeLedger;
use nodeward_model::brake::{Brake, Present};
use nodeward_output as output;

use super::{OneShot, SourceError};
use crate::Collection;
use crate::brake::{installed_crd, read_ledger};

impl OneShot {
    /// Returns the brake in the BrakeLedger of this name, or None if there is no such ledger.
    pub async fn brake(&self, name: &str) -> Result<Option<Brake>, SourceError> {
        match self.get::<BrakeLedger>(name).await {
            Ok(ledger) => Ok(ledger.as_ref().map(read_ledger).transpose()?),
            Err(error) if error.is_forbidden() => {
                output::warn(&format!("the controller may hold more than is shown: {error}"));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Tells the brake which objects of a custom kind exist, as the controller does.
    pub async fn track_kind(&self, brake: &mut Brake, kind: &Collection, present: &Present) {
        let name = kind.to_string();
        let Some(client) = self.client.as_ref().filter(|_| brake.tracks(&name)) else { return };
        match installed_crd(client, kind).await {
            Ok(crd) => brake.track_kind(&name, present, crd.and_then(|it| it.uid).as_deref()),
            Err(error) => {
                output::warn(&format!("the holds that are shown may be out of date: {error}"))
            }
        }
    }
}
