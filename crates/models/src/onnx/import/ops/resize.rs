//! Resampling, one axis after another. Each output is a weighted sum of a few inputs.

use tritonia_core::{Dim, Result, Tensor, bail, ensure};
use tritonia_formulas::along;

use crate::onnx::import::interpreter::Rule::One;
use crate::onnx::import::interpreter::lengths::fix;
use crate::onnx::import::interpreter::{Call, OperatorTable, distinct_axes};

pub(super) const OPERATORS: OperatorTable = &[("Resize", One(resize)), ("Upsample", One(resize))];

/// Bounds the table of weights that a file can ask for.
const LONGEST: usize = 1 << 20;
/// An antialiasing filter takes a term for each input that it covers.
const WIDEST_FILTER: f64 = 1024.0;

/// A position this near to the middle between two points counts as a tie.
const TIE: f64 = 1e-6;

/// One axis that changes.
struct ResizedAxis {
    axis: usize,
    input: usize,
    output: usize,
    /// The scale as a fraction, which keeps positions exact where it comes from two lengths.
    scale: (f64, f64),
    /// Whether the file gives the scale or the region, which it rounds to f32.
    is_rounded: bool,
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
        let sources = |round| -> Result<Vec<f64>> {
            (0..output).map(|at| stretch.source(n, at as f64, round)).collect()
        };
        // A scale of 1/3 is rounded up in f32, so only f32 arithmetic picks every third point, as
        // was meant.
        let exact = sources(|x| x)?;
        let rounded =
            if stretch.is_rounded { sources(|x| f64::from(x as f32))? } else { exact.clone() };
        x = match n.text_or("mode", "nearest")? {
            "nearest" => stretch.nearest(n, &x, &rounded)?,
            "linear" => stretch.filtered(n, &x, &exact, 1.0, |distance| 1.0 - distance)?,
            "cubic" => {
                let a = n.float_or("cubic_coeff_a", -0.75)?;
                stretch.filtered(n, &x, &exact, 2.0, |distance| cubic(distance, a))?
            }
            other => return n.refuse(format!("the mode `{other}`")),
        };
        if crops {
            let within = rounded.iter().map(|at| (0.0..=input as f64 - 1.0).contains(at));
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
fn stretches(n: &Call, dims: &[Dim], crops: bool) -> Result<Vec<ResizedAxis>> {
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
        sizes.iter().zip(&axes).map(|(size, &axis)| (fix(size) as f64, fix(&dims[axis]) as f64));
    let by_size = |a: &(f64, f64), b: &(f64, f64)| (a.0 / a.1).total_cmp(&(b.0 / b.1));
    let common = match n.text_or("keep_aspect_ratio_policy", "stretch")? {
        "stretch" => None,
        "not_larger" => ratios.min_by(by_size),
        "not_smaller" => ratios.max_by(by_size),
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
            (Some(scale), _) => ((scale.0 * input as f64 / scale.1).round() as usize, scale),
            // Scales are stored in f32, and only in f32 is 0.7 * 10 still 7.
            (_, Some(&scale)) => ((scale as f32 * input as f32) as usize, (scale, 1.0)),
            _ if fix(&sizes[i]) < 0 => bail!("the sizes {sizes:?} must not be negative"),
            _ => (sizes[i].get(), (sizes[i].get() as f64, input as f64)),
        };
        let is_rounded = crops || !scales.is_empty();
        stretches.push(ResizedAxis { axis, input, output, scale, is_rounded, region });
    }
    Ok(stretches)
}

impl ResizedAxis {
    /// Where in the input an output position lies, if each step is passed through `round`.
    fn source(&self, n: &Call, at: f64, round: fn(f64) -> f64) -> Result<f64> {
        let (input, output) = (self.input as f64, self.output as f64);
        let unscaled = |position: f64| round(position * self.scale.1 / self.scale.0);
        let (first, last) = self.region;
        Ok(match coordinates(n)? {
            "align_corners" | "pytorch_half_pixel" if self.output == 1 => 0.0,
            "half_pixel" | "pytorch_half_pixel" => round(unscaled(at + 0.5) - 0.5),
            "half_pixel_symmetric" => {
                let uncut = round(input * self.scale.0 / self.scale.1);
                let offset = round(input / 2.0 * round(1.0 - round(output / uncut)));
                round(offset + (at + 0.5) * self.scale.1 / self.scale.0 - 0.5)
            }
            "tf_half_pixel_for_nn" => unscaled(at + 0.5),
            "asymmetric" => unscaled(at),
            "tf_crop_and_resize" if self.output == 1 => {
                round(round(first + last) * (input - 1.0) / 2.0)
            }
            "align_corners" | "tf_crop_and_resize" => {
                let way = round(round(at * round(last - first)) * (input - 1.0));
                round(round(first * (input - 1.0)) + round(way / (output - 1.0)))
            }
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
        let default = match is_early(n) {
            true if self.scale.0 < self.scale.1 => "ceil",
            true => "floor",
            false => "round_prefer_floor",
        };
        let round: fn(f64) -> f64 = match n.text_or("nearest_mode", default)? {
            "round_prefer_floor" => |at| (at - 0.5 - TIE).ceil(),
            "round_prefer_ceil" => |at| (at + 0.5 + TIE).floor(),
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
