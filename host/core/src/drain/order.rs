//! A pool's policies taken together, and every reason that a node may have to wait.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;

use super::hook::{Verb, Word};
use super::{Answer, DrainOrder, Request};
use crate::UnixTime;
use crate::policy::{self, Policy};
use crate::text::Text;

/// A policy that failed may only have met a busy machine.
pub const RETRY_SECONDS: i64 = 30;

/// Finds a policy by name, or says why it cannot be asked.
pub type Policies<'a> = dyn FnMut(&str) -> Result<Box<dyn Policy<DrainOrder> + 'a>, String> + 'a;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    NoNode,
    NoPool,
    NodeUnreadable,
    BeingRemoved,
    InvalidPool(String),
    Paused,
    WindowClosed {
        until: UnixTime,
    },
    BackingOff {
        until: UnixTime,
        after: String,
    },
    /// Pods and disruption budgets are still being listed.
    NotSynced,
    PolicyUnavailable {
        reason: &'static str,
        message: String,
    },
    HeldByPolicy {
        policy: Text,
        reason: String,
    },
    NoSlot {
        max_parallel: usize,
    },
    TooManyUnavailable {
        max_unavailable: usize,
    },
    Topology {
        key: Text,
        field: &'static str,
        max: usize,
    },
    OwnNode,
}

/// What the policies want, less anything that was not theirs to say. Nodes are places in `members`.
#[derive(Debug, Default)]
pub(super) struct Ordering {
    /// The first policy's order, with its reasons.
    pub next: Vec<(usize, String)>,
    /// Candidates that wait, and holders whose pods may finish.
    pub held: HashMap<usize, Wait>,
    /// Names that a policy spoke of and that were neither.
    pub strangers: Vec<(Text, String)>,
    pub again_at: Option<UnixTime>,
}

/// Fails with why, and when to try again, if any policy gives no answer.
pub(super) fn ask(
    request: &Arc<Request>,
    policies: &mut Policies,
) -> Result<Ordering, (Wait, Option<UnixTime>)> {
    let mut ordering = Ordering::default();
    for (rank, name) in request.pool.policies.iter().enumerate() {
        let mut policy = policies(name).map_err(|message| {
            (Wait::PolicyUnavailable { reason: "PolicyNotLoaded", message }, None)
        })?;
        let answer = policy::ask(&mut *policy, request, Ok).map_err(|error| {
            let wait = Wait::PolicyUnavailable {
                reason: error.fault.reason(),
                message: error.to_string(),
            };
            (wait, Some(request.now + RETRY_SECONDS))
        })?;

        let Heard { words, unnamed, strangers } = request.sift(answer);
        ordering.strangers.extend(strangers.into_iter().map(|node| (name.clone(), node)));
        for (place, Word { verb, reason, until, .. }) in words {
            match verb {
                Verb::Go => ordering.next.extend((rank == 0).then_some((place, reason))),
                Verb::Wait | Verb::LetFinish => {
                    ordering
                        .held
                        .entry(place)
                        .or_insert(Wait::HeldByPolicy { policy: name.clone(), reason });
                    let until = until.map(|until| until.max(request.now + 1));
                    ordering.again_at = until.into_iter().chain(ordering.again_at).min();
                }
            }
        }
        for place in unnamed.into_iter().filter(|_| rank == 0) {
            let reason = "it does not name the node".into();
            ordering.held.insert(place, Wait::HeldByPolicy { policy: name.clone(), reason });
        }
    }
    ordering.next.retain(|(place, _)| !ordering.held.contains_key(place));
    Ok(ordering)
}

/// One policy's answer, less anything that was not its to say.
#[derive(Default)]
pub(super) struct Heard {
    /// The first word on each node, with the node's place in `members`.
    pub words: Vec<(usize, Word)>,
    /// The candidates that it did not speak of.
    pub unnamed: Vec<usize>,
    pub strangers: Vec<String>,
}

impl Request {
    pub(super) fn sift(&self, answer: Answer) -> Heard {
        let places = |places: &[usize]| -> HashMap<&str, usize> {
            places.iter().map(|&place| (&*self.members[place].node.name, place)).collect()
        };
        let (waiting, evicting) = (places(&self.waiting), places(&self.evicting));
        let (mut heard, mut spoken_of) = (Heard::default(), HashSet::new());
        for word in answer.words {
            let among = if word.verb == Verb::LetFinish { &evicting } else { &waiting };
            match among.get(&*word.node) {
                Some(&place) if spoken_of.insert(place) => heard.words.push((place, word)),
                Some(_) => {}
                None => heard.strangers.push(word.node),
            }
        }
        heard.unnamed.extend(self.waiting.iter().filter(|place| !spoken_of.contains(place)));
        heard
    }
}

impl Wait {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoNode => "NodeNotFound",
            Self::NoPool => "NoPool",
            Self::NodeUnreadable => "NodeUnreadable",
            Self::BeingRemoved => "NodeBeingRemoved",
            Self::InvalidPool(_) => "InvalidPool",
            Self::Paused => "Paused",
            Self::WindowClosed { .. } => "WindowClosed",
            Self::BackingOff { .. } => "BackingOff",
            Self::NotSynced => "NotSynced",
            Self::PolicyUnavailable { reason, .. } => reason,
            Self::HeldByPolicy { .. } => "HeldByPolicy",
            Self::NoSlot { .. } => "NoFreeSlot",
            Self::TooManyUnavailable { .. } => "TooManyUnavailable",
            Self::Topology { .. } => "TopologyLimit",
            Self::OwnNode => "ControllersNode",
        }
    }

    /// It waits only for other nodes to be done.
    pub fn is_in_line(&self) -> bool {
        matches!(
            self,
            Self::NoSlot { .. }
                | Self::TooManyUnavailable { .. }
                | Self::Topology { .. }
                | Self::OwnNode
        )
    }
}

/// It names no other node, or every request's status would be rewritten as the line moves.
impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = |at: &UnixTime| Timestamp::from_second(*at).unwrap_or_default();
        match self {
            Self::NoNode => f.write_str("there is no such node"),
            Self::NoPool => {
                f.write_str("no MaintenancePool selects the node, so it is never drained")
            }
            Self::NodeUnreadable => f.write_str("the Node cannot be read"),
            Self::BeingRemoved => f.write_str("the node is being removed"),
            Self::InvalidPool(error) => write!(f, "the pool is stopped: {error}"),
            Self::Paused => f.write_str("the pool is paused"),
            Self::WindowClosed { until } => {
                write!(f, "the pool's next window opens at {}", time(until))
            }
            Self::BackingOff { until, after } => {
                write!(
                    f,
                    "it gave up its turn, since {after}; it may try again at {}, or after `nodeward retry`",
                    time(until)
                )
            }
            Self::NotSynced => f.write_str("pods are still being listed"),
            Self::PolicyUnavailable { message, .. } => f.write_str(message),
            Self::HeldByPolicy { policy, reason } => write!(f, "policy {policy} says: {reason}"),
            Self::NoSlot { max_parallel } => {
                write!(f, "every slot is taken (maxParallel is {max_parallel})")
            }
            Self::TooManyUnavailable { max_unavailable } => {
                write!(
                    f,
                    "too many of the pool's nodes are unavailable (maxUnavailable is {max_unavailable})"
                )
            }
            Self::Topology { key, field, max } => {
                write!(f, "the pool's limit on {key} is reached ({field} is {max})")
            }
            Self::OwnNode => f.write_str("the controller runs on this node, so it goes last"),
        }
    }
}
