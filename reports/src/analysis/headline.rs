//! The three measures that every report of a run leads with.

use faultgauge_record::{ISR_SHRINKS, METADATA_WRITES};

use crate::analysis::{Recovery, RecoveryState, SignalSummary, Summary};
use crate::words::{number, time};

pub struct Headline {
    pub title: &'static str,
    pub value: String,
    pub remark: String,
}

impl Headline {
    pub const TITLES: [&str; 3] = ["ISR shrinks", "Metadata writes", "Slowest recovery"];
}

impl Summary {
    /// A system without such a signal has no headline for it, and a benchmark none for recovery.
    pub(crate) fn headlines(&self) -> Vec<Headline> {
        let [shrinks, writes, recovery] = Headline::TITLES;
        let all = [
            (shrinks, self.total_of(ISR_SHRINKS)),
            (writes, self.total_of(METADATA_WRITES)),
            (
                recovery,
                self.ladders.is_empty().then(|| self.slowest_recovery()),
            ),
        ];
        let all = all.into_iter().filter_map(|(title, figures)| {
            let (value, remark) = figures?;
            Some(Headline {
                title,
                value,
                remark,
            })
        });
        all.collect()
    }

    fn total_of(&self, signal: &str) -> Option<(String, String)> {
        let Some(SignalSummary::Counter {
            total,
            peak_per_second,
        }) = *self.signals.get(signal)?
        else {
            return Some(("not observed".to_owned(), String::new()));
        };
        let value = match self.incomplete_signals.contains_key(signal) {
            true => format!("at least {}", number(total)),
            false => number(total),
        };
        let peak = number(peak_per_second.round().max(1.0));
        let remark = (total > 0.0).then(|| format!("{peak} in the busiest second"));
        Some((value, remark.unwrap_or_default()))
    }

    fn slowest_recovery(&self) -> (String, String) {
        let worst = self
            .each_recovery()
            .into_iter()
            .rev()
            .max_by(|a, b| a.cmp_badness(b));
        match worst {
            Some(it) if it.state == RecoveryState::Unaffected => {
                ("unaffected".to_owned(), "no operation failed".to_owned())
            }
            Some(it) => (
                it.time(),
                format!("{}, from the start of {}", it.load, it.title()),
            ),
            None => (
                "not measured".to_owned(),
                "no load ran through a fault".to_owned(),
            ),
        }
    }

    /// A sentence for the reader of those figures, if `small` sizing has set any time-out.
    pub(crate) fn sizing_note(&self) -> Option<String> {
        let settings = self
            .small_timeouts
            .iter()
            .map(|(name, value)| format!("{name} = {value}"));
        (!self.small_timeouts.is_empty()).then(|| {
            format!(
                "Small sizing changed the servers' time-outs ({}), so recovery may differ in production. \
                 Set cluster.sizing to production to leave them alone.",
                Vec::from_iter(settings).join(", ")
            )
        })
    }
}

impl Recovery {
    /// From the injection, or what stands in its place.
    pub(crate) fn time(&self) -> String {
        match (
            self.state,
            self.from_injection_seconds,
            self.not_within_seconds,
        ) {
            (RecoveryState::Recovered, Some(seconds), _) => time(seconds),
            (RecoveryState::Never, _, Some(seconds)) => format!("not within {}", time(seconds)),
            (RecoveryState::Unobserved, _, Some(seconds)) => format!("at least {}", time(seconds)),
            (state, ..) => state.name().to_owned(),
        }
    }
}
