//! Watches and removes the approvals in HostStatus's spec, which `nodeward approve` adds.

use nodeward_api::{HostStatus, HostStatusSpec, SINGLETON};
use nodeward_model::brake::{Approvals, job_of};
use serde::Deserialize;
use serde_json::json;

use crate::{ApiError, Cache, Client, Collection};

/// Watches one job's approvals. The cache holds nothing else of HostStatus, so a write to the
/// status does not wake the job.
pub(super) fn watch(client: &Client, job: &str) -> Cache<Approvals> {
    #[derive(Default, Deserialize)]
    struct Wire {
        spec: HostStatusSpec,
    }
    let job = job.to_owned();
    let ours = Collection::of::<HostStatus>().optional().with_field("metadata.name", SINGLETON);
    Cache::start(&client.without_readiness(), ours, move |json| {
        let mut approvals = serde_json::from_str::<Wire>(json).unwrap_or_default().spec.approvals;
        approvals.retain(|digest, _| job_of(digest) == job);
        approvals
    })
}

/// Removes these approvals in one patch. The patch fails if any of them is gone or has been given
/// again, so that a new approval is never lost.
pub(super) async fn remove(client: &Client, spent: &Approvals) -> Result<(), ApiError> {
    let steps = spent.iter().flat_map(|(digest, token)| {
        let path = format!("/spec/approvals/{}", digest.replace('~', "~0").replace('/', "~1"));
        [json!({"op": "test", "path": path, "value": token}), json!({"op": "remove", "path": path})]
    });
    client.json_patch(&Collection::of::<HostStatus>(), SINGLETON, None, &steps.collect()).await
}
