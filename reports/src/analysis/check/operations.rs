//! Latency, errors and throughput in the window of one check.

use faultgauge_record::{CheckSpec, Measure, Micros, Operation, Operations, Phase, Stat, seconds};

use super::covers;
use crate::analysis::Analysis;
use crate::analysis::estimate::Estimate;
use crate::analysis::latencies::Latencies;
use crate::analysis::load::{is_good, is_held_up};
use crate::analysis::timeline::Span;
use crate::words::{counted, time};

#[derive(Default)]
struct Count {
    all: u64,
    /// Those that might have ended the other way, had the harness sent them on time.
    held_up: u64,
}

#[derive(Default)]
pub struct OperationTally {
    good: Count,
    bad: Count,
    /// Only for a check on one error, which alone is then bad.
    error: Option<String>,
    /// Only for a check on latency: as measured, and less the harness's lag.
    latencies: Option<(Latencies, Latencies)>,
    /// Only for an upper limit on latency, which a quick error must not help to meet.
    quick_errors: Option<u64>,
}

impl OperationTally {
    pub fn new(check: &CheckSpec) -> Self {
        let is_on_latency = check.measure == Measure::Latency;
        Self {
            latencies: is_on_latency.then(|| (Latencies::precise(), Latencies::precise())),
            quick_errors: (is_on_latency && check.max.is_some()).then_some(0),
            error: match &check.measure {
                Measure::Error(name) => Some(name.clone()),
                _ => None,
            },
            ..Self::default()
        }
    }

    pub fn push(
        &mut self,
        batch: &Operations,
        alike: &[(&Operation, u64)],
        timeout: Micros,
        window: Span,
    ) {
        for &(operation, times) in alike.iter().filter(|(it, _)| window.contains(it.planned)) {
            let is_good = match &self.error {
                None => is_good(operation, timeout),
                Some(name) => {
                    let error = operation
                        .error
                        .and_then(|it| batch.errors.get(usize::from(it)));
                    error.is_none_or(|error| error.name != *name)
                }
            };
            let count = match is_good {
                true => &mut self.good,
                false => &mut self.bad,
            };
            count.all += times;
            count.held_up += times * u64::from(is_held_up(operation, timeout));
            if let Some((measured, without_lag)) = &mut self.latencies {
                let mut latency = operation.latency;
                let timeout = u32::try_from(timeout).unwrap_or(u32::MAX);
                if let Some(quick_errors) = self.quick_errors.as_mut().filter(|_| !is_good) {
                    *quick_errors += times * u64::from(latency < timeout);
                    latency = latency.max(timeout);
                }
                measured.record_times(latency, times);
                without_lag.record_times(latency.saturating_sub(operation.lag), times);
            }
        }
    }

    /// What has to be said after the value, if anything.
    pub fn remark(&self) -> String {
        let errors = self.quick_errors.filter(|errors| *errors > 0);
        let errors = errors.map(|errors| counted(errors, "quick error"));
        errors.map_or_else(String::new, |it| format!(", counting {it} as timed out"))
    }

    pub fn planned(&self) -> Result<u64, String> {
        match self.good.all + self.bad.all {
            0 => Err("no operation was planned in the window".to_owned()),
            all => Ok(all),
        }
    }

    pub fn estimate(&self, check: &CheckSpec, span: Span) -> Result<Estimate, String> {
        let no_such_stat = || "the measure has no such statistic".to_owned();
        let all = self.planned()?;
        if let Some((measured, without_lag)) = &self.latencies {
            let value = measured.seconds(check.stat).ok_or_else(no_such_stat)?;
            let low = without_lag.seconds(check.stat).unwrap_or(value);
            return Ok(Estimate::exact(value).between(low, value, || {
                format!("without the harness's own lag it is {}", time(low))
            }));
        }
        let (these, others) = match check.measure {
            Measure::Errors | Measure::Error(_) => (&self.bad, &self.good),
            _ => (&self.good, &self.bad),
        };
        let (low, high) = (these.all - these.held_up, these.all + others.held_up);
        let total = Estimate::exact(these.all as f64).between(low as f64, high as f64, || {
            let late = counted(high - low, "operation");
            format!("the harness's own lag held up {late}")
        });
        match check.stat {
            Stat::Total => Ok(total),
            Stat::Share => Ok(total.per(all as f64)),
            Stat::Rate => Ok(total.per(seconds(span.length()))),
            _ => Err(no_such_stat()),
        }
    }
}

/// In a record that is not complete, the slowest operations of a window may still be missing.
pub fn undrained(check: &CheckSpec, span: Span, analysis: &Analysis) -> Option<String> {
    let timeline = &analysis.timeline;
    let loads = analysis.header.loads.iter().filter(|l| covers(check, l));
    let timeout = loads.map(|load| load.timeout).max()?;
    (timeline.phase() < Phase::Done && timeline.now < span.to.saturating_add(timeout))
        .then(|| "some operations may still have been in flight".to_owned())
}
