//! Draws analyses and comparisons: for a browser, for a CI system and for a terminal.

mod bench;
mod bug_report;
mod compare;
mod explain;
mod hlog;
mod html;
mod hunt;
mod junit;
mod links;
mod suite;
mod sweep;
mod terminal;
mod text;
mod timeline;
mod trend;

use faultgauge_record::Unit;

pub use bug_report::bug_report;
pub use hlog::write_hlog;
pub use html::html;
pub use junit::junit;
pub use text::text;
pub use timeline::{TIMELINE_FILE, timeline};

use crate::analysis::{Recovery, SignalSummary};
use crate::words::quantity;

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
