//! A distribution of microseconds, with an exact mean and maximum.

use faultgauge_record::{SECOND, Stat, sample_for};
use hdrhistogram::Histogram;

pub struct Latencies {
    histogram: Histogram<u64>,
    sum: u128,
    max: u32,
}

impl Latencies {
    /// Percentiles are up to 0.1% high.
    pub fn precise() -> Self {
        Self::with_digits(3)
    }

    /// Small enough for each bin of a chart. Percentiles are up to 6% high.
    pub fn rough() -> Self {
        Self::with_digits(1)
    }

    fn with_digits(digits: u8) -> Self {
        Self {
            histogram: Histogram::new(digits).expect("up to five digits are allowed"),
            sum: 0,
            max: 0,
        }
    }

    pub fn record(&mut self, micros: u32) {
        self.record_times(micros, 1);
    }

    pub fn record_times(&mut self, micros: u32, times: u64) {
        self.histogram
            .record_n(micros.into(), times)
            .expect("the histogram grows to hold any u32");
        self.sum += u128::from(micros) * u128::from(times);
        self.max = self.max.max(micros);
    }

    pub fn absorb(&mut self, other: &Self) {
        self.histogram
            .add(&other.histogram)
            .expect("the histogram grows to hold any u32");
        self.sum += other.sum;
        self.max = self.max.max(other.max);
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn sum_seconds(&self) -> f64 {
        self.sum as f64 / SECOND as f64
    }

    /// `None` when there are no values, or latency has no such statistic.
    pub fn seconds(&self, stat: Stat) -> Option<f64> {
        match stat {
            _ if self.count() == 0 => None,
            Stat::Mean => Some(self.sum_seconds() / self.count() as f64),
            Stat::Max => Some(self.at(1.0)),
            _ => Some(self.at(stat.quantile()?)),
        }
    }

    /// `None` when the sample is too small to support this quantile.
    pub fn supported(&self, quantile: f64) -> Option<f64> {
        (self.count() >= sample_for(quantile)).then(|| self.at(quantile))
    }

    fn at(&self, quantile: f64) -> f64 {
        let micros = self.histogram.value_at_quantile(quantile);
        faultgauge_record::seconds(micros.min(self.max.into()))
    }
}
