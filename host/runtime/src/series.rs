//! Gauges that only the leader exports, so that a sum over all replicas counts nothing twice.

use std::collections::HashMap;

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

/// The names and values of one gauge's labels.
pub type Labels = Vec<(&'static str, String)>;

/// A family of gauges that is replaced as a whole. Dropping the series removes every gauge.
pub struct GaugeSet {
    family: Family<Labels, Gauge>,
    shown: HashMap<Labels, i64>,
}

impl GaugeSet {
    pub fn new(family: &Family<Labels, Gauge>) -> Self {
        Self { family: family.clone(), shown: HashMap::new() }
    }

    /// Sets these gauges and then removes all others. Clearing the family first could leave a
    /// scrape with no values.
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

impl Drop for GaugeSet {
    fn drop(&mut self) {
        self.family.clear();
    }
}
