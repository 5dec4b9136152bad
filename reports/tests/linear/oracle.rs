//! The checker against the definition: try every order.

use std::collections::HashSet;

use fastrand::Rng;
use faultgauge_reports::linear::{
    Budget, Call, Datum, Operation, Outcome, Status, check, read_history, write_history,
};

use crate::simulation::{Shape, disturb, simulate};

struct Oracle<'a> {
    history: &'a [Operation],
    /// The successful operations that an order has to include.
    required: &'a [Operation],
    dead_ends: HashSet<(u32, &'a Datum)>,
}

impl<'a> Oracle<'a> {
    /// `left` has a bit for each operation that may still be ordered.
    fn can_finish(&mut self, left: u32, held: &'a Datum) -> bool {
        let history = self.history;
        let those = |test: &dyn Fn(&Operation) -> bool| -> u32 {
            let places = (0..history.len()).filter(|&i| test(&history[i]));
            left & places.map(|i| 1 << i).sum::<u32>()
        };
        let required = those(&|op| op.outcome == Outcome::Ok && self.required.contains(op));
        if required == 0 {
            return true;
        }
        self.dead_ends.insert((left, held))
            && history.iter().enumerate().any(|(i, next)| {
                let value = match &next.call {
                    _ if left & 1 << i == 0 || next.outcome == Outcome::Failed => return false,
                    Call::Read(seen) if seen == held => held,
                    Call::Write(new) => new,
                    Call::Cas { old, new } if old == held => new,
                    _ => return false,
                };
                let passed = those(&|op| op.outcome == Outcome::Ok && op.ended < next.invoked);
                passed & required == 0 && self.can_finish(left & !passed & !(1 << i), value)
            })
    }
}

fn has_order(history: &[Operation], required: &[Operation]) -> bool {
    let empty = Datum::null();
    let mut oracle = Oracle {
        history,
        required,
        dead_ends: HashSet::new(),
    };
    oracle.can_finish(u32::MAX, &empty)
}

fn small_history(seed: u64, distinct: bool) -> Vec<Operation> {
    let rng = &mut Rng::with_seed(seed);
    let shape = Shape {
        operations: rng.usize(1..=16),
        clients: rng.usize(1..=6),
        keys: 1,
        values: (!distinct).then(|| rng.u64(2..=5)),
        unknown_share: [0.0, 0.2, 0.5][rng.usize(..3)],
        delay: [1, 3, 20][rng.usize(..3)],
    };
    let mut history = simulate(shape, rng);
    for _ in 0..rng.u8(..6) {
        disturb(&mut history, rng);
    }
    rng.shuffle(&mut history);
    history
}

fn is_violated(history: &[Operation]) -> bool {
    matches!(
        check(history, Budget::default()).status,
        Status::Violated(_)
    )
}

fn agrees_with_the_oracle(distinct: bool) {
    let cases = std::env::var("FAULTGAUGE_ORACLE_CASES").map_or(5_000, |n| n.parse().unwrap());
    let mut violated = 0;
    for seed in 0..cases {
        let history = small_history(seed, distinct);
        match check(&history, Budget::default()).status {
            Status::Linearizable | Status::NothingToCheck => {
                assert!(has_order(&history, &history), "seed {seed}: {history:#?}");
            }
            Status::Violated(witness) => {
                violated += 1;
                // The witness is enough by itself: it fails even if every other operation is optional.
                let required = match witness.omitted {
                    0 => &witness.operations,
                    _ => &history,
                };
                assert!(!has_order(&history, required), "seed {seed}: {witness:#?}");
            }
            undecided => panic!("seed {seed}: {undecided:?}"),
        }
    }
    assert!(
        (cases / 10..cases * 9 / 10).contains(&violated),
        "{violated}"
    );
}

#[test]
fn verdicts_and_witnesses_are_right_when_values_repeat() {
    agrees_with_the_oracle(false);
}

#[test]
fn verdicts_and_witnesses_are_right_when_values_are_distinct() {
    agrees_with_the_oracle(true);
}

#[test]
fn a_small_budget_never_changes_a_verdict_into_the_other() {
    let mut undecided = 0;
    for seed in 0..2_000 {
        let history = small_history(seed, false);
        let budget = Budget {
            steps: seed % 400,
            states: 1 + seed as usize % 7,
        };
        let report = check(&history, budget);
        assert!(report.steps <= budget.steps);
        match report.status {
            Status::Undecided { .. } => undecided += 1,
            verdict => assert_eq!(
                matches!(verdict, Status::Violated(_)),
                is_violated(&history)
            ),
        }
    }
    assert!((200..1_800).contains(&undecided), "{undecided}");
}

#[test]
fn a_written_history_reads_back_with_the_same_verdict() {
    for seed in 0..1_000 {
        let history = small_history(seed, seed % 2 == 0);
        let mut file = Vec::new();
        write_history(&history, &mut file).unwrap();
        let read = read_history(file.as_slice()).unwrap();
        assert_eq!(read.len(), history.len());
        assert_eq!(is_violated(&read), is_violated(&history), "seed {seed}");
        for crashed in read.iter().filter(|op| op.outcome == Outcome::Unknown) {
            let goes_on =
                |op: &Operation| op.process == crashed.process && op.invoked > crashed.invoked;
            assert!(!read.iter().any(goes_on), "seed {seed}");
        }
    }
}
