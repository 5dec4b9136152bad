//! A benchmark's course: a warm-up, a ladder, and that ladder again under the scenario's faults.

use std::time::Duration;

use faultgauge_record::{
    LadderSpec, Mark, Moment, Shorthand, Span, Stat, StepAction, StepSpec, sample_for,
};
use faultgauge_workloads::Arrivals;
use serde::{Deserialize, Serialize};

use super::checks::{Scale, bound};
use super::shape::{MAX_RATE, read_rate};
use super::{Action, Context, Hold, LoadPlan, StepPlan};
use crate::input::{Amount, Document, Key, Problem};
use crate::spec::bench::Bench;
use crate::spec::scenario::Scenario;

const LADDER: &str = "ladder";
const UNDER_FAULTS: &str = "ladder-under-faults";
const WARM_UP: Span = Span(Duration::from_secs(10));
const HOLD: Span = Span(Duration::from_secs(5));
const ERROR_SHARE: f64 = 0.001;
const PRECISION: f64 = 0.05;
/// The search would not end with none.
const FINEST_PRECISION: f64 = 0.001;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LadderPlan {
    pub spec: LadderSpec,
    pub from: f64,
    /// A lower rate gives too small a sample for the limit's percentile.
    pub lowest: f64,
    pub factor: f64,
    pub precision: f64,
    pub hold: Span,
    pub is_healthy: bool,
}

/// Times the scenario's faults around the ladders. It gives the moment at which the ladder under
/// the faults begins.
pub(super) fn arrange(
    document: &Document,
    scenario: &mut Scenario,
) -> Result<Option<Moment>, Problem> {
    let own_check = scenario
        .check
        .iter()
        .find(|(_, check)| matches!(check, Shorthand::Table(_)));
    let left_out = (scenario.duration.as_ref().map(|_| Key::new(["duration"])))
        .or(own_check.map(|(name, _)| Key::new(["check", name])));
    if let Some(key) = left_out {
        let bench = Key::new(["bench"]);
        return Err(match !document.has(&bench) && !document.is_overridden(&key) {
            true => bench.problem("this scenario is no benchmark: `faultgauge bench` makes it one"),
            false => key.problem(
                "a benchmark's ladder takes the place of a duration and of checks of its own: remove this",
            ),
        });
    }
    let mut at = moment(LADDER, Mark::End);
    let under_faults = scenario.step.values().any(|step| !step.skip);
    let end = moment(if under_faults { UNDER_FAULTS } else { LADDER }, Mark::End);
    for (name, step) in &mut scenario.step {
        let is_timed = step.at.is_some()
            || step.length.is_some()
            || step.until.is_some()
            || step.every.is_some();
        if is_timed || step.fault().is_none() || name.starts_with(LADDER) {
            return Err(Key::new(["step", name]).problem(
                "a benchmark's steps are lasting faults, under which it climbs again: give only \
                 faults, without `at`, `for` or `until`, and under a name other than `ladder`",
            ));
        }
        (step.at, step.until) = (Some(at), Some(end.clone()));
        at = moment(name, Mark::On);
    }
    scenario.duration = Some(end);
    Ok(under_faults.then_some(at))
}

fn moment(step: &str, mark: Mark) -> Moment {
    Moment {
        anchor: Some((step.to_owned(), mark)),
        offset: 0,
    }
}

/// The steps that climb.
pub(super) fn ladders(
    context: &Context<'_>,
    bench: &Bench,
    loads: &[LoadPlan],
    under_faults: Option<Moment>,
) -> Result<Vec<StepPlan>, Problem> {
    let healthy = ladder(context, bench, loads)?;
    let load = &loads[healthy.spec.load].workload.name;
    let step = |name: &str, at: Moment, plan: LadderPlan| StepPlan {
        spec: StepSpec {
            name: name.to_owned(),
            action: StepAction::Ladder(plan.spec.clone()),
            about: format!("raise the rate of {load} until it no longer holds"),
            skip: false,
        },
        at,
        hold: Hold::For(Span::default()),
        optional: false,
        action: Action::Ladder(plan),
    };
    let mut faulty = healthy.clone();
    (faulty.is_healthy, faulty.spec.min_rate) = (false, None);
    let warm = Moment {
        anchor: None,
        offset: bench.warm_up.unwrap_or(WARM_UP).0.as_micros() as u64,
    };
    let again = under_faults.map(|at| step(UNDER_FAULTS, at, faulty));
    Ok([step(LADDER, warm, healthy)]
        .into_iter()
        .chain(again)
        .collect())
}

fn ladder(context: &Context<'_>, bench: &Bench, loads: &[LoadPlan]) -> Result<LadderPlan, Problem> {
    let key = |field: &str| Key::new(["bench", field]);
    let load = match &bench.load {
        Some(name) => context.load_index(&key("load"), name)?,
        None if loads.len() == 1 => 0,
        None if loads.is_empty() => {
            return Err(Key::new(["load"]).problem("a benchmark needs a load"));
        }
        None => {
            return Err(Key::new(["load"]).problem("say which load is to climb, as `bench.load`"));
        }
    };
    let workload = &loads[load].workload;
    let own = |field: &str| Key::new(["load", &workload.name, field]);
    if matches!(workload.shape.arrivals, Arrivals::Closed(_)) {
        return Err(own("rate").problem("a ladder starts from a rate, such as \"1000/s\""));
    }
    if loads[load].at.is_some() {
        return Err(own("at").problem("the load that climbs has to run from the start"));
    }
    let stat = bench.stat.unwrap_or(Stat::P99);
    let quantile = stat.quantile();
    let quantile = quantile.ok_or_else(|| key("stat").problem("give p50, p90, p99 or p999"))?;
    let hold = bench.hold.unwrap_or(HOLD);
    let lowest = sample_for(quantile) as f64 / hold.0.as_secs_f64();
    if workload.rate < lowest {
        return Err(own("rate").problem(format_args!(
            "the limit's percentile needs {} operations in each {hold}: start from a higher rate, \
             or give a longer `bench.hold` or a lower `bench.stat`",
            sample_for(quantile)
        )));
    }
    let latency = bench
        .latency
        .map_or(workload.timeout / 2, |latency| latency.0);
    if latency.is_zero() || latency >= workload.timeout {
        return Err(key("latency").problem("it must lie above 0 and below the load's `timeout`"));
    }
    let share = |field: &str, value: &Option<Amount>, default: f64| {
        let share = value
            .as_ref()
            .map(|value| bound(&key(field), Scale::Share, value).ok());
        (share.unwrap_or(Some(default)).filter(|share| *share < 1.0))
            .ok_or_else(|| key(field).problem("write a share below 100%, such as \"1%\""))
    };
    let rate = |field: &str, text: &Option<String>| {
        text.as_ref()
            .map(|text| read_rate(&key(field), text))
            .transpose()
    };
    let (min_rate, max_rate) = (
        rate("min", &bench.min)?.unwrap_or(0.0),
        rate("to", &bench.to)?.unwrap_or(MAX_RATE),
    );
    if max_rate < workload.rate.max(min_rate) {
        return Err(key("to").problem("it is below the load's `rate`, or below `min`"));
    }
    let factor = bench.factor.unwrap_or(2.0);
    if !(1.05..=100.0).contains(&factor) {
        return Err(key("factor").problem("give a number from 1.05 to 100"));
    }
    let precision = share("precision", &bench.precision, PRECISION)?;
    if precision < FINEST_PRECISION {
        return Err(key("precision").problem("give at least \"0.1%\""));
    }
    Ok(LadderPlan {
        spec: LadderSpec {
            load,
            stat,
            max_latency_seconds: latency.as_secs_f64(),
            max_error_share: share("errors", &bench.errors, ERROR_SHARE)?,
            min_rate: Some(min_rate),
            max_rate,
            threads: workload.shape.threads,
        },
        from: workload.rate,
        lowest,
        factor,
        precision,
        hold,
        is_healthy: true,
    })
}
