//! What the `drain` and `sriov` jobs tell each other. A pool's status has one writer, and a trial
//! must know when its node cannot be drained.

use std::collections::BTreeMap;

use nodeward_api::RolloutStatus;
use tokio::sync::watch;

use crate::sriov::planner::Drains;

/// By pool. None until they are known.
pub(crate) type Rollouts = Option<BTreeMap<String, RolloutStatus>>;

#[derive(Clone, Default)]
pub(crate) struct RolloutChannels {
    pub(crate) drains: watch::Sender<Drains>,
    pub(crate) rollouts: watch::Sender<Rollouts>,
}
