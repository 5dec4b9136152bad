//! Encodes metrics in Prometheus's text format.

use faultgauge_reports::{LATENCY_BOUNDS, LatencyBuckets};
use prometheus::TextEncoder;
use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};

use crate::metrics::{Families, Kind, Labels, Value};

pub fn encode(families: Families) -> prometheus::Result<String> {
    let mut text = String::new();
    for (name, family) in families {
        let mut message = MetricFamily::default();
        message.set_name(name.clone());
        message.set_help(family.help);
        message.set_field_type(match family.kind {
            Kind::Counter => MetricType::COUNTER,
            Kind::Gauge | Kind::Untyped => MetricType::GAUGE,
            Kind::Histogram => MetricType::HISTOGRAM,
        });
        let series = family.series.into_iter();
        let series = series.map(|(labels, value)| metric(family.kind, labels, value));
        message.set_metric(series.collect());

        let mut lines = TextEncoder::new().encode_to_string(&[message])?;
        // The encoder panics on an untyped family. Its lines are a gauge's but for one word.
        if family.kind == Kind::Untyped {
            let line = |kind| format!("\n# TYPE {name} {kind}\n");
            lines = lines.replacen(&line("gauge"), &line("untyped"), 1);
        }
        text.push_str(&lines);
    }
    Ok(text)
}

fn metric(kind: Kind, labels: Labels, value: Value) -> Metric {
    let pairs = labels.into_iter().map(|(name, value)| {
        let mut pair = LabelPair::default();
        pair.set_name(name);
        pair.set_value(value);
        pair
    });
    let mut metric = Metric::from_label(pairs.collect());
    match value {
        Value::Number(number) if kind == Kind::Counter => {
            let mut counter = Counter::default();
            counter.set_value(number);
            metric.set_counter(counter);
        }
        Value::Number(number) => {
            let mut gauge = Gauge::default();
            gauge.set_value(number);
            metric.set_gauge(gauge);
        }
        Value::Histogram(latency) => metric.set_histogram(histogram(&latency)),
    }
    metric
}

fn histogram(latency: &LatencyBuckets) -> Histogram {
    let buckets = LATENCY_BOUNDS.into_iter().zip(latency.cumulative);
    let buckets = buckets.map(|(bound, count)| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound);
        bucket.set_cumulative_count(count);
        bucket
    });
    let mut histogram = Histogram::default();
    histogram.set_bucket(buckets.collect());
    histogram.set_sample_count(latency.count);
    histogram.set_sample_sum(latency.sum_seconds);
    histogram
}
