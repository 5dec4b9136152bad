//! A scenario's own checks, with their bounds in base units. One that could not fail is refused.

use faultgauge_record::{
    CheckSpec, Measure, Shorthand, SignalKind, SignalSource, SignalSpec, Span, Stat, Unit,
    parse_duration, seconds,
};

use indexmap::IndexMap;

use super::{Context, LoadPlan, default_checks, error_names};
use crate::input::{Amount, Key, Problem, check_name, parse_number, parse_rate};
use crate::spec::scenario::Check;

pub(super) const LOAD_MEASURES: [&str; 4] = ["latency", "errors", "throughput", "recovery"];
/// A system may have a signal of one of these two names, which then wins.
const OUTAGE: &str = "outage";
const LEADERLESS: &str = "leaderless";
/// Followed by a name, it is the measure of one error.
const ONE_ERROR: &str = "errors:";
const MAX_BOUND: f64 = 1e18;

/// What a bound is measured in.
#[derive(Clone, Copy)]
pub(super) enum Scale {
    Of(Unit),
    Share,
}

/// `subjects` are what some of them count, in words.
pub(super) fn plan(
    context: &Context<'_>,
    loads: &[LoadPlan],
    subjects: &IndexMap<String, String>,
) -> Result<Vec<CheckSpec>, Problem> {
    let mut checks = Vec::new();
    for (name, check) in &context.scenario.check {
        if let (Shorthand::Table(check), None) = (check, default_checks::named(name)) {
            let key = Key::new(["check", name]);
            let mut check = plan_check(context, &key, name, check.clone())?;
            check.subject = subjects.get(name).cloned();
            check_can_fail(context, &key, &check, loads)?;
            checks.push(check);
        }
    }
    Ok(checks)
}

fn check_can_fail(
    context: &Context<'_>,
    key: &Key,
    check: &CheckSpec,
    loads: &[LoadPlan],
) -> Result<(), Problem> {
    let is_of_a_gauge = matches!(check.measure, Measure::Signal(_))
        && matches!(check.stat, Stat::Max | Stat::Min | Stat::Mean | Stat::Last);
    // Only a gauge can lie below 0.
    let has_floor = check.min.is_some_and(|min| min > 0.0 || is_of_a_gauge);
    let has_ceiling = (check.max).is_some_and(|max| check.stat != Stat::Share || max < 1.0);
    if !has_floor && !has_ceiling {
        return Err(key.problem("every value lies within these bounds, so it could not fail"));
    }
    let duration = context.scenario.duration.as_ref();
    let duration = duration.filter(|it| it.anchor.is_none() && !has_floor);
    if let (Measure::Outage, Some(max), Some(duration)) = (&check.measure, check.max, duration)
        && max >= seconds(duration.offset)
    {
        return Err(key.join("max").problem(format_args!(
            "the run lasts {duration}, so even a load that never works would pass: lower this"
        )));
    }
    let is_covered =
        |load: &&LoadPlan| check.of.as_ref().is_none_or(|of| *of == load.workload.name);
    let covered = Vec::from_iter(loads.iter().filter(is_covered));
    if let Measure::Error(name) = &check.measure {
        error_names::check(context, &key.join("measure"), name, &covered)?;
    }
    let mut workloads = covered.iter().map(|load| &load.workload);
    if let (Measure::Latency, Some(max)) = (&check.measure, check.max)
        && let Some(load) = workloads.find(|load| load.timeout.as_secs_f64() <= max)
    {
        return Err(key.join("max").problem(format_args!(
            "`{}` gives up after {}, so even an operation with no answer would pass: \
             lower this, or raise the load's `timeout`",
            load.name,
            Span(load.timeout)
        )));
    }
    Ok(())
}

fn plan_check(
    context: &Context<'_>,
    key: &Key,
    name: &str,
    check: Check,
) -> Result<CheckSpec, Problem> {
    use Stat::{Last, Max, Mean, Min, P50, P90, P99, P999, Peak, PerOp, Rate, Share, Total};

    check_name(key, name)?;
    let named = check
        .measure
        .ok_or_else(|| key.problem("give a `measure`, or one of `log`, `files` and `disk`"))?;
    let of = check.of.map(|of| <[String; 1]>::try_from(of.0)).transpose();
    let of = of
        .map_err(|_| {
            key.join("of")
                .problem("name just one, or write a check for each")
        })?
        .map(|[of]| of);
    // The first statistic of each is its default.
    let (measure, unit, stats): (Measure, Unit, &[Stat]) = match named.as_str() {
        "latency" => (
            Measure::Latency,
            Unit::Seconds,
            &[P99, P50, P90, P999, Mean, Max],
        ),
        "errors" => (Measure::Errors, Unit::Count, &[Share, Total]),
        "throughput" => (Measure::Throughput, Unit::Count, &[Rate, Total]),
        "recovery" => (Measure::Recovery, Unit::Seconds, &[Max]),
        OUTAGE if !context.system.signal.contains_key(OUTAGE) => {
            (Measure::Outage, Unit::Seconds, &[Max])
        }
        LEADERLESS if !context.system.signal.contains_key(LEADERLESS) => {
            if !context.system.buckets.are_followed() || context.cluster.is_attached() {
                let why = "nothing shows who leads the buckets here, so it could not fail";
                return Err(key.join("measure").problem(why));
            }
            (Measure::Leaderless, Unit::Seconds, &[Max])
        }
        name if name.starts_with(ONE_ERROR) => {
            let name = name[ONE_ERROR.len()..].trim();
            (
                Measure::Error(name.to_owned()),
                Unit::Count,
                &[Total, Share],
            )
        }
        name => {
            let others = [&LOAD_MEASURES[..], &[OUTAGE, LEADERLESS]].concat();
            let signal = context.signal(&key.join("measure"), name, &others)?;
            let stats: &[Stat] = match signal.kind {
                SignalKind::Counter => &[Total, Rate, Peak, PerOp],
                SignalKind::Gauge => &[Max, Min, Mean, Last],
            };
            (Measure::Signal(name.to_owned()), signal.unit, stats)
        }
    };
    let stat = check.stat.unwrap_or(stats[0]);
    if !stats.contains(&stat) {
        let word = |stat: &Stat| stat.name().to_owned();
        return Err(key.join("stat").unknown(
            &format!("stat of {named}"),
            &word(&stat),
            stats.iter().map(word),
        ));
    }
    match (&measure, &of) {
        (Measure::Signal(name), Some(of)) => context.check_witnesses(&key.join("of"), name, of)?,
        (Measure::Signal(_) | Measure::Leaderless, None) => {}
        (Measure::Leaderless, Some(_)) => {
            return Err(key
                .join("of")
                .problem("it is of all buckets: leave this out"));
        }
        (_, Some(of)) => drop(context.load_index(&key.join("of"), of)?),
        (_, None) if context.scenario.load.is_empty() => {
            return Err(key.join("measure").problem("this measure needs a load"));
        }
        (_, None) => {}
    }
    if stat == PerOp && context.scenario.load.is_empty() {
        return Err(key.join("stat").problem("this stat needs a load"));
    }
    let scale = match stat {
        Share => Scale::Share,
        Rate | Peak => Scale::Of(Unit::PerSecond),
        _ => Scale::Of(unit),
    };
    let (min, max) = bounds(key, scale, check.min.as_ref(), check.max.as_ref())?;
    Ok(CheckSpec {
        name: name.to_owned(),
        measure,
        of,
        over: check.over,
        stat,
        min,
        max,
        subject: None,
    })
}

pub(super) fn bounds(
    owner: &Key,
    scale: Scale,
    min: Option<&Amount>,
    max: Option<&Amount>,
) -> Result<(Option<f64>, Option<f64>), Problem> {
    let read = |field: &str, value: Option<&Amount>| {
        value
            .map(|value| bound(&owner.join(field), scale, value))
            .transpose()
    };
    match (read("min", min)?, read("max", max)?) {
        (None, None) => Err(owner.problem("give a `min`, a `max` or both")),
        (Some(min), Some(max)) if min > max => Err(owner.join("min").problem("it is above `max`")),
        bounds => Ok(bounds),
    }
}

pub(super) fn bound(key: &Key, scale: Scale, value: &Amount) -> Result<f64, Problem> {
    let text = value.text();
    let number = parse_number(&text);
    let with_unit =
        |unit: &str, factor: f64| Some(parse_number(text.strip_suffix(unit)?)? * factor);
    let bound = match scale {
        Scale::Of(Unit::Count) => number.ok_or("write a number, 0 or more"),
        // A bare number could mean seconds or milliseconds.
        Scale::Of(Unit::Seconds) => number
            .filter(|number| *number == 0.0)
            .or_else(|| Some(parse_duration(&text).ok()?.as_secs_f64()))
            .ok_or("write a duration with its unit, such as \"10s\" or \"250ms\""),
        Scale::Of(Unit::PerSecond) => number
            .or_else(|| parse_rate(&text))
            .ok_or("write a rate, such as \"100/s\""),
        Scale::Of(Unit::Bytes) => [("KiB", 10), ("MiB", 20), ("GiB", 30)]
            .into_iter()
            .find_map(|(unit, bits)| with_unit(unit, f64::from(1 << bits)))
            .or(number)
            .ok_or("write a size, such as \"512MiB\""),
        // A bare 1 could mean 1% or all, and a limit of all could not fail.
        Scale::Share => number
            .filter(|share| *share < 1.0)
            .or_else(|| Some(with_unit("%", 1.0)? / 100.0).filter(|share| *share <= 1.0))
            .ok_or("write a share, such as \"1%\", or set stat = \"total\" to count operations"),
    };
    match bound {
        Ok(bound) if bound <= MAX_BOUND => Ok(bound),
        Ok(_) => Err(key.problem("the limit is 1e18")),
        Err(help) => Err(key.problem(help)),
    }
}

impl Context<'_> {
    /// Servers that have no part in a signal would count 0 of it.
    fn check_witnesses(&self, key: &Key, signal: &str, of: &str) -> Result<(), Problem> {
        self.check_servers(key, of)?;
        let roles = match &self.signal(key, signal, &[])?.source {
            SignalSource::Log { pattern, .. } => self.system.log[pattern].role.as_slice(),
            SignalSource::Series { source, .. } => match self.system.source.get(source) {
                Some(source) if source.cluster_wide => {
                    let why = format_args!("`{signal}` is of the whole cluster: leave this out");
                    return Err(key.problem(why));
                }
                Some(source) => &source.roles[..],
                None => &[],
            },
        };
        let node = self.cluster.nodes.iter().find(|node| node.name == of);
        let role = node.map_or(of, |node| &node.role);
        if roles.is_empty() || roles.iter().any(|own| own == role) {
            return Ok(());
        }
        Err(key.problem(format_args!(
            "`{signal}` comes only from `{}`",
            roles.join("` and `")
        )))
    }

    /// `others` are the further names that would have been right here.
    pub(super) fn signal(
        &self,
        key: &Key,
        name: &str,
        others: &[&str],
    ) -> Result<&SignalSpec, Problem> {
        let names = others
            .iter()
            .copied()
            .chain(self.signals.iter().map(|signal| signal.name.as_str()));
        self.signals
            .iter()
            .find(|signal| signal.name == name)
            .ok_or_else(|| key.unknown("measure", name, names))
    }
}
