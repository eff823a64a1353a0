//! Compares each PF with its spec, and plans the steps that make the two agree.
//!
//! Invariant: once its steps are done, a PF's plan is empty.

use std::collections::{BTreeMap, BTreeSet};

use nodeward_model::text::joined;

use super::refusal::PlanError;
use super::{Cause, PfRecord, Refusal, Step};
use crate::{DeviceType, Disruption, HostFacts, Pf, PfSpec, Routes, Vf, VfGroup};

/// Every module that a policy may need.
pub const MODULES: [&str; 5] = ["ib_uverbs", "rdma_ucm", "tun", "vfio_pci", "vhost_net"];

/// The PCI vendor ID of Mellanox, whose cards limit the VF count in firmware.
const MELLANOX: &str = "15b3";

/// The observed state of a host, which the planner compares with the spec.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub facts: &'a HostFacts,
    pub boot_id: &'a str,
    pub pfs: &'a [Pf],
    /// The PFs that the agent owns, keyed by PCI address.
    pub records: &'a BTreeMap<String, PfRecord>,
}

/// The steps that bring one PF to its desired state, and the disruption that they cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PfPlan {
    pub address: String,
    pub name: String,
    /// The names of the policies that select the PF.
    pub policies: Vec<String>,
    /// The steps, in order. A plan that needs a reboot has none until after the reboot.
    pub steps: Vec<Step>,
    pub disruption: Disruption,
    /// Why the host must reboot first, if the disruption is a reboot.
    pub reboot: Option<Cause>,
    /// Whether the agent owns the PF and a reboot has removed its VFs.
    pub is_restoring: bool,
}

/// Returns a plan or a refusal for each PF that is not in its desired state.
pub fn plan(host: Host, specs: &[PfSpec]) -> Vec<Result<PfPlan, Refusal>> {
    let mut plans = Vec::new();
    for pf in host.pfs {
        match plan_pf(host, pf, specs.iter().find(|spec| spec.pci_address == pf.pci_address)) {
            Ok(plan) if plan.steps.is_empty() && plan.disruption == Disruption::None => {}
            planned => plans.push(planned),
        }
    }
    plans
}

/// Configures a PF that has a spec, and resets one that the agent owns and that has none.
fn plan_pf(host: Host, pf: &Pf, spec: Option<&PfSpec>) -> Result<PfPlan, Refusal> {
    let record = host.records.get(&pf.pci_address).filter(|it| it.is_for_card(pf));
    let groups = spec.map_or(&[][..], |spec| &spec.vf_groups);
    let plan = PfPlan {
        address: pf.pci_address.clone(),
        name: pf.name.clone(),
        policies: groups.iter().map(|group| group.policy_name.clone()).collect(),
        steps: Vec::new(),
        disruption: Disruption::None,
        reboot: None,
        is_restoring: pf.num_vfs == 0
            && record.is_some_and(|it| !it.boot_id.is_empty() && it.boot_id != host.boot_id),
    };
    let mut planner = Planner { host, pf, record, plan };
    let planned = match (spec, record) {
        (Some(spec), _) => planner.configure(spec),
        (None, Some(record)) => planner.reset(record),
        (None, None) => Ok(()),
    };
    match planned {
        Ok(()) => Ok(planner.plan),
        Err(error) => Err(planner.plan.refusal(error.to_string())),
    }
}

/// Whether a VF with this driver is a device of this kind. An empty name means no driver.
pub fn is_bound_as(driver: &str, kind: DeviceType) -> bool {
    const USERSPACE: [&str; 3] = ["vfio-pci", "igb_uio", "uio_pci_generic"];
    match kind {
        DeviceType::Netdevice => !driver.is_empty() && !USERSPACE.contains(&driver),
        DeviceType::VfioPci => driver == kind.name(),
    }
}

/// Builds the plan for one PF.
struct Planner<'a> {
    host: Host<'a>,
    pf: &'a Pf,
    record: Option<&'a PfRecord>,
    plan: PfPlan,
}

impl Planner<'_> {
    /// Plans the steps that make the PF match its spec.
    fn configure(&mut self, spec: &PfSpec) -> Result<(), PlanError> {
        let modules = self.check(spec)?;
        let Self { pf, record, host, .. } = *self;
        let is_resized = !spec.externally_managed && pf.num_vfs != spec.num_vfs;
        let raised_mtu = spec.mtu.filter(|mtu| *mtu > pf.mtu);
        if is_resized || raised_mtu.is_some() {
            self.interrupt_link("have its VF count or MTU changed")?;
        }
        if !pf.iommu && spec.vf_groups.iter().any(|group| group.device_type == DeviceType::VfioPci)
        {
            return self.reboot_for(Cause::KernelArguments);
        }
        if is_resized && host.facts.needs_pci_realloc && record.is_some_and(|it| it.is_building) {
            return self.reboot_for(Cause::PciRealloc);
        }

        let mtu_before = raised_mtu.map(|_| pf.mtu);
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
        // The MTU is set before any VF is removed, so that no VF is lost if the driver refuses it.
        if let Some(mtu) = raised_mtu {
            self.push(Step::SetMtu(mtu));
        }

        let are_new = is_resized || record.is_some_and(|it| it.is_building);
        let mut on_vfs = Vec::new();
        for group in &spec.vf_groups {
            for id in group.vf_range.all() {
                match pf.vfs.iter().find(|vf| vf.vf_id == id).filter(|_| !are_new) {
                    Some(vf) => on_vfs.extend(self.update_vf(vf, group)?),
                    None => on_vfs.extend(set_up_vf(id, group)),
                }
            }
        }
        let offered = record.map_or(&[][..], |it| &it.offered);
        let is_rebuilt = are_new || on_vfs.iter().any(|step| matches!(step, Step::Bind { .. }));
        if is_rebuilt && !offered.is_empty() {
            self.push(Step::Withdraw);
        }
        if is_resized {
            if pf.num_vfs > 0 {
                self.push(Step::SetVfCount(0));
            }
            self.plan.steps.extend([Step::MarkVfsNew, Step::SetVfCount(spec.num_vfs)]);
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

    /// Refuses a spec that is certain to fail. Otherwise it returns the kernel modules that the
    /// spec needs.
    fn check(&self, spec: &PfSpec) -> Result<BTreeSet<&'static str>, PlanError> {
        let pf = self.pf;
        let (wanted, mtu) = (spec.num_vfs, spec.mtu.unwrap_or(0));
        if pf.link_type != Pf::ETHERNET {
            return Err(PlanError::InfiniBand);
        }
        if pf.switchdev {
            return Err(PlanError::Switchdev);
        }
        if wanted > pf.total_vfs {
            return Err(match pf.vendor.as_str() {
                MELLANOX => PlanError::TooManyVfsForFirmware { wanted, total: pf.total_vfs },
                _ => PlanError::TooManyVfs { wanted, total: pf.total_vfs },
            });
        }
        if let Some(group) = spec.vf_groups.iter().find(|group| group.vf_range.last >= wanted) {
            return Err(PlanError::RangeOutOfBounds { range: group.vf_range, count: wanted });
        }
        if let Some(max) = pf.max_mtu
            && mtu > max
        {
            return Err(PlanError::MtuTooLarge { driver: pf.driver.clone(), max, wanted: mtu });
        }
        if spec.externally_managed && wanted > pf.num_vfs {
            return Err(PlanError::TooFewExternalVfs { found: pf.num_vfs, wanted });
        }
        if spec.externally_managed && mtu > pf.mtu {
            return Err(PlanError::ExternalMtuTooSmall { found: pf.mtu, wanted: mtu });
        }
        if !pf.rdma && spec.vf_groups.iter().any(|group| group.is_rdma) {
            return Err(PlanError::NoRdmaDevice);
        }
        let modules: BTreeSet<_> = spec.vf_groups.iter().flat_map(required_modules).collect();
        match self.host.facts.missing_modules.iter().find(|name| modules.contains(name.as_str())) {
            Some(missing) => Err(PlanError::MissingModule(missing.clone())),
            None => Ok(modules),
        }
    }

    /// Asks for a reboot with more kernel arguments, or refuses if that is impossible or would not help.
    fn reboot_for(&mut self, cause: Cause) -> Result<(), PlanError> {
        let arguments = cause.kernel_arguments(self.host.facts);
        if arguments.is_empty() {
            Err(PlanError::NoIommu)
        } else if !self.host.facts.can_set_kernel_arguments {
            Err(PlanError::NoBootLoaderTool { arguments })
        } else {
            self.require(Disruption::Reboot);
            self.plan.reboot = Some(cause);
            Ok(())
        }
    }

    /// Raises the plan's disruption for a new VF count or MTU, which makes most drivers reset the
    /// NIC. Restoring VFs after a boot disrupts nothing.
    fn interrupt_link(&mut self, action: &'static str) -> Result<(), PlanError> {
        let is_building = self.record.is_some_and(|it| it.is_building);
        match self.pf.routes {
            _ if self.pf.switchdev => return Err(PlanError::Switchdev),
            _ if self.plan.is_restoring => {}
            Routes::Default => {
                return Err(PlanError::PfHasDefaultRoute { action });
            }
            Routes::Some => self.require(Disruption::AllPods),
            Routes::None if self.pf.num_vfs > 0 && !is_building => {
                self.require(Disruption::SriovPods)
            }
            Routes::None => {}
        }
        Ok(())
    }

    /// Returns the steps that correct an existing VF, which a pod may be using.
    fn update_vf(&mut self, vf: &Vf, group: &VfGroup) -> Result<Vec<Step>, PlanError> {
        let is_bound_right = is_bound_as(&vf.driver, group.device_type);
        let mut offered = self.record.iter().flat_map(|it| &it.offered);
        let earlier = offered.find(|it| it.vf_range.all().contains(&vf.vf_id));
        let (steps, disruption) =
            match (group.mtu.filter(|_| group.device_type == DeviceType::Netdevice), vf.mtu) {
                _ if !is_bound_right && vf.driver.is_empty() => {
                    (set_up_vf(vf.vf_id, group), Disruption::None)
                }
                _ if !is_bound_right => (set_up_vf(vf.vf_id, group), Disruption::SriovPods),
                (Some(mtu), Some(found)) if found != mtu => {
                    (vec![Step::SetVfMtu { vf: vf.vf_id, mtu }], Disruption::None)
                }
                // A pod has the VF, which hides its MTU. The MTU then counts as wrong only if the
                // policy has changed.
                (Some(mtu), None) if earlier.is_some_and(|it| it.mtu != Some(mtu)) => {
                    (vec![Step::SetVfMtu { vf: vf.vf_id, mtu }], Disruption::SriovPods)
                }
                _ => return Ok(Vec::new()),
            };
        self.require(match vf.routes {
            Routes::Default => {
                return Err(PlanError::VfHasDefaultRoute(vf.vf_id));
            }
            Routes::Some => Disruption::AllPods,
            Routes::None => disruption,
        });
        Ok(steps)
    }

    /// Plans the steps that undo the agent's changes to a PF that no policy selects any more.
    fn reset(&mut self, record: &PfRecord) -> Result<(), PlanError> {
        let has_vfs = self.pf.num_vfs > 0 && !record.is_external;
        let lowered_mtu = record.mtu_before.filter(|mtu| *mtu < self.pf.mtu && !record.is_external);
        if !record.offered.is_empty() {
            self.push(Step::Withdraw);
        }
        if has_vfs || lowered_mtu.is_some() {
            self.plan.is_restoring = false;
            match self.interrupt_link("be reset") {
                Err(_) if !self.plan.steps.is_empty() => return Ok(()),
                allowed => allowed?,
            }
        }
        if has_vfs {
            self.push(Step::SetVfCount(0));
        }
        if let Some(mtu) = lowered_mtu {
            self.push(Step::SetMtu(mtu));
        }
        self.push(Step::Disown);
        Ok(())
    }

    fn push(&mut self, step: Step) {
        self.plan.steps.push(step);
    }

    /// Raises the plan's disruption to at least this level.
    fn require(&mut self, disruption: Disruption) {
        self.plan.disruption = self.plan.disruption.max(disruption);
    }
}

/// Returns the steps that set up a VF from scratch.
fn set_up_vf(vf: u32, group: &VfGroup) -> Vec<Step> {
    let (pin, bind) = (Step::PinMac { vf }, Step::Bind { vf, driver: group.device_type });
    match group.device_type {
        DeviceType::VfioPci => vec![pin, bind],
        DeviceType::Netdevice => {
            let mut steps = vec![bind, pin];
            if group.is_rdma {
                steps.push(Step::Rebind { vf });
            }
            if let Some(mtu) = group.mtu {
                steps.push(Step::SetVfMtu { vf, mtu });
            }
            steps
        }
    }
}

fn required_modules(group: &VfGroup) -> Vec<&'static str> {
    let mut modules = Vec::new();
    if group.device_type == DeviceType::VfioPci {
        modules.push("vfio_pci");
    }
    if group.is_rdma {
        modules.extend(["ib_uverbs", "rdma_ucm"]);
    }
    if group.need_vhost_net {
        modules.extend(["tun", "vhost_net"]);
    }
    modules
}

impl PfPlan {
    /// Names the PF for a message, as in `PF eth0 (0000:3b:00.0)`.
    pub fn describe(&self) -> String {
        format!("PF {} ({})", self.name, self.address)
    }

    /// Says in a few words what the plan does.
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
            _ if self.reboot == Some(Cause::PciRealloc) => "find address space for its VFs".into(),
            _ if self.disruption == Disruption::Reboot => "turn the IOMMU on".into(),
            ([], []) => "change what the device plugin offers".into(),
            ([], [only]) => only.to_string(),
            ([], _) => "change the driver or the MTU of its VFs".into(),
            _ => joined(others),
        }
    }

    /// Returns a refusal that names this plan's PF and policies.
    pub fn refusal(&self, cause: String) -> Refusal {
        Refusal { pf: self.describe(), policies: self.policies.clone(), cause }
    }
}
