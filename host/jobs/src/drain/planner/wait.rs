//! Every reason that a node may have to wait.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use nodeward_model::UnixTime;
use nodeward_model::text::{Text, joined};

use super::{Loss, Pod};

/// How many pods a message names.
const MAX_PODS: usize = 3;

/// Why a node has no slot, or why its drain does not go on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wait {
    NoNode,
    /// It was drained, and its Node has been deleted.
    NodeDeleted,
    /// It was drained, and its demands are gone although nobody has withdrawn them.
    DemandsLost {
        node: Text,
        loss: Loss,
    },
    NoPool,
    /// The pool that it was asked for in has gone, or no longer selects it.
    PoolChanged {
        from: Text,
    },
    /// A pool that would have had the node went a moment before it was asked for.
    PoolMissing {
        pool: Text,
        until: UnixTime,
    },
    NodeUnreadable,
    BeingRemoved,
    InvalidPool(String),
    /// With the text of the pool's pauses.
    Paused(Text),
    /// Only its agent wants it, and it is not Ready.
    AgentSilent,
    /// It has yielded, and its agent has not reported since.
    AgentBehind,
    /// A pod on it asks not to be disrupted.
    ProtectedPod {
        pod: String,
        annotation: &'static str,
        until: Option<UnixTime>,
    },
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
    /// `maxDomains` is reached, counting the domains that have a node down.
    DomainDown {
        key: Text,
        domain: Text,
        max: usize,
    },
    ControlPlaneBusy,
    ControlPlaneDown,
    /// It is next, unless the deletions of requests that have just begun reach its own.
    Withdrawals,
    OwnNode,
    /// The `node-health` policies have yet to check the pool's nodes.
    HealthPending,
    /// Only a run wants it, and it is not fit.
    Unfit,
    /// Its run is being tried on another node.
    Trial,
    /// It is the turn of a demand that cannot share the node with this one.
    Turn {
        holder: Text,
    },
    /// The limit across all pools that this flag sets is reached.
    ClusterLimit {
        flag: &'static str,
        max: usize,
    },
    /// It is cordoned, and a demand has asked that these pods are let finish.
    PodsFinishing {
        pods: Vec<Arc<Pod>>,
        until: Option<UnixTime>,
    },
    /// It is cordoned, and cloud load balancers are given time to stop using it.
    LoadBalancers {
        until: UnixTime,
    },
}

impl Wait {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoNode => "NodeNotFound",
            Self::NodeDeleted => "NodeDeleted",
            Self::DemandsLost { .. } => "RequestsLost",
            Self::NoPool => "NoPool",
            Self::PoolChanged { .. } => "PoolChanged",
            Self::PoolMissing { .. } => "PoolMissing",
            Self::NodeUnreadable => "NodeUnreadable",
            Self::BeingRemoved => "NodeBeingRemoved",
            Self::InvalidPool(_) => "InvalidPool",
            Self::Paused(_) => "Paused",
            Self::AgentSilent | Self::AgentBehind => "AgentSilent",
            Self::ProtectedPod { .. } => "DoNotDisrupt",
            Self::WindowClosed { .. } => "WindowClosed",
            Self::BackingOff { .. } => "BackingOff",
            Self::NotSynced | Self::HealthPending => "NotSynced",
            Self::PolicyUnavailable { reason, .. } => reason,
            Self::HeldByPolicy { .. } => "HeldByPolicy",
            Self::NoSlot { .. } => "NoFreeSlot",
            Self::TooManyUnavailable { .. } => "TooManyUnavailable",
            Self::Topology { .. } | Self::DomainDown { .. } => "TopologyLimit",
            Self::ControlPlaneBusy | Self::ControlPlaneDown => "ControlPlaneLimit",
            Self::Withdrawals => "RequestsBeingDeleted",
            Self::OwnNode => "ControllersNode",
            Self::Unfit => "NodeUnfit",
            Self::Trial => "RunOnTrial",
            Self::Turn { .. } => "NodeInUse",
            Self::ClusterLimit { .. } => "ClusterLimit",
            Self::PodsFinishing { .. } => "WaitingForPods",
            Self::LoadBalancers { .. } => "LeavingLoadBalancers",
        }
    }

    /// When a cordoned node's wait ends by time alone.
    pub(super) fn ends_at(&self) -> Option<UnixTime> {
        match self {
            Self::PodsFinishing { until, .. } => *until,
            Self::LoadBalancers { until } => Some(*until),
            _ => None,
        }
    }

    /// It waits only for other nodes to be done.
    pub fn is_in_line(&self) -> bool {
        matches!(
            self,
            Self::NoSlot { .. }
                | Self::TooManyUnavailable { .. }
                | Self::Topology { .. }
                | Self::DomainDown { .. }
                | Self::ControlPlaneBusy
                | Self::ControlPlaneDown
                | Self::Withdrawals
                | Self::OwnNode
                | Self::HealthPending
                | Self::Trial
                | Self::ClusterLimit { .. }
        )
    }

    /// With no slot in use, it will last until a node that is down recovers.
    pub(super) fn is_for_nodes_down(&self) -> bool {
        matches!(
            self,
            Self::TooManyUnavailable { .. } | Self::DomainDown { .. } | Self::ControlPlaneDown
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
            Self::NodeDeleted => f.write_str(
                "its Node was deleted while it was out, so it counts as unavailable until it returns; if it never will, run `nodeward release --force`",
            ),
            Self::DemandsLost { node, loss } => write!(f, "{loss}, so work on it may still be going on; undo that, or run: nodeward release --force {node}"),
            Self::PoolChanged { from } => write!(
                f,
                "it was in pool {from}, which is gone or no longer selects it; put that back, or run `nodeward retry` to drain it under its new pool's rules"
            ),
            Self::PoolMissing { pool, until } => {
                write!(f, "pool {pool} has only just lost it, and is waited for until {}", time(until))
            }
            Self::Paused(reason) => write!(f, "the pool is paused: {reason}"),
            Self::AgentSilent => {
                f.write_str("only its agent asks for it, and cannot act until the node is Ready")
            }
            Self::AgentBehind => f.write_str("only its agent asks for it, and that agent has stopped responding"),
            Self::ProtectedPod { pod, annotation, .. } => {
                write!(f, "pod {pod} asks not to be disrupted, with the annotation {annotation}")
            }
            Self::DomainDown { key, domain, max } => write!(
                f,
                "a node with {key}={domain} is unavailable, so the pool's limit on that label is reached (maxDomains is {max})"
            ),
            Self::ControlPlaneBusy => {
                f.write_str("another control-plane node holds a slot, and they go one at a time")
            }
            Self::ControlPlaneDown => {
                f.write_str("another control-plane node is down, and they go one at a time")
            }
            Self::Withdrawals => {
                f.write_str("requests have just been deleted; it goes in a moment, unless its own is too")
            }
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
            Self::HealthPending => f.write_str("the pool's node-health policies have yet to check its nodes"),
            Self::Unfit => f.write_str("it is not fit, and a run begins only on a node that is"),
            Self::Trial => f.write_str("its run is being tried on one node first"),
            Self::Turn { holder } => write!(f, "{holder} has the node first, and this follows in the same slot"),
            Self::ClusterLimit { flag, max } => write!(f, "the limit across all pools is reached ({flag} is {max})"),
            Self::PodsFinishing { pods, until } => {
                f.write_str("it is cordoned, and nothing is evicted until these pods end")?;
                until.iter().try_for_each(|until| write!(f, ", or until {}", time(until)))?;
                let more = if pods.len() > MAX_PODS { ", …" } else { "" };
                write!(f, ": {}{more}", joined(pods.iter().take(MAX_PODS)))
            }
            Self::LoadBalancers { until } => {
                write!(f, "it is cordoned, and load balancers have until {} to stop using it", time(until))
            }
        }
    }
}
