//! Scenarios that nobody wrote: a correct system passes them all, and each planted defect fails the
//! check that is meant for it. A few run with the other tests, and `make soak` runs the rest.

mod generator;

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use faultgauge_faults::Fault;
use serde_json::Value;

use crate::common::{Sandbox, failed_checks};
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
    fn run(&self, sandbox: &Sandbox) -> (Value, String) {
        let name = format!("{}-{}", self.subject.role, self.seed);
        let out = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("random")
            .join(&name);
        let _ = fs::remove_dir_all(&out);
        let (file, seed) = (format!("{name}.toml"), self.seed.to_string());
        sandbox.write(&file, self.subject.scenario(self.seed));
        let mut run = sandbox.command(&["run", &file, "--seed", &seed, "--json", "--out"]);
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
    let (sandbox, count) = (Sandbox::new(), trials.len());
    let (trials, wrong) = (Mutex::new(trials.into_iter()), Mutex::new(Vec::new()));
    let next = || trials.lock().unwrap().next();
    std::thread::scope(|threads| {
        for _ in 0..at_once {
            threads.spawn(|| {
                while let Some(trial) = next() {
                    let (summary, line) = trial.run(&sandbox);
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
    let (sandbox, mut all) = (Sandbox::new(), String::new());
    for subject in [&STORE, &ETCD, &FLUSS] {
        for seed in 1..=30 {
            let scenario = subject.scenario(seed);
            assert_eq!(scenario, subject.scenario(seed));
            assert!((3..=6).contains(&scenario.matches("fault = ").count()));
            sandbox.write("drawn.toml", &scenario);
            sandbox.faultgauge(&["check", "drawn.toml"]).expect(0);
            all += &scenario;
        }
    }
    let of_the_lab = Fault::KINDS
        .into_iter()
        .filter(|(_, about)| !about.starts_with("in Kubernetes"));
    for (kind, _) in of_the_lab {
        assert!(all.contains(&format!("fault = \"{kind}\"")), "{kind}");
    }
}

/// One test for each, so that they share the machine with the others.
macro_rules! trials {
    ($($name:ident => $trials:expr;)*) => {$(
        #[test]
        fn $name() {
            assert_all($trials, 1, Trial::is_right);
        }
    )*};
}

fn with_defect(name: &str) -> Vec<Trial> {
    let mut trials = planted(&DEFECTS, 1);
    trials.retain(|trial| trial.defect.is_some_and(|(own, _)| own == name));
    assert_eq!(trials.len(), 1);
    trials
}

trials! {
    a_correct_store_passes_seed_1 => healthy(&STORE, 1..=1);
    a_correct_store_passes_seed_2 => healthy(&STORE, 2..=2);
    a_correct_store_passes_seed_3 => healthy(&STORE, 3..=3);
    a_correct_store_passes_seed_4 => healthy(&STORE, 4..=4);
    a_store_that_forgets_fails => with_defect("forgets");
    a_blind_server_fails => with_defect("blind");
    junk_fails => with_defect("junk");
    an_applied_refusal_fails => with_defect("applies-refused");
    a_store_that_overlooks_keys_fails => with_defect("overlooks");
    stale_reads_fail => with_defect("stale");
    a_crash_fails => with_defect("crashes");
    a_flaky_store_fails => with_defect("flaky");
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
