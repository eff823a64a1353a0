//! A pool's `repair`, checked and parsed.

use std::fmt;

use nodeward_model::text::Text;
use serde::{Deserialize, Serialize};

use crate::drain::planner::Amount;

/// Times are in seconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepairRules {
    pub after: i64,
    /// No two are the same, and nothing follows a quarantine.
    pub steps: Vec<RepairStep>,
    pub halt_above: Amount,
    pub timeout: i64,
    pub is_urgent: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum RepairStep {
    Reboot,
    /// The templates of the MaintenanceRun with this name.
    #[serde(rename = "run")]
    Run(Text),
    Quarantine,
}

impl Default for RepairRules {
    fn default() -> Self {
        let (steps, halt_above) = (Vec::new(), Amount::Percent(20));
        Self { after: 300, steps, halt_above, timeout: 1800, is_urgent: false }
    }
}

impl RepairRules {
    /// A percentage is rounded up, so that even the smallest pool can have one node repaired.
    fn limit(&self, size: usize) -> usize {
        match self.halt_above {
            Amount::Nodes(count) => count,
            Amount::Percent(percent) => (size * percent).div_ceil(100),
        }
    }

    /// Says why no repair may begin, if so many of a pool's nodes are unfit.
    pub(super) fn halt(&self, unfit: usize, size: usize) -> Option<String> {
        let limit = self.limit(size);
        (unfit > limit).then(|| {
            format!("more nodes are unfit than the {limit} of repair.haltAbove, which looks like a false signal, so no repair begins")
        })
    }

    /// How many nodes may be tainted as unfit. It is at most half the pool, whatever `haltAbove` is.
    pub(super) fn max_tainted(&self, size: usize) -> usize {
        self.limit(size).min(size / 2)
    }
}

impl fmt::Display for RepairStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Reboot => f.write_str("Reboot"),
            Self::Run(name) => write!(f, "run {name}"),
            Self::Quarantine => f.write_str("Quarantine"),
        }
    }
}
