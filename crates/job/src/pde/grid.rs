//! Pairs the values in an array with their points.

use tritonia_core::{DType, Result, Tensor, bail, ensure};

/// Two values that differ by less than this share of the largest are the same but for rounding.
const ROUNDING: f64 = 1e-12;

/// The points, row after row, and their values. There is a value for each element of the axes, or
/// a grid over them, whose axes are those variables that `order` lists. NaN is no value.
pub fn paired(
    variables: &[String],
    axes: &[Tensor],
    values: &Tensor,
    order: Option<&[usize]>,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let lengths: Vec<_> = axes.iter().map(|axis| axis.shape().iter().product()).collect();
    let shape = values.shape();
    let is_list = lengths.iter().all(|&length| length == shape.iter().product::<usize>());
    let values = if is_list {
        ensure!(order.is_none(), "`axes` is for a grid, and this has a value for each point");
        check_list(variables, axes, &shape)?;
        values.clone()
    } else {
        let order = match order {
            Some(order) => order.to_vec(),
            None => told_order(variables, &lengths, values)?,
        };
        let expected: Vec<_> = order.iter().map(|&variable| lengths[variable]).collect();
        ensure!(shape == expected, "its shape is {shape:?}, but its axes have {expected:?} values");
        let mut positions: Vec<_> = (0..order.len() as isize).collect();
        positions.sort_by_key(|&position| order[position as usize]);
        values.permute(positions)
    };
    let axes = axes.iter().map(Tensor::to_vec).collect::<Result<Vec<Vec<f64>>>>()?;
    let (mut points, mut kept) = (Vec::new(), Vec::new());
    for (position, value) in
        values.to_vec::<f64>()?.into_iter().enumerate().filter(|(_, v)| !v.is_nan())
    {
        for (number, axis) in axes.iter().enumerate() {
            let stride: usize = if is_list { 1 } else { lengths[number + 1..].iter().product() };
            points.push(axis[position / stride % axis.len()]);
        }
        kept.push(value);
    }
    ensure!(!kept.is_empty(), "it has no values");
    ensure!(kept.iter().chain(&points).all(|x| x.is_finite()), "a value or a point is not finite");
    Ok((points, kept))
}

/// Arrays with as many elements may still be each other's transposes.
fn check_list(variables: &[String], axes: &[Tensor], shape: &[usize]) -> Result<()> {
    let long = |shape: &[usize]| Vec::from_iter(shape.iter().copied().filter(|&own| own > 1));
    for (name, own) in variables.iter().zip(axes.iter().map(Tensor::shape)) {
        let is_flat = long(&own).len() <= 1 || long(shape).len() <= 1;
        ensure!(
            is_flat || long(&own) == long(shape),
            "its shape is {shape:?}, but that of `{name}` is {own:?}"
        );
    }
    Ok(())
}

/// The variable along each axis of a grid, as far as the shapes tell.
fn told_order(variables: &[String], lengths: &[usize], values: &Tensor) -> Result<Vec<usize>> {
    let (shape, mut order) = (values.shape(), Vec::new());
    for length in &shape {
        order.extend((0..lengths.len()).find(|n| lengths[*n] == *length && !order.contains(n)));
    }
    ensure!(
        order.len() == shape.len() && order.len() == lengths.len(),
        "its shape is {shape:?}, but the variables have the lengths {lengths:?}"
    );
    for (first, &length) in shape.iter().enumerate() {
        let Some(second) = (first + 1..shape.len()).find(|&other| shape[other] == length) else {
            continue;
        };
        if !is_symmetric(values, first, second)? {
            let names = |order: &[usize]| Vec::from_iter(order.iter().map(|&n| &variables[n]));
            let mut other = order.clone();
            other.swap(first, second);
            bail!(
                "`{}` and `{}` both have {length} values, so the order of its axes cannot be \
                 told: give `axes = {:?}` or `axes = {:?}` beside `file`",
                variables[order[first]],
                variables[order[second]],
                names(&order),
                names(&other)
            );
        }
    }
    Ok(order)
}

/// Whether the order of two axes makes no difference.
fn is_symmetric(values: &Tensor, first: usize, second: usize) -> Result<bool> {
    let mut positions: Vec<_> = (0..values.shape().len() as isize).collect();
    positions.swap(first, second);
    let own = values.cast(DType::F64).to_vec::<f64>()?;
    let swapped = values.permute(positions).cast(DType::F64).to_vec::<f64>()?;
    let least = ROUNDING * own.iter().map(|value| value.abs()).fold(0.0, f64::max);
    Ok(own.iter().zip(swapped).all(|(a, b)| (a - b).abs() <= least || a.is_nan() && b.is_nan()))
}
