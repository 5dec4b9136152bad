//! Benchmarks: the highest rate that each ladder held, and what stopped it there.

mod edge;
mod rung;

use faultgauge_record::{
    Event, Header, LadderSpec, Micros, Operations, StepAction, Unit, to_three_digits,
};
use serde::{Deserialize, Serialize};

pub use edge::Edge;
pub use rung::{Holding, RungSummary};
pub(crate) use rung::{Rung, Totals};

use crate::analysis::{CheckResult, Verdict};
use crate::words::{number, quantity, time};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LadderSummary {
    pub step: String,
    pub load: String,
    /// The highest rate that held, or 0.
    pub sustained_per_second: f64,
    /// `None` if the top of the ladder held at once, or no rate did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Confirmation>,
    pub limit: Limit,
    /// For people.
    pub finding: String,
    /// In the order in which they ran.
    pub rungs: Vec<RungSummary>,
}

/// What a ladder found when it returned to its result.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    /// The result is that of the last so many.
    pub rungs: usize,
    /// Where the limit lies.
    pub interval_per_second: [f64; 2],
    /// Whether the limit had stopped moving.
    pub steady: bool,
}

/// What kept a ladder from a higher rate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Limit {
    /// The cluster, together with the client when that is an external one.
    Server,
    Harness,
    /// The top of the ladder held.
    Ceiling,
    /// The run ended before the ladder did.
    Unknown,
}

pub(crate) struct Ladder {
    pub step: String,
    pub spec: LadderSpec,
    pub rungs: Vec<Rung>,
    load: String,
    client: String,
    timeout: Micros,
    finished: bool,
    /// As in [`Event::RateConfirmed`].
    confirmed: Option<(usize, bool)>,
}

impl Ladder {
    pub fn all_of(header: &Header) -> Vec<Self> {
        let ladders = header.steps.iter().filter_map(|step| {
            let StepAction::Ladder(spec) = &step.action else {
                return None;
            };
            let load = header.loads.get(spec.load)?;
            Some(Self {
                step: step.name.clone(),
                spec: spec.clone(),
                rungs: Vec::new(),
                load: load.name.clone(),
                client: load.client.clone(),
                timeout: load.timeout,
                finished: false,
                confirmed: None,
            })
        });
        ladders.collect()
    }

    /// `totals` gives the counters as they stand.
    pub fn push_event(&mut self, at: Micros, event: &Event, totals: impl FnOnce() -> Totals) {
        match (event, self.rungs.last_mut()) {
            (Event::RungBegan { step, rate, length }, _) if *step == self.step => {
                self.rungs.push(Rung::new(*rate, at, *length, totals()));
            }
            (Event::RungEnded { step }, Some(rung)) if *step == self.step => rung.end(at, totals()),
            (
                Event::RateConfirmed {
                    step,
                    rungs,
                    steady,
                },
                _,
            ) if *step == self.step => {
                self.confirmed = Some((*rungs, *steady));
            }
            (Event::HarnessUsage { cpu_seconds, .. }, Some(rung)) => {
                rung.note_cpu(at, *cpu_seconds)
            }
            (Event::Step { step, mark, .. }, _) if *step == self.step => {
                self.finished = *mark == faultgauge_record::Mark::End;
            }
            _ => {}
        }
    }

    /// A rung begins only when all earlier operations are in the record.
    pub fn push_operations(&mut self, batch: &Operations) {
        if let Some(rung) = self
            .rungs
            .last_mut()
            .filter(|_| batch.load == self.spec.load)
        {
            rung.push(batch, self.timeout);
        }
    }

    /// The rungs that ended, each with its summary.
    pub fn judged(&self) -> impl Iterator<Item = (&Rung, RungSummary)> {
        let rungs = self.rungs.iter();
        rungs.filter_map(|rung| Some((rung, rung.summary(&self.spec)?)))
    }

    /// How many of so many rungs came before those that make the result.
    pub fn warm_up_rungs(&self, all: usize) -> usize {
        self.confirmed
            .map_or(0, |(rungs, _)| all.saturating_sub(rungs))
    }

    pub fn summary(&self) -> LadderSummary {
        let rungs: Vec<RungSummary> = self.judged().map(|(_, summary)| summary).collect();
        let counted = &rungs[self.warm_up_rungs(rungs.len())..];
        let tried = counted
            .iter()
            .map(|it| (it.rate_per_second, it.holding == Holding::Held));
        let tried = Vec::from_iter(tried);
        let edge = Edge::of(&tried);
        let confirmation = self.confirmed.map(|(_, steady)| Confirmation {
            rungs: counted.len(),
            interval_per_second: edge.interval,
            steady,
        });
        let highest = tried
            .iter()
            .filter(|it| it.1)
            .map(|it| it.0)
            .fold(0.0, f64::max);
        let sustained = confirmation.map_or(highest, |_| edge.sustained);
        // Of two tries at one rate, the later one counts.
        let above = counted.iter().rev();
        let above =
            above.filter(|it| it.rate_per_second > sustained && it.holding != Holding::Held);
        let above = above.min_by(|a, b| a.rate_per_second.total_cmp(&b.rate_per_second));
        let limit = match above.map(|rung| rung.holding) {
            _ if !self.finished => Limit::Unknown,
            Some(Holding::HarnessBehind) => Limit::Harness,
            Some(_) => Limit::Server,
            None => Limit::Ceiling,
        };
        LadderSummary {
            step: self.step.clone(),
            load: self.load.clone(),
            sustained_per_second: sustained,
            confirmation,
            limit,
            finding: self.finding((sustained, confirmation), limit, above),
            rungs,
        }
    }

    fn finding(
        &self,
        (sustained, confirmation): (f64, Option<Confirmation>),
        limit: Limit,
        above: Option<&RungSummary>,
    ) -> String {
        let mut held = match sustained {
            0.0 => format!("{} held no rate", self.load),
            _ => format!("{} held {}", self.load, rate(sustained)),
        };
        if let Some(found) = confirmation.filter(|_| sustained > 0.0 && limit != Limit::Ceiling) {
            let [low, high] = found
                .interval_per_second
                .map(|it| rate(to_three_digits(it)));
            held += &format!(" (its limit lies between {low} and {high})");
        }
        if confirmation.is_some_and(|it| !it.steady) {
            return format!("{held} at the end, but the limit never stopped moving");
        }
        let next = above.map_or_else(String::new, |rung| rung.outcome(&self.spec));
        let why = match limit {
            Limit::Server if self.client == faultgauge_record::NATIVE_CLIENT => {
                format!("the server was the limit: {next}")
            }
            Limit::Server => format!(
                "the server or the client {} was the limit: {next}",
                self.client
            ),
            Limit::Harness => {
                format!("the harness was the limit, so the server may take more: {next}")
            }
            Limit::Ceiling => "that is the top of the ladder".to_owned(),
            Limit::Unknown => "the ladder was not climbed to its end".to_owned(),
        };
        format!("{held}, and {why}")
    }

    pub fn limits(&self) -> String {
        let spec = &self.spec;
        format!(
            "{} latency at most {} and at most {}% errors",
            stat_name(spec),
            time(spec.max_latency_seconds),
            number(spec.max_error_share * 100.0)
        )
    }

    pub fn check(&self) -> CheckResult {
        let summary = self.summary();
        let sustained = summary.sustained_per_second;
        let is_short = |least: f64| sustained < least || sustained == 0.0;
        let least = match self.spec.min_rate {
            Some(least) if least > 0.0 => format!("at least {}", rate(least)),
            _ => "a rate".to_owned(),
        };
        CheckResult {
            name: self.step.clone(),
            verdict: match summary.limit {
                Limit::Harness | Limit::Unknown => Verdict::Inconclusive,
                _ if summary.confirmation.is_some_and(|it| !it.steady) => Verdict::Inconclusive,
                _ if self.spec.min_rate.is_some_and(is_short) => Verdict::Fail,
                _ => Verdict::Pass,
            },
            observed: summary.finding,
            expected: format!("{least} with {}", self.limits()),
            value: Some(sustained),
            measure: None,
        }
    }
}

/// What a benchmark that passed has to say.
pub(crate) fn headline(ladders: &[LadderSummary]) -> Option<String> {
    let (first, others) = ladders.split_first()?;
    let under_faults = others
        .iter()
        .map(|it| format!(". Under the faults, {}", it.finding));
    Some(format!(
        "load {}{}",
        first.finding,
        String::from_iter(under_faults)
    ))
}

pub(crate) fn rate(per_second: f64) -> String {
    quantity(per_second, Unit::PerSecond)
}

pub(crate) fn stat_name(spec: &LadderSpec) -> String {
    format!("p{}", number(spec.stat.quantile().unwrap_or(1.0) * 100.0))
}
