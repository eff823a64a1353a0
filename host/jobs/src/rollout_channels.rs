//! What the `drain` and `sriov` jobs tell each other. A pool's status has one writer, and a trial
//! must know when its node cannot be drained.

use std::collections::BTreeMap;

use nodeward_api::RolloutStatus;
use tokio::sync::watch;

use crate::sriov::planner::Drains;

/// The status of each pool's rollout, keyed by the pool's name. It is None until the SR-IOV job has
/// planned.
pub(crate) type Rollouts = Option<BTreeMap<String, RolloutStatus>>;

/// The latest result of each of the two jobs, for the other to watch.
#[derive(Clone, Default)]
pub(crate) struct RolloutChannels {
    pub(crate) drains: watch::Sender<Drains>,
    pub(crate) rollouts: watch::Sender<Rollouts>,
}
