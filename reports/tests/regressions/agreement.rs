//! A row of a comparison agrees with itself, in every form.

use faultgauge_reports::compare::{Comparison, MetricStatus};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::runs::*;

const TITLE: &str = "p99 latency of writes";

fn of_millis(baseline: &[u32], candidate: &[u32]) -> Comparison {
    let side = |millis: &[u32], first: usize| {
        let runs = millis.iter().enumerate().map(|(pair, &millis)| {
            let mut run = run(2 * pair + first);
            latency(&mut run).p99 = f64::from(millis) / 1000.0;
            run
        });
        Vec::from_iter(runs)
    };
    compared(&side(baseline, 0), &side(candidate, 1))
}

/// The numbers that follow the metric's name, with times in milliseconds.
fn figures(report: &str) -> Vec<f64> {
    let rows = report
        .match_indices(TITLE)
        .map(|(at, _)| &report[at + TITLE.len()..]);
    let mut rows = rows.filter(|rest| ["  ", " |", "</t"].iter().any(|it| rest.starts_with(it)));
    let row = rows.next().unwrap().replace(['%', ','], "");
    let words = Vec::from_iter(row.split([' ', '\n', '<', '>']));
    let numbers = words.windows(2).filter_map(|pair| {
        let scale = if pair[1] == "s" { 1000.0 } else { 1.0 };
        Some(pair[0].parse::<f64>().ok()? * scale)
    });
    numbers.take(5).collect()
}

/// Runs are quick or slow, which sets the median pair apart from the pair of medians.
fn millis() -> impl Strategy<Value = Vec<u32>> {
    vec(prop_oneof![100..120u32, 700..800u32, 1..3000u32], 4..20)
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn the_change_follows_from_the_figures_beside_it(baseline in millis(), candidate in millis()) {
        let comparison = of_millis(&baseline, &candidate);
        let json = serde_json::to_value(&comparison).unwrap();
        let mut metrics = json["metrics"].as_array().unwrap().iter();
        let metric = metrics.find(|it| it["kind"] == "latency_p99_seconds").unwrap();
        let at = |pointer: &str| metric.pointer(pointer).unwrap().as_f64().unwrap();
        let (before, after) = (at("/baseline/median"), at("/candidate/median"));
        for (name, expected) in [("change", after / before - 1.0), ("difference", after - before)] {
            let [low, estimate, high] = ["low", "estimate", "high"].map(|it| at(&format!("/{name}/{it}")));
            prop_assert_eq!(estimate, expected);
            prop_assert!(low <= estimate && estimate <= high);
        }
        for report in [comparison.text(), comparison.markdown(), comparison.html()] {
            let [before, after, change, low, high] = figures(&report)[..] else { panic!("{report}") };
            // Each figure has three digits.
            let ratio = after / before;
            prop_assert!((1.0 + change / 100.0 - ratio).abs() <= ratio * 0.0101 + 0.0005, "{report}");
            prop_assert!(change * (after - before) >= 0.0, "{report}");
            prop_assert!(low <= change && change <= high, "{report}");
        }
    }
}

#[test]
fn a_verdict_that_the_medians_do_not_show_is_explained() {
    let p99 = |baseline: &[u32], candidate: &[u32]| {
        let mut metrics = of_millis(baseline, candidate).metrics.into_iter();
        let metric = metrics.find(|it| it.name.contains("p99")).unwrap();
        assert_eq!(metric.status, MetricStatus::Regression);
        metric.note
    };
    let some_slow = [vec![101; 8], vec![900; 7]].concat();
    assert_eq!(
        p99(&[100; 15], &some_slow).unwrap(),
        "the medians hide the change: the candidate is higher in 225 pairs of runs and lower in 0, \
         and the mean went from 100 ms to 474 ms"
    );
    assert_eq!(p99(&[100; 15], &[900; 15]), None);
}
