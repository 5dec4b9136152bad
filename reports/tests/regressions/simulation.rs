//! How often noise raises an alarm, and how large a change must be to raise one.
//!
//! The figures in docs/regressions.md are printed by the ignored tests.

use fastrand::Rng;
use faultgauge_reports::trend::Settings;
use faultgauge_reports::{SignalSummary, Summary, Verdict};

use crate::runs::*;
use crate::trend::changes;

fn percent(trials: u64, happens: impl Fn(&mut Rng) -> bool) -> f64 {
    let mut random = Rng::with_seed(1);
    100.0 * (0..trials).filter(|_| happens(&mut random)).count() as f64 / trials as f64
}

/// Seven metrics, each with log-normal noise of its own.
pub fn shake(run: &mut Summary, noise: f64, random: &mut Rng) {
    let mut factor = || (noise * normal(random)).exp();
    *recovery(run) = 6.0 * factor();
    (latency(run).p50, latency(run).p99) = (0.01 * factor(), 0.05 * factor());
    run.loads[0].ok = (2000.0 * factor()) as u64;
    count(run, "isr_shrinks", (10.0 * factor()).round());
    count(run, "metadata_writes", (100.0 * factor()).round());
    let queue = SignalSummary::Gauge {
        max: 0.2 * factor(),
    };
    run.signals.insert("control_queue_time".into(), Some(queue));
}

/// How often a comparison fails when the candidate's p99 latency is worse by `loss`.
fn alarms(trials: u64, runs: usize, noise: f64, loss: f64) -> f64 {
    percent(trials, |random| {
        let (mut baseline, mut candidate) = sides(runs);
        (baseline.iter_mut().chain(&mut candidate)).for_each(|run| shake(run, noise, random));
        candidate
            .iter_mut()
            .for_each(|run| latency(run).p99 *= 1.0 + loss);
        compared(&baseline, &candidate).verdict == Verdict::Fail
    })
}

type Noise = fn(&mut Rng) -> f64;

const NOISES: [(&str, Noise); 6] = [
    ("normal, 5%", |random| 100.0 + 5.0 * normal(random)),
    ("normal, 20%", |random| 100.0 + 20.0 * normal(random)),
    ("normal around 0", normal),
    ("log-normal, 50%", |random| (0.5 * normal(random)).exp()),
    ("normal, 2%, doubled one night in 30", |random| {
        (100.0 + 2.0 * normal(random)) * if random.u8(..30) == 0 { 2.0 } else { 1.0 }
    }),
    ("0, or 1 one night in 10", |random| {
        f64::from(random.u8(..10) == 0)
    }),
];

fn flagged(trials: u64, noise: Noise) -> f64 {
    percent(trials, |random| {
        let values = Vec::from_iter((0..100).map(|_| noise(random)));
        !changes(&values, Settings::default()).is_empty()
    })
}

/// How often a step in the middle of 100 rows with 5% noise is found, within two rows.
fn found(trials: u64, step: f64) -> f64 {
    percent(trials, |random| {
        let level = |row| if row < 50 { 1.0 } else { 1.0 + step };
        let values = Vec::from_iter((0..100).map(|row| level(row) + 0.05 * normal(random)));
        let found = changes(&values, Settings::default());
        found.iter().any(|index| index.abs_diff(50) <= 2)
    })
}

#[test]
fn compare_seldom_flags_noise_and_usually_flags_a_clear_loss() {
    assert!(alarms(300, 7, 0.2, 0.0) <= 4.0);
    assert!(alarms(100, 7, 0.05, 0.2) >= 90.0);
}

#[test]
fn trend_seldom_flags_noise_and_usually_finds_a_clear_step() {
    assert!(flagged(200, NOISES[1].1) <= 2.0);
    assert!(found(50, 0.15) >= 90.0);
}

/// The figures of the manual.
mod soak {
    use super::*;

    #[test]
    #[ignore = "takes minutes"]
    fn figures_of_compare() {
        for (runs, noise) in [
            (7, 0.02),
            (7, 0.05),
            (7, 0.1),
            (7, 0.2),
            (15, 0.05),
            (15, 0.1),
        ] {
            let false_alarms = alarms(2000, runs, noise, 0.0);
            let losses = Vec::from_iter(1..100);
            let missed = losses
                .partition_point(|&loss| alarms(300, runs, noise, f64::from(loss) / 100.0) < 80.0);
            println!(
                "{runs} runs, noise {noise}: {false_alarms}% false alarms, finds {}%",
                losses[missed]
            );
            assert!(false_alarms < 3.5);
        }
    }

    #[test]
    #[ignore = "takes minutes"]
    fn figures_of_trend() {
        for step in [0.05, 0.075, 0.1, 0.15] {
            println!("step {step}: {}% found", found(500, step));
        }
        for (name, noise) in NOISES {
            let flagged = flagged(2000, noise);
            println!("{name}: {flagged}% flagged");
            assert!(flagged <= 2.0);
        }
    }
}
