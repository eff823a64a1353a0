//! `nodeward history`.

mod timeline;

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Node;
use nodeward_api::{MaintenancePool, NodeHistory, TripRecord};
use nodeward_jobs::drain::{open_trip, trip_record};
use nodeward_jobs::flags::object_name;
use nodeward_model::text::{counted, joined};
use nodeward_output as output;
use nodeward_output::Output;
use nodeward_runtime::clock::now;
use nodeward_runtime::{Client, Collection, list_all};
use serde::Serialize;
use serde_json::Value;

use super::{liveness, maintenance};
use crate::flags::Connection;

/// List the times that nodes were out of service: who asked, why, what was evicted and how it ended
///
/// The last 20 trips of each node are kept. Those of a deleted Node go 30 days after its last trip.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  nodeward history worker-1
  nodeward history --pool workers --since 24h")]
pub struct Args {
    /// Show this node alone, in full
    #[arg(value_name = "NODE", value_parser = maintenance::node_name)]
    node: Option<String>,
    /// Show this pool alone, and draw its timeline
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    pool: Option<String>,
    /// Leave out the trips that ended longer ago than this, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = age)]
    since: Option<Duration>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct History {
    /// Oldest first.
    trips: Vec<Trip>,
}

#[derive(Serialize)]
struct Trip {
    node: String,
    #[serde(flatten)]
    record: TripRecord,
}

fn age(text: &str) -> Result<Duration, &'static str> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let signed = text.parse::<jiff::Span>().and_then(|span| span.to_duration(days));
    signed.and_then(Duration::try_from).map_err(|_| "give a duration such as 90m, 12h or 30d")
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let client = connection.client().await?;
    liveness::warn_if_absent(&client, connection).await;
    let (mut trips, now) = (read(&client, args.node.as_deref()).await?, now());
    trips.retain(|trip| args.node.as_ref().is_none_or(|node| *node == trip.node));
    trips.retain(|trip| args.pool.as_ref().is_none_or(|pool| *pool == trip.record.pool));
    if trips.is_empty() {
        ensure_exists(&client, "node", Collection::of::<Node>(), args.node.as_deref()).await?;
        ensure_exists(&client, "pool", Collection::of::<MaintenancePool>(), args.pool.as_deref())
            .await?;
    }
    let earliest =
        args.since.map_or(i64::MIN, |since| now.saturating_sub_unsigned(since.as_secs()));
    trips.retain(|trip| trip.end(now) >= earliest);
    Ok(args.output.print(&History { trips }, |History { trips }| {
        match (&args.node, &args.pool) {
            _ if trips.is_empty() => vec!["No trip out of service is on record.".into()],
            (Some(_), _) => trips.iter().map(|trip| in_full(trip, now)).collect(),
            (None, Some(_)) => vec![table(trips, now), timeline::draw(trips, now)],
            (None, None) => vec![table(trips, now)],
        }
    })?)
}

async fn ensure_exists(
    client: &Client,
    what: &str,
    all: Collection,
    name: Option<&str>,
) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    let found = client.get::<Value>(&all, name).await?;
    ensure!(found.is_some(), "there is no {what} {name:?}, and no history of one");
    Ok(())
}

/// Reads the trips, oldest first. A trip moves from the ledger to a NodeHistory, so the ledger is
/// read first and none is missed.
async fn read(client: &Client, node: Option<&str>) -> Result<Vec<Trip>> {
    let ledger = maintenance::ledger(client).await.unwrap_or_else(|error| {
        output::warn(&format!("the nodes that are out now are not shown: {error:#}"));
        Default::default()
    });
    let all = Collection::of::<NodeHistory>();
    let wanted = node.map_or(all.clone(), |node| all.with_field("metadata.name", node));
    let mut trips = Vec::new();
    for history in
        list_all(client, &wanted, |json| serde_json::from_str::<NodeHistory>(json)).await?
    {
        let NodeHistory { metadata, spec } = history?;
        let node = metadata.name.unwrap_or_default();
        trips.extend(spec.trips.into_iter().map(|record| Trip { node: node.clone(), record }));
    }
    let out = ledger.slots.iter().filter(|slot| slot.trip.cordoned.is_some() || slot.has_drained);
    let ended = ledger.ended.iter().map(|it| (&it.node, trip_record(it)));
    for (node, record) in ended.chain(out.map(|slot| (&slot.node, open_trip(slot)))) {
        if trips.iter().all(|other| other.record.id != record.id) {
            trips.push(Trip { node: node.to_string(), record });
        }
    }
    trips.sort_by(|a, b| (a.record.began.0, &a.node).cmp(&(b.record.began.0, &b.node)));
    Ok(trips)
}

impl Trip {
    fn start(&self) -> i64 {
        self.record.began.0.as_second()
    }

    /// A trip that has not ended lasts until now.
    fn end(&self, now: i64) -> i64 {
        self.record.ended.as_ref().map_or(now, |time| time.0.as_second()).max(self.start())
    }

    fn length(&self, now: i64) -> String {
        format!("{:#}", jiff::SignedDuration::from_secs(self.end(now) - self.start()))
    }

    fn failures(&self) -> usize {
        self.record.asked_by.iter().filter(|asker| !asker.failure.is_empty()).count()
    }

    fn outcome(&self) -> String {
        let TripRecord { outcome, ended, .. } = &self.record;
        let outcome = if ended.is_some() { outcome.clone() } else { format!("{outcome} now") };
        match self.failures() {
            0 => outcome,
            count => format!("{outcome}, after {}", counted(count, "failure")),
        }
    }
}

fn table(trips: &[Trip], now: i64) -> String {
    let rows = trips.iter().map(|trip @ Trip { node, record }| {
        let mut who = Vec::from_iter(record.asked_by.iter().map(|asker| &asker.requestor));
        who.dedup();
        let why = record.asked_by.first().map(|asker| asker.reason.clone()).unwrap_or_default();
        [
            record.began.0.to_string(),
            node.clone(),
            trip.length(now),
            record.evicted_count.to_string(),
            trip.outcome(),
            joined(who),
            why,
        ]
    });
    output::table(["BEGAN", "NODE", "OUT FOR", "EVICTED", "OUTCOME", "ASKED BY", "WHY"], rows)
}

fn in_full(trip @ Trip { record, .. }: &Trip, now: i64) -> String {
    let mut lines = vec![format!(
        "{}: out for {} in pool {}. {}",
        record.began.0,
        trip.length(now),
        record.pool,
        trip.outcome()
    )];
    lines.extend((!record.message.is_empty()).then(|| format!("  Note: {}", record.message)));
    for asker in &record.asked_by {
        let why =
            if asker.reason.is_empty() { String::new() } else { format!(": {}", asker.reason) };
        lines.push(format!("  Asked by {}{why}", asker.requestor));
        lines.extend((!asker.failure.is_empty()).then(|| format!("    Failed: {}", asker.failure)));
    }
    lines.extend(record.drained.iter().map(|at| format!("  Drained at {}", at.0)));
    lines.push(match record.evicted_count - record.evicted.len() as i64 {
        _ if record.evicted_count == 0 => "  Evicted: nothing".into(),
        ..=0 => format!("  Evicted: {}", joined(&record.evicted)),
        more => format!("  Evicted: {} and {more} more", joined(&record.evicted)),
    });
    Vec::from_iter(lines.iter().map(|line| output::inline(line))).join("\n")
}
