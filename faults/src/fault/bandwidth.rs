//! `bandwidth`: limits what each receiver gets of the traffic between the targets and their peers.
//! The evidence is how many bytes went through the limit.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::amount::{BadValue, Size};
use super::flows::{Direction, Flows};
use super::relay::{self, Link};
use super::{FaultError, Injection, Kind, Mistake};
use crate::Disruption;

/// A packet that would wait longer for its turn is dropped, as a switch's full queue would.
const LONGEST_QUEUE: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bandwidth {
    rate: Rate,
    #[serde(default)]
    direction: Direction,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
struct Rate(Size);

impl TryFrom<String> for Rate {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        let size = text
            .strip_suffix("/s")
            .and_then(|size| size.to_owned().try_into().ok());
        size.map(Self).ok_or_else(|| {
            BadValue::new(
                text.clone(),
                "a rate",
                "write one such as \"500kB/s\" or \"1MiB/s\"",
            )
        })
    }
}

impl From<Rate> for String {
    fn from(Rate(size): Rate) -> Self {
        Self::from(size) + "/s"
    }
}

#[async_trait]
impl Kind for Bandwidth {
    fn about(&self) -> String {
        format!("limit {} to {}", self.direction, String::from(self.rate))
    }

    fn has_peers(&self) -> bool {
        true
    }

    fn on_kubernetes(&self) -> Result<Disruption, Mistake> {
        let Rate(Size(per_second)) = self.rate;
        // A token bucket has to hold a whole packet, and what one tick of the kernel lets through.
        let bytes = |time: Duration| ((per_second as f64 * time.as_secs_f64()) as u32).max(10_000);
        let settings = json!({
            "rate": format!("{per_second}bps"),
            "limit": bytes(LONGEST_QUEUE).min(i32::MAX as u32),
            "buffer": bytes(Duration::from_millis(10)).min(i32::MAX as u32),
        });
        Ok(self.direction.in_chaos_mesh("bandwidth", Some(settings)))
    }

    async fn run(&self, injection: &Injection<'_>) -> Result<(), FaultError> {
        let passed = relay::hold(injection, &Flows::of(injection, self.direction), || {
            self.link()
        })
        .await?;
        let lines = passed.into_iter().map(|(receiver, tally)| {
            format!(
                "bytes that went through the limit to {receiver}: {}, and packets that found its queue full: {}",
                tally.bytes, tally.dropped
            )
        });
        injection.record_evidence(lines, "there was no traffic to limit")
    }
}

impl Bandwidth {
    fn link(&self) -> Link {
        let (Rate(Size(per_second)), mut free_at) = (self.rate, Instant::now());
        Box::new(move |sent, bytes| {
            (free_at <= sent + LONGEST_QUEUE).then(|| {
                free_at =
                    free_at.max(sent) + Duration::from_secs_f64(bytes as f64 / per_second as f64);
                free_at
            })
        })
    }
}
