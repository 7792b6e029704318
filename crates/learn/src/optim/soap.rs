//! SOAP: Adam in the eigenbasis of Shampoo's preconditioner.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{DType, Result, Tensor, compile};

use super::Rule;
use super::quasi_newton::dot;
use super::rules::{check_memory, check_size, decaying_sum};

/// A longer axis is not rotated, since its basis would cost more than the step.
const LONGEST_AXIS: usize = 256;
/// The bases are renewed after so many steps, and after each of the first so many.
const PERIOD: u64 = 20;
/// The share of the mean eigenvalue that is added to all, so that directions with no gradient stay put.
const RIDGE: f64 = 1e-7;

/// SOAP, after Vyas et al. (2024). A good rate is a few times Adam's.
///
/// It rotates the last two axes of each parameter, so that the rows and the columns of its gradient
/// are uncorrelated, and takes Adam's step there. On fits to derivatives that needs several times
/// fewer steps. Vectors, and axes longer than 256, are left to Adam.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "Shampoo")]
pub struct Soap {
    betas: (f64, f64),
    epsilon: f64,
}

impl Default for Soap {
    fn default() -> Self {
        Self { betas: (0.95, 0.99), epsilon: 1e-12 }
    }
}

impl Soap {
    /// With betas of 0.95 and 0.99, and an epsilon of 1e-12.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the memory of the mean gradient, and that of its squares and covariances.
    #[must_use]
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self { betas: (first, second), ..self }
    }

    tritonia_core::setters! {
        /// Is added to the root of the mean square.
        pub fn epsilon(epsilon: f64) { epsilon }
    }
}

/// `left x right'`, for each of the two that is a matrix.
fn sandwich(left: &Tensor, x: &Tensor, right: &Tensor) -> Tensor {
    let x = if left.rank() == 0 { x.clone() } else { left.matmul(x) };
    if right.rank() == 0 { x } else { x.matmul(&right.transpose()) }
}

/// The state is the mean and the mean square in the rotated axes, then a covariance for each side,
/// and then a basis for each, in rows. A side that is not rotated has plain numbers.
impl Rule for Soap {
    fn name(&self) -> &str {
        "soap"
    }

    fn slots(&self) -> usize {
        6
    }

    fn factors(&self, rate: f64, step: u64) -> Result<Vec<f64>> {
        let (first, second) = self.betas;
        check_memory("the first beta", first)?;
        check_memory("the second beta", second)?;
        check_size("epsilon", self.epsilon)?;
        let share = |memory: f64| (1.0 - memory) / (1.0 - memory.powf(step as f64));
        Ok(vec![rate * share(first), share(second)])
    }

    fn update(
        &self,
        _: &Tensor,
        gradient: &Tensor,
        state: &mut [Tensor],
        factors: &[Tensor],
    ) -> Tensor {
        let [mean, squares, rows, columns, left, right] = state else {
            unreachable!("there are six slots")
        };
        let (rotated, memory) = (sandwich(left, gradient, right), self.betas.1);
        *mean = decaying_sum(mean, &rotated, self.betas.0);
        *squares = decaying_sum(squares, &rotated.square(), memory);
        if rows.rank() > 0 {
            *rows = decaying_sum(rows, &gradient.matmul(&gradient.transpose()), memory);
        }
        if columns.rank() > 0 {
            *columns = decaying_sum(columns, &gradient.transpose().matmul(gradient), memory);
        }
        let root = (&*squares * &factors[1]).sqrt() + self.epsilon;
        let step = root.equal(0).select(0, &*mean * &factors[0] / &root);
        let back =
            |basis: &Tensor| if basis.rank() == 0 { basis.clone() } else { basis.transpose() };
        sandwich(&back(left), &step, &back(right))
    }

    fn first_state(&self, parameter: &Tensor) -> Option<Vec<Tensor>> {
        let (shape, dtype) = (parameter.shape(), parameter.dtype());
        let identity = |side: usize| match shape.split_last_chunk::<2>() {
            Some((batch, lengths)) if (2..=LONGEST_AXIS).contains(&lengths[side]) => {
                let length = lengths[side];
                Tensor::eye(length, dtype).broadcast_to([batch, &[length, length]].concat())
            }
            _ => Tensor::scalar(1.0, dtype),
        };
        let (zeros, left, right) = (parameter.zeros_like(), identity(0), identity(1));
        let state = [zeros.clone(), zeros, left.zeros_like(), right.zeros_like(), left, right];
        Some(state.map(with_fixed_shape).into())
    }

    fn slots_like_parameter(&self) -> usize {
        2
    }

    fn renew(&self, state: &mut [Tensor], step: u64) -> Result<()> {
        if step > PERIOD && !step.is_multiple_of(PERIOD) {
            return Ok(());
        }
        let [mean, squares, rows, columns, left, right] = state else {
            unreachable!("there are six slots")
        };
        let bases = [improved(left, rows)?, improved(right, columns)?];
        let moved = compile(|| {
            let turn = |new: &Tensor, old: &Tensor| match new.rank() {
                0 => new.clone(),
                _ => new.matmul(&old.transpose()),
            };
            let (a, b) = (turn(&bases[0], left), turn(&bases[1], right));
            Ok((sandwich(&a, mean, &b), sandwich(&a.square(), squares, &b.square())))
        })?;
        [*mean, *squares] = [moved.0, moved.1].map(with_fixed_shape);
        [*left, *right] = bases.map(with_fixed_shape);
        Ok(())
    }
}

/// One round of orthogonal iteration towards the eigenvectors of each `covariance`.
fn improved(basis: &Tensor, covariance: &Tensor) -> Result<Tensor> {
    let Some(&size) = basis.shape().last() else { return Ok(basis.clone()) };
    let (old, images) = compile(|| {
        let old = basis.cast(DType::F64);
        Ok((old.clone(), old.matmul(&covariance.cast(DType::F64))))
    })?;
    let (images, mut all) = (images.to_vec::<f64>()?, old.to_vec::<f64>()?);
    for (basis, images) in all.chunks_mut(size * size).zip(images.chunks(size * size)) {
        let pairs = || basis.chunks(size).zip(images.chunks(size));
        let values = Vec::from_iter(pairs().map(|(own, image)| dot(own, image)));
        let mean = values.iter().sum::<f64>() / size as f64;
        if !mean.is_normal() {
            continue;
        }
        let mut order = Vec::from_iter(pairs().zip(&values));
        order.sort_by(|a, b| b.1.total_cmp(a.1));
        let shifted = order.iter().flat_map(|((own, image), _)| own.iter().zip(*image));
        let mut rows = Vec::from_iter(shifted.map(|(own, image)| image / mean + RIDGE * own));
        if orthonormalise(&mut rows, size) {
            basis.copy_from_slice(&rows);
        }
    }
    Ok(Tensor::new(&all, basis.shape())?.cast(basis.dtype()))
}

/// Modified Gram-Schmidt. It is false if the rows are not independent.
fn orthonormalise(rows: &mut [f64], size: usize) -> bool {
    (0..size).all(|number| {
        let (row, later) = rows[number * size..].split_at_mut(size);
        let length = dot(row, row).sqrt();
        row.iter_mut().for_each(|value| *value /= length);
        for other in later.chunks_mut(size) {
            let overlap = dot(row, other);
            other.iter_mut().zip(&*row).for_each(|(value, own)| *value -= overlap * own);
        }
        length > 1e-12
    })
}
