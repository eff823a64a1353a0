//! The agent's planner: from how a PF is and how it should be, to steps and the disruption that they need.
//!
//! Invariant: once its steps are done, a PF's plan is empty.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use nodeward_model::text::{counted, joined};

use super::{PfRecord, Step};
use crate::{DeviceType, Disruption, HostFacts, Pf, PfSpec, Routes, Vf, VfGroup};

/// Every module that a policy may need.
pub const MODULES: [&str; 5] = ["ib_uverbs", "rdma_ucm", "tun", "vfio_pci", "vhost_net"];

const MELLANOX: &str = "15b3";

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub facts: &'a HostFacts,
    pub boot_id: &'a str,
    pub pfs: &'a [Pf],
    pub records: &'a BTreeMap<String, PfRecord>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PfPlan {
    pub address: String,
    pub name: String,
    /// The names of the policies that select it.
    pub policies: Vec<String>,
    /// With a reboot there are none yet.
    pub steps: Vec<Step>,
    pub disruption: Disruption,
    /// It is ours, and has lost its VFs to a boot.
    pub is_restoring: bool,
}

/// Why a PF cannot be made as it should be. Nothing is done to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub pf: String,
    /// Empty if it is a reset that is refused.
    pub policies: Vec<String>,
    pub cause: String,
}

/// Those that need nothing are left out.
pub fn plan(host: Host, specs: &[PfSpec]) -> Vec<Result<PfPlan, Refusal>> {
    let each = host.pfs.iter().map(|pf| {
        let (spec, record) = (
            specs.iter().find(|it| it.pci_address == pf.pci_address),
            host.records.get(&pf.pci_address).filter(|it| it.is_of(pf)),
        );
        let groups = spec.iter().flat_map(|spec| &spec.vf_groups);
        let plan = PfPlan {
            address: pf.pci_address.clone(),
            name: pf.name.clone(),
            policies: groups.map(|group| group.policy_name.clone()).collect(),
            steps: Vec::new(),
            disruption: Disruption::None,
            is_restoring: pf.num_vfs == 0
                && record.is_some_and(|it| !it.boot_id.is_empty() && it.boot_id != host.boot_id),
        };
        let mut planner = Planner { host, pf, record, plan };
        let planned = match (spec, record) {
            (Some(spec), _) => planner.configure(spec),
            (None, Some(record)) => planner.reset(record),
            (None, None) => Ok(()),
        };
        let Planner { plan, .. } = planner;
        match planned {
            Ok(()) => Ok(plan),
            Err(cause) => Err(Refusal { pf: plan.describe(), policies: plan.policies, cause }),
        }
    });
    each.filter(|it| !matches!(it, Ok(plan) if plan.steps.is_empty() && plan.disruption == Disruption::None))
        .collect()
}

/// Whether a VF with this driver, which is empty if it has none, is a device of this kind.
pub fn is_bound_as(driver: &str, kind: DeviceType) -> bool {
    const USERSPACE: [&str; 3] = ["vfio-pci", "igb_uio", "uio_pci_generic"];
    match kind {
        DeviceType::Netdevice => !driver.is_empty() && !USERSPACE.contains(&driver),
        DeviceType::VfioPci => driver == kind.name(),
    }
}

struct Planner<'a> {
    host: Host<'a>,
    pf: &'a Pf,
    record: Option<&'a PfRecord>,
    plan: PfPlan,
}

impl Planner<'_> {
    fn configure(&mut self, spec: &PfSpec) -> Result<(), String> {
        let modules = self.check(spec)?;
        let Self { pf, record, host, .. } = *self;
        let is_resized = !spec.externally_managed && pf.num_vfs != spec.num_vfs;
        let raised = spec.mtu.filter(|mtu| *mtu > pf.mtu);
        if is_resized || raised.is_some() {
            self.interrupt_link("have its VF count or MTU changed")?;
        }
        if !pf.iommu && spec.vf_groups.iter().any(|group| group.device_type == DeviceType::VfioPci)
        {
            return self.await_iommu();
        }

        let mtu_before = raised.map(|_| pf.mtu);
        let is_recorded = |it: &PfRecord| {
            it.is_external == spec.externally_managed
                && (mtu_before.is_none() || it.mtu_before.is_some())
        };
        if !record.is_some_and(is_recorded) {
            self.push(Step::Own {
                card: PfRecord::card_of(pf),
                is_external: spec.externally_managed,
                mtu_before,
            });
        }
        let unloaded = modules
            .into_iter()
            .filter(|name| host.facts.unloaded_modules.iter().any(|it| it == name));
        self.plan.steps.extend(unloaded.map(Step::LoadModule));
        if pf.link_admin_state != Pf::UP {
            self.push(Step::LinkUp);
        }
        // Before any VF goes, so that a driver's refusal costs none.
        self.plan.steps.extend(raised.map(Step::SetMtu));

        let are_new = is_resized || record.is_some_and(|it| it.is_building);
        let mut on_vfs = Vec::new();
        for group in &spec.vf_groups {
            for id in group.vf_range.all() {
                match pf.vfs.iter().find(|vf| vf.vf_id == id).filter(|_| !are_new) {
                    Some(vf) => on_vfs.extend(self.mend(vf, group)?),
                    None => on_vfs.extend(set_up(id, group)),
                }
            }
        }
        let offered = record.map_or(&[][..], |it| &it.offered);
        let is_rebuilt = are_new || on_vfs.iter().any(|step| matches!(step, Step::Bind { .. }));
        if is_rebuilt && !offered.is_empty() {
            self.push(Step::Withdraw);
        }
        if is_resized {
            self.plan.steps.extend((pf.num_vfs > 0).then_some(Step::SetVfCount(0)));
            self.plan.steps.extend([Step::Build, Step::SetVfCount(spec.num_vfs)]);
        }
        self.plan.steps.extend(on_vfs);
        if is_rebuilt
            || offered != spec.vf_groups
            || record.is_some_and(|it| it.boot_id != host.boot_id)
        {
            self.push(Step::Offer(spec.vf_groups.clone()));
        }
        Ok(())
    }

    /// What can be known to fail. Returns the modules that it needs.
    fn check(&self, spec: &PfSpec) -> Result<BTreeSet<&'static str>, String> {
        let (pf, count) = (self.pf, counted(spec.num_vfs as usize, "VF"));
        let modules: BTreeSet<_> = spec.vf_groups.iter().flat_map(modules).collect();
        let missing =
            self.host.facts.missing_modules.iter().find(|name| modules.contains(&name[..]));
        let mtu = spec.mtu.unwrap_or(0);
        let stray = spec.vf_groups.iter().find(|group| group.vf_range.last >= spec.num_vfs);
        Err(if pf.link_type != Pf::ETHERNET {
            "it is InfiniBand, which nodeward does not support".into()
        } else if spec.num_vfs > pf.total_vfs {
            let hint = if pf.vendor == MELLANOX {
                "; nodeward does not change vendor firmware, so raise NUM_OF_VFS yourself"
            } else {
                ""
            };
            format!("it cannot have {count}, only {}{hint}", pf.total_vfs)
        } else if let Some(group) = stray {
            format!("the range {} goes past its {count}", group.vf_range)
        } else if let Some(max) = pf.max_mtu.filter(|max| mtu > *max) {
            format!("its driver, {}, takes an MTU of at most {max}, not {mtu}", pf.driver)
        } else if spec.externally_managed && spec.num_vfs > pf.num_vfs {
            format!("it is externally managed, and has {}, not {count}", pf.num_vfs)
        } else if spec.externally_managed && mtu > pf.mtu {
            format!("it is externally managed, and has the MTU {}, not {mtu}", pf.mtu)
        } else if !pf.rdma && spec.vf_groups.iter().any(|group| group.is_rdma) {
            "it has no RDMA device".into()
        } else if let Some(module) = missing {
            format!("the kernel has no module {module}")
        } else {
            return Ok(modules);
        })
    }

    fn await_iommu(&mut self) -> Result<(), String> {
        let HostFacts { missing_kernel_arguments: missing, can_set_kernel_arguments, .. } =
            self.host.facts;
        if missing.is_empty() {
            Err("vfio-pci needs an IOMMU, and the kernel has found none; turn it on in the firmware".into())
        } else if !can_set_kernel_arguments {
            Err(format!(
                "vfio-pci needs the kernel arguments {}, and the host has no grubby, update-grub or rpm-ostree; give the agent --kernel-args-command",
                missing.join(" ")
            ))
        } else {
            self.needs(Disruption::Reboot);
            Ok(())
        }
    }

    /// A new VF count or MTU makes most drivers reset the NIC. Just after a boot nothing is lost by that.
    fn interrupt_link(&mut self, what: &str) -> Result<(), String> {
        let is_building = self.record.is_some_and(|it| it.is_building);
        match self.pf.routes {
            _ if self.plan.is_restoring => {}
            Routes::Default => {
                return Err(format!("it carries the node's default route, so it may not {what}"));
            }
            Routes::Some => self.needs(Disruption::AllPods),
            Routes::None if self.pf.num_vfs > 0 && !is_building => {
                self.needs(Disruption::SriovPods)
            }
            Routes::None => {}
        }
        Ok(())
    }

    /// For a VF that a pod may have.
    fn mend(&mut self, vf: &Vf, group: &VfGroup) -> Result<Vec<Step>, String> {
        let is_bound_right = is_bound_as(&vf.driver, group.device_type);
        let mut offered = self.record.iter().flat_map(|it| &it.offered);
        let earlier = offered.find(|it| it.vf_range.all().contains(&vf.vf_id));
        let (steps, needs) =
            match (group.mtu.filter(|_| group.device_type == DeviceType::Netdevice), vf.mtu) {
                _ if !is_bound_right && vf.driver.is_empty() => {
                    (set_up(vf.vf_id, group), Disruption::None)
                }
                _ if !is_bound_right => (set_up(vf.vf_id, group), Disruption::SriovPods),
                (Some(mtu), Some(found)) if found != mtu => {
                    (vec![Step::SetVfMtu { vf: vf.vf_id, mtu }], Disruption::None)
                }
                // A pod has it. Its MTU cannot be seen, and so counts as wrong only if the policy has changed.
                (Some(mtu), None) if earlier.is_some_and(|it| it.mtu != Some(mtu)) => {
                    (vec![Step::SetVfMtu { vf: vf.vf_id, mtu }], Disruption::SriovPods)
                }
                _ => return Ok(Vec::new()),
            };
        self.needs(match vf.routes {
            Routes::Default => {
                return Err(format!(
                    "VF {} carries the node's default route, so it may not be changed",
                    vf.vf_id
                ));
            }
            Routes::Some => Disruption::AllPods,
            Routes::None => needs,
        });
        Ok(steps)
    }

    fn reset(&mut self, record: &PfRecord) -> Result<(), String> {
        let has_vfs = self.pf.num_vfs > 0 && !record.is_external;
        let lowered = record.mtu_before.filter(|mtu| *mtu < self.pf.mtu && !record.is_external);
        if !record.offered.is_empty() {
            self.push(Step::Withdraw);
        }
        if has_vfs || lowered.is_some() {
            self.plan.is_restoring = false;
            match self.interrupt_link("be reset") {
                Err(_) if !self.plan.steps.is_empty() => return Ok(()),
                allowed => allowed?,
            }
        }
        self.plan.steps.extend(has_vfs.then_some(Step::SetVfCount(0)));
        self.plan.steps.extend(lowered.map(Step::SetMtu));
        self.push(Step::Disown);
        Ok(())
    }

    fn push(&mut self, step: Step) {
        self.plan.steps.push(step);
    }

    fn needs(&mut self, disruption: Disruption) {
        self.plan.disruption = self.plan.disruption.max(disruption);
    }
}

fn set_up(vf: u32, group: &VfGroup) -> Vec<Step> {
    let (pin, bind) = (Step::PinMac { vf }, Step::Bind { vf, driver: group.device_type });
    match group.device_type {
        DeviceType::VfioPci => vec![pin, bind],
        DeviceType::Netdevice => {
            let rest = [
                group.is_rdma.then_some(Step::Rebind { vf }),
                group.mtu.map(|mtu| Step::SetVfMtu { vf, mtu }),
            ];
            [bind, pin].into_iter().chain(rest.into_iter().flatten()).collect()
        }
    }
}

fn modules(group: &VfGroup) -> impl Iterator<Item = &'static str> + use<> {
    let needs = [
        (group.device_type == DeviceType::VfioPci, &["vfio_pci"][..]),
        (group.is_rdma, &["ib_uverbs", "rdma_ucm"]),
        (group.need_vhost_net, &["tun", "vhost_net"]),
    ];
    needs
        .into_iter()
        .filter(|(is_needed, _)| *is_needed)
        .flat_map(|(_, names)| names.iter().copied())
}

impl PfPlan {
    pub fn describe(&self) -> String {
        format!("PF {} ({})", self.name, self.address)
    }

    /// What it does, in a few words.
    pub fn summary(&self) -> String {
        let on_vfs = |step: &&Step| {
            matches!(
                step,
                Step::PinMac { .. }
                    | Step::Bind { .. }
                    | Step::Rebind { .. }
                    | Step::SetVfMtu { .. }
            )
        };
        let (on_vfs, others): (Vec<_>, Vec<_>) =
            self.steps.iter().filter(|it| it.touches_hardware()).partition(on_vfs);
        match (&others[..], &on_vfs[..]) {
            _ if self.disruption == Disruption::Reboot => "turn the IOMMU on".into(),
            ([], []) => "change what the device plugin offers".into(),
            ([], [only]) => only.to_string(),
            ([], _) => "change the driver or the MTU of its VFs".into(),
            _ => joined(others),
        }
    }

    /// For when this has gone wrong.
    pub fn refusal(&self, cause: String) -> Refusal {
        Refusal { pf: self.describe(), policies: self.policies.clone(), cause }
    }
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
