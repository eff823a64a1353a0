//! The MaintenancePauses that are deleted along with their CRD. Nobody has resumed those, so a job
//! stops until the CRD is back, and then creates them again.

use std::sync::Arc;

use kube::Resource;
use nodeward_api::{HOW_TO_INSTALL, MaintenancePause, Mode};
use nodeward_model::UnixTime;
use nodeward_runtime::blocked::Blocked;
use nodeward_runtime::source::Object;
use nodeward_runtime::{ApiError, Client};
use serde_json::json;

use super::input::installed_since;
use super::pauses::{PauseObject, Pauses};

#[derive(Default)]
pub struct LostPauses {
    /// The pauses that were in force at the last pass.
    known: Vec<Arc<PauseObject>>,
    lost: Vec<Arc<PauseObject>>,
}

impl LostPauses {
    /// Takes in the pauses of this pass. The inner error blocks the pass while any is lost.
    pub async fn restore(
        &mut self,
        client: &Client,
        pauses: &Pauses,
        mode: Mode,
    ) -> Result<Result<(), Blocked>, ApiError> {
        let is_gone =
            |old: &Arc<PauseObject>| pauses.objects.iter().all(|new| new.name != old.name);
        let collection = PauseObject::all();
        self.lost.retain(is_gone);
        if mode == Mode::Enforce && self.known.iter().chain(&self.lost).any(is_gone) {
            // A pause that is older than the CRD went with an earlier one.
            let since = installed_since(client, &collection).await?;
            self.lost.extend(self.known.extract_if(.., |old| is_gone(old) && old.created < since));
            for pause in self.lost.iter().filter(|_| since < UnixTime::MAX) {
                let (version, kind) =
                    (MaintenancePause::api_version(&()), MaintenancePause::kind(&()));
                let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": pause.name}, "spec": pause.spec});
                match client.create_strictly(&collection, &object, false).await {
                    Err(error) if error.code() != Some(409) => return Err(error),
                    _ => {}
                }
            }
        }
        if !self.lost.is_empty() {
            return Ok(Err(Blocked::until_change("NotSynced", HOW_TO_INSTALL)));
        }
        self.known = pauses.in_force().cloned().collect();
        Ok(Ok(()))
    }
}
