//! The one writer of every status and Event. Loops leave it their latest report, and never wait.

mod amendments;
mod conditions;
mod events;
mod host_status;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use nodeward_api::{ControllerStatus, HostStatus, Section};
use tokio::sync::watch;

pub use amendments::Amendment;
use events::Tone;
pub use events::{Notice, ObjectRef};

use crate::{Cache, Client, Collection};

/// How things stand for one loop. Each report replaces the last.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub section: Section,
    /// Why the loop cannot do its work at all.
    pub unavailable: Option<Finding>,
    pub progressing: Option<Finding>,
    pub degraded: Option<Finding>,
    /// The loop has found nothing wrong only so far, so a stored failure is not yet over.
    pub is_tentative: bool,
}

/// The reason and message of a condition. Keep clocks out of it, or it is rewritten for ever.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub reason: Cow<'static, str>,
    pub message: String,
}

impl Finding {
    pub fn new(reason: impl Into<Cow<'static, str>>, message: impl ToString) -> Self {
        Self { reason: reason.into(), message: message.to_string() }
    }
}

impl Report {
    pub fn healthy(section: Section) -> Self {
        Self { section, unavailable: None, progressing: None, degraded: None, is_tentative: false }
    }

    /// A loop that cannot work is degraded too, if that lasts.
    pub fn blocked(section: Section, why: Finding) -> Self {
        Self { unavailable: Some(why.clone()), degraded: Some(why), ..Self::healthy(section) }
    }
}

type BySource<T> = BTreeMap<&'static str, T>;

/// None until a loop has had its say.
type Reports = BySource<Option<Report>>;

pub struct StatusWriter {
    controller: ControllerStatus,
    /// How long a loop must be degraded before the whole is.
    inertia: Duration,
    reports: watch::Sender<Reports>,
    events: Arc<events::Queue>,
    amendments: watch::Sender<BySource<Vec<Amendment>>>,
    stored: Cache<String>,
}

/// One loop's way to the writer.
pub struct Reporter {
    source: &'static str,
    reports: watch::Sender<Reports>,
    events: Arc<events::Queue>,
    amendments: watch::Sender<BySource<Vec<Amendment>>>,
}

impl StatusWriter {
    pub fn new(client: &Client, controller: ControllerStatus, inertia: Duration) -> Self {
        let events = Arc::new(events::Queue::new(client.metrics.events_dropped.clone()));
        let stored = Cache::start(client, Collection::of::<HostStatus>().optional(), str::to_owned);
        let (reports, amendments) = Default::default();
        Self { controller, inertia, reports, events, amendments, stored }
    }

    /// HostStatus as it is stored, in JSON.
    pub fn stored(&self) -> Cache<String> {
        self.stored.clone()
    }

    /// `source` is in CamelCase, and names the loop's own condition. No status is written until
    /// every reporter has spoken, so that a restart shows no false recovery.
    pub fn reporter(&self, source: &'static str) -> Reporter {
        self.reports.send_modify(|reports| _ = reports.insert(source, None));
        let (reports, events) = (self.reports.clone(), self.events.clone());
        Reporter { source, reports, events, amendments: self.amendments.clone() }
    }

    /// Writes for as long as it is polled. Unless it `is_alone`, it leaves what another controller
    /// wrote until it has news of its own, so that the two do not fight.
    pub async fn run(&self, client: &Client, is_alone: bool) {
        tokio::join!(
            host_status::keep_current(self, client, is_alone),
            self.events.write_all(client),
            amendments::write_all(self.amendments.subscribe(), client, is_alone),
        );
    }
}

impl Reporter {
    pub fn report(&self, report: Report) {
        let report = Some(report);
        self.reports.send_if_modified(|reports| {
            reports.insert(self.source, report.clone()).as_ref() != Some(&report)
        });
    }

    /// Takes everything that is wrong now. What is new among it is logged, and becomes an Event.
    pub fn notice(&self, notices: Vec<Notice>) {
        self.events.replace(self.source, Tone::Warning, notices);
    }

    /// Likewise for what is not wrong, and yet worth an Event.
    pub fn announce(&self, notices: Vec<Notice>) {
        self.events.replace(self.source, Tone::Normal, notices);
    }

    /// Takes every amendment that is wanted now.
    pub fn amend(&self, amendments: Vec<Amendment>) {
        self.amendments.send_modify(|wanted| _ = wanted.insert(self.source, amendments));
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.reports.send_modify(|reports| _ = reports.remove(self.source));
        self.notice(Vec::new());
        self.announce(Vec::new());
        self.amend(Vec::new());
    }
}
