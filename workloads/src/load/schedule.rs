//! The planned times of a load's operations.

use faultgauge_record::{Micros, SECOND};
use rand_distr::{Distribution, Exp1};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::SeedableRng;

use crate::{Arrivals, Workload};

pub struct Schedule {
    /// The mean time from one operation to the next. It is 0 in a closed loop.
    gap: f64,
    /// Draws the gaps of Poisson arrivals.
    random: Option<SplitMix64>,
    /// When the present stretch began, and how many mean gaps have been planned in it.
    origin: Micros,
    gaps: f64,
    next: Micros,
}

impl Schedule {
    pub fn new(workload: &Workload) -> Self {
        let arrivals = workload.shape.arrivals;
        Self {
            gap: match arrivals {
                Arrivals::Closed(_) => 0.0,
                _ => SECOND as f64 / workload.rate,
            },
            random: (arrivals == Arrivals::Poisson)
                .then(|| SplitMix64::seed_from_u64(workload.own_seed())),
            origin: 0,
            gaps: 0.0,
            next: 0,
        }
    }

    /// When the next operation is due.
    pub fn next(&self) -> Micros {
        self.next
    }

    pub fn advance(&mut self) {
        self.gaps += (self.random.as_mut()).map_or(1.0, |random| Exp1.sample(random));
        self.next = self.origin.saturating_add((self.gaps * self.gap) as Micros);
    }

    /// Goes on from `now`, leaving out what would have been due before.
    pub fn resume(&mut self, now: Micros) {
        self.next = self.next.max(now);
        (self.origin, self.gaps) = (self.next, 0.0);
    }

    /// It applies from the next operation on.
    pub fn set_rate(&mut self, rate: f64) {
        self.resume(self.next);
        self.gap = SECOND as f64 / rate;
    }
}
