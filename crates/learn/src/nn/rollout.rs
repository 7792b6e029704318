//! Long loops that train in little memory.

use tritonia_core::tensors::{leaves, with_leaves};
use tritonia_core::{DType, Result, Tensor, Tensors, repeat};

use super::Context;

/// Applies `step` to a state `steps` times. Gives the last state, and the steps' results stacked
/// along a new first axis.
///
/// `step(state, number, cx)` gives the next state and a result, which may be `()`. `number` counts
/// from 0 as an i64 of rank 0, so `targets.take(0, number)` is the step's target. Random draws
/// differ from step to step, and buffers move by the mean of the steps' updates.
///
/// A gradient stores about `2 sqrt(steps)` states, and pays for that by running each step once
/// more than [`repeat`] does. Results take memory for every step, so sum a loss in the state.
///
/// ```
/// use tritonia::nn::{self, Context, Linear, rollout};
/// use tritonia::{DType, Rng, Tensor};
///
/// let model = Linear::new(3, 3, DType::F64, &mut Rng::new(0))?;
/// let start = (Tensor::ones([1, 3], DType::F64), Tensor::scalar(0.0, DType::F64));
/// let (_, gradients) = nn::gradients(&model, &mut Context::training(0, 0), |model, cx| {
///     let ((_, loss), ()) = rollout(1000, &start, cx, |(u, loss), _, _| {
///         let next = u + model.apply(u)?.tanh() * 0.001;
///         Ok(((next.clone(), loss + next.square().mean()), ()))
///     })?;
///     Ok(loss)
/// })?;
/// assert!(gradients.flat()?.norm().item()? > 0.0);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "bptt", alias = "unroll")]
pub fn rollout<S: Tensors, Y: Tensors>(
    steps: usize,
    first: &S,
    cx: &mut Context,
    mut step: impl FnMut(&S, &Tensor, &mut Context) -> Result<(S, Y)>,
) -> Result<(S, Y)> {
    cx.compile(|cx| {
        let span = stretch_length(steps);
        let (stretches, remainder) = (steps / span, steps % span);
        let mut body = cx.loop_body();
        // Gives the stacked results, and for each buffer the sum of its updates.
        let mut stretch = |length: usize, start: &(S, Tensor)| {
            let (end, (results, updates)) = repeat(length, start, |(state, number)| {
                let ((next, result), updates) =
                    body.record(number, |cx| step(state, number, cx))?;
                Ok(((next, number + 1), (result, updates)))
            })?;
            Ok((end, (results, each(&updates, |update| update.sum_over(0)))))
        };
        // The outer loop stores one state for each stretch, and a gradient reruns one at a time.
        let start = (first.clone(), Tensor::zeros([0usize; 0], DType::I64));
        let (mut end, (results, sums)) = repeat(stretches, &start, |start| stretch(span, start))?;
        let mut results = each(&results, |stack| {
            stack.reshape([(steps - remainder).into()].into_iter().chain(stack.dims().split_off(2)))
        });
        let mut sums = each(&sums, |sum| sum.sum_over(0));
        if remainder > 0 {
            let (last, (more, more_sums)) = stretch(remainder, &end)?;
            results = pairwise(&results, &more, |head, tail| Tensor::concat([head, tail], 0));
            sums = pairwise(&sums, &more_sums, |sum, term| sum + term);
            end = last;
        }
        if steps > 0 {
            cx.adopt(body, each(&sums, |sum| sum / steps as i64));
        }
        Ok((end.0, results))
    })
}

/// The length of a stretch (a checkpointed segment) that stores the fewest states: one for each
/// stretch, and one for each step of a stretch and of the remainder.
fn stretch_length(steps: usize) -> usize {
    let stored = |length: &usize| steps / length + length + steps % length;
    (1..=2 * steps.isqrt()).min_by_key(stored).unwrap_or(1)
}

fn each<T: Tensors>(tree: &T, change: impl Fn(&Tensor) -> Tensor) -> T {
    with_leaves(tree.clone(), leaves(tree).iter().map(change))
}

fn pairwise<T: Tensors>(a: &T, b: &T, join: impl Fn(&Tensor, &Tensor) -> Tensor) -> T {
    with_leaves(a.clone(), leaves(a).iter().zip(&leaves(b)).map(|(a, b)| join(a, b)))
}
