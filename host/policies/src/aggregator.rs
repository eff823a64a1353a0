//! Joins the reports of all policies into one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_runtime::{ConditionDetail, Notice, Report, Reporter};

/// Merges the reports of every hook's policies, because HostStatus has one section for them all.
#[derive(Clone)]
pub struct StatusAggregator(Arc<Mutex<Shared>>);

/// The state that the aggregator's slots share.
struct Shared {
    reporter: Reporter,
    /// The reports of each slot, or None until it has published its first.
    reports: BTreeMap<&'static str, Option<Vec<PolicyReport>>>,
}

/// One policy's status and Events.
pub(crate) struct PolicyReport {
    pub report: Report,
    /// The Warning Events for its ConfigMap.
    pub warnings: Vec<Notice>,
    /// The Events that announce a swap, or a difference in shadow.
    pub events: Vec<Notice>,
}

impl From<Report> for PolicyReport {
    fn from(report: Report) -> Self {
        Self { report, warnings: Vec::new(), events: Vec::new() }
    }
}

/// One reconciler's handle on the aggregator. Nothing is reported until every hook has published,
/// so that a partial list never replaces a whole one.
pub(crate) struct AggregatorSlot {
    aggregator: StatusAggregator,
    name: &'static str,
}

impl StatusAggregator {
    /// Creates an aggregator that waits for these hooks, which are those that will have a policy
    /// reconciler.
    pub fn new(reporter: Reporter, hooks: &[&'static str]) -> Self {
        let reports = hooks.iter().map(|hook| (*hook, None)).collect();
        Self(Arc::new(Mutex::new(Shared { reporter, reports })))
    }

    pub(crate) fn slot(&self, name: &'static str) -> AggregatorSlot {
        AggregatorSlot { aggregator: self.clone(), name }
    }
}

impl AggregatorSlot {
    /// Replaces this slot's reports, and reports the merged result.
    pub fn publish(&self, reports: Vec<PolicyReport>) {
        let mut shared = self.aggregator.0.lock().unwrap_or_else(PoisonError::into_inner);
        shared.reports.insert(self.name, Some(reports));
        if let Some(all) = shared.reports.values().map(Option::as_ref).collect::<Option<Vec<_>>>() {
            let all = || all.iter().copied().flatten();
            shared.reporter.notice(all().flat_map(|policy| &policy.warnings).cloned().collect());
            shared.reporter.announce(all().flat_map(|policy| &policy.events).cloned().collect());
            shared.reporter.report(join(&all().map(|policy| &policy.report).collect::<Vec<_>>()));
        }
    }
}

/// Merges reports into one, with the messages of each condition on separate lines.
fn join(reports: &[&Report]) -> Report {
    let lists = reports.iter().map(|report| report.section.as_ref()?.as_array().cloned());
    let section = lists.collect::<Option<Vec<_>>>().map(|lists| lists.concat().into());
    let union = |of: fn(&Report) -> &Option<ConditionDetail>| {
        reports.iter().filter_map(|report| of(report).clone()).reduce(|mut all, next| {
            if !all.message.contains(&next.message) {
                all.message = format!("{}\n{}", all.message, next.message);
            }
            all
        })
    };
    Report {
        section,
        unavailable: union(|report| &report.unavailable),
        progressing: union(|report| &report.progressing),
        degraded: union(|report| &report.degraded),
        is_tentative: reports.iter().any(|report| report.is_tentative),
    }
}
