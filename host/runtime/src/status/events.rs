//! Writes Kubernetes Events one at a time from a bounded queue.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;
use kube::api::{ObjectMeta, Patch};
use prometheus_client::metrics::counter::Counter;
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::Failures;
use crate::{ApiError, Backoff, Client, Collection, MANAGER, lock};

const MAX_QUEUED: usize = 10_000;
const MAX_MESSAGE_BYTES: usize = 1024;

/// The pause after each Event. A fleet-wide problem causes one Event for each node, and those
/// writes must not crowd out others.
const PACE: Duration = Duration::from_millis(20);

/// How often warnings that still apply are written again. This is half of the hour for which the
/// API server keeps an Event by default.
const REFRESH_PERIOD: Duration = Duration::from_secs(30 * 60);

/// Refusals are reported after this many retries, which take about five seconds.
const QUIET_ATTEMPTS: u32 = 6;

/// An Event's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum EventType {
    Normal,
    Warning,
}

/// A message about one object, which is logged and becomes an Event.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    pub object: ObjectRef,
    pub reason: Cow<'static, str>,
    /// The Event's message. Leave out counts and times, because each new wording creates a new
    /// Event.
    pub message: String,
}

/// Identifies the object that an Event is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ObjectRef {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub uid: String,
}

impl ObjectRef {
    pub fn new<K: Resource<DynamicType = ()>>(
        namespace: Option<&str>,
        name: &str,
        uid: &str,
    ) -> Self {
        Self {
            api_version: K::api_version(&()).into(),
            kind: K::kind(&()).into(),
            namespace: namespace.map(Into::into),
            name: name.into(),
            uid: uid.into(),
        }
    }
}

/// An Event that the API server has refused. Such Events are retried from a separate queue, so that
/// they delay no others.
#[derive(Clone)]
struct Refused {
    notice: Notice,
    event_type: EventType,
    error: String,
}

/// The Events that are waiting to be written.
pub(super) struct Queue {
    notices: Mutex<VecDeque<(Notice, EventType)>>,
    /// The notices that currently apply, by reconciler and Event type.
    standing: Mutex<HashMap<(&'static str, EventType), HashSet<Notice>>>,
    added: Notify,
    refused: Mutex<VecDeque<Refused>>,
    was_refused: Notify,
    dropped: Counter,
}

impl Queue {
    pub fn new(dropped: Counter) -> Self {
        Self {
            notices: Mutex::default(),
            standing: Mutex::default(),
            added: Notify::new(),
            refused: Mutex::default(),
            was_refused: Notify::new(),
            dropped,
        }
    }

    /// Replaces one reconciler's current notices of one type. Each new notice is logged and queued.
    pub fn replace(&self, source: &'static str, event_type: EventType, notices: Vec<Notice>) {
        let mut standing = lock(&self.standing);
        let standing = standing.entry((source, event_type)).or_default();
        for notice in notices.iter().filter(|notice| !standing.contains(notice)) {
            let Notice { object: ObjectRef { kind, name, .. }, reason, message } = notice;
            match event_type {
                EventType::Normal => tracing::info!(kind, name, reason = &**reason, "{message}"),
                EventType::Warning => tracing::warn!(kind, name, reason = &**reason, "{message}"),
            }
            self.push((notice.clone(), event_type));
        }
        *standing = notices.into_iter().collect();
    }

    /// Drops queued notices that no longer apply. They date from before this term, so reporting
    /// them was up to the leader of that time.
    fn drop_outdated(&self) {
        let standing = lock(&self.standing);
        lock(&self.notices).retain(|(notice, _)| standing.values().any(|set| set.contains(notice)));
    }

    fn push(&self, notice: (Notice, EventType)) {
        let mut notices = lock(&self.notices);
        if notices.len() < MAX_QUEUED {
            notices.push_back(notice);
            self.added.notify_one();
        } else {
            self.dropped.inc();
        }
    }

    fn is_standing(&self, notice: &Notice) -> bool {
        lock(&self.standing).values().any(|set| set.contains(notice))
    }

    /// Writes, retries and refreshes Events, and never returns.
    pub async fn write_all(&self, client: &Client, failures: &Failures) {
        self.drop_outdated();
        tokio::join!(
            self.write_queued(client),
            self.retry_refused(client, failures),
            self.refresh()
        );
    }

    async fn write_queued(&self, client: &Client) {
        let mut check = client.health.check("writing Events");
        loop {
            // The notice stays queued until it is written, in case this term ends first.
            let Some((notice, event_type)) = lock(&self.notices).front().cloned() else {
                self.added.notified().await;
                continue;
            };
            match notice.write(client, event_type).await {
                Ok(()) => {}
                Err(error) if error.is_about_object() => {
                    self.queue_for_retry(Refused { notice, event_type, error: error.to_string() });
                }
                Err(error) => {
                    check.wait_after(&error).await;
                    continue;
                }
            }
            check.succeeded();
            lock(&self.notices).pop_front();
            sleep(PACE).await;
        }
    }

    fn queue_for_retry(&self, event: Refused) {
        let mut refused = lock(&self.refused);
        if refused.iter().any(|other| other.notice == event.notice) {
            return;
        }
        if refused.len() < MAX_QUEUED {
            refused.push_back(event);
            self.was_refused.notify_one();
        } else {
            self.dropped.inc();
        }
    }

    /// Retries the refused Events in turn, with one shared backoff, for as long as each still
    /// applies.
    async fn retry_refused(&self, client: &Client, failures: &Failures) {
        let mut backoff = Backoff::default();
        loop {
            if lock(&self.refused).is_empty() {
                backoff = Backoff::default();
                self.was_refused.notified().await;
            }
            sleep(backoff.delay()).await;
            let Some(Refused { notice, event_type, .. }) = lock(&self.refused).front().cloned()
            else {
                continue;
            };
            let result = notice.write(client, event_type).await;

            let mut refused = std::mem::take(&mut *lock(&self.refused));
            refused.pop_front();
            match result {
                Ok(()) => backoff = Backoff::default(),
                Err(error) => {
                    refused.push_back(Refused { notice, event_type, error: error.to_string() })
                }
            }
            let count = refused.len();
            refused.retain(|event| self.is_standing(&event.notice));
            self.dropped.inc_by((count - refused.len()) as u64);
            if refused.is_empty() || backoff.attempts() >= QUIET_ATTEMPTS {
                failures.set("Events", refused.iter().map(|event| event.error.clone()));
            }
            *lock(&self.refused) = refused;
        }
    }

    async fn refresh(&self) {
        loop {
            sleep(REFRESH_PERIOD).await;
            self.repeat_warnings();
        }
    }

    /// Queues every warning that is still true again, so that its Event does not expire.
    fn repeat_warnings(&self) {
        for ((_, event_type), notices) in lock(&self.standing).iter() {
            if *event_type == EventType::Warning {
                notices.iter().for_each(|notice| self.push((notice.clone(), *event_type)));
            }
        }
    }
}

impl Notice {
    async fn write(&self, client: &Client, event_type: EventType) -> Result<(), ApiError> {
        // Events about cluster-scoped objects go in `default`, where kubectl looks for them.
        let namespace = self.object.namespace.as_deref().unwrap_or("default");
        let (events, name) = (Collection::in_namespace::<Event>(namespace), self.event_name());
        client.patch(&events, &name, Patch::Apply(self.event(&name, event_type))).await
    }

    /// Returns a name that depends only on the notice, so that a retry or a restart creates no
    /// second Event.
    fn event_name(&self) -> String {
        let Self { object: ObjectRef { name, uid, .. }, reason, message } = self;
        let digest = format!("{:x}", Sha256::digest(format!("{uid} {reason} {message}")));
        let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['.', '-']);
        format!("{stem}.{}", &digest[..16])
    }

    fn event(&self, name: &str, event_type: EventType) -> Event {
        let ObjectRef { api_version, kind, namespace, name: object, uid } = self.object.clone();
        let now = Some(Time(jiff::Timestamp::now()));
        Event {
            metadata: ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some(api_version),
                kind: Some(kind),
                namespace,
                name: Some(object),
                uid: Some(uid),
                ..ObjectReference::default()
            },
            type_: Some(format!("{event_type:?}")),
            reason: Some(self.reason.to_string()),
            message: Some(
                self.message[..self.message.floor_char_boundary(MAX_MESSAGE_BYTES)].into(),
            ),
            source: Some(EventSource { component: Some(MANAGER.into()), host: None }),
            reporting_component: Some(MANAGER.into()),
            first_timestamp: now.clone(),
            last_timestamp: now,
            count: Some(1),
            ..Event::default()
        }
    }
}

impl From<&Notice> for nodeward_api::Problem {
    fn from(Notice { object, reason, message }: &Notice) -> Self {
        Self {
            kind: object.kind.clone(),
            name: object.name.clone(),
            reason: reason.to_string(),
            message: message.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_warnings_that_are_still_true_are_repeated() {
        let [lasting, over, news] = ["Lasting", "Over", "News"].map(|reason| Notice {
            object: ObjectRef::new::<Event>(None, "a", "1"),
            reason: reason.into(),
            message: String::new(),
        });
        let queue = Queue::new(Counter::default());
        queue.replace("Job", EventType::Normal, vec![news]);
        queue.replace("Job", EventType::Warning, vec![lasting.clone(), over]);
        queue.replace("Job", EventType::Warning, vec![lasting.clone()]);
        lock(&queue.notices).clear();
        queue.repeat_warnings();
        assert_eq!(*lock(&queue.notices), [(lasting, EventType::Warning)]);
    }
}
