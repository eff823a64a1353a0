//! What a plan wants done to pods, as requests.

use std::sync::Arc;

use nodeward_api::{DrainLedger, SINGLETON};
use nodeward_model::text::Text;
use nodeward_runtime::{ApiError, Client, Collection};

use super::objects::RunObject;
use super::planner::{PodAction, is_drained_for};
use super::pods;
use crate::drain;

/// Sends one action. `run` is the run of a pod that is to be created.
pub(super) async fn send(
    client: Client,
    pods: Collection,
    action: PodAction,
    run: Option<Arc<RunObject>>,
) -> Result<(), ApiError> {
    match &action {
        PodAction::Create { name, run: run_name, step, node, token } => {
            let Some(template) = run.as_ref().and_then(|run| run.template(*step)) else {
                return Ok(());
            };
            let pod = pods::from_template(template, [name, run_name, node, token]);
            ignore_status(409, client.create_strictly(&pods, &pod, false).await)
        }
        PodAction::Bind { name, uid, node, token } => {
            if is_drained(&client, node, token).await? {
                ignore_status(409, client.bind(&pods, (name, uid), node).await)?;
                tracing::info!(pod = &**name, node = &**node, "started");
            }
            Ok(())
        }
        PodAction::Delete { name, uid } => {
            ignore_status(404, client.delete(&pods, name, uid).await)
        }
    }
}

/// Treats an error with this HTTP status as a success. It means that an earlier request has landed.
fn ignore_status(code: u16, result: Result<(), ApiError>) -> Result<(), ApiError> {
    result.or_else(|error| if error.code() == Some(code) { Ok(()) } else { Err(error) })
}

/// Whether fresh reads show the node drained for this token. A cache may not show that its cordon was lifted.
async fn is_drained(client: &Client, node: &str, token: &Text) -> Result<bool, ApiError> {
    let ledgers = Collection::of::<DrainLedger>();
    let (ledger, node) = tokio::try_join!(
        client.get::<DrainLedger>(&ledgers, SINGLETON),
        drain::read_node(client, node)
    )?;
    let ledger = ledger.and_then(|it| drain::read_ledger(&it.spec).ok()).unwrap_or_default();
    Ok(node.is_some_and(|node| {
        ledger.slot(&node.uid).is_some_and(|it| is_drained_for(it, &node, token))
    }))
}
