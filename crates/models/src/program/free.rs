//! The free lengths of a signature, and the check that tracing has left them free.

use tritonia_core::dim::expr::{Expr, Symbol};
use tritonia_core::internal::{Function, Length};
use tritonia_core::{DType, Result, bail};

use super::Input;

/// Enough lengths in a row to meet a condition such as "a multiple of 64".
const TRIALS: usize = 1024;

/// A free length, and the first axis that has it.
pub(crate) struct FreeAxis<'a> {
    pub name: &'a str,
    pub input: usize,
    pub axis: usize,
}

/// The free lengths in order of first appearance, which is how a recording numbers its symbols.
pub(crate) fn free_axes(inputs: &[Input]) -> Vec<FreeAxis<'_>> {
    let mut found = Vec::<FreeAxis>::new();
    for (input, declared) in inputs.iter().enumerate() {
        for (axis, (_, name)) in declared.axes().enumerate() {
            if let Some(name) = name.filter(|name| found.iter().all(|free| free.name != *name)) {
                found.push(FreeAxis { name, input, axis });
            }
        }
    }
    found
}

/// The signature as [`Function::trace`] takes it.
pub(crate) fn input_types(inputs: &[Input]) -> Vec<(DType, Vec<Length>)> {
    let free = free_axes(inputs);
    let length = |(example, name)| match free.iter().position(|free| Some(free.name) == name) {
        Some(id) => Length::Free { id, example },
        None => Length::Fixed(example),
    };
    inputs.iter().map(|input| (input.dtype(), input.axes().map(length).collect())).collect()
}

pub(super) fn ensure_still_free(inputs: &[Input], function: &Function) -> Result<()> {
    let free = free_axes(inputs);
    let examples: Vec<_> = free.iter().map(|free| inputs[free.input].shape()[free.axis]).collect();
    for (symbol, declared) in free.iter().enumerate() {
        let traced = &function.inputs()[declared.input].shape[declared.axis].expr;
        if *traced == Expr::Symbol(symbol as Symbol) && can_vary(symbol, &examples, function) {
            continue;
        }
        let mut problem = format!("cannot take lengths other than about {}", examples[symbol]);
        if let Expr::Constant(length) = traced {
            problem = format!("works only if it is {length}");
        }
        traced.for_each_symbol(&mut |other| {
            if other as usize != symbol {
                problem = format!("ties it to `{}`", free[other as usize].name);
            }
        });
        bail!(
            "axis `{}` of input `{}` is declared free, but the model {problem}: declare it so, or \
             use `dim` and `dims` where the model reads `shape`",
            declared.name,
            inputs[declared.input]
        );
    }
    Ok(())
}

/// Whether the function takes some length well away from the example. Lengths close to it prove
/// nothing: after a pool, a flattened grid fits a dense layer at 28 cells and also at 29.
fn can_vary(symbol: usize, examples: &[usize], function: &Function) -> bool {
    let example = examples[symbol];
    let longer = (example.max(1).saturating_mul(2)..usize::MAX).take(TRIALS);
    longer.chain((1..=example / 2).rev().take(TRIALS)).any(|trial| {
        let mut lengths = examples.to_vec();
        lengths[symbol] = trial;
        function.conditions().iter().all(|(a, b)| a.at(&lengths) == b.at(&lengths))
    })
}
