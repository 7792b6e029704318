//! Line charts.

use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::prelude::*;
use tritonia_core::Result;

use super::scale::{Scale, is_drawn};
use super::{Area, Drawn, LABEL, picture, tick};

/// From Okabe and Ito's palette, which colour-blind readers can tell apart.
pub(super) const COLOURS: [RGBColor; 2] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0)];
pub(super) const MOST_MARKED_POINTS: usize = 50;
/// How far a logarithmic axis reaches below its top. `plotters` hangs if that ratio overflows.
const DEEPEST: f64 = 1e-280;
/// A curve is thinned to this many runs of points, each as wide as its line.
const MOST_RUNS: usize = 400;

/// One quantity, as one or more curves.
#[derive(Clone)]
pub struct Panel {
    pub quantity: String,
    pub curves: Vec<Curve>,
}

#[derive(Clone)]
pub struct Curve {
    pub name: &'static str,
    /// A count, such as the epoch, and a finite value.
    pub points: Vec<(u64, f64)>,
}

/// Draws the panels below each other. `count` names their horizontal axis.
pub fn curves(count: &str, panels: &[Panel]) -> Result<Vec<u8>> {
    picture(panels, (900, 340), |area, panel| {
        let values = || points(panel).map(|&(_, value)| value).filter(|&value| is_drawn(value));
        let low = values().reduce(f64::min).unwrap_or(0.0);
        let high = values().reduce(f64::max).unwrap_or(0.0);
        if low >= f64::MIN_POSITIVE && high > 20.0 * low {
            let axis = (low.max(high * DEEPEST) / 1.2..high * 1.2).log_scale();
            return draw(area, count, panel, axis, 0.0);
        }
        draw(area, count, panel, with_margin(low, high), high - low)
    })
}

fn points(panel: &Panel) -> impl Iterator<Item = &(u64, f64)> {
    panel.curves.iter().flat_map(|curve| &curve.points)
}

/// The lowest and the highest point of each run, so that no spike is lost, and both ends.
fn thinned(points: impl Iterator<Item = (u64, f64)>) -> Vec<(u64, f64)> {
    let points: Vec<_> = points.collect();
    let mut kept = Vec::from_iter(points.first().copied());
    for run in points.chunks(points.len().div_ceil(MOST_RUNS).max(1)) {
        let by_value = |a: &&(u64, f64), b: &&(u64, f64)| a.1.total_cmp(&b.1);
        kept.extend(run.iter().min_by(by_value).into_iter().chain(run.iter().max_by(by_value)));
    }
    kept.extend(points.last());
    kept.sort_by_key(|&(count, _)| count);
    kept.dedup();
    kept
}

pub(super) fn with_margin(low: f64, high: f64) -> Scale {
    let margin = (0.05 * (high - low)).max(1e-4 * high.abs());
    let margin = if margin.is_normal() { margin } else { 1.0 };
    Scale(low - margin..high + margin)
}

fn draw<Y>(area: &Area, count: &str, panel: &Panel, values: Y, scale: f64) -> Drawn
where
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    let last = points(panel).map(|&(count, _)| count).max().unwrap_or(0);
    let mut chart = ChartBuilder::on(area)
        .margin(12)
        .margin_right(30)
        .x_label_area_size(46)
        .y_label_area_size(90)
        .build_cartesian_2d(0..last.saturating_add(last.div_ceil(50).max(1)), values)?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .y_labels(7)
        .label_style(LABEL)
        .y_label_formatter(&|value| tick(*value, scale))
        .x_desc(count)
        .y_desc(&panel.quantity)
        .draw()?;
    for (curve, colour) in panel.curves.iter().zip(COLOURS.iter().cycle()) {
        let style = colour.filled().stroke_width(2);
        let drawn = thinned(curve.points.iter().copied().filter(|&(_, value)| is_drawn(value)));
        if curve.points.len() <= MOST_MARKED_POINTS {
            chart.draw_series(drawn.iter().map(|&point| Circle::new(point, 3, style)))?;
        }
        // As one path, its sharp corners would reach far beyond the values.
        chart
            .draw_series(drawn.windows(2).map(|ends| PathElement::new(ends, style)))?
            .label(curve.name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    if panel.curves.len() > 1 {
        let rises = panel.curves[0].points.first().map(|point| point.1)
            < panel.curves[0].points.last().map(|point| point.1);
        let empty_corner =
            if rises { SeriesLabelPosition::LowerRight } else { SeriesLabelPosition::UpperRight };
        chart
            .configure_series_labels()
            .position(empty_corner)
            .label_font(LABEL)
            .background_style(WHITE.mix(0.8))
            .draw()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{MOST_RUNS, thinned};

    #[test]
    fn a_long_curve_is_thinned_but_keeps_its_ends_and_spikes() {
        let value = |n: u64| if n == 54_321 { 9.0 } else { (n as f64).sin() };
        let kept = thinned((0..1_000_000).map(|n| (n, value(n))));
        assert!(kept.len() <= 2 * MOST_RUNS + 2 && kept.is_sorted_by_key(|point| point.0));
        assert!([0, 54_321, 999_999].iter().all(|&n| kept.contains(&(n, value(n)))));
        let short = [(1, 3.0), (2, 3.0), (3, 1.0)];
        assert_eq!(thinned(short.into_iter()), short);
    }
}
