//! Taking nodes out of service: who goes next, and each step on the way out and back.
//!
//! ```text
//! waiting ─► granted ─► cordoned ─► evicting ─► drained ─► releasing ─► settling ─► gone
//!                                      └─ past the timeout, never yet drained: yield, and back off
//! ```

mod budget;
mod demand;
mod forecast;
mod hook;
mod ledger;
mod marks;
mod order;
mod plan;
mod pods;
mod pool;
mod scene;
mod slot;
mod taints;
mod turn;
mod window;

pub use demand::{Demand, Disruption, Reach};
pub use forecast::{Forecast, forecast, undrainable};
pub use hook::{Answer, DrainOrder, Member, Request};
pub use ledger::{Attempt, Backoff, Ledger, Phase, Slot, SlotId};
pub use marks::{ABANDON, Intent, NodeWrite, RETRY, in_maintenance, last_released};
pub use order::{Policies, RETRY_SECONDS, Wait};
pub use plan::{Check, Emptied, Holding, Plan, PoolPlan, View, plan};
pub use pods::{Blocker, DisruptionBudget, Pod, PodPhase, PodShape, Workloads};
pub use pool::{Amount, Eviction, Pool, Topology};
pub use scene::Scene;
pub use taints::{Retaint, VFS_CHANGING};
pub use window::Window;
