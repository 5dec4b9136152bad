//! The reports of a run: for a browser, for a CI system and for a terminal.

pub mod html;
pub mod junit;
mod text;

use faultgauge_record::{Build, Machine, Unit, plain};

use crate::words::{counted, quantity, time};
use crate::{Recovery, RecoveryState, SignalSummary};
pub use html::html;
pub use junit::junit;
pub use text::text;

fn build_name(build: &Build) -> String {
    match &build.version {
        Some(version) if build.name.ends_with(version) => build.name.clone(),
        Some(version) => format!("{} {version}", build.name),
        None => format!("{} (own build)", build.name),
    }
}

/// Snapshots share a version, so the start of the checksum is what tells them apart.
pub fn build_with_checksum(build: &Build) -> String {
    if build.sha256.is_empty() {
        return build_name(build);
    }
    let checksum: String = build.sha256.chars().take(12).collect();
    format!("{}, SHA-256 {checksum}", build_name(build))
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

/// A recovery's time from the injection, or what stands in its place.
fn recovery_time(recovery: &Recovery) -> String {
    match (
        recovery.state,
        recovery.from_injection_seconds,
        recovery.not_within_seconds,
    ) {
        (RecoveryState::Recovered, Some(seconds), _) => time(seconds),
        (RecoveryState::Never, _, Some(seconds)) => format!("not within {}", time(seconds)),
        (RecoveryState::Unobserved, _, Some(seconds)) => format!("at least {}", time(seconds)),
        (state, ..) => state.name().to_owned(),
    }
}

/// The places of these recoveries, from the worst to the best.
fn worst_recoveries(all: &[&Recovery]) -> Vec<usize> {
    let mut places = Vec::from_iter(0..all.len());
    places.sort_by(|&a, &b| all[b].cmp_badness(all[a]));
    places
}

fn signal_figures(summary: Option<SignalSummary>, unit: Unit) -> String {
    match summary {
        None => "not observed".to_owned(),
        Some(SignalSummary::Gauge { max }) => format!("up to {}", quantity(max, unit)),
        Some(SignalSummary::Counter { total: 0.0, .. }) => quantity(0.0, unit),
        Some(SignalSummary::Counter {
            total,
            peak_per_second,
        }) => {
            // A rise is spread between two readings, which leaves fractions of an event.
            let is_count = unit == faultgauge_record::Unit::Count;
            let peak = if is_count {
                peak_per_second.round().max(1.0)
            } else {
                peak_per_second
            };
            format!(
                "{} in all, {} in the busiest second",
                quantity(total, unit),
                quantity(peak, unit)
            )
        }
    }
}
