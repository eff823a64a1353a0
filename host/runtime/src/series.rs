//! Gauges that only the leader has, so that sums over replicas are right.

use std::collections::HashMap;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

pub type Labels = Vec<(&'static str, String)>;

/// Its gauges go when it is dropped.
pub struct Series {
    family: Family<Labels, Gauge>,
    shown: HashMap<Labels, i64>,
}

impl Series {
    pub fn new(family: &Family<Labels, Gauge>) -> Self {
        Self { family: family.clone(), shown: HashMap::new() }
    }

    /// Never clears first, or a scrape could find nothing.
    pub fn replace(&mut self, values: HashMap<Labels, i64>) {
        for (labels, value) in &values {
            self.family.get_or_create(labels).set(*value);
        }
        for labels in self.shown.keys().filter(|labels| !values.contains_key(*labels)) {
            self.family.remove(labels);
        }
        self.shown = values;
    }
}

impl Drop for Series {
    fn drop(&mut self) {
        self.family.clear();
    }
}
