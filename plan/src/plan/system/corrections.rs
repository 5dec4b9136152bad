//! Checks what a signal says about a series that cannot be taken as it is read.

use std::time::Duration;

use faultgauge_record::{Average, Corrections, Micros, Span, WhileDead};

use super::known;
use crate::input::{Key, Problem};
use crate::plan::signals::source_of;
use crate::spec::system::{Signal, System};

/// `source` is the one that yields the signal's own series.
pub fn corrections(
    key: &Key,
    signal: &Signal,
    source: &str,
    system: &System,
) -> Result<Corrections, Problem> {
    let mut corrections = Corrections {
        on_some_servers: signal.on_some_servers,
        ..Corrections::default()
    };
    if let Some(over) = signal.average_over {
        corrections.average_over = Some(span_of_average(key, over)?);
    }
    let beside_it = |key: Key, series: &str| match source_of(&key, series, system)?.0 == source {
        true => Ok(series.to_owned()),
        false => Err(key.problem(format_args!(
            "it has to come from `{source}`, as the signal's own series does"
        ))),
    };
    if let Some(series) = &signal.counted_by {
        corrections.counted_by = Some(beside_it(key.join("counted_by"), series)?);
    }
    if let Some(plus) = &signal.plus {
        let key = key.join("plus");
        corrections.plus = Some(Average {
            series: beside_it(key.join("series"), &plus.series)?,
            over: span_of_average(&key, plus.average_over)?,
        });
    }
    if let Some(dead) = &signal.while_dead {
        let key = key.join("while_dead");
        let (name, source) = source_of(&key.join("series"), &dead.series, system)?;
        if source.cluster_wide {
            let why = format_args!("`{name}` has to ask each server, and so not be `cluster_wide`");
            return Err(key.join("series").problem(why));
        }
        for (field, name) in [("left", &dead.left), ("joined", &dead.joined)] {
            let log = known(&key.join(field), "log pattern", name, &system.log)?;
            let mut groups = log.each.as_ref().unwrap_or(&log.pattern).0.capture_names();
            if !groups.any(|group| group == Some("key")) {
                let why = "that pattern has to capture the server's name or number as `key`";
                return Err(key.join(field).problem(why));
            }
        }
        corrections.while_dead = Some(WhileDead {
            source: name.clone(),
            series: dead.series.clone(),
            combine: dead.combine,
            left: dead.left.clone(),
            joined: dead.joined.clone(),
        });
    }
    Ok(corrections)
}

/// The readings could not follow a shorter one.
fn span_of_average(key: &Key, Span(span): Span) -> Result<Micros, Problem> {
    if !(Duration::from_secs(5)..=Duration::from_secs(3600)).contains(&span) {
        return Err(key
            .join("average_over")
            .problem("give a time from 5s to 1h"));
    }
    Ok(span.as_micros() as Micros)
}
