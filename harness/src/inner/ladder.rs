//! Climbs a ladder of rates, and closes in on the highest that holds.
//!
//! Records `RungBegan`, `RungEnded` and `Evidence`.

use std::time::Duration;

use faultgauge_plan::LadderPlan;
use faultgauge_record::{Event, Micros, Sink};
use faultgauge_reports::Holding;
use faultgauge_workloads::Load;

use super::settle::until;
use super::{Context, Run, RunError};

/// For a server to work off what it was sent at a rate that it could not take.
const CATCHES_UP_WITHIN: Duration = Duration::from_secs(30);

impl Run {
    /// The load rests between rungs, so that none inherits the queue of another.
    pub(super) async fn climb(
        &self,
        step: &str,
        plan: &LadderPlan,
        load: &Load,
    ) -> Result<(), RunError> {
        let step = || step.to_owned();
        let mut rest = load.idle();
        until(|| load.is_quiet().then_some(())).await;
        let mut tried: Vec<(f64, bool)> = Vec::new();
        while let Some(rate) = next_rate(plan, &tried) {
            self.observers.read_all().await;
            let length = plan.hold.0.as_micros() as Micros;
            self.recorder.event(Event::RungBegan {
                step: step(),
                rate,
                length,
            });
            load.set_rate(rate);
            drop(rest);
            tokio::time::sleep(plan.hold.0).await;
            rest = load.idle();
            self.observers.read_all().await;
            self.recorder.event(Event::RungEnded { step: step() });
            until(|| load.is_quiet().then_some(())).await;

            let rung = self.recorder.read(|analysis| analysis.last_rung(&step()));
            let rung = rung.expect("the rung has just ended");
            let text = format!("{}: {}", rung.holding.words(), rung.outcome(&plan.spec));
            self.recorder.event(Event::Evidence { step: step(), text });
            tried.push((rate, rung.holding == Holding::Held));
            if rung.holding != Holding::Held {
                let caught_up = self.try_fresh_clients(CATCHES_UP_WITHIN).await;
                // Under a fault, the cluster may neither work nor settle, and that is the finding.
                if plan.is_healthy {
                    let settled = caught_up.and(self.settle().await.map_err(RunError::from));
                    settled.context(format_args!("the cluster did not get over {rate}/s"))?;
                }
            }
        }
        load.set_rate(plan.from);
        drop(rest);
        Ok(())
    }
}

/// `tried` holds each rate so far, and whether it held.
fn next_rate(plan: &LadderPlan, tried: &[(f64, bool)]) -> Option<f64> {
    let Some(&(last, _)) = tried.last() else {
        return Some(plan.from);
    };
    let rates = |held: bool| tried.iter().filter(move |it| it.1 == held).map(|it| it.0);
    let best = rates(true).reduce(f64::max);
    let too_high: Vec<f64> = rates(false).filter(|rate| Some(*rate) > best).collect();
    let next = match (best, too_high.iter().copied().reduce(f64::min)) {
        // One pause on the way up would halve the result, so the first failure is tried again.
        (_, Some(_)) if too_high == [last] => return Some(last),
        (Some(best), None) => (best < plan.spec.max_rate).then_some(best * plan.factor)?,
        (Some(best), Some(worst)) => {
            (worst > best * (1.0 + plan.precision)).then(|| (best * worst).sqrt())?
        }
        (None, worst) => worst
            .map(|worst| worst / plan.factor)
            .filter(|rate| *rate >= plan.lowest)?,
    };
    Some(rounded(next).min(plan.spec.max_rate)).filter(|next| tried.iter().all(|it| it.0 != *next))
}

/// To three digits.
fn rounded(rate: f64) -> f64 {
    format!("{rate:.2e}").parse().expect("it was just printed")
}

#[cfg(test)]
mod tests {
    use faultgauge_record::{LadderSpec, Span, Stat};

    use super::*;

    fn climbed(mut holds: impl FnMut(f64) -> bool) -> Vec<f64> {
        let plan = LadderPlan {
            spec: LadderSpec {
                load: 0,
                stat: Stat::P99,
                max_latency_seconds: 1.0,
                max_error_share: 0.0,
                min_rate: None,
                max_rate: 10_000.0,
                threads: 1,
            },
            from: 1000.0,
            lowest: 200.0,
            factor: 2.0,
            precision: 0.1,
            hold: Span::default(),
            is_healthy: true,
        };
        let mut tried = Vec::new();
        while let Some(rate) = next_rate(&plan, &tried) {
            tried.push((rate, holds(rate)));
        }
        tried.into_iter().map(|(rate, _)| rate).collect()
    }

    #[test]
    fn it_climbs_confirms_the_first_failure_and_closes_in() {
        let rates = [1000.0, 2000.0, 4000.0, 4000.0, 2830.0, 3360.0, 3080.0];
        assert_eq!(climbed(|rate| rate <= 3000.0), rates);
    }

    #[test]
    fn one_stray_failure_does_not_end_the_climb() {
        let mut tries = 0;
        let rates = climbed(|_| {
            tries += 1;
            tries != 2
        });
        assert_eq!(rates, [1000.0, 2000.0, 2000.0, 4000.0, 8000.0, 10_000.0]);
    }

    #[test]
    fn it_descends_as_far_as_the_sample_allows() {
        assert_eq!(climbed(|_| false), [1000.0, 1000.0, 500.0, 250.0]);
        assert_eq!(
            climbed(|rate| rate < 520.0)[2..],
            [500.0, 707.0, 595.0, 545.0]
        );
    }
}
