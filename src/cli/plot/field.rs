//! Colour maps of a function of two variables.

use std::ops::Range;
use std::path::Path;

use plotters::prelude::*;

use super::{Area, Drawn, LABEL, TITLE, picture, tick};
use crate::Result;

const WIDTH: u32 = 900;
const BAR_WIDTH: u32 = 130;
const BAR_SHADES: usize = 128;
const TITLE_HEIGHT: u32 = 40;
const AXIS_HEIGHT: u32 = 50;

/// Values on an even grid whose first and last points lie on the edges of the ranges.
pub struct Field<'a> {
    pub title: &'a str,
    pub horizontal: (&'a str, Range<f64>),
    pub vertical: (&'a str, Range<f64>),
    /// Row after row, from the bottom.
    pub values: &'a [f64],
    pub columns: usize,
}

/// Draws the fields below each other, each with its own scale, on which zero is white.
pub fn fields(path: &Path, fields: &[Field]) -> Result<()> {
    picture(path, fields, (WIDTH, 360), |area, field| {
        let largest = field.values.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let limit = if largest.is_normal() { largest } else { 1.0 };
        let (title, rest) = area.split_vertically(TITLE_HEIGHT);
        title.margin(10, 0, 0, 0).titled(field.title, TITLE)?;
        let (map, bar) = rest.split_horizontally(WIDTH - BAR_WIDTH);
        draw_map(&map, field, limit)?;
        draw_bar(&bar, limit)
    })
}

/// Blue at -1, white at 0 and red at 1.
fn colour(share: f64) -> RGBColor {
    let end = if share < 0.0 { [33, 102, 172] } else { [178, 24, 43] };
    let [red, green, blue] = end.map(|end| (255.0 + (f64::from(end) - 255.0) * share.abs()) as u8);
    RGBColor(red, green, blue)
}

/// The part of `range` that is nearest to each of `count` points.
fn cell(range: &Range<f64>, point: usize, count: usize) -> [f64; 2] {
    let share = |offset: f64| ((point as f64 + offset) / (count - 1) as f64).clamp(0.0, 1.0);
    [-0.5, 0.5].map(|offset| range.start + (range.end - range.start) * share(offset))
}

fn draw_map(area: &Area, field: &Field, limit: f64) -> Drawn {
    let Field { horizontal, vertical, values, columns, .. } = field;
    let mut chart = ChartBuilder::on(area)
        .margin_left(12)
        .x_label_area_size(AXIS_HEIGHT)
        .y_label_area_size(63)
        .build_cartesian_2d(horizontal.1.clone(), vertical.1.clone())?;
    chart.draw_series(values.iter().enumerate().map(|(position, value)| {
        let [left, right] = cell(&horizontal.1, position % columns, *columns);
        let [bottom, top] = cell(&vertical.1, position / columns, values.len() / columns);
        Rectangle::new([(left, bottom), (right, top)], colour(value / limit).filled())
    }))?;
    let mut axes = chart.configure_mesh();
    axes.disable_mesh().y_labels(5).label_style(LABEL);
    Ok(axes.x_desc(horizontal.0).y_desc(vertical.0).draw()?)
}

fn draw_bar(area: &Area, limit: f64) -> Drawn {
    let mut chart = ChartBuilder::on(area)
        .margin_left(20)
        .margin_bottom(AXIS_HEIGHT)
        .right_y_label_area_size(BAR_WIDTH - 40)
        .build_cartesian_2d(0.0..1.0, -limit..limit)?;
    chart.draw_series((0..BAR_SHADES).map(|shade| {
        let [bottom, top] = cell(&(-limit..limit), shade, BAR_SHADES);
        Rectangle::new([(0.0, bottom), (1.0, top)], colour((bottom + top) / 2.0 / limit).filled())
    }))?;
    let mut axes = chart.configure_mesh();
    let label = |value: &f64| format!(" {}", tick(*value, limit));
    Ok(axes.disable_mesh().y_labels(7).label_style(LABEL).y_label_formatter(&label).draw()?)
}
