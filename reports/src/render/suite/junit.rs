//! A suite's `junit.xml`: one test case for each cell.

use std::time::Duration;

use faultgauge_record::plain;
use quick_junit::{TestCase, TestCaseStatus, TestSuite};

use crate::analysis::Verdict;
use crate::comparison::suite::{Report, Row, Status};
use crate::render::junit::status;

impl Report {
    pub fn junit(&self) -> String {
        let name = plain(&self.suite);
        let mut cases = Vec::from_iter(self.cells.iter().map(case));
        // A missing shard, or a suite that was skipped whole, is no cell's fault.
        if self.cells.iter().all(|row| row.verdict < self.verdict) && self.verdict > Verdict::Pass {
            cases.push(TestCase::new(
                "suite-is-complete",
                status(self.verdict, &self.reason),
            ));
        }
        let mut suite = TestSuite::new(&name);
        for mut case in cases {
            case.set_classname(&name);
            suite.add_test_case(case);
        }
        let mut report = quick_junit::Report::new("faultgauge");
        report.add_test_suite(suite);
        report.to_string().expect("XML can be written to a string")
    }
}

fn case(row: &Row) -> TestCase {
    let message = format!("{}: {}", row.result(), row.reason);
    let clues = row.clues().into_iter().chain([
        ("Attempts", row.attempts_in_brief()),
        ("Repeat", row.shell_command()),
    ]);
    let details = clues.map(|(name, value)| format!("{name}: {}\n", plain(&value)));
    let details = format!("{}\n{}", plain(&message), String::from_iter(details));
    let mut status = match row.status {
        Status::Skipped => TestCaseStatus::skipped(),
        _ => status(row.verdict, &message),
    };
    status
        .set_message(plain(&message))
        .set_description(&details);
    let seconds: f64 = row
        .attempts
        .iter()
        .map(|attempt| attempt.elapsed_seconds)
        .sum();
    let mut case = TestCase::new(plain(&row.name), status);
    case.set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    case.set_system_out(details);
    case
}
