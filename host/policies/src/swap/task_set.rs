//! Background tasks that last only while each reconcile asks for them again. A reconcile thus never
//! waits, and says what should run in place of what to start and stop.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;

/// Running tasks by key, each with its latest output of type `T`.
pub(super) struct TaskSet<K, T> {
    /// Dropping a task's `JoinSet` aborts the task.
    tasks: HashMap<K, (OutputReceiver<T>, JoinSet<()>)>,
    wake: Arc<Notify>,
}

/// Watches a task's latest output, which is None before its first.
pub(super) type OutputReceiver<T> = watch::Receiver<Option<T>>;

/// Publishes a task's output, and wakes the reconciler to read it.
pub(super) struct OutputSender<T> {
    sender: watch::Sender<Option<T>>,
    wake: Arc<Notify>,
}

impl<K: Clone + Eq + Hash, T: Clone> TaskSet<K, T> {
    pub fn new(wake: &Arc<Notify>) -> Self {
        Self { tasks: HashMap::new(), wake: wake.clone() }
    }

    /// Starts each of these tasks unless one with its key exists, and aborts all others.
    pub fn run_only<S, F>(&mut self, wanted: impl IntoIterator<Item = (K, S)>)
    where
        S: FnOnce(OutputSender<T>) -> F,
        F: Future<Output = ()> + Send + 'static,
    {
        let mut previous = std::mem::take(&mut self.tasks);
        for (key, start) in wanted {
            let task = previous.remove(&key).unwrap_or_else(|| {
                let ((sender, receiver), mut task) = (watch::channel(None), JoinSet::new());
                task.spawn(start(OutputSender { sender, wake: self.wake.clone() }));
                (receiver, task)
            });
            self.tasks.insert(key, task);
        }
    }

    /// Returns the latest output of every task.
    pub fn outputs(&self) -> HashMap<K, Option<T>> {
        self.tasks.iter().map(|(key, (output, _))| (key.clone(), output.borrow().clone())).collect()
    }

    pub fn subscribe(&self, key: &K) -> Option<OutputReceiver<T>> {
        self.tasks.get(key).map(|(output, _)| output.clone())
    }
}

impl<T> OutputSender<T> {
    pub fn send(&self, value: T) {
        self.sender.send_replace(Some(value));
        self.wake.notify_one();
    }
}
