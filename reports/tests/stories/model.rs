//! The streaming recovery against a model that has all operations at hand, and odd records.

use faultgauge_record::{Entry, Event, Micros, Operations};
use faultgauge_reports::{Analysis, RecoveryState, html, junit, text};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::Config;

use crate::story::*;

/// The model counts in milliseconds.
const INJECTED: u32 = 2_000;
const END: u32 = 20_000;

#[derive(Debug, Clone, Copy)]
struct Planned {
    at: u32,
    latency: u32,
    ok: bool,
}

fn seconds(millis: u32) -> f64 {
    f64::from(millis) / 1e3
}

/// The state, the time from injection, and the outage of one stream.
fn model(all: &[Planned], idle: (u32, u32)) -> (RecoveryState, u32, u32) {
    let active = |from: u32, to: u32| {
        to.saturating_sub(from) - to.min(idle.1).saturating_sub(from.max(idle.0))
    };
    let good = |p: &&Planned| p.ok && p.latency <= 2_000;
    let run: Vec<_> = all.iter().rev().take_while(good).collect();
    let mut successes: Vec<u32> = all.iter().filter(good).map(|p| p.at + p.latency).collect();
    successes.retain(|&at| at < END);
    successes.extend([INJECTED, END]);
    successes.sort_unstable();
    let outage = successes
        .windows(2)
        .map(|pair| active(pair[0], pair[1]))
        .max()
        .unwrap();
    let (state, time) = match run.iter().map(|p| p.at + p.latency).min() {
        None => (RecoveryState::Never, 0),
        Some(first) if run.len() < 5 || active(first, END) < 3_000 => {
            (RecoveryState::Unobserved, 0)
        }
        Some(_) if run.len() == all.len() => (RecoveryState::Unaffected, 0),
        Some(first) => (RecoveryState::Recovered, active(INJECTED, first)),
    };
    (state, time, outage)
}

/// Operations that may go wrong until some time, and go well after it.
fn stream() -> impl Strategy<Value = Vec<Planned>> {
    let operations = vec((INJECTED..END, 1..2_200u32, any::<bool>()), 1..80);
    (0..END + 4_000, operations).prop_map(|(troubled_until, mut operations)| {
        operations.sort_unstable();
        let planned = operations
            .into_iter()
            .map(|(at, latency, ok)| match at < troubled_until {
                true => Planned { at, latency, ok },
                false => Planned {
                    at,
                    latency: latency / 2,
                    ok: true,
                },
            });
        planned.collect()
    })
}

fn config(cases: u32) -> Config {
    Config {
        cases,
        max_shrink_iters: 200,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn recovery_agrees_with_the_model(mut streams in vec(stream(), 1..3), from in 0..END, length in 0..4_000u32) {
        let idle = (from, from + length);
        streams.iter_mut().for_each(|all| all.retain(|p| !(idle.0..idle.1).contains(&p.at)));
        prop_assume!(streams.iter().all(|all| !all.is_empty()));
        let mut story = Story::lasting(seconds(END));
        story.fault("kill", seconds(INJECTED), 3.0).declare("writes");
        story.idle(seconds(idle.0), seconds(idle.1));
        for (bucket, all) in (0..).zip(&streams) {
            for planned in all {
                let fate = Fate { latency: seconds(planned.latency), ..if planned.ok { OK } else { REFUSED } };
                story.operation(0, bucket, seconds(planned.at), fate);
            }
        }
        let expected: Vec<_> = streams.iter().map(|all| model(all, idle)).collect();
        let &(state, time, _) = expected.iter().max().unwrap();
        let outage = expected.iter().map(|&(.., outage)| seconds(outage)).reduce(f64::max);
        let recovery = story.summary().recoveries.remove(0);
        prop_assert_eq!(recovery.state, state);
        prop_assert_eq!(recovery.from_injection_seconds, (state <= RecoveryState::Recovered).then(|| seconds(time)));
        prop_assert_eq!(recovery.outage_seconds, outage);
    }
}

fn distort(entry: &mut Entry, time: Micros) {
    match entry {
        Entry::Event {
            event: Event::Scraped { samples, .. },
            ..
        } if time.is_multiple_of(2) => {
            samples[0].value = f64::MAX;
        }
        Entry::Event { at, .. } => *at = time,
        Entry::Operations(Operations {
            load,
            errors,
            items,
        }) => {
            (*load, items[0].planned, items[0].op) = (time as usize % 3, time, time as u8);
            (items[0].bucket, items[0].latency) = (Some(time as u16 % 99), time as u32);
            errors.clear();
        }
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn a_record_that_breaks_the_rules_is_still_reported(
        changes in vec((any::<usize>(), any::<usize>(), prop_oneof![0..99_000_000u64, any::<u64>(), Just(u64::MAX)]), 1..200),
    ) {
        let story = crate::tour::tour();
        let mut entries = story.entries();
        let length = entries.len();
        for (one, other, time) in changes {
            entries.swap(one % length, other % length);
            distort(&mut entries[one % length], time);
        }
        let mut analysis = Analysis::new(story.header);
        entries.iter().for_each(|entry| analysis.push(entry));
        let verdict = analysis.summary().verdict.name();
        for report in [html(&analysis), junit(&analysis), text(&analysis, false).to_lowercase()] {
            prop_assert!(report.contains(verdict));
        }
    }
}
