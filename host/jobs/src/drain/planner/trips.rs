//! What a node's history will say of a slot. It is kept in the ledger until it has been written.

use nodeward_model::UnixTime;
use nodeward_model::text::{Text, printable, texts};
use serde::{Deserialize, Serialize};

use super::{Demand, EvictionScope, Ledger, Phase, Plan, Slot, SlotProgress, View};

const MAX_ASKERS: usize = 5;
const MAX_PODS: usize = 10;
const MAX_TEXT_BYTES: usize = 200;

/// If histories cannot be written, the ledger keeps only the latest trips that fit in this.
const MAX_ENDED_BYTES: usize = 400 << 10;

/// One trip out of service.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct Trip {
    /// The first id of its slot.
    pub id: Text,
    pub askers: Vec<Asker>,
    pub cordoned: Option<UnixTime>,
    pub drained: Option<UnixTime>,
    pub released: Option<UnixTime>,
    pub evicted: PodList,
    /// The pods that were there when the evictions that are under way began.
    pub evicting: Option<PodList>,
}

/// Someone who has asked for the node during a trip.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Asker {
    token: Text,
    pub requestor: String,
    pub reason: String,
    pub failure: Option<String>,
}

/// A number of pods, and the names of the first few.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct PodList {
    pub count: usize,
    pub names: Vec<String>,
}

/// A trip whose slot is free again.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct EndedTrip {
    pub node: Text,
    pub pool: Text,
    pub began: UnixTime,
    pub ended: UnixTime,
    pub outcome: Outcome,
    pub message: String,
    pub trip: Trip,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum Outcome {
    /// It was drained, and is back in service.
    Returned,
    /// Nobody wanted it any more, before it was drained.
    Cancelled,
    /// It could not be drained, and gave up its turn.
    Yielded,
    /// A person gave up on it, with `release --force`.
    Abandoned,
    NodeDeleted,
}

/// Brings the trips in a plan's ledger up to date, and ends those whose slots were `before` it.
pub(super) fn follow(view: &View, before: &[Slot], plan: &mut Plan, now: UnixTime) {
    for slot in &mut plan.ledger.slots {
        view.demands_on(&slot.node).iter().for_each(|demand| slot.trip.note_asker(demand));
        slot.note_times(now);
        slot.note_evictions(view, plan.progress.get(&slot.node));
    }
    let ledger = &mut plan.ledger;
    for slot in before.iter().filter(|slot| slot.trip.cordoned.is_some()) {
        if ledger.slots.iter().all(|other| other.trip.id != slot.trip.id) {
            ledger.ended.push(slot.end_trip(view, ledger, now));
        }
    }
    let mut bytes = 0;
    let too_old = ledger.ended.iter().rposition(|ended| {
        bytes += ended.bytes();
        bytes > MAX_ENDED_BYTES
    });
    ledger.ended.drain(..too_old.map_or(0, |last| last + 1));
}

impl EndedTrip {
    /// About how much room it takes in the ledger.
    fn bytes(&self) -> usize {
        let asker = |it: &Asker| {
            100 + it.requestor.len() + it.reason.len() + it.failure.as_ref().map_or(0, String::len)
        };
        let pods = self.trip.evicted.names.iter().map(String::len);
        let own = 300 + self.node.len() + self.pool.len() + self.message.len();
        own + self.trip.askers.iter().map(asker).chain(pods).sum::<usize>()
    }
}

impl Trip {
    /// A demand that only gets a new token keeps its entry, unless that tells of a failure.
    fn note_asker(&mut self, demand: &Demand) {
        let short = |text: &str| printable(text, MAX_TEXT_BYTES);
        let new = Asker {
            token: demand.token.clone(),
            requestor: short(&demand.asker()),
            reason: short(&demand.reason),
            failure: demand.failure.as_deref().map(short),
        };
        let is_same = |old: &&mut Asker| {
            old.token == new.token
                || (old.failure.is_none()
                    && (&old.requestor, &old.reason) == (&new.requestor, &new.reason))
        };
        match self.askers.iter_mut().find(is_same) {
            Some(old) => (old.token, old.failure) = (new.token, new.failure.or(old.failure.take())),
            None => self.askers.push(new),
        }
        self.askers.drain(..self.askers.len().saturating_sub(MAX_ASKERS));
    }
}

impl Slot {
    /// Whether a demand with this token has had its turn during this slot.
    pub(super) fn has_asker(&self, token: &Text) -> bool {
        self.phase != Phase::Yielding && self.trip.askers.iter().any(|it| it.token == *token)
    }

    fn note_times(&mut self, now: UnixTime) {
        if self.has_drained || matches!(self.phase, Phase::Cordoned | Phase::Evicting) {
            self.trip.cordoned.get_or_insert(now);
        }
        if self.has_drained {
            self.trip.drained.get_or_insert(now);
        }
        self.trip.released = (self.phase == Phase::Settling).then_some(self.since);
    }

    /// The pods are counted when evictions begin and end, so that no eviction writes the ledger.
    fn note_evictions(&mut self, view: &View, progress: Option<&SlotProgress>) {
        if self.phase == Phase::Evicting {
            let pods = progress.iter().flat_map(|it| &it.pods).map(|(pod, _)| pod);
            let pods = Vec::from_iter(pods.filter(|pod| !pod.is_deleting()));
            if !pods.is_empty() && self.trip.evicting.is_none() {
                let names = texts(pods.iter().take(MAX_PODS));
                self.trip.evicting = Some(PodList { count: pods.len(), names });
            }
        } else if let Some(PodList { count, mut names }) = self.trip.evicting.take() {
            let pool = view.pools.iter().find(|pool| pool.name == self.pool);
            let scope = EvictionScope::new(view.demands_on(&self.node), pool.map(|pool| &**pool));
            let pods = view.workloads.iter().flat_map(|all| all.on(&self.node));
            let left = pods.filter(|pod| scope.takes(pod) && !pod.is_deleting());
            let left = if self.phase == Phase::Drained { Vec::new() } else { texts(left) };
            names.retain(|name| !left.contains(name));
            let evicted = &mut self.trip.evicted;
            evicted.count += count.saturating_sub(left.len()).max(names.len());
            evicted.names.extend(names);
            evicted.names.truncate(MAX_PODS);
        }
    }

    fn end_trip(&self, view: &View, ledger: &Ledger, now: UnixTime) -> EndedTrip {
        let outcome = match view.node(&self.node) {
            _ if self.is_abandoned => Outcome::Abandoned,
            node if node.is_none_or(|node| node.uid != self.uid) => Outcome::NodeDeleted,
            _ if self.phase == Phase::Yielding => Outcome::Yielded,
            _ if self.trip.drained.is_some() => Outcome::Returned,
            _ => Outcome::Cancelled,
        };
        let attempt = ledger.backoff(&self.uid).and_then(|backoff| backoff.attempts.last());
        let attempt = attempt.filter(|it| outcome == Outcome::Yielded && it.ended >= self.granted);
        EndedTrip {
            node: self.node.clone(),
            pool: self.pool.clone(),
            began: self.granted,
            ended: self.trip.released.unwrap_or(now),
            outcome,
            message: attempt.map(|it| printable(&it.reason, MAX_TEXT_BYTES)).unwrap_or_default(),
            trip: self.trip.clone(),
        }
    }
}
