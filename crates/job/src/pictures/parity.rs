//! Predictions against their labels.

use plotters::prelude::*;
use tritonia_core::Result;

use super::curves::{COLOURS, with_margin};
use super::scale::is_drawn;
use super::{LABEL, below_title, picture, tick};

#[derive(Clone)]
pub struct Parity {
    pub title: String,
    /// Parts of the data by name, with each label and its prediction. Later ones are drawn on top.
    pub sets: Vec<(&'static str, Vec<(f64, f64)>)>,
}

/// Draws the panels below each other.
pub fn parities(panels: &[Parity]) -> Result<Vec<u8>> {
    picture(panels, (620, 560), |area, Parity { title, sets }| {
        let drawn = |&(x, y): &(f64, f64)| is_drawn(x) && is_drawn(y);
        let points = || sets.iter().flat_map(|(_, own)| own).copied().filter(drawn);
        let end = |pick| points().flat_map(<[f64; 2]>::from).reduce(pick).unwrap_or(0.0);
        let (low, high) = (end(f64::min as fn(f64, f64) -> f64), end(f64::max));
        let area = below_title(area, title, "")?;
        let mut chart = ChartBuilder::on(&area)
            .margin_left(12)
            .margin_right(40)
            .x_label_area_size(50)
            .y_label_area_size(90)
            .build_cartesian_2d(with_margin(low, high), with_margin(low, high))?;
        let label = |value: &f64| tick(*value, high - low);
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT).bold_line_style(BLACK.mix(0.1)).label_style(LABEL);
        mesh.x_label_formatter(&label).y_label_formatter(&label).x_labels(6).y_labels(6);
        mesh.x_desc("target").y_desc("prediction").draw()?;
        chart.draw_series(LineSeries::new([(low, low), (high, high)], BLACK.mix(0.5)))?;
        for ((name, points), colour) in
            sets.iter().zip([RGBColor(160, 160, 160), COLOURS[0], COLOURS[1]])
        {
            let size = if points.len() > 2000 { 1 } else { 3 };
            let marks = points
                .iter()
                .copied()
                .filter(drawn)
                .map(|at| Circle::new(at, size, colour.filled()));
            chart
                .draw_series(marks)?
                .label(*name)
                .legend(move |at| Circle::new(at, 4, colour.filled()));
        }
        let mut legend = chart.configure_series_labels();
        Ok(legend.position(SeriesLabelPosition::UpperLeft).label_font(LABEL).draw()?)
    })
}
