//! Turns a system's signals into the specs that the analysis reads.

use std::collections::BTreeMap;

use faultgauge_record::{
    Combine, Comparing, Explanation, Pairing, SERVER_CPU, SERVER_MEMORY, Shorthand, SignalKind,
    SignalSource, SignalSpec, Unit, parse_duration,
};

use super::system::{corrections, known};
use crate::input::{Key, Problem, Settings};
use crate::spec::system::{Compare, Explain, Signal, Source, System, process};

pub(super) fn plan(
    system: &System,
    scenario_config: &Settings,
) -> Result<Vec<SignalSpec>, Problem> {
    let mut specs = Vec::new();
    for (name, signal) in &system.signal {
        let key = Key::new(["signal", name]);
        let is_word = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name
                .chars()
                .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
        if !is_word
            || super::checks::LOAD_MEASURES.contains(&name.as_str())
            || [SERVER_CPU, SERVER_MEMORY].contains(&name.as_str())
        {
            return Err(key.problem(
                "name a signal in lower case with `_`, and not after a built-in measure",
            ));
        }
        let explain = |explain| explanation(&key.join("explain"), explain, system, scenario_config);
        specs.push(SignalSpec {
            name: name.clone(),
            title: signal.title.clone(),
            kind: signal.kind,
            unit: signal.unit,
            source: source(&key, signal, system)?,
            chart: signal.chart.clone(),
            explanation: signal.explain.as_ref().map(explain).transpose()?,
            comparing: Some(comparing(&key.join("compare"), signal)?),
        });
    }
    specs.push(of_each_process(
        SERVER_CPU,
        "server CPU",
        SignalKind::Counter,
        Unit::Seconds,
        process::CPU,
    ));
    specs.push(of_each_process(
        SERVER_MEMORY,
        "server memory",
        SignalKind::Gauge,
        Unit::Bytes,
        process::MEMORY,
    ));
    Ok(specs)
}

fn comparing(key: &Key, signal: &Signal) -> Result<Comparing, Problem> {
    let (by_default, Compare { better, noise }) = match signal.compare {
        None => (true, Compare::default()),
        Some(Shorthand::Short(by_default)) => (by_default, Compare::default()),
        Some(Shorthand::Table(compare)) => (true, compare),
    };
    if !(0.0..f64::INFINITY).contains(&noise) {
        return Err(key.join("noise").problem("give a number, 0 or more"));
    }
    Ok(Comparing {
        by_default,
        better,
        noise,
    })
}

/// The one source that yields a series.
pub(super) fn source_of<'a>(
    key: &Key,
    series: &str,
    system: &'a System,
) -> Result<(&'a String, &'a Source), Problem> {
    let mut sources =
        (system.source.iter()).filter(|(_, source)| source.read.series().contains(&series));
    match (sources.next(), sources.next()) {
        (Some(only), None) => Ok(only),
        (Some((one, _)), Some((other, _))) => Err(key.problem(format_args!(
            "both `{one}` and `{other}` yield `{series}`: keep it in one"
        ))),
        (None, _) => {
            let listed = (system.source.values()).flat_map(|source| source.read.series());
            Err(key.unknown("series", series, listed))
        }
    }
}

fn source(key: &Key, signal: &Signal, system: &System) -> Result<SignalSource, Problem> {
    let pattern = |field: &str, name: &String| {
        known(&key.join(field), "log pattern", name, &system.log).map(|_| name.clone())
    };
    check_keys_apply(key, signal)?;
    match (&signal.series, &signal.log) {
        (Some(series), None) => {
            if signal.scale.is_some_and(|scale| !scale.is_normal()) {
                return Err(key
                    .join("scale")
                    .problem("give a finite number other than 0"));
            }
            let (source, _) = source_of(&key.join("series"), series, system)?;
            if let Some(other) = &signal.series_when_attached {
                source_of(&key.join("series_when_attached"), other, system)?;
            }
            Ok(SignalSource::Series {
                source: source.clone(),
                name: series.clone(),
                labels: signal.labels.clone(),
                scale: signal.scale.unwrap_or(1.0),
                combine: signal.combine,
                absent_is_zero: signal.absent_is_zero,
                corrections: Box::new(corrections(key, signal, source, system)?),
            })
        }
        (None, Some(_)) if signal.kind != SignalKind::Counter => {
            Err(key.join("kind").problem("log lines make a counter"))
        }
        (None, Some(log)) => {
            if let Some(witness) = &signal.witness {
                let key = key.join("witness");
                if known(&key, "signal", witness, &system.signal)?
                    .series
                    .is_none()
                {
                    return Err(key.problem("a witness is a signal from a `series`"));
                }
            }
            let withdrawn_by = signal
                .withdrawn_by
                .as_ref()
                .map(|name| pattern("withdrawn_by", name))
                .transpose()?;
            let pairing = match (&signal.answering, &signal.not_answering) {
                (None, None) => None,
                (Some(name), None) => Some(Pairing {
                    proposal: pattern("answering", name)?,
                    withdrawn_by,
                    answering: true,
                }),
                (None, Some(name)) => Some(Pairing {
                    proposal: pattern("not_answering", name)?,
                    withdrawn_by,
                    answering: false,
                }),
                (Some(_), Some(_)) => {
                    return Err(key.problem("give `answering` or `not_answering`, not both"));
                }
            };
            Ok(SignalSource::Log {
                pattern: pattern("log", log)?,
                pairing,
                witness: signal.witness.clone(),
            })
        }
        _ => Err(key.problem("a signal comes from one of `series` and `log`")),
    }
}

/// A key that is passed over in silence would leave the signal counting something else.
fn check_keys_apply(key: &Key, signal: &Signal) -> Result<(), Problem> {
    let series = (signal.series.is_some(), "`series`");
    let log = (signal.log.is_some(), "`log`");
    let is_paired = signal.answering.is_some() || signal.not_answering.is_some();
    let pairing = (is_paired, "`answering` or `not_answering`");
    let of_kind = |kind| signal.series.is_some() && signal.kind == kind;
    let gauge = (of_kind(SignalKind::Gauge), "a gauge from a `series`");
    let counter = (of_kind(SignalKind::Counter), "a counter from a `series`");
    let keys = [
        ("on_some_servers", signal.on_some_servers, series),
        (
            "series_when_attached",
            signal.series_when_attached.is_some(),
            series,
        ),
        ("average_over", signal.average_over.is_some(), gauge),
        ("counted_by", signal.counted_by.is_some(), gauge),
        ("while_dead", signal.while_dead.is_some(), gauge),
        ("plus", signal.plus.is_some(), counter),
        ("labels", !signal.labels.is_empty(), series),
        ("scale", signal.scale.is_some(), series),
        ("combine", signal.combine != Combine::Sum, series),
        ("absent_is_zero", signal.absent_is_zero, series),
        ("answering", signal.answering.is_some(), log),
        ("not_answering", signal.not_answering.is_some(), log),
        ("witness", signal.witness.is_some(), log),
        ("withdrawn_by", signal.withdrawn_by.is_some(), pairing),
    ];
    match keys
        .into_iter()
        .find(|(_, is_given, (applies, _))| *is_given && !applies)
    {
        Some((field, _, (_, other))) => Err(key
            .join(field)
            .problem(format_args!("it goes only with {other}"))),
        None => Ok(()),
    }
}

fn explanation(
    key: &Key,
    explain: &Explain,
    system: &System,
    scenario_config: &Settings,
) -> Result<Explanation, Problem> {
    known(
        &key.join("cause"),
        "log pattern",
        &explain.cause,
        &system.log,
    )?;
    for cost in &explain.costs {
        known(&key.join("costs"), "signal", cost, &system.signal)?;
    }
    let (limit, key) = match scenario_config.0.get(&explain.limit) {
        Some(limit) => (limit, Key::new(["cluster", "config", &explain.limit])),
        None => {
            let unknown = || {
                key.join("limit")
                    .unknown("setting", &explain.limit, system.config.0.keys())
            };
            (
                system.config.0.get(&explain.limit).ok_or_else(unknown)?,
                Key::new(["config", &explain.limit]),
            )
        }
    };
    Ok(Explanation {
        cause: explain.cause.clone(),
        cause_title: explain.cause_title.clone(),
        limit_seconds: parse_duration(limit)
            .map_err(|error| key.problem(error))?
            .as_secs_f64(),
        limit_title: explain.limit_title.clone(),
        costs: explain.costs.clone(),
    })
}

fn of_each_process(
    name: &str,
    title: &str,
    kind: SignalKind,
    unit: Unit,
    series: &str,
) -> SignalSpec {
    let source = SignalSource::Series {
        source: process::SOURCE.to_owned(),
        name: series.to_owned(),
        labels: BTreeMap::new(),
        scale: 1.0,
        combine: Combine::Sum,
        absent_is_zero: false,
        corrections: Box::default(),
    };
    SignalSpec {
        name: name.to_owned(),
        title: title.to_owned(),
        kind,
        unit,
        source,
        chart: None,
        explanation: None,
        comparing: Some(Comparing::default()),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use faultgauge_record::{Entry, Event, Header, Phase};
    use faultgauge_reports::Analysis;

    use super::*;
    use crate::input::{Document, Kind};

    /// What a built-in signal makes of these lines, for the failures that no run can time.
    fn count(system: &str, signal: &str, lines: &[&str]) -> f64 {
        let document = Document::open(Kind::System, system, Path::new("")).unwrap();
        let system = crate::plan::read_system(&document).unwrap();
        let mut analysis = Analysis::new(Header {
            signals: plan(&system, &Settings::default()).unwrap(),
            ..Header::default()
        });
        let mut push = |event| analysis.push(&Entry::Event { at: 1, event });
        push(Event::Phase(Phase::Running));
        for line in lines {
            for (name, log) in &system.log {
                for found in log.events(line) {
                    push(Event::Log {
                        node: "server".into(),
                        pattern: name.clone(),
                        key: found.name("key").map(|key| key.as_str().into()),
                        value: None,
                        line: String::new(),
                    });
                }
            }
        }
        analysis.signal_total(signal).unwrap()
    }

    #[test]
    fn a_fluss_rebalance_that_gave_up_on_a_bucket_is_not_completed() {
        let planned = "Build cluster model for rebalance id 7 with 3 ms.";
        let ended = "[coordinator-event-thread] RebalanceManager - Rebalance complete with 9 ms.";
        for abandoned in [
            "Skipping rebalance task of tableBucket TableBucket{tableId=0, bucket=1} since it doesn't exist.",
            "Error when processing bucket reassignment.",
            "Failed to complete the reassignment for table bucket TableBucket{tableId=0, bucket=1}",
            "In-flight rebalance task for TableBucket{tableId=0, bucket=1} timed out after 120001ms.",
        ] {
            let count = |lines: &[&str]| count("fluss", "rebalances", lines);
            assert_eq!(count(&[planned, abandoned, ended]), 0.0);
            assert_eq!(count(&[planned, abandoned, planned, ended]), 1.0);
        }
    }

    #[test]
    fn an_opensearch_bid_counts_only_once_its_bidder_has_published_it() {
        let node = |name| format!("{{{name}}}{{id}}{{m}}{{a=1, b=2}}");
        let [one, two, three] = ["manager-1", "data-1", "data-2"].map(node);
        let delta = format!(
            "cluster-manager node changed {{previous [], current [{one}]}}, added {{{two},{three}}}"
        );
        let applied = format!("ClusterApplierService - {delta}, term: 6, version: 9, reason:");
        let tried = format!(
            "MasterService - elected-as-cluster-manager, term: 5, version: 9, delta: {delta}"
        );
        let heard = format!("{applied} ApplyCommitRequest{{term=6, version=9}}");
        let published = format!("{applied} Publication{{term=6, version=9}}");
        let counts = |lines: &[&str]| {
            ["leader_changes", "joins", "leaves"].map(|signal| count("opensearch", signal, lines))
        };
        assert_eq!(counts(&[&tried, &tried, &heard]), [0.0; 3]);
        assert_eq!(counts(&[&tried, &heard, &published]), [1.0, 2.0, 0.0]);
    }

    #[test]
    fn a_fluss_snapshot_is_restored_only_when_its_store_opens() {
        let [start, using, opened] = [
            "Start to init kv tablet for TableBucket{tableId=0, bucket=1} of table d.t.",
            "Use snapshot 3 to restore kv tablet for TableBucket{tableId=0, bucket=1} of table d.t.",
            "Recover kv tablet for TableBucket{tableId=0, bucket=1} of table d.t from log offset 5 finish, cost 2 ms.",
        ];
        let count = |lines: &[&str]| count("fluss", "snapshot_restores", lines);
        assert_eq!(count(&[start, using, start, using, opened]), 1.0);
        assert_eq!(count(&[start, using, start, opened]), 0.0);
    }
}
