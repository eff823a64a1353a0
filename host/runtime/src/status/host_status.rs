//! Keeps `HostStatus/cluster` equal to what the reconcilers report.

use std::time::Duration;

use jiff::Timestamp;
use nodeward_api::{HostState, HostStatus, HostStatusSpec, SINGLETON};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{BySource, Inputs, Report, Reports, StatusWriter, conditions};
use crate::{ApiError, Backoff, Client, Collection};

/// Reports that arrive within this time of a write share the next one.
const PACE: Duration = Duration::from_millis(250);

/// The backoff between repairs is reset after this long without a repair.
const BACKOFF_RESET: Duration = Duration::from_secs(60);

/// The result of one attempt to bring the status up to date.
struct Written {
    is_changed: bool,
    /// The time at which a condition will change even if no new report arrives.
    due: Option<Timestamp>,
}

/// Slows down repairs, which are writes that only undo someone else's edit. Without a backoff, a
/// mutating webhook would make the controller rewrite the status continuously.
#[derive(Default)]
struct Repairs {
    backoff: Backoff,
    last: Option<Instant>,
}

impl Repairs {
    /// Records a repair, and returns how long to wait before the next one.
    fn count(&mut self) -> Duration {
        if self.last.replace(Instant::now()).is_some_and(|last| last.elapsed() > BACKOFF_RESET) {
            self.backoff = Backoff::default();
        }
        if self.backoff.attempts() == 5 {
            tracing::warn!("something keeps changing HostStatus; look for a mutating webhook");
        }
        self.backoff.delay()
    }
}

/// Updates HostStatus whenever a report changes or someone else edits the object, and never
/// returns.
pub(super) async fn keep_current(writer: &StatusWriter, client: &Client, holds_lease: bool) {
    let mut reports = writer.channels.reports.subscribe();
    let mut observed = writer.channels.observed.subscribe();
    let mut check = client.health.check("writing HostStatus");
    // The cache only signals an edit or a deletion. Each write starts from a fresh read, to avoid
    // conflicts.
    let mut stored = writer.stored();
    let (mut repairs, mut is_repair) = (Repairs::default(), false);
    loop {
        // The inputs are read before the reports, because a reconciler publishes its inputs after
        // the report that goes with them.
        let inputs = observed.borrow_and_update().clone();
        let latest = reports.borrow_and_update().clone();
        let Written { is_changed, due } = match write(writer, client, &latest, inputs).await {
            Ok(written) => written,
            Err(error) if error.code() == Some(409) => {
                Written { is_changed: false, due: Some(Timestamp::now()) }
            }
            Err(error) => {
                check.wait_after(&error).await;
                continue;
            }
        };
        check.succeeded();
        sleep(PACE).await;

        let rest = (is_repair && is_changed).then(|| repairs.count());
        let edited_by_others = async {
            sleep(rest.unwrap_or_default()).await;
            loop {
                stored.changed().await;
                if stored.snapshot().is_ok_and(|all| holds_lease || all.is_empty()) {
                    break;
                }
            }
        };
        let wait =
            due.map(|due| Timestamp::now().duration_until(due).try_into().unwrap_or_default());
        is_repair = tokio::select! {
            _ = reports.changed() => false,
            _ = observed.changed() => false,
            () = edited_by_others => true,
            () = sleep(wait.unwrap_or_default()), if wait.is_some() => false,
        };
    }
}

/// Reads HostStatus, creates it if it is absent, and updates its status if that differs.
async fn write(
    writer: &StatusWriter,
    client: &Client,
    reports: &Reports,
    observed: BySource<Inputs>,
) -> Result<Written, ApiError> {
    let statuses = Collection::of::<HostStatus>();
    let found = client.get::<HostStatus>(&statuses, SINGLETON).await?;
    let mut object = found.unwrap_or_else(|| HostStatus::new(SINGLETON, HostStatusSpec::default()));
    if object.metadata.resource_version.is_none() {
        client.put(&statuses, &mut object).await?;
    }
    let reported = reports.iter().map(|(source, report)| Some((*source, report.as_ref()?)));
    let stored = object.status.take().unwrap_or_default();
    let controller = Some(writer.controller.clone());
    let Some(reports) = reported.collect::<Option<Vec<_>>>() else {
        // The controller's settings are written before every job has reported, because commands
        // plan with them.
        let is_changed = stored.controller != controller;
        if is_changed {
            object.status = Some(HostState { controller, ..stored });
            client.put_status(&statuses, &mut object).await?;
        }
        return Ok(Written { is_changed, due: None });
    };

    let generation = object.metadata.generation.unwrap_or_default();
    let joined = conditions::join(
        &reports,
        &stored.conditions,
        generation,
        writer.degraded_after,
        Timestamp::now(),
    );
    let state = HostState {
        observed_generation: generation,
        conditions: joined.conditions,
        controller,
        leader: client.term.as_ref().map(|term| term.holder.clone()),
        observed: observed.into_iter().map(|(job, inputs)| (job.to_lowercase(), inputs)).collect(),
        ..HostState::default()
    };
    let (mut fields, mut before) = (json!(state), json!(stored));
    for (source, Report { section, .. }) in reports {
        let field = source.to_lowercase();
        fields[&field] = section.clone().unwrap_or_else(|| before[&field].take());
    }
    let state = serde_json::from_value(fields).expect("each section has the type of its field");

    let is_changed = stored != state;
    if is_changed {
        object.status = Some(state);
        client.put_status(&statuses, &mut object).await?;
    }
    Ok(Written { is_changed, due: joined.due })
}
