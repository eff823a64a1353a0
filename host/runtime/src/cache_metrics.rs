//! The gauges of caches. Several informers may watch one kind, and they share its two series.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use crate::lock;

type Labels = [(&'static str, String); 1];

/// The size of one cache, or `None` while it is being listed.
type Size = Mutex<Option<usize>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct CacheMetrics {
    pub synced: Family<Labels, Gauge>,
    pub objects: Family<Labels, Gauge>,
    caches: Arc<Mutex<HashMap<Labels, Vec<Weak<Size>>>>>,
}

/// One informer's share of the gauges. It counts until it is dropped.
pub(crate) struct CacheGauges {
    metrics: CacheMetrics,
    labels: Labels,
    size: Arc<Size>,
}

impl CacheMetrics {
    /// Adds a cache that has not been listed yet.
    pub fn add(&self, resource: String) -> CacheGauges {
        let (labels, size) = ([("resource", resource)], Arc::default());
        lock(&self.caches).entry(labels.clone()).or_default().push(Arc::downgrade(&size));
        self.update(&labels);
        CacheGauges { metrics: self.clone(), labels, size }
    }

    /// A kind is synced if all its caches are. A kind that is no longer watched, as pods are not
    /// between drains, has no such series, since a 0 would raise an alert.
    fn update(&self, labels: &Labels) {
        let mut all = lock(&self.caches);
        let Some(caches) = all.get_mut(labels) else { return };
        caches.retain(|cache| cache.strong_count() > 0);
        let sizes: Vec<_> = caches.iter().filter_map(Weak::upgrade).map(|it| *lock(&it)).collect();
        self.objects.get_or_create(labels).set(sizes.iter().flatten().sum::<usize>() as i64);
        if sizes.is_empty() {
            self.synced.remove(labels);
        } else {
            self.synced.get_or_create(labels).set(sizes.iter().all(Option::is_some).into());
        }
    }
}

impl CacheGauges {
    /// Records the number of objects, or `None` while the cache is being listed.
    pub fn set(&self, size: Option<usize>) {
        if std::mem::replace(&mut *lock(&self.size), size) != size {
            self.metrics.update(&self.labels);
        }
    }
}

impl Drop for CacheGauges {
    fn drop(&mut self) {
        self.size = Arc::default();
        self.metrics.update(&self.labels);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_synced_when_all_its_caches_are_and_says_nothing_once_it_has_none() {
        let metrics = CacheMetrics::default();
        let labels = [("resource", "pods".to_owned())];
        let read =
            || [&metrics.synced, &metrics.objects].map(|it| it.get(&labels).map(|it| it.get()));
        let [first, second] = [(); 2].map(|()| metrics.add("pods".into()));
        first.set(Some(3));
        assert_eq!(read(), [Some(0), Some(3)]);
        second.set(Some(2));
        assert_eq!(read(), [Some(1), Some(5)]);
        drop(first);
        assert_eq!(read(), [Some(1), Some(2)]);
        drop(second);
        assert_eq!(read(), [None, Some(0)]);
    }
}
