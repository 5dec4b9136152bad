//! Where a cluster's limit lies, from rates that were tried around it with mixed results.

/// For what a few rungs cannot show: rare luck, and a drift too slow to keep the ladder going.
const MARGIN: f64 = 1.05;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Edge {
    /// The highest rate that is confirmed, or 0.
    pub sustained: f64,
    /// It spans the rates with mixed results, and a margin on each side.
    pub interval: [f64; 2],
}

impl Edge {
    /// Of rates, each with whether it held. A rung speaks for all lower rates if it held, and
    /// against all higher ones if it broke. A rate is confirmed by a majority of at least two rungs.
    pub fn of(tried: &[(f64, bool)]) -> Self {
        let rates = |held: bool| tried.iter().filter(move |it| it.1 == held).map(|it| it.0);
        let is_confirmed = |rate: &f64| {
            let against = rates(false).filter(|it| it <= rate).count();
            rates(true).filter(|it| it >= rate).count() > against.max(1)
        };
        let sustained = rates(true).filter(is_confirmed).fold(0.0, f64::max);
        let next = rates(false).filter(|it| *it > sustained).reduce(f64::min);
        Self {
            sustained,
            interval: [
                rates(false).fold(sustained, f64::min) / MARGIN,
                rates(true).chain(next).fold(sustained, f64::max) * MARGIN,
            ],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edge(held: &[u8], broke: &[u8]) -> (f64, [f64; 2]) {
        let [held, broke] = [(held, true), (broke, false)]
            .map(|(rates, held)| Vec::from_iter(rates.iter().map(|it| (f64::from(*it), held))));
        let edge = Edge::of(&[held, broke].concat());
        let [low, high] = edge.interval;
        (
            edge.sustained,
            [low * MARGIN, high / MARGIN].map(f64::round),
        )
    }

    #[test]
    fn luck_either_way_widens_the_interval_and_leaves_the_result() {
        assert_eq!(edge(&[5, 5, 5], &[6, 6, 6]), (5.0, [5.0, 6.0]));
        assert_eq!(edge(&[5, 5, 5, 7], &[6, 6, 8]), (5.0, [5.0, 7.0]));
        assert_eq!(edge(&[3, 5, 5, 5], &[4, 6, 6]), (5.0, [4.0, 6.0]));
        assert_eq!(edge(&[4, 4, 5, 5], &[5, 5, 6]), (4.0, [4.0, 5.0]));
        assert_eq!(edge(&[5], &[5, 5, 6]), (0.0, [0.0, 5.0]));
    }
}
