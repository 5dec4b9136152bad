//! How much worse each metric may get in a comparison.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use faultgauge_record::LOAD_METRICS;

use crate::input::{Key, Problem, parse_share};
use crate::plan::Plan;

/// `PERCENT`, or `METRIC=PERCENT`.
#[derive(Debug, Clone)]
pub struct Tolerance {
    pub metric: Option<String>,
    pub share: f64,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "write a percentage such as 5%, a share below 1 such as 0.05, or one for a single metric such as latency_p99_seconds=50%"
)]
pub struct BadTolerance;

impl FromStr for Tolerance {
    type Err = BadTolerance;

    fn from_str(text: &str) -> Result<Self, BadTolerance> {
        let (metric, share) = text.split_once('=').map_or((None, text), |(it, share)| {
            (Some(it.trim().to_owned()), share)
        });
        let share = parse_share(share).ok_or(BadTolerance)?;
        Ok(Self { metric, share })
    }
}

impl fmt::Display for Tolerance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.metric
            .iter()
            .try_for_each(|metric| write!(f, "{metric}="))?;
        // Rounded, since 0.07 times 100 is not quite 7.
        write!(f, "{}%", (self.share * 1e12).round() / 1e10)
    }
}

/// A misspelt name must not leave its metric with another tolerance.
pub(super) fn check_metric(key: &Key, name: &str, plan: &Plan) -> Result<(), Problem> {
    let signals = plan.signals.iter().map(|signal| signal.name.as_str());
    let known = Vec::from_iter(LOAD_METRICS.into_iter().chain(signals));
    match known.contains(&name) {
        true => Ok(()),
        false => Err(key.unknown("metric or signal", name, known)),
    }
}

/// Those of a case in a suite file.
pub(super) fn read(
    key: &Key,
    table: &BTreeMap<String, String>,
    plan: &Plan,
) -> Result<BTreeMap<String, f64>, Problem> {
    let each = table.iter().map(|(name, text)| {
        let key = key.join(name);
        check_metric(&key, name, plan)?;
        let share =
            parse_share(text).ok_or_else(|| key.problem("write a percentage such as \"50%\""))?;
        Ok((name.clone(), share))
    });
    each.collect()
}
