//! Keeps counters from falling below 0, and a cluster's counters rising, whichever server is asked.
//!
//! The analysis takes a fall for a reset and counts the whole value again, so the answer of a
//! server that lags must not reach it.

use std::collections::BTreeMap;

use super::Reading;
use crate::observe::ReadingError;

/// Bounds what a server that makes up new labels for each reading can cost.
const MAX_SERIES: usize = 100_000;

type Series = (String, BTreeMap<String, String>);

#[derive(Default, Clone, Copy)]
struct Furthest {
    epoch: u64,
    value: f64,
    /// What the epochs before it counted.
    before: f64,
}

#[derive(Default)]
pub(super) struct Progress {
    counters: Vec<String>,
    cluster_wide: bool,
    furthest: BTreeMap<Series, Furthest>,
}

impl Progress {
    pub fn of(counters: Vec<String>, cluster_wide: bool) -> Self {
        Self {
            counters,
            cluster_wide,
            ..Self::default()
        }
    }

    /// Adds earlier epochs to each counter, or refuses a reading that is behind an earlier one.
    pub fn advance(&mut self, mut reading: Reading) -> Result<Reading, ReadingError> {
        let counters = (reading.samples.iter_mut()).filter(|own| self.counters.contains(&own.name));
        for sample in counters {
            if sample.value < 0.0 {
                return Err(ReadingError::Negative(sample.name.clone()));
            }
            if !self.cluster_wide {
                continue;
            }
            if self.furthest.len() > MAX_SERIES {
                return Err(ReadingError::TooManySeries(MAX_SERIES));
            }
            let epoch = reading.epochs.get(&sample.name).copied().unwrap_or(0);
            let series = (sample.name.clone(), sample.labels.clone());
            let furthest = self.furthest.entry(series).or_default();
            if (epoch, sample.value) < (furthest.epoch, furthest.value) {
                return Err(ReadingError::Stale(sample.name.clone()));
            }
            if epoch > furthest.epoch {
                furthest.before += furthest.value;
            }
            (furthest.epoch, furthest.value) = (epoch, sample.value);
            sample.value += furthest.before;
        }
        Ok(reading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn epochs_add_up_and_a_lagging_server_is_no_reset() {
        let mut progress = Progress::of(vec!["commits".to_owned()], true);
        let mut read = |epoch: u64, commits: f64, gauge: f64| {
            let mut reading = Reading::from_iter([("commits", commits), ("gauge", gauge)]);
            reading.epochs.insert("commits".to_owned(), epoch);
            let samples = progress.advance(reading).ok()?.samples;
            Some((samples[0].value, samples[1].value))
        };
        assert_eq!(read(1, 40.0, 9.0), Some((40.0, 9.0)));
        assert_eq!(read(1, 38.0, 9.0), None);
        assert_eq!(read(2, 50.0, 3.0), Some((90.0, 3.0)));
        assert_eq!(read(1, 60.0, 3.0), None);
        assert_eq!(read(4, 1.0, 3.0), Some((91.0, 3.0)));
    }

    #[test]
    fn one_servers_counter_may_reset_but_not_go_below_zero() {
        let mut progress = Progress::of(vec!["commits".to_owned()], false);
        let read = |commits| {
            progress
                .advance(Reading::from_iter([("commits", commits), ("gauge", -1.0)]))
                .is_ok()
        };
        assert_eq!([40.0, 3.0, -1.0].map(read), [true, true, false]);
    }
}
