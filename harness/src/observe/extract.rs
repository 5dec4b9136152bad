//! Picks numbers out of JSON and out of plain text. What is absent gives no sample, never a zero.

use indexmap::IndexMap;
use serde_json::Value;

use super::Reading;
use crate::input::Pattern;
use crate::spec::system::JsonSeries;

pub fn from_json(root: &Value, series: &IndexMap<String, JsonSeries>) -> Reading {
    let value_of = |series: &JsonSeries| {
        let found = find(root, &series.at.split('/').skip(1).collect::<Vec<&str>>())?;
        match &series.count {
            Some(text) => Some(
                found
                    .iter()
                    .filter(|value| {
                        value
                            .as_str()
                            .map_or_else(|| value.to_string(), str::to_owned)
                            == *text
                    })
                    .count() as f64,
            ),
            // Some servers write 64-bit numbers as strings.
            None => found
                .iter()
                .map(|value| value.as_f64().or_else(|| value.as_str()?.parse().ok()))
                .sum(),
        }
    };
    series
        .iter()
        .filter_map(|(name, series)| Some((name.as_str(), value_of(series)?)))
        .collect()
}

/// `None` when any named member is missing. A `*` over nothing finds an empty list.
fn find<'a>(value: &'a Value, path: &[&str]) -> Option<Vec<&'a Value>> {
    let Some((first, rest)) = path.split_first() else {
        return Some(vec![value]);
    };
    let members: Vec<&Value> = match (*first, value) {
        ("*", Value::Object(members)) => members.values().collect(),
        ("*", Value::Array(items)) => items.iter().collect(),
        _ => vec![value.pointer(&format!("/{first}"))?],
    };
    members
        .into_iter()
        .map(|member| find(member, rest))
        .collect::<Option<Vec<_>>>()
        .map(|lists| lists.concat())
}

pub fn from_text(text: &str, series: &IndexMap<String, Pattern>) -> Reading {
    let value_of = |pattern: &Pattern| {
        let found = pattern.0.captures(text)?;
        match found.name("hex") {
            Some(hex) => u64::from_str_radix(hex.as_str(), 16)
                .ok()
                .map(|value| value as f64),
            None => found.name("value")?.as_str().parse().ok(),
        }
    };
    series
        .iter()
        .filter_map(|(name, pattern)| Some((name.as_str(), value_of(pattern)?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn values(reading: Reading) -> Vec<(String, f64)> {
        reading
            .samples
            .into_iter()
            .map(|sample| (sample.name, sample.value))
            .collect()
    }

    #[test]
    fn json_sums_counts_and_leaves_out_what_is_missing() {
        let root =
            json!({"shards": {"a": {"state": "red", "n": 2}, "b": {"state": "green", "n": "3"}}});
        let series = toml::from_str(
            r#"sum = { at = "/shards/*/n" }
               red = { at = "/shards/*/state", count = "red" }
               renamed = { at = "/shards/*/status", count = "red" }"#,
        );
        assert_eq!(
            values(from_json(&root, &series.unwrap())),
            [("sum".into(), 5.0), ("red".into(), 1.0)]
        );
    }

    #[test]
    fn the_epoch_of_a_zxid_is_no_transaction() {
        let system =
            crate::input::Document::open(crate::input::Kind::System, "fluss", "".as_ref()).unwrap();
        let system: crate::spec::system::System = system.read().unwrap();
        let crate::spec::system::Format::Text { series, .. } =
            &system.source["zookeeper-srvr"].read
        else {
            panic!()
        };
        assert_eq!(
            values(from_text("Zxid: 0x20000001f\nMode: leader\n", series)),
            [("zk_zxid".into(), 31.0)]
        );
        assert_eq!(
            values(from_text("Zxid: 0x1f\n", series)),
            [("zk_zxid".into(), 31.0)]
        );
        assert_eq!(
            values(from_text(
                "This ZooKeeper instance is not currently serving requests\n",
                series
            )),
            []
        );
    }
}
