//! Numbers with their units: reading those of a sweep, and spelling the ones that lie between.

use faultgauge_record::parse_duration;

use crate::input::{parse_number, parse_rate};

/// Each with its size, from the largest to the smallest.
type Units = &'static [(&'static str, f64)];

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;
const TIMES: Units = &[("s", 1.0), ("ms", 1e-3), ("us", 1e-6)];
const SIZES: [Units; 3] = [
    &[("GiB", KIB * MIB), ("MiB", MIB), ("KiB", KIB), ("B", 1.0)],
    &[("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1.0)],
    // As the settings of servers on a JVM spell them.
    &[("gb", KIB * MIB), ("mb", MIB), ("kb", KIB), ("b", 1.0)],
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Count,
    Number,
    Percent,
    Rate,
    Time,
    Size,
    Bandwidth,
}

/// How the values of one key are spelled.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scale {
    kind: Kind,
    units: Units,
}

impl Scale {
    /// The scale that all of these share, and their sizes in base units.
    pub fn of(texts: &[&str]) -> Option<(Self, Vec<f64>)> {
        let all = texts.iter().map(|text| Self::read(text));
        let all: Vec<(Self, f64)> = all.collect::<Option<_>>()?;
        // Zero needs no unit.
        let telling = all
            .iter()
            .filter(|(it, size)| *size > 0.0 || it.kind != Kind::Count);
        let mut scales = telling.map(|(scale, _)| *scale);
        let first = scales.next().unwrap_or(all.first()?.0);
        let shared = scales.try_fold(first, |one, other| match (one.kind, other.kind) {
            (Kind::Number, Kind::Count) => Some(one),
            (Kind::Count, Kind::Number) => Some(other),
            _ => (one.kind == other.kind).then_some(other),
        })?;
        Some((shared, all.into_iter().map(|(_, size)| size).collect()))
    }

    fn read(text: &str) -> Option<(Self, f64)> {
        let text = text.trim().trim_matches(['"', '\'']);
        let simple = |kind| Self {
            kind,
            units: &[("", 1.0)],
        };
        let size = |kind, text: &str| {
            SIZES.into_iter().find_map(|units| {
                let bytes = |(unit, size): &(&str, f64)| {
                    Some(parse_number(text.strip_suffix(unit)?)? * size)
                };
                Some((Self { kind, units }, units.iter().find_map(bytes)?))
            })
        };
        let number = || {
            let kind = if text.contains('.') {
                Kind::Number
            } else {
                Kind::Count
            };
            Some((simple(kind), parse_number(text)?))
        };
        let time = Self {
            kind: Kind::Time,
            units: TIMES,
        };
        number()
            .or_else(|| {
                Some((
                    simple(Kind::Percent),
                    parse_number(text.strip_suffix('%')?)?,
                ))
            })
            .or_else(|| Some((simple(Kind::Rate), parse_rate(text)?)))
            .or_else(|| size(Kind::Size, text))
            .or_else(|| size(Kind::Bandwidth, text.strip_suffix("/s")?))
            .or_else(|| Some((time, parse_duration(text).ok()?.as_secs_f64())))
    }

    pub fn is_count(self) -> bool {
        self.kind == Kind::Count
    }

    /// The nearest size that has so many digits, and its text. Many servers take only whole numbers,
    /// so it uses a smaller unit where it can.
    pub fn rounded(self, size: f64, digits: usize) -> (f64, String) {
        let round = |number: f64| -> f64 {
            let text = format!("{number:.*e}", digits - 1);
            text.parse().expect("a number reads back")
        };
        let mut numbers = self.units.iter().map(|unit| (round(size / unit.1), unit));
        let whole = numbers.clone().find(|(number, _)| number.fract() == 0.0);
        let (number, (unit, factor)) = whole.or(numbers.next_back()).expect("a scale has a unit");
        let whole = whole.map_or((size / factor).round(), |(number, _)| number);
        let (number, ending) = match self.kind {
            Kind::Count | Kind::Time | Kind::Size => (whole, ""),
            Kind::Bandwidth => (whole, "/s"),
            Kind::Number if number.fract() == 0.0 => (number, ".0"),
            Kind::Number => (number, ""),
            Kind::Percent => (number, "%"),
            Kind::Rate => (number, "/s"),
        };
        (number * factor, format!("{number}{unit}{ending}"))
    }

    /// A round size to state growth by, such as 100 ms for values that span 1.5 s.
    pub fn step(self, span: f64) -> (f64, String) {
        let fits = |(_, size): &&(&str, f64)| *size <= span;
        let factor = self.units.iter().find(fits).map_or(span, |unit| unit.1);
        let power = 10f64.powf((span / factor).log10().floor());
        self.rounded(power * factor, 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(ends: [&str; 2], size: f64) -> String {
        let (scale, _) = Scale::of(&ends).unwrap();
        let (rounded, text) = scale.rounded(size, 2);
        let read = Scale::of(&[&text]).unwrap().1[0];
        assert!((read - rounded).abs() <= 1e-9 * rounded, "{text}");
        text
    }

    #[test]
    fn a_size_is_spelled_like_the_ends_of_its_range() {
        assert_eq!(spelled(["10ms", "2s"], 1.43), "1400ms");
        assert_eq!(spelled(["1s", "2min"], 35.3), "35s");
        assert_eq!(spelled(["0", "5ms"], 0.001_26), "1300us");
        assert_eq!(spelled(["0", "5ms"], 0.0), "0s");
        assert_eq!(spelled(["30/m", "5000/s"], 2.54), "2.5/s");
        assert_eq!(spelled(["64kb", "1gb"], 1.5 * MIB), "1500kb");
        assert_eq!(spelled(["100B", "4MB"], 3.02e6), "3MB");
        assert_eq!(spelled(["8KiB/s", "1MiB/s"], 90.4 * KIB), "90KiB/s");
        assert_eq!(spelled(["0.1%", "50%"], 0.344), "0.34%");
        assert_eq!(spelled(["1", "1_200"], 3.46), "3");
        assert_eq!(spelled(["0.5", "4"], 2.01), "2.0");
    }

    #[test]
    fn values_of_different_kinds_share_no_scale() {
        for texts in [
            ["1s", "5"],
            ["5/s", "max"],
            ["1MB", "1MB/s"],
            ["0.9.1", "1.0.0"],
        ] {
            assert_eq!(Scale::of(&texts), None, "{texts:?}");
        }
    }

    #[test]
    fn growth_is_stated_by_a_round_step() {
        let step = |ends: [&str; 2]| {
            let (scale, sizes) = Scale::of(&ends).unwrap();
            scale.step(sizes[1] - sizes[0]).1
        };
        assert_eq!(step(["25ms", "800ms"]), "100ms");
        assert_eq!(step(["1s", "30s"]), "10s");
        assert_eq!(step(["100/s", "5000/s"]), "1000/s");
    }
}
