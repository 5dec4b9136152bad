//! Draws one chart as SVG, on the time axis that all of a report's charts share.

use std::error::Error;

use faultgauge_record::{Micros, clipped, plain, seconds};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::blocks::{Figure, Key};
use crate::analysis::bins::Point;
use crate::analysis::timeline::Span;
use crate::words::{number, time};

// The palette of Okabe and Ito, which stays distinct in the common kinds of colour blindness.
pub const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
pub const VERMILION: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
pub const GREEN: RGBColor = RGBColor(0x00, 0x9e, 0x73);
pub const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
pub const PURPLE: RGBColor = RGBColor(0xcc, 0x79, 0xa7);
pub const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);
pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub const SOFT: RGBColor = RGBColor(0x5b, 0x66, 0x72);
pub const RULE: RGBColor = RGBColor(0xe4, 0xe8, 0xec);

const SIZE: (u32, u32) = (1000, 190);
pub const FONT: (&str, u32) = ("sans-serif", 15);
/// A generous width of one character of [`FONT`].
pub const CHARACTER_PIXELS: i32 = 7;
/// The width that marks a line to be dashed by the browser. plotters would write an element for each dash.
const DASHED: u32 = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// Stacked on the areas before it.
    Area,
    Line,
    Dashed,
}

pub struct Series {
    pub name: String,
    pub colour: RGBColor,
    pub style: Style,
    pub points: Vec<Point>,
}

#[derive(Default)]
pub struct Chart {
    pub title: String,
    pub unit: String,
    /// The values are seconds, and the scale is logarithmic.
    pub is_latency: bool,
    pub series: Vec<Series>,
    pub notes: Vec<String>,
}

/// Times count from the end of set-up.
pub struct TimeAxis {
    pub end: Micros,
    /// Named, in the order of their starts.
    pub faults: Vec<(String, Span)>,
}

type Canvas<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn = Result<(), Box<dyn Error>>;

impl Chart {
    pub fn figure(mut self, axis: &TimeAxis) -> Figure {
        let points = || self.series.iter().flat_map(|series| &series.points);
        if points().any(|point| point.partial && point.value.is_some()) {
            let note = "A line is pale where some node could not be read: it may be higher there.";
            self.notes.push(note.to_owned());
        }
        let legend = self.series.iter().map(|series| {
            let style = match series.style {
                Style::Area => "area",
                Style::Line => "line",
                Style::Dashed => "dashed",
            };
            Key::new(series.name.clone(), series.colour, style)
        });
        let draw = |svg: &mut String| self.draw(axis, svg);
        let mut figure = Figure::drawn(self.title.clone(), legend.collect(), draw);
        let dashes = r#"stroke-width="2" stroke-dasharray="4 4""#;
        figure.svg = figure
            .svg
            .replace(&format!(r#"stroke-width="{DASHED}""#), dashes);
        figure.notes.extend(self.notes);
        figure
    }

    /// The series with the heights at which they are drawn.
    fn placed(&self) -> Vec<(&Series, Vec<Point>)> {
        let mut stack: Vec<f64> = Vec::new();
        let placed = self.series.iter().map(|series| {
            let mut points = series.points.clone();
            stack.resize(stack.len().max(points.len()), 0.0);
            for (point, below) in points.iter_mut().zip(&mut stack) {
                // Far beyond any real value, and an axis that long would overflow.
                point.value = point.value.filter(|value| value.abs() < 1e30);
                if series.style == Style::Area {
                    *below += point.value.unwrap_or(0.0);
                    point.value = Some(*below);
                } else if self.is_latency {
                    point.value = point.value.map(|value| value.max(1e-5).log10());
                }
            }
            (series, points)
        });
        placed.collect()
    }

    fn draw(&self, axis: &TimeAxis, svg: &mut String) -> Drawn {
        let placed = self.placed();
        let values = || {
            placed
                .iter()
                .flat_map(|(_, points)| points)
                .filter_map(|p| p.value)
        };
        let lowest = values().reduce(f64::min).unwrap_or(0.0);
        let highest = values().reduce(f64::max).unwrap_or(0.0);
        let (low, high, labels) = if self.is_latency {
            let (low, high) = (lowest.floor(), highest.floor() + 1.0);
            (low, high, (high - low) as usize + 1)
        } else {
            let high = if highest > 1e-9 { highest * 1.1 } else { 1.0 };
            (lowest.min(0.0), high, 5)
        };
        let root = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut canvas = ChartBuilder::on(&root)
            .margin_top(20)
            .margin_right(14)
            .x_label_area_size(36)
            .y_label_area_size(76)
            .build_cartesian_2d(0.0..seconds(axis.end.max(1)), low..high)?;
        let label = |value: &f64| match self.is_latency {
            true => time(10f64.powf(*value)),
            false => number(*value),
        };
        canvas
            .configure_mesh()
            .disable_x_mesh()
            .max_light_lines(0)
            .bold_line_style(RULE)
            .axis_style(SOFT)
            .label_style(FONT.into_font().color(&SOFT))
            .x_labels(16)
            .x_label_formatter(&|value| number(*value))
            .x_desc("seconds since set-up")
            .y_labels(labels)
            .y_label_formatter(&label)
            .y_desc(plain(&self.unit))
            .draw()?;
        // Each area reaches down to the axis, so the tallest goes first.
        for (series, points) in placed.iter().rev().filter(|(s, _)| s.style == Style::Area) {
            draw_area(&mut canvas, series, points)?;
        }
        let mut free_from = 0;
        for (name, span) in &axis.faults {
            let (from, to) = (seconds(span.from), seconds(span.to));
            let shade = Rectangle::new([(from, low), (to, high)], INK.mix(0.08).filled());
            let edge = PathElement::new([(from, low), (from, high)], SOFT.mix(0.7));
            canvas.draw_series([shade])?;
            canvas.draw_series([edge])?;
            let name = clipped(&plain(name), 24);
            let width = name.chars().count() as i32 * CHARACTER_PIXELS;
            let x = canvas.backend_coord(&(from, high)).0;
            let x = x.min(SIZE.0 as i32 - width);
            // A name may step aside for its neighbour, but not so far that it points elsewhere.
            if !name.is_empty() && free_from <= canvas.backend_coord(&(to, high)).0.max(x) {
                let x = x.max(free_from);
                root.draw(&Text::new(name, (x, 5), FONT.into_font().color(&INK)))?;
                free_from = x + width + CHARACTER_PIXELS;
            }
        }
        for (series, points) in placed.iter().rev().filter(|(s, _)| s.style != Style::Area) {
            draw_line(&mut canvas, series, points)?;
        }
        Ok(root.present()?)
    }
}

/// The corners of a line that is level within each bin.
fn steps(points: &[Point]) -> Vec<(f64, f64)> {
    let levels = points.chunk_by(|a, b| a.value == b.value);
    let corners = levels.filter_map(|level| {
        let (first, last) = (level.first()?, level.last()?);
        Some([first.span.from, last.span.to].map(|time| Some((seconds(time), first.value?))))
    });
    corners.flatten().flatten().collect()
}

fn draw_area(canvas: &mut Canvas, series: &Series, points: &[Point]) -> Drawn {
    let mut outline = steps(points);
    if let (Some(&(from, _)), Some(&(to, _))) = (outline.first(), outline.last()) {
        outline.extend([(to, 0.0), (from, 0.0)]);
        canvas.draw_series([Polygon::new(outline, series.colour.filled())])?;
    }
    Ok(())
}

fn draw_line(canvas: &mut Canvas, series: &Series, points: &[Point]) -> Drawn {
    let is_alike =
        |a: &Point, b: &Point| a.value.is_some() == b.value.is_some() && a.partial == b.partial;
    for stretch in points.chunk_by(is_alike) {
        let strength = if stretch[0].partial { 0.35 } else { 1.0 };
        let width = if series.style == Style::Dashed {
            DASHED
        } else {
            2
        };
        let (corners, stroke) = (
            steps(stretch),
            series.colour.mix(strength).stroke_width(width),
        );
        if !corners.is_empty() {
            canvas.draw_series([PathElement::new(corners, stroke)])?;
        }
    }
    Ok(())
}
