//! The order of a sweep's runs, in which a machine that drifts does not look like an effect.

use faultgauge_reports::sweep::{Point, Setting};

use crate::runner::Shard;

const SHUFFLES: usize = 200;

/// Every combination of these values, in an order that follows none of the keys.
pub fn grid(keys: &[Vec<Setting>]) -> Vec<Vec<Setting>> {
    let places = keys
        .iter()
        .fold(vec![Vec::new()], |points: Vec<Vec<usize>>, values| {
            let longer = points.iter().flat_map(|point| {
                (0..values.len()).map(move |place| [&point[..], &[place]].concat())
            });
            longer.collect()
        });
    // The largest covariance of a key with time.
    let drift = |order: &Vec<Vec<usize>>| {
        let time = |turn: usize| 2 * turn as i64 + 1 - order.len() as i64;
        let of = |key: usize| {
            order
                .iter()
                .enumerate()
                .map(|(turn, it)| time(turn) * it[key] as i64)
                .sum::<i64>()
                .abs()
        };
        (0..keys.len()).map(of).max()
    };
    // Every shard has to find the same order.
    let mut random = fastrand::Rng::with_seed(0);
    let orders = (0..SHUFFLES).map(|_| {
        let mut order = places.clone();
        random.shuffle(&mut order);
        order
    });
    let best = orders.min_by_key(drift).unwrap_or_default().into_iter();
    best.map(|point| {
        keys.iter()
            .zip(point)
            .map(|(values, place)| values[place].clone())
            .collect()
    })
    .collect()
}

/// This shard's runs of the point at this place. Where it can, a shard takes whole rounds, so that
/// a slower machine slows all points alike.
pub fn rounds(place: usize, repeats: u32, shard: Shard) -> Vec<u32> {
    let first = if repeats >= shard.count {
        0
    } else {
        place as u32 * repeats
    };
    (0..repeats)
        .filter(|round| (first + round) % shard.count + 1 == shard.number)
        .collect()
}

/// The point whose turn it is. Each has a run before any has another, and every other round goes backwards.
pub fn turn(points: &[Point], needs_run: impl Fn(&Point) -> bool) -> Option<usize> {
    let open = (0..points.len()).filter(|place| needs_run(&points[*place]));
    open.min_by_key(|&place| {
        let round = points[place].runs.len();
        (
            round,
            if round.is_multiple_of(2) {
                place
            } else {
                points.len() - place
            },
        )
    })
}

#[cfg(test)]
mod tests {
    use faultgauge_reports::sweep::Results;

    use super::*;

    fn values(count: u32) -> Vec<Setting> {
        let setting = |place: u32| Setting {
            text: place.to_string(),
            place: place.into(),
        };
        (0..count).map(setting).collect()
    }

    /// For each value of each key, the mean turn of its runs.
    fn mean_turns(sizes: &[u32], repeats: usize) -> Vec<Vec<f64>> {
        let points = grid(&Vec::from_iter(sizes.iter().copied().map(values))).into_iter();
        let mut results = Results::default();
        results.points.extend(points.map(|values| Point {
            values,
            ..Point::default()
        }));
        let mut order = Vec::new();
        while let Some(place) = turn(&results.points, |it| it.runs.len() < repeats) {
            order.push(results.points[place].values.clone());
            results.record(place, String::new(), 0.0, Err(String::new()));
        }
        assert_eq!(
            order.len(),
            sizes.iter().product::<u32>() as usize * repeats
        );
        let mean = |key: usize, value: u32| {
            let turns = Vec::from_iter(
                (0..order.len()).filter(|turn| order[*turn][key].place == f64::from(value)),
            );
            turns.iter().sum::<usize>() as f64 / turns.len() as f64
        };
        (0..sizes.len())
            .map(|key| (0..sizes[key]).map(|value| mean(key, value)).collect())
            .collect()
    }

    #[test]
    fn no_value_is_run_earlier_than_another() {
        assert_eq!(mean_turns(&[3, 2], 2), [vec![5.5; 3], vec![5.5; 2]]);
        let once = mean_turns(&[4, 2], 1);
        assert!((once[1][0] - once[1][1]).abs() <= 0.5, "{once:?}");
        let once = &mean_turns(&[3], 1)[0];
        assert!(
            !once.is_sorted() && !once.iter().rev().is_sorted(),
            "{once:?}"
        );
    }

    #[test]
    fn each_run_belongs_to_one_shard() {
        let dealt = |repeats| {
            ["1/3", "2/3", "3/3"]
                .map(|shard| [0, 1].map(|place| rounds(place, repeats, shard.parse().unwrap())))
        };
        assert_eq!(
            dealt(4),
            [
                [vec![0, 3], vec![0, 3]],
                [vec![1], vec![1]],
                [vec![2], vec![2]]
            ]
        );
        assert_eq!(
            dealt(2),
            [[vec![0], vec![1]], [vec![1], vec![]], [vec![], vec![0]]]
        );
    }
}
