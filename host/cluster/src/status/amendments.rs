//! Writes to the statuses of objects other than HostStatus, and to what else is the writer's.

use serde_json::Value;
use tokio::sync::watch;

use super::BySource;
use crate::{Client, Collection};

/// A JSON patch that tests what it was made from. A loop asks for it until its cache shows the
/// result, and it is sent once.
#[derive(Clone, Debug, PartialEq)]
pub struct Amendment {
    pub collection: Collection,
    pub name: String,
    /// Such as `status`.
    pub part: Option<&'static str>,
    pub steps: Value,
}

pub(super) async fn write_all(
    mut wanted: watch::Receiver<BySource<Vec<Amendment>>>,
    client: &Client,
) {
    let mut trouble = client.health.trouble("writing statuses");
    let mut sent: Vec<Amendment> = Vec::new();
    loop {
        let next = {
            let wanted = wanted.borrow_and_update();
            sent.retain(|sent| wanted.values().any(|all| all.contains(sent)));
            wanted.values().flatten().find(|next| !sent.contains(next)).cloned()
        };
        let Some(next) = next else {
            trouble.succeeded();
            let _ = wanted.changed().await;
            continue;
        };
        match client.json_patch(&next.collection, &next.name, next.part, &next.steps).await {
            Ok(()) => sent.push(next),
            // The object has moved on, and the loop will hear of that.
            Err(error) if matches!(error.code(), Some(404 | 409 | 422)) => {
                tracing::info!("{error}");
                sent.push(next);
            }
            Err(error) => trouble.wait_after(&error).await,
        }
    }
}
