//! Taking nodes out of service: who goes next, and each step on the way out and back.
//!
//! ```text
//! waiting ─► granted ─► cordoned ─► evicting ─► drained ─► releasing ─► settling ─► gone
//!               └──────────┴──────────┴─ past its deadline, never yet drained: yield, and back off
//! ```
//!
//! The planner uses these terms:
//!
//! - A *demand* ([`Demand`]) is one reason to drain a node, and its *token* identifies it. An
//!   agent's demand is called a *need*.
//! - A *slot* ([`Slot`]) is a node's permission to be out of service. A *holder* is a node that has
//!   one.
//! - A demand is *answered* once its requester has been told that the node is drained.
//! - Demands that cannot share a node take *turns* in its slot.
//! - A node *yields* when it gives up its slot although it still has demands.
//! - A *mark* is an annotation that a drain writes on a Node.
//! - A *trip* ([`Trip`]) is one period that a node spends out of service.

mod actions;
mod affinity;
mod agents;
mod budget;
mod cluster_limit;
mod conditions;
mod demand;
mod fitness;
mod fleet;
mod forecast;
mod health;
mod holders;
mod hook;
mod index;
mod ledger;
mod loss;
mod marks;
mod membership;
mod needs;
mod order;
mod others;
mod overrides;
mod pause;
mod plan;
mod pods;
mod pool;
mod pool_pass;
mod preparation;
mod repair;
mod room;
mod run_requests;
mod same_answer;
mod scope;
mod slot;
mod snapshot;
mod taints;
mod trips;
mod turns;
mod volumes;
mod wait;
mod window;
mod withdrawals;
mod workloads;

pub use conditions::{CONDITION_REASON, ConditionChange};
pub use demand::{ATTEMPT_LABEL, Activity, Demand, Disruption, Tool};
pub use fitness::{Daemon, Unhealthy};
pub use forecast::{Forecast, forecast, lasting_obstacle, undrainable};
pub use health::{
    HealthAnswer, HealthIndex, HealthPolicies, HealthPolicy, HealthRequest, HealthSnapshot,
    NodeHealth, Verdict,
};
pub use hook::{Answer, DrainOrder, Member, Request};
pub use index::PoolIndex;
pub use ledger::{Attempt, Backoff, Emptied, Ledger, Origin, Phase, Slot, SlotId};
pub use loss::Loss;
pub use marks::{
    ABANDON, CordonIntent, MAINTENANCE_SECONDS, NodeWrite, RETRY, in_maintenance, is_being_removed,
    is_cordoned_for, last_released, slot_of,
};
pub use membership::{KnownSelector, Membership, Memberships};
pub use order::{Policies, RETRY_SECONDS};
pub use others::{SRIOV_NODE_STATE, taken_by};
pub use overrides::Override;
pub use pause::Pause;
pub use plan::{ConfirmedEmpty, EmptyCheck, Plan, PoolPlan, SlotProgress, View, plan};
pub use pods::{Blocker, DisruptionBudget, Pod, PodPhase, PodShape};
pub use pool::{Amount, Eviction, NewNodes, Pool, Topology};
pub use preparation::PodWait;
pub use repair::{HealthReview, PoolHealth, REPAIR, Repair, RepairRules, RepairStep, UnfitNode};
pub use room::{Drain, Room};
pub use run_requests::{RunQueue, RunRequest, RunRequests, run_requestor};
pub use scope::{AwaitedPods, EvictionScope, PodRules, ResourcePattern};
pub use snapshot::ClusterSnapshot;
pub use taints::{TaintChange, UNCONFIGURED_TAINT, VFS_CHANGING};
pub use trips::{EndedTrip, Outcome, Trip};
pub use volumes::{Attachment, Claim};
pub use wait::Wait;
pub use window::{Window, WindowError};
pub use withdrawals::Withdrawals;
pub use workloads::Workloads;

use nodeward_model::UnixTime;

/// For how long a pool or a DaemonSet that has been deleted is expected back.
const ABSENCE_SECONDS: i64 = 30;

/// Returns the earlier of two deadlines. None means that there is no deadline.
pub(crate) fn earliest(a: Option<UnixTime>, b: Option<UnixTime>) -> Option<UnixTime> {
    a.into_iter().chain(b).min()
}
