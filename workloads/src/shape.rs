//! When a load's operations come, and which keys they go to.

use rand_distr::{Distribution, Zipf};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Workload;

/// As in YCSB.
const ZIPF_EXPONENT: f64 = 0.99;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub arrivals: Arrivals,
    pub key_order: KeyOrder,
    /// How many clients share the operations, each on a thread of its own.
    pub threads: usize,
    /// Whether the values of its reads and writes are recorded.
    pub keeps_history: bool,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            arrivals: Arrivals::Even,
            key_order: KeyOrder::Sequential,
            threads: 1,
            keeps_history: false,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Arrivals {
    Even,
    Poisson,
    /// A closed loop, which has no rate: an operation is due whenever fewer than this are unanswered.
    Closed(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum KeyOrder {
    Sequential,
    Uniform,
    Zipfian,
}

/// Which of a load's keys its `n`th write or read goes to. It is a pure function of `n`, so the
/// value that is read back tells which key it was meant for.
#[derive(Clone)]
pub(crate) enum Draw {
    InTurn { keys: u64 },
    Uniform { keys: u64, seed: u64 },
    Zipfian { ranks: Zipf<f64>, seed: u64 },
}

impl Draw {
    pub fn of_writes(workload: &Workload) -> Self {
        Self::new(workload.shape.key_order, workload.keys, workload.own_seed())
    }

    pub fn of_reads(workload: &Workload) -> Self {
        Self::new(
            workload.shape.key_order,
            workload.keys,
            !workload.own_seed(),
        )
    }

    fn new(order: KeyOrder, keys: Option<u64>, seed: u64) -> Self {
        let seed = SplitMix64::seed_from_u64(seed).next_u64();
        match (order, keys) {
            (KeyOrder::Uniform, Some(keys)) => Self::Uniform { keys, seed },
            (KeyOrder::Zipfian, Some(keys)) => {
                let ranks = Zipf::new(keys as f64, ZIPF_EXPONENT).expect("a load has a key");
                Self::Zipfian { ranks, seed }
            }
            (_, keys) => Self::InTurn {
                keys: keys.unwrap_or(u64::MAX),
            },
        }
    }

    pub fn is_in_turn(&self) -> bool {
        matches!(self, Self::InTurn { .. })
    }

    pub fn place(&self, n: u64) -> u64 {
        let random = |seed: &u64| SplitMix64::seed_from_u64(seed.wrapping_add(n));
        match self {
            Self::InTurn { keys } => n % keys,
            Self::Uniform { keys, seed } => {
                ((u128::from(random(seed).next_u64()) * u128::from(*keys)) >> 64) as u64
            }
            Self::Zipfian { ranks, seed } => ranks.sample(&mut random(seed)) as u64 - 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(order: KeyOrder, seed: u64) -> Vec<f64> {
        let (draw, mut shares) = (Draw::new(order, Some(100), seed), vec![0.0; 100]);
        (0..200_000).for_each(|n| shares[draw.place(n) as usize] += 1.0 / 200_000.0);
        shares
    }

    #[test]
    fn uniform_keys_are_equally_likely() {
        let shares = shares(KeyOrder::Uniform, 1);
        assert!(shares.iter().all(|share| (share - 0.01).abs() < 0.001));
        assert_ne!(shares, self::shares(KeyOrder::Uniform, 2));
    }

    #[test]
    fn zipfian_keys_fall_off_with_their_rank() {
        let weight = |rank: usize| (rank as f64).powf(-0.99);
        let total: f64 = (1..=100).map(weight).sum();
        for (share, rank) in shares(KeyOrder::Zipfian, 1).into_iter().zip(1..) {
            let expected = weight(rank) / total;
            assert!((share / expected - 1.0).abs() < 0.2, "{rank}: {share}");
        }
    }
}
