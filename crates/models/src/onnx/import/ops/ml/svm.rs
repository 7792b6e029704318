//! Support vector machines, laid out as LIBSVM has them.

use tritonia_core::{Axes, DType, Result, Tensor, bail, ensure, repeat};

use super::{labels, numbers, opposed, rows, samples, transformed, vector};
use crate::onnx::import::interpreter::Rule::{Many, One};
use crate::onnx::import::interpreter::{Call, OnnxNode, OperatorTable};

pub(super) const OPERATORS: OperatorTable =
    &[("SVMClassifier", Many(classify)), ("SVMRegressor", One(regress))];

/// A classifier's graph grows with the number of pairs of classes.
const MOST_CLASSES: usize = 128;

/// `[samples, count]`, in f64: the sums over support vectors cancel heavily.
fn kernel(n: &Call, count: usize) -> Result<Tensor> {
    let (x, vectors) =
        (samples(n, 0)?.cast(DType::F64), rows(n, "support_vectors", count, DType::F64)?);
    let Ok(settings) = <[f32; 3]>::try_from(n.floats("kernel_params")?.unwrap_or(&[0.0; 3])) else {
        bail!("`kernel_params` must hold gamma, coef0 and the degree");
    };
    let [gamma, shift, degree] = settings.map(f64::from);
    let products = || x.matmul(&vectors.transpose());
    Ok(match n.text_or("kernel_type", "LINEAR")? {
        "LINEAR" => products(),
        "POLY" => (products() * gamma + shift).pow(degree),
        "SIGMOID" => (products() * gamma + shift).tanh(),
        "RBF" => {
            let centre = vectors.mean_over(0);
            let (x, vectors) = (&x - &centre, &vectors - centre);
            let lengths = x.square().sum_over(Axes::keep(1)) + vectors.square().sum_over(1);
            ((x.matmul(&vectors.transpose()) * 2 - lengths) * gamma).exp()
        }
        other => return n.refuse(format!("the kernel `{other}`")),
    })
}

fn regress(n: &Call) -> Result<Tensor> {
    let x = samples(n, 0)?;
    let terms = match n.int_or("n_supports", 0)? {
        ..=0 => x.cast(DType::F64),
        count => kernel(n, count as usize)?,
    };
    let weights = rows(n, "coefficients", 1, DType::F64)?.transpose();
    let y = (terms.matmul(&weights) + numbers(n, "rho", DType::F64)?).cast(x.dtype());
    transformed(n, &if n.flag("one_class")? { y.greater(0).select(1, -y.ones_like()) } else { y })
}

/// Each pair of classes has a machine, which votes for the first if its score is positive.
fn classify(n: &Call) -> Result<Vec<Tensor>> {
    let (labels, dtype) = (labels(n, "classlabels_ints")?, samples(n, 0)?.dtype());
    let classes = labels.len();
    if !(2..=MOST_CLASSES).contains(&classes) {
        return n.refuse(format!("a machine for {classes} classes, not 2 to {MOST_CLASSES},"));
    }
    n.required("vectors_per_class", OnnxNode::ints)?;
    let sizes = n.sizes_or("vectors_per_class", classes, 0)?;
    let total = sizes.iter().fold(0, |total: usize, &size| total.saturating_add(size));
    let (terms, weights) = (kernel(n, total)?, rows(n, "coefficients", classes - 1, DType::F64)?);
    // What the vectors of each class add to its machine against each other class.
    let (mut shares, mut start) = (Vec::new(), 0);
    for size in sizes {
        let own = |x: &Tensor| x.slice_by(1, start, size, 1);
        shares.push(own(&terms).matmul(&own(&weights).transpose()));
        start += size;
    }
    let shares = Tensor::concat(&shares, 1);
    let pairs: Vec<_> = (0..classes).flat_map(|i| (i + 1..classes).map(move |j| (i, j))).collect();
    let each = |f: &dyn Fn(usize, usize) -> usize| {
        vector(&pairs.iter().map(|&(i, j)| f(i, j) as i64).collect::<Vec<_>>())
    };
    let scores = shares.take(1, &each(&|i, j| i * (classes - 1) + j - 1))
        + shares.take(1, &each(&|i, j| j * (classes - 1) + i))
        + numbers(n, "rho", DType::F64)?;
    let wins = scores.greater(0).cast(DType::F64);
    let votes = wins.scatter_add(1, &each(&|i, _| i), classes)
        + (1.0 - &wins).scatter_add(1, &each(&|_, j| j), classes);
    let scores = if let Some(slopes @ [_, ..]) = n.floats("prob_a")? {
        ensure!(slopes.len() == pairs.len(), "`prob_a` needs a number for each pair of classes");
        let odds = scores * numbers(n, "prob_a", DType::F64)? + numbers(n, "prob_b", DType::F64)?;
        let first = (-odds).sigmoid().clamp(1e-7, 1.0 - 1e-7);
        let table = first.scatter_add(1, &each(&|i, j| i * classes + j), classes * classes)
            + (1.0 - &first).scatter_add(1, &each(&|i, j| j * classes + i), classes * classes);
        coupled(&table.reshape([table.dim(0), classes.into(), classes.into()]), classes)?
    } else if classes == 2 {
        opposed(&scores)
    } else {
        scores
    };
    Ok(vec![vector(&labels).take(0, &votes.arg_max(1)), transformed(n, &scores.cast(dtype))?])
}

/// The probability of each class from that of `i` against `j`, by the second method of Wu, Lin and
/// Weng (2004). It stops where LIBSVM does, which is well short of convergence.
fn coupled(pairwise: &Tensor, classes: usize) -> Result<Tensor> {
    const SWEEPS: usize = 100;
    let diagonal = pairwise.square().sum_over(1);
    let eye = Tensor::eye(classes, DType::F64);
    let matrix = &eye * diagonal.unsqueeze(1) - pairwise * pairwise.transpose();
    let residual = |p: &Tensor| {
        let product = (&matrix * p.unsqueeze(1)).sum_over(2);
        (&product * p).sum_over(Axes::keep(1)) - product
    };
    let start = diagonal.ones_like() / classes as f64;
    let (end, ()) = repeat(SWEEPS, &start, |before| {
        let mut p = before.clone();
        for class in 0..classes {
            p = &p + residual(&p) / &diagonal * eye.at(0, class as isize);
            p = &p / p.sum_over(Axes::keep(1));
        }
        let error = residual(before).abs().max_over(Axes::keep(1));
        Ok((error.less(0.005 / classes as f64).select(before, p), ()))
    })?;
    Ok(end)
}
