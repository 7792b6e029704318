//! Elman, GRU and LSTM layers.

use tritonia_core::{DType, Dim, Result, Rng, Tensor, Tensors, bail, compile, ensure, scan};

use super::checks::expect_features;
use super::weights::{WeightOptions, weight_options};
use super::{Activation, Linear};
use crate::nn::{Blueprint, Context, Example, Forward, Initialiser, Module, only};

#[derive(Clone, Copy, Debug, PartialEq, Module)]
#[module(pure)]
enum Cell {
    Elman(Activation),
    Gru,
    Lstm,
}

/// What a [`Recurrent`] layer carries from step to step.
#[derive(Clone, Debug)]
pub struct RecurrentState {
    hidden: Tensor,
    cell: Option<Tensor>,
}

impl RecurrentState {
    /// A state from its parts, each `[batch, size]`. An LSTM has a cell, and the others have none.
    pub fn new(hidden: Tensor, cell: Option<Tensor>) -> Self {
        Self { hidden, cell }
    }

    /// The output of the latest step, `[batch, size]`.
    pub fn hidden(&self) -> &Tensor {
        &self.hidden
    }

    /// The memory of an LSTM, `[batch, size]`.
    pub fn cell(&self) -> Option<&Tensor> {
        self.cell.as_ref()
    }
}

impl Tensors for RecurrentState {
    fn for_each_tensor(&mut self, visit: &mut dyn FnMut(&mut Tensor)) {
        visit(&mut self.hidden);
        self.cell.for_each_tensor(visit);
    }
}

/// An Elman, GRU or LSTM layer, with PyTorch's equations and order of gates.
///
/// `forward` maps `[batch, steps, features]` to `[batch, steps, size]` from a state of zeros.
/// [`Recurrent::run`] and [`Recurrent::step`] take and give the state.
///
/// Parameters: those of the [`Linear`] layers `input` and `hidden`, with `size` outputs for each
/// gate. They start uniform within `±1 / sqrt(size)`.
#[doc(alias = "RNN", alias = "GRU", alias = "LSTM")]
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct Recurrent {
    input: Linear,
    hidden: Linear,
    cell: Cell,
    size: usize,
    reverse: bool,
    last_only: bool,
}

impl Recurrent {
    /// Describes `h' = activation(W x + b + U h + c)` (Elman, 1990). PyTorch's default is tanh.
    pub fn elman(size: usize, activation: Activation) -> RecurrentBlueprint {
        RecurrentBlueprint::new(Cell::Elman(activation), size)
    }

    /// Describes a gated recurrent unit (Cho et al., 2014): reset, update and candidate, in order.
    pub fn gru(size: usize) -> RecurrentBlueprint {
        RecurrentBlueprint::new(Cell::Gru, size)
    }

    /// Describes a long short-term memory (Hochreiter and Schmidhuber, 1997): input, forget,
    /// candidate and output, in order.
    pub fn lstm(size: usize) -> RecurrentBlueprint {
        RecurrentBlueprint::new(Cell::Lstm, size)
    }

    /// The state before the first step: zeros.
    pub fn zero_state(&self, batch: impl Into<Dim>) -> RecurrentState {
        let hidden = Tensor::zeros([batch.into(), self.size.into()], self.hidden.weight().dtype());
        RecurrentState { cell: (self.cell == Cell::Lstm).then(|| hidden.clone()), hidden }
    }

    /// The state after one step on `[batch, features]`.
    pub fn step(&self, x: &Tensor, state: &RecurrentState) -> Result<RecurrentState> {
        ensure!(x.rank() == 2, Shape: "one step needs [batch, features], not {:?}", x.dims());
        compile(|| self.advance(&self.drive(x)?, state))
    }

    /// Steps through `[batch, steps, features]`. Gives `[batch, steps, size]` and the last state.
    pub fn run(&self, x: &Tensor, state: &RecurrentState) -> Result<(Tensor, RecurrentState)> {
        ensure!(x.rank() == 3, Shape: "a sequence needs [batch, steps, features], not {:?}", x.dims());
        compile(|| {
            let in_order = |steps: Tensor| if self.reverse { steps.flip(0) } else { steps };
            // The inputs of all steps take one large product, outside the loop.
            let driven = self.drive(&in_order(x.swap_axes(0, 1)))?;
            let (last, outputs) = scan(state, &driven, |state, driven| {
                let next = self.advance(driven, state)?;
                Ok((next.clone(), next.hidden))
            })?;
            Ok((in_order(outputs).swap_axes(0, 1), last))
        })
    }

    /// The input's share of each gate. It takes the state's bias too, which saves each step an
    /// addition, except in a GRU, whose reset gate scales that bias.
    fn drive(&self, x: &Tensor) -> Result<Tensor> {
        let (weight, mut shape) = (self.input.weight(), x.dims());
        expect_features(x, weight.dim(1))?;
        let last = shape.len() - 1;
        // As one matrix, so that the product adds the bias.
        let rows = x.reshape([Dim::product(&shape[..last]), x.dim(-1)]).matmul(&weight.transpose());
        shape[last] = weight.dim(0);
        let biases = [self.input.bias(), self.hidden.bias().filter(|_| self.cell != Cell::Gru)];
        let bias = biases.into_iter().flatten().cloned().reduce(|sum, bias| sum + bias);
        Ok(bias.into_iter().fold(rows, |rows, bias| rows + bias).reshape(shape))
    }

    /// One step, where `driven` is what [`Self::drive`] gives.
    fn advance(&self, driven: &Tensor, state: &RecurrentState) -> Result<RecurrentState> {
        expect_features(&state.hidden, self.size).map_err(|error| error.within("the state"))?;
        let fed_back = match self.cell {
            Cell::Gru => self.hidden.apply(&state.hidden)?,
            _ => state.hidden.matmul(&self.hidden.weight().transpose()),
        };
        let gate = |all: &Tensor, index: usize| all.slice_by(-1, index * self.size, self.size, 1);
        // Where all gates are sums, the product can add them as it writes.
        let sum = |index| match self.cell {
            Cell::Gru => gate(driven, index) + gate(&fed_back, index),
            _ => gate(&(driven + &fed_back), index),
        };
        Ok(match (self.cell, &state.cell) {
            (Cell::Elman(activation), None) => RecurrentState::new(activation.apply(&sum(0)), None),
            (Cell::Gru, None) => {
                let candidate = (gate(driven, 2) + sum(0).sigmoid() * gate(&fed_back, 2)).tanh();
                RecurrentState::new(
                    sum(1).sigmoid() * (&state.hidden - &candidate) + candidate,
                    None,
                )
            }
            (Cell::Lstm, Some(cell)) => {
                let cell = sum(1).sigmoid() * cell + sum(0).sigmoid() * sum(2).tanh();
                RecurrentState::new(sum(3).sigmoid() * cell.tanh(), Some(cell))
            }
            _ => {
                bail!(Shape: "the state of an LSTM has a cell, and that of another layer has none")
            }
        })
    }
}

impl Forward for Recurrent {
    fn forward(&self, x: &Tensor, _: &mut Context) -> Result<Tensor> {
        compile(|| {
            let (outputs, last) = self.run(x, &self.zero_state(x.dim(0)))?;
            Ok(if self.last_only { last.hidden } else { outputs })
        })
    }
}

/// The options of a [`Recurrent`] layer.
#[derive(Clone, Debug)]
#[must_use]
pub struct RecurrentBlueprint {
    cell: Cell,
    size: usize,
    reverse: bool,
    last_only: bool,
    weights: WeightOptions,
}

impl RecurrentBlueprint {
    fn new(cell: Cell, size: usize) -> Self {
        let limit = (size as f64).sqrt().recip();
        let uniform = Initialiser::Uniform(-limit, limit);
        let weights = WeightOptions::new(uniform.clone(), uniform);
        Self { cell, size, reverse: false, last_only: false, weights }
    }

    tritonia_core::setters! {
        /// Whether to read sequences from their end. Outputs stay in the input's order, so joining
        /// them to those of a forward layer makes a bidirectional one.
        pub fn reverse(reverse: bool) { reverse }
        /// Whether `forward` gives only the output of the step that it reads last, `[batch, size]`.
        pub fn last_only(last_only: bool) { last_only }
    }

    weight_options!();
}

impl Blueprint for RecurrentBlueprint {
    type Layer = Recurrent;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<Recurrent> {
        let Self { cell, size, reverse, last_only, .. } = *self;
        let gates = size.saturating_mul(match cell {
            Cell::Elman(_) => 1,
            Cell::Gru => 3,
            Cell::Lstm => 4,
        });
        let input =
            Linear::with_options(only(inputs)?.features()?, gates, &self.weights, dtype, rng)?;
        let hidden = Linear::with_options(size, gates, &self.weights, dtype, rng)?;
        Ok(Recurrent { input, hidden, cell, size, reverse, last_only })
    }
}
