//! Reports the runs in HostStatus and in Events.

use nodeward_api::{MaintenanceRun, Mode, Problem, RunJobStatus, RunPhase, RunSummary};
use nodeward_model::text::counted;
use nodeward_output as output;
use nodeward_runtime::notices::summarize_problems;
use nodeward_runtime::{Notice, ObjectRef, Report};

use super::flags::RunFlags;
use super::statuses::Update;
use crate::JobSummary;

const MAX_LISTED: usize = 20;

impl Update {
    /// Whether the run selects nodes, and has not succeeded.
    pub fn is_unfinished(&self) -> bool {
        self.object.run.selector.is_some() && self.status.phase != Some(RunPhase::Succeeded)
    }

    fn notice(&self, reason: &str, message: String) -> Notice {
        let stored = &self.object.stored;
        let object = ObjectRef::new::<MaintenanceRun>(None, &stored.name, &stored.uid);
        Notice { object, reason: reason.to_owned().into(), message }
    }
}

/// Returns the report, the warnings and the other Events. A run that is going on is not
/// Progressing: it may last for days, and all is well meanwhile.
pub(super) fn report(mode: Mode, updates: &[Update]) -> (Report, Vec<Notice>, Vec<Notice>) {
    let (mut faults, mut failures, mut news) = (Vec::new(), Vec::new(), Vec::new());
    for update @ Update { object, status } in updates {
        let raised = status.conditions.iter().filter(|condition| condition.status == "True");
        for condition in raised {
            let notice = update.notice(&condition.reason, condition.message.clone());
            match &*condition.type_ {
                "Degraded" => faults.push(notice),
                _ if status.phase != object.stored.status.phase => news.push(notice),
                _ => {}
            }
        }
        let failed = status.failed.iter();
        failures.extend(
            failed.map(|it| update.notice(&it.reason, format!("node {}: {}", it.node, it.message))),
        );
    }
    let degraded = summarize_problems(&faults).or_else(|| summarize_problems(&failures));
    let notices = [faults, failures].concat();
    let unfinished = updates.iter().filter(|it| it.is_unfinished()).map(|it| RunSummary {
        name: it.object.stored.name.clone(),
        phase: it.status.phase.unwrap_or(RunPhase::Pending),
        nodes: it.status.nodes,
    });
    let status = RunJobStatus {
        mode,
        unfinished: unfinished.take(MAX_LISTED).collect(),
        problems: notices.iter().take(MAX_LISTED).map(Problem::from).collect(),
        problem_count: notices.len() as i64,
    };
    (Report { degraded, ..Report::healthy(status) }, notices, news)
}

/// What `nodeward status` shows of the job.
pub fn summarize(status: &RunJobStatus) -> JobSummary<'_, RunFlags> {
    let rows = status.unfinished.iter().map(|RunSummary { name, phase, nodes }| {
        let done = format!("{} of {}", nodes.succeeded + nodes.skipped, nodes.total);
        [
            name.clone(),
            format!("{phase:?}"),
            done,
            nodes.active.to_string(),
            nodes.failed.to_string(),
        ]
    });
    let active: i64 = status.unfinished.iter().map(|run| run.nodes.active).sum();
    JobSummary {
        mode: status.mode,
        holds: None,
        flags: RunFlags::default(),
        nodes: format!("{active} being worked on; {}", counted(status.unfinished.len(), "run")),
        problems: vec![&status.problems],
        unlisted: status.problem_count - status.problems.len() as i64,
        table: output::table(["RUN", "PHASE", "DONE", "ACTIVE", "FAILED"], rows),
    }
}
