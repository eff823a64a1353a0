//! Writes the trips that have ended to their nodes' histories.

use std::collections::HashSet;
use std::time::Duration;

use kube::ResourceExt;
use nodeward_api::{Asker, NodeHistory, NodeHistorySpec, TripRecord};
use nodeward_model::UnixTime;
use nodeward_model::list::List;
use nodeward_model::node::{Node, find_node};
use nodeward_model::text::Text;
use nodeward_runtime::clock::time;
use nodeward_runtime::retry_queue::RetryQueue;
use nodeward_runtime::{ApiError, Client, Collection, list_all};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::planner::{EndedTrip, Ledger, Phase, Slot, Trip};

const MAX_TRIPS: usize = 20;

/// At most this many histories are being written at once.
const CONCURRENCY: usize = 16;

/// The history of a Node that has been deleted is kept for this long after its last trip.
const KEEP_SECONDS: i64 = 30 * 86_400;

/// How often such histories are looked for.
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

/// Appends each finished trip, which is one period that a node spent out of service, to that node's
/// NodeHistory. It also deletes the old histories of Nodes that are gone.
pub(super) struct HistoryWriter {
    client: Client,
    writes: RetryQueue<Text, ()>,
    /// The ids of the trips that have been written, and that the ledger may still have.
    written: HashSet<Text>,
    pruned_at: Instant,
    pruning: JoinSet<()>,
}

impl HistoryWriter {
    pub fn new(client: &Client) -> Self {
        let (writes, written, pruning) = Default::default();
        Self { client: client.clone(), writes, written, pruned_at: Instant::now(), pruning }
    }

    /// Takes the trips that have been written out of the ledger.
    pub fn forget_written(&mut self, ledger: &mut Ledger) {
        self.written.extend(self.writes.finished().into_iter().map(|(id, ())| id));
        self.written.retain(|id| ledger.ended.iter().any(|ended| ended.trip.id == *id));
        ledger.ended.retain(|ended| !self.written.contains(&ended.trip.id));
    }

    /// Starts the writes that are due. The ledger that has these trips must have been stored.
    pub fn write(&mut self, ended: &[EndedTrip], nodes: &List<Node>, now: UnixTime) {
        let first = &ended[..ended.len().min(CONCURRENCY)];
        let due = self.writes.due(&Vec::from_iter(first.iter().map(|it| it.trip.id.clone())));
        for ended in first.iter().filter(|it| due.contains(&it.trip.id)) {
            let append = append(self.client.clone(), ended.node.clone(), trip_record(ended));
            self.writes.start(ended.trip.id.clone(), append);
        }
        // Histories grow only with trips, so an idle controller has no need to list them.
        if !ended.is_empty() && self.pruned_at.elapsed() > PRUNE_EVERY {
            let (client, nodes) = (self.client.clone(), nodes.clone());
            (self.pruned_at, self.pruning) = (Instant::now(), JoinSet::new());
            self.pruning.spawn(async move {
                if let Err(error) = prune(&client, &nodes, now).await {
                    tracing::warn!("the histories of deleted nodes are kept for now: {error}");
                }
            });
        }
    }

    pub fn suspend(&mut self) {
        self.writes.due(&[]);
    }

    pub fn failure(&self) -> Option<&ApiError> {
        self.writes.failures().next().map(|(_, error)| error)
    }

    pub async fn changed(&mut self) {
        self.written.extend(self.writes.next().await.map(|(id, ())| id));
    }
}

/// The write is conditional on the version that was read, and a trip is added only once.
async fn append(client: Client, node: Text, trip: TripRecord) -> Result<(), ApiError> {
    let histories = Collection::of::<NodeHistory>();
    let found = client.get::<NodeHistory>(&histories, &node).await?;
    let mut history = found.unwrap_or_else(|| NodeHistory::new(&node, NodeHistorySpec::default()));
    let trips = &mut history.spec.trips;
    if trips.iter().any(|old| old.id == trip.id) {
        return Ok(());
    }
    trips.push(trip);
    trips.sort_by_key(|trip| trip.began.0);
    trips.drain(..trips.len().saturating_sub(MAX_TRIPS));
    client.put(&histories, &mut history).await
}

async fn prune(client: &Client, nodes: &List<Node>, now: UnixTime) -> Result<(), ApiError> {
    let histories = Collection::of::<NodeHistory>();
    let expired = |json: &str| {
        let history = serde_json::from_str::<NodeHistory>(json).ok()?;
        is_expired(&history, nodes, now).then(|| Some((history.name_any(), history.uid()?)))?
    };
    for (name, uid) in list_all(client, &histories, expired).await?.into_iter().flatten() {
        client.delete(&histories, &name, &uid).await?;
    }
    Ok(())
}

fn is_expired(history: &NodeHistory, nodes: &List<Node>, now: UnixTime) -> bool {
    let name = history.name_any();
    let last = history.spec.trips.iter().filter_map(|trip| trip.ended.as_ref()).max();
    last.is_none_or(|last| now > last.0.as_second() + KEEP_SECONDS)
        && find_node(nodes, &name).is_none()
}

pub fn trip_record(ended: &EndedTrip) -> TripRecord {
    TripRecord {
        ended: Some(time(ended.ended)),
        message: ended.message.clone(),
        ..record(&ended.trip, &ended.pool, ended.began, format!("{:?}", ended.outcome))
    }
}

/// Returns the trip of a slot that is still held.
pub fn open_trip(slot: &Slot) -> TripRecord {
    let awaited = slot.awaited_state.as_ref().filter(|_| slot.phase != Phase::Drained);
    TripRecord {
        message: awaited.map(|it| format!("it stays out until {it}")).unwrap_or_default(),
        ..record(&slot.trip, &slot.pool, slot.granted, slot.phase.name().into())
    }
}

fn record(trip: &Trip, pool: &str, began: UnixTime, outcome: String) -> TripRecord {
    let askers = trip.askers.iter().map(|it| Asker {
        requestor: it.requestor.clone(),
        reason: it.reason.clone(),
        failure: it.failure.clone().unwrap_or_default(),
    });
    TripRecord {
        id: trip.id.to_string(),
        pool: pool.into(),
        asked_by: askers.collect(),
        began: time(began),
        drained: trip.drained.map(time),
        ended: None,
        evicted_count: trip.evicted.count as i64,
        evicted: trip.evicted.names.clone(),
        outcome,
        message: String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_old_history_of_a_deleted_node_expires() {
        let trip = record(&Trip::default(), "all", 0, String::new());
        let trips = vec![TripRecord { ended: Some(time(100)), ..trip }];
        let nodes = List::from_iter([Node { name: "here".into(), ..Node::default() }.into()]);
        let expires = |name, now| {
            is_expired(
                &NodeHistory::new(name, NodeHistorySpec { trips: trips.clone() }),
                &nodes,
                now,
            )
        };
        let late = 101 + KEEP_SECONDS;
        assert_eq!(
            [expires("gone", late), expires("gone", late - 1), expires("here", late)],
            [true, false, false]
        );
    }
}
