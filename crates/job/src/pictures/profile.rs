//! Lines of a function of one variable.

use plotters::prelude::*;
use tritonia_core::Result;

use super::curves::{COLOURS, MOST_MARKED_POINTS, with_margin};
use super::scale::{Scale, is_drawn};
use super::{Axis, LABEL, below_title, picture, tick};

/// The line is broken where points are this many times further apart than most are.
const GAP: f64 = 8.0;

#[derive(Clone)]
pub struct Profile {
    pub title: String,
    pub axis: Axis,
    /// A place and a value, in any order.
    pub points: Vec<(f64, f64)>,
}

/// Draws the profiles below each other.
pub fn profiles(profiles: &[Profile]) -> Result<Vec<u8>> {
    picture(profiles, (900, 360), |area, Profile { title, axis, points }| {
        let mut points: Vec<_> = points.iter().copied().filter(|&(_, y)| is_drawn(y)).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let end = |pick| points.iter().map(|&(_, y)| y).reduce(pick).unwrap_or(0.0);
        let (low, high) = (end(f64::min as fn(f64, f64) -> f64), end(f64::max));
        let area = below_title(area, title, "")?;
        let mut chart = ChartBuilder::on(&area)
            .margin_left(12)
            .margin_right(30)
            .x_label_area_size(50)
            .y_label_area_size(100)
            .build_cartesian_2d(Scale(axis.range.clone()), with_margin(low, high))?;
        chart
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(BLACK.mix(0.1))
            .x_label_formatter(&|x| tick(*x, axis.length()))
            .y_label_formatter(&|y| tick(*y, high - low))
            .y_labels(7)
            .x_desc(&axis.name)
            .label_style(LABEL)
            .draw()?;
        let mut gaps: Vec<_> = points.windows(2).map(|pair| pair[1].0 - pair[0].0).collect();
        gaps.sort_by(f64::total_cmp);
        let longest = gaps.get(gaps.len() / 2).map_or(0.0, |usual| GAP * usual);
        let marks = if points.len() <= MOST_MARKED_POINTS { 3 } else { 0 };
        for piece in points.chunk_by(|a, b| b.0 - a.0 <= longest) {
            let style = COLOURS[0].filled().stroke_width(2);
            chart.draw_series(LineSeries::new(piece.iter().copied(), style).point_size(marks))?;
        }
        Ok(())
    })
}
