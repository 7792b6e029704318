//! Estimates of the inverse Hessian.

use std::collections::VecDeque;

use tritonia_core::Result;
use tritonia_core::internal::{RankTwo, Symmetric};

use super::Update;

/// What one step has shown of the curvature.
pub(super) struct Pair {
    /// `s`
    pub step: Vec<f64>,
    /// `y`, the change of the gradient.
    pub change: Vec<f64>,
    /// `s' H^-1 s`, which is what the estimate `H` had predicted for `y' s`.
    pub predicted: f64,
}

#[derive(Default)]
pub(super) struct InverseHessian {
    /// The history of L-BFGS, oldest first; or the one pair that the matrix has yet to take in.
    pub pairs: VecDeque<Pair>,
    /// A dense estimate, and the update that it will get when it is next multiplied.
    pub dense: Option<(Symmetric, RankTwo)>,
}

impl InverseHessian {
    /// Whether the estimate is still the identity.
    pub fn is_identity(&self) -> bool {
        self.pairs.is_empty() && self.dense.is_none()
    }

    /// Leaves out a pair that would cost the estimate its positive definiteness.
    pub fn learn(&mut self, formula: Update, pair: Pair) {
        let Pair { step, change, .. } = &pair;
        if dot(step, change) > f64::EPSILON * norm(step) * norm(change) {
            if formula == Update::Limited(self.pairs.len()) {
                self.pairs.pop_front();
            }
            self.pairs.push_back(pair);
        }
    }

    /// The estimate times `gradient`.
    pub fn times(&mut self, formula: Update, gradient: &[f64]) -> Result<Vec<f64>> {
        if let Update::Limited(_) = formula {
            return Ok(self.two_loops(gradient));
        }
        let size = gradient.len();
        let (matrix, pending) =
            self.dense.get_or_insert_with(|| (Symmetric::identity(size), RankTwo::none(size)));
        let change = self.pairs.back().map_or(gradient, |pair| &pair.change);
        let [z, mut product] = matrix.update_and_multiply(pending, [change, gradient])?;
        // The next update needed this pass, so it acts on the product now and on the matrix later.
        let next = self.pairs.pop_back().and_then(|pair| update(formula, pair, &z));
        *pending = next.unwrap_or_else(|| RankTwo::none(size));
        product.iter_mut().for_each(|element| *element *= pending.scale);
        for (left, right) in pending.left.iter().zip(&pending.right) {
            add_scaled(&mut product, dot(right, gradient), left);
        }
        Ok(product)
    }

    /// Nocedal and Wright (2006), algorithm 7.4.
    fn two_loops(&self, gradient: &[f64]) -> Vec<f64> {
        let mut product = gradient.to_vec();
        let mut weights = Vec::with_capacity(self.pairs.len());
        for Pair { step, change, .. } in self.pairs.iter().rev() {
            let curvature = dot(step, change);
            let weight = dot(step, &product) / curvature;
            add_scaled(&mut product, -weight, change);
            weights.push((weight, curvature));
        }
        if let Some(Pair { change, .. }) = self.pairs.back() {
            let scale = weights[0].1 / dot(change, change);
            product.iter_mut().for_each(|element| *element *= scale);
        }
        for (pair, (weight, curvature)) in self.pairs.iter().zip(weights.into_iter().rev()) {
            let correction = weight - dot(&pair.change, &product) / curvature;
            add_scaled(&mut product, correction, &pair.step);
        }
        product
    }
}

/// `H <- (H - z z' / y'z + phi y'z v v') / tau + s s' / y's`, with `z = H y` and
/// `v = s / y's - z / y'z`. BFGS has `phi = tau = 1`.
///
/// It is written in `s` and `v`, since `phi` is huge where `s` and `z` are nearly parallel.
fn update(formula: Update, pair: Pair, z: &[f64]) -> Option<RankTwo> {
    let Pair { step: s, change: y, predicted } = pair;
    let (ys, yz) = (dot(&y, &s), dot(&y, z));
    let (phi, tau) = match formula {
        Update::Broyden if s.len() > 1 => self_scaling(yz / ys, predicted / ys, s.len()),
        _ => (1.0, 1.0),
    };
    let v = combined(1.0 / ys, &s, -1.0 / yz, z);
    let (sv, vv) = (yz / ys / tau, (phi - 1.0) * yz / tau);
    let ss = (1.0 - sv) / ys;
    let right = [combined(ss, &s, sv, &v), combined(sv, &s, vv, &v)];
    let sound = yz > 0.0 && tau > 0.0 && right.iter().flatten().all(|value| value.is_finite());
    sound.then(|| RankTwo { scale: 1.0 / tau, left: [s, v], right })
}

/// `phi` and `tau` of self-scaled Broyden, in the letters of Urban, Stefanou and Pons (2025).
fn self_scaling(h: f64, b: f64, size: usize) -> (f64, f64) {
    let a = (b * h - 1.0).max(1e-14);
    let rho = (h * (1.0 - (a / (1.0 + a)).sqrt())).min(1.0);
    let theta = ((rho - 1.0) / a).max((1.0 / rho).min((1.0 - b) / b));
    let sigma = 1.0 + a * theta;
    let (q, m) = (sigma.abs().powf(1.0 / (1.0 - size as f64)), (1.0 / b).min(1.0));
    let tau = if theta <= 0.0 { (m * q).min(sigma) } else { m * q.min(1.0 / theta) };
    ((1.0 - theta) / sigma, tau)
}

/// In several sums, which the compiler can keep in vectors.
pub(in crate::optim) fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

pub(super) fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// `a x + b y`
pub(super) fn combined(a: f64, x: &[f64], b: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| a * x + b * y).collect()
}

fn add_scaled(sum: &mut [f64], factor: f64, term: &[f64]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += factor * term);
}
