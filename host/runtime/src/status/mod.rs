//! The single writer of the controller's statuses and Events. Reconcilers hand it their latest
//! reports, and never wait for the writes.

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

use nodeward_api::{ControllerStatus, HostStatus, InputVersion};
use prometheus_client::collector::Collector;
use tokio::sync::watch;

pub use amendments::Amendment;
use events::EventType;
pub use events::{Notice, ObjectRef};
use failures::Failures;
use progress::{Inputs, Progress};

use crate::gauges::{self, Gauges};
use crate::{Cache, Client, Collection};

/// One reconciler's current state, for HostStatus. Each report replaces the previous one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// The value for the field of HostStatus that has the reconciler's name. With none, that field
    /// stays as it is stored.
    pub section: Option<serde_json::Value>,
    /// Why the reconciler cannot do its work at all.
    pub unavailable: Option<ConditionDetail>,
    /// The work that the reconciler has yet to finish.
    pub progressing: Option<ConditionDetail>,
    /// What is wrong and may need a person's attention.
    pub degraded: Option<ConditionDetail>,
    /// Whether the reconciler has yet to check everything. A stored Degraded condition then stays
    /// True, even if this report has no failure.
    pub is_tentative: bool,
}

/// The reason and message of a condition. Leave the current time and ages out of the message, or
/// the status is rewritten endlessly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConditionDetail {
    pub reason: Cow<'static, str>,
    pub message: String,
}

impl ConditionDetail {
    pub fn new(reason: impl Into<Cow<'static, str>>, message: impl ToString) -> Self {
        Self { reason: reason.into(), message: message.to_string() }
    }
}

impl Report {
    pub fn healthy(section: impl serde::Serialize) -> Self {
        Self { section: Some(serde_json::json!(section)), ..Self::default() }
    }

    /// Returns this report as that of a reconciler that cannot work, and so is unavailable and degraded.
    pub fn blocked(self, why: ConditionDetail) -> Self {
        Self { unavailable: Some(why.clone()), degraded: Some(why), ..self }
    }
}

/// A map from the name of each reconciler, such as `Cidr`, to a value.
type BySource<T> = BTreeMap<&'static str, T>;

/// The latest report of each reconciler, which is None until the reconciler first reports.
type Reports = BySource<Option<Report>>;

/// Collects the reconcilers' reports, and writes HostStatus, other objects' statuses and Events.
pub struct StatusWriter {
    controller: ControllerStatus,
    /// How long one reconciler must be degraded before the overall Degraded condition turns True.
    degraded_after: Duration,
    channels: Arc<Channels>,
    stored: Cache<String>,
}

/// The latest values that the reconcilers have given to the writer.
struct Channels {
    reports: watch::Sender<Reports>,
    /// The versions of the inputs that each reconciler has finished acting on.
    observed: watch::Sender<BySource<Inputs>>,
    events: events::Queue,
    amendments: watch::Sender<BySource<Vec<Amendment>>>,
    gauges: watch::Sender<BySource<Vec<Gauges>>>,
}

/// The handle through which one reconciler reports. Dropping the handle withdraws all that it
/// reported.
pub struct Reporter {
    source: &'static str,
    progress: Progress,
    channels: Arc<Channels>,
}

impl StatusWriter {
    pub fn new(client: &Client, controller: ControllerStatus, degraded_after: Duration) -> Self {
        let events = events::Queue::new(client.metrics.events_dropped.clone());
        let stored = Cache::start(client, Collection::of::<HostStatus>().optional(), str::to_owned);
        let (reports, observed, amendments, gauges) = Default::default();
        let channels = Channels { reports, observed, events, amendments, gauges }.into();
        Self { controller, degraded_after, channels, stored }
    }

    /// Returns a cache of the stored HostStatus, as JSON.
    pub fn stored(&self) -> Cache<String> {
        self.stored.clone()
    }

    /// Returns a collector of the gauges that reconcilers have shown.
    pub fn gauges(&self) -> Box<dyn Collector> {
        let shown = self.channels.gauges.subscribe();
        gauges::collector(move || shown.borrow().values().flatten().cloned().collect())
    }

    /// Registers a reconciler. `source` is the CamelCase prefix of its condition, such as `Cidr`.
    /// Until every registered reconciler has reported, only the controller's settings are written,
    /// so that a restart shows no false recovery.
    pub fn reporter(&self, source: &'static str) -> Reporter {
        self.channels.reports.send_modify(|reports| _ = reports.insert(source, None));
        Reporter { source, progress: Progress::default(), channels: self.channels.clone() }
    }

    /// Writes statuses and Events for as long as the future is polled. `holds_lease` is false if there
    /// is no leader election. The writer then overwrites another controller's status only when its
    /// own reports change, so that the two do not keep undoing each other's writes.
    pub async fn run(&self, client: &Client, holds_lease: bool) {
        let failures = Failures::new(self.channels.reports.clone());
        tokio::join!(
            host_status::keep_current(self, client, holds_lease),
            self.channels.events.write_all(client, &failures),
            amendments::write_all(
                self.channels.amendments.subscribe(),
                client,
                &failures,
                holds_lease
            ),
        );
    }
}

impl Reporter {
    /// Replaces this reconciler's report, and publishes the input versions that it has finished
    /// with.
    pub fn report(&self, report: Report) {
        let report = Some(report);
        self.channels.reports.send_if_modified(|reports| {
            reports.insert(self.source, report.clone()).as_ref() != Some(&report)
        });
        if let Some(inputs) = self.progress.finished() {
            self.channels.observed.send_if_modified(|all| {
                all.insert(self.source, inputs.clone()).as_ref() != Some(inputs)
            });
        }
    }

    /// Records a complete pass, for `nodeward status --wait`. Call this after [`Self::amend`] and
    /// before [`Self::report`]. `inputs` are the versions of the configuration that the pass was
    /// planned from, and `pending` identifies each object that the pass still wants to write, such
    /// as by UID.
    ///
    /// The versions are published with a later report, once the writes and amendments that were
    /// pending when those versions first appeared are no longer pending.
    pub fn observe(
        &mut self,
        inputs: impl IntoIterator<Item = InputVersion>,
        pending: impl IntoIterator<Item: Hash>,
    ) {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let amendments = self.channels.amendments.borrow();
        let amendments = amendments.get(self.source).into_iter().flatten();
        let amendments = amendments.map(|it| hasher.hash_one((&it.collection, &it.name, &it.seen)));
        let pending = pending.into_iter().map(|write| hasher.hash_one(write)).chain(amendments);
        self.progress.record(inputs.into_iter().collect(), pending);

        // The old versions are withdrawn at once. Otherwise, if the edit were reverted, the job
        // would seem to have already finished acting on the revert.
        self.channels.observed.send_if_modified(|all| {
            all.get(self.source) != self.progress.finished() && all.remove(self.source).is_some()
        });
    }

    /// Replaces the list of current problems. Each new problem is logged and becomes a Warning
    /// Event.
    pub fn notice(&self, notices: Vec<Notice>) {
        self.channels.events.replace(self.source, EventType::Warning, notices);
    }

    /// Replaces the list of current informational notices. Each new notice is logged and becomes a
    /// Normal Event.
    pub fn announce(&self, notices: Vec<Notice>) {
        self.channels.events.replace(self.source, EventType::Normal, notices);
    }

    /// Replaces this reconciler's gauges. Only the leader exports them, so a sum over all replicas
    /// counts nothing twice.
    pub fn show(&self, gauges: Vec<Gauges>) {
        self.channels.gauges.send_modify(|all| _ = all.insert(self.source, gauges));
    }

    /// Replaces the list of patches that this reconciler wants the writer to send.
    pub fn amend(&self, amendments: Vec<Amendment>) {
        self.channels.amendments.send_modify(|wanted| _ = wanted.insert(self.source, amendments));
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.channels.reports.send_modify(|reports| _ = reports.remove(self.source));
        self.channels.observed.send_modify(|all| _ = all.remove(self.source));
        self.notice(Vec::new());
        self.announce(Vec::new());
        self.amend(Vec::new());
        self.show(Vec::new());
    }
}
