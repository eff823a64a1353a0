//! The one writer of every status and Event. Loops leave it their latest report, and never wait.

mod amendments;
mod conditions;
mod events;
mod failures;
mod host_status;
mod progress;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::Arc;
use std::time::Duration;

use nodeward_api::{ControllerStatus, HostStatus, InputVersion, Section};
use tokio::sync::watch;

pub use amendments::Amendment;
use events::Tone;
pub use events::{Notice, ObjectRef};
use failures::Failures;
use progress::{Inputs, Progress};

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
    observed: watch::Sender<BySource<Inputs>>,
    events: Arc<events::Queue>,
    amendments: watch::Sender<BySource<Vec<Amendment>>>,
    stored: Cache<String>,
}

/// One loop's way to the writer.
pub struct Reporter {
    source: &'static str,
    progress: Progress,
    reports: watch::Sender<Reports>,
    observed: watch::Sender<BySource<Inputs>>,
    events: Arc<events::Queue>,
    amendments: watch::Sender<BySource<Vec<Amendment>>>,
}

impl StatusWriter {
    pub fn new(client: &Client, controller: ControllerStatus, inertia: Duration) -> Self {
        let events = Arc::new(events::Queue::new(client.metrics.events_dropped.clone()));
        let stored = Cache::start(client, Collection::of::<HostStatus>().optional(), str::to_owned);
        let (reports, observed, amendments) = Default::default();
        Self { controller, inertia, reports, observed, events, amendments, stored }
    }

    /// HostStatus as it is stored, in JSON.
    pub fn stored(&self) -> Cache<String> {
        self.stored.clone()
    }

    /// `source` is in CamelCase, and names the loop's own condition. Only the settings are written until
    /// every reporter has spoken, so that a restart shows no false recovery.
    pub fn reporter(&self, source: &'static str) -> Reporter {
        self.reports.send_modify(|reports| _ = reports.insert(source, None));
        Reporter {
            source,
            progress: Progress::default(),
            reports: self.reports.clone(),
            observed: self.observed.clone(),
            events: self.events.clone(),
            amendments: self.amendments.clone(),
        }
    }

    /// Writes for as long as it is polled. Unless it `is_alone`, it leaves what another controller
    /// wrote until it has news of its own, so that the two do not fight.
    pub async fn run(&self, client: &Client, is_alone: bool) {
        let failures = Failures::new(self.reports.clone());
        tokio::join!(
            host_status::keep_current(self, client, is_alone),
            self.events.write_all(client, &failures),
            amendments::write_all(self.amendments.subscribe(), client, &failures, is_alone),
        );
    }
}

impl Reporter {
    pub fn report(&self, report: Report) {
        let report = Some(report);
        self.reports.send_if_modified(|reports| {
            reports.insert(self.source, report.clone()).as_ref() != Some(&report)
        });
        if let Some(inputs) = self.progress.finished() {
            self.observed.send_if_modified(|all| {
                all.insert(self.source, inputs.clone()).as_ref() != Some(inputs)
            });
        }
    }

    /// Records a whole pass, for `nodeward status --wait`. Call it after [`Self::amend`] and before
    /// [`Self::report`]. `inputs` are the versions of the configuration that the pass was planned
    /// from, and `pending` names each object that it still wants to write, such as by UID.
    ///
    /// The versions are published with a report, once the writes and amendments that were pending
    /// when they were first seen no longer are.
    pub fn observe(
        &mut self,
        inputs: impl IntoIterator<Item = InputVersion>,
        pending: impl IntoIterator<Item: Hash>,
    ) {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let amendments = self.amendments.borrow();
        let amendments = amendments.get(self.source).into_iter().flatten();
        let amendments = amendments.map(|it| hasher.hash_one((&it.collection, &it.name, &it.seen)));
        let pending = pending.into_iter().map(|write| hasher.hash_one(write)).chain(amendments);
        self.progress.record(inputs.into_iter().collect(), pending);

        // An edit may be reverted, and must not then seem to have been undone already.
        self.observed.send_if_modified(|all| {
            all.get(self.source) != self.progress.finished() && all.remove(self.source).is_some()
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
        self.observed.send_modify(|all| _ = all.remove(self.source));
        self.notice(Vec::new());
        self.announce(Vec::new());
        self.amend(Vec::new());
    }
}
