//! Colour maps of a function of two variables.

use std::ops::Range;

use plotters::prelude::*;
use tritonia_core::Result;

use super::scale::{Scale, is_drawn};
use super::{Area, Axis, Drawn, LABEL, below_title, picture, tick};

const OUTSIDE: RGBColor = RGBColor(205, 205, 205);
const SIZE: (u32, u32) = (900, 420);
const BAR_WIDTH: u32 = 140;
const BAR_SHADES: usize = 128;
/// The room for the labels below the map and to its left.
const AXIS_HEIGHT: u32 = 50;
const AXIS_WIDTH: u32 = 90;
const MARGIN: u32 = 12;
/// A map that would be more slender than this is stretched to fill its panel.
const MOST_SLENDER: f64 = 3.0;
/// The share of a map of deviations that may lie beyond its colours, if it lies far beyond them.
const SPIKES: f64 = 0.01;
const FAR: f64 = 3.0;

/// Values at points, on a grid or scattered. Where there are none, the map is grey.
#[derive(Clone)]
pub struct Field {
    pub title: String,
    /// Follows the title, which may be shortened.
    pub place: String,
    /// Horizontal, then vertical.
    pub axes: [Axis; 2],
    /// Whether the axes may share a unit, so that a circle should be round.
    pub is_to_scale: bool,
    /// Whether the values are residuals or errors, whose spikes must not hide the rest.
    pub is_deviation: bool,
    pub points: Vec<([f64; 2], f64)>,
}

/// Draws the fields below each other, each with its own scale of colours.
pub fn fields(fields: &[Field]) -> Result<Vec<u8>> {
    picture(fields, SIZE, |area, field| {
        let values = Vec::from_iter(field.points.iter().map(|(_, value)| *value));
        let clipping = clipping(&values).filter(|_| field.is_deviation);
        let (limit, note) = clipping.map_or((f64::MAX, String::new()), |(limit, peak)| {
            (limit, format!(" (colours clipped, peak {peak:.1e})"))
        });
        let drawn = values.iter().filter(|&&value| is_drawn(value));
        let colours = Colours::of(drawn.map(|value| value.clamp(-limit, limit)));
        let area = below_title(area, &field.title, &format!("{}{note}", field.place))?;
        let (width, height) = area.dim_in_pixel();
        let bar_width = colours.bar_width();
        let (room, height) = (width - bar_width - AXIS_WIDTH, f64::from(height - AXIS_HEIGHT));
        let aspect = field.axes[0].length() / field.axes[1].length();
        let is_to_scale =
            field.is_to_scale && (MOST_SLENDER.recip()..=MOST_SLENDER).contains(&aspect);
        let spare = if is_to_scale { room.saturating_sub((aspect * height) as u32) } else { 0 };
        let area = area.margin(0, 0, spare / 2, spare / 2);
        let (map, bar) = area.split_horizontally(area.dim_in_pixel().0 - bar_width);
        draw_map(&map, field, &colours)?;
        draw_bar(&bar, &colours)
    })
}

/// The size at which the colours should end, if a few values are far larger, and the largest.
fn clipping(values: &[f64]) -> Option<(f64, f64)> {
    let mut values = Vec::from_iter(values.iter().copied().filter(|&value| is_drawn(value)));
    values.sort_by(|a, b| b.abs().total_cmp(&a.abs()));
    let limit = values.get((SPIKES * values.len() as f64) as usize)?.abs();
    (limit.is_normal() && values[0].abs() > FAR * limit).then_some((limit, values[0]))
}

struct Colours {
    range: Range<f64>,
    /// Blue to red with white at zero, rather than from dark to light.
    is_signed: bool,
}

impl Colours {
    fn of(finite: impl Iterator<Item = f64> + Clone) -> Self {
        let low = finite.clone().reduce(f64::min).unwrap_or(0.0);
        let high = finite.reduce(f64::max).unwrap_or(0.0);
        let largest = high.max(-low);
        // A field that only strays across zero is one of a single sign.
        if high.min(-low) < 0.02 * largest && high - low > 1e-9 * largest {
            return Self { range: low..high, is_signed: false };
        }
        let limit = if largest.is_normal() { largest } else { 1.0 };
        Self { range: -limit..limit, is_signed: true }
    }

    /// The labels of a range that is narrow for its values are long.
    fn bar_width(&self) -> u32 {
        let Range { start, end } = self.range;
        BAR_WIDTH + if end - start < 1e-5 * end.abs() { 70 } else { 0 }
    }

    fn at(&self, value: f64) -> RGBColor {
        let value = value.clamp(self.range.start, self.range.end);
        if !self.is_signed {
            return ViridisRGB::get_color_normalized(value, self.range.start, self.range.end);
        }
        let end = if value < 0.0 { [33, 102, 172] } else { [178, 24, 43] };
        let share = value.abs() / self.range.end;
        let [red, green, blue] = end.map(|end| (255.0 + (f64::from(end) - 255.0) * share) as u8);
        RGBColor(red, green, blue)
    }
}

/// How far each point is drawn along an axis: the spacing of a grid, or else that of scattered points.
fn cell(field: &Field, axis: usize) -> f64 {
    let mut places: Vec<_> = field.points.iter().map(|(point, _)| point[axis]).collect();
    places.sort_by(f64::total_cmp);
    places.dedup();
    let mut gaps: Vec<_> = places.windows(2).map(|pair| pair[1] - pair[0]).collect();
    gaps.sort_by(f64::total_cmp);
    let scattered = field.axes[axis].length() / (field.points.len().max(1000) as f64).sqrt();
    let is_grid = 4 * places.len() <= field.points.len();
    gaps.get(gaps.len() * 9 / 10).copied().filter(|_| is_grid).unwrap_or(scattered)
}

fn draw_map(area: &Area, field: &Field, colours: &Colours) -> Drawn {
    let [across, up] = &field.axes;
    let mut chart = ChartBuilder::on(area)
        .margin_left(MARGIN)
        .x_label_area_size(AXIS_HEIGHT)
        .y_label_area_size(AXIS_WIDTH - MARGIN)
        .build_cartesian_2d(Scale(across.range.clone()), Scale(up.range.clone()))?;
    chart.plotting_area().fill(&OUTSIDE)?;
    let [width, height] = [0, 1].map(|axis| cell(field, axis) / 2.0);
    let drawn = field.points.iter().filter(|(_, value)| is_drawn(*value));
    chart.draw_series(drawn.map(|&([x, y], value)| {
        Rectangle::new(
            [(x - width, y - height), (x + width, y + height)],
            colours.at(value).filled(),
        )
    }))?;
    let labels = area.dim_in_pixel().0 as usize / 90 + 1;
    chart
        .configure_mesh()
        .disable_mesh()
        .x_labels(labels)
        .y_labels(6)
        .x_label_formatter(&|x| tick(*x, across.length()))
        .y_label_formatter(&|y| tick(*y, up.length()))
        .label_style(LABEL)
        .x_desc(&across.name)
        .y_desc(&up.name)
        .draw()?;
    Ok(())
}

fn draw_bar(area: &Area, colours: &Colours) -> Drawn {
    let Range { start, end } = colours.range;
    let mut chart = ChartBuilder::on(area)
        .margin_left(20)
        .margin_bottom(AXIS_HEIGHT)
        .right_y_label_area_size(colours.bar_width() - 40)
        .build_cartesian_2d(0.0..1.0, Scale(start..end))?;
    let level = |shade: usize| start + (end - start) * shade as f64 / BAR_SHADES as f64;
    chart.draw_series((0..BAR_SHADES).map(|shade| {
        let (bottom, top) = (level(shade), level(shade + 1));
        Rectangle::new([(0.0, bottom), (1.0, top)], colours.at(bottom.midpoint(top)).filled())
    }))?;
    let mut axes = chart.configure_mesh();
    let label = |value: &f64| format!(" {}", tick(*value, end - start));
    Ok(axes.disable_mesh().y_labels(7).label_style(LABEL).y_label_formatter(&label).draw()?)
}

#[cfg(test)]
mod tests {
    use super::{clipping, tick};

    #[test]
    fn only_a_spike_is_clipped() {
        let mut values = Vec::from_iter((0..1000).map(f64::from));
        assert_eq!(clipping(&values), None);
        values.extend([-1e6, f64::NAN]);
        assert_eq!(clipping(&values), Some((990.0, -1e6)));
    }

    #[test]
    fn ticks_of_a_narrow_range_differ() {
        assert_eq!(tick(20.0 + 2e-9, 3e-8), "20.000000002");
        assert_eq!(tick(0.1 + 0.2, 1.0), "0.3");
        assert_eq!(tick(9.999_999_999_999_98e-5, 0.0), "1e-4");
    }
}
