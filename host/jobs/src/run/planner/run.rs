//! A MaintenanceRun.

use nodeward_model::UnixTime;
use nodeward_model::label_selector::LabelSelector;
use nodeward_model::node::Node;
use nodeward_model::text::Text;

/// A MaintenanceRun, checked and parsed. The planner knows its pod templates only by their digest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Run {
    pub name: Text,
    pub uid: Text,
    pub created: UnixTime,
    /// If it is None, the run is only a template for repairs.
    pub selector: Option<LabelSelector>,
    /// The digest of `work`, `reboot` and `verify`, which say what is done to a node.
    pub digest: Text,
    /// The digest of `nodeSelector`.
    pub selector_digest: Text,
    pub reboot: Reboot,
    pub has_verify: bool,
    pub order_key: Option<Text>,
    pub max_failures: usize,
    pub is_suspended: bool,
    /// The seconds that each stage may take.
    pub timeout: i64,
    /// Its retry annotation. A later time lets its failed nodes be tried again.
    pub retry: Text,
    /// What is wrong with its spec. It then begins nothing.
    pub error: Option<String>,
    /// What its status says, which shows whether the ledger has lost its progress.
    pub reported_attempts: u64,
    pub reported_successes: Option<usize>,
    pub reported_failures: Vec<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reboot {
    #[default]
    Never,
    IfRequired,
    Always,
    /// The work reboots the host, and may have exited by the time that it goes down.
    ByWork,
}

impl Reboot {
    pub fn needs_agent(self) -> bool {
        matches!(self, Self::IfRequired | Self::Always)
    }
}

impl Run {
    pub const TIMEOUT: i64 = 3600;

    pub fn selects(&self, node: &Node) -> bool {
        self.selector.as_ref().is_some_and(|selector| selector.matches(&node.labels))
    }

    /// Returns the node's place in the run's order. A node that lacks the label sorts last.
    pub(super) fn rank<'a>(&self, node: &'a Node) -> (bool, Option<&'a str>) {
        let value = self.order_key.as_ref().and_then(|key| node.labels.get(key));
        (value.is_none(), value)
    }
}
