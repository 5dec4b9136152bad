//! What a person is told, for each kind of conflict.

use faultgauge_reports::linear::{Budget, Call, Clock, Datum, Operation, Outcome, Status, check};

fn read(value: u64) -> Call {
    Call::Read(value.into())
}

fn write(value: u64) -> Call {
    Call::Write(value.into())
}

fn cas(old: u64, new: u64) -> Call {
    let (old, new) = (old.into(), new.into());
    Call::Cas { old, new }
}

/// One after the other, each by a process of its own.
fn in_turn<const N: usize>(calls: [Call; N]) -> Vec<Operation> {
    let operation = |(process, call)| Operation {
        process,
        key: "k".into(),
        call,
        outcome: Outcome::Ok,
        invoked: 2 * process + 1,
        ended: 2 * process + 2,
    };
    (0..).zip(calls).map(operation).collect()
}

fn reason(history: &[Operation]) -> String {
    match check(history, Budget::default()).status {
        Status::Violated(witness) => witness.reason,
        other => format!("{other:?}"),
    }
}

#[test]
fn a_stale_read_is_told_the_same_whether_or_not_values_repeat() {
    for first in [write(1), write(7)] {
        let history = in_turn([first, write(1), write(2), read(1)]);
        assert_eq!(
            check(&history, Budget::default()).text(Clock::Micros),
            r#"not linearizable: 4 operations on 1 key, 0 with an unknown outcome

The conflict on key "k": process 3's read of 1 is stale: it began after process 2's write of 2 had ended, and nothing can have brought the older value back.

  began       ended       process  operation
  0.000003 s  0.000004 s  1        write of 1
  0.000005 s  0.000006 s  2        write of 2
  0.000007 s  0.000008 s  3        read of 1"#
        );
    }
}

#[test]
fn each_conflict_has_its_reason() {
    assert_eq!(
        reason(&in_turn([write(1), read(2)])),
        "process 1's read of 2 saw a value that nothing can have put there"
    );
    assert_eq!(
        reason(&in_turn([read(1), write(1)])),
        "process 0's read of 1 depends on process 1's write of 1, but ended before that began"
    );
    assert_eq!(
        reason(&in_turn([write(1), cas(1, 2), cas(1, 3)])),
        "process 1's cas from 1 to 2 and process 2's cas from 1 to 3 both took effect, but only one can have found that value"
    );
}

#[test]
fn an_unknown_write_may_take_effect_late_but_only_once() {
    let mut history = in_turn([write(1), write(2), read(1), write(2), read(1)]);
    history[0].outcome = Outcome::Unknown;
    assert_eq!(reason(&history[..4]), "Linearizable");
    assert!(reason(&history).starts_with("no order"));
}

#[test]
fn a_failed_cas_has_no_effect_and_says_nothing_of_the_value() {
    let mut history = in_turn([write(1), cas(1, 2), read(1), read(2)]);
    history[1].outcome = Outcome::Failed;
    assert_eq!(reason(&history[..3]), "Linearizable");
    assert!(reason(&history).contains("nothing can have put there"));
}

#[test]
fn values_cannot_steer_a_terminal_or_fill_it() {
    let value = Datum::from(format!("\u{1b}[2J\u{9b}\u{202e}{}", "x".repeat(999)).as_str());
    let reason = reason(&in_turn([Call::Read(value)]));
    assert!(reason.len() < 200 && !reason.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
}
