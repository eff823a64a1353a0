//! Runs the search that a plan asks for in the background, so that new nodes are still labelled.

use std::collections::BTreeSet;

use nodeward_runtime::{ApiError, Backoff, Client};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::planner::{Dependents, Key, Options};
use super::search::Search;

/// Runs one search at a time. It is not a `RetryQueue`, because it reports the first failure and
/// cancels a search that is no longer wanted.
#[derive(Default)]
pub(super) struct BackgroundSearch {
    /// The search in progress, if there is one.
    running: JoinSet<Result<Search, ApiError>>,
    /// What the last search found, until the loop takes it.
    pub found: Option<Dependents>,
    /// Why the last search failed, while one is still wanted.
    pub error: Option<ApiError>,
    backoff: Backoff,
}

impl BackgroundSearch {
    /// Starts a search for these keys, unless one is running. With no keys, it ends that one.
    pub fn want(&mut self, keys: &BTreeSet<Key>, client: &Client, options: &Options) {
        if keys.is_empty() {
            *self = Self::default();
        } else if self.running.is_empty() {
            let delay =
                self.error.as_ref().map(|error| self.backoff.delay().max(error.asked_delay()));
            let search = Search::new(keys.clone(), options).in_cluster(client.clone());
            self.running.spawn(async move {
                sleep(delay.unwrap_or_default()).await;
                search.await
            });
        }
    }

    /// Waits until a search has ended.
    pub async fn ended(&mut self) {
        match self.running.join_next().await {
            Some(Ok(Ok(Search(found)))) => (self.found, self.error) = (Some(found), None),
            Some(Ok(Err(error))) => self.error = Some(error),
            Some(Err(_)) => {}
            None => std::future::pending().await,
        }
    }
}
