//! One rate of a ladder: what it cost, whether it held, and if not, whose doing that was.

use std::collections::BTreeMap;

use faultgauge_record::{
    LadderSpec, Micros, Operation, Operations, SERVER_CPU, SignalKind, Stat, TIMEOUT, seconds,
};
use serde::{Deserialize, Serialize};

use super::{rate, stat_name};
use crate::analysis::latencies::Latencies;
use crate::analysis::load::{ended, is_good, is_held_up};
use crate::analysis::signal::{Scope, Signal};
use crate::analysis::timeline::{Span, Timeline};
use crate::words::{number, time};

/// A load whose threads are this busy has no time to spare.
const SATURATED: f64 = 0.9;
/// A ladder closes in on its limit, where any lag at all could tip a rung over. The harness is to
/// blame only if the latency would have been this far within the limit without it.
const CLEARLY: f64 = 0.9;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holding {
    Held,
    /// It broke a limit while the harness kept up.
    Broke,
    /// It broke a limit, and the harness may be why.
    HarnessBehind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RungSummary {
    pub rate_per_second: f64,
    pub holding: Holding,
    pub operations: u64,
    /// Of good operations, as they ended.
    pub throughput_per_second: f64,
    pub error_share: f64,
    /// Of all operations, those that had no answer in time.
    #[serde(default)]
    pub timeout_share: f64,
    /// `p50`, `p90`, `p99` and `p999` as far as the sample supports them, and `max`.
    pub latency_seconds: BTreeMap<String, f64>,
    /// At the percentile of the ladder's limit.
    pub lag_seconds: f64,
    pub harness_cores: Option<f64>,
    pub server_cores: BTreeMap<String, f64>,
    /// How far each counter that was observed rose.
    pub signals: BTreeMap<String, f64>,
}

impl RungSummary {
    /// Such as "at 4,000/s, p99 was 1.2 s with 3% errors".
    pub fn outcome(&self, spec: &LadderSpec) -> String {
        let latency = self.latency_seconds.get(spec.stat.name()).copied();
        let mut text = format!(
            "at {}, {} was {} with {}% errors",
            rate(self.rate_per_second),
            stat_name(spec),
            latency.map_or_else(|| "not known".to_owned(), time),
            number(self.error_share * 100.0)
        );
        if self.holding == Holding::HarnessBehind {
            text += &format!(", while the harness lagged by {}", time(self.lag_seconds));
            text.extend(
                self.harness_cores
                    .map(|cores| format!(" on {} cores", number(cores))),
            );
        }
        text
    }
}

/// The counters of a run at one moment.
#[derive(Default)]
pub(crate) struct Totals {
    signals: BTreeMap<String, f64>,
    cpu_seconds: BTreeMap<String, f64>,
}

impl Totals {
    pub fn of(
        signals: &[Signal],
        nodes: &[faultgauge_record::NodeSpec],
        timeline: &Timeline,
    ) -> Self {
        let mut totals = Self::default();
        for signal in signals
            .iter()
            .filter(|it| it.spec.kind == SignalKind::Counter)
        {
            let total =
                |name: &String, scope| Some((name.clone(), signal.value(&scope, timeline)?));
            if signal.spec.name == SERVER_CPU {
                let nodes = nodes
                    .iter()
                    .filter_map(|it| total(&it.name, Scope::node(&it.name)));
                totals.cpu_seconds.extend(nodes);
            } else {
                totals
                    .signals
                    .extend(total(&signal.spec.name, Scope::default()));
            }
        }
        totals
    }
}

fn rises(
    before: &BTreeMap<String, f64>,
    after: &BTreeMap<String, f64>,
    per: f64,
) -> BTreeMap<String, f64> {
    let rise =
        |(name, after): (&String, &f64)| Some((name.clone(), (after - before.get(name)?) / per));
    after.iter().filter_map(rise).collect()
}

pub(crate) struct Rung {
    rate: f64,
    length: Micros,
    /// From one reading of all sources to the next. It ends at `Micros::MAX` while the rung lasts.
    span: Span,
    before: Totals,
    after: Option<Totals>,
    /// The harness's first and last CPU totals within the span, with their times.
    cpu: Option<[(Micros, f64); 2]>,
    pub latencies: Latencies,
    /// Less twice the lag: a harness that is late to send is as late to read the answer.
    fair_latencies: Latencies,
    lags: Latencies,
    bad: u64,
    /// Those of the bad operations that the harness did not hold up.
    fairly_bad: u64,
    timeouts: u64,
    /// From the first good operation's end to the last one's.
    successes: Span,
}

impl Rung {
    pub fn new(rate: f64, at: Micros, length: Micros, before: Totals) -> Self {
        Self {
            rate,
            length,
            span: Span {
                from: at,
                to: Micros::MAX,
            },
            before,
            after: None,
            cpu: None,
            latencies: Latencies::precise(),
            fair_latencies: Latencies::precise(),
            lags: Latencies::precise(),
            bad: 0,
            fairly_bad: 0,
            timeouts: 0,
            successes: Span {
                from: Micros::MAX,
                to: 0,
            },
        }
    }

    pub fn end(&mut self, at: Micros, after: Totals) {
        (self.span.to, self.after) = (at, Some(after));
    }

    pub fn note_cpu(&mut self, at: Micros, cpu_seconds: f64) {
        if self.span.contains(at) {
            self.cpu.get_or_insert([(at, cpu_seconds); 2])[1] = (at, cpu_seconds);
        }
    }

    pub fn push(&mut self, batch: &Operations, timeout: Micros) {
        for operation in batch
            .items
            .iter()
            .filter(|it| self.span.contains(it.planned))
        {
            let Operation { latency, lag, .. } = *operation;
            self.latencies.record(latency);
            self.fair_latencies
                .record(latency.saturating_sub(lag).saturating_sub(lag));
            self.lags.record(lag);
            if is_good(operation, timeout) {
                self.successes.from = self.successes.from.min(ended(operation));
                self.successes.to = self.successes.to.max(ended(operation));
            } else {
                self.bad += 1;
                self.fairly_bad += u64::from(!is_held_up(operation, timeout));
                let error = operation
                    .error
                    .and_then(|it| batch.errors.get(usize::from(it)));
                self.timeouts += u64::from(error.is_some_and(|error| error.name == TIMEOUT));
            }
        }
    }

    /// `None` until it has ended.
    pub fn summary(&self, spec: &LadderSpec) -> Option<RungSummary> {
        let (after, operations) = (self.after.as_ref()?, self.latencies.count());
        let share = |count: u64| count as f64 / operations.max(1) as f64;
        let holds = |latencies: &Latencies, bad: u64, margin: f64| {
            let latency = latencies.seconds(spec.stat);
            latency.is_some_and(|latency| latency <= spec.max_latency_seconds * margin)
                && share(bad) <= spec.max_error_share
        };
        let lag_seconds = self.lags.seconds(spec.stat).unwrap_or(0.0);
        let harness_cores = (self.cpu.filter(|[first, last]| first.0 < last.0))
            .map(|[first, last]| (last.1 - first.1) / seconds(last.0 - first.0));
        // Lag also sends operations in bursts, whose queues would pass for the server's.
        let was_behind = holds(&self.fair_latencies, self.fairly_bad, CLEARLY)
            || operations == 0
            || lag_seconds > spec.max_latency_seconds / 2.0
            || harness_cores.is_some_and(|cores| cores > SATURATED * spec.threads as f64);
        let percentiles = [Stat::P50, Stat::P90, Stat::P99, Stat::P999].map(|stat| {
            let latency = self.latencies.supported(stat.quantile()?)?;
            Some((stat.name().to_owned(), latency))
        });
        let max = self
            .latencies
            .seconds(Stat::Max)
            .map(|max| ("max".to_owned(), max));
        // A server that falls behind takes longer over its answers than the rung lasted.
        let answering = seconds(self.length.max(self.successes.length()).max(1));
        Some(RungSummary {
            rate_per_second: self.rate,
            holding: match holds(&self.latencies, self.bad, 1.0) {
                true => Holding::Held,
                false if was_behind => Holding::HarnessBehind,
                false => Holding::Broke,
            },
            operations,
            throughput_per_second: (operations - self.bad) as f64 / answering,
            error_share: share(self.bad),
            timeout_share: share(self.timeouts),
            latency_seconds: percentiles.into_iter().flatten().chain(max).collect(),
            lag_seconds,
            harness_cores,
            server_cores: rises(
                &self.before.cpu_seconds,
                &after.cpu_seconds,
                seconds(self.span.length().max(1)),
            ),
            signals: rises(&self.before.signals, &after.signals, 1.0),
        })
    }
}
