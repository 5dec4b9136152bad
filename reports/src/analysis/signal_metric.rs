//! What a summary says of a signal, so that a comparison needs no system file.

use std::collections::BTreeMap;

use faultgauge_record::{Comparing, SignalSpec, Unit};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SignalMetric {
    pub title: String,
    pub unit: Unit,
    #[serde(flatten)]
    pub comparing: Comparing,
}

impl SignalMetric {
    pub(crate) fn of(spec: &SignalSpec) -> Self {
        let migrated = || Some(Self::of_format_1().get(&spec.name)?.comparing);
        Self {
            title: spec.title.clone(),
            unit: spec.unit,
            comparing: spec.comparing.or_else(migrated).unwrap_or_default(),
        }
    }

    /// Whether the signal of this name is compared when these are asked for.
    pub(crate) fn is_wanted(&self, name: &str, asked: &[String]) -> bool {
        self.comparing.by_default || asked.iter().any(|it| it == name)
    }

    /// Files of format 1 do not say which signals are compared, since it was always these.
    pub fn of_format_1() -> BTreeMap<String, Self> {
        let signals = [
            ("isr_shrinks", "ISR shrinks", Unit::Count, 0.0),
            ("metadata_writes", "metadata writes", Unit::Count, 0.0),
            (
                "control_queue_time",
                "control queue time",
                Unit::Seconds,
                0.005,
            ),
        ];
        BTreeMap::from(signals.map(|(name, title, unit, noise)| {
            let comparing = Comparing {
                by_default: true,
                noise,
                ..Comparing::default()
            };
            let title = title.to_owned();
            (
                name.to_owned(),
                Self {
                    title,
                    unit,
                    comparing,
                },
            )
        }))
    }
}
