//! A plan in the words of HostStatus, Events and `nodeward plan`.

use nodeward_api::{
    HoldStatus, LabelCounts, LabelFlags, LabelsStatus, Mode, NodeFeature, Problem, RecentChange,
};
use nodeward_model::reads::ObjectId;
use nodeward_model::text::{counted, joined, printable};
use nodeward_runtime::notices::about_node;
use nodeward_runtime::patcher::Failures;
use nodeward_runtime::{ConditionDetail, Notice, ObjectRef, Report, brake};

use super::flags::Config;
use super::planner::{self, Counts, FeatureObject, Hold, HoldCause, Plan};
use super::stored::hold_status;
use crate::JobSummary;

/// These limits keep HostStatus small. `nodeward plan` shows the rest.
const MAX_HOLDS: usize = 50;
const MAX_PROBLEMS: usize = 20;

/// A problem that has no object of its own is an Event on this many of its nodes.
const MAX_NODE_EVENTS: usize = 20;

/// The counts, holds, problems and Events of one plan.
#[derive(Debug, Default)]
pub struct Summary {
    pub nodes: LabelCounts,
    pub holds: Vec<HoldStatus>,
    /// The problems. Those that stop a node from being decided or written come first.
    pub problems: Vec<Problem>,
    /// The number of problems that stop a node from being decided or written.
    failures: usize,
    pub(super) recent: Vec<RecentChange>,
    notices: Vec<Notice>,
    /// Events that make sense only while enforcing.
    hold_notices: Vec<Notice>,
}

impl Summary {
    pub fn new(plan: &Plan) -> Self {
        let Counts { total, selected, differing, held, without_features } = plan.counts;
        let [total, selected, differing, held, without_features, pending] =
            [total, selected, differing, held, without_features, plan.writes.len()]
                .map(|count| count as i64);
        let mut summary = Self {
            nodes: LabelCounts { total, selected, differing, pending, held, without_features },
            holds: plan.holds.iter().map(hold_status).collect(),
            hold_notices: plan.holds.iter().flat_map(hold_notices).collect(),
            ..Self::default()
        };
        for object in &plan.unusable_features {
            if let Err(cause) = &object.content {
                let message =
                    format!("it cannot be read, so its node keeps the keys that it has: {cause}");
                summary.fail(about_features(object, "NodeFeatureUnreadable", message));
            }
        }
        for node in &plan.unreadable_nodes {
            if let Some(cause) = &node.unreadable {
                let message =
                    format!("it cannot be read, so it is not labelled: {}", printable(cause, 600));
                summary.fail(about_node(&node.name, &node.uid, "NodeUnreadable", message));
            }
        }
        plan.problems.iter().for_each(|problem| summary.add(problem));
        for object in plan.unusable_features.iter().filter(|object| object.node.is_none()) {
            let message =
                format!("it is not used, since it lacks the label {}", NodeFeature::NODE_LABEL);
            let notice = about_features(object, "NodeNameMissing", message);
            summary.problems.push(Problem::from(&notice));
            summary.notices.push(notice);
        }
        summary
    }

    fn fail(&mut self, notice: Notice) {
        self.problems.insert(self.failures, Problem::from(&notice));
        self.failures += 1;
        self.notices.push(notice);
    }

    fn add(
        &mut self,
        planner::Problem { object, reason, message, is_failure, nodes }: &planner::Problem,
    ) {
        let (reason, first) = (reason.to_string(), self.notices.len());
        match object {
            Some(id) => self.notices.push(about(id, reason, message.clone())),
            None => self.notices.extend(
                nodes
                    .iter()
                    .take(MAX_NODE_EVENTS)
                    .map(|n| about_node(&n.name, &n.uid, reason.clone(), message.clone())),
            ),
        }
        let mut problem = Problem::from(&self.notices[first]);
        problem.message += &match &nodes[..] {
            [_] if object.is_none() => String::new(),
            [node] => format!(" (on node {})", node.name),
            _ => format!(" (on {} nodes, such as {})", nodes.len(), nodes[0].name),
        };
        self.problems
            .insert(if *is_failure { self.failures } else { self.problems.len() }, problem);
        self.failures += usize::from(*is_failure);
    }

    pub(super) fn add_failures(&mut self, plan: &Plan, failures: &Failures) {
        for node in plan.writes.iter().map(|write| write.node()) {
            if let Some(error) = failures.get(&node.uid) {
                self.fail(about_node(&node.name, &node.uid, "NodeUpdateFailed", error.to_string()));
            }
        }
    }

    /// Adds the holds of policies that have not answered yet, which are known only from the status.
    pub(super) fn add_earlier_holds(&mut self, earlier: &[HoldStatus]) {
        for hold in earlier {
            self.nodes.held = self.nodes.held.max(hold.node_count);
            self.holds.push(hold.clone());
        }
    }

    /// Returns the report and the Events. `waiting` is why a policy cannot be asked. While the job
    /// only observes, what would be held is listed, but raises no condition and no Event.
    pub(super) fn into_report(
        mut self,
        config: &Config,
        waiting: Option<ConditionDetail>,
    ) -> (Report, Vec<Notice>) {
        let is_enforcing = config.mode == Mode::Enforce;
        let held = brake::finding(&self.holds).filter(|_| is_enforcing);
        let failed = self.problems[..self.failures].first().map(
            |Problem { kind, name, reason, message }| {
                ConditionDetail::new(
                    reason.clone(),
                    format!("{}; {kind} {name}: {message}", counted(self.failures, "failure")),
                )
            },
        );
        let degraded = match (held, failed) {
            (Some(held), Some(failed)) => Some(ConditionDetail::new(
                held.reason,
                format!("{}\n{}", held.message, failed.message),
            )),
            (held, failed) => held.or(failed),
        };
        let pending = self.nodes.pending as usize;
        let updating = (is_enforcing && pending > 0).then(|| {
            ConditionDetail::new("Labelling", format!("updating {}", counted(pending, "node")))
        });
        if is_enforcing {
            self.notices.append(&mut self.hold_notices);
        }

        let status = LabelsStatus {
            mode: config.mode,
            flags: config.flags.clone(),
            nodes: self.nodes,
            hold_count: self.holds.len() as i64,
            holds: self.holds.into_iter().take(MAX_HOLDS).collect(),
            recent: self.recent,
            problem_count: self.problems.len() as i64,
            problems: self.problems.into_iter().take(MAX_PROBLEMS).collect(),
        };
        (
            Report { progressing: waiting.or(updating), degraded, ..Report::healthy(status) },
            self.notices,
        )
    }
}

/// Returns the Events for a hold of the brake. A partial answer gets none, since the policy's own
/// warning says more.
fn hold_notices(hold: &Hold) -> Vec<Notice> {
    let HoldCause::Brake(subject) = &hold.cause else { return Vec::new() };
    let message = format!(
        "a change to {} is held, since it would reach too many nodes, and this depends on it: {}; see `nodeward status`",
        subject.key,
        joined(brake::hold_status(&hold.common).dependents),
    );
    hold.objects.iter().map(|id| about(id, "ChangesHeld".into(), message.clone())).collect()
}

fn about(id: &ObjectId, reason: String, message: String) -> Notice {
    let ObjectId { api_version, kind, namespace, name, uid } = id.clone();
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    Notice {
        object: ObjectRef { api_version, kind, namespace, name, uid },
        reason: reason.into(),
        message,
    }
}

fn about_features(object: &FeatureObject, reason: &'static str, message: String) -> Notice {
    let object = ObjectRef::new::<NodeFeature>(Some(&object.namespace), &object.name, &object.uid);
    Notice { object, reason: reason.into(), message }
}

/// What `nodeward status` shows of the job.
pub fn summarize(status: &LabelsStatus) -> JobSummary<'_, LabelFlags> {
    let listed = status.problems.len() + status.holds.len();
    let pending = if status.mode == Mode::Enforce { "pending" } else { "would change" };
    JobSummary {
        mode: status.mode,
        holds: Some(&status.holds),
        flags: status.flags.clone(),
        nodes: label_counts(status.nodes, pending),
        problems: vec![&status.problems],
        unlisted: status.problem_count + status.hold_count - listed as i64,
        table: String::new(),
    }
}

/// Describes the counts. `pending` is the word for the nodes that have a write.
pub fn label_counts(nodes: LabelCounts, pending: &str) -> String {
    let LabelCounts { total, selected, differing, pending: count, held, without_features } = nodes;
    let selected = if selected == total { String::new() } else { format!(" {selected} selected,") };
    let without = match without_features {
        0 => String::new(),
        count => format!(", {count} with no NodeFeature of their own"),
    };
    format!(
        "{total} in all,{selected} {differing} differing, {count} {pending}, {held} held{without}"
    )
}
