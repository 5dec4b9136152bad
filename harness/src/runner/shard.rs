//! `--shard I/N`: which machine does which part of the work.

use std::cmp::Reverse;
use std::str::FromStr;

pub const MOST_SHARDS: u32 = 1000;

#[derive(Debug, Clone, Copy)]
pub struct Shard {
    /// From 1.
    pub number: u32,
    pub count: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("write I/N, such as 2/3, with I from 1 to N and N at most {MOST_SHARDS}")]
pub struct ShardError;

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let parts = text.split_once('/');
        match parts.and_then(|(i, n)| Some((i.parse().ok()?, n.parse().ok()?))) {
            Some((number, count)) if 1 <= number && number <= count && count <= MOST_SHARDS => {
                Ok(Self { number, count })
            }
            _ => Err(ShardError),
        }
    }
}

/// The shard of each part, given its number of runs: the largest go first, each to the shard
/// that has the least so far. It depends on nothing that differs between machines.
pub fn deal(runs: &[usize], count: u32) -> Vec<u32> {
    let mut order = Vec::from_iter(0..runs.len());
    order.sort_by_key(|&part| Reverse(runs[part]));
    let mut loads = vec![0; count as usize];
    let mut shards = vec![0; runs.len()];
    for part in order {
        let lightest = (1..).zip(&mut loads).min_by_key(|(_, load)| **load);
        let (number, load) = lightest.expect("there is a shard");
        *load += runs[part];
        shards[part] = number;
    }
    shards
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_get_equal_numbers_of_runs() {
        assert_eq!(deal(&[1, 1, 1, 1], 3), [1, 2, 3, 1]);
        assert_eq!(deal(&[1, 1, 3, 1], 2), [2, 2, 1, 2]);
    }
}
