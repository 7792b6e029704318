//! A recording kept for later: the heart of a saved program.

use std::sync::Arc;

use tritonia_ir::backend::Mode;

use crate::dim::assumptions::Assumptions;
use crate::dim::expr::Expr;
use crate::dim::solve::Solution;
use crate::graph::{Graph, Type};
use crate::trace::{self, Captures, Recording};
use crate::{DType, Dim, Result, Tensor, bail, compile, ensure, lower};

/// One axis of a function's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// Always this length.
    Fixed(usize),
    /// Any length. Axes with one `id` are equal, and `example` is their length while recording.
    #[allow(missing_docs)]
    Free { id: usize, example: usize },
}

/// What becomes of a free length that host code has read as a number.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pins {
    /// It is that number.
    Fixed,
    /// It stays a symbol, which the compiler can tile by, and its value is a condition.
    Checked,
}

/// A function recorded once, with its transforms unexpanded, for inputs with free lengths.
#[derive(Clone, Debug)]
pub struct Function {
    pub(crate) graph: Arc<Graph>,
    conditions: Vec<(Dim, Dim)>,
    /// The length of each symbol while recording.
    pub(crate) example_sizes: Vec<usize>,
    pub(crate) mode: Mode,
}

impl Function {
    /// Records `f` on inputs of these types. Tensors that `f` captures become further inputs, of
    /// fixed shape, and are returned beside the function.
    ///
    /// A free length that `f` reads as a number, or ties to another, is narrowed accordingly: see
    /// [`Function::inputs`]. Lengths then count as [`Expr::Symbol`]s in order of first appearance.
    pub fn trace(
        inputs: &[(DType, Vec<Length>)],
        f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<(Self, Vec<Tensor>)> {
        Self::record(Captures::Fixed, || {
            let mut free = rustc_hash::FxHashMap::default();
            let mut input = |(dtype, lengths): &(DType, Vec<Length>)| {
                let shape = lengths.iter().map(|&length| match length {
                    Length::Fixed(size) => size.into(),
                    Length::Free { id, example } => {
                        free.entry(id).or_insert_with(|| trace::free_dim(example)).clone()
                    }
                });
                trace::input(Type::new(*dtype, shape.collect::<Vec<Dim>>()))
            };
            f(&inputs.iter().map(&mut input).collect::<Vec<_>>())
        })
    }

    pub(crate) fn record(
        captures: Captures,
        body: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<(Self, Vec<Tensor>)> {
        Self::record_with(captures, Pins::Fixed, body)
    }

    pub(crate) fn record_with(
        captures: Captures,
        pins: Pins,
        body: impl FnOnce() -> Result<Vec<Tensor>>,
    ) -> Result<(Self, Vec<Tensor>)> {
        let Recording { mut graph, captured, lengths, mode } = trace::record(captures, body)?;
        let Assumptions { sizes, equalities, pinned } = lengths;
        let read = pinned.iter().map(|&symbol| {
            let size = sizes[symbol as usize];
            (Dim::symbol(symbol, size), size.into())
        });
        let equalities: Vec<_> = read.chain(equalities).collect();
        let unsolved = if pins == Pins::Checked { pinned.len() } else { 0 };
        let solution = Solution::new(&sizes, &equalities[unsolved..]);
        graph.replace_dims(&|dim| solution.apply(dim));
        let solved = equalities.iter().map(|(a, b)| (solution.apply(a), solution.apply(b)));
        let conditions = solved.filter(|(a, b)| a != b).collect();
        Ok((Self { graph: graph.into(), conditions, example_sizes: sizes, mode }, captured))
    }

    /// The types of the inputs.
    pub fn inputs(&self) -> &[Type] {
        &self.graph.inputs
    }

    /// Pairs of lengths that must be equal, where the types of the inputs cannot say so.
    pub fn conditions(&self) -> &[(Dim, Dim)] {
        &self.conditions
    }

    /// The recording.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The same function in primitive operations and loops alone, simplified.
    pub fn lowered(&self) -> Result<Graph> {
        // Other runtimes know a convolution by the bias and the activation that follow it.
        lower::in_order(&self.graph)
    }

    /// Applies the function: at once, or inside a transform as if its code ran again.
    pub fn call(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        compile(|| {
            let inputs: Vec<_> = inputs.iter().map(trace::lift).collect();
            let lengths = self.bind(&inputs)?;
            let substitute = |dim: &Dim| dim.expr.evaluate(&|s| lengths[s as usize].clone());
            for (number, (declared, given)) in self.inputs().iter().zip(&inputs).enumerate() {
                let expected = Type::new(declared.dtype, declared.shape.iter().map(substitute));
                ensure!(
                    expected.matches(&given.ty),
                    Shape: "input {number} must be {expected}, not {}",
                    given.ty
                );
            }
            Ok(trace::replay(&self.graph, |index, operands| {
                trace::emit(self.graph.nodes[index].op.map_dims(&substitute), operands, &inputs)
            }))
        })
    }

    /// Writes the function into the current recording, which takes on its mode and its conditions.
    pub(crate) fn inline(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        trace::note_mode(self.mode);
        let lengths = self.bind(&inputs.iter().map(trace::lift).collect::<Vec<_>>())?;
        self.ensure_conditions(&|dim| dim.expr.evaluate(&|s| lengths[s as usize].clone()))?;
        self.call(inputs)
    }

    pub(crate) fn ensure_conditions(&self, substitute: &dyn Fn(&Dim) -> Dim) -> Result<()> {
        for (a, b) in &self.conditions {
            let (left, right) = (substitute(a), substitute(b));
            ensure!(
                left.matches(&right),
                Shape: "the trace relies on {} = {}, but these inputs give {left} and {right}",
                a.expr,
                b.expr
            );
        }
        Ok(())
    }

    /// The length that each symbol stands for in `inputs`.
    fn bind(&self, inputs: &[Tensor]) -> Result<Vec<Dim>> {
        let wanted = self.inputs().len();
        ensure!(inputs.len() == wanted, Argument: "the function takes {wanted} inputs, not {}", inputs.len());
        let mut lengths = Vec::<Option<Dim>>::new();
        for (number, (declared, given)) in self.inputs().iter().zip(inputs).enumerate() {
            if declared.rank() != given.rank() {
                bail!(
                    Shape: "input {number} must have {} axes, not {:?}",
                    declared.rank(),
                    given.ty.shape
                );
            }
            for (declared, given) in declared.shape.iter().zip(given.ty.shape.iter()) {
                if let Expr::Symbol(symbol) = declared.expr {
                    lengths.resize(lengths.len().max(symbol as usize + 1), None);
                    lengths[symbol as usize].get_or_insert_with(|| given.clone());
                }
            }
        }
        // A symbol that no input shows has been eliminated, and is never looked up.
        Ok(lengths.into_iter().map(|length| length.unwrap_or_else(|| 0.into())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_equality_that_no_substitution_settles_is_a_condition() -> Result<()> {
        let lengths = [2, 3].map(|example| Length::Free { id: example, example });
        let (function, _) = Function::trace(&[(DType::F32, lengths.into())], |x| {
            Ok(vec![x[0].reshape([6]), x[0].flatten(0)])
        })?;
        let shown = |(a, b): &(Dim, Dim)| format!("{} = {}", a.expr, b.expr);
        assert_eq!(function.conditions().iter().map(shown).collect::<Vec<_>>(), ["n0*n1 = 6"]);
        Ok(())
    }
}
