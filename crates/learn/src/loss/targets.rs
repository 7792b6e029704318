//! Matches targets and weights to predictions. Nothing here broadcasts by accident.

use tritonia_core::internal::{check_in_replay, current, elements, untraced};
use tritonia_core::{DType, Dim, Result, Tensor, bail, checked, ensure};

pub(super) fn same_lengths(a: &[Dim], b: &[Dim]) -> bool {
    a.len() == b.len()
        && a.iter().zip(b).all(|(a, b)| current(a) == current(b))
        && a.iter().zip(b).all(|(a, b)| a.matches(b))
}

/// `tensor` in `shape`, if the two are equal or differ only by one channel axis of length 1.
fn conformed(tensor: &Tensor, shape: &[Dim]) -> Option<Tensor> {
    let own = tensor.dims();
    let with_channel = |short: &[Dim]| {
        let (samples, rest) = short.split_at(short.len().min(1));
        [samples, &[1.into()], rest].concat()
    };
    if same_lengths(&own, shape) {
        return Some(tensor.clone());
    }
    let fits = same_lengths(&with_channel(&own), shape) || same_lengths(&own, &with_channel(shape));
    fits.then(|| tensor.reshape(shape))
}

/// `target` in the shape and type of `prediction`.
pub fn like(prediction: &Tensor, target: &Tensor) -> Result<Tensor> {
    let (shape, dtype) = (prediction.dims(), prediction.dtype());
    ensure!(dtype.is_float(), Shape: "the prediction must be f32 or f64, not {dtype}");
    let Some(target) = conformed(target, &shape) else {
        bail!(Shape: "the prediction has shape {shape:?}, but the target has shape {:?}", target.dims());
    };
    Ok(target.cast(dtype))
}

/// What a classifier is to predict, in the shape of its scores.
pub(crate) enum Classes {
    /// A mask that is true at each label.
    Chosen(Tensor),
    Probabilities(Tensor),
}

/// Reads `target` as labels or as probabilities, whichever its shape fits.
pub(crate) fn classes(scores: &Tensor, target: &Tensor) -> Result<Classes> {
    let shape = scores.dims();
    ensure!(
        shape.len() >= 2 && current(&shape[1]) >= 2,
        Shape: "the scores must be [samples, classes, ..] with two classes or more, not {shape:?}: \
         for one score, use the binary cross-entropy"
    );
    if same_lengths(&target.dims(), &shape) {
        return Ok(Classes::Probabilities(target.cast(scores.dtype())));
    }
    let label_shape = [&shape[..1], &shape[2..]].concat();
    let Some(labels) = conformed(target, &label_shape) else {
        bail!(
            Shape: "scores of shape {shape:?} need labels of shape {label_shape:?} or probabilities of \
             shape {shape:?}, but the target has shape {:?}",
            target.dims()
        );
    };
    let all = Tensor::arange(&shape[1], DType::I64);
    let mut labels = labels.cast(DType::I64);
    let count = current(&shape[1]) as f64;
    if target.is_traced() {
        let is_whole = || target.cast(DType::I64).cast(target.dtype()).equal(target);
        if !check_in_replay(|| is_within(target, count - 1.0) & is_whole()) {
            // Looking the labels up makes one that is out of range an error.
            labels = all.take(0, &labels);
        }
    } else {
        let valid = |label: f64| (0.0..count).contains(&label) && label.fract() == 0.0;
        if let Some((label, place)) = first_invalid(target, valid)? {
            let last = count - 1.0;
            bail!(Index: "label {label}{place} is out of range: the {count} classes are 0 to {last}");
        }
    }
    Ok(Classes::Chosen(labels.unsqueeze(1).equal(along_channels(&all, shape.len()))))
}

/// The mask of the elements from 0 to `largest`.
pub(super) fn is_within(target: &Tensor, largest: f64) -> Tensor {
    let target = target.cast(DType::F64);
    target.greater_equal(0) & target.less_equal(largest)
}

/// The first element that is not `valid`, with words for its row if there are several.
pub fn first_invalid(
    tensor: &Tensor,
    valid: impl Fn(f64) -> bool,
) -> Result<Option<(f64, String)>> {
    fn search<T: Copy>(
        values: &[T],
        widen: fn(T) -> f64,
        valid: impl Fn(f64) -> bool,
    ) -> Option<(usize, f64)> {
        values.iter().map(|&value| widen(value)).enumerate().find(|&(_, value)| !valid(value))
    }
    let found = match tensor.dtype() {
        DType::F32 => search(elements::<f32>(tensor)?, f64::from, valid),
        DType::F64 => search(elements::<f64>(tensor)?, f64::from, valid),
        DType::I64 => search(elements::<i64>(tensor)?, |value| value as f64, valid),
        _ => search(elements::<bool>(tensor)?, f64::from, valid),
    };
    Ok(found.map(|(position, value)| match tensor.shape().split_first() {
        Some((2.., row)) => {
            (value, format!(" in row {}", position / row.iter().product::<usize>()))
        }
        _ => (value, String::new()),
    }))
}

/// A vector, shaped to broadcast along axis 1 of a tensor of this rank.
pub(crate) fn along_channels(vector: &Tensor, rank: usize) -> Tensor {
    vector.reshape(vector.dims().into_iter().chain((2..rank).map(|_| 1.into())))
}

/// `weights`, whose axes are the leading ones of `tensor`, in the shape of `tensor`.
pub fn spread(weights: &Tensor, tensor: &Tensor) -> Result<Tensor> {
    let (own, shape) = (weights.dims(), tensor.dims());
    if let Some(weights) = conformed(weights, &shape) {
        return Ok(weights);
    }
    let fits = own.len() <= shape.len()
        && own.iter().zip(&shape).all(|(own, full)| [1, current(full)].contains(&current(own)));
    ensure!(fits, Shape: "weights of shape {own:?} do not fit the leading axes of {shape:?}");
    let trailing = (own.len()..shape.len()).map(|_| 1.into());
    Ok(weights.reshape(own.iter().cloned().chain(trailing)).broadcast_to(shape))
}

/// Where `weights` are not 0, in the shape of `target`.
fn kept(weights: &Tensor, target: &Tensor) -> Result<Tensor> {
    // Weights for labels have no axis for the classes, which probabilities do.
    let kept =
        spread(weights, target).or_else(|error| match weights.rank() + 1 == target.rank() {
            true => spread(&weights.unsqueeze(1), target).map_err(|_| error),
            false => Err(error),
        })?;
    Ok(kept.cast(DType::Bool))
}

/// The mask of the elements of `target` that neither `weights` nor `others` leave out.
pub(crate) fn both(target: &Tensor, weights: &Tensor, others: Option<&Tensor>) -> Result<Tensor> {
    let own = kept(weights, target)?;
    others.map_or(Ok(own.clone()), |others| Ok(own & kept(others, target)?))
}

/// Weights with one for each label. A mask of probabilities loses its axis of classes.
pub(crate) fn per_label(weights: &Tensor, scores: &Tensor) -> Tensor {
    let is_mask = weights.dtype() == DType::Bool && weights.rank() >= 2;
    match is_mask && same_lengths(&weights.dims(), &scores.dims()) {
        true => weights.max_over(1),
        false => weights.clone(),
    }
}

/// `target` with zeros where the weight is 0, so that a NaN there cannot reach the gradient.
pub(crate) fn zeroed_where_masked(target: &Tensor, weights: &Tensor) -> Result<Tensor> {
    let blank = || Ok(kept(weights, target)?.select(target, 0));
    // Labels keep their values, so that an error can name one.
    let labels = target.dtype() == DType::I64 && !target.is_traced() && !weights.is_traced();
    if labels { untraced(|| checked(blank)) } else { blank() }
}
