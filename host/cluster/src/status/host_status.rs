//! Keeps `HostStatus/cluster` equal to what the loops report.

use std::time::Duration;

use jiff::Timestamp;
use nodeward_api::{HostState, HostStatus, HostStatusSpec, SINGLETON};
use tokio::time::sleep;

use super::{Reports, StatusWriter, conditions};
use crate::{ApiError, Client, Collection};

/// Reports that arrive within this time of a write share the next one.
const PACE: Duration = Duration::from_millis(250);

pub(super) async fn keep_current(writer: &StatusWriter, client: &Client, is_alone: bool) {
    let mut reports = writer.reports.subscribe();
    let mut trouble = client.health.trouble("writing HostStatus");
    // Only to hear of an edit or a deletion. Each write starts from a fresh read, so none conflicts.
    let mut stored = writer.stored();
    loop {
        let latest = reports.borrow_and_update().clone();
        let due = match write(writer, client, &latest).await {
            Ok(due) => due,
            Err(error) if error.code() == Some(409) => Some(Timestamp::now()),
            Err(error) => {
                trouble.wait_after(&error).await;
                continue;
            }
        };
        trouble.succeeded();
        sleep(PACE).await;

        let tampered = async {
            loop {
                stored.changed().await;
                if stored.snapshot().is_ok_and(|all| is_alone || all.iter().len() == 0) {
                    break;
                }
            }
        };
        let wait =
            due.map(|due| Timestamp::now().duration_until(due).try_into().unwrap_or_default());
        tokio::select! {
            _ = reports.changed() => {}
            () = tampered => {}
            () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
        }
    }
}

/// Returns the time at which the status will be out of date by itself.
async fn write(
    writer: &StatusWriter,
    client: &Client,
    reports: &Reports,
) -> Result<Option<Timestamp>, ApiError> {
    let statuses = Collection::of::<HostStatus>();
    let found = client.get::<HostStatus>(&statuses, SINGLETON).await?;
    let mut object = found.unwrap_or_else(|| HostStatus::new(SINGLETON, HostStatusSpec::default()));
    if object.metadata.resource_version.is_none() {
        client.put(&statuses, &mut object).await?;
    }
    let spoken = reports.iter().map(|(source, report)| Some((*source, report.as_ref()?)));
    let Some(reports) = spoken.collect::<Option<Vec<_>>>() else { return Ok(None) };

    let stored = object.status.take().unwrap_or_default();
    let generation = object.metadata.generation.unwrap_or_default();
    let joined = conditions::join(
        &reports,
        &stored.conditions,
        generation,
        writer.inertia,
        Timestamp::now(),
    );
    let mut state = HostState {
        observed_generation: generation,
        conditions: joined.conditions,
        controller: Some(writer.controller.clone()),
        ..HostState::default()
    };
    reports.iter().for_each(|(_, report)| state.fill(&report.section, &stored));

    if state != stored {
        object.status = Some(state);
        client.put_status(&statuses, &mut object).await?;
    }
    Ok(joined.due)
}
