//! Long histories, with hundreds of unknown outcomes, in a small bound on memory.

use fastrand::Rng;
use faultgauge_reports::linear::{Budget, Call, Datum, Limit, Operation, Outcome, Status, check};

use crate::simulation::{Shape, simulate};

const SMALL_MEMORY: Budget = Budget {
    steps: 1_000_000_000,
    states: 1_000,
};

fn history(operations: usize, clients: usize, values: Option<u64>) -> Vec<Operation> {
    let shape = Shape {
        operations,
        clients,
        keys: 3,
        values,
        unknown_share: 600.0 / operations as f64,
        delay: 100,
    };
    simulate(shape, &mut Rng::with_seed(1))
}

/// Makes a late read return the register's first value, null, which these histories never write.
fn plant_stale_read(history: &mut [Operation]) -> Operation {
    let is_read =
        |op: &&mut Operation| op.outcome == Outcome::Ok && matches!(op.call, Call::Read(_));
    let read = history.iter_mut().rev().filter(is_read).nth(100).unwrap();
    read.call = Call::Read(Datum::null());
    read.clone()
}

fn passes_until_a_read_is_stale(mut history: Vec<Operation>) {
    let report = check(&history, SMALL_MEMORY);
    assert_eq!(report.status, Status::Linearizable);
    assert!(report.unknown > 500);

    let stale = plant_stale_read(&mut history);
    let Status::Violated(witness) = check(&history, SMALL_MEMORY).status else {
        panic!("the stale read was missed");
    };
    assert!(witness.operations.contains(&stale), "{witness:#?}");
    assert!(
        witness.operations.len() <= 5 && witness.omitted == 0,
        "{witness:#?}"
    );
}

#[test]
fn a_million_operations_with_distinct_values() {
    passes_until_a_read_is_stale(history(1_000_000, 200, None));
}

#[test]
fn many_operations_on_five_values() {
    passes_until_a_read_is_stale(history(10_000, 5, Some(5)));
}

#[test]
fn a_hard_key_is_undecided_but_hides_no_violation_in_another() {
    let mut history = history(3_000, 90, Some(5));
    let (steps, states) = (500_000, usize::MAX);
    let limit = |budget| match check(&history, budget).status {
        Status::Undecided { limit, .. } => limit,
        decided => panic!("{decided:?}"),
    };
    assert_eq!(limit(Budget { steps, states }), Limit::Steps);
    assert_eq!(limit(Budget { steps, states: 3 }), Limit::States);

    history.push(Operation {
        key: 9.into(),
        call: Call::Read(1.into()),
        outcome: Outcome::Ok,
        ..history[0].clone()
    });
    let verdict = check(&history, Budget { steps, states }).status;
    assert!(matches!(verdict, Status::Violated(witness) if witness.key == 9.into()));
}

#[test]
fn more_overlap_than_the_search_can_follow_is_undecided() {
    let write = |process| Operation {
        process,
        key: Datum::null(),
        call: Call::Write(1.into()),
        outcome: Outcome::Ok,
        invoked: 0,
        ended: 1,
    };
    let verdict = |count| check(&Vec::from_iter((0..count).map(write)), SMALL_MEMORY).status;
    assert_eq!(verdict(128), Status::Linearizable);
    let (key, limit) = (Datum::null(), Limit::Overlap);
    assert_eq!(verdict(129), Status::Undecided { key, limit });
}
