//! Gauges that are computed as a whole, so that a series ends when its subject has gone.

use std::collections::BTreeMap;
use std::fmt;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::DescriptorEncoder;
use prometheus_client::metrics::MetricType;

/// One metric, with the value of each of its series.
#[derive(Clone, Debug)]
pub struct Gauges {
    name: &'static str,
    help: &'static str,
    series: BTreeMap<Vec<(&'static str, String)>, i64>,
}

impl Gauges {
    /// Makes a metric with these labels. Each row has a value for every label, and a number. The
    /// numbers of rows with equal labels are added.
    pub fn new<const N: usize>(
        name: &'static str,
        help: &'static str,
        labels: [&'static str; N],
        rows: impl IntoIterator<Item = ([impl ToString; N], i64)>,
    ) -> Self {
        let mut series = BTreeMap::new();
        for (values, number) in rows {
            let values = values.iter().map(ToString::to_string);
            *series.entry(labels.into_iter().zip(values).collect()).or_default() += number;
        }
        Self { name, help, series }
    }
}

/// Returns a collector that calls `compute` at each scrape.
pub fn collector(compute: impl Fn() -> Vec<Gauges> + Send + Sync + 'static) -> Box<dyn Collector> {
    Box::new(Computed(compute))
}

struct Computed<F>(F);

impl<F> fmt::Debug for Computed<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Computed")
    }
}

impl<F: Fn() -> Vec<Gauges> + Send + Sync + 'static> Collector for Computed<F> {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        for Gauges { name, help, series } in self.0() {
            let mut metric = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
            for (labels, number) in &series {
                match labels.is_empty() {
                    true => metric.encode_gauge(number)?,
                    false => metric.encode_family(labels)?.encode_gauge(number)?,
                }
            }
        }
        Ok(())
    }
}
