//! The udev rules that keep NetworkManager and systemd-networkd away from the VFs that pods are to get.

use std::io;

use nodeward_nodestate::VfGroup;
use nodeward_nodestate::planner::{PfPlan, Step};

use crate::Machine;
use crate::hardware::PCI_DEVICES;
use crate::machine::{error_at, optional, run_checked};

/// Updates the PF's rules, which must be in place before its VFs appear. They are below /run, since a
/// boot removes the VFs too.
pub(crate) fn update_rules(machine: &dyn Machine, plan: &PfPlan) -> io::Result<()> {
    let path = format!("/run/udev/rules.d/90-nodeward-{}.rules", plan.address);
    let groups = plan.steps.iter().find_map(|step| match step {
        Step::Offer(groups) => Some(&groups[..]),
        Step::Disown => Some(&[][..]),
        _ => None,
    });
    let written = match groups {
        Some(_) if !machine.exists("/run/udev/control")? => return Ok(()),
        None => return Ok(()),
        Some([]) => optional(machine.remove(&path)).map(drop),
        Some(groups) => machine.replace(&path, rules(&plan.address, groups).as_bytes()),
    };
    written.map_err(error_at(&path))?;
    // Without this, udev still notices the file within three seconds.
    if let Err(error) = run_checked(machine, &["udevadm", "control", "--reload"].map(Into::into)) {
        tracing::warn!("{error}");
    }
    Ok(())
}

/// Only the VFs in a group are named, because the host may use the others itself.
fn rules(address: &str, groups: &[VfGroup]) -> String {
    let vfs = groups.iter().flat_map(|group| group.vf_range.all());
    let rule = |vf| {
        let is_that_vf = format!(r#"TEST=="{PCI_DEVICES}/{address}/virtfn{vf}/net/$kernel""#);
        let unmanaged = r#"ENV{NM_UNMANAGED}="1", ENV{ID_NET_MANAGED_BY}="io.nodeward""#;
        format!("SUBSYSTEM==\"net\", {is_that_vf}, {unmanaged}\n")
    };
    vfs.map(rule).collect()
}
