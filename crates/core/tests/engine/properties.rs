//! Properties that every case of the catalogue must have.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tritonia_core::internal::{instruction_sets, interpreted, with_instruction_set};
use tritonia_core::{DType, Result, Rng, Tensor, Traced, compile, grad, jvp, vjp, vmap};

use crate::catalogue::cases;
use crate::support::{assert_all_close, assert_close, normal};

type Scalar<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;

/// The derivative of `f` along each direction in turn, in reverse mode where a flag is set.
fn directional(f: Scalar<'_>, steps: &[(&Tensor, bool)], x: &Tensor) -> Result<Tensor> {
    let Some((&(direction, reverse), earlier)) = steps.split_last() else { return f(x) };
    let inner = |x: &Tensor| directional(f, earlier, x);
    Ok(if reverse { (grad(x, inner)? * direction).sum() } else { jvp(x, direction, inner)?.1 })
}

#[test]
fn derivatives_to_third_order_in_mixed_modes_match_finite_differences() -> Result<()> {
    const STEP: f64 = 1e-5;
    let mut rng = Rng::new(1);
    for case in cases() {
        let x = normal(&mut rng, &case.shape);
        let weights = normal(&mut rng, &(case.function)(&x).shape());
        // The outer sine gives linear and piecewise functions higher derivatives too.
        let f = |x: &Tensor| Ok((((case.function)(x) * 0.3).sin() * &weights).sum());
        let directions = [(); 3].map(|()| normal(&mut rng, &case.shape) * 0.5);
        let mixed = [(); 3].map(|()| rng.below(2) == 1);
        for modes in [mixed, mixed.map(|reverse| !reverse)] {
            let steps: Vec<_> = directions.iter().zip(modes).collect();
            for order in 1..=3 {
                let at = |order: usize, x: &Tensor| compile(|| directional(&f, &steps[..order], x));
                let shift = &directions[order - 1] * STEP;
                let difference = (at(order - 1, &(&x + &shift))? - at(order - 1, &(&x - &shift))?)
                    / (2.0 * STEP);
                assert_close(
                    &at(order, &x)?,
                    &difference,
                    2e-6,
                    &format!("{}, modes {:?}", case.name, &modes[..order]),
                );
            }
        }
    }
    Ok(())
}

#[test]
fn linear_operations_satisfy_the_adjoint_identity() -> Result<()> {
    let mut rng = Rng::new(2);
    for case in cases().iter().filter(|case| case.linear) {
        let x = normal(&mut rng, &case.shape);
        let (y, pullback) = vjp(&x, |x| Ok((case.function)(x)))?;
        let w = normal(&mut rng, &y.shape());
        assert_close(&(&y * &w).sum(), &(&x * pullback.apply(&w)?).sum(), 1e-12, &case.name);
    }
    Ok(())
}

#[test]
fn vmap_of_values_and_gradients_matches_a_loop() -> Result<()> {
    let mut rng = Rng::new(3);
    for case in cases() {
        let f =
            |x: &Tensor| Ok([(case.function)(x), grad(x, |x| Ok((case.function)(x).sin().sum()))?]);
        let items = [(); 3].map(|()| normal(&mut rng, &case.shape));
        let batch = Tensor::stack(&items, 0);
        let mapped = vmap(&batch, f)?;
        let through_vmap =
            grad(&batch, |batch| Ok(vmap(batch, |x| Ok((case.function)(x)))?.sin().sum()))?;
        assert_close(&through_vmap, &mapped[1], 1e-11, &case.name);
        for (number, item) in items.iter().enumerate() {
            for (all, one) in mapped.iter().zip(compile(|| f(item))?) {
                assert_close(&all.at(0, number as isize), &one, 1e-11, &case.name);
            }
        }
    }
    Ok(())
}

#[test]
fn every_instruction_set_matches_the_interpreter() -> Result<()> {
    let mut rng = Rng::new(4);
    for case in cases() {
        let x = normal(&mut rng, &case.shape);
        let run = || {
            compile(|| Ok([(case.function)(&x), grad(&x, |x| Ok((case.function)(x).sin().sum()))?]))
        };
        let expected = interpreted(run)?;
        for isa in instruction_sets() {
            let what = format!("{} with {isa}", case.name);
            assert_all_close(&with_instruction_set(isa, run)?, &expected, 1e-12, &what);
        }
    }
    Ok(())
}

#[test]
fn casts_between_floats_pass_derivatives() -> Result<()> {
    let x = Tensor::vector(&[0.5, -2.0]);
    let first = |x: &Tensor| {
        grad(x, |x| Ok(x.cast(DType::F32).pow(3).sum() + x.cast(DType::I64).sum().cast(DType::F32)))
    };
    assert_close(&first(&x)?, &Tensor::vector(&[0.75, 12.0]), 0.0, "first");
    assert_close(&jvp(&x, &x.ones_like(), first)?.1, &Tensor::vector(&[3.0, -12.0]), 0.0, "second");
    Ok(())
}

#[test]
fn a_trace_at_other_lengths_gives_what_the_code_does_or_refuses() -> Result<()> {
    let (mut rng, mut accepted) = (Rng::new(9), 0);
    for case in cases().into_iter().filter(|case| !case.shape.is_empty()) {
        let f = |x: &[Tensor]| {
            let gradient = grad(&x[0], |x| Ok((case.function)(x).sin().sum()))?;
            Ok(vec![(case.function)(&x[0]), gradient])
        };
        for batch in [1, case.shape[0]] {
            let example = normal(&mut rng, &[&[batch], &case.shape[1..]].concat());
            // Some cases need more than one row, and those that hold a transform unwrap its error.
            let traced = catch_unwind(AssertUnwindSafe(|| Traced::new(&[example], f)));
            let Ok(Ok(traced)) = traced else {
                assert!(batch < case.shape[0], "{}", case.name);
                continue;
            };
            for _ in 0..6 {
                let mut shape = case.shape.to_vec();
                let axis = rng.below(shape.len());
                shape[axis] = [0, 1, 2, shape[axis] + 1, 2 * shape[axis]][rng.below(5)];
                let x = [normal(&mut rng, &shape)];
                let Ok(found) = traced.call(&x) else { continue };
                let what = format!("{} of {shape:?}, traced for a batch of {batch}", case.name);
                let expected = interpreted(|| compile(|| f(&x))).map_err(|it| it.within(&what))?;
                assert_all_close(&found, &expected, 1e-11, &what);
                accepted += 1;
            }
        }
    }
    assert!(accepted > 4 * cases().len(), "only {accepted} calls were accepted");
    Ok(())
}
