//! Holds a load at one rate after another, until the highest that holds is known.
//!
//! Records `RungBegan`, `RungEnded`, `RateConfirmed` and `Evidence`.

mod rates;

use std::time::Duration;

use faultgauge_plan::LadderPlan;
use faultgauge_record::{Event, Micros, Sink};
use faultgauge_reports::Holding;
use faultgauge_workloads::Load;

use super::settle::until;
use super::{Context, Run, RunError};
use rates::Next;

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
        loop {
            let rate = match rates::next(plan, &tried) {
                Next::Rate(rate) => rate,
                Next::Done => break,
                Next::Confirmed { rungs, steady } => {
                    let step = step();
                    (self.recorder).event(Event::RateConfirmed {
                        step,
                        rungs,
                        steady,
                    });
                    break;
                }
            };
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
