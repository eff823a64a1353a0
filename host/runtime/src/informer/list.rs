//! Lists a collection one page at a time, with every page from the same resourceVersion.

use std::time::Duration;

use bytes::Bytes;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::task::{JoinSet, block_in_place};

use crate::call::Call;
use crate::error::Cause;
use crate::{ApiError, Client, Collection};

const PAGE_DEADLINE: Duration = Duration::from_secs(45);

/// Fetches the pages of one list, and requests each page while the previous one is decoded.
pub(super) struct Pager<'a> {
    client: &'a Client,
    collection: &'a Collection,
    /// The page size, which shrinks after a timeout.
    size: u32,
    /// The metadata of the previous page, or None if the next page is the first.
    last: Option<PageMeta>,
    /// The request for the next page, if it has been sent. Dropping the set cancels the request.
    ahead: JoinSet<Result<Bytes, ApiError>>,
}

/// One page of a list, with its items left as unparsed JSON.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    #[serde(default)]
    api_version: String,
    #[serde(default)]
    kind: String,
    metadata: PageMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// The list metadata of a page.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageMeta {
    resource_version: String,
    #[serde(default)]
    r#continue: String,
}

impl<'a> Pager<'a> {
    pub fn new(client: &'a Client, collection: &'a Collection) -> Self {
        Self { client, collection, size: collection.page_size, last: None, ahead: JoinSet::new() }
    }

    /// Returns the list's resourceVersion, or None if the next page is the first. A list can
    /// restart after an error, and the caller must then discard the objects that it has collected.
    pub fn version(&self) -> Option<&str> {
        self.last.as_ref().map(|page| &*page.resource_version)
    }

    /// Waits for the next page.
    pub async fn receive(&mut self) -> Result<Bytes, ApiError> {
        match self.ahead.join_next().await {
            Some(Ok(reply)) => reply,
            _ => self.fetch().await,
        }
    }

    /// Calls `each` for every object of the page just received. Returns the list's resourceVersion
    /// if that page was the last.
    pub fn decode(
        &mut self,
        reply: Result<Bytes, ApiError>,
        mut each: impl FnMut(Call<'_>, &str) -> Result<(), ApiError>,
    ) -> Result<Option<String>, ApiError> {
        let call = Call { verb: "list", collection: self.collection, name: "" };
        let body = reply.inspect_err(|error| {
            if error.is_timeout() {
                self.size = (self.size / 4).max(1);
            } else if matches!(error.code(), Some(400 | 410)) {
                // The continue token is invalid or has expired, so the list restarts. A 410 offers
                // a new token, but using that token would give an inconsistent list.
                self.last = None;
            }
        })?;

        // The server prepares the next page while this one is decoded, and other tasks keep
        // running.
        block_in_place(|| {
            let Page { api_version, kind, metadata, items } = call.decode(&body)?;
            let version = metadata.resource_version.clone();
            self.last = Some(metadata).filter(|page| !page.r#continue.is_empty());
            if self.last.is_some() {
                self.ahead.spawn(self.fetch());
            }
            // In a list, unlike in a watch, objects of built-in kinds have no apiVersion or kind.
            let what =
                json!({"apiVersion": api_version, "kind": kind.strip_suffix("List")}).to_string();
            let decoded = items.into_iter().flatten().try_for_each(|item| {
                match item.get().strip_prefix('{') {
                    Some(fields) if self.collection.is_untyped => {
                        each(call, &format!("{},{fields}", what.trim_end_matches('}')))
                    }
                    _ => each(call, item.get()),
                }
            });
            decoded.inspect_err(|_| (self.last, self.ahead) = (None, JoinSet::new()))?;
            Ok(self.last.is_none().then_some(version))
        })
    }

    /// Returns Ok if the error means only that an optional kind is not installed, and otherwise
    /// returns an error.
    pub async fn ignore_if_not_installed(&self, error: ApiError) -> Result<(), ApiError> {
        if error.code() != Some(404) || !self.collection.is_optional {
            return Err(error);
        }
        if !self.collection.is_untyped {
            return Ok(());
        }
        // An installed kind also gives 404 if it is requested at the wrong version, or in a
        // namespace although it is cluster-scoped.
        match self.client.version_serving(self.collection).await? {
            None => Ok(()),
            Some(version) if version == self.collection.version => Err(error),
            Some(version) => {
                let why = format!("it is served at {version}, not {}", self.collection.version);
                Err(ApiError { cause: Cause::Malformed(why), ..error })
            }
        }
    }

    fn fetch(&self) -> impl Future<Output = Result<Bytes, ApiError>> + use<> {
        let (client, collection) = (self.client.clone(), self.collection.clone());
        let request = collection.request().list(&ListParams {
            label_selector: collection.label_selector.clone(),
            field_selector: collection.field_selector.clone(),
            limit: Some(self.size),
            continue_token: self.last.as_ref().map(|page| page.r#continue.clone()),
            ..ListParams::default()
        });
        async move {
            client
                .read(
                    Call { verb: "list", collection: &collection, name: "" },
                    request,
                    PAGE_DEADLINE,
                )
                .await
        }
    }
}

/// Lists a whole collection once, without watching it. An optional kind that is not installed gives
/// an empty list.
pub async fn list_all<T>(
    client: &Client,
    collection: &Collection,
    mut decode: impl FnMut(&str) -> T,
) -> Result<Vec<T>, ApiError> {
    let (mut pager, mut objects) = (Pager::new(client, collection), Vec::new());
    loop {
        let reply = pager.receive().await;
        let page = pager.decode(reply, |_, json| {
            objects.push(decode(json));
            Ok(())
        });
        match page {
            Ok(None) => {}
            Ok(Some(_)) => return Ok(objects),
            Err(error) => return pager.ignore_if_not_installed(error).await.map(|()| Vec::new()),
        }
    }
}
