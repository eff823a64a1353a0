//! Threads for calls that may never return. A thread that hangs holds up only its own key.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

pub(crate) struct Crew<K, T> {
    busy: BTreeMap<K, Activity>,
    ending: mpsc::UnboundedSender<(K, T)>,
    ended: mpsc::UnboundedReceiver<(K, T)>,
}

/// What a thread is doing, and since when.
#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<(String, Instant)>>);

impl Activity {
    pub fn begin(&self, what: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (what, Instant::now());
    }

    fn get(&self) -> (String, Instant) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl<K: Clone + Ord + Send + 'static, T: Send + 'static> Crew<K, T> {
    pub fn new() -> Self {
        let (ending, ended) = mpsc::unbounded_channel();
        Self { busy: BTreeMap::new(), ending, ended }
    }

    /// Does nothing if the key is busy. `what` follows "to".
    pub fn start(
        &mut self,
        key: K,
        what: String,
        work: impl FnOnce(&Activity) -> T + Send + 'static,
    ) {
        if !self.busy.contains_key(&key) {
            let (activity, ends) =
                (Activity(Mutex::new((what, Instant::now())).into()), self.ending.clone());
            self.busy.insert(key.clone(), activity.clone());
            std::thread::spawn(move || ends.send((key, work(&activity))));
        }
    }

    pub fn busy(&self) -> impl Iterator<Item = &K> {
        self.busy.keys()
    }

    /// Those that have been at one thing for longer than `patience`, each in words.
    pub fn hung(&self, patience: Duration) -> impl Iterator<Item = (&K, String)> {
        self.busy.iter().filter_map(move |(key, activity)| {
            let (what, since) = activity.get();
            (since.elapsed() >= patience)
                .then(|| (key, format!("a call to {what} has not returned in {patience:?}")))
        })
    }

    /// When the next one would count as hung.
    pub fn next_overdue(&self, patience: Duration) -> Option<Instant> {
        self.busy
            .values()
            .map(|activity| activity.get().1 + patience)
            .filter(|at| *at > Instant::now())
            .min()
    }

    pub async fn next(&mut self) -> (K, T) {
        let Some((key, done)) = self.ended.recv().await else {
            return std::future::pending().await;
        };
        self.busy.remove(&key);
        (key, done)
    }
}
