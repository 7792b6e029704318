//! Tracing a host's function once, when its parameters are known only after it has run.

use std::sync::Arc;

use tritonia_core::dim::expr::Expr;
use tritonia_core::internal::are_same;
use tritonia_core::{Result, Tensor, ensure};
use tritonia_learn::nn::{Context, Example, Param};

use super::recording::{Outputs, Recording, with_constants};
use super::{Body, Input, Program};

/// A parameter whose value the function has used.
pub struct Found {
    /// Its name in the program.
    pub path: String,
    /// It holds the very tensor that was used.
    pub param: Param,
    /// The next value of a buffer.
    pub update: Option<Tensor>,
}

impl Program {
    /// Calls `f` once, on inputs like `examples`. Each axis longer than 1 stays free if `f` allows.
    #[doc(hidden)]
    pub fn trace_finding(
        names: &[String],
        examples: &[Example],
        f: impl FnOnce(&[Tensor], Context) -> Result<(Vec<Tensor>, Vec<Found>)>,
    ) -> Result<Self> {
        let signature = |name_of: &dyn Fn(usize, usize) -> Option<String>| -> Vec<Input> {
            let input = |(number, example): (usize, &Example)| {
                let fixed = Input::new(&names[number], example.shape(), example.dtype());
                let free =
                    (0..example.shape().len()).filter_map(|it| Some((it, name_of(number, it)?)));
                free.fold(fixed, |input, (axis, name)| input.free(axis, name))
            };
            examples.iter().enumerate().map(input).collect()
        };
        let own_name = |input: usize, axis: usize| match (input, axis) {
            (0, 0) => "batch".into(),
            _ => format!("{}_axis_{axis}", names[input]),
        };
        let hoped = signature(&|input, axis| {
            (examples[input].shape()[axis] > 1).then(|| own_name(input, axis))
        });
        let mut found = Vec::new();
        let (recording, captured) = Recording::trace_narrowing(&hoped, &[], |arguments| {
            let results;
            (results, found) = f(arguments.inputs, arguments.new_context())?;
            let updates = found.iter().enumerate();
            let updates = updates.filter_map(|(at, it)| Some((at, it.update.clone()?))).collect();
            Ok(Outputs { results, updates })
        })?;
        ensure!(recording.results() > 0, "the function gives no result");
        let position = |it: &Found| captured.iter().position(|own| are_same(own, it.param.value()));
        let positions: Vec<_> = found.iter().map(position).collect();
        let recording =
            recording.renumbered(|at| positions[at].expect("an update reads its buffer"));
        let mut known = vec![None; captured.len()];
        for (Found { path, param, .. }, position) in found.into_iter().zip(positions) {
            position.into_iter().for_each(|at| known[at] = Some((path.clone(), param.clone())));
        }
        let state = with_constants(known.into_iter().zip(captured));

        // Axes that the function has tied share a symbol, and so a name.
        let traced = recording.function().inputs()[..examples.len()].to_vec();
        let shared_name = |input: usize, axis: usize| {
            let symbol @ Expr::Symbol(_) = &traced[input].shape[axis].expr else { return None };
            traced.iter().enumerate().find_map(|(first, ty)| {
                Some(own_name(first, ty.shape.iter().position(|length| length.expr == *symbol)?))
            })
        };
        let whole = Self::new(hoped, Vec::new(), state, Body::Recorded(Arc::new(recording)))?;
        let only_batch = |input, axis| shared_name(input, axis).filter(|name| name == "batch");
        Self::trace(&whole, &signature(&shared_name))
            .or_else(|_| Self::trace(&whole, &signature(&only_batch)))
            .or_else(|_| Self::trace(&whole, &signature(&|_, _| None)))
    }
}
