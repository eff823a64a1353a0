//! Sends one watch request, and reads its reply as a stream of changes.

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

/// The server is asked to end each watch after this long, so a watch that stays open much longer
/// has a dead connection.
const LIFETIME: Duration = Duration::from_secs(90);
/// The time allowed for a watch to open, and for it to end after its lifetime.
const GRACE: Duration = Duration::from_secs(15);

/// What one watch event says about an object.
pub(super) enum Change<'a> {
    /// The object was added or modified, and this is its JSON.
    Applied(&'a str),
    Deleted,
    /// No object changed, but the resourceVersion has advanced.
    Bookmark,
}

/// An open watch request.
pub(super) struct Watch<'a> {
    call: Call<'a>,
    body: Body,
    deadline: Instant,
}

/// One line of a watch's reply, with its object left as unparsed JSON.
#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl<'a> Watch<'a> {
    pub async fn open(
        client: &Client,
        collection: &'a Collection,
        version: &str,
    ) -> Result<Self, ApiError> {
        let call = Call { verb: "watch", collection, name: "" };
        let params = WatchParams {
            label_selector: collection.label_selector.clone(),
            field_selector: collection.field_selector.clone(),
            timeout: Some(LIFETIME.as_secs() as u32),
            bookmarks: true,
            ..WatchParams::default()
        };
        let opening = client.open(call, collection.request().watch(&params, version));
        let body = client.within(call, GRACE, opening).await?;
        Ok(Self { call, body, deadline: Instant::now() + LIFETIME + GRACE })
    }

    /// Calls `each` for every change, until the stream ends, breaks or passes its deadline. All
    /// three are routine, so none is an error.
    pub async fn follow(
        mut self,
        mut each: impl FnMut(Identity, Change<'_>),
    ) -> Result<(), ApiError> {
        let mut line = Vec::new();
        while let Ok(Some(Ok(frame))) = timeout_at(self.deadline, self.body.frame()).await {
            let Ok(data) = frame.into_data() else { continue };
            let mut rest = &data[..];
            while let Ok(1..) = rest.read_until(b'\n', &mut line) {
                if line.ends_with(b"\n") {
                    self.read(&line, &mut each)?;
                    line.clear();
                }
            }
        }
        Ok(())
    }

    fn read(
        &self,
        line: &[u8],
        each: &mut impl FnMut(Identity, Change<'_>),
    ) -> Result<(), ApiError> {
        let event: Event = self.call.decode(line)?;
        let json = event.object.get();
        let change = match event.r#type {
            "ADDED" | "MODIFIED" => Change::Applied(json),
            "DELETED" => Change::Deleted,
            "BOOKMARK" => Change::Bookmark,
            _ => {
                let status: Status = self.call.decode(json.as_bytes())?;
                return Err(self.call.error(status.into_cause(&self.call.collection.group, None)));
            }
        };
        each(Identity::read(self.call, json)?, change);
        Ok(())
    }
}
