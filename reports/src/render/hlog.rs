//! Latencies as an HdrHistogram interval log: one histogram for each load and second, in nanoseconds.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use faultgauge_record::{Entry, Header, SECOND};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

const NANOS_PER_MICRO: u64 = 1000;
/// The log's own column of maxima is in milliseconds, as its readers expect.
const NANOS_PER_MILLI: f64 = 1e6;

/// Operations belong to the second in which they were planned, and are tagged with their load's name.
pub fn write_hlog(
    header: &Header,
    entries: impl Iterator<Item = Entry>,
    mut out: impl Write,
) -> io::Result<()> {
    let start = UNIX_EPOCH + Duration::from_micros(header.started_unix_micros);
    let mut serializer = V2DeflateSerializer::new();
    let mut log = IntervalLogWriterBuilder::new()
        .with_start_time(start)
        .with_base_time(start)
        .with_max_value_divisor(NANOS_PER_MILLI)
        .begin_log_with(&mut out, &mut serializer)?;
    let mut finish = |load: usize, second: u64, histogram: &mut Histogram<u64>| {
        if !histogram.is_empty() {
            let (at, tag) = (
                Duration::from_secs(second),
                Tag::new(&header.loads[load].name),
            );
            log.write_histogram(histogram, at, Duration::from_secs(1), tag)
                .map_err(|error| io::Error::other(error.to_string()))?;
            histogram.reset();
        }
        io::Result::Ok(())
    };
    let empty = Histogram::new(3).expect("up to five digits are allowed");
    let mut open = vec![(0, empty); header.loads.len()];
    for entry in entries {
        let Entry::Operations(batch) = entry else {
            continue;
        };
        let Some((second, histogram)) = open.get_mut(batch.load) else {
            continue;
        };
        for operation in &batch.items {
            if operation.planned / SECOND != *second {
                finish(batch.load, *second, histogram)?;
                *second = operation.planned / SECOND;
            }
            let nanos = u64::from(operation.latency) * NANOS_PER_MICRO;
            histogram.record(nanos).expect("the histogram grows");
        }
    }
    for (load, (second, histogram)) in open.iter_mut().enumerate() {
        finish(load, *second, histogram)?;
    }
    out.flush()
}
