//! A rollout in the words of statuses and Events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nodeward_api::{
    HoldStatus, Mode, Problem, RolloutCounts, RolloutStatus, SriovNetworkNodePolicy, SriovStatus,
};
use nodeward_model::text::printable;
use nodeward_runtime::brake::{self, hold_status};
use nodeward_runtime::notices::{about_node, summarize_problems};
use nodeward_runtime::{Notice, ObjectRef, Report};

use super::flags::{Config, SriovFlags};
use super::input::Objects;
use super::objects::SriovPolicyObject;
use super::planner::{NodeRolloutState, Outcome, Remark, Rollout, View};
use crate::JobSummary;

const MAX_PROBLEMS: usize = 20;

/// How many nodes are reported for one kind of trouble. There is a limit because each is an Event.
pub(super) const MAX_NODES: usize = 100;
const MAX_REMARKS_EACH: usize = 5;

/// What one pass has to report, in HostStatus, in the statuses of pools and in Events.
#[derive(Debug)]
pub struct Summary {
    pub counts: RolloutCounts,
    pub pools: BTreeMap<String, RolloutStatus>,
    pub holds: Vec<HoldStatus>,
    /// What keeps some node from its configuration.
    pub faults: Vec<Notice>,
    pub remarks: Vec<Notice>,
}

impl Summary {
    pub fn new<'a>(
        mode: Mode,
        has_drains: bool,
        policies: impl Iterator<Item = &'a Arc<SriovPolicyObject>>,
        view: &View,
        rollout: &Rollout,
    ) -> Self {
        let pools = rollout.pools.iter().map(|(name, pool)| {
            let members: Vec<_> = pool.members.iter().map(|index| &rollout.nodes[*index]).collect();
            let (phase, message) = phase(mode, &members);
            let (current, target) = (pool.current.clone(), view.target.name.clone());
            (
                name.clone(),
                RolloutStatus {
                    current,
                    target,
                    phase: phase.into(),
                    message,
                    nodes: count(mode, members),
                },
            )
        });
        let mut summary = Self {
            counts: count(mode, &rollout.nodes),
            pools: pools.collect(),
            holds: rollout.holds.iter().map(|it| hold_status(&it.hold)).collect(),
            faults: Vec::new(),
            remarks: Vec::new(),
        };
        let mut by_policy: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for outcome in &rollout.nodes {
            for name in &outcome.wanted.policies {
                by_policy.entry(name).or_default().push(outcome);
            }
        }
        for object in policies {
            let nodes = by_policy.remove(&object.name).unwrap_or_default();
            summary.add_policy(object, &nodes, view, rollout);
        }
        summary.add_nodes(has_drains, view, rollout);
        summary
    }

    fn add_policy(
        &mut self,
        SriovPolicyObject { namespace, name, uid, policy }: &SriovPolicyObject,
        nodes: &[&Outcome],
        view: &View,
        rollout: &Rollout,
    ) {
        let about = |reason: &'static str, message: String| Notice {
            object: ObjectRef::new::<SriovNetworkNodePolicy>(Some(namespace), name, uid),
            reason: reason.into(),
            message: printable(&message, 900),
        };

        match policy {
            Err((reason, why)) if view.lost.contains(name) => {
                self.faults.push(about(reason, format!("it is refused whole: {why}")))
            }
            Err((reason, why)) => self.faults.push(about(
                reason,
                format!("it is refused, and its last valid version stays: {why}"),
            )),
            Ok(policy) if nodes.is_empty() => {
                let all = rollout
                    .nodes
                    .iter()
                    .map(|it| (&*it.node, &view.states[&it.node.name].report.interfaces[..]));
                self.remarks.push(about(
                    "MatchesNothing",
                    format!("it selects no NIC: {}", policy.mismatch(all)),
                ))
            }
            Ok(_) => {}
        }

        // A cause that many nodes share is reported only for the first of them.
        let (mut reported, mut refused) = (BTreeSet::new(), BTreeSet::new());
        for Outcome { node, wanted, forecast, stage, .. } in nodes {
            for Remark { reason, message, .. } in
                wanted.remarks.iter().filter(|it| it.policy == *name)
            {
                if reported.len() < MAX_REMARKS_EACH && reported.insert(message) {
                    self.remarks.push(about(reason, format!("node {}: {message}", node.name)));
                }
            }
            for refusal in forecast.refusals.iter().filter(|it| it.policies.contains(name)) {
                if matches!(stage, NodeRolloutState::Refused(_))
                    && refused.len() < MAX_REMARKS_EACH
                    && refused.insert(&refusal.cause)
                {
                    self.faults.push(about(
                        "Refused",
                        format!(
                            "node {}, {refusal}. Nothing changes there until this is mended",
                            node.name
                        ),
                    ));
                }
            }
        }
        let halt = nodes.iter().find_map(|it| match &it.stage {
            NodeRolloutState::Halted(why) => Some(why),
            _ => rollout.ledger.trials.get(&it.wanted.set)?.failure.as_ref(),
        });
        let advice =
            "Revert or mend the policy, or run `nodeward retry` on any node that it selects";
        self.faults.extend(halt.map(|why| about("RolloutHalted", format!("{why}. {advice}"))));
    }

    fn add_nodes(&mut self, has_drains: bool, view: &View, rollout: &Rollout) {
        let (mut faults, mut remarks) = (Vec::new(), Vec::new());
        for Outcome { node, stage, .. } in &rollout.nodes {
            let about =
                |reason, message: &str| about_node(&node.name, &node.uid, reason, message.into());
            let report = &view.states[&node.name].report;
            if let NodeRolloutState::Failed(why) = stage {
                faults.push(about("SriovFailed", why));
            }
            let need = report.need.as_ref().filter(|_| !has_drains);
            faults.extend(need.map(|need| {
                about(
                    "DrainsNotEnforced",
                    &format!("it needs a drain for {}; pass --enforce=drain", need.reason),
                )
            }));
            remarks.extend(report.warnings.iter().map(|warning| about("AgentWarning", warning)));
        }
        self.faults.extend(faults.into_iter().take(MAX_NODES));
        self.remarks.extend(remarks.into_iter().take(MAX_NODES));
    }

    /// A rollout that is going on is not Progressing: it may last for days, and all is well meanwhile.
    pub(super) fn into_report(
        self,
        config: &Config,
        objects: &Objects,
        view: &View,
    ) -> (Report, Vec<Notice>) {
        let Self { counts, holds, faults, remarks, .. } = self;
        let degraded = brake::finding(&holds)
            .or(summarize_problems(&faults))
            .filter(|_| config.mode == Mode::Enforce);
        let notices = [faults, remarks].concat();
        let status = SriovStatus {
            mode: config.mode,
            namespace: config.policy_namespace.clone(),
            node_selector: config.flags.node_selector.clone(),
            policy_count: objects.written_policies().count() as i64,
            target: view.target.name.clone(),
            nodes: counts,
            holds: holds.into_iter().take(MAX_PROBLEMS).collect(),
            problems: notices.iter().take(MAX_PROBLEMS).map(Problem::from).collect(),
            problem_count: notices.len() as i64,
        };
        (Report { degraded, ..Report::healthy(status) }, notices)
    }
}

fn count<'a>(mode: Mode, nodes: impl IntoIterator<Item = &'a Outcome>) -> RolloutCounts {
    let mut counts = RolloutCounts::default();
    for Outcome { stage, is_changed, node_count, .. } in nodes {
        let node_count = *node_count as i64;
        counts.total += node_count;
        *match stage {
            NodeRolloutState::Refused(_) | NodeRolloutState::Failed(_) => &mut counts.failed,
            _ if mode == Mode::Observe && *is_changed => &mut counts.waiting,
            _ if mode == Mode::Observe => &mut counts.updated,
            NodeRolloutState::Updated => &mut counts.updated,
            NodeRolloutState::Updating | NodeRolloutState::Trying => &mut counts.updating,
            NodeRolloutState::Waiting(_)
            | NodeRolloutState::Held(_)
            | NodeRolloutState::Halted(_) => &mut counts.waiting,
        } += node_count;
    }
    counts
}

fn phase(mode: Mode, members: &[&Outcome]) -> (&'static str, String) {
    let each = members.iter().map(|Outcome { node, stage, .. }| match stage {
        _ if mode == Mode::Observe => {
            (0, "Observing", "the controller changes nothing without --enforce=sriov".into())
        }
        NodeRolloutState::Held(why) => (0, "Held", why.clone()),
        NodeRolloutState::Halted(why) => (0, "Halted", why.clone()),
        NodeRolloutState::Failed(why) | NodeRolloutState::Refused(why) => {
            (1, "Halted", format!("node {}: {why}", node.name))
        }
        NodeRolloutState::Trying => {
            (2, "Proving", format!("node {} tries the new configuration first", node.name))
        }
        NodeRolloutState::Updating => (3, "Rolling", String::new()),
        NodeRolloutState::Waiting(why) => (4, "Waiting", format!("node {}: {why}", node.name)),
        NodeRolloutState::Updated => (5, "Complete", String::new()),
    });
    each.min_by_key(|(rank, ..)| *rank)
        .map(|(_, phase, message)| (phase, message))
        .unwrap_or_default()
}

/// What `nodeward status` shows of the job.
pub fn summarize(status: &SriovStatus) -> JobSummary<'_, SriovFlags> {
    let RolloutCounts { total, updated, updating, waiting, failed } = status.nodes;
    JobSummary {
        mode: status.mode,
        holds: Some(&status.holds),
        flags: SriovFlags {
            sriov_namespace: Some(status.namespace.clone()),
            node_selector: status.node_selector.clone(),
        },
        nodes: match total {
            0 => "none has an agent".into(),
            _ => format!(
                "{updated} updated, {updating} updating, {waiting} waiting, {failed} failed or refused"
            ),
        },
        problems: vec![&status.problems],
        unlisted: status.problem_count - status.problems.len() as i64,
        table: String::new(),
    }
}
