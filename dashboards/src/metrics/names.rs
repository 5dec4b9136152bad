//! Turns names that users and servers chose into names that Prometheus takes.

use faultgauge_record::{SignalKind, Unit};

const OWN_PREFIX: &str = "faultgauge_";
/// Set by faultgauge, or by Prometheus when it scrapes.
const TAKEN_LABELS: [&str; 5] = ["instance", "job", "node", "run", "scenario"];

pub fn valid(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() { c } else { '_' };
    let name: String = name.chars().map(keep).collect();
    if name.starts_with(|c: char| !c.is_ascii_digit()) {
        name
    } else {
        format!("_{name}")
    }
}

/// What follows the prefix in a signal's metric: its name, its unit, and `_total` for a counter.
pub fn of_signal(name: &str, kind: SignalKind, unit: Unit) -> String {
    let unit = unit.suffix();
    let total = match kind {
        SignalKind::Counter => "_total",
        SignalKind::Gauge => "",
    };
    let name = valid(name).to_ascii_lowercase();
    let stem = name.strip_suffix("_total").unwrap_or(&name);
    format!("{}{unit}{total}", stem.strip_suffix(unit).unwrap_or(stem))
}

pub fn of_server_series(name: &str) -> String {
    let name = valid(name);
    if name.starts_with(OWN_PREFIX) {
        format!("exported_{name}")
    } else {
        name
    }
}

pub fn of_server_label(name: &str) -> String {
    let name = valid(name);
    if TAKEN_LABELS.contains(&name.as_str()) || name.starts_with("__") {
        format!("exported_{name}")
    } else {
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_names_its_unit_and_its_kind_once() {
        let counter = |name, unit| of_signal(name, SignalKind::Counter, unit);
        let gauge = |name, unit| of_signal(name, SignalKind::Gauge, unit);
        assert_eq!(counter("gc-Time", Unit::Seconds), "gc_time_seconds_total");
        assert_eq!(counter("sent_bytes_total", Unit::Bytes), "sent_bytes_total");
        assert_eq!(gauge("a_per_second", Unit::PerSecond), "a_per_second");
        assert_eq!(gauge("shards_total", Unit::Count), "shards");
    }

    #[test]
    fn a_server_cannot_take_our_names() {
        assert_eq!(of_server_series("isrShrinks"), "isrShrinks");
        assert_eq!(of_server_series("9.nodes/é"), "_9_nodes__");
        assert_eq!(of_server_series("faultgauge.x"), "exported_faultgauge_x");
        assert_eq!(of_server_label("node"), "exported_node");
        assert_eq!(of_server_label("__name__"), "exported___name__");
        assert_eq!(of_server_label(""), "_");
    }
}
