//! The steps of which a PF's plan is made.

use std::fmt;

use super::{PfRecord, Record};
use crate::{DeviceType, VfGroup};

/// One thing that the agent does to a PF or to its record. Every step is safe to repeat.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Records that the agent owns the PF.
    Own {
        card: String,
        is_external: bool,
        mtu_before: Option<u32>,
    },
    /// Records that the PF's VFs are no longer offered to the device plugin.
    Withdraw,
    /// Records that the PF's VFs are about to be created, so no pod has one.
    MarkVfsNew,
    /// Records that these VFs are offered to the device plugin.
    Offer(Vec<VfGroup>),
    /// Removes the PF from the record.
    Disown,

    LoadModule(&'static str),
    LinkUp,
    SetMtu(u32),
    SetVfCount(u32),
    /// Stores a VF's MAC address in the PF, unless the PF has one for it already.
    PinMac {
        vf: u32,
    },
    Bind {
        vf: u32,
        driver: DeviceType,
    },
    /// Restarts a VF's driver, because an RDMA device takes its identity from the MAC address only
    /// when its driver starts.
    Rebind {
        vf: u32,
    },
    SetVfMtu {
        vf: u32,
        mtu: u32,
    },
}

impl Step {
    pub fn touches_hardware(&self) -> bool {
        !matches!(
            self,
            Self::Own { .. }
                | Self::Withdraw
                | Self::MarkVfsNew
                | Self::Offer(_)
                | Self::Disown
                | Self::LoadModule(_)
        )
    }

    /// Applies the step to the record. A step that is not about the record changes nothing.
    pub fn apply_to_record(&self, record: &mut Record, address: &str, boot_id: &str) {
        if let Self::Own { card, .. } = self
            && record.pfs.get(address).is_none_or(|it| it.card != *card)
        {
            record
                .pfs
                .insert(address.into(), PfRecord { card: card.clone(), ..PfRecord::default() });
        }
        let Some(pf) = record.pfs.get_mut(address) else { return };
        match self {
            Self::Own { is_external, mtu_before, .. } => {
                (pf.is_external, pf.mtu_before) = (*is_external, pf.mtu_before.or(*mtu_before));
            }
            Self::Withdraw => pf.offer(Vec::new()),
            Self::MarkVfsNew => (pf.is_building, pf.earlier_resources) = (true, Default::default()),
            Self::Offer(groups) => {
                (pf.is_building, pf.boot_id) = (false, boot_id.into());
                pf.offer(groups.clone());
                record.offers += 1;
            }
            Self::Disown => _ = record.pfs.remove(address),
            _ => {}
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own { .. } => f.write_str("record that it is ours"),
            Self::Withdraw => f.write_str("withdraw its VFs"),
            Self::MarkVfsNew => f.write_str("record that its VFs are new"),
            Self::Offer(_) => f.write_str("offer its VFs"),
            Self::Disown => f.write_str("remove its record"),
            Self::LoadModule(name) => write!(f, "load the module {name}"),
            Self::LinkUp => f.write_str("set its link up"),
            Self::SetMtu(mtu) => write!(f, "set its MTU to {mtu}"),
            Self::SetVfCount(0) => f.write_str("remove its VFs"),
            Self::SetVfCount(count) => {
                write!(f, "make {}", nodeward_model::text::counted(*count as usize, "VF"))
            }
            Self::PinMac { vf } => write!(f, "set the address of VF {vf}"),
            Self::Bind { vf, driver } => write!(f, "bind VF {vf} as {}", driver.name()),
            Self::Rebind { vf } => write!(f, "restart the driver of VF {vf}"),
            Self::SetVfMtu { vf, mtu } => write!(f, "set the MTU of VF {vf} to {mtu}"),
        }
    }
}
