//! A sign test that keeps its error rate although it is asked again after each pair.
//!
//! If a pair is as likely to lie above a value as below it, the number of pairs above is a fair
//! random walk. The test spends its error rate along that walk, as Lan and DeMets do, and works the
//! chances out exactly. It assumes nothing about the shape of the noise.

/// By this many pairs, half of the error rate is spent. Gates are short, so it is spent early.
const HALF_SPENT_AT: f64 = 8.0;

pub struct SignTest {
    /// After each pair: it is significant if fewer pairs than this go against it.
    limits: Vec<usize>,
}

impl SignTest {
    /// For up to so many pairs. It errs in at most the share `alpha` of all such sequences.
    pub fn new(alpha: f64, pairs: usize) -> Self {
        // For each number of contrary pairs, the chance of getting there without having stopped.
        let (mut chances, mut spent, mut limit) = (vec![1.0], 0.0, 0);
        let limits = (1..=pairs).map(|pairs| {
            chances.push(0.0);
            for contrary in (1..=pairs).rev() {
                chances[contrary] = (chances[contrary] + chances[contrary - 1]) / 2.0;
            }
            chances[0] /= 2.0;
            let allowed = alpha * pairs as f64 / (pairs as f64 + HALF_SPENT_AT);
            while spent + chances[limit] <= allowed {
                spent += std::mem::take(&mut chances[limit]);
                limit += 1;
            }
            limit
        });
        Self {
            limits: limits.collect(),
        }
    }

    /// The fewest with which anything is significant.
    pub fn pairs_needed(alpha: f64) -> usize {
        let limits = Self::new(alpha, 64).limits;
        1 + limits.iter().take_while(|limit| **limit == 0).count()
    }

    /// The least value that the median of these is shown not to exceed. It is infinite while they
    /// are too few.
    pub fn upper_bound(&self, values: &[f64]) -> f64 {
        let (mut falling, mut bound) = (Vec::new(), f64::INFINITY);
        for (&value, &limit) in values.iter().zip(&self.limits) {
            falling.insert(falling.partition_point(|other| *other > value), value);
            if limit > 0 {
                bound = bound.min(falling[limit - 1]);
            }
        }
        bound
    }

    pub fn lower_bound(&self, values: &[f64]) -> f64 {
        -self.upper_bound(&Vec::from_iter(values.iter().map(|value| -value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_all_sequences_of_fair_signs_at_most_alpha_are_significant() {
        const PAIRS: usize = 16;
        for alpha in [0.05, 0.01] {
            let test = SignTest::new(alpha, PAIRS);
            let signs =
                |bits: u32| Vec::from_iter((0..PAIRS).map(|pair| f64::from(bits >> pair & 1)));
            let errors = (0..1 << PAIRS).filter(|bits| test.upper_bound(&signs(*bits)) < 0.5);
            let rate = errors.count() as f64 / f64::from(1 << PAIRS);
            assert!(alpha / 3.0 < rate && rate <= alpha, "{rate}");
        }
    }

    #[test]
    fn a_contrary_pair_takes_further_ones_to_outweigh() {
        assert_eq!([0.05, 0.05 / 6.0].map(SignTest::pairs_needed), [6, 8]);
        let (test, values) = (
            SignTest::new(0.05, 10),
            [9.0, 1.0, 2.0, 3.0, 1.0, 2.0, 1.0, 1.0, 0.0, 1.0],
        );
        assert_eq!(
            [5, 6, 9, 10].map(|pairs| test.upper_bound(&values[..pairs])),
            [f64::INFINITY, 9.0, 9.0, 3.0]
        );
        assert_eq!(test.lower_bound(&values), 1.0);
    }
}
