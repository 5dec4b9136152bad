//! Which of a load's streams are failing: those whose latest operation to end was bad.

use faultgauge_record::Micros;

use crate::Workload;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stream {
    pub op: u8,
    pub bucket: Option<u16>,
}

pub struct Health {
    /// The buckets, and one more for operations that have none.
    streams_per_op: usize,
    failing_since: Vec<Option<Micros>>,
    last_was_good: bool,
}

impl Health {
    pub fn new(workload: &Workload) -> Self {
        let streams_per_op = workload.bucket_count() + 1;
        Self {
            streams_per_op,
            failing_since: vec![None; workload.ops.len() * streams_per_op],
            last_was_good: true,
        }
    }

    pub fn note(&mut self, stream: Stream, good: bool, at: Micros) {
        let bucket = stream.bucket.map_or(0, |bucket| usize::from(bucket) + 1);
        let since = &mut self.failing_since[usize::from(stream.op) * self.streams_per_op + bucket];
        *since = if good { None } else { since.or(Some(at)) };
        self.last_was_good = good;
    }

    /// A closed loop must not spin on errors that come back at once.
    pub fn is_well(&self) -> bool {
        self.last_was_good
    }

    pub fn failing_longest(&self) -> Option<Stream> {
        let streams = self.failing_since.iter().enumerate();
        let (_, index) = streams
            .filter_map(|(index, since)| Some(((*since)?, index)))
            .min()?;
        let bucket = (index % self.streams_per_op).checked_sub(1);
        Some(Stream {
            op: (index / self.streams_per_op) as u8,
            bucket: bucket.map(|bucket| bucket as u16),
        })
    }
}
