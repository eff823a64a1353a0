//! Runs the search that a plan asks for beside the loop, which goes on labelling new nodes.

use std::collections::BTreeSet;

use nodeward_runtime::{ApiError, Backoff, Client};
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::planner::{Dependents, Key, Options};
use super::search::Search;

#[derive(Default)]
pub(super) struct Searcher {
    /// At most one.
    running: JoinSet<Result<Search, ApiError>>,
    /// What the last search found, until the loop takes it.
    pub found: Option<Dependents>,
    /// Why the last search failed, while one is still wanted.
    pub error: Option<ApiError>,
    backoff: Backoff,
}

impl Searcher {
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
