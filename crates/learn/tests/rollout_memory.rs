//! The memory of a long loop's gradient. This is a program of its own, since buffers that other
//! tests had freed would be reused without being counted.

#[path = "../../core/tests/engine/allocations.rs"]
mod allocations;

use allocations::HELD;
use tritonia::DType::F64;
use tritonia::nn::{self, Context, Param, rollout};
use tritonia::{Result, Tensor, with_threads};
use tritonia_core::internal::release_caches;

/// The most memory that the gradient of a rollout takes, counted in states.
fn peak_states(steps: usize) -> Result<f64> {
    const CELLS: usize = 2048;
    release_caches();
    let (rate, first) = (Param::new(Tensor::scalar(1e-3, F64)), Tensor::ones([CELLS], F64));
    nn::gradients(&rate, &mut Context::inference(), |rate, cx| {
        Ok(rollout(steps, &first, cx, |u, _, _| Ok((u - u * u * rate.value(), ())))?.0.sum())
    })?;
    Ok(HELD.get().1 as f64 / (CELLS * F64.size()) as f64)
}

#[test]
fn training_memory_grows_as_the_square_root() -> Result<()> {
    // A thread of its own starts with a count of zero, and with no workspace to reuse.
    let measure =
        |steps| std::thread::spawn(move || with_threads(1, || peak_states(steps))).join().unwrap();
    let (short, long) = (measure(250)?, measure(1000)?);
    assert!(short > 16.0 && long <= 2.0 * short && long < 100.0, "{short} and {long} states");
    Ok(())
}
