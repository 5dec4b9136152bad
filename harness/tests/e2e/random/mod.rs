//! Scenarios that nobody wrote: a correct system passes them all, and each planted defect fails the
//! check that is meant for it. A few run with the other tests, and `make soak` runs the rest.

mod generator;

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use faultgauge_faults::Fault;
use serde_json::Value;

use crate::common::{Desk, failed_checks};
use generator::{ETCD, FLUSS, STORE, Subject};

/// Each defect of the store, with the check that has to find it.
const DEFECTS: [(&str, &str); 10] = [
    ("forgets", "no-lost-writes"),
    ("blind", "no-lost-writes"),
    ("junk", "no-wrong-reads"),
    ("applies-refused", "no-wrong-reads"),
    ("overlooks", "no-wrong-reads"),
    ("stale", "linearizable"),
    ("crashes", "no-server-fails"),
    ("flaky", "back"),
    // These take over a minute, since the harness gives a cluster that long to come round.
    ("shuns-newcomers", "fresh-client-works"),
    ("never-repairs", "fully-replicated"),
];

struct Trial {
    subject: &'static Subject,
    seed: u64,
    /// With the check that has to fail.
    defect: Option<(&'static str, &'static str)>,
}

fn healthy(subject: &'static Subject, seeds: impl Iterator<Item = u64>) -> Vec<Trial> {
    let trial = |seed| Trial {
        subject,
        seed,
        defect: None,
    };
    seeds.map(trial).collect()
}

/// Each defect meets scenarios of its own.
fn planted(defects: &[(&'static str, &'static str)], times: usize) -> Vec<Trial> {
    let defects = defects.iter().cycle().take(defects.len() * times);
    let trials = defects.zip(1000..).map(|(defect, seed)| Trial {
        subject: &STORE,
        seed,
        defect: Some(*defect),
    });
    trials.collect()
}

impl Trial {
    fn is_right(&self, summary: &Value) -> bool {
        match self.defect {
            None => summary["verdict"] == "pass",
            Some((_, check)) => {
                summary["verdict"] == "fail" && failed_checks(summary).contains(&check)
            }
        }
    }

    /// The folder of a run that does not pass is kept under `target/tmp/random`.
    fn run(&self, desk: &Desk) -> (Value, String) {
        let name = format!("{}-{}", self.subject.role, self.seed);
        let out = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("random")
            .join(&name);
        let _ = fs::remove_dir_all(&out);
        let (file, seed) = (format!("{name}.toml"), self.seed.to_string());
        desk.write(&file, self.subject.scenario(self.seed));
        let mut run = desk.command(&["run", &file, "--seed", &seed, "--json", "--out"]);
        run.arg(&out);
        if let Some((defect, _)) = self.defect {
            run.args(["--set", &format!("cluster.config.defect={defect}")]);
        }
        let ran = crate::common::finish(&mut run);
        let summary = fs::read_to_string(out.join("summary.json"));
        let summary = summary.unwrap_or_else(|_| panic!("{file}: {}", ran.stderr));
        let summary: Value = serde_json::from_str(&summary).unwrap();
        let line = format!(
            "{}: {} {}",
            out.display(),
            summary["verdict"],
            summary["reason"]
        );
        if self.is_right(&summary) {
            fs::remove_dir_all(&out).unwrap();
        }
        (summary, line)
    }
}

/// Most of a small cluster's run is spent waiting, so more than one goes on each core.
fn side_by_side() -> usize {
    std::thread::available_parallelism().unwrap().get() * 3 / 2
}

#[track_caller]
fn assert_all(trials: Vec<Trial>, at_once: usize, holds: fn(&Trial, &Value) -> bool) {
    let (desk, count) = (Desk::alone(), trials.len());
    let (trials, wrong) = (Mutex::new(trials.into_iter()), Mutex::new(Vec::new()));
    let next = || trials.lock().unwrap().next();
    std::thread::scope(|threads| {
        for _ in 0..at_once {
            threads.spawn(|| {
                while let Some(trial) = next() {
                    let (summary, line) = trial.run(&desk);
                    println!("{line}");
                    if !holds(&trial, &summary) {
                        wrong.lock().unwrap().push(line);
                    }
                }
            });
        }
    });
    let wrong = wrong.into_inner().unwrap();
    assert!(
        wrong.is_empty(),
        "{} of {count}:\n{}",
        wrong.len(),
        wrong.join("\n")
    );
}

#[test]
fn every_kind_of_fault_is_drawn_and_every_scenario_is_valid() {
    let (desk, mut all) = (Desk::new(), String::new());
    for subject in [&STORE, &ETCD, &FLUSS] {
        for seed in 1..=30 {
            let scenario = subject.scenario(seed);
            assert_eq!(scenario, subject.scenario(seed));
            assert!((3..=6).contains(&scenario.matches("fault = ").count()));
            desk.write("drawn.toml", &scenario);
            desk.faultgauge(&["check", "drawn.toml"]).expect(0);
            all += &scenario;
        }
    }
    for (kind, _) in Fault::KINDS {
        assert!(all.contains(&format!("fault = \"{kind}\"")), "{kind}");
    }
}

#[test]
fn a_correct_store_passes_and_a_planted_defect_is_found() {
    let mut trials = healthy(&STORE, 1..=4);
    trials.extend(planted(&DEFECTS[..8], 1));
    assert_all(trials, side_by_side(), Trial::is_right);
}

mod soak {
    use super::*;

    #[test]
    #[ignore = "long: make soak"]
    fn a_correct_store_passes() {
        assert_all(healthy(&STORE, 1..=200), side_by_side(), Trial::is_right);
    }

    #[test]
    #[ignore = "long: make soak"]
    fn each_planted_defect_fails_its_check() {
        assert_all(planted(&DEFECTS, 3), side_by_side(), Trial::is_right);
    }

    /// Before 3.4.32 and 3.5.14, a swap of addresses can break etcd itself: see docs/etcd.md.
    #[test]
    #[ignore = "long: make soak"]
    fn etcd_passes() {
        assert_all(healthy(&ETCD, 1..=20), side_by_side(), Trial::is_right);
    }

    /// Fluss has bugs that such scenarios find, so a failure is for a person to look into.
    #[test]
    #[ignore = "long: make soak"]
    fn fluss_gets_a_verdict() {
        assert_all(healthy(&FLUSS, 1..=10), 1, |_, summary| {
            summary["verdict"] == "pass" || summary["verdict"] == "fail"
        });
    }
}
