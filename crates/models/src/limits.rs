//! Limits that the models of all formats share. `docs/limits.md` states them.

use tritonia_core::dim::expr::Expr;
use tritonia_core::{Dim, Result, ensure};
pub(crate) use tritonia_io::formats::binary::check_rank;
use tritonia_learn::input::Input;

/// Checking a signature is quadratic in its inputs and free axes.
const MOST_INPUTS: usize = 1000;
const MOST_FREE_AXES: usize = 4000;
/// The number of elements is a polynomial in the free lengths, which the engine multiplies out.
const MOST_TERMS: usize = 1 << 12;

pub(super) fn check_input_count(count: usize) -> Result<()> {
    ensure!(count <= MOST_INPUTS, "a model may have {MOST_INPUTS} inputs, not {count}");
    Ok(())
}

pub(super) fn check_inputs(inputs: &[Input]) -> Result<()> {
    check_input_count(inputs.len())?;
    inputs.iter().try_for_each(|input| check_rank(input.shape().len()))?;
    let free = inputs.iter().flat_map(Input::axes).filter(|(_, name)| name.is_some()).count();
    ensure!(free <= MOST_FREE_AXES, "a model may have {MOST_FREE_AXES} free axes, not {free}");
    Ok(())
}

/// Refuses lengths that would take too long to multiply with each other.
pub(super) fn check_shape<'a>(lengths: impl IntoIterator<Item = &'a Dim>) -> Result<()> {
    let (mut rank, mut terms) = (0, 1usize);
    for length in lengths {
        rank += 1;
        if let Expr::Sum(own) = &length.expr {
            terms = terms.saturating_mul(own.len());
        }
    }
    ensure!(
        terms <= MOST_TERMS,
        "the formula of a product of lengths has more than {MOST_TERMS} terms: use fewer free axes"
    );
    check_rank(rank)
}
