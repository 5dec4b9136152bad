//! Draws latency, on a logarithmic scale, against throughput or percentile.

use std::error::Error;

use plotters::prelude::*;

use crate::render::html::blocks::{Figure, Key};
use crate::render::html::plot::{FONT, RULE, SOFT};
use crate::words::{number, time};

const SIZE: (u32, u32) = (1000, 280);

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Throughput,
    /// 1 is the 90th percentile, 2 the 99th and so on.
    Nines,
}

pub struct Curve {
    pub name: String,
    pub colour: RGBColor,
    /// Each with its latency in seconds.
    pub points: Vec<(f64, f64)>,
    pub is_limit: bool,
}

pub struct Plot {
    pub title: &'static str,
    pub scale: Scale,
    pub curves: Vec<Curve>,
}

impl Plot {
    pub fn figure(mut self) -> Figure {
        self.curves.retain(|curve| !curve.points.is_empty());
        let key = |curve: &Curve| {
            let style = if curve.is_limit { "dashed" } else { "line" };
            Key::new(curve.name.clone(), curve.colour, style)
        };
        let legend = self.curves.iter().map(key).collect();
        Figure::drawn(self.title.to_owned(), legend, |svg| self.draw(svg))
    }

    fn draw(&self, svg: &mut String) -> Result<(), Box<dyn Error>> {
        let place = |&(x, seconds): &(f64, f64)| (x, seconds.max(1e-5).log10());
        let points = || self.curves.iter().flat_map(|it| &it.points).map(place);
        let widest = points().map(|(x, _)| x).fold(1.0, f64::max);
        let low = points()
            .map(|(_, y)| y)
            .reduce(f64::min)
            .unwrap_or(0.0)
            .floor();
        let high = points().map(|(_, y)| y).fold(low, f64::max).floor() + 1.0;
        let (end, labels, description) = match self.scale {
            Scale::Throughput => (widest * 1.05, 10, "good operations a second"),
            Scale::Nines => (widest.ceil(), widest.ceil() as usize + 1, "percentile"),
        };
        let label = |&x: &f64| match self.scale {
            Scale::Throughput => number(x),
            Scale::Nines => {
                let decimals = (x - 2.0).max(0.0) as usize;
                format!("{:.decimals$}%", 100.0 - 100.0 * 10f64.powf(-x))
            }
        };
        let root = SVGBackend::with_string(svg, SIZE).into_drawing_area();
        let mut canvas = ChartBuilder::on(&root)
            .margin_top(14)
            .margin_right(34)
            .x_label_area_size(40)
            .y_label_area_size(76)
            .build_cartesian_2d(0.0..end, low..high)?;
        canvas
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(RULE)
            .axis_style(SOFT)
            .label_style(FONT.into_font().color(&SOFT))
            .x_labels(labels)
            .x_label_formatter(&label)
            .x_desc(description)
            .y_labels((high - low) as usize + 1)
            .y_label_formatter(&|y| time(10f64.powf(*y)))
            .draw()?;
        for curve in &self.curves {
            let points: Vec<(f64, f64)> = curve.points.iter().map(place).collect();
            if curve.is_limit {
                canvas.draw_series(DashedLineSeries::new(points, 4, 4, curve.colour.into()))?;
                continue;
            }
            if self.scale == Scale::Throughput {
                let dot = |&point: &(f64, f64)| Circle::new(point, 4, curve.colour.filled());
                canvas.draw_series(points.iter().map(dot))?;
            }
            canvas.draw_series([PathElement::new(points, curve.colour.stroke_width(2))])?;
        }
        Ok(root.present()?)
    }
}
