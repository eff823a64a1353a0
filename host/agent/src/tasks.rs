//! The work that the loop hands to threads. All of it blocks.

use std::collections::BTreeSet;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use nodeward_nodestate::planner;
use nodeward_nodestate::planner::{Cause, Failure, Host, PfPlan, Record, Step};
use nodeward_nodestate::{Configuration, Orders, Pf};

use crate::crew::Activity;
use crate::{
    Config, Machine, Records, Survey, apply, boot, device_plugin, look_at_host, look_at_pf,
};

#[derive(Clone)]
pub(crate) struct Tasks {
    pub config: Arc<Config>,
    pub machine: Arc<dyn Machine>,
    /// The first survey loads them.
    pub records: Arc<OnceLock<Records>>,
    /// Whether the spec answers the agent's need, as the loop last saw it.
    pub is_drained: Arc<AtomicBool>,
}

/// How one try at a reboot ended.
pub(crate) enum RebootOutcome {
    /// The reboot command was run. An error is only about this try.
    Ran(io::Result<()>),
    /// The configuration cannot be applied.
    Failed(Failure),
    /// The node no longer counts as drained, so the command was not run.
    Withdrawn,
}

impl Tasks {
    fn records(&self) -> io::Result<&Records> {
        if let Some(records) = self.records.get() {
            return Ok(records);
        }
        let loaded = Records::load(self.machine.clone())?;
        Ok(self.records.get_or_init(|| loaded))
    }

    pub fn note(&self, edit: impl FnOnce(&mut Record)) -> io::Result<()> {
        self.records()?.update(edit)
    }

    fn look_at_host(&self) -> io::Result<Survey> {
        look_at_host(&*self.machine, self.config.kernel_args_command.is_some())
    }

    fn write_plugin_config(&self, boot_id: &str) -> io::Result<()> {
        device_plugin::write_config(&*self.machine, &self.config, self.records()?, boot_id)
    }

    /// Also brings the record, and the device plugin's file, up to date.
    pub fn survey(
        &self,
        orders: &Orders,
        is_sentinel_clear: bool,
        has_reboot_failed: bool,
    ) -> io::Result<Survey> {
        let survey = self.look_at_host()?;
        let cured = [
            (Cause::Sentinel, is_sentinel_clear),
            (Cause::KernelArguments, survey.facts.missing_kernel_arguments.is_empty()),
        ];
        let cured: Vec<_> =
            cured.into_iter().filter(|(_, is_cured)| *is_cured).map(|(cause, _)| cause).collect();
        self.note(|record| {
            record.catch_up(orders, &survey.boot_id, &cured);
            record.reboot.take_if(|_| has_reboot_failed);
        })?;
        self.write_plugin_config(&survey.boot_id)?;
        Ok(survey)
    }

    /// Returns the PF as it is afterwards, if that can be read, and what went wrong.
    pub fn change(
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
                Ok((pf, Some(left))) => {
                    (pf, Err(io::Error::other(format!("after the change, {left}"))))
                }
                Err(error) => (None, Err(error)),
            };
        let failure =
            applied.and(checked).err().map(|error| plan.refusal(error.to_string()).to_string());
        (pf, failure.map(|message| self.fail(wanted, message)))
    }

    /// The PF, and what a new plan would still want of it.
    fn read_back(
        &self,
        PfPlan { address, .. }: &PfPlan,
        wanted: &Configuration,
    ) -> io::Result<(Option<Pf>, Option<String>)> {
        let Survey { boot_id, facts, routes, .. } = &self.look_at_host()?;
        // As if no VF had had a driver, so that none is waited for.
        let pf = look_at_pf(&*self.machine, address, routes, Some(&Pf::default()))?;
        let host = Host { facts, boot_id, pfs: pf.as_slice(), records: &self.records()?.get().pfs };
        let left =
            planner::plan(host, &wanted.interfaces).into_iter().find_map(|planned| match planned {
                Ok(plan) => Some(format!("it is still necessary to {}", plan.summary())),
                Err(refusal) => Some(refusal.cause).filter(|_| !refusal.policies.is_empty()),
            });
        Ok((pf, left))
    }

    pub fn reboot(
        &self,
        causes: BTreeSet<Cause>,
        wanted: &Configuration,
        boot_id: &str,
    ) -> RebootOutcome {
        let machine = &*self.machine;
        if causes.contains(&Cause::KernelArguments)
            && let Err(error) = boot::set_arguments(machine, &self.config)
        {
            return RebootOutcome::Failed(self.fail(wanted, error.to_string()));
        }
        // A boot loader's tool may take minutes.
        if !self.is_drained.load(Ordering::Relaxed) {
            tracing::info!("not rebooting, since the drain has been withdrawn");
            return RebootOutcome::Withdrawn;
        }
        tracing::info!(?causes, "rebooting");
        let ran =
            self.records().and_then(|it| boot::reboot(machine, &self.config, it, boot_id, causes));
        RebootOutcome::Ran(ran.inspect_err(|error| tracing::warn!("{error}")))
    }

    fn fail(&self, wanted: &Configuration, message: String) -> Failure {
        tracing::warn!("{message}");
        let failure = Failure { digest: wanted.digest.clone(), message };
        // The loop remembers it too, in case it is the disk that has failed.
        let _ = self.note(|record| record.failure = Some(failure.clone()));
        failure
    }
}
