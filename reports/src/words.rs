//! Numbers and foreign text, put the way that every output shows them.

use faultgauge_record::{Build, Machine, Micros, Unit, plain, seconds};

/// About three significant digits, without an exponent. Whole numbers are exact.
pub fn number(value: f64) -> String {
    let size = value.abs();
    let decimals = if size >= 100.0 || size == 0.0 || !size.is_finite() {
        0
    } else {
        (2.0 - size.log10().floor()).min(9.0) as usize
    };
    let text = format!("{:.decimals$}", size);
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let mut out = String::from(if value < 0.0 { "-" } else { "" });
    for (i, digit) in whole.chars().enumerate() {
        if i > 0 && (whole.len() - i) % 3 == 0 {
            out.push(',');
        }
        out.push(digit);
    }
    match fraction.trim_end_matches('0') {
        "" => out,
        fraction => format!("{out}.{fraction}"),
    }
}

pub fn count(value: u64) -> String {
    number(value as f64)
}

pub fn percent(share: f64) -> String {
    format!("{}%", number(share * 100.0))
}

/// A count with its noun, which takes an "s" unless there is one.
pub fn counted(value: u64, noun: &str) -> String {
    let plural = if value == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", count(value))
}

/// Such as "a, b, c and 4 more".
pub fn some_of(names: &[impl AsRef<str>], most: usize) -> String {
    let shown = Vec::from_iter(names.iter().take(most).map(AsRef::as_ref)).join(", ");
    match names.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {} more", count(more as u64)),
    }
}

/// A time on the run's clock.
pub fn clock(seconds: f64) -> String {
    format!("{seconds:.2} s")
}

pub fn time(seconds: f64) -> String {
    if seconds != 0.0 && seconds.abs() < 0.9995 {
        format!("{} ms", number(seconds * 1e3))
    } else {
        format!("{} s", number(seconds))
    }
}

/// A long time, roughly.
pub fn minutes(seconds: f64) -> String {
    match seconds < 100.0 {
        true => format!("{seconds:.0} s"),
        false => format!("{:.0} min", seconds / 60.0),
    }
}

pub fn length(micros: Micros) -> String {
    time(seconds(micros))
}

pub const MIB: f64 = 1024.0 * 1024.0;

pub fn quantity(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count => number(value),
        Unit::Seconds => time(value),
        Unit::Bytes if value >= MIB => format!("{} MiB", number(value / MIB)),
        Unit::Bytes if value >= 1024.0 => format!("{} KiB", number(value / 1024.0)),
        Unit::Bytes => format!("{} B", number(value)),
        Unit::PerSecond => format!("{}/s", number(value)),
    }
}

pub fn sentence(text: &str) -> String {
    let text = plain(text);
    let mut chars = text.trim_end_matches(['.', ' ']).chars();
    let first = chars.next().into_iter().flat_map(char::to_uppercase);
    first.chain(chars).chain(['.']).collect()
}

/// What a table shows where there is no value.
pub fn or_dash(text: Option<String>) -> String {
    text.unwrap_or_else(|| "-".to_owned())
}

/// The longest line of a server's log, or message of an error, that the analysis keeps.
pub const LONGEST_LINE: usize = 400;

pub fn build_name(build: &Build) -> String {
    match &build.version {
        Some(version) if build.name.ends_with(version) => build.name.clone(),
        Some(version) => format!("{} {version}", build.name),
        None => format!("{} (own build)", build.name),
    }
}

/// Snapshots share a version, so the start of the checksum is what tells them apart.
pub fn build_with_checksum(build: &Build) -> String {
    checksummed(&build_name(build), &build.sha256)
}

pub fn checksummed(name: &str, sha256: &str) -> String {
    match sha256.is_empty() {
        true => name.to_owned(),
        false => format!("{name}, SHA-256 {sha256:.12}"),
    }
}

pub fn machine_name(machine: &Machine) -> String {
    let cores = counted(machine.cores as u64, "core");
    format!("{}, {cores}, kernel {}", machine.cpu, machine.kernel)
}

/// The words as a POSIX shell would need them, on one line that can be shown as it is.
pub fn command(words: &[String]) -> String {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || "-_./:=,@%+".contains(c);
    let quoted = words.iter().map(|word| match word.as_str() {
        word if !word.is_empty() && word.chars().all(is_bare) => word.to_owned(),
        word if plain(word) != word => format!("$'{}'", word.as_bytes().escape_ascii()),
        word => format!("'{}'", word.replace('\'', r"'\''")),
    });
    quoted.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_three_digits_and_counts_stay_exact() {
        let shown = [0.0, 0.016_666, 4.1, 99.96, 1_234_567.0].map(number);
        assert_eq!(shown, ["0", "0.0167", "4.1", "100", "1,234,567"]);
        assert_eq!([0.0, 0.0421, 0.9999].map(time), ["0 s", "42.1 ms", "1 s"]);
    }
}
