//! Connects a job's brake to the cluster. The brake holds risky changes until a person approves
//! them. Its state is stored in a BrakeLedger, and its holds and approvals are in HostStatus.

mod approvals;
mod status;
mod store;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ObjectMeta;
use nodeward_api::BrakeLedger;
use nodeward_model::brake::Brake;
use serde::Deserialize;

use crate::{ApiError, Client, Collection, UnreadableLedger};

pub use status::{finding, hold_status};
pub use store::BrakeStore;

/// Parses the brake that is stored in a ledger. A value that cannot be parsed is an error, because
/// skipping the value could release a hold.
pub fn read_ledger(ledger: &BrakeLedger) -> Result<Brake, UnreadableLedger> {
    let name = ledger.metadata.name.as_deref().unwrap_or_default();
    serde_path_to_error::deserialize(serde_json::Value::from(ledger.spec.brake.clone())).map_err(
        |error| UnreadableLedger(format!("the BrakeLedger {name} cannot be read: {error}")),
    )
}

/// Returns the metadata of a kind's CRD, or None if the CRD is absent or is being deleted. The API
/// server deletes a CRD's objects while it still serves the kind, so only the CRD shows whether the
/// objects were deleted on purpose or along with it.
pub async fn installed_crd(
    client: &Client,
    kind: &Collection,
) -> Result<Option<ObjectMeta>, ApiError> {
    #[derive(Deserialize)]
    struct Crd {
        metadata: ObjectMeta,
    }
    let crds = Collection::of::<CustomResourceDefinition>();
    let found = client.get::<Crd>(&crds, &kind.to_string()).await?.map(|crd| crd.metadata);
    Ok(found.filter(|meta| meta.deletion_timestamp.is_none()))
}
