//! The metrics that all jobs share. No label's number of values grows with the number of nodes.

use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use crate::Collection;
use crate::cache_metrics::CacheMetrics;
use crate::call::Call;

/// The names and values of a fixed number of metric labels.
type Labels<const N: usize> = [(&'static str, String); N];

/// The metrics of API requests, caches, ledgers and Events. Clones share the same values.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    requests: Family<Labels<3>, Counter>,
    pub(crate) caches: CacheMetrics,
    ledger_takes: Family<Labels<1>, Counter>,
    pub(crate) events_dropped: Counter,
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        registry.register(
            "api_requests",
            "Requests to the API server; the code is none if there was no reply",
            self.requests.clone(),
        );
        registry.register(
            "cache_synced",
            "Whether a cache has finished listing",
            self.caches.synced.clone(),
        );
        registry.register("cache_objects", "Objects in a cache", self.caches.objects.clone());
        registry.register(
            "ledger_takes",
            "Times that this replica took a ledger",
            self.ledger_takes.clone(),
        );
        registry.register(
            "events_dropped",
            "Events that overflowed the queue, or that the API server refused",
            self.events_dropped.clone(),
        );
    }

    pub(crate) fn count_request(&self, call: Call<'_>, status: Option<StatusCode>) {
        let code = status.as_ref().map_or("none", StatusCode::as_str);
        let labels = [
            ("verb", call.verb.into()),
            ("resource", call.collection.to_string()),
            ("code", code.into()),
        ];
        self.requests.get_or_create(&labels).inc();
    }

    /// Returns a copy whose cache gauges are not exported. The other metrics are still shared.
    pub(crate) fn without_caches(&self) -> Self {
        Self { caches: CacheMetrics::default(), ..self.clone() }
    }

    /// Counts one occasion on which this replica took a ledger.
    pub(crate) fn count_take(&self, collection: &Collection) {
        self.ledger_takes.get_or_create(&[("resource", collection.to_string())]).inc();
    }
}
