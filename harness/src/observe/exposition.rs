//! Reads the Prometheus text format and OpenMetrics, as servers really write them.

use std::collections::BTreeMap;

use faultgauge_record::Sample;

use super::{Reading, first_line};
use crate::observe::ReadingError;

/// Each reading goes into the record, so this bounds the lines of the wanted series.
const MAX_WANTED_BYTES: usize = 4 << 20;
const BYTES_AROUND_A_SAMPLE: usize = 32;

/// Every line is parsed, wanted or not, so that one which cannot be read is counted. It fails
/// where a wanted series could otherwise pass for absent, or for lower than it is.
pub fn parse(text: &str, wanted: impl Fn(&str) -> bool) -> Result<Reading, ReadingError> {
    let (mut reading, mut wanted_bytes, mut has_metrics) = (Reading::default(), 0, false);
    let lines = text.trim_start_matches('\u{feff}').lines();
    for line in lines.map(str::trim_ascii).filter(|line| !line.is_empty()) {
        if line.starts_with('#') {
            has_metrics = true;
            continue;
        }
        match parse_line(line) {
            Some((name, labels, value)) if wanted(name) => {
                wanted_bytes += line.len() + BYTES_AROUND_A_SAMPLE;
                if wanted_bytes > MAX_WANTED_BYTES {
                    return Err(ReadingError::TooLarge(MAX_WANTED_BYTES >> 20));
                }
                let labels: BTreeMap<String, String> = labels
                    .into_iter()
                    .map(|(name, raw)| (name.to_owned(), unescape(raw)))
                    .collect();
                reading.samples.push(Sample {
                    name: name.to_owned(),
                    labels,
                    value,
                });
            }
            Some(_) => has_metrics = true,
            None if wanted(take_name(line).0) => {
                return Err(ReadingError::Unreadable("line", first_line(line)));
            }
            None => reading.note_unreadable(line),
        }
    }
    if !has_metrics && reading.samples.is_empty() {
        return Err(ReadingError::NoMetrics(first_line(text)));
    }
    Ok(reading)
}

/// Label values are still escaped.
type RawLabels<'a> = Vec<(&'a str, &'a str)>;

fn parse_line(line: &str) -> Option<(&str, RawLabels<'_>, f64)> {
    let (mut name, mut rest) = take_name(line);
    let mut labels = RawLabels::new();
    if let Some(inside) = rest.trim_ascii_start().strip_prefix('{') {
        rest = inside.trim_ascii_start();
        while !rest.starts_with('}') {
            let (label, after) = if rest.starts_with('"') {
                take_quoted(rest)?
            } else {
                take_name(rest)
            };
            let after = match after.trim_ascii_start().strip_prefix('=') {
                Some(after) if !label.is_empty() => {
                    let (value, after) = take_quoted(after.trim_ascii_start())?;
                    labels.push((label, value));
                    after
                }
                // A name beyond ASCII stands in quotes among the labels.
                None if name.is_empty() && rest.starts_with('"') => {
                    name = label;
                    after
                }
                _ => return None,
            };
            let after = after.trim_ascii_start();
            rest = after
                .strip_prefix(',')
                .or(after.starts_with('}').then_some(after))?
                .trim_ascii_start();
        }
        rest = &rest[1..];
    } else if !rest.starts_with([' ', '\t']) {
        return None;
    }
    // A timestamp may follow the value, and an exemplar may follow both.
    let mut numbers = rest
        .split_ascii_whitespace()
        .take_while(|word| *word != "#")
        .map(str::parse::<f64>);
    let value = numbers.next()?.ok()?;
    let is_whole =
        numbers.next().is_none_or(|timestamp| timestamp.is_ok()) && numbers.next().is_none();
    (is_whole && !name.is_empty()).then_some((name, labels, value))
}

fn take_name(text: &str) -> (&str, &str) {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == ':';
    let length = if text.starts_with(|c: char| c.is_ascii_digit()) {
        0
    } else {
        text.find(|c| !is_part(c)).unwrap_or(text.len())
    };
    text.split_at(length)
}

fn take_quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut escaped = false;
    let end = inside.bytes().position(|byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    })?;
    Some((&inside[..end], &inside[end + 1..]))
}

fn unescape(raw: &str) -> String {
    let mut text = String::with_capacity(raw.len());
    let mut chars = raw.chars();
    while let Some(c) = chars.next() {
        match (c, if c == '\\' { chars.next() } else { None }) {
            (_, Some('n')) => text.push('\n'),
            (_, Some(plain @ ('\\' | '"'))) => text.push(plain),
            // Any other backslash stands for itself.
            (c, next) => text.extend([c].into_iter().chain(next)),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use proptest::prelude::*;

    use super::*;

    fn one(line: &str) -> Sample {
        let mut reading = parse(line, |_| true).unwrap();
        assert_eq!(
            (reading.samples.len(), reading.unreadable),
            (1, 0),
            "{line}"
        );
        reading.samples.remove(0)
    }

    #[test]
    fn reads_what_servers_write() {
        let sample = one(r#"shrinks{host="a,b=c",table="}\"\\\n\z",} 1.5E-2 1700000000"#);
        assert_eq!((sample.name.as_str(), sample.value), ("shrinks", 0.015));
        assert_eq!(sample.labels["host"], "a,b=c");
        assert_eq!(sample.labels["table"], "}\"\\\n\\z");
        assert_eq!(one("a_total 3 # {id=\"x y\"} 1 2\r\n").value, 3.0);
        assert_eq!(one("a\t{ b = \"c\" }\t+Inf").value, f64::INFINITY);
        assert_eq!(one(r#"{"heap.used", "a.b"="c"} 4"#).name, "heap.used");
    }

    #[test]
    fn counts_the_lines_that_it_cannot_read_and_keeps_the_rest() {
        let bad = [
            "<html>",
            "a{b=\"c} 1",
            "a{b=c} 1",
            "a",
            "a one",
            "a 1 2 3",
            "1a 1",
            "a-b 1",
            "a{b=\"1\" c=\"2\"} 1",
            "{} 1",
        ];
        let reading = parse(
            &format!("good 1\n{}\nunwanted 2\n", bad.join("\n")),
            |name| name == "good",
        )
        .unwrap();
        assert_eq!(
            (reading.samples.len(), reading.unreadable),
            (1, bad.len() as u64)
        );
        assert_eq!(reading.first_unreadable, "<html>");
    }

    #[test]
    fn what_would_pass_for_a_lower_value_is_refused() {
        let read = |text: &str| parse(text, |name| name == "a").and_then(Reading::vetted);
        for (text, why) in [
            ("a{b=\"1\"} 5\na{b=\"2\"} five\n", "cannot read the line"),
            ("a{b=\"1\"} 5\na{b=\"2\"} NaN\n", "not a usable number"),
            ("a -Inf\n", "not a usable number"),
            ("a 1e308\n", "not a usable number"),
            ("<html>\n", "no metrics: <html>"),
            ("", "no metrics"),
            (&"a 1\n".repeat(MAX_WANTED_BYTES / 32), "more than 4 MiB"),
        ] {
            assert!(read(text).unwrap_err().to_string().contains(why), "{why}");
        }
        for text in ["a{quantile=\"0.5\"} NaN\n", "b NaN\n"] {
            assert_eq!(read(text).unwrap().samples, []);
        }
    }

    /// Writes each sample out again by other means, and expects to find it in the file.
    #[test]
    #[ignore = "needs FAULTGAUGE_TEST_DATA"]
    fn the_public_openmetrics_cases_parse_whole() {
        let data = std::env::var_os("FAULTGAUGE_TEST_DATA").expect("FAULTGAUGE_TEST_DATA is set");
        let files: Vec<_> = std::fs::read_dir(Path::new(&data).join("openmetrics"))
            .unwrap()
            .collect();
        assert!(files.len() >= 30);
        let pair = regex::Regex::new(r#"^[{,](\w+)=("(?:[^"\\]|\\.)*")"#).unwrap();
        let lone_backslash = regex::Regex::new(r#"(\\[\\"n])|\\"#).unwrap();
        for file in files {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            let lines: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
            let reading = parse(&text, |_| true).unwrap();
            assert_eq!(
                (reading.samples.len(), reading.unreadable),
                (lines.len(), 0),
                "{text}"
            );
            for (line, sample) in lines.iter().zip(&reading.samples) {
                let mut rest = line.strip_prefix(&sample.name).unwrap();
                let mut labels = BTreeMap::new();
                while let Some(found) = pair.captures(rest) {
                    let json = lone_backslash.replace_all(&found[2], |m: &regex::Captures| {
                        m.get(1).map_or(r"\\", |m| m.as_str()).to_owned()
                    });
                    labels.insert(
                        found[1].to_owned(),
                        serde_json::from_str::<String>(&json).unwrap(),
                    );
                    rest = &rest[found[0].len()..];
                }
                assert_eq!(sample.labels, labels, "{line}");
                let value: f64 = rest.split(' ').nth(1).unwrap().parse().unwrap();
                assert_eq!(sample.value.to_bits(), value.to_bits(), "{line}");
            }
        }
    }

    proptest! {
        #[test]
        fn any_label_value_comes_back_intact(value in "[a-z\"\\\\\n,={}# é]{0,12}") {
            let escaped = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            prop_assert_eq!(&one(&format!("m{{l=\"{escaped}\"}} 1")).labels["l"], &value);
        }

        #[test]
        fn every_line_is_read_counted_or_refused(line in "[ab1\"\\\\,={} é.]{1,16}") {
            let Ok(reading) = parse(&format!("# a\n{line}"), |name| name != "b") else {
                return Ok(());
            };
            let lines = u64::from(!line.trim().is_empty());
            let is_unwanted = parse_line(line.trim()).is_some_and(|(name, ..)| name == "b");
            prop_assert_eq!(reading.samples.len() as u64 + reading.unreadable + u64::from(is_unwanted), lines);
        }

        #[test]
        fn a_damaged_wanted_line_never_just_vanishes(at in any::<prop::sample::Index>(), byte: u8) {
            let mut rest = br#"host="a,b=c",t="\"\n"} 1.5E-2 1700000000 # {id="x"} 1"#.to_vec();
            *at.get_mut(&mut rest) = byte;
            let text = format!("up 1\nm{{{}\n", String::from_utf8_lossy(&rest));
            if let Ok(reading) = parse(&text, |name| name == "m") {
                prop_assert_eq!(reading.samples.len(), 1);
            }
        }
    }
}
