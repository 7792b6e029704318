//! Loops that end on a condition.
//!
//! They are loops of a fixed length whose steps change nothing once the condition has failed, and a
//! back end skips a step that would repeat the one before. So they need no rules of their own.

use crate::tensor::solving::insist;
use crate::tensors::{leaves, with_leaves};
use crate::trace::lift;
use crate::trace::transforms::repeat_alike;
use crate::{DType, Result, Tensor, Tensors, compile, ensure, tensors};

/// A longer loop is one loop within another, so that a gradient stores and skips few states.
const LONGEST_FLAT: usize = 32;

/// Applies `step` to the state for as long as `condition` gives true, and gives the last state.
///
/// `condition` gives one bool. If it still holds after `most_steps`, that is an error. The loop has
/// derivatives of every order, for which it stores about `2 sqrt(most_steps)` states. `step` is also
/// applied to the first state when no step is needed, and all steps have the same random draws.
pub fn while_loop<S: Tensors>(
    most_steps: usize,
    first: &S,
    condition: impl Fn(&S) -> Result<Tensor>,
    step: impl FnOnce(&S) -> Result<S>,
) -> Result<S> {
    let message = format!("while_loop: the condition still holds after {most_steps} steps");
    bounded(most_steps, &message, first, condition, step)
}

/// The same, which fails with `message`.
pub(super) fn bounded<S: Tensors>(
    most_steps: usize,
    message: &str,
    first: &S,
    condition: impl Fn(&S) -> Result<Tensor>,
    step: impl FnOnce(&S) -> Result<S>,
) -> Result<S> {
    let holds = |state: &S| {
        let mask = condition(state)?;
        let is_flag = mask.dtype() == DType::Bool && mask.count().matches(&1.into());
        ensure!(is_flag, Shape: "while_loop: the condition must be one bool, not {}", mask.ty);
        Ok(mask.reshape([0usize; 0]))
    };
    ensure!(most_steps <= i32::MAX as usize, "while_loop: {most_steps} steps are too many");
    compile(|| {
        let first = tensors::map(first, lift);
        let start = (first.clone(), Tensor::zeros([0usize; 0], DType::I64), holds(&first)?);
        let masked = |(state, count, goes_on): &(S, Tensor, Tensor)| {
            let is_active = goes_on & count.less(most_steps as i64);
            // A step from the last state may not be finite, and would spoil the derivatives.
            let safe = chosen(&is_active, state, &tensors::map(&first, Tensor::stop_gradient))?;
            let next = chosen(&is_active, &step(&safe)?, state)?;
            Ok((next.clone(), count + is_active.cast(DType::I64), holds(&next)?))
        };
        let (last, _, goes_on) = if most_steps <= LONGEST_FLAT {
            repeat_alike(most_steps, &start, masked)?
        } else {
            let inner = most_steps.isqrt();
            let run = |state: &_| repeat_alike(inner, state, masked);
            repeat_alike(most_steps.div_ceil(inner), &start, run)?
        };
        Ok(insist(&!goes_on, message, &last))
    })
}

/// Each tensor of `new` where `mask` is set, and else that of `old`.
pub(super) fn chosen<S: Tensors>(mask: &Tensor, new: &S, old: &S) -> Result<S> {
    let (news, olds) = (leaves(new), leaves(old));
    ensure!(news.len() == olds.len(), Shape: "while_loop: the state changes its number of tensors");
    let choose = |(new, old): (&Tensor, &Tensor)| {
        let (new, old) = (lift(new), lift(old));
        ensure!(new.ty.matches(&old.ty), Shape: "while_loop: the state goes from {} to {}", old.ty, new.ty);
        Ok(mask.select(new, old))
    };
    Ok(with_leaves(old.clone(), news.iter().zip(&olds).map(choose).collect::<Result<Vec<_>>>()?))
}
