//! Whether the machine itself was too busy for the figures of a run to mean much.

use std::collections::VecDeque;

use faultgauge_record::{Micros, Pressure, SECOND, seconds};

use crate::words::{length, time};

const STRETCH: Micros = 10 * SECOND;
/// A machine that keeps the harness waiting this long keeps the servers waiting too.
const OVERLOADED_LAG_SECONDS: f64 = 0.5;

struct Resource {
    waited: fn(&Pressure) -> Option<f64>,
    /// The share of the whole load that is too much, and the share of its worst stretch. Servers that
    /// start keep every core busy for some seconds, which is part of the fault.
    limits: (f64, f64),
    words: &'static str,
}

const RESOURCES: [Resource; 4] = [
    Resource {
        waited: |it| it.cpu,
        limits: (0.45, 0.9),
        words: "tasks waited for a core",
    },
    Resource {
        waited: |it| it.steal,
        limits: (0.1, 0.25),
        words: "the hypervisor kept the cores from it",
    },
    Resource {
        waited: |it| it.memory,
        limits: (0.05, 0.2),
        words: "every task waited for memory",
    },
    Resource {
        waited: |it| it.io,
        limits: (0.3, 0.6),
        words: "every task waited for a disk",
    },
];

type Reading = (Micros, Pressure);

#[derive(Default)]
pub struct Starvation {
    first: Option<Reading>,
    /// The last readings, which reach back just one stretch.
    recent: VecDeque<Reading>,
    /// By resource.
    worst_stretch: [f64; RESOURCES.len()],
}

impl Resource {
    fn share(&self, (from, before): &Reading, (to, after): &Reading) -> Option<f64> {
        let waited = (self.waited)(after)? - (self.waited)(before)?;
        let time = to.checked_sub(*from).filter(|time| *time > 0)?;
        Some((waited / seconds(time)).clamp(0.0, 1.0))
    }
}

impl Starvation {
    /// Takes a reading from the time under load.
    pub fn push(&mut self, at: Micros, pressure: Pressure) {
        let reading = (at, pressure);
        self.first.get_or_insert(reading);
        self.recent.push_back(reading);
        let is_old = |(then, _): &Reading| at.saturating_sub(*then) >= STRETCH;
        while self.recent.get(1).is_some_and(is_old) {
            self.recent.pop_front();
        }
        if let Some(oldest) = self.recent.front().filter(|it| is_old(it)) {
            for (worst, resource) in self.worst_stretch.iter_mut().zip(&RESOURCES) {
                *worst = worst.max(resource.share(oldest, &reading).unwrap_or(0.0));
            }
        }
    }

    /// Why a broken limit says nothing of the servers, given the harness's own lag at p99.
    pub fn overload(&self, lag_seconds: Option<f64>) -> Option<String> {
        self.warning()?;
        let lag = time(lag_seconds.filter(|lag| *lag >= OVERLOADED_LAG_SECONDS)?);
        Some(format!(
            "the machine was overloaded: the harness itself ran {lag} late"
        ))
    }

    pub fn warning(&self) -> Option<String> {
        let (first, last) = (self.first.as_ref()?, self.recent.back()?);
        let signs = RESOURCES.iter().zip(self.worst_stretch);
        let signs = signs.filter_map(|(resource, worst)| {
            let (share, of) = match resource.share(first, last)? {
                whole if whole >= resource.limits.0 => (whole, "the run".to_owned()),
                _ if worst >= resource.limits.1 => {
                    (worst, format!("its worst {}", length(STRETCH)))
                }
                _ => return None,
            };
            Some(format!(
                "{} during {:.0}% of {of}",
                resource.words,
                share * 100.0
            ))
        });
        let signs = signs.collect::<Vec<String>>().join(", and ");
        (!signs.is_empty()).then(|| {
            format!("the machine was starved, which slows servers and clients alike: {signs}")
        })
    }
}
