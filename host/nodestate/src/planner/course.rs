//! What an agent does next: which plans it starts, whether it reboots, and what it asks for.

use std::collections::BTreeSet;

use super::{Cause, Host, PfPlan, Record, plan};
use crate::{Disruption, HostFacts, Need, Orders, Pf, SyncStatus};

pub struct Situation<'a> {
    pub orders: &'a Orders,
    pub facts: &'a HostFacts,
    pub boot_id: &'a str,
    /// Those that have just been looked at.
    pub pfs: &'a [Pf],
    /// Some PF is being changed or has yet to answer, or the device plugin has yet to hear of a change.
    pub is_busy: bool,
    /// Some change is under way that has not hung. A reboot waits for that alone, as it may be the cure.
    pub is_changing: bool,
    /// What has hung, or cannot be read.
    pub troubles: Vec<String>,
    pub record: &'a Record,
    pub is_sentinel_set: bool,
    /// What the status says now.
    pub need: Option<&'a Need>,
    /// Work has begun under that need, and so goes on even if the answer is withdrawn.
    pub has_begun: bool,
    /// It is time to try again what failed, as far as that disrupts nothing.
    pub may_retry: bool,
}

#[derive(Debug, Default)]
pub struct Course {
    pub start: Vec<PfPlan>,
    /// Unless it is empty, reboot now.
    pub reboot: BTreeSet<Cause>,
    /// A new need, with its reason. Otherwise the old one stays if `keeps_need`.
    pub asks: Option<(Disruption, String)>,
    /// The new need is for the sentinel, and not for the spec.
    pub is_for_sentinel: bool,
    pub keeps_need: bool,
    pub sync: Option<SyncStatus>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// No PF has anything left to do.
    pub is_settled: bool,
}

pub fn course(now: Situation) -> Course {
    let Situation { orders, record, facts, .. } = now;
    let mut course = Course { errors: now.troubles.clone(), ..Course::default() };
    let (plans, is_refused) = plans(&now, &mut course);
    course.is_settled = plans.is_empty() && !is_refused && !now.is_busy;
    course
        .errors
        .extend(record.failure.iter().filter(|_| !course.is_settled).map(|it| it.message.clone()));

    // What cannot end well is not worth a drain.
    let may_disrupt = !is_refused && record.failure.is_none();
    let disruptive = plans.iter().filter(|plan| may_disrupt && plan.disruption > Disruption::None);
    let worst = disruptive.max_by_key(|plan| plan.disruption);
    let mut causes = record.reboot.clone().map(|reboot| reboot.causes).unwrap_or_default();
    causes.extend(
        worst.filter(|plan| plan.disruption == Disruption::Reboot).map(|_| Cause::KernelArguments),
    );
    if now.is_sentinel_set && record.spent.contains(&Cause::Sentinel) {
        course.warnings.push("the reboot sentinel is still set after a reboot; it is ignored until it has been cleared".into());
    } else if now.is_sentinel_set {
        causes.insert(Cause::Sentinel);
    }
    course.is_for_sentinel = causes.first() == Some(&Cause::Sentinel);
    let wanted = match causes.first() {
        Some(Cause::KernelArguments) => Some((
            Disruption::Reboot,
            format!("the kernel arguments {}", facts.missing_kernel_arguments.join(" ")),
        )),
        Some(Cause::Sentinel) => Some((Disruption::Reboot, "the reboot sentinel".into())),
        None => {
            worst.map(|plan| (plan.disruption, format!("{}: {}", plan.describe(), plan.summary())))
        }
    };

    let is_answered =
        |need: &&Need| orders.drained.as_ref().is_some_and(|it| it.token == need.token);
    let granted = now.need.filter(is_answered).map_or(Disruption::None, |need| need.scope);
    // A new PF waits for the others, so that a change that is withdrawn has not begun.
    let is_held = is_refused || worst.is_some_and(|plan| plan.disruption > granted);
    let may_start = |plan: &&PfPlan| match plan.disruption {
        Disruption::None if is_held && !record.pfs.contains_key(&plan.address) => false,
        Disruption::None => record.failure.is_none() || now.may_retry,
        _ => may_disrupt && !is_held && causes.is_empty(),
    };
    if granted < Disruption::Reboot || causes.is_empty() {
        course.start = plans.iter().filter(may_start).cloned().collect();
    } else if !now.is_changing {
        course.reboot = causes;
    }

    let is_working = now.is_busy || !course.start.is_empty();
    course.keeps_need = now.need.is_some_and(|need| match &wanted {
        // To drop the need would put the node back in service in the middle of a change.
        _ if now.has_begun && granted == Disruption::None && now.is_busy => true,
        Some((scope, _)) => *scope == need.scope || *scope <= granted,
        None => granted > Disruption::None && is_working,
    });
    course.asks = wanted.filter(|_| !course.keeps_need);
    course.sync = (!orders.configuration.revision.is_empty()).then_some(match () {
        () if !course.errors.is_empty() => SyncStatus::Failed,
        () if course.is_settled => SyncStatus::Succeeded,
        () => SyncStatus::InProgress,
    });
    course
}

/// Also returns whether any PF is refused what a policy asks.
fn plans(now: &Situation, course: &mut Course) -> (Vec<PfPlan>, bool) {
    let Situation { orders, facts, boot_id, pfs, record, .. } = *now;
    let (mut plans, mut is_refused) = (Vec::new(), false);
    if orders.configuration.revision.is_empty() {
        return (plans, false);
    }
    for planned in
        plan(Host { facts, boot_id, pfs, records: &record.pfs }, &orders.configuration.interfaces)
    {
        let planned = planned.and_then(|plan| match plan.disruption {
            Disruption::Reboot if record.spent.contains(&Cause::KernelArguments) => Err(plan.refusal(format!(
                "the kernel still lacks the arguments {} after a reboot; mend the boot loader, and then run `nodeward retry`",
                facts.missing_kernel_arguments.join(" ")
            ))),
            _ => Ok(plan),
        });
        match planned {
            Ok(plan) => plans.push(plan),
            Err(refusal) if refusal.policies.is_empty() => {
                course.warnings.push(refusal.to_string())
            }
            Err(refusal) => {
                is_refused = true;
                course.errors.push(refusal.to_string());
            }
        }
    }
    (plans, is_refused)
}
