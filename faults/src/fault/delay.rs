//! `delay`: holds each packet between the targets and their peers for a time. Packets stay in
//! order. The evidence is how many were held.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use faultgauge_record::Span;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::flows::{Direction, Flows};
use super::relay::{self, Link};
use super::{FaultError, Injection, Kind, Mistake};
use crate::Disruption;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Delay {
    /// One way.
    delay: Span,
    /// Each delay is drawn evenly from this much less to this much more.
    #[serde(default)]
    jitter: Span,
    #[serde(default)]
    direction: Direction,
}

#[async_trait]
impl Kind for Delay {
    fn about(&self) -> String {
        let about = format!("delay {} by {}", self.direction, self.delay);
        match self.jitter.0 {
            Duration::ZERO => about,
            _ => format!("{about} ± {}", self.jitter),
        }
    }

    fn has_peers(&self) -> bool {
        true
    }

    fn check(&self) -> Result<(), Mistake> {
        Mistake::unless(!self.delay.0.is_zero(), "delay", "give more than no time")?;
        Mistake::unless(
            self.jitter.0 <= self.delay.0,
            "jitter",
            "it cannot be more than the `delay`",
        )
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let [latency, jitter] =
            [self.delay, self.jitter].map(|it| format!("{}us", it.0.as_micros()));
        let settings = json!({"latency": latency, "jitter": jitter});
        Ok(self.direction.in_chaos_mesh("delay", Some(settings)))
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let (least, spread) = (self.delay.0 - self.jitter.0, self.jitter.0 * 2);
        let mut seeds = fastrand::Rng::with_seed(injection.seed);
        let link = || -> Link {
            let mut random = seeds.fork();
            Box::new(move |sent: Instant, _| Some(sent + least + spread.mul_f64(random.f64())))
        };
        let passed = relay::hold(injection, &Flows::of(injection, self.direction), link).await?;
        let lines = passed.into_iter().map(|(receiver, tally)| {
            format!(
                "packets delayed on the way to {receiver}: {}",
                tally.packets
            )
        });
        injection.record_evidence(lines, "there was no packet to delay")
    }
}
