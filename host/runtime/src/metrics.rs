//! The shared machinery's metrics. No label grows with the fleet.

use http::StatusCode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::Collection;
use crate::call::Call;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone, Debug, Default)]
pub struct Metrics {
    requests: Family<Labels<3>, Counter>,
    cache_synced: Family<Labels<1>, Gauge>,
    cache_objects: Family<Labels<1>, Gauge>,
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
            self.cache_synced.clone(),
        );
        registry.register("cache_objects", "Objects in a cache", self.cache_objects.clone());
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

    pub(crate) fn without_caches(&self) -> Self {
        Self { cache_synced: Family::default(), cache_objects: Family::default(), ..self.clone() }
    }

    /// Whether the cache is synced, and its size.
    pub(crate) fn cache(&self, collection: &Collection) -> (Gauge, Gauge) {
        let labels = [("resource", collection.to_string())];
        (
            self.cache_synced.get_or_create_owned(&labels),
            self.cache_objects.get_or_create_owned(&labels),
        )
    }

    pub(crate) fn count_take(&self, collection: &Collection) {
        self.ledger_takes.get_or_create(&[("resource", collection.to_string())]).inc();
    }
}
