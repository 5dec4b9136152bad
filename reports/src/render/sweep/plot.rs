//! Draws one measure against the values of one key, with a line for each choice of the others.

use std::error::Error;

use faultgauge_record::{clipped, plain};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::analysis::Verdict;
use crate::comparison::metric::Value;
use crate::comparison::sweep::{Measure, Point, Report};
use crate::render::html::blocks::{Figure, Key};
use crate::render::html::plot::{
    BLUE, CHARACTER_PIXELS, FONT, GREEN, INK, ORANGE, PURPLE, RULE, SKY, SOFT, VERMILION,
};
use crate::words::{quantity, sentence};

const SIZE: (u32, u32) = (1000, 220);
const COLOURS: [RGBColor; 6] = [BLUE, ORANGE, GREEN, PURPLE, SKY, INK];
/// Values whose largest is so many times their least get a logarithmic axis.
const WIDE: f64 = 20.0;
/// Where "never" is drawn, as a multiple of the highest number.
const NEVER_AT: f64 = 1.2;

pub fn figure(report: &Report, name: &str, measure: &Measure) -> Figure {
    let (across, keys) = (report.across(), &report.results.keys);
    let lines = Vec::from_iter(
        report
            .results
            .lines(across)
            .into_iter()
            .zip(COLOURS.into_iter().cycle()),
    );
    let legend = lines
        .iter()
        .filter(|_| keys.len() > 1)
        .map(|(line, colour)| {
            let others = keys
                .iter()
                .zip(&line[0].values)
                .filter(|(it, _)| it.key != keys[across].key);
            let name = Vec::from_iter(
                others.map(|(it, value)| format!("{}={}", report.short(&it.key), value.text)),
            )
            .join(", ");
            Key::new(name, *colour, "line")
        });
    let chart = Chart {
        report,
        name,
        measure,
        lines: &lines,
    };
    let mut figure = Figure::drawn(measure.title.clone(), legend.collect(), |svg| {
        chart.draw(svg)
    });
    figure
        .notes
        .extend(report.growth_of(name).map(|(_, text)| sentence(&text)));
    figure
}

struct Chart<'a> {
    report: &'a Report,
    name: &'a str,
    measure: &'a Measure,
    lines: &'a [(Vec<&'a Point>, RGBColor)],
}

impl Chart<'_> {
    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn Error>> {
        let (report, across) = (self.report, self.report.across());
        let mut settings =
            Vec::from_iter(report.points.iter().map(|row| &row.point.values[across]));
        settings.sort_by(|a, b| a.place.total_cmp(&b.place));
        settings.dedup();
        let (first, last) = settings
            .first()
            .zip(settings.last())
            .ok_or("no run has ended")?;
        let is_logarithmic = first.place > 0.0 && last.place >= WIDE * first.place;
        let x = |place: f64| if is_logarithmic { place.ln() } else { place };
        let margin = Some(x(last.place) - x(first.place))
            .filter(|it| *it > 0.0)
            .unwrap_or(1.0)
            * 0.04;

        let spreads = report
            .points
            .iter()
            .filter_map(|row| row.spread.get(self.name));
        let values = Vec::from_iter(spreads.flat_map(|it| it.each.clone()));
        // Far beyond any real value, and an axis that long would overflow.
        let numbers = || values.iter().map(|it| it.0).filter(|it| it.abs() < 1e30);
        // The axis starts at zero, so that a small change looks small.
        let highest = Some(numbers().fold(0.0, f64::max))
            .filter(|it| *it > 1e-9)
            .unwrap_or(1.0);
        let has_never = values.contains(&Value::NEVER);
        let top = highest * if has_never { NEVER_AT + 0.1 } else { 1.1 };
        let y = |value: Value| value.0.min(highest * NEVER_AT);

        let root = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut canvas = ChartBuilder::on(&root)
            .margin_top(10)
            .margin_right(30)
            .x_label_area_size(46)
            .y_label_area_size(84)
            .build_cartesian_2d(
                x(first.place) - margin..x(last.place) + margin,
                numbers().fold(0.0, f64::min)..top,
            )?;
        let (font, key) = (
            FONT.into_font().color(&SOFT),
            plain(&report.results.keys[across].key),
        );
        canvas
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RULE)
            .axis_style(SOFT)
            .label_style(font.clone())
            .x_labels(0)
            .x_desc(if is_logarithmic {
                format!("{key}, on a logarithmic scale")
            } else {
                key
            })
            .y_labels(5)
            .y_label_formatter(&|&value| match value > highest * 1.1 {
                true => String::new(),
                false => quantity(value, self.measure.unit),
            })
            .draw()?;
        if has_never {
            let (left, level) =
                canvas.backend_coord(&(x(first.place) - margin, highest * NEVER_AT));
            root.draw(&Text::new(
                "never",
                (left - 10, level),
                font.pos(Pos::new(HPos::Right, VPos::Center)),
            ))?;
        }
        let mut free_from = 0;
        for setting in &settings {
            let label = clipped(&plain(&setting.text), 24);
            let half = label.chars().count() as i32 * CHARACTER_PIXELS / 2 + 6;
            let (middle, bottom) =
                canvas.backend_coord(&(x(setting.place), canvas.y_range().start));
            root.draw(&PathElement::new(
                [(middle, bottom), (middle, bottom + 5)],
                SOFT,
            ))?;
            let middle = middle.min(SIZE.0 as i32 - half);
            if middle - half >= free_from {
                root.draw(&Text::new(
                    label,
                    (middle, bottom + 9),
                    font.pos(Pos::new(HPos::Center, VPos::Top)),
                ))?;
                free_from = middle + half;
            }
        }
        for (line, colour) in self.lines {
            let mut medians = Vec::new();
            for row in line.iter().filter_map(|point| report.row(point)) {
                let Some(spread) = row.spread.get(self.name) else {
                    continue;
                };
                let at = |value: Value| (x(row.point.values[across].place), y(value));
                canvas.draw_series([PathElement::new(
                    [at(spread.low), at(spread.high)],
                    colour.mix(0.5),
                )])?;
                canvas.draw_series(
                    spread
                        .each
                        .iter()
                        .map(|it| Circle::new(at(*it), 3, colour.mix(0.7).filled())),
                )?;
                let has_failed = row.point.side() == Some(Verdict::Fail);
                canvas.draw_series(
                    has_failed.then(|| Cross::new(at(spread.median), 6, VERMILION.stroke_width(2))),
                )?;
                medians.push(at(spread.median));
            }
            canvas.draw_series([PathElement::new(medians, colour.stroke_width(2))])?;
        }
        Ok(root.present()?)
    }
}
