//! The default checks, and what else keeps a run from passing.

use faultgauge_record::{APPLIED_TWICE, DefaultCheck, Event, Mark, StepAction};
use faultgauge_reports::Verdict::{self, Error, Fail, Inconclusive, Pass};

use crate::story::*;

fn healthy() -> Story {
    let mut story = Story::lasting(20.0);
    story.fault("kill", 5.0, 6.0).load(|_| OK);
    story
}

fn under(check: DefaultCheck) -> Story {
    let mut story = healthy();
    story.header.default_checks.push(check);
    story
}

#[track_caller]
fn assert_ends(story: &Story, verdict: Verdict, reason: &str) {
    let summary = story.summary();
    assert_says(&summary.reason, reason);
    assert_eq!(summary.verdict, verdict);
}

fn crash() -> Event {
    Event::NodeFailed {
        node: "a".into(),
        reason: "exited with status 0".into(),
        exited: true,
        log_tail: vec![],
    }
}

#[test]
fn a_healthy_run_passes_and_a_snapshot_says_so_only_at_the_end() {
    let mut story = under(DefaultCheck::NoServerFails);
    assert_ends(
        &story,
        Pass,
        "The only check passed, with 1 confirmed fault.",
    );
    assert_eq!(story.analysis().snapshot().verdict, Some(Pass));
    story.killed_at = Some(5.5);
    let snapshot = story.analysis().snapshot();
    assert_eq!((snapshot.verdict, snapshot.steps[0].active), (None, true));
}

#[test]
fn a_run_that_is_cut_short_or_interrupted_never_passes() {
    assert_ends(
        healthy().at(19.0, Event::Interrupted),
        Inconclusive,
        "interrupted",
    );
    let mut story = healthy();
    story.killed_at = Some(24.0);
    assert_ends(&story, Inconclusive, "ends before the run did");
}

#[test]
fn a_step_that_did_not_do_its_part_never_passes() {
    let fault = || StepAction::Fault("pause".into());
    let marks = [(Mark::Start, 9.0), (Mark::End, 10.0)];
    assert_ends(
        healthy().step("x", fault(), &marks),
        Inconclusive,
        "no evidence",
    );
    assert_ends(
        healthy().step("x", fault(), &[]),
        Inconclusive,
        "never started",
    );
    assert_ends(
        healthy().step("x", StepAction::Wait, &marks[..1]),
        Inconclusive,
        "never finished",
    );
    let failure = Event::StepFailed {
        step: "kill".into(),
        reason: "it lives".into(),
    };
    assert_ends(
        healthy().at(6.0, failure),
        Inconclusive,
        "Step kill failed: it lives.",
    );
    let mut skipped = healthy();
    skipped.step("x", fault(), &marks).header.steps[1].skip = true;
    assert_ends(&skipped, Pass, "1 confirmed fault");
}

#[test]
fn a_load_without_operations_never_passes() {
    let mut story = healthy();
    story.declare("reads");
    assert_ends(&story, Inconclusive, "Load reads recorded no operation.");
}

#[test]
fn a_server_that_fails_is_an_error_in_set_up_and_a_finding_later() {
    let story = || under(DefaultCheck::NoServerFails);
    assert_ends(story().at(-1.0, crash()), Error, "During set-up, a exited");
    assert_ends(
        story().at(1.0, crash()).at(2.0, Event::Interrupted),
        Fail,
        "a exited",
    );
    let failure = Event::HarnessFailed {
        reason: "the disk is full".into(),
    };
    assert_ends(
        story().at(1.0, crash()).at(2.0, failure),
        Error,
        "the disk is full",
    );
}

#[test]
fn no_write_is_known_to_be_kept_until_all_are_read_back() {
    let mut story = under(DefaultCheck::NoLostWrites);
    assert_eq!(story.summary().checks, []);
    story.header.loads[0].writes = true;
    assert_ends(&story, Inconclusive, "was not read back");
    for (acknowledged, lost, unreadable, verdict, reason) in [
        (200, 0, 0, Pass, "passed"),
        (200, 3, 9, Fail, "3 of 200 acknowledged writes lost"),
        (200, 0, 9, Inconclusive, "could not be read"),
        (0, 0, 0, Inconclusive, "no write was acknowledged"),
    ] {
        let mut story = under(DefaultCheck::NoLostWrites);
        story.header.loads[0].writes = true;
        story.at(
            21.0,
            Event::ReadBack {
                load: 0,
                acknowledged,
                lost,
                unreadable,
                lost_keys: vec![],
                losses: vec![],
            },
        );
        assert_ends(&story, verdict, reason);
    }
}

#[test]
fn a_create_that_finds_its_own_name_was_applied_twice() {
    let mut story = under(DefaultCheck::NoWriteAppliedTwice);
    assert_eq!(story.summary().checks, []);
    story.header.loads[0].creates = true;
    assert_ends(&story, Pass, "The only check passed");
    story.operation(
        0,
        0,
        5.05,
        Fate {
            error: Some(APPLIED_TWICE),
            ..OK
        },
    );
    assert_ends(&story, Fail, "retried in secret");
}

#[test]
fn an_inspection_that_was_never_made_does_not_pass() {
    for check in [
        DefaultCheck::FreshClientWorks,
        DefaultCheck::FullyReplicated,
    ] {
        let found = |holds| Event::Inspected {
            check,
            holds,
            observed: "so it was".into(),
        };
        assert_ends(&under(check), Inconclusive, "never tried");
        assert_ends(under(check).at(21.0, found(true)), Pass, "passed");
        assert_ends(under(check).at(21.0, found(false)), Fail, "so it was");
    }
}

#[test]
fn right_reads_do_not_stand_in_for_a_row_count_that_got_no_answer() {
    let verdict = |is_counted: bool| {
        let mut story = Story::lasting(20.0);
        story.header.default_checks.push(DefaultCheck::NoWrongReads);
        story.load(|_| OK);
        let right = Event::ReadsChecked {
            load: 0,
            reads: 9,
            wrong: 0,
            example: None,
        };
        story.at(10.0, right);
        if !is_counted {
            story.at(20.0, Event::RowsUncounted { load: 0 });
        }
        story.summary().checks.remove(0).verdict
    };
    assert_eq!((verdict(true), verdict(false)), (Pass, Inconclusive));
}
