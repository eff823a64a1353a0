//! The watch that follows a list. It is a series of requests, each resuming where the last ended.

use std::io::BufRead;
use std::time::Duration;

use http_body_util::BodyExt;
use kube::api::WatchParams;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::identity::Identity;
use crate::call::Call;
use crate::error::Status;
use crate::{ApiError, Client, Collection};

/// The server is asked to end each request after this long, so one that stays open much longer has
/// a dead connection.
const LIFETIME: Duration = Duration::from_secs(90);
/// The time allowed for a request to open, and for it to end after its lifetime.
const GRACE: Duration = Duration::from_secs(15);

/// What one watch event says about an object.
pub(super) enum Change<'a> {
    /// The object was added or modified, and this is its JSON.
    Applied(&'a str),
    Deleted,
}

/// The changes to one collection since it was listed.
pub(super) struct Watch {
    /// The resourceVersion of the last event, or else of the list.
    version: String,
    /// The reply to the request that is open, if there is one.
    body: Option<Body>,
    /// The start of an event whose end has not arrived yet.
    line: Vec<u8>,
    /// When the latest request must have ended.
    deadline: Instant,
    /// Whether every request so far has opened at the first attempt, and was ended by the server.
    is_unbroken: bool,
}

/// One line of a watch's reply, with its object left as unparsed JSON.
#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Watch {
    pub fn after_list(version: String) -> Self {
        let deadline = Instant::now() + GRACE;
        Self { version, body: None, line: Vec::new(), deadline, is_unbroken: true }
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Sends the next request, unless one is open.
    pub async fn open(&mut self, client: &Client, collection: &Collection) -> Result<(), ApiError> {
        if self.body.is_some() {
            return Ok(());
        }
        let call = Call { verb: "watch", collection, name: "" };
        let params = WatchParams {
            label_selector: collection.label_selector.clone(),
            field_selector: collection.field_selector.clone(),
            timeout: Some(LIFETIME.as_secs() as u32),
            bookmarks: true,
            ..WatchParams::default()
        };
        let was_unbroken = std::mem::take(&mut self.is_unbroken);
        let opening = client.open(call, collection.request().watch(&params, &self.version));
        self.body = Some(client.within(call, GRACE, opening).await?);
        self.is_unbroken = was_unbroken && Instant::now() < self.deadline;
        (self.line, self.deadline) = (Vec::new(), Instant::now() + LIFETIME + GRACE);
        Ok(())
    }

    /// Calls `each` for every change, until the request ends, breaks or passes its deadline. All
    /// three are routine, so none is an error. No change is lost if the future is dropped.
    pub async fn follow(
        &mut self,
        collection: &Collection,
        mut each: impl FnMut(Box<str>, Change<'_>),
    ) -> Result<(), ApiError> {
        while self.read_frame(collection, &mut each).await? {}
        Ok(())
    }

    /// Follows the open request until it has delivered every change up to the version of a list
    /// that has just begun. Returns false if the watch cannot prove that it has.
    ///
    /// Versions can be compared only within one history of etcd. A restore from a backup breaks the
    /// watch, since the API servers are stopped for it. A watch that is ahead of the list is another
    /// sign of a restore.
    pub async fn catch_up(
        &mut self,
        listed: &str,
        collection: &Collection,
        mut each: impl FnMut(Box<str>, Change<'_>),
    ) -> bool {
        let compare = |watch: &Self| {
            let is_comparable = watch.is_unbroken && Instant::now() < watch.deadline;
            let versions = watch.version.parse::<u64>().ok().zip(listed.parse::<u64>().ok());
            versions.filter(|_| is_comparable).map(|(watched, listed)| watched.cmp(&listed))
        };
        if compare(self).is_none_or(|order| order.is_gt()) {
            return false;
        }
        while compare(self).is_some_and(|order| order.is_lt()) {
            if !self.read_frame(collection, &mut each).await.unwrap_or(false) {
                return false;
            }
        }
        compare(self).is_some()
    }

    /// Handles the next piece of the reply, and returns whether the request is still open.
    async fn read_frame(
        &mut self,
        collection: &Collection,
        each: &mut impl FnMut(Box<str>, Change<'_>),
    ) -> Result<bool, ApiError> {
        let Some(body) = &mut self.body else { return Ok(false) };
        let data = match timeout_at(self.deadline, body.frame()).await {
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
            ended => {
                self.body = None;
                self.is_unbroken &= matches!(ended, Ok(None));
                return Ok(false);
            }
        };
        let mut rest = &data[..];
        while let Ok(1..) = rest.read_until(b'\n', &mut self.line) {
            if self.line.ends_with(b"\n") {
                self.version = read_event(&self.line, collection, each)
                    .inspect_err(|_| (self.body, self.is_unbroken) = (None, false))?;
                self.line.clear();
            }
        }
        Ok(true)
    }
}

/// Passes on the change in one event with its object's key, and returns the event's version.
fn read_event(
    line: &[u8],
    collection: &Collection,
    each: &mut impl FnMut(Box<str>, Change<'_>),
) -> Result<String, ApiError> {
    let call = Call { verb: "watch", collection, name: "" };
    let event: Event = call.decode(line)?;
    let json = event.object.get();
    let change = match event.r#type {
        "ADDED" | "MODIFIED" => Some(Change::Applied(json)),
        "DELETED" => Some(Change::Deleted),
        "BOOKMARK" => None,
        _ => {
            let status: Status = call.decode(json.as_bytes())?;
            return Err(call.error(status.into_cause(&collection.group, None)));
        }
    };
    let identity = Identity::read(call, json)?;
    if let Some(change) = change {
        each(identity.key(), change);
    }
    Ok(identity.resource_version)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a watch that is at this version, and has events with these, catches up with 20.
    async fn catches_up(version: &str, events: &[u32]) -> bool {
        let event = |version| {
            format!(
                r#"{{"type":"BOOKMARK","object":{{"metadata":{{"resourceVersion":"{version}"}}}}}}"#
            ) + "\n"
        };
        let body = Body::from(String::from_iter(events.iter().map(event)).into_bytes());
        let mut watch = Watch { body: Some(body), ..Watch::after_list(version.into()) };
        watch.catch_up("20", &Collection::named("v1", "nodes", None), |_, _| {}).await
    }

    #[tokio::test]
    async fn a_watch_must_reach_the_lists_version_from_below() {
        assert!(catches_up("9", &[15, 100]).await);
        assert!(catches_up("20", &[]).await);
        assert!(!catches_up("9", &[15]).await);
        assert!(!catches_up("21", &[22]).await, "etcd has gone back to a backup");
        assert!(!catches_up("opaque", &[22]).await);
    }
}
