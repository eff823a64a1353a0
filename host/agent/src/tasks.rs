//! The blocking work that the reconciler hands to worker threads.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use nodeward_nodestate::planner;
use nodeward_nodestate::planner::{Cause, Failure, Host, PfPlan, Record, Step};
use nodeward_nodestate::{Configuration, DesiredState, Pf};

use crate::workers::Activity;
use crate::{
    Config, HostInfo, Machine, RecordStore, apply, boot, device_plugin, read_host, read_pf,
};

/// The state that worker threads share, with one method for each kind of task.
#[derive(Clone)]
pub(crate) struct Tasks {
    pub config: Arc<Config>,
    pub machine: Arc<dyn Machine>,
    /// The agent's record, which the first read of the host loads.
    pub records: Arc<OnceLock<RecordStore>>,
    /// Whether the node is drained for the agent's current request, as the reconciler last saw it.
    pub is_drained: Arc<AtomicBool>,
}

/// How one attempt to reboot ended.
pub(crate) enum RebootOutcome {
    /// The reboot command was tried. An error does not keep it from being tried again.
    CommandRan(io::Result<()>),
    /// The kernel arguments could not be set, so the configuration cannot be applied.
    Failed(Failure),
    /// The node no longer counts as drained, so the command was not run.
    Withdrawn,
}

impl Tasks {
    fn records(&self) -> io::Result<&RecordStore> {
        if let Some(records) = self.records.get() {
            return Ok(records);
        }
        let loaded = RecordStore::load(self.machine.clone())?;
        Ok(self.records.get_or_init(|| loaded))
    }

    pub fn update_record(&self, edit: impl FnOnce(&mut Record)) -> io::Result<()> {
        self.records()?.update(edit)
    }

    fn read_host(&self) -> io::Result<HostInfo> {
        let machine = &*self.machine;
        let mut host = read_host(machine, self.config.kernel_args_command.is_some())?;
        host.cannot_reboot = boot::reboot_obstacle(machine, &self.config);
        host.facts.needs_pci_realloc = self.records()?.get().lacks_pci_space.is_some()
            && !boot::mentions_pci_realloc(machine)?;
        Ok(host)
    }

    fn write_plugin_config(&self, boot_id: &str) -> io::Result<()> {
        device_plugin::write_config(&*self.machine, &self.config, self.records()?, boot_id)
    }

    /// Reads the host, and brings the record and the device plugin's file up to date.
    pub fn refresh_host(
        &self,
        desired: &DesiredState,
        is_sentinel_clear: bool,
        has_reboot_failed: bool,
    ) -> io::Result<HostInfo> {
        let mut host = self.read_host()?;
        let mut resolved = Vec::new();
        if is_sentinel_clear {
            resolved.push(Cause::Sentinel);
        }
        if host.facts.missing_kernel_arguments.is_empty() {
            resolved.push(Cause::KernelArguments);
        }
        if !host.facts.needs_pci_realloc {
            resolved.push(Cause::PciRealloc);
        }
        self.update_record(|record| {
            record.catch_up(desired, &host.boot_id, &resolved);
            if has_reboot_failed {
                record.reboot = None;
            }
        })?;
        host.facts.needs_pci_realloc &= self.records()?.get().lacks_pci_space.is_some();
        self.write_plugin_config(&host.boot_id)?;
        Ok(host)
    }

    /// Applies a plan to one PF. Returns the PF as it is afterwards, if it can be read, and any
    /// failure.
    pub fn change_pf(
        &self,
        plan: &PfPlan,
        wanted: &Configuration,
        boot_id: &str,
        activity: &Activity,
    ) -> (Option<Pf>, Option<Failure>) {
        let before = |step: &Step| {
            tracing::info!(pf = plan.name, "about to {step}");
            activity.begin(step.to_string());
            // A device plugin that starts now must not find VFs that are half set up.
            if step.touches_hardware() { self.write_plugin_config(boot_id) } else { Ok(()) }
        };
        let applied = self
            .records()
            .and_then(|records| apply(&*self.machine, records, boot_id, plan, &before));
        activity.begin("read it back".into());
        let (pf, checked) =
            match self.write_plugin_config(boot_id).and_then(|()| self.read_back(plan, wanted)) {
                Ok((pf, None)) => (pf, Ok(())),
                Ok((pf, Some(remaining))) => {
                    (pf, Err(io::Error::other(format!("after the change, {remaining}"))))
                }
                Err(error) => (None, Err(error)),
            };
        match applied.and(checked) {
            Ok(()) => (pf, None),
            Err(error) if self.record_lack_of_pci_space(plan, wanted, &error) => (pf, None),
            Err(error) => {
                let message = plan.refusal(error.to_string()).to_string();
                (pf, Some(self.record_failure(wanted, message)))
            }
        }
    }

    /// Records that the kernel had no address space for new VFs, if `pci=realloc` may fix that.
    /// Returns whether it recorded it, in which case the next plan asks for a reboot.
    fn record_lack_of_pci_space(
        &self,
        plan: &PfPlan,
        wanted: &Configuration,
        error: &io::Error,
    ) -> bool {
        error.kind() == io::ErrorKind::OutOfMemory
            && plan.steps.contains(&Step::MarkVfsNew)
            && boot::mentions_pci_realloc(&*self.machine).is_ok_and(|is_set| !is_set)
            && self
                .records()
                .is_ok_and(|it| it.get().pfs.get(&plan.address).is_some_and(|pf| pf.is_building))
            && self
                .update_record(|record| record.lacks_pci_space = Some(wanted.digest.clone()))
                .is_ok()
    }

    /// Reads the PF after a change and plans again. Returns the PF, and a description of any work
    /// that is left.
    fn read_back(
        &self,
        PfPlan { address, .. }: &PfPlan,
        wanted: &Configuration,
    ) -> io::Result<(Option<Pf>, Option<String>)> {
        let HostInfo { boot_id, facts, routes, .. } = &self.read_host()?;
        // An empty earlier PF keeps the read from waiting for VFs that have no driver.
        let pf = read_pf(&*self.machine, address, routes, Some(&Pf::default()))?;
        let host = Host { facts, boot_id, pfs: pf.as_slice(), records: &self.records()?.get().pfs };
        let remaining =
            planner::plan(host, &wanted.interfaces).into_iter().find_map(|planned| match planned {
                Ok(plan) => Some(format!("it is still necessary to {}", plan.summary())),
                Err(refusal) if refusal.policies.is_empty() => None,
                Err(refusal) => Some(refusal.cause),
            });
        Ok((pf, remaining))
    }

    /// Sets the kernel arguments if they are a cause, and reboots if the node is still drained.
    pub fn reboot(
        &self,
        causes: BTreeSet<Cause>,
        wanted: &Configuration,
        HostInfo { boot_id, facts, .. }: &HostInfo,
    ) -> RebootOutcome {
        let machine = &*self.machine;
        let arguments = Vec::from_iter(causes.iter().flat_map(|it| it.kernel_arguments(facts)));
        if !arguments.is_empty()
            && let Err(error) = boot::set_arguments(machine, &self.config, &arguments)
        {
            return RebootOutcome::Failed(self.record_failure(wanted, error.to_string()));
        }
        // The boot loader's tool may take minutes, and the drain may be withdrawn meanwhile.
        if !self.is_drained.load(Ordering::Relaxed) {
            tracing::info!("not rebooting, since the drain has been withdrawn");
            return RebootOutcome::Withdrawn;
        }
        tracing::info!(?causes, "rebooting");
        let ran =
            self.records().and_then(|it| boot::reboot(machine, &self.config, it, boot_id, causes));
        RebootOutcome::CommandRan(ran.inspect_err(|error| tracing::warn!("{error}")))
    }

    fn record_failure(&self, wanted: &Configuration, message: String) -> Failure {
        tracing::warn!("{message}");
        let failure = Failure { digest: wanted.digest.clone(), message };
        // The loop keeps the failure in memory too, in case the disk is what has failed.
        let _ = self.update_record(|record| record.failure = Some(failure.clone()));
        failure
    }
}
