//! The normal equations of a large model, without their matrix: conjugate gradients, preconditioned
//! with a randomised Nyström approximation (Frangella, Tropp and Udell, 2023).

use tritonia_core::internal::{NormalEquations, Rows};
use tritonia_core::{DType, Result, Rng, Tensor, compile};

use crate::optim::quasi_newton::dot;

const MOST_ITERATIONS: usize = 100;
/// Iterations end when the preconditioned residual has fallen to this share.
const TOLERANCE: f64 = 1e-2;

/// Multiplies each row of a matrix by `J'J`.
pub(super) type Products<'a> = dyn Fn(&Tensor) -> Result<Tensor> + 'a;

/// `J'J` is about `B'B`, for a `B` of few rows.
pub(super) struct Sketch {
    rows: Tensor,
    /// Of `BB'`.
    small: NormalEquations,
    /// About the largest eigenvalue that `B` leaves out.
    rest: f64,
    damping: f64,
    /// An estimate of the mean of the diagonal of `J'J`.
    pub mean: f64,
}

/// The normal equations of a matrix.
fn gram(matrix: &Tensor) -> Result<NormalEquations> {
    let (pitch, values) = (matrix.shape()[1], matrix.to_vec::<f64>()?);
    let (mut all, columns) = (NormalEquations::new(pitch)?, Vec::from_iter(0..pitch));
    for values in values.chunks(512 * pitch) {
        let weights = &vec![1.0; values.len() / pitch];
        all.add(Rows { values, pitch, columns: &columns, weights })?;
    }
    Ok(all)
}

/// The lower Cholesky factor of a small matrix, with its diagonal raised past rounding, inverted.
fn whitening(core: &[f64], rank: usize) -> Result<Tensor> {
    let floor = 1e-12 * (0..rank).map(|n| core[n * rank + n]).sum::<f64>() + f64::MIN_POSITIVE;
    let (mut lower, mut inverse) = (vec![0.0; rank * rank], vec![0.0; rank * rank]);
    for row in 0..rank {
        for column in 0..=row {
            let known = dot(&lower[row * rank..][..column], &lower[column * rank..][..column]);
            let rest = core[row * rank + column] - known;
            lower[row * rank + column] = match row == column {
                true => (rest.max(0.0) + floor).sqrt(),
                false => rest / lower[column * rank + column],
            };
        }
        for column in 0..=row {
            let known = (column..row).map(|k| lower[row * rank + k] * inverse[k * rank + column]);
            let unit = f64::from(row == column);
            inverse[row * rank + column] = (unit - known.sum::<f64>()) / lower[row * rank + row];
        }
    }
    Tensor::new(&inverse, [rank, rank])
}

impl Sketch {
    pub fn new(size: usize, rank: usize, rng: &mut Rng, products: &Products) -> Result<Self> {
        let probes = rng.normal([rank, size], DType::F64);
        let images = products(&probes)?;
        let core = compile(|| Ok(probes.matmul(&images.transpose())))?.to_vec::<f64>()?;
        let mean = (0..rank).map(|n| core[n * rank + n]).sum::<f64>() / (rank * size) as f64;
        let whitening = whitening(&core, rank)?;
        let rows = compile(|| Ok(whitening.matmul(&images)))?;
        let mut small = gram(&rows.transpose())?;
        let rest = match small.factor(&vec![1e-14 * mean * size as f64; rank])? {
            true => small.pivots().iter().fold(f64::INFINITY, |least, x| least.min(x * x)),
            false => 0.0,
        };
        Ok(Self { rows, small, rest, damping: 0.0, mean })
    }

    /// Prepares to solve with `J'J + damping I`.
    pub fn damp(&mut self, damping: f64) -> Result<bool> {
        self.damping = damping;
        self.small.factor(&vec![self.rest + damping; self.small.size()])
    }

    /// A multiple of the inverse of `B'B + (rest + damping) I`, by Woodbury's identity.
    fn precondition(&self, vector: &[f64]) -> Result<Vec<f64>> {
        let vector = Tensor::vector(vector);
        let mut along = compile(|| Ok(self.rows.matmul(&vector.unsqueeze(1))))?.to_vec()?;
        self.small.solve(&mut along)?;
        let along = Tensor::vector(&along);
        compile(|| Ok(&vector - along.unsqueeze(0).matmul(&self.rows).flatten(0)))?.to_vec()
    }

    pub fn solve(&self, right: &mut [f64], products: &Products) -> Result<()> {
        let mut rest = right.to_vec();
        let mut direction = self.precondition(&rest)?;
        let first = dot(&rest, &direction);
        let mut size = first;
        right.fill(0.0);
        for _ in 0..MOST_ITERATIONS {
            let mut image = products(&Tensor::new(&direction, [1, rest.len()])?)?.to_vec()?;
            image
                .iter_mut()
                .zip(&direction)
                .for_each(|(y, x): (&mut f64, _)| *y += self.damping * x);
            let length = size / dot(&direction, &image);
            if !(length.is_finite() && length > 0.0) {
                break;
            }
            right.iter_mut().zip(&direction).for_each(|(x, step)| *x += length * step);
            rest.iter_mut().zip(&image).for_each(|(rest, step)| *rest -= length * step);
            let (next, before) = (self.precondition(&rest)?, size);
            size = dot(&rest, &next);
            if size <= TOLERANCE * TOLERANCE * first {
                break;
            }
            direction.iter_mut().zip(next).for_each(|(x, next)| *x = next + size / before * *x);
        }
        Ok(())
    }
}
