//! Finds the size of a model before its parameters are allocated, by building it once in a
//! recording, where tensors have shapes but no values.

use std::cell::Cell;

use tritonia_core::internal::Function;
use tritonia_core::{DType, Result, Rng, Tensor, bail, memory};

/// The most parameter tensors. It also stops the sizing of a model that is a billion layers deep.
const MOST_TENSORS: usize = 20_000;

#[derive(Clone, Copy)]
enum Phase {
    Outside,
    Sizing(ParameterCount),
    Building,
}

/// Floats, since the sizes that are asked for may be past any integer.
#[derive(Clone, Copy, Default)]
struct ParameterCount {
    tensors: usize,
    values: f64,
    bytes: f64,
}

thread_local! {
    static PHASE: Cell<Phase> = const { Cell::new(Phase::Outside) };
}

/// Leaves the phase, also when a layer panics.
struct PhaseGuard;

impl Drop for PhaseGuard {
    fn drop(&mut self) {
        PHASE.set(Phase::Outside);
    }
}

/// Whether tensors are being made without values.
pub(super) fn is_sizing() -> bool {
    matches!(PHASE.get(), Phase::Sizing(_))
}

/// What `build` makes, if all its parameters fit in memory. The outermost call runs `build` twice.
#[doc(hidden)]
pub fn if_it_fits<M>(rng: &mut Rng, build: impl Fn(&mut Rng) -> Result<M>) -> Result<M> {
    if !matches!(PHASE.get(), Phase::Outside) {
        return build(rng);
    }
    let _leave = PhaseGuard;
    PHASE.set(Phase::Sizing(ParameterCount::default()));
    // The dry run's error is dropped: a layer that reads its parameters' values fails only here,
    // and any real failure comes again in the real build.
    let is_whole = Function::trace(&[], |_| build(&mut rng.clone()).map(|_| Vec::new())).is_ok();
    if let Phase::Sizing(ParameterCount { tensors, values, bytes }) = PHASE.replace(Phase::Building)
    {
        let count = if is_whole { "" } else { "at least " };
        memory::ensure_fits(bytes, format_args!("a model of {count}{values} parameters"))?;
        check_tensors(tensors)?;
    }
    build(rng)
}

/// While sizing, counts a parameter and gives what stands in for its values.
pub(super) fn stand_in(shape: &[usize], dtype: DType) -> Result<Option<Tensor>> {
    let Phase::Sizing(mut tally) = PHASE.get() else { return Ok(None) };
    let values: f64 = shape.iter().map(|&length| length as f64).product();
    tally.tensors += 1;
    tally.values += values;
    tally.bytes += values * dtype.size() as f64;
    PHASE.set(Phase::Sizing(tally));
    check_tensors(tally.tensors)?;
    Ok(Some(Tensor::zeros(shape, dtype)))
}

fn check_tensors(count: usize) -> Result<()> {
    if count > MOST_TENSORS {
        bail!(OutOfMemory: "the model has more than {MOST_TENSORS} tensors of parameters, which is the limit");
    }
    Ok(())
}
