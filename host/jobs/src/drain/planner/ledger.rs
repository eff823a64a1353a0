//! What the ledger holds: the slots, and the nodes that are backing off.

use std::collections::BTreeMap;
use std::fmt;

use nodeward_model::UnixTime;
use nodeward_model::node::Uid;
use nodeward_model::text::{Pairs, Text};

use super::slot::SlotContext;
use super::{
    Daemon, Disruption, EndedTrip, Memberships, Override, PodWait, Repair, Tool, Trip, marks,
};

const MAX_ATTEMPTS: usize = 5;
const MAX_FAILED_DEMANDS: usize = 8;
const MAX_BACKOFFS: usize = 200;
const LONGEST_BACKOFF: i64 = 3600;

/// The contents of the DrainLedger, which is what a new leader needs in order to carry on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// The first part of new slots' ids. It differs for each holder of the ledger, even if the
    /// ledger is deleted.
    pub term: Text,
    pub serial: u64,
    /// The slots in use, oldest first.
    pub slots: Vec<Slot>,
    pub backoffs: Vec<Backoff>,
    pub memberships: Memberships,
    /// Since when each node has waited for something that may never end by itself, keyed by its
    /// name.
    pub stalls: BTreeMap<Text, UnixTime>,
    pub repairs: Vec<Repair>,
    pub overrides: Vec<Override>,
    /// The trips that have yet to be written to their nodes' histories, oldest first.
    pub ended: Vec<EndedTrip>,
}

/// Names one cordon, and the release that ends it. It is written on the Node, and never reused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SlotId(pub Text);

/// A node's permission to be out of service. It belongs to the node, whatever demands come and go,
/// and it never expires.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Slot {
    pub id: SlotId,
    pub node: Text,
    pub uid: Uid,
    /// The pool that granted it.
    pub pool: Text,
    pub granted: UnixTime,
    pub phase: Phase,
    /// When the phase began.
    pub since: UnixTime,
    /// Whether the slot counts against `maxUnavailable` whatever the node does, since our cordon
    /// may land.
    pub is_charged: bool,
    /// Whether someone may have begun work on the node. It then never yields, and is released only
    /// once it is healthy.
    pub has_drained: bool,
    /// The tokens of the demands that have been told that the node is drained.
    pub answered: Vec<Text>,
    /// The tokens that were answered before someone lifted the cordon. It is still their turn.
    pub turn: Vec<Text>,
    /// Which pods were gone when the demands were answered.
    pub emptied: Emptied,
    pub pod_waits: Vec<PodWait>,
    /// The greatest disruption that the answered demands asked for.
    pub scope: Disruption,
    /// Who last wanted the node.
    pub origin: Origin,
    /// Whether the node's agent has seen that it is drained.
    pub is_acknowledged: bool,
    /// Since when it has been drained for an agent that has not seen that.
    pub unheard_since: Option<UnixTime>,
    /// Whether the drain could not go on at the last pass, as in a pause. The phase's time starts
    /// again afterwards.
    pub is_suspended: bool,
    /// Whether the node had been drained and did not work at the last pass.
    pub was_unfit: bool,
    /// A person has given up on the node, with `release --force`.
    pub is_abandoned: bool,
    /// What must be Ready again before the node counts as back.
    pub daemons: Vec<Daemon>,
    /// Since when one of those DaemonSets has not existed.
    pub daemon_missing_since: Option<UnixTime>,
    /// The pods that ignore the cordon and were there when evictions began. Their replacements stay.
    pub evicted_once: Option<Vec<Uid>>,
    /// The node's labels that budgets go by, for when its Node has been deleted.
    pub labels: Pairs,
    /// The pool's `drain.timeout` and `drain.settle` in seconds, for when the pool has been deleted.
    pub timeout: i64,
    pub settle: i64,
    /// The token of a run that has asked whether the node is fit, while it is.
    pub fit_for: Option<Text>,
    /// What the node waits for, such as "it is Ready", if it has been drained and is not fit.
    pub awaited_state: Option<String>,
    /// Why a policy last found the node unfit, for when its pool has been deleted.
    pub verdict: Option<Text>,
    pub trip: Trip,
}

/// The kinds of demand that a slot last had, to tell one that was lost from one that was withdrawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// A time at which a DrainRequest or a tool's object for it existed.
    pub requested_at: Option<UnixTime>,
    pub has_need: bool,
    pub has_run: bool,
    pub tool: Option<Tool>,
}

/// How many of its pods a node has been drained of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emptied {
    /// All that the pool evicts for the slot's [`Disruption`].
    #[default]
    Fully,
    /// Only those that the demands' filters chose.
    Partly,
    /// None, as the pool's `drain.skipEviction` asks.
    NotAtAll,
}

/// How far a slot's node is on its way out of service and back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Granted,
    /// Its policies have yet to let evictions begin.
    Cordoned,
    Evicting,
    Drained,
    Releasing,
    /// Releasing, although it still has demands.
    Yielding,
    /// It is back in service, and its workloads are given time before the next node goes.
    Settling,
}

/// The wait of a node whose drain has failed, before it may get another slot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub node: Text,
    pub uid: Uid,
    pub until: UnixTime,
    /// The node's retry annotation at the time. A new one ends the wait.
    pub retry: Option<Text>,
    /// The last few attempts, oldest first.
    pub attempts: Vec<Attempt>,
    /// The tokens of the demands whose drains failed, the latest last.
    pub tokens: Vec<Text>,
}

/// One drain that failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub started: UnixTime,
    pub ended: UnixTime,
    pub reason: String,
}

impl Ledger {
    pub(super) fn new_id(&mut self) -> SlotId {
        self.serial += 1;
        SlotId(format!("{}-{}", self.term, self.serial).into())
    }

    pub fn slot(&self, node: &Uid) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.uid == *node)
    }

    pub fn backoff(&self, node: &Uid) -> Option<&Backoff> {
        self.backoffs.iter().find(|backoff| backoff.uid == *node)
    }

    /// The first wait is the pool's timeout, and it doubles for each attempt that is remembered.
    pub(super) fn back_off(&mut self, slot: &Slot, attempt: Attempt, context: &SlotContext) {
        let old = self.backoff(&slot.uid).map(|old| (old.attempts.clone(), old.tokens.clone()));
        let (mut attempts, mut tokens) = old.unwrap_or_default();
        tokens.retain(|token| context.demands.iter().all(|it| it.token != *token));
        tokens.extend(context.demands.iter().map(|it| it.token.clone()));
        tokens.drain(..tokens.len().saturating_sub(MAX_FAILED_DEMANDS));
        let factor = 1 << attempts.len().min(MAX_ATTEMPTS);
        let wait = context.rules.timeout.saturating_mul(factor).clamp(1, LONGEST_BACKOFF);
        let until = attempt.ended + wait;
        attempts.push(attempt);
        attempts.drain(..attempts.len().saturating_sub(MAX_ATTEMPTS));
        self.backoffs.retain(|old| old.uid != slot.uid);
        self.backoffs.push(Backoff {
            node: slot.node.clone(),
            uid: slot.uid.clone(),
            until,
            retry: marks::retry_of(context.node),
            attempts,
            tokens,
        });
        self.backoffs.drain(..self.backoffs.len().saturating_sub(MAX_BACKOFFS));
    }
}

impl Phase {
    pub const ALL: [Self; 7] = [
        Self::Granted,
        Self::Cordoned,
        Self::Evicting,
        Self::Drained,
        Self::Releasing,
        Self::Yielding,
        Self::Settling,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Granted => "Granted",
            Self::Cordoned => "Cordoned",
            Self::Evicting => "Evicting",
            Self::Drained => "Drained",
            Self::Releasing => "Releasing",
            Self::Yielding => "Yielding",
            Self::Settling => "Settling",
        }
    }

    /// Whether the node is on its way out of service, and is not drained yet.
    pub fn is_draining(self) -> bool {
        matches!(self, Self::Granted | Self::Cordoned | Self::Evicting)
    }
}

impl fmt::Display for SlotId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
