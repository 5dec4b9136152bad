//! Holds the signals of the built-in systems against counts that were got by other means.

mod fixture;
mod real;

use std::collections::BTreeSet;

use serde_json::Value;

use crate::common::{Sandbox, entry};
use real::{etcd, fluss, kafka, opensearch};

#[track_caller]
fn value_of(summary: &Value, check: &str) -> f64 {
    let check = entry(&summary["checks"], "name", check);
    (check["value"].as_f64()).unwrap_or_else(|| panic!("{check:#}"))
}

/// The signals from log lines that one run makes fire.
struct Canaries<const N: usize> {
    /// A window in which nothing is wrong.
    quiet: &'static str,
    /// Each signal, and the window in which it fires.
    signals: [(&'static str, &'static str); N],
}

impl<const N: usize> Canaries<N> {
    /// Runs a scenario with two more checks for each signal: it is quiet at first, and then fires.
    #[track_caller]
    fn run(&self, sandbox: &Sandbox, args: &[&str], code: i32) -> Value {
        let quiet = self.quiet;
        let checks = self.signals.iter().flat_map(|(name, over)| {
            [
                format!("check.quiet-{name}={{ measure = '{name}', over = '{quiet}', max = 0 }}"),
                format!("check.fired-{name}={{ measure = '{name}', over = '{over}', min = 1 }}"),
            ]
        });
        let checks: Vec<String> = checks.collect();
        let words = checks.iter().flat_map(|check| ["--set", check]);
        sandbox.run(&args.iter().copied().chain(words).collect::<Vec<_>>(), code)
    }

    #[track_caller]
    fn assert_counts(&self, summary: &Value, counts: [f64; N]) {
        for ((name, _), count) in self.signals.iter().zip(counts) {
            assert!(count > 0.0, "nothing made {name} fire");
            let seen = ["quiet", "fired"].map(|it| value_of(summary, &format!("{it}-{name}")));
            assert_eq!(seen, [0.0, count], "{name}");
        }
    }

    fn names(&self) -> Vec<&'static str> {
        self.signals.map(|(name, _)| name).into()
    }
}

#[test]
fn every_signal_from_log_lines_has_a_run_in_which_it_fires() {
    let sandbox = Sandbox::new();
    let catalogue = sandbox.faultgauge(&["list", "--json"]).expect(0).stdout;
    let catalogue: Value = serde_json::from_str(&catalogue).unwrap();
    for system in catalogue["systems"].as_object().unwrap().keys() {
        let file: Value = toml::from_str(&sandbox.faultgauge(&["show", system]).stdout).unwrap();
        let signals = file["signal"].as_object().unwrap().iter();
        let from_logs = signals.filter(|(_, signal)| signal.get("log").is_some());
        let from_logs: BTreeSet<&str> = from_logs.map(|(name, _)| name.as_str()).collect();
        let tested = match system.as_str() {
            "etcd" => etcd::TOUR.names(),
            "fluss" => [fluss::REPLICATION.names(), fluss::MAINTENANCE.names()].concat(),
            "kafka" => kafka::TOUR.names(),
            "opensearch" => opensearch::MEMBERSHIP.names(),
            _ => Vec::new(),
        };
        assert_eq!(from_logs, tested.into_iter().collect(), "{system}");
    }
}
