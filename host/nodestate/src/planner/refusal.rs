//! The reasons why the planner refuses to change a PF.

use std::fmt;

use nodeward_model::text::counted;

use crate::VfRange;

/// Why a PF cannot be brought to its desired state. The agent leaves a refused PF alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The PF, as [`PfPlan::describe`](super::PfPlan::describe) names it.
    pub pf: String,
    /// The policies that select the PF. There are none when a reset is refused.
    pub policies: Vec<String>,
    pub cause: String,
}

/// What makes a PF's spec, or its reset, impossible or unsafe to apply.
#[derive(Debug, thiserror::Error)]
pub(super) enum PlanError {
    #[error("it is InfiniBand, which nodeward does not support")]
    InfiniBand,
    #[error("it is in switchdev mode, which nodeward does not support")]
    Switchdev,
    #[error("it cannot have {}, only {total}", vfs(*.wanted))]
    TooManyVfs { wanted: u32, total: u32 },
    #[error(
        "it cannot have {}, only {total}; nodeward does not change vendor firmware, so raise NUM_OF_VFS yourself",
        vfs(*.wanted)
    )]
    TooManyVfsForFirmware { wanted: u32, total: u32 },
    #[error("the range {range} goes past its {}", vfs(*.count))]
    RangeOutOfBounds { range: VfRange, count: u32 },
    #[error("its driver, {driver}, takes an MTU of at most {max}, not {wanted}")]
    MtuTooLarge { driver: String, max: u32, wanted: u32 },
    #[error("it is externally managed, and has {found}, not {}", vfs(*.wanted))]
    TooFewExternalVfs { found: u32, wanted: u32 },
    #[error("it is externally managed, and has the MTU {found}, not {wanted}")]
    ExternalMtuTooSmall { found: u32, wanted: u32 },
    #[error("it has no RDMA device")]
    NoRdmaDevice,
    #[error("the kernel has no module {0}")]
    MissingModule(String),
    #[error("vfio-pci needs an IOMMU, and the kernel has found none; turn it on in the firmware")]
    NoIommu,
    #[error(
        "it needs the kernel arguments {}, and the host has no grubby, update-grub or rpm-ostree; give the agent --kernel-args-command",
        .arguments.join(" ")
    )]
    NoBootLoaderTool { arguments: Vec<String> },
    #[error("it carries the node's default route, so it may not {action}")]
    PfHasDefaultRoute { action: &'static str },
    #[error("VF {0} carries the node's default route, so it may not be changed")]
    VfHasDefaultRoute(u32),
}

fn vfs(count: u32) -> String {
    counted(count as usize, "VF")
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.policies[..] {
            [] => write!(f, "{}: {}", self.pf, self.cause),
            [only] => write!(f, "policy {only}, {}: {}", self.pf, self.cause),
            all => write!(f, "policies {}, {}: {}", all.join(" and "), self.pf, self.cause),
        }
    }
}
