//! Where and when the writes that were lost had been sent.

use std::collections::BTreeMap;

use faultgauge_record::{Loss, Micros};

const MOST_TIMES: usize = 4096;
const FINEST: Micros = 10_000;

/// About when each write of a load was planned. It grows coarser as the run grows longer.
#[derive(Clone)]
pub(super) struct WriteTimes {
    /// The numbers of some writes, each with its time.
    known: Vec<(u64, Micros)>,
    apart: Micros,
}

impl Default for WriteTimes {
    fn default() -> Self {
        Self {
            known: Vec::new(),
            apart: FINEST,
        }
    }
}

impl WriteTimes {
    pub fn push(&mut self, write: u64, planned: Micros) {
        if (self.known.last()).is_some_and(|(_, last)| planned < last + self.apart) {
            return;
        }
        self.known.push((write, planned));
        if self.known.len() == MOST_TIMES {
            self.apart *= 2;
            let known = std::mem::take(&mut self.known).into_iter();
            known.for_each(|(write, planned)| self.push(write, planned));
        }
    }

    pub fn of(&self, write: u64) -> Micros {
        let next = self.known.partition_point(|(known, _)| *known <= write);
        next.checked_sub(1).map_or(0, |place| self.known[place].1)
    }
}

#[derive(Debug, Default, PartialEq)]
pub(super) struct Losses(BTreeMap<Option<u16>, Loss>);

impl Losses {
    pub fn add(&mut self, bucket: Option<u16>, sent: Micros) {
        let loss = self.0.entry(bucket).or_insert(Loss {
            bucket,
            writes: 0,
            first: sent,
            last: sent,
        });
        loss.writes += 1;
        (loss.first, loss.last) = (loss.first.min(sent), loss.last.max(sent));
    }

    pub fn by_bucket(self) -> Vec<Loss> {
        self.0.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_hour_of_writes_is_placed_to_within_two_seconds_in_bounded_memory() {
        let mut times = WriteTimes::default();
        let planned = |write: u64| 5_000_000 + write * 1000;
        (0..3_600_000).for_each(|write| times.push(write, planned(write)));
        assert!(times.known.len() < MOST_TIMES);
        for write in [0, 1, 77_777, 3_599_999] {
            assert!(planned(write) - times.of(write) < 2_000_000, "{write}");
        }
    }
}
