//! The table properties under which the driver could not work, or a correct server would seem wrong.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use super::layout::{LAKE_FORMAT, Layout};
use crate::schema::Merge;
use crate::{Cause, DataSet, Objection, Use};

const CLUSTER_LAKE_FORMAT: &str = "datalake.format";
const RETENTION: &str = "table.auto-partition.num-retention";
const MERGE_ENGINE: &str = "table.merge-engine";
const VERSION_COLUMN: &str = "table.merge-engine.versioned.ver-column";
const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

pub fn objections(data: &DataSet, cluster: &BTreeMap<String, String>) -> Vec<Objection> {
    let own = data.config.iter().filter_map(|(key, value)| {
        let (when, why) = trouble(data, key, &value.to_ascii_lowercase())?;
        let to = Cause::Setting(key.clone());
        Some(Objection { to, when, why })
    });
    let inherited = cluster.get(CLUSTER_LAKE_FORMAT);
    let inherited = inherited.filter(|_| !data.config.contains_key(LAKE_FORMAT));
    let inherited =
        inherited.and_then(|format| Layout::named(format).and_then(|it| it.suiting(data)).err());
    let cause = Cause::ClusterSetting(CLUSTER_LAKE_FORMAT.to_owned());
    own.chain(inherited.map(|why| Objection::always(cause, why.to_string())))
        .collect()
}

pub fn merge(config: &BTreeMap<String, String>) -> Merge {
    match config
        .get(MERGE_ENGINE)
        .map(|it| it.to_ascii_lowercase())
        .as_deref()
    {
        Some("first_row") => Merge::FirstRow,
        Some("versioned") => {
            Merge::Versioned(config.get(VERSION_COLUMN).cloned().unwrap_or_default())
        }
        Some("aggregation") => Merge::Aggregate,
        _ => Merge::Replace,
    }
}

/// Whether the data has this property with this value.
pub fn has(data: &DataSet, key: &str, value: &str) -> bool {
    data.config
        .get(key)
        .is_some_and(|it| it.eq_ignore_ascii_case(value))
}

fn trouble(data: &DataSet, key: &str, value: &str) -> Option<(Use, String)> {
    let always = |why: &str| Some((Use::Any, why.to_owned()));
    match key {
        LAKE_FORMAT => always(
            &Layout::named(value)
                .and_then(|it| it.suiting(data))
                .err()?
                .to_string(),
        ),
        "table.kv.format" if !data.log && value != "compacted" => {
            always("the native driver reads and writes only \"compacted\" rows: leave this out")
        }
        "table.kv.format-version" if !data.log && !["1", "2"].contains(&value) => {
            always("the native driver knows the versions 1 and 2: choose one, or leave this out")
        }
        "table.replication.factor" if value != data.replicas.to_string() => {
            always("the data's `replicas` would win: set that, and leave this out")
        }
        MERGE_ENGINE if merge(&data.config) == Merge::Replace => {
            let why = "this engine may acknowledge a write and keep the older row";
            Some((Use::Overwrites, why.to_owned()))
        }
        "table.log.ttl" if data.log => {
            let why = "Fluss may delete rows of this age while the run goes on".to_owned();
            Some((Use::ReadsBackAfter(duration(value)?), why))
        }
        "table.auto-partition.enabled" if value == "true" => {
            let oldest = oldest_kept(&data.config, SystemTime::now())?;
            let name = data.partitions.iter().flatten().find(|it| **it < oldest)?;
            let why =
                format!("Fluss will drop the partition `{name}`, which sorts before `{oldest}`");
            Some((Use::ReadsBackAfter(Duration::ZERO), why))
        }
        "bucket.key" => always("set the data's `bucket_key` instead"),
        "bucket.num" => always("set the data's `buckets` instead"),
        _ if !key.starts_with("table.") => {
            always("Fluss takes only table properties here, whose names begin with `table.`")
        }
        _ => None,
    }
}

/// In Fluss's spelling, where a bare number is milliseconds. `None` for one that means "for ever".
fn duration(text: &str) -> Option<Duration> {
    let text = text.replace(' ', "");
    let (number, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let unit = match unit.trim_end_matches('s') {
        "" if unit.is_empty() => "ms",
        "milli" | "millisecond" => "ms",
        _ => unit,
    };
    let length = humantime::parse_duration(&format!("{number}{unit}")).ok()?;
    (!length.is_zero()).then_some(length)
}

/// The first name that automatic partitioning keeps, in UTC and to within one of its units.
fn oldest_kept(config: &BTreeMap<String, String>, now: SystemTime) -> Option<String> {
    let units: u64 = config
        .get(RETENTION)
        .map_or(Some(7), |it| it.parse().ok())?;
    let unit = config.get("table.auto-partition.time-unit");
    let unit = unit.map_or("day".to_owned(), |unit| unit.to_ascii_lowercase());
    let (seconds, digits) = match unit.as_str() {
        "hour" => (HOUR, 10),
        "day" => (DAY, 8),
        "month" => (31 * DAY, 6),
        // A quarter is judged by its year alone.
        "quarter" => (92 * DAY, 4),
        _ => (366 * DAY, 4),
    };
    let then = now.checked_sub(Duration::from_secs(seconds.checked_mul(units)?))?;
    let time = humantime::format_rfc3339(then.max(SystemTime::UNIX_EPOCH)).to_string();
    let name = time.chars().filter(char::is_ascii_digit).take(digits);
    Some(name.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_fluss_reads_them() {
        let seconds = |text| duration(text).map(|it| it.as_secs());
        let ninety = ["90s", "90 seconds", "90000", "90000 ms", "90000millis"];
        assert_eq!(ninety.map(seconds), [Some(90); 5]);
        assert_eq!(["2m", "2 min"].map(seconds), [Some(120); 2]);
        assert_eq!(["-1", "0", "0s"].map(seconds), [None; 3]);
    }

    #[test]
    fn partitions_are_kept_for_their_retention() {
        let now = humantime::parse_rfc3339("2026-03-10T05:00:00Z").unwrap();
        let oldest = |pairs: &[(&str, &str)]| {
            let config = pairs.iter().map(|&(key, value)| (key.into(), value.into()));
            oldest_kept(&config.collect(), now)
        };
        let hours = ("table.auto-partition.time-unit", "HOUR");
        assert_eq!(oldest(&[]).unwrap(), "20260303");
        assert_eq!(oldest(&[hours, (RETENTION, "6")]).unwrap(), "2026030923");
        assert_eq!(oldest(&[(RETENTION, "-1")]), None);
    }
}
