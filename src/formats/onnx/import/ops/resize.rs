//! Resampling, one axis after another. Each output is a weighted sum of a few inputs.

use tritonia_core::{bail, ensure};

use super::Rule::One;
use super::{Table, along};
use crate::formats::onnx::import::call::{Call, distinct_axes};
use crate::formats::onnx::import::lengths::fix;
use crate::{Dim, Result, Tensor};

pub(super) const OPERATORS: Table = &[("Resize", One(resize)), ("Upsample", One(resize))];

/// Bounds the table of weights that a file can ask for.
const LONGEST: usize = 1 << 20;
/// An antialiasing filter takes a term for each input that it covers.
const WIDEST_FILTER: f64 = 1024.0;

/// One axis that changes.
struct Stretch {
    axis: usize,
    input: usize,
    output: usize,
    /// The scale as a fraction, which keeps positions exact where it comes from two lengths.
    scale: (f64, f64),
    /// The part of the input that is shown, as fractions of it.
    region: (f64, f64),
}

/// Opset 10 has fewer inputs, and fixes what became attributes.
fn is_early(n: &Call) -> bool {
    n.opset < 11 || n.operator == "Upsample"
}

fn coordinates<'a>(n: &'a Call) -> Result<&'a str> {
    n.text_or(
        "coordinate_transformation_mode",
        if is_early(n) { "asymmetric" } else { "half_pixel" },
    )
}

fn resize(n: &Call) -> Result<Tensor> {
    let mut x = n.input(0)?;
    let crops = coordinates(n)? == "tf_crop_and_resize";
    let mut inside = Vec::new();
    for stretch in stretches(n, &x.dims(), crops)? {
        let (input, output) = (stretch.input, stretch.output);
        let fits = input.max(output) <= LONGEST && (input > 0 || output == 0);
        ensure!(
            fits,
            "axis {} cannot be resized from {input} to {output}: each must be 1 to {LONGEST}",
            stretch.axis
        );
        let sources =
            (0..output).map(|at| stretch.source(n, at as f64)).collect::<Result<Vec<_>>>()?;
        x = match n.text_or("mode", "nearest")? {
            "nearest" => stretch.nearest(n, &x, &sources)?,
            "linear" => stretch.filtered(n, &x, &sources, 1.0, |distance| 1.0 - distance)?,
            "cubic" => {
                let a = n.float_or("cubic_coeff_a", -0.75)?;
                stretch.filtered(n, &x, &sources, 2.0, |distance| cubic(distance, a))?
            }
            other => return n.refuse(format!("the mode `{other}`")),
        };
        if crops {
            let within = sources.iter().map(|at| (0.0..=input as f64 - 1.0).contains(at));
            inside.push(along(
                &Tensor::vector(&within.collect::<Vec<_>>()),
                stretch.axis,
                x.rank(),
            ));
        }
    }
    let beyond = n.float_or("extrapolation_value", 0.0)?;
    Ok(inside.iter().fold(x, |x, inside| inside.select(x, beyond)))
}

/// The kernel of Keys (1981).
fn cubic(distance: f64, a: f64) -> f64 {
    match distance <= 1.0 {
        true => ((a + 2.0) * distance - (a + 3.0)) * distance * distance + 1.0,
        false => a * (((distance - 5.0) * distance + 8.0) * distance - 4.0),
    }
}

/// Axes that stay as they are get none, so their lengths stay free.
fn stretches(n: &Call, dims: &[Dim], crops: bool) -> Result<Vec<Stretch>> {
    let every = || Ok((0..dims.len()).collect());
    let axes: Vec<usize> =
        n.ints("axes")?.map_or_else(every, |axes| distinct_axes(axes, dims.len()))?;
    let count = axes.len();
    let regions =
        if crops { n.setting::<f64>(1)? } else { [vec![0.0; count], vec![1.0; count]].concat() };
    ensure!(regions.len() == 2 * count, "{count} axes cannot take the region {regions:?}");
    let scales: Vec<f64> = match n.floats("scales")? {
        Some(scales) => scales.iter().map(|&scale| scale.into()).collect(),
        None => n.setting(if is_early(n) { 1 } else { 2 })?,
    };
    let sizes = if scales.is_empty() { n.lengths(3)? } else { Vec::new() };
    ensure!(scales.len() + sizes.len() == count, "there must be {count} scales or sizes");
    ensure!(scales.iter().all(|&scale| scale > 0.0), "the scales {scales:?} must be positive");
    let ratios =
        sizes.iter().zip(&axes).map(|(size, &axis)| fix(size) as f64 / fix(&dims[axis]) as f64);
    let common = match n.text_or("keep_aspect_ratio_policy", "stretch")? {
        "stretch" => None,
        "not_larger" => ratios.reduce(f64::min),
        "not_smaller" => ratios.reduce(f64::max),
        other => return n.refuse(format!("the policy `{other}`")),
    };
    let mut stretches = Vec::new();
    for (i, &axis) in axes.iter().enumerate() {
        let region = (regions[i], regions[count + i]);
        let same_length =
            scales.get(i).map_or_else(|| sizes[i] == dims[axis], |&scale| scale == 1.0);
        if same_length && common.is_none() && region == (0.0, 1.0) {
            continue;
        }
        let input = dims[axis].get();
        let (output, scale) = match (common, scales.get(i)) {
            (Some(scale), _) => ((scale * input as f64).round() as usize, (scale, 1.0)),
            // Scales are stored in f32, and only in f32 is 0.7 * 10 still 7.
            (_, Some(&scale)) => ((scale as f32 * input as f32) as usize, (scale, 1.0)),
            _ if fix(&sizes[i]) < 0 => bail!("the sizes {sizes:?} must not be negative"),
            _ => (sizes[i].get(), (sizes[i].get() as f64, input as f64)),
        };
        stretches.push(Stretch { axis, input, output, scale, region });
    }
    Ok(stretches)
}

impl Stretch {
    /// Where in the input an output position lies.
    fn source(&self, n: &Call, at: f64) -> Result<f64> {
        let (input, output) = (self.input as f64, self.output as f64);
        let unscaled = |position: f64| position * self.scale.1 / self.scale.0;
        let (start, extent) =
            (self.region.0 * (input - 1.0), (self.region.1 - self.region.0) * (input - 1.0));
        Ok(match coordinates(n)? {
            "align_corners" | "pytorch_half_pixel" if self.output == 1 => 0.0,
            "half_pixel" | "pytorch_half_pixel" => unscaled(at + 0.5) - 0.5,
            "half_pixel_symmetric" => (input - unscaled(output)) / 2.0 + unscaled(at + 0.5) - 0.5,
            "tf_half_pixel_for_nn" => unscaled(at + 0.5),
            "asymmetric" => unscaled(at),
            "tf_crop_and_resize" if self.output == 1 => start + extent / 2.0,
            "align_corners" | "tf_crop_and_resize" => start + at * extent / (output - 1.0),
            other => return n.refuse(format!("the coordinate transformation `{other}`")),
        })
    }

    /// Beyond its ends, the input repeats its edge.
    fn sampled(&self, x: &Tensor, positions: impl Iterator<Item = f64>) -> Tensor {
        let last = self.input as i64 - 1;
        let positions: Vec<_> = positions.map(|at| (at as i64).min(last).max(0)).collect();
        x.take(self.axis as isize, &Tensor::vector(&positions))
    }

    fn nearest(&self, n: &Call, x: &Tensor, sources: &[f64]) -> Result<Tensor> {
        let default = if is_early(n) { "floor" } else { "round_prefer_floor" };
        let round: fn(f64) -> f64 = match n.text_or("nearest_mode", default)? {
            "round_prefer_floor" => |at| (at - 0.5).ceil(),
            "round_prefer_ceil" => |at| (at + 0.5).floor(),
            "floor" => f64::floor,
            "ceil" => f64::ceil,
            other => return n.refuse(format!("the rounding `{other}`")),
        };
        Ok(self.sampled(x, sources.iter().copied().map(round)))
    }

    /// `kernel` gives the weight at each distance below `reach`.
    fn filtered(
        &self,
        n: &Call,
        x: &Tensor,
        sources: &[f64],
        reach: f64,
        kernel: impl Fn(f64) -> f64,
    ) -> Result<Tensor> {
        let widens = n.flag("antialias")? && self.output > 0;
        let width = if widens { (self.scale.1 / self.scale.0).max(1.0) } else { 1.0 };
        ensure!(
            width <= WIDEST_FILTER,
            "antialiasing can shrink an axis {WIDEST_FILTER} times, not {width}"
        );
        let (excludes, radius) = (n.flag("exclude_outside")?, (reach * width).ceil() as i64);
        let weight = |source: f64, offset: i64| {
            let position = source.floor() + offset as f64;
            let distance = (position - source).abs() / width;
            let excluded = excludes && !(0.0..self.input as f64).contains(&position);
            if distance < reach && !excluded { kernel(distance) } else { 0.0 }
        };
        let offsets = 1 - radius..=radius;
        let total = |&source: &f64| offsets.clone().map(|offset| weight(source, offset)).sum();
        let totals: Vec<f64> = sources.iter().map(total).collect();
        let term = |offset: i64| {
            let shares = sources.iter().zip(&totals).map(|(&at, total)| weight(at, offset) / total);
            let shares = Tensor::vector(&shares.collect::<Vec<_>>()).cast(x.dtype());
            let positions = sources.iter().map(|source| source.floor() + offset as f64);
            self.sampled(x, positions) * along(&shares, self.axis, x.rank())
        };
        if !x.dtype().is_float() {
            return n.refuse(format!("interpolating {}", x.dtype()));
        }
        Ok((1 - radius..radius).map(term).fold(term(radius), |sum, term| sum + term))
    }
}
