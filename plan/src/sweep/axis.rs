//! `--vary KEY=A,B,C` and `--vary KEY=LOW..HIGH`.

use std::path::Path;
use std::str::FromStr;

use super::Scale;
use crate::input::Override;
use crate::suite::setting;

/// Their values may look like numbers, as versions do.
const NAMES_OF_BUILDS: [&str; 3] = ["version", "dist", "client"];

/// One key, with the values that a sweep gives it.
#[derive(Debug, Clone)]
pub struct Axis {
    /// As it was typed.
    pub key: String,
    /// Of a range, its two ends.
    pub values: Vec<String>,
    /// If all of the values are numbers of one kind: their scale, and their sizes.
    pub numbers: Option<(Scale, Vec<f64>)>,
    pub is_range: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum AxisError {
    #[error(
        "write KEY=A,B,C or KEY=LOW..HIGH, such as data.orders.buckets=12,120,600 or step.slow.delay=25ms..2s"
    )]
    Usage,
    #[error("a value is empty: put one between each two commas")]
    Empty,
    #[error("`{0}` is listed twice")]
    Twice(String),
    #[error(
        "both ends of a range are durations, rates, sizes, percentages or numbers, and each has its unit, as in 25ms..2s. List any other values, as in A,B,C"
    )]
    Ends,
    #[error("a range goes from the lower value to a higher one")]
    Backwards,
}

impl FromStr for Axis {
    type Err = AxisError;

    fn from_str(text: &str) -> Result<Self, AxisError> {
        let (key, list) = text.split_once('=').ok_or(AxisError::Usage)?;
        let (key, mut values) = (key.trim(), split(list));
        setting(key, "", Path::new("")).map_err(|_| AxisError::Usage)?;
        // Paths and windows hold two dots too.
        let is_numeral = |text: &&str| text.starts_with(|c: char| c.is_ascii_digit());
        let ends = list
            .split_once("..")
            .map(|(low, high)| vec![low.trim(), high.trim()]);
        let ends = ends.filter(|ends| values.len() == 1 && ends.iter().any(is_numeral));
        let is_range = ends.is_some();
        values = ends.unwrap_or(values);

        let names_build = NAMES_OF_BUILDS.contains(&key.trim_start_matches("cluster."));
        let numbers = Scale::of(&values).filter(|_| !names_build);
        match (&numbers, is_range) {
            (None, true) => return Err(AxisError::Ends),
            (Some((_, sizes)), true) if sizes[0] >= sizes[1] => return Err(AxisError::Backwards),
            _ if values.contains(&"") => return Err(AxisError::Empty),
            _ => {}
        }
        let is_same = |one: usize, other: usize| match &numbers {
            Some((_, sizes)) => sizes[one] == sizes[other],
            None => values[one] == values[other],
        };
        if let Some(again) =
            (0..values.len()).find(|&one| (0..one).any(|other| is_same(one, other)))
        {
            return Err(AxisError::Twice(values[again].to_owned()));
        }
        Ok(Self {
            key: key.to_owned(),
            values: values.into_iter().map(str::to_owned).collect(),
            numbers,
            is_range,
        })
    }
}

impl Axis {
    /// The change to a scenario that gives the key this value.
    pub fn set_to(&self, value: &str) -> Override {
        let change = setting(&self.key, value, Path::new("")).expect("the key has been read");
        change.blaming(format!("--vary {}={value}", self.key))
    }

    /// The amount of the key that growth is stated by, with its name.
    pub fn step(&self) -> Option<(f64, String)> {
        let (scale, sizes) = self.numbers.as_ref()?;
        let (low, high) = (
            sizes.iter().copied().reduce(f64::min)?,
            sizes.iter().copied().reduce(f64::max)?,
        );
        let noun = self.key.rsplit(['.', '_', '-']).next()?;
        (low < high).then(|| match (scale.is_count(), noun.strip_suffix('s')) {
            (true, Some(one)) if one.len() > 2 => (1.0, one.to_owned()),
            (true, _) if self.key.starts_with("cluster.nodes.") => (1.0, noun.to_owned()),
            _ => scale.step(high - low),
        })
    }
}

/// At each comma that is outside of quotes and brackets, so that a value may be a list or a table.
fn split(list: &str) -> Vec<&str> {
    let (mut depth, mut quote) = (0, None);
    let parts = list.split(|c: char| {
        match (c, quote) {
            (_, Some(open)) => quote = Some(open).filter(|_| c != open),
            ('"' | '\'', None) => quote = Some(c),
            ('[' | '{', None) => depth += 1,
            (']' | '}', None) => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && quote.is_none()
    });
    parts.map(str::trim).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axis(text: &str) -> Axis {
        text.parse().unwrap()
    }

    #[test]
    fn a_value_may_hold_commas_and_dots() {
        let ops = axis(r#"load.w.op=put, { put = 3, lookup = 1 },["a,b", 'c']"#);
        assert_eq!(
            ops.values,
            ["put", "{ put = 3, lookup = 1 }", r#"["a,b", 'c']"#]
        );
        for text in [
            "dist=../a,../b",
            "dist=../a",
            "check.c.over=kill.on..kill.end",
        ] {
            assert!(!axis(text).is_range, "{text}");
        }
        assert_eq!(axis("step.s.delay = 0.5s .. 2s").values, ["0.5s", "2s"]);
    }

    #[test]
    fn a_version_is_no_number() {
        assert!(axis("version=2.9,2.10").numbers.is_none());
        assert_eq!(
            axis("data.d.buckets=12,120").step(),
            Some((1.0, "bucket".to_owned()))
        );
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, part) in [
            ("buckets", "write KEY="),
            ("=1,2", "write KEY="),
            ("a=1,,2", "is empty"),
            ("a=1s,1000ms", "`1000ms` is listed twice"),
            ("a=100..900ms", "each has its unit"),
            ("a=1s..", "each has its unit"),
            ("version=0.9.1..1.0.0", "List any other values"),
            ("a=2s..1s", "from the lower"),
        ] {
            let error = text.parse::<Axis>().unwrap_err().to_string();
            assert!(error.contains(part), "{text}: {error}");
        }
    }
}
