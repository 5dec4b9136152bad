//! `junit.xml`: one test case for each check, and one for the run itself.

use std::time::Duration;

use faultgauge_record::plain;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use crate::analysis::{Analysis, Verdict};

/// An inconclusive case is an error and not a skip, since CI systems show a skip as green.
pub fn status(verdict: Verdict, message: &str) -> TestCaseStatus {
    let mut status = match verdict {
        Verdict::Pass => return TestCaseStatus::success(),
        Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Inconclusive | Verdict::Error => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
    };
    status.set_type(verdict.name()).set_message(plain(message));
    status
}

pub fn junit(analysis: &Analysis) -> String {
    let summary = analysis.summary();
    let scenario = plain(&summary.scenario);
    let case = |name: &str, verdict, message: String| {
        let message = plain(&message);
        let mut case = TestCase::new(plain(name), status(verdict, &message));
        case.set_classname(&scenario).set_system_out(message);
        case
    };
    let mut suite = TestSuite::new(&scenario);
    suite.set_time(Duration::from_micros(analysis.timeline.duration()));
    let properties = [
        ("verdict", summary.verdict.to_string()),
        ("seed", summary.seed.to_string()),
        ("system", crate::words::build_name(&summary.system)),
        ("command", crate::words::command(&summary.command)),
    ];
    for (name, value) in properties {
        suite.add_property((name, plain(&value).as_str()));
    }
    for warning in &summary.warnings {
        suite.add_property(("warning", warning.as_str()));
    }
    for check in &summary.checks {
        let message = format!("{} (expected: {})", check.observed, check.expected);
        suite.add_test_case(case(&check.name, check.verdict, message));
    }
    let problems = crate::analysis::verdict::problems(analysis);
    let verdict = problems.iter().map(|problem| problem.verdict).max();
    let verdict = verdict.unwrap_or(Verdict::Pass);
    suite.add_test_case(case("run-is-valid", verdict, summary.problems.join("; ")));
    let mut report = Report::new("faultgauge");
    report.add_test_suite(suite);
    report.to_string().expect("XML can be written to a string")
}
