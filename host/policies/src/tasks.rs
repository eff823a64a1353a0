//! Work in the background that lasts only while each pass asks for it again. So a pass never
//! waits, and says what it wants in place of what to start and stop.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

pub(crate) struct Tasks<K, T> {
    all: HashMap<K, Task<T>>,
    news: Arc<Notify>,
}

struct Task<T> {
    said: Latest<T>,
    is_wanted: bool,
    /// Dropping it ends the task.
    _running: JoinSet<()>,
}

/// The last thing that a task said, if any.
pub(crate) type Latest<T> = watch::Receiver<Option<T>>;

pub(crate) struct Voice<T> {
    said: watch::Sender<Option<T>>,
    news: Arc<Notify>,
}

impl<K: Eq + Hash, T: Clone> Tasks<K, T> {
    /// `news` is notified whenever a task speaks.
    pub fn new(news: &Arc<Notify>) -> Self {
        Self { all: HashMap::new(), news: news.clone() }
    }

    /// Starts the task, unless there is one with this key.
    pub fn want<F>(&mut self, key: K, start: impl FnOnce(Voice<T>) -> F) -> &Latest<T>
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let task = self.all.entry(key).or_insert_with(|| {
            let ((sender, said), mut running) = (watch::channel(None), JoinSet::new());
            running.spawn(start(Voice { said: sender, news: self.news.clone() }));
            Task { said, is_wanted: true, _running: running }
        });
        task.is_wanted = true;
        &task.said
    }

    pub fn get(&self, key: &K) -> Option<&Latest<T>> {
        self.all.get(key).map(|task| &task.said)
    }

    /// Ends those that have not been wanted since the last sweep.
    pub fn sweep(&mut self) {
        self.all.retain(|_, task| std::mem::take(&mut task.is_wanted));
    }
}

impl<T> Voice<T> {
    pub fn say(&self, value: T) {
        self.said.send_replace(Some(value));
        self.news.notify_one();
    }
}
