//! Jepsen's histories of etcd, with the verdicts that Porcupine's tests give them.

use std::fs;
use std::path::Path;

use faultgauge_reports::linear::{Budget, Clock, Status, check, read_history};

use crate::jepsen_log::to_json_lines;

#[test]
#[ignore = "needs FAULTGAUGE_TEST_DATA"]
fn every_published_history_gets_its_known_verdict() {
    let data = std::env::var_os("FAULTGAUGE_TEST_DATA").expect("FAULTGAUGE_TEST_DATA is not set");
    let read = |name: &str| fs::read_to_string(Path::new(&data).join("histories").join(name));
    let verdicts = read("verdicts.tsv").unwrap();
    assert!(verdicts.lines().count() > 50);
    for row in verdicts.lines().skip(1) {
        let (name, linearizable) = row.split_once('\t').unwrap();
        let history = read_history(to_json_lines(&read(name).unwrap()).as_bytes()).unwrap();
        let report = check(&history, Budget::default());
        let text = format!("{name}: {}", report.text(Clock::Lines));
        println!("{text}");
        match (linearizable, report.status) {
            ("true", Status::Linearizable) => {}
            ("false", Status::Violated(witness)) => assert_eq!(witness.omitted, 0, "{text}"),
            _ => panic!("{text}"),
        }
    }
}
