//! Made-up runs, to be bent by each test.

use faultgauge_record::{Build, Machine, Measure};
use faultgauge_reports::compare::{Comparison, Options, compare};
use faultgauge_reports::{
    CheckResult, Latency, LoadSummary, Recovery, RecoveryState, SignalSummary, Summary, Verdict,
};

/// A passing run. Its number gives it a little scatter.
pub fn run(number: usize) -> Summary {
    let scatter = 1.0 + (number * 3 % 7) as f64 * 0.002;
    let mut run = Summary {
        other_builds: Vec::new(),
        warnings: Vec::new(),
        format: 1,
        scenario: "shop/crash".into(),
        seed: number as u64,
        labels: Default::default(),
        system: Build {
            name: "shop".into(),
            version: Some("1.0".into()),
            sha256: "a".repeat(64),
        },
        clients: Vec::new(),
        machine: Machine {
            cpu: "Xeon".into(),
            cores: 2,
            kernel: "6.1".into(),
        },
        started_unix_micros: number as u64 * 100,
        duration_seconds: 20.0,
        command: ["faultgauge", "run", "shop/crash"].map(String::from).into(),
        verdict: Verdict::Pass,
        reason: "The only check passed.".into(),
        problems: Vec::new(),
        signals: Default::default(),
        signal_metrics: faultgauge_reports::SignalMetric::of_format_1(),
        incomplete_signals: Default::default(),
        logs: Vec::new(),
        metadata_paths: Vec::new(),
        small_timeouts: Default::default(),
        loads: vec![LoadSummary {
            name: "writes".into(),
            client: "native".into(),
            ok: 2000,
            failed: 0,
            unknown: 0,
            late: 0,
            errors: Default::default(),
            latency_seconds: Some(Latency {
                p50: 0.01 * scatter,
                p99: 0.05 * scatter,
                max: 1.0,
            }),
        }],
        faults: Vec::new(),
        recoveries: vec![Recovery {
            servers: Vec::new(),
            restarts: Vec::new(),
            load: "writes".into(),
            step: "crash".into(),
            steps: vec!["crash".into()],
            state: RecoveryState::Recovered,
            stream: None,
            from_injection_seconds: Some(6.0 * scatter),
            from_healing_seconds: None,
            not_within_seconds: None,
            outage_seconds: None,
            fresh_seconds: None,
            finding: String::new(),
            start_seconds: 0.0,
            end_seconds: 0.0,
        }],
        ladders: Vec::new(),
        checks: vec![CheckResult {
            name: "recovers".into(),
            verdict: Verdict::Pass,
            observed: "6 s".into(),
            expected: "at most 20 s".into(),
            value: Some(6.0),
            measure: Some(Measure::Recovery.to_string()),
        }],
        writes: None,
        harness: Default::default(),
    };
    count(&mut run, "isr_shrinks", 0.0);
    count(&mut run, "metadata_writes", 100.0);
    run
}

/// The two sides, interleaved.
pub fn sides(runs: usize) -> (Vec<Summary>, Vec<Summary>) {
    (0..runs)
        .map(|pair| (run(2 * pair), run(2 * pair + 1)))
        .unzip()
}

pub fn compared(baseline: &[Summary], candidate: &[Summary]) -> Comparison {
    compare(baseline, candidate, Options::default()).unwrap()
}

pub fn count(run: &mut Summary, signal: &str, total: f64) {
    let summary = SignalSummary::Counter {
        total,
        peak_per_second: total,
    };
    run.signals.insert(signal.into(), Some(summary));
}

pub fn latency(run: &mut Summary) -> &mut Latency {
    run.loads[0].latency_seconds.as_mut().unwrap()
}

pub fn recovery(run: &mut Summary) -> &mut f64 {
    run.recoveries[0].from_injection_seconds.as_mut().unwrap()
}

pub fn never_recover(run: &mut Summary) {
    run.recoveries[0].state = RecoveryState::Never;
    run.recoveries[0].from_injection_seconds = None;
}

pub fn fail(run: &mut Summary) {
    run.verdict = Verdict::Fail;
    run.checks[0].verdict = Verdict::Fail;
    run.checks[0].observed = "not within 30 s".into();
}

pub fn leave_unconfirmed(run: &mut Summary) {
    run.verdict = run.verdict.max(Verdict::Inconclusive);
    run.problems.push("step crash left no evidence".into());
}

pub fn normal(random: &mut fastrand::Rng) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.f64()).cos()
}
