//! Worker threads for blocking calls that may never return.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

/// Runs at most one thread for each key, so a thread that hangs blocks only its own key.
pub(crate) struct KeyedWorkers<K, T> {
    busy: BTreeMap<K, Activity>,
    result_sender: mpsc::UnboundedSender<(K, T)>,
    results: mpsc::UnboundedReceiver<(K, T)>,
}

/// What a worker thread is doing and since when, so that a hang can be reported by name.
#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<(String, Instant)>>);

impl Activity {
    /// Records that the thread has moved on to another call, which restarts its hang timeout.
    pub fn begin(&self, description: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (description, Instant::now());
    }

    fn get(&self) -> (String, Instant) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl<K: Clone + Ord + Send + 'static, T: Send + 'static> KeyedWorkers<K, T> {
    pub fn new() -> Self {
        let (result_sender, results) = mpsc::unbounded_channel();
        Self { busy: BTreeMap::new(), result_sender, results }
    }

    /// Runs `work` on a new thread, unless the key is busy. `description` completes the phrase "a
    /// call to ...".
    pub fn start(
        &mut self,
        key: K,
        description: String,
        work: impl FnOnce(&Activity) -> T + Send + 'static,
    ) {
        if self.is_busy(&key) {
            return;
        }
        let activity = Activity(Mutex::new((description, Instant::now())).into());
        let sender = self.result_sender.clone();
        self.busy.insert(key.clone(), activity.clone());
        std::thread::spawn(move || sender.send((key, work(&activity))));
    }

    pub fn is_busy(&self, key: &K) -> bool {
        self.busy.contains_key(key)
    }

    /// Returns the keys whose results have not been collected yet.
    pub fn busy(&self) -> impl Iterator<Item = &K> {
        self.busy.keys()
    }

    /// Returns each key whose current call has lasted for `timeout`, with a message that says so.
    pub fn hung(&self, timeout: Duration) -> impl Iterator<Item = (&K, String)> {
        self.busy.iter().filter_map(move |(key, activity)| {
            let (description, since) = activity.get();
            (since.elapsed() >= timeout)
                .then(|| (key, format!("a call to {description} has not returned in {timeout:?}")))
        })
    }

    /// Returns the next time at which a running call will have lasted for `timeout`.
    pub fn next_overdue(&self, timeout: Duration) -> Option<Instant> {
        self.busy
            .values()
            .map(|activity| activity.get().1 + timeout)
            .filter(|at| *at > Instant::now())
            .min()
    }

    /// Waits for any thread to end, frees its key and returns its result.
    pub async fn next_result(&mut self) -> (K, T) {
        let Some((key, result)) = self.results.recv().await else {
            return std::future::pending().await;
        };
        self.busy.remove(&key);
        (key, result)
    }
}
