//! Joins the reports of all policies into one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use nodeward_api::Section;
use nodeward_cluster::{Finding, Notice, Report, Reporter};

#[derive(Clone)]
pub struct Board(Arc<Mutex<Posts>>);

struct Posts {
    reporter: Reporter,
    entries: BTreeMap<Place, Entry>,
    issued: u64,
}

/// By hook and name. The number tells a policy from an earlier one that has yet to stop.
type Place = (&'static str, String, u64);

/// None until it has had its say.
type Entry = Option<(Report, Vec<Notice>)>;

/// One policy's place on the board. Dropping it takes that away.
pub(super) struct Post {
    board: Board,
    place: Place,
}

impl Board {
    pub fn new(reporter: Reporter) -> Self {
        Self(Arc::new(Mutex::new(Posts { reporter, entries: BTreeMap::new(), issued: 0 })))
    }

    pub(super) fn post(&self, hook: &'static str, name: &str) -> Post {
        let mut posts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        posts.issued += 1;
        let place = (hook, name.to_owned(), posts.issued);
        posts.entries.insert(place.clone(), None);
        Post { board: self.clone(), place }
    }

    fn edit(&self, edit: impl FnOnce(&mut BTreeMap<Place, Entry>)) {
        let mut posts = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        edit(&mut posts.entries);
        if let Some(all) = posts.entries.values().map(Option::as_ref).collect::<Option<Vec<_>>>() {
            posts.reporter.notice(all.iter().flat_map(|(_, notices)| notices).cloned().collect());
            posts.reporter.report(join(&all.iter().map(|(report, _)| report).collect::<Vec<_>>()));
        }
    }
}

impl Post {
    pub fn report(&self, report: Report, notices: Vec<Notice>) {
        self.board.edit(|entries| _ = entries.insert(self.place.clone(), Some((report, notices))));
    }
}

impl Drop for Post {
    fn drop(&mut self) {
        self.board.edit(|entries| _ = entries.remove(&self.place));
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
