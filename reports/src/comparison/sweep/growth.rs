//! How a measure changes with a numeric key, in the simplest terms that fit all of its medians.

use std::collections::BTreeMap;

use faultgauge_record::Unit;
use serde::Serialize;

use super::{Measure, Setting, Spread};
use crate::comparison::compare::ranks::median;
use crate::comparison::metric::Value;
use crate::words::quantity;

/// Medians that differ by no more than this share are the same.
const FLAT: f64 = 0.1;
/// A curve fits if it misses no median by more than this share of it.
const FIT: f64 = 0.15;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Growth {
    pub measure: String,
    pub key: String,
    /// The values of the other keys.
    pub at: BTreeMap<String, String>,
    #[serde(flatten)]
    pub shape: Shape,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case", tag = "shape")]
pub enum Shape {
    Constant,
    /// In base units, for each base unit of the key.
    Linear {
        slope: f64,
    },
    Power {
        exponent: f64,
    },
    Rising,
    Falling,
    Irregular,
}

/// One measure along one line of at least two points.
pub(super) struct Series<'a> {
    pub measure: &'a Measure,
    pub points: Vec<(&'a Setting, &'a Spread)>,
}

impl Series<'_> {
    fn medians(&self) -> impl Iterator<Item = f64> + Clone {
        self.points.iter().map(|(_, spread)| spread.median.0)
    }

    fn extremes(&self) -> (f64, f64) {
        let medians = self.medians();
        (
            medians.clone().fold(f64::INFINITY, f64::min),
            medians.fold(f64::NEG_INFINITY, f64::max),
        )
    }

    /// The largest difference between medians that means nothing.
    fn noise(&self) -> f64 {
        let ranges = self.points.iter().map(|(_, it)| it.high.0 - it.low.0);
        let noise = ranges
            .filter(|range| range.is_finite())
            .fold(self.measure.noise, f64::max);
        noise.max(FLAT * self.extremes().0.abs())
    }

    pub fn shape(&self) -> Shape {
        let ((low, high), noise) = (self.extremes(), self.noise());
        if low == high || high - low <= noise {
            return Shape::Constant;
        }
        if let Some(slope) = self.fit(|it| it, |it| it) {
            return Shape::Linear { slope };
        }
        if let Some(exponent) = self.fit(f64::ln, f64::exp) {
            return Shape::Power { exponent };
        }
        let never_turns = |sign: f64| {
            let mut peak = f64::NEG_INFINITY;
            self.medians().all(|it| {
                peak = peak.max(sign * it);
                sign * it >= peak - noise.max(FLAT * it.abs())
            })
        };
        match (never_turns(1.0), never_turns(-1.0)) {
            (true, _) => Shape::Rising,
            (_, true) => Shape::Falling,
            _ => Shape::Irregular,
        }
    }

    /// The slope of a straight line through the medians on this scale, if one fits. It is that of
    /// Theil and Sen, since least squares would heed only the largest values.
    fn fit(&self, scale: fn(f64) -> f64, back: fn(f64) -> f64) -> Option<f64> {
        let points = Vec::from_iter(
            self.points
                .iter()
                .map(|(x, y)| (scale(x.place), scale(y.median.0))),
        );
        if !points.iter().all(|(x, y)| x.is_finite() && y.is_finite()) {
            return None;
        }
        let slopes = points.iter().enumerate().flat_map(|(place, (x, y))| {
            points[..place]
                .iter()
                .map(move |earlier| (y - earlier.1) / (x - earlier.0))
        });
        let slope = median(&Vec::from_iter(slopes))?;
        let start = median(&Vec::from_iter(points.iter().map(|(x, y)| y - slope * x)))?;
        let (low, high) = self.extremes();
        let is_near = |((x, _), (_, seen)): (&(f64, f64), &(&Setting, &Spread))| {
            let share =
                (FIT * seen.median.0.abs()).clamp((high - low) / 100.0, (high - low) / 10.0);
            let allowed = share.max((seen.high.0 - seen.low.0) / 2.0);
            (back(start + slope * x) - seen.median.0).abs() <= allowed
        };
        (slope != 0.0 && points.iter().zip(&self.points).all(is_near)).then_some(slope)
    }

    /// `step` is the amount of the key that a slope is stated by, with its name.
    pub fn text(&self, (step, each): &(f64, String)) -> String {
        let spelled = |value: Value| value.text(self.measure.unit);
        let (first, last) = (self.points[0], self.points[self.points.len() - 1]);
        let ends = format!(
            "from {} to {}",
            spelled(first.1.median),
            spelled(last.1.median)
        );
        match self.shape() {
            Shape::Constant => {
                let level = Value::median(self.medians().map(Value)).unwrap_or(first.1.median);
                let about = if self.extremes().0 == self.extremes().1 {
                    ""
                } else {
                    "about "
                };
                format!("stays at {about}{}", spelled(level))
            }
            Shape::Linear { slope } => {
                let way = if slope > 0.0 { "more" } else { "less" };
                format!(
                    "{} {way} for each {each}, {ends}",
                    roughly(slope.abs() * step, self.measure.unit)
                )
            }
            Shape::Power { exponent } => {
                format!(
                    "{} times as much for each doubling, {ends}",
                    roughly(exponent.exp2(), Unit::Count)
                )
            }
            shape @ (Shape::Rising | Shape::Falling) => {
                let jump = |pair: &&[(&Setting, &Spread)]| {
                    (pair[1].1.median.0 - pair[0].1.median.0).abs().max(0.0)
                };
                let steepest = self
                    .points
                    .windows(2)
                    .max_by(|a, b| jump(a).total_cmp(&jump(b)));
                let [(from, _), (to, _)] = steepest
                    .and_then(|it| it.try_into().ok())
                    .unwrap_or([first, last]);
                let way = if shape == Shape::Rising {
                    "rises"
                } else {
                    "falls"
                };
                format!(
                    "{way} {ends}, most of all between {} and {}",
                    from.text, to.text
                )
            }
            Shape::Irregular => {
                let (low, high) = self.extremes();
                let at = |level: f64| {
                    let (setting, spread) = self
                        .points
                        .iter()
                        .find(|it| it.1.median.0 == level)
                        .unwrap_or(&first);
                    format!("{} at {}", spelled(spread.median), setting.text)
                };
                format!(
                    "has no steady trend: its least is {}, and its most {}",
                    at(low),
                    at(high)
                )
            }
        }
    }
}

/// Two digits, which is all that a few runs can tell.
fn roughly(value: f64, unit: Unit) -> String {
    let rounded = format!("{value:.1e}").parse().unwrap_or(value);
    match unit {
        Unit::Count if (1.0..10.0).contains(&rounded) => format!("{rounded:.1}"),
        Unit::Bytes => quantity(value, unit),
        _ => quantity(rounded, unit),
    }
}
