//! Draws the runs of one metric as two rows of dots on one axis.

use std::error::Error;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::comparison::compare::MetricComparison;
use crate::comparison::metric::Value;
use crate::render::html::blocks::Figure;
use crate::render::html::plot::{BLUE, FONT, INK, ORANGE, RULE, SOFT};
use crate::words::quantity;

const SIZE: (u32, u32) = (1000, 110);
/// Where "never" is drawn, as a multiple of the highest number.
const NEVER_AT: f64 = 1.2;

pub fn figure(metric: &MetricComparison) -> Figure {
    let title = format!("{}: {}", metric.metric.title(), metric.status.words());
    Figure::drawn(title, Vec::new(), |svg| draw(metric, svg))
}

fn draw(metric: &MetricComparison, svg: &mut String) -> Result<(), Box<dyn Error>> {
    let values = [metric.baseline.observed(), metric.candidate.observed()].concat();
    let highest = values
        .iter()
        .copied()
        .filter(|v| v.is_finite())
        .fold(0.0, f64::max);
    // The axis starts at zero, so that a small change looks small.
    let scale = if highest > 1e-9 { highest } else { 1.0 };
    let has_never = values.contains(&Value::NEVER.0);
    let end = scale * if has_never { NEVER_AT + 0.05 } else { 1.05 };
    let place = |value: Value| value.0.min(scale * NEVER_AT);

    let root = SVGBackend::with_string(svg, SIZE).into_drawing_area();
    let mut canvas = ChartBuilder::on(&root)
        .margin_left(90)
        .margin_right(30)
        .x_label_area_size(28)
        .build_cartesian_2d(0.0..end, 0.0..2.0)?;
    let font = FONT.into_font().color(&SOFT);
    let label = |&value: &f64| match value > scale * 1.05 {
        true => String::new(),
        false => quantity(value, metric.metric.kind.unit()),
    };
    canvas
        .configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .bold_line_style(RULE)
        .axis_style(SOFT)
        .label_style(font.clone())
        .x_label_formatter(&label)
        .draw()?;
    if has_never {
        let beyond = [(scale * (NEVER_AT - 0.05), 0.0), (end, 2.0)];
        canvas.draw_series([Rectangle::new(beyond, RULE.filled())])?;
        let (x, y) = canvas.backend_coord(&(scale * NEVER_AT, 0.0));
        let centred = font.pos(Pos::new(HPos::Center, VPos::Top));
        root.draw(&Text::new("never", (x, y + 11), centred))?;
    }
    for (name, sample, colour, middle) in [
        ("baseline", &metric.baseline, BLUE, 1.5),
        ("candidate", &metric.candidate, ORANGE, 0.5),
    ] {
        let y = canvas.backend_coord(&(0.0, middle)).1;
        root.draw(&Text::new(
            name,
            (0, y),
            font.pos(Pos::new(HPos::Left, VPos::Center)),
        ))?;
        let dots = sample.values.iter().enumerate().filter_map(|(run, value)| {
            let down = (run as f64 + 0.5) / sample.values.len() as f64 - 0.5;
            let centre = (place((*value)?), middle - 0.7 * down);
            Some(Circle::new(centre, 4, colour.mix(0.8).filled()))
        });
        canvas.draw_series(dots)?;
        canvas.draw_series(sample.median.map(|median| {
            let ends = [-0.42, 0.42].map(|up| (place(median), middle + up));
            PathElement::new(ends, INK.stroke_width(2))
        }))?;
    }
    Ok(root.present()?)
}
