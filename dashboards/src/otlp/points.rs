//! Encodes a run's metrics for OTLP, under the names and labels that they have on `/metrics`.
//!
//! This is bare protobuf, because the SDK cannot carry these points: it stamps each with the time
//! at which it collects it, and takes no histogram that is already counted.

use faultgauge_reports::{LATENCY_BOUNDS, LatencyBuckets};
use opentelemetry::KeyValue;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value::AsDouble;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, Gauge, Histogram, HistogramDataPoint, Metric, NumberDataPoint,
    ResourceMetrics, ScopeMetrics, Sum,
};
use opentelemetry_proto::tonic::resource::v1 as resource;
use opentelemetry_proto::transform::common::tonic::{Attributes, ResourceAttributesWithSchema};
use opentelemetry_sdk::Resource;

use crate::metrics::{self, Family, Kind, Value};
use crate::run::Run;

/// `time_unix_nano` is when the values hold.
pub fn request(run: &Run, time_unix_nano: u64, resource: &Resource) -> ExportMetricsServiceRequest {
    let families = metrics::families([run]).into_iter();
    let metrics = families.map(|(name, family)| Metric {
        name,
        data: Some(data(&family, run.unix_nanos(0), time_unix_nano)),
        description: family.help,
        ..Metric::default()
    });
    ExportMetricsServiceRequest {
        resource_metrics: vec![ResourceMetrics {
            resource: Some(resource::Resource {
                attributes: ResourceAttributesWithSchema::from(resource).attributes.0,
                ..resource::Resource::default()
            }),
            scope_metrics: vec![ScopeMetrics {
                scope: Some((super::scope(), None).into()),
                metrics: metrics.collect(),
                ..ScopeMetrics::default()
            }],
            ..ResourceMetrics::default()
        }],
    }
}

fn data(family: &Family, start_time_unix_nano: u64, time_unix_nano: u64) -> Data {
    let (mut numbers, mut histograms) = (Vec::new(), Vec::new());
    for (labels, value) in &family.series {
        let attributes = labels
            .iter()
            .map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let attributes = Attributes::from(attributes).0;
        match value {
            Value::Number(number) => numbers.push(NumberDataPoint {
                attributes,
                start_time_unix_nano,
                time_unix_nano,
                value: Some(AsDouble(*number)),
                ..NumberDataPoint::default()
            }),
            Value::Histogram(latency) => histograms.push(HistogramDataPoint {
                attributes,
                start_time_unix_nano,
                time_unix_nano,
                count: latency.count,
                sum: Some(latency.sum_seconds),
                bucket_counts: count_in_each_bucket(latency),
                explicit_bounds: LATENCY_BOUNDS.to_vec(),
                ..HistogramDataPoint::default()
            }),
        }
    }
    let aggregation_temporality = AggregationTemporality::Cumulative.into();
    match family.kind {
        Kind::Counter => Data::Sum(Sum {
            data_points: numbers,
            aggregation_temporality,
            is_monotonic: true,
        }),
        Kind::Gauge | Kind::Untyped => Data::Gauge(Gauge {
            data_points: numbers,
        }),
        Kind::Histogram => Data::Histogram(Histogram {
            data_points: histograms,
            aggregation_temporality,
        }),
    }
}

/// Unlike Prometheus's buckets, OTLP's do not include the lower ones.
fn count_in_each_bucket(latency: &LatencyBuckets) -> Vec<u64> {
    let up_to = latency.cumulative.into_iter().chain([latency.count]);
    let below = [0].into_iter().chain(latency.cumulative);
    up_to
        .zip(below)
        .map(|(up_to, below)| up_to - below)
        .collect()
}
