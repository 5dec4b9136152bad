//! A measured value together with what is uncertain about it.

use faultgauge_record::Stat;

use crate::analysis::Verdict;
use crate::words::number;

#[derive(Debug, Clone, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// The true value lies from `low` to `high`.
    low: f64,
    high: f64,
    /// Why those two differ.
    doubt: Option<String>,
    /// What is missing from the data. With anything missing, no check passes.
    pub shortfall: Option<String>,
}

impl Estimate {
    pub fn exact(value: f64) -> Self {
        Self {
            value,
            low: value,
            high: value,
            doubt: None,
            shortfall: None,
        }
    }

    pub fn between(self, low: f64, high: f64, why: impl FnOnce() -> String) -> Self {
        Self {
            low,
            high,
            doubt: (low < high).then(why),
            ..self
        }
    }

    /// Notes missing data, which could only have raised a total or a maximum, and only have lowered
    /// a minimum. Any other statistic stands as seen.
    pub fn missing(mut self, stat: Stat, why: Option<String>) -> Self {
        match stat {
            _ if why.is_none() => {}
            Stat::Total | Stat::Peak | Stat::Max => self.high = f64::INFINITY,
            Stat::Min => self.low = f64::NEG_INFINITY,
            _ => {}
        }
        self.shortfall = self.shortfall.or(why);
        self
    }

    pub fn per(self, seconds: f64) -> Self {
        Self {
            value: self.value / seconds,
            low: self.low / seconds,
            high: self.high / seconds,
            ..self
        }
    }

    /// What a reader should know beside the value.
    pub fn caveat(&self) -> Option<String> {
        let range = || format!("it may be as low as {}", number(self.low));
        let doubt = self.doubt.as_ref().map(|why| format!("{}: {why}", range()));
        self.shortfall.clone().or(doubt)
    }

    /// Holds it against inclusive bounds. An inconclusive verdict comes with its reason.
    pub fn judge(&self, min: Option<f64>, max: Option<f64>) -> (Verdict, Option<&str>) {
        let min = min.unwrap_or(f64::NEG_INFINITY);
        let max = max.unwrap_or(f64::INFINITY);
        if self.low > max || self.high < min {
            (Verdict::Fail, None)
        } else if self.shortfall.is_none() && min <= self.low && self.high <= max {
            (Verdict::Pass, None)
        } else {
            let (doubt, shortfall) = (self.doubt.as_deref(), self.shortfall.as_deref());
            let why = match self.value > max {
                true => doubt.or(shortfall),
                false => shortfall.or(doubt),
            };
            (Verdict::Inconclusive, why)
        }
    }
}
