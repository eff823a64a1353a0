//! Joins the reports of all policies into one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_api::Section;
use nodeward_runtime::{Finding, Notice, Report, Reporter};

#[derive(Clone)]
pub struct StatusAggregator(Arc<Mutex<Posts>>);

struct Posts {
    reporter: Reporter,
    /// None until that part has had its say.
    entries: BTreeMap<&'static str, Option<Vec<Entry>>>,
}

/// What there is to say of one policy.
pub(crate) struct Entry {
    pub report: Report,
    pub warnings: Vec<Notice>,
    pub news: Vec<Notice>,
}

impl From<Report> for Entry {
    fn from(report: Report) -> Self {
        Self { report, warnings: Vec::new(), news: Vec::new() }
    }
}

/// One part's place on the aggregator. Nothing is reported until every place is filled.
pub(crate) struct Post {
    aggregator: StatusAggregator,
    place: &'static str,
}

impl StatusAggregator {
    /// `hooks` are those that will have policy reconcilers.
    pub fn new(reporter: Reporter, hooks: &[&'static str]) -> Self {
        let entries = hooks.iter().map(|hook| (*hook, None)).collect();
        Self(Arc::new(Mutex::new(Posts { reporter, entries })))
    }

    pub(crate) fn post(&self, place: &'static str) -> Post {
        Post { aggregator: self.clone(), place }
    }
}

impl Post {
    pub fn pin(&self, entries: Vec<Entry>) {
        let mut posts = self.aggregator.0.lock().unwrap_or_else(PoisonError::into_inner);
        posts.entries.insert(self.place, Some(entries));
        if let Some(all) = posts.entries.values().map(Option::as_ref).collect::<Option<Vec<_>>>() {
            let all = || all.iter().copied().flatten();
            posts.reporter.notice(all().flat_map(|entry| &entry.warnings).cloned().collect());
            posts.reporter.announce(all().flat_map(|entry| &entry.news).cloned().collect());
            posts.reporter.report(join(&all().map(|entry| &entry.report).collect::<Vec<_>>()));
        }
    }
}

fn join(reports: &[&Report]) -> Report {
    let lists = reports.iter().map(|report| match &report.section {
        Section::Policies(list) => Some(list.clone()),
        _ => None,
    });
    let section = lists.collect::<Option<Vec<_>>>().map(|lists| Section::Policies(lists.concat()));
    let union = |of: fn(&Report) -> &Option<Finding>| {
        reports.iter().filter_map(|report| of(report).clone()).reduce(|mut all, next| {
            if !all.message.contains(&next.message) {
                all.message = format!("{}\n{}", all.message, next.message);
            }
            all
        })
    };
    Report {
        section: section.unwrap_or(Section::SamePolicies),
        unavailable: union(|report| &report.unavailable),
        progressing: union(|report| &report.progressing),
        degraded: union(|report| &report.degraded),
        is_tentative: reports.iter().any(|report| report.is_tentative),
    }
}
