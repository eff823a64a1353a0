//! Describes a plan for HostStatus, Events and `nodeward plan`.

use nodeward_api::{
    BlockUsage, CidrFlags, CidrStatus, ClusterCIDR, HoldStatus, Mode, NodeCounts, Problem,
    RangeStatus,
};
use nodeward_model::brake::Hold;
use nodeward_model::text::{counted, printable};
use nodeward_output as output;
use nodeward_runtime::brake::{self, hold_status};
use nodeward_runtime::notices::about_node;
use nodeward_runtime::patcher::Failures;
use nodeward_runtime::{ConditionDetail, Notice, ObjectRef, Report};

use super::flags::Config;
use super::input::Objects;
use super::planner::{AddressIndex, Blocks, Plan, Usage, Verdict};
use crate::JobSummary;

/// The most holds, waiting nodes or problems in HostStatus. Events and `nodeward plan` have the
/// rest.
const MAX_LISTED: usize = 20;
/// The most ranges in HostStatus.
const MAX_RANGES: usize = 500;

/// What one pass found, from which the status, the gauges and the Events are made.
#[derive(Debug)]
pub struct Summary {
    pub nodes: NodeCounts,
    pub ranges: Vec<RangeStatus>,
    pub holds: Vec<HoldStatus>,
    /// The nodes that get no CIDRs for now, sorted by name.
    pub waiting: Vec<Notice>,
    pub problems: Problems,
}

/// What is wrong with the objects themselves, whatever is planned.
#[derive(Debug)]
pub struct Problems {
    /// Every problem, with the harmful ones first.
    pub all: Vec<Notice>,
    /// How many of the problems are harmful.
    harmful: usize,
}

impl Problems {
    pub fn new(objects: &Objects, index: &AddressIndex) -> Self {
        let mut problems = Vec::new();
        for object in objects.cluster_cidrs.iter() {
            problems.extend(object.range.as_ref().err().map(|error| Notice {
                object: ObjectRef::new::<ClusterCIDR>(None, &object.name, &object.uid),
                reason: "InvalidClusterCIDR".into(),
                message: format!("it is not used: {}", printable(&error.to_string(), 600)),
            }));
        }
        let harmful = problems.len() + index.problems().filter(|it| it.kind.is_harmful()).count();
        problems.extend(index.problems().map(|it| {
            about_node(&it.node.name, &it.node.uid, it.kind.reason(), it.message.clone())
        }));
        Self { all: problems, harmful }
    }
}

impl Summary {
    pub fn new(
        objects: &Objects,
        index: &AddressIndex,
        plan: &Plan,
        holds: impl Iterator<Item = Hold>,
    ) -> Self {
        let waiting = plan.decisions.iter().filter_map(|decision| match &decision.verdict {
            Verdict::Wait(wait) => Some(about_node(
                &decision.node.name,
                &decision.node.uid,
                wait.reason(),
                wait.to_string(),
            )),
            Verdict::Assign { .. } => None,
        });
        let mut waiting: Vec<_> = waiting.collect();
        waiting.sort_by(|a, b| a.object.name.cmp(&b.object.name));

        let view = index.view();
        let ranges = view.ranges.iter().zip(&plan.usage).map(|(range, usage)| RangeStatus {
            name: range.name.to_string(),
            closed: range.is_closed,
            families: range.families.iter().zip(usage).map(block_usage).collect(),
        });
        let nodes = NodeCounts {
            total: view.nodes.len() as i64,
            assigned: index.assigned() as i64,
            pending: (plan.grants.len() + plan.queued) as i64,
            waiting: waiting.len() as i64,
        };
        Self {
            nodes,
            ranges: ranges.collect(),
            holds: holds.map(|hold| hold_status(&hold)).collect(),
            waiting,
            problems: Problems::new(objects, index),
        }
    }

    /// Counts the nodes whose patches keep failing as waiting.
    pub(super) fn add_failures(&mut self, plan: &Plan, failures: &Failures) {
        for claim in plan.grants.iter().map(|grant| grant.claim()) {
            if let Some(error) = failures.get(&claim.uid) {
                self.waiting.push(about_node(
                    &claim.node,
                    &claim.uid,
                    "CIDRAssignmentFailed",
                    error.to_string(),
                ));
                self.nodes.pending -= 1;
                self.nodes.waiting += 1;
            }
        }
    }

    /// Returns the status and the notices for Events. While the job only observes, another
    /// allocator serves the nodes without CIDRs, so they are counted and listed, but raise no
    /// condition and no Event.
    pub(super) fn into_report(
        self,
        config: &Config,
        no_policy: Option<&str>,
    ) -> (Report, Vec<Notice>) {
        let is_enforcing = config.mode == Mode::Enforce;
        let waiting = if is_enforcing { &self.waiting[..] } else { &[] };
        let waits = waiting
            .first()
            .map(|first| (first, format!("{} without pod CIDRs", counted(waiting.len(), "node"))));
        let Problems { all: problems, harmful } = &self.problems;
        let harms = problems[..*harmful].first().map(|first| (first, counted(*harmful, "problem")));
        let findings: Vec<_> = waits.into_iter().chain(harms).collect();
        let lines = findings.iter().map(|(first, count)| {
            format!("{count}; {} {}: {}", first.object.kind, first.object.name, first.message)
        });
        let held = brake::finding(&self.holds);
        let lines = held.iter().map(|held| held.message.clone()).chain(lines);
        let message = lines.collect::<Vec<_>>().join("\n");
        let reason = match &held {
            Some(held) => Some(held.reason.to_string()),
            None => findings.first().map(|(first, _)| first.reason.to_string()),
        };

        let pending = self.nodes.pending as usize;
        let report = Report {
            unavailable: no_policy.map(|why| ConditionDetail::new("PolicyNotLoaded", why)),
            progressing: (is_enforcing && pending > 0).then(|| {
                ConditionDetail::new(
                    "Assigning",
                    format!("giving pod CIDRs to {}", counted(pending, "node")),
                )
            }),
            degraded: reason.map(|reason| ConditionDetail::new(reason, message)),
            ..Report::healthy(CidrStatus {
                mode: config.mode,
                flags: config.flags.clone(),
                nodes: self.nodes,
                ranges: self.ranges.into_iter().take(MAX_RANGES).collect(),
                holds: self.holds.into_iter().take(MAX_LISTED).collect(),
                waiting: self.waiting.iter().take(MAX_LISTED).map(Problem::from).collect(),
                problems: problems.iter().take(MAX_LISTED).map(Problem::from).collect(),
                problem_count: problems.len() as i64,
            })
        };
        (report, [waiting, problems].concat())
    }
}

fn block_usage((blocks, usage): (&Blocks, &Usage)) -> BlockUsage {
    let count = |count: u128| i64::try_from(count).unwrap_or(i64::MAX);
    BlockUsage {
        cidr: blocks.prefix.to_string(),
        block_length: blocks.length.into(),
        total: count(usage.total),
        used: count(usage.used),
        reserved: count(usage.reserved),
        free: count(usage.free),
        cooling: count(usage.cooling),
    }
}

/// What `nodeward status` shows of the job.
pub fn summarize(status: &CidrStatus) -> JobSummary<'_, CidrFlags> {
    let mut problems = vec![&status.problems[..]];
    let mut unlisted = status.problem_count - status.problems.len() as i64;
    // While the job only observes, the nodes that would wait are for `plan` to show.
    if status.mode == Mode::Enforce {
        problems.insert(0, &status.waiting);
        unlisted += status.nodes.waiting - status.waiting.len() as i64;
    }
    let mut ranges = status.ranges.clone();
    ranges.sort_by_key(|range| range.families.iter().map(|it| it.free).min());
    let pending = if status.mode == Mode::Enforce { "pending" } else { "would get them" };
    JobSummary {
        mode: status.mode,
        holds: Some(&status.holds),
        flags: status.flags.clone(),
        nodes: node_counts(status.nodes, pending),
        problems,
        unlisted,
        table: if ranges.is_empty() { String::new() } else { range_table(&ranges) },
    }
}

pub fn node_counts(nodes: NodeCounts, pending: &str) -> String {
    let NodeCounts { total, assigned, pending: count, waiting } = nodes;
    format!("{total} in all, {assigned} with CIDRs, {count} {pending}, {waiting} waiting")
}

pub fn range_table(ranges: &[RangeStatus]) -> String {
    if ranges.is_empty() {
        return "There are no ranges: neither --cluster-cidr nor a valid ClusterCIDR.".into();
    }
    let count = |count: i64| if count == i64::MAX { ">9e18".into() } else { count.to_string() };
    let rows = ranges.iter().flat_map(|range| {
        range.families.iter().map(move |usage| {
            let name =
                format!("{}{}", range.name, if range.closed { " (being deleted)" } else { "" });
            let [used, total, free, cooling, reserved] =
                [usage.used, usage.total, usage.free, usage.cooling, usage.reserved].map(count);
            let block = format!("/{}", usage.block_length);
            [name, usage.cidr.clone(), block, format!("{used} of {total}"), free, cooling, reserved]
        })
    });
    output::table(["RANGE", "CIDR", "BLOCK", "USED", "FREE", "COOLING", "RESERVED"], rows)
}
