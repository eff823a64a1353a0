//! Reads from the API server that a pass asks for and does not wait for. Each is made once, and its
//! result is kept for as long as passes go on asking for it.

use std::collections::BTreeMap;

use crate::ApiError;
use crate::retry_queue::RetryQueue;

/// The lookups of one kind. `K` says what to look up, and `T` is the result.
pub struct Lookups<K, T> {
    queue: RetryQueue<K, T>,
    pub found: BTreeMap<K, T>,
}

impl<K, T> Default for Lookups<K, T> {
    fn default() -> Self {
        Self { queue: RetryQueue::default(), found: BTreeMap::new() }
    }
}

impl<K: Clone + Ord + Send + 'static, T: Send + 'static> Lookups<K, T> {
    /// Starts those of these lookups that have no result yet, and forgets all other results.
    pub fn want<F>(&mut self, mut keys: Vec<K>, look_up: impl Fn(K) -> F)
    where
        F: Future<Output = Result<T, ApiError>> + Send + 'static,
    {
        self.found.retain(|key, _| keys.contains(key));
        keys.retain(|key| !self.found.contains_key(key));
        for key in self.queue.due(&keys) {
            self.queue.start(key.clone(), look_up(key));
        }
    }

    /// Stops the retries. Call this while no pass runs, or a retry that is due would keep waking
    /// the job.
    pub fn suspend(&mut self) {
        self.queue.due(&[]);
    }

    /// Waits until a lookup has ended, or a retry is due.
    pub async fn changed(&mut self) {
        self.found.extend(self.queue.next().await);
    }
}
