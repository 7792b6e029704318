//! Grows a model from a seed, out of operations that move, merge and split the batch axis.

mod equations;
mod grids;
mod loops;
mod matrices;
mod products;
mod sequences;
mod steps;

use steps::STEPS;
use tritonia_core::internal::{current, with_fixed_shape};
use tritonia_core::{DType, Dim, Result, Rng, Tensor};

use super::labelled::{Axis, Factor, Labelled, apart, row_size, size};

/// The most elements for each row of a value, which keeps the interpreter quick.
const WIDEST: usize = 40;

pub struct Generator {
    /// Decides the graph, which is the same for any batch size.
    choices: Rng,
    draws: Rng,
    /// How far each parameter is moved along its direction.
    shift: f64,
    factors: usize,
    batches: Vec<Factor>,
    pool: Vec<Labelled>,
    /// Those whose gradients are compared, each with its direction.
    pub parameters: Vec<(Tensor, Vec<f64>)>,
    /// Whether finite differences would cross kinks.
    pub has_kinks: bool,
}

impl Generator {
    pub fn new(seed: u64, shift: f64) -> Self {
        let (choices, draws) = (Rng::new(seed), Rng::new(seed).stream(1));
        let (batches, pool, parameters) = Default::default();
        Self { choices, draws, shift, factors: 0, batches, pool, parameters, has_kinks: false }
    }

    /// The last values of the model, for so many rows. It must be recorded.
    pub fn values(&mut self, rows: usize) -> Result<Vec<Tensor>> {
        let sizes: Vec<_> = (0..self.between(1, 2)).map(|_| self.between(2, 6)).collect();
        let x = self.draws.normal([&[rows], &sizes[..]].concat(), DType::F64);
        let edges = self.draws.integers([rows + 3], 2);
        self.batches = [x.dim(0), edges.dim(0)].map(|length| self.factor(length, None)).into();
        let mut factors = vec![self.batches[0].clone()];
        for (axis, size) in (1..).zip(sizes) {
            let length = if self.one_in(2) { x.dim(axis) } else { size.into() };
            factors.push(self.factor(length, Some(size)));
        }
        let x = Labelled { tensor: x, axes: apart(&factors) };
        let first = if self.one_in(4) { self.scale_and_bias(x)? } else { self.linear(x)? };
        self.pool.push(first);
        for _ in 0..self.between(3, 12) {
            let (step, x) = (self.pick(STEPS), self.recent());
            let y = step(self, x)?;
            let mut factors = y.factors();
            // Averages whatever has grown too wide.
            while row_size(&factors) > WIDEST {
                factors.remove(factors.iter().position(|factor| factor.size.is_some()).unwrap());
            }
            self.pool.push(if factors == y.factors() { y } else { y.arranged(&apart(&factors)) });
        }
        Ok(self.pool.iter().rev().take(3).map(|value| value.tensor.clone()).collect())
    }

    fn between(&mut self, low: usize, high: usize) -> usize {
        low + self.choices.below(high - low + 1)
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.choices.below(count) == 0
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.choices.below(items.len())].clone()
    }

    fn recent(&mut self) -> Labelled {
        let back = if self.one_in(3) { self.choices.below(self.pool.len()) } else { 0 };
        let x = &self.pool[self.pool.len() - 1 - back];
        if x.axes.is_empty() { x.arranged(&apart(&self.batches[..1])) } else { x.clone() }
    }

    fn factor(&mut self, length: Dim, size: Option<usize>) -> Factor {
        self.factors += 1;
        Factor { id: self.factors, length, size }
    }

    fn fixed(&mut self, size: usize) -> Factor {
        self.factor(size.into(), Some(size))
    }

    fn parameter(&mut self, shape: &[usize], scale: f64) -> Tensor {
        let count = shape.iter().product();
        let mut draw = || (0..count).map(|_| 2.0 * self.draws.fraction() - 1.0).collect::<Vec<_>>();
        let (values, direction) = (draw(), draw());
        let moved =
            values.iter().zip(&direction).map(|(at, along)| scale * at + self.shift * along);
        let tensor = Tensor::new(&moved.collect::<Vec<_>>(), shape).unwrap();
        let tensor = if self.one_in(8) { tensor } else { with_fixed_shape(tensor) };
        self.parameters.push((tensor.clone(), direction));
        tensor
    }

    fn weights(&mut self, inputs: usize, outputs: usize) -> Tensor {
        let scale = 1.5 / (inputs as f64).sqrt();
        match self.one_in(2) {
            true => self.parameter(&[inputs, outputs], scale),
            false => self.parameter(&[outputs, inputs], scale).transpose(),
        }
    }

    fn indices(&mut self, lengths: &[Dim], limit: &Dim) -> Tensor {
        let shape: Vec<_> = lengths.iter().map(|length| current(length) as usize).collect();
        let indices = self.draws.integers(shape, current(limit) as usize);
        // The sum ties the new array's free lengths to the given ones.
        indices + Tensor::zeros(lengths, DType::I64)
    }

    /// The factors in a random order, some of them merged.
    fn layout(&mut self, mut factors: Vec<Factor>) -> Vec<Axis> {
        self.choices.shuffle(&mut factors);
        let mut axes = Vec::<Axis>::new();
        for factor in factors {
            match axes.last_mut().filter(|_| self.choices.below(3) == 0) {
                Some(last) => last.push(factor),
                None => axes.push(vec![factor]),
            }
        }
        axes
    }

    /// Takes a factor that is no batch out of `factors`, or makes one.
    fn take_fixed(&mut self, factors: &mut Vec<Factor>) -> Factor {
        match factors.iter().rposition(|factor| factor.size.is_some()) {
            Some(at) => factors.remove(at),
            None => self.fixed(3),
        }
    }

    /// `x` with a last axis that holds no batch, and that axis' length.
    fn with_features(&mut self, x: Labelled) -> (Labelled, usize) {
        if let Some(size) = x.axes.last().and_then(|last| size(last)).filter(|_| x.axes.len() > 1) {
            return (x, size);
        }
        let mut others = x.factors();
        let last = self.take_fixed(&mut others);
        if others.is_empty() {
            others.push(self.batches[0].clone());
        }
        let axes = [self.layout(others), vec![vec![last.clone()]]].concat();
        (x.arranged(&axes), last.size.unwrap())
    }

    fn any(&mut self) -> Labelled {
        self.pool[self.choices.below(self.pool.len())].clone()
    }
}
