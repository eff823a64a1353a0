//! Decides what an agent does next: which plans it starts, whether it reboots, and whether it asks
//! for a drain.

use std::collections::BTreeSet;

use super::{Cause, Host, PfPlan, PfRecord, Record, plan};
use crate::{DesiredState, Disruption, HostFacts, Need, Pf, SyncStatus};

/// Everything from which the agent's next actions are decided.
pub struct AgentState<'a> {
    pub desired: &'a DesiredState,
    pub facts: &'a HostFacts,
    pub boot_id: &'a str,
    /// The PFs whose state has just been read.
    pub pfs: &'a [Pf],
    /// Whether a PF is being changed or has yet to be read, a reboot is running, or the device
    /// plugin has yet to be restarted.
    pub is_busy: bool,
    /// Whether a change is running that has not hung. A reboot does not wait for a hung change,
    /// since it may be the remedy.
    pub is_changing: bool,
    /// The messages about what has hung or cannot be read, which keep the spec from being applied.
    pub blocking_errors: Vec<String>,
    pub record: &'a Record,
    /// Why the reboot command would fail, if that is known.
    pub cannot_reboot: Option<&'a str>,
    pub is_sentinel_set: bool,
    /// Whether the host has asked for a reboot since the spec's order to reboot if required.
    pub is_reboot_required: bool,
    /// The drain request that the status holds now.
    pub need: Option<&'a Need>,
    /// Whether work has begun under that request. Such work goes on even if the drain is withdrawn.
    pub has_begun: bool,
    /// Whether failed work may be tried again, as long as it disrupts no pod.
    pub may_retry: bool,
}

/// What the agent does next, and what it reports in its status.
#[derive(Debug, Default)]
pub struct NextActions {
    /// The plans to start now.
    pub start: Vec<PfPlan>,
    /// The reasons to reboot now. The agent does not reboot if there are none.
    pub reboot: BTreeSet<Cause>,
    /// The scope and the reason of a new drain request. It is never set with `keeps_need`.
    pub new_need: Option<(Disruption, String)>,
    /// The resources whose pods the new request lets stay.
    pub spared_resources: Vec<String>,
    /// Whether the new request is for the reboot sentinel or an order, and not for the NICs.
    pub is_for_host: bool,
    /// Whether the current drain request stays in the status.
    pub keeps_need: bool,
    /// The `syncStatus` to report, which is absent while the spec has no revision.
    pub sync: Option<SyncStatus>,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// Whether every PF is in its desired state.
    pub is_settled: bool,
}

/// Decides what the agent does next. It is called on every pass, and has no state of its own.
pub fn next_actions(input: AgentState) -> NextActions {
    let AgentState { desired, record, facts, .. } = input;
    let mut actions =
        NextActions { errors: input.blocking_errors.clone(), ..NextActions::default() };
    let (plans, is_refused) = plan_pfs(&input, &mut actions);
    actions.is_settled = plans.is_empty() && !is_refused && !input.is_busy;
    if let Some(failure) = &record.failure
        && !actions.is_settled
    {
        actions.errors.push(failure.message.clone());
    }

    // A spec that is refused or has already failed is not worth a drain.
    let may_disrupt = !is_refused && record.failure.is_none();
    let disruptive = plans.iter().filter(|plan| may_disrupt && plan.disruption > Disruption::None);
    let worst = disruptive.max_by_key(|plan| plan.disruption);
    let causes = reboot_causes(&input, worst, &mut actions.warnings);
    actions.is_for_host = matches!(causes.first(), Some(Cause::Sentinel | Cause::Order));
    let wanted = match causes.first() {
        Some(cause @ (Cause::KernelArguments | Cause::PciRealloc)) => Some((
            Disruption::Reboot,
            format!("the kernel arguments {}", cause.kernel_arguments(facts).join(" ")),
        )),
        Some(Cause::Sentinel) => Some((Disruption::Reboot, "the reboot sentinel".into())),
        Some(Cause::Order) => Some((Disruption::Reboot, "the controller's order to reboot".into())),
        None => {
            worst.map(|plan| (plan.disruption, format!("{}: {}", plan.describe(), plan.summary())))
        }
    };

    let is_partial = wanted.as_ref().is_some_and(|(scope, _)| *scope == Disruption::SriovPods);
    if is_partial {
        actions.spared_resources = spared_resources(record, &plans);
    }
    // A later spec may change a PF whose pods the drain has left.
    let covers = |need: &Need| {
        wanted.is_none()
            || need.spared_resources.iter().all(|it| actions.spared_resources.contains(it))
    };
    let is_covered = input.need.is_none_or(covers);
    let granted = match input.need {
        Some(need) if desired.is_drained_for(need) && is_covered => need.scope,
        _ => Disruption::None,
    };
    // A PF that the agent does not own yet waits for the others, so that nothing has begun if the
    // change is withdrawn.
    let is_blocked = is_refused || worst.is_some_and(|plan| plan.disruption > granted);
    let may_start = |plan: &&PfPlan| match plan.disruption {
        Disruption::None if is_blocked && !record.pfs.contains_key(&plan.address) => false,
        Disruption::None => record.failure.is_none() || input.may_retry,
        _ => may_disrupt && !is_blocked && causes.is_empty(),
    };
    if granted < Disruption::Reboot || causes.is_empty() {
        actions.start = plans.iter().filter(may_start).cloned().collect();
    } else if !input.is_changing {
        actions.reboot = causes;
    }

    let is_working = input.is_busy || !actions.start.is_empty();
    actions.keeps_need = match (input.need, &wanted) {
        (None, _) => false,
        // Dropping the request would put the node back in service in the middle of a change.
        _ if input.has_begun && granted == Disruption::None && input.is_busy => true,
        (Some(need), Some((scope, _))) => is_covered && (*scope == need.scope || *scope <= granted),
        (Some(_), None) => granted > Disruption::None && is_working,
    };
    if !actions.keeps_need {
        actions.new_need = wanted;
    }
    actions.sync = if desired.configuration.revision.is_empty() {
        None
    } else if !actions.errors.is_empty() {
        Some(SyncStatus::Failed)
    } else if actions.is_settled {
        Some(SyncStatus::Succeeded)
    } else {
        Some(SyncStatus::InProgress)
    };
    actions
}

/// Returns the resources that have no VF on a PF which these plans disrupt. A PF that the agent has not
/// offered may have pods under any name.
fn spared_resources(record: &Record, plans: &[PfPlan]) -> Vec<String> {
    let mut spared = BTreeSet::from_iter(record.pfs.values().flat_map(PfRecord::resources));
    for plan in plans.iter().filter(|plan| plan.disruption > Disruption::None) {
        match record.pfs.get(&plan.address).filter(|pf| pf.resources().next().is_some()) {
            Some(pf) => pf.resources().for_each(|name| _ = spared.remove(name)),
            None => spared.clear(),
        }
    }
    spared.into_iter().cloned().collect()
}

/// Returns the reasons why the host should reboot. `worst` is the most disruptive plan.
fn reboot_causes(
    input: &AgentState,
    worst: Option<&PfPlan>,
    warnings: &mut Vec<String>,
) -> BTreeSet<Cause> {
    let mut causes = match &input.record.reboot {
        Some(pending) => pending.causes.clone(),
        None => BTreeSet::new(),
    };
    causes.extend(worst.and_then(|plan| plan.reboot));
    let order = input.desired.reboot.as_ref().filter(|order| order.boot_id == input.boot_id);
    if order.is_some_and(|order| !order.if_required || input.is_reboot_required) {
        causes.insert(Cause::Order);
    }
    if input.is_sentinel_set && input.record.spent.contains(&Cause::Sentinel) {
        warnings.push("the reboot sentinel is still set after a reboot; it is ignored until it has been cleared".into());
    } else if input.is_sentinel_set {
        causes.insert(Cause::Sentinel);
    }
    // The node is not drained for a reboot that would fail.
    if let Some(why) = input.cannot_reboot.filter(|_| !causes.is_empty()) {
        warnings.push(format!("a reboot is due, but {why}"));
        causes.clear();
    }
    causes
}

/// Plans every PF, and adds each refusal to the errors or the warnings. Returns the plans, and
/// whether anything that a policy asks for was refused.
fn plan_pfs(input: &AgentState, actions: &mut NextActions) -> (Vec<PfPlan>, bool) {
    let AgentState { desired, facts, boot_id, pfs, record, .. } = *input;
    let (mut plans, mut is_refused) = (Vec::new(), false);
    if desired.configuration.revision.is_empty() {
        return (plans, false);
    }
    let host = Host { facts, boot_id, pfs, records: &record.pfs };
    let reboot_obstacle = |cause: Cause| {
        let arguments = cause.kernel_arguments(facts).join(" ");
        match input.cannot_reboot {
            _ if record.spent.contains(&cause) => Some(format!(
                "the kernel still lacks the arguments {arguments} after a reboot; mend the boot loader, and then run `nodeward retry`"
            )),
            why => why.map(|why| {
                format!("it needs a reboot with the kernel arguments {arguments}, but {why}")
            }),
        }
    };
    for planned in plan(host, &desired.configuration.interfaces) {
        let refusal = match planned {
            Ok(plan) if let Some(why) = plan.reboot.and_then(reboot_obstacle) => plan.refusal(why),
            Ok(plan) => {
                plans.push(plan);
                continue;
            }
            Err(refusal) => refusal,
        };
        if refusal.policies.is_empty() {
            actions.warnings.push(refusal.to_string());
        } else {
            is_refused = true;
            actions.errors.push(refusal.to_string());
        }
    }
    (plans, is_refused)
}
