//! An objective's blocks of residuals, as a least-squares problem.

use tritonia_core::internal::{Gram, NormalEquations, Tile, elements};
use tritonia_core::{Result, Rng, Tensor, bail, compile, grad, jvp, vmap};

use super::marquardt::LeastSquares;
use super::sketch::Sketch;
use crate::optim::Residuals;

/// The most directions that are carried through a model at once.
const DIRECTIONS: usize = 8;

pub(super) enum Curvature {
    Dense(NormalEquations),
    /// With its rank and its random numbers, and no sketch before the first is drawn.
    Sketched(usize, Rng, Option<Sketch>),
}

pub(super) struct Blocks<'a> {
    residuals: &'a dyn Residuals,
    curvature: Curvature,
    /// Where the Jacobian is taken.
    at: Tensor,
    lengths: Vec<usize>,
}

impl<'a> Blocks<'a> {
    pub fn new(residuals: &'a dyn Residuals, curvature: Curvature) -> Self {
        Self { residuals, curvature, at: Tensor::vector::<f64>(&[]), lengths: Vec::new() }
    }
}

/// Each row of `directions` times `J'J`.
fn products(residuals: &dyn Residuals, at: &Tensor, directions: &Tensor) -> Result<Tensor> {
    let (size, all) = (directions.shape()[1], elements::<f64>(directions)?);
    let mut sums = vec![0.0; all.len()];
    for (own, sums) in all.chunks(DIRECTIONS * size).zip(sums.chunks_mut(DIRECTIONS * size)) {
        let own = Tensor::new(own, [own.len() / size, size])?;
        for block in 0..residuals.blocks() {
            let images = vmap(&own, |direction| {
                let (_, image) = jvp(at, direction, |x| residuals.block(block, x))?;
                grad(at, |x| Ok((residuals.block(block, x)? * image.stop_gradient()).sum()))
            })?;
            sums.iter_mut().zip(elements::<f64>(&images)?).for_each(|(sum, own)| *sum += own);
        }
    }
    residuals.sum_over_ranks(&mut sums)?;
    Tensor::new(&sums, directions.shape())
}

impl LeastSquares for Blocks<'_> {
    fn residuals(&mut self, x: &[f64]) -> Result<(Vec<f64>, f64)> {
        let (x, mut all) = (Tensor::vector(x), Vec::new());
        self.lengths.clear();
        for block in 0..self.residuals.blocks() {
            let own = self.residuals.block(block, &x)?.to_vec::<f64>()?;
            self.lengths.push(own.len());
            all.extend(own);
        }
        let mut loss = [all.iter().map(|value| value * value).sum()];
        self.residuals.sum_over_ranks(&mut loss)?;
        Ok((all, loss[0]))
    }

    fn linearise(&mut self, x: &[f64]) -> Result<Vec<f64>> {
        self.at = Tensor::vector(x);
        let (residuals, at, pitch) = (self.residuals, &self.at, x.len());
        let mean = match &mut self.curvature {
            Curvature::Dense(normal) => {
                let columns = &Vec::from_iter(0..pitch);
                normal.stored_mut().fill(0.0);
                let mut gram = Gram::of(normal);
                for block in 0..residuals.blocks() {
                    residuals.jacobian(block, at, &mut |rows| {
                        let weights = vec![1.0; rows.shape().iter().product::<usize>() / pitch];
                        gram.add(Tile::of(rows)?, pitch, columns, &weights)
                    })?;
                }
                gram.finish()?;
                residuals.sum_over_ranks(normal.stored_mut())?;
                normal.diagonal().iter().sum::<f64>() / pitch as f64
            }
            Curvature::Sketched(rank, rng, sketch) => {
                let products = &|directions: &Tensor| products(residuals, at, directions);
                sketch.insert(Sketch::new(pitch, pitch.min(*rank), rng, products)?).mean
            }
        };
        // Scaling by the diagonal itself lets weights that hardly matter run away.
        Ok(vec![mean; pitch])
    }

    fn pull_back(&mut self, mut values: &[f64]) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; self.at.shape()[0]];
        for (block, &length) in self.lengths.iter().enumerate() {
            let own;
            (own, values) = values.split_at(length);
            let own = Tensor::vector(own);
            let pulled =
                compile(|| grad(&self.at, |x| Ok((self.residuals.block(block, x)? * &own).sum())))?;
            sums.iter_mut().zip(elements::<f64>(&pulled)?).for_each(|(sum, own)| *sum += own);
        }
        self.residuals.sum_over_ranks(&mut sums).map(|()| sums)
    }

    fn factor(&mut self, shift: &[f64]) -> Result<bool> {
        match &mut self.curvature {
            Curvature::Dense(normal) => normal.factor(shift),
            Curvature::Sketched(.., Some(sketch)) => sketch.damp(shift[0]),
            Curvature::Sketched(..) => bail!("the residuals have not been linearised"),
        }
    }

    fn solve(&mut self, right: &mut [f64]) -> Result<()> {
        match &self.curvature {
            Curvature::Dense(normal) => normal.solve(right),
            Curvature::Sketched(.., Some(sketch)) => {
                sketch.solve(right, &|directions| products(self.residuals, &self.at, directions))
            }
            Curvature::Sketched(..) => bail!("the residuals have not been linearised"),
        }
    }
}
