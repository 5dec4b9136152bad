//! Where to look next for the values at which the verdict changes.
//!
//! Harm does not rise steadily with severity, so it starts with a coarse grid, and then halves each
//! gap whose ends disagree. Sizes matter by their ratio, so it halves on a logarithmic scale.

use faultgauge_plan::Scale;
use faultgauge_reports::Verdict;
use faultgauge_reports::sweep::Setting;

use crate::runner::Shard;

const COARSE_GAPS: u32 = 8;
/// An edge is found when its two values are within this ratio.
const CLOSE: f64 = 1.1 + 1e-9;
/// A range that starts at zero has its second value at this share of its end.
const FIRST_SHARE: f64 = 0.01;
/// An edge next to zero is followed down to this share of the range's end.
const LEAST_SHARE: f64 = 0.000_5;
/// A scenario that fails by chance has edges everywhere.
const MOST_VALUES: usize = 60;

pub struct Search {
    scale: Scale,
    highest: f64,
    /// This shard's part of the coarse grid. It shares its ends with its neighbours.
    pub grid: Vec<Setting>,
}

impl Search {
    pub fn new(scale: Scale, [low, high]: [Setting; 2], shard: Shard) -> Self {
        let (gaps, highest) = (COARSE_GAPS.max(shard.count), high.place);
        let (from, first) = if low.place > 0.0 {
            (low.place, 1)
        } else {
            (highest * FIRST_SHARE, 0)
        };
        let ratio = (highest / from).powf(1.0 / f64::from(gaps - 1 + first));
        let inner = (first..gaps - 1 + first)
            .map(|step| near(scale, from * ratio.powi(step as i32), ratio));
        let inner = Vec::from_iter(inner.filter(|it| low.place < it.place && it.place < highest));
        let mut grid = [vec![low], inner, vec![high]].concat();
        grid.dedup_by(|a, b| a.place == b.place);
        let bound = |number: u32| (grid.len() - 1) * number as usize / shard.count as usize;
        Self {
            scale,
            highest,
            grid: grid[bound(shard.number - 1)..=bound(shard.number)].to_vec(),
        }
    }

    /// The values to try next, given all so far from the lowest up, each with its side of an edge.
    pub fn next(&self, line: &[(&Setting, Option<Verdict>)]) -> Vec<Setting> {
        let gaps = line.windows(2).filter_map(|pair| {
            let middle = self.between(pair[0].0.place, pair[1].0.place)?;
            Some((
                pair[0].1 != pair[1].1,
                middle.place / pair[0].0.place.max(middle.place / 2.0),
                middle,
            ))
        });
        if line.iter().any(|(_, side)| *side != line[0].1) {
            let edges = gaps
                .filter(|(is_edge, ..)| *is_edge)
                .map(|(.., middle)| middle);
            return edges.take(MOST_VALUES.saturating_sub(line.len())).collect();
        }
        // With one verdict everywhere, a narrow band may hide in a gap. Without any, nothing can be found.
        let may_probe = line[0].1.is_some() && line.len() < 2 * self.grid.len() - 1;
        let widest = gaps.filter(|(_, _, middle)| {
            middle.place > self.highest * FIRST_SHARE || line[0].0.place > 0.0
        });
        let widest = widest
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .filter(|_| may_probe);
        Vec::from_iter(widest.map(|(.., middle)| middle))
    }

    /// `None` if they are close enough, or if no value can be spelled between them.
    fn between(&self, low: f64, high: f64) -> Option<Setting> {
        let from = if low > 0.0 { low } else { high / 16.0 };
        let middle = near(self.scale, (from * high).sqrt(), high / from);
        let is_wide = high > CLOSE * low && (low > 0.0 || high > self.highest * LEAST_SHARE);
        (is_wide && low < middle.place && middle.place < high).then_some(middle)
    }
}

/// The roundest value that is near to this one, for a gap whose ends have this ratio.
fn near(scale: Scale, size: f64, ratio: f64) -> Setting {
    let is_near = |(place, _): &(f64, String)| (place / size).ln().abs() <= ratio.ln() / 20.0;
    let roundest = (1..3)
        .map(|digits| scale.rounded(size, digits))
        .find(is_near);
    let (place, text) = roundest.unwrap_or_else(|| scale.rounded(size, 3));
    Setting { text, place }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn search(ends: [&str; 2], shard: &str) -> Search {
        let (scale, sizes) = Scale::of(&ends).unwrap();
        let ends = [0, 1].map(|end| Setting {
            text: ends[end].to_owned(),
            place: sizes[end],
        });
        Search::new(scale, ends, shard.parse().unwrap())
    }

    /// Each value that it tries, from the lowest up.
    fn tried(search: &Search, side: impl Fn(f64) -> Option<Verdict>) -> Vec<Setting> {
        let mut all = search.grid.clone();
        loop {
            all.sort_by(|a, b| a.place.total_cmp(&b.place));
            let next = search.next(&Vec::from_iter(all.iter().map(|it| (it, side(it.place)))));
            if next.is_empty() {
                return all;
            }
            all.extend(next);
        }
    }

    fn failing(fails: bool) -> Option<Verdict> {
        Some(if fails { Verdict::Fail } else { Verdict::Pass })
    }

    fn texts(settings: &[Setting]) -> Vec<&str> {
        settings.iter().map(|it| it.text.as_str()).collect()
    }

    #[test]
    fn both_edges_of_a_band_are_found_to_a_tenth_in_25_runs() {
        let mut random = fastrand::Rng::with_seed(1);
        let ranges = [
            (["10ms", "2s"], 1.5),
            (["0", "2s"], 1.5),
            (["1ms", "10s"], 2.0),
            (["100ms", "1s"], 1.2),
            (["20/s", "50000/s"], 1.8),
        ];
        for (ends, narrowest) in ranges {
            let search = search(ends, "1/1");
            let (from, to) = (search.grid[1].place, search.highest);
            for _ in 0..2000 {
                let width = narrowest * 2f64.powf(random.f64());
                let low = from * (to / from / width).powf(random.f64() * 0.99);
                let all = tried(&search, |size| failing((low..low * width).contains(&size)));
                assert!(all.len() <= 25, "{ends:?}, from {low}: {:?}", texts(&all));
                for edge in [low, low * width] {
                    let above = all.partition_point(|it| it.place < edge);
                    assert!(
                        all[above].place <= CLOSE * all[above - 1].place,
                        "{edge} in {:?}",
                        texts(&all)
                    );
                }
            }
        }
    }

    #[test]
    fn a_count_stays_whole_and_ends_at_neighbours() {
        let all = tried(&search(["0", "12"], "1/1"), |size| failing(size >= 8.0));
        assert!(
            texts(&all).windows(2).any(|pair| pair == ["7", "8"]),
            "{all:?}"
        );
        assert_eq!(
            texts(&tried(&search(["1", "3"], "1/1"), |_| failing(false))),
            ["1", "2", "3"]
        );
    }

    #[test]
    fn it_ends_whatever_the_verdicts_are() {
        let search = search(["0s", "1min"], "1/1");
        assert_eq!(tried(&search, |_| None).len(), 9);
        assert_eq!(tried(&search, |_| failing(false)).len(), 17);
        assert!(tried(&search, |size| failing(size > 0.0)).len() <= 13);
        let by_chance = |size: f64| {
            [None, failing(true), failing(false)]
                [fastrand::Rng::with_seed(size.to_bits()).usize(..3)]
        };
        assert!(tried(&search, by_chance).len() <= MOST_VALUES);
    }

    #[test]
    fn shards_share_the_ends_of_their_stretches() {
        let [whole, first, second] =
            ["1/1", "1/2", "2/2"].map(|shard| search(["25ms", "6400ms"], shard).grid);
        assert_eq!(
            texts(&whole),
            [
                "25ms", "50ms", "100ms", "200ms", "400ms", "800ms", "1600ms", "3200ms", "6400ms"
            ]
        );
        assert_eq!((&first[..], &second[..]), (&whole[..5], &whole[4..]));
    }
}
