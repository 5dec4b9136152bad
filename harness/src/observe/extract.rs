//! Picks numbers out of JSON and out of plain text. What is absent gives no sample, never a zero,
//! and what is there but is no number gives NaN.

use std::collections::BTreeMap;

use faultgauge_plan::spec::Pattern;
use faultgauge_plan::spec::system::JsonSeries;
use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde_json::Value;

use super::Reading;

pub fn from_json(root: &Value, series: &IndexMap<String, JsonSeries>) -> Reading {
    let value_of = |series: &JsonSeries| {
        let found = find(root, &series.at)?;
        match &series.count {
            Some(text) => Some(found.iter().filter(|it| text_of(it) == *text).count() as f64),
            None => found.iter().map(|value| number_of(value)).sum(),
        }
    };
    series
        .iter()
        .filter_map(|(name, series)| Some((name.as_str(), value_of(series)?)))
        .collect()
}

/// A string is given without its quotes.
pub fn text_of(value: &Value) -> String {
    (value.as_str()).map_or_else(|| value.to_string(), str::to_owned)
}

fn number_of(value: &Value) -> Option<f64> {
    // Some servers write 64-bit numbers as strings.
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok());
    (!value.is_null()).then(|| number.unwrap_or(f64::NAN))
}

/// `None` when any named member is missing. A `*` over nothing finds an empty list.
pub fn find<'a>(root: &'a Value, pointer: &str) -> Option<Vec<&'a Value>> {
    descend(root, &Vec::from_iter(pointer.split('/').skip(1)))
}

fn descend<'a>(value: &'a Value, path: &[&str]) -> Option<Vec<&'a Value>> {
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
        .map(|member| descend(member, rest))
        .collect::<Option<Vec<_>>>()
        .map(|lists| lists.concat())
}

/// `None` when no pattern matches, so that an error message does not count as zero of everything.
pub fn from_text(text: &str, series: &IndexMap<String, Pattern>) -> Option<Reading> {
    let (mut values, mut epochs) = (Vec::new(), BTreeMap::new());
    for (name, Pattern(pattern)) in series {
        if pattern.captures_len() == 1 {
            values.push((name.as_str(), pattern.find_iter(text).count() as f64));
        } else if is_a_sum(pattern) {
            let numbers = pattern.captures_iter(text).map(|found| {
                let number = found.name("sum").and_then(|it| it.as_str().parse().ok());
                number.unwrap_or(f64::NAN)
            });
            values.extend(numbers.reduce(|a, b| a + b).map(|sum| (name.as_str(), sum)));
        } else if let Some(found) = pattern.captures(text) {
            let (value, epoch) = number_in(&found).unwrap_or((f64::NAN, 0));
            values.push((name, value));
            epochs.insert(name.clone(), epoch);
        }
    }
    let matches = series.values().any(|pattern| pattern.0.is_match(text));
    let only_counts = series.values().all(|pattern| pattern.0.captures_len() == 1);
    (matches || only_counts).then(|| Reading {
        epochs,
        ..values.into_iter().collect()
    })
}

fn is_a_sum(pattern: &Regex) -> bool {
    let mut groups = pattern.capture_names().flatten();
    !groups.any(|group| group == "value" || group == "hex")
}

/// The number and its epoch, which is written in the same base.
fn number_in(found: &Captures<'_>) -> Option<(f64, u64)> {
    let (value, base) = match found.name("hex") {
        Some(hex) => (u64::from_str_radix(hex.as_str(), 16).ok()? as f64, 16),
        None => (found.name("value")?.as_str().parse().ok()?, 10),
    };
    match found.name("epoch").filter(|epoch| !epoch.is_empty()) {
        Some(epoch) => Some((value, u64::from_str_radix(epoch.as_str(), base).ok()?)),
        None => Some((value, 0)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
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
    fn text_gives_numbers_epochs_and_counts() {
        let series = toml::from_str(
            r#"zxid = 'Zxid: 0x(?<epoch>[0-9a-f]*?)(?<hex>[0-9a-f]{1,8})\n'
               leads = 'Mode: leader'"#,
        )
        .unwrap();
        let leader = from_text("Zxid: 0x1a0000001f\nMode: leader\n", &series).unwrap();
        assert_eq!(leader.epochs["zxid"], 26);
        assert_eq!(
            values(leader),
            [("zxid".into(), 31.0), ("leads".into(), 1.0)]
        );
        let alone = from_text("Zxid: 0x1f\nMode: standalone\n", &series).unwrap();
        assert_eq!(alone.epochs["zxid"], 0);
        assert_eq!(
            values(alone),
            [("zxid".into(), 31.0), ("leads".into(), 0.0)]
        );
        assert!(from_text("This instance is not serving requests\n", &series).is_none());
    }

    #[test]
    fn a_sum_takes_every_match_and_is_absent_without_one() {
        let series = toml::from_str(
            r"all = 'n_\w+ (?<sum>\d+)'
                                      up = 'up'",
        )
        .unwrap();
        let read = |text| values(from_text(text, &series).unwrap());
        assert_eq!(read("n_a 2\nn_b 40\n")[0], ("all".into(), 42.0));
        assert_eq!(read("up\n"), [("up".into(), 1.0)]);
    }

    proptest! {
        #[test]
        fn a_value_that_is_there_is_read_or_refused(word in "[0-9.e+-]{1,5}|NaN|inf|[a-fé]{1,3}") {
            let expected = word.parse::<f64>().ok().filter(|number| number.abs() < 1e30);
            let expected = expected.map(|number| vec![("n".to_owned(), number)]);
            let text = from_text(&format!("n: {word}\n"), &toml::from_str(r"n = 'n: (?<value>\S+)'").unwrap());
            prop_assert_eq!(&text.unwrap().vetted().ok().map(values), &expected);
            let series = toml::from_str("n.at = '/*/n'").unwrap();
            let read = |value| from_json(&json!([{"n": 0}, {"n": value}]), &series).vetted().ok().map(values);
            prop_assert_eq!(read(json!(word)), expected);
            prop_assert_eq!([read(json!([word])), read(json!({word: 1})), read(json!(true))], [None, None, None]);
        }
    }
}
