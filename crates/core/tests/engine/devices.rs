//! XLA's programs against the interpreter, on the device that `TRITONIA_TEST_DEVICE` names.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tritonia_core::internal::{check_all, counted, interpreted, prepare};
use tritonia_core::{
    DType, ErrorKind, Result, Rng, Tensor, Window, compile, grad, jvp, linalg, repeat, scan,
    while_loop,
};
use tritonia_testing::device_test;

use crate::catalogue::{Case, cases};
use crate::support::{
    assert_all_close, assert_close, assert_fails, normal, on_device, values, vector,
};

/// Cases that are compiled together, since most of the time goes into each program's start.
const TOGETHER: usize = 8;

#[track_caller]
fn assert_as_interpreted(run: impl Fn() -> Result<Vec<Tensor>>, tolerance: f64, what: &str) {
    let found = on_device(|| compile(&run)).map_err(|error| error.within(what)).unwrap();
    assert_all_close(&found, &interpreted(|| compile(&run)).unwrap(), tolerance, what);
}

/// Its value, a gradient, and that gradient's change.
fn with_derivatives(case: &Case, x: &Tensor) -> Result<Vec<Tensor>> {
    let (slopes, curvatures) =
        jvp(x, &x.cos(), |x| grad(x, |x| Ok((case.function)(x).sin().sum())))?;
    Ok(vec![(case.function)(x), slopes, curvatures])
}

fn works(case: &Case, x: &Tensor) -> bool {
    let run = || interpreted(|| compile(|| with_derivatives(case, x)));
    matches!(catch_unwind(AssertUnwindSafe(run)), Ok(Ok(_)))
}

fn assert_cases(all: &[(&Case, Tensor)], tolerance: f64) {
    let names = Vec::from_iter(all.iter().map(|(case, x)| (&case.name, x.shape())));
    let each = || all.iter().map(|(case, x)| with_derivatives(case, x)).collect::<Result<Vec<_>>>();
    assert_as_interpreted(|| Ok(each()?.concat()), tolerance, &format!("{names:?}"));
}

#[device_test]
fn every_primitive_and_two_derivatives_match_the_interpreter() {
    let (all, mut rng) = (cases(), Rng::new(0));
    let all = Vec::from_iter(all.iter().map(|case| (case, normal(&mut rng, &case.shape))));
    all.chunks(TOGETHER).for_each(|some| assert_cases(some, 1e-11));
}

/// Each would give 0 or infinity, or lose a NaN, in an order that is the same on paper.
#[device_test]
fn arithmetic_keeps_its_order() -> Result<()> {
    let narrow = |value: f64| vector(&[value, value]).cast(DType::F32);
    let [one, large, small, tiny, nan] = [1.0, 1e28, 1e-19, 1e-30, f64::NAN].map(narrow);
    let (hundred, forty_one) = (narrow(100.0), narrow(41.0));
    let all = || {
        Ok(vec![
            (1.0 - &one + 1e-8).log(),
            1.0 / (&one - 1.0 + 1e-8),
            ((&one - 1.0).reshape([2, 1]) - 1e-8).reshape([2]),
            &large * 1e-23 * 1e-23,
            (&large * 1e-23) * (&large * 1e-24),
            &large * 1e-23 * tiny.max(),
            &tiny / 1e-34 / 1e-34,
            &small / &tiny / &small,
            &small / (&tiny / &small),
            (&small / &tiny) / (&tiny / &small),
            hundred.exp().log(),
            hundred.exp() * (-&hundred + 20.0).exp(),
            (&forty_one / 41.0).floor(),
            one.less(0.0).cast(DType::F32) * &nan,
        ])
    };
    let (found, expected) = (on_device(|| compile(all))?, interpreted(|| compile(all))?);
    for (case, (found, expected)) in found.iter().zip(&expected).enumerate() {
        let [found, expected] = [found, expected].map(|own| values(own)[0]);
        let is_same = found == expected || found.is_nan() && expected.is_nan();
        assert!(
            is_same || (found / expected - 1.0).abs() < 1e-5,
            "{case}: {found}, not {expected}"
        );
    }
    Ok(())
}

#[device_test]
fn long_products_in_f32_are_as_accurate_as_sums() -> Result<()> {
    const TERMS: usize = 2_000_003;
    let ones = |shape: [usize; 2]| Tensor::full(shape, 0.1, DType::F32);
    for (rows, columns) in [(1, 1), (3, 1), (1, 3), (3, 2)] {
        let (a, b) = (ones([rows, TERMS]), ones([TERMS, columns]));
        let found = values(&on_device(|| compile(|| Ok(a.matmul(&b))))?);
        let is_right = |own: &f64| (own / (0.01 * TERMS as f64) - 1.0).abs() < 1e-4;
        assert!(found.len() == rows * columns && found.iter().all(is_right), "{found:?}");
    }
    let [a, b] =
        [[2, 3, 9001], [2, 9001, 4]].map(|shape| Rng::new(0).uniform(shape, 0.0, 1.0, DType::F32));
    assert_as_interpreted(|| Ok(vec![a.matmul(&b)]), 1e-5, "a batch of products");
    Ok(())
}

#[device_test]
fn every_primitive_matches_in_f32_too() {
    let (all, mut rng) = (cases(), Rng::new(1));
    let narrow = all.iter().map(|case| (case, rng.normal(&case.shape[..], DType::F32)));
    // Those with weights in f64 are in the random graphs, and no solver reaches their tolerance.
    let all = Vec::from_iter(narrow.filter(|(case, x)| works(case, x)));
    assert!(all.len() > 100, "{}", all.len());
    all.chunks(TOGETHER).for_each(|some| assert_cases(some, 2e-4));
}

#[device_test]
fn padding_changes_no_result() {
    let (all, mut rng) = (cases(), Rng::new(2));
    let mut stretched = Vec::new();
    for case in all.iter().filter(|case| !case.name.contains("weights")) {
        let axis = if case.shape.len() > 3 { 0 } else { rng.below(case.shape.len()) };
        let inputs = [2, 6, 4].map(|more| {
            let mut shape = case.shape.clone();
            shape[axis] += more;
            normal(&mut rng, &shape)
        });
        stretched.extend(inputs.iter().all(|x| works(case, x)).then_some((case, inputs)));
    }
    let mut reused = 0;
    for some in stretched.chunks(TOGETHER / 2) {
        let at =
            |size: usize| Vec::from_iter(some.iter().map(|(case, all)| (*case, all[size].clone())));
        (0..2).for_each(|size| assert_cases(&at(size), 1e-10));
        reused += usize::from(counted(|| assert_cases(&at(2), 1e-10)).1.programs == 0);
    }
    assert!(reused >= 10, "only {reused} programs served another size");
}

#[device_test]
fn special_values_follow_the_interpreter() {
    let specials =
        [f64::NAN, f64::INFINITY, -f64::INFINITY, 0.0, -0.0, 1e-9, -0.5, 2.5, -30.0, 88.0, 3e19];
    for (dtype, tolerance) in [(DType::F64, 1e-13), (DType::F32, 2e-5)] {
        let x = vector(&specials).cast(dtype);
        let (a, b) = (x.unsqueeze(1), x.unsqueeze(0));
        let run = || {
            let mut all =
                vec![x.abs(), x.sign(), x.floor(), x.round(), x.sqrt(), x.exp(), x.expm1()];
            all.extend([x.log(), x.log1p(), x.atan(), x.sinh(), x.cosh(), x.tanh(), x.sigmoid()]);
            all.extend([x.softplus(), x.erf(), x.erfc(), grad(&x, |x| Ok(x.tanh().sum()))?]);
            all.extend([a.maximum(&b), a.minimum(&b), a.atan2(&b), a.pow(&b), a.less(&b), &a / &b]);
            all.extend([x.max(), x.min(), x.flip(0).arg_max(0), x.sort(0), x.cast(DType::I64)]);
            all.push(x.reshape([1, 1, specials.len()]).max_pool(&Window::new(3).stride(2)));
            Ok(all)
        };
        let (found, expected) =
            (on_device(|| compile(run)).unwrap(), interpreted(|| compile(run)).unwrap());
        for (number, (found, expected)) in found.iter().zip(&expected).enumerate() {
            for (at, (a, b)) in values(found).into_iter().zip(values(expected)).enumerate() {
                // Devices take subnormal numbers as zero.
                let is_close = (a - b).abs() <= tolerance * b.abs() + 2e-38 && b.is_finite();
                let is_same = a == b || a.is_nan() && b.is_nan();
                assert!(
                    is_close || is_same,
                    "{dtype}, result {number}, element {at}: {a}, not {b}"
                );
            }
        }
    }
}

#[device_test]
fn integers_and_random_draws_are_exact() -> Result<()> {
    let x = Tensor::vector(&[i64::MIN, -7, -1, 0, 1, 2, 3, 70, i64::MAX]);
    let (a, b) = (x.unsqueeze(1), x.unsqueeze(0));
    let run = || {
        let drawn = Rng::new(3).integers([50], 1 << 40);
        Ok(vec![
            &a / &b,
            a.pow(&b),
            &a * &b,
            a.abs(),
            a.sign(),
            a.matmul(&b),
            x.cumulative_sum(0),
            drawn,
        ])
    };
    for (found, expected) in on_device(|| compile(run))?.iter().zip(interpreted(|| compile(run))?) {
        assert_eq!(found.to_vec::<i64>()?, expected.to_vec::<i64>()?);
    }
    Ok(())
}

#[device_test]
fn checks_give_the_interpreter_s_errors_but_not_for_padding() {
    type Case<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;
    let table = vector(&[1.0, 2.0, 3.0]);
    let fails: [Case; 5] = [
        &|x| Ok(table.take(0, &(x - 1))),
        &|x| Ok(x.cast(DType::F64).scatter_add(0, &(x - 1), 3)),
        &|x| Ok(scan(&table, x, |state, item| Ok((state + state.take(0, &(item - 1)), ())))?.0),
        &|x| check_all(&(x.less(9) & x.greater(0)), "item {0} is {1}", &[x]),
        &|x| {
            linalg::inverse(&(x * (x - 9)).cast(DType::F64).reshape([x.dim(0), 1.into(), 1.into()]))
        },
    ];
    for (number, run) in fails.into_iter().enumerate() {
        // The padding is 0, which would fail each.
        for x in [&[1i64, 2][..], &[3, 1, 2, 1, 1], &[1, 2, 3], &[2, 9, 1, -4]] {
            let x = Tensor::vector(x);
            match (on_device(|| compile(|| run(&x))), interpreted(|| compile(|| run(&x)))) {
                (Ok(found), Ok(expected)) => assert_close(&found, &expected, 1e-14, "the result"),
                (Err(found), Err(expected)) if x.shape() == [4] => {
                    assert_eq!(
                        (found.to_string(), found.kind()),
                        (expected.to_string(), expected.kind())
                    );
                }
                (found, expected) => panic!("check {number}: {found:?} for {expected:?}"),
            }
        }
    }
}

#[device_test]
fn singular_matrices_are_refused_or_decomposed() -> Result<()> {
    let mut rng = Rng::new(4);
    let thin = normal(&mut rng, &[2, 7, 3]);
    let (a, ones) = (thin.matmul(&thin.transpose()), Tensor::ones([7], DType::F64));
    on_device(|| {
        assert_fails(linalg::solve(&a, &ones), &["singular"]);
        assert_fails(linalg::cholesky(&a), &["not positive definite"]);
        let middle = vector(&[1.0, 2.0, 2.0, 2.0, 2.0, 2.0, 1.0]) * -0.1;
        assert_fails(
            linalg::solve_tridiagonal(&(&ones * 0.1), &middle, &(&ones * 0.1), &ones),
            &["singular"],
        );
        assert!(values(&linalg::solve(&(&a * f64::NAN), &ones)?).iter().all(|own| own.is_nan()));
        let ((u, s, vt), (w, v)) = (linalg::svd(&a)?, linalg::eigh(&a)?);
        assert_close(&(&u * s.unsqueeze(1)).matmul(&vt), &a, 1e-13, "the singular values");
        assert_close(&(&v * w.unsqueeze(1)).matmul(&v.transpose()), &a, 1e-13, "the eigenvalues");
        let identity = Tensor::eye(7, DType::F64).broadcast_to([2, 7, 7]);
        assert_close(&u.transpose().matmul(&u), &identity, 1e-13, "the singular vectors");
        Ok(())
    })
}

#[device_test]
fn a_loop_that_has_ended_takes_no_more_steps() -> Result<()> {
    // All of these steps would take hours.
    let root = |a: &Tensor| {
        let is_rough = |x: &Tensor| Ok((x.square() - a).abs().max().greater(1e-13));
        while_loop(2_000_000_000, a, is_rough, |x| Ok((x + a / x) * 0.5))
    };
    let a = vector(&[4.0, 9.0]);
    assert_close(&on_device(|| root(&a))?, &vector(&[2.0, 3.0]), 1e-13, "the roots");
    Ok(())
}

#[device_test]
fn long_sums_in_f32_stay_accurate() -> Result<()> {
    let (x, targets) =
        (Tensor::vector(&vec![0.1f32; 1 << 20]), Tensor::vector(&vec![0i64; 1 << 20]));
    let means = on_device(|| {
        compile(|| {
            let pooled = x.reshape([1, 1, 1 << 20]).avg_pool(&Window::global());
            Ok([x.mean(), x.scatter_add(0, &targets, 2).sum() / (1 << 20), pooled.sum()])
        })
    })?;
    means
        .iter()
        .for_each(|mean| assert_close(mean, &Tensor::scalar(0.1, DType::F32), 2e-7, "a mean"));
    Ok(())
}

#[device_test]
fn arrays_are_copied_once_and_follow_changes_of_shape() -> Result<()> {
    let mut x = normal(&mut Rng::new(5), &[40, 30]);
    let run = |x: &Tensor| -> Result<Tensor> {
        let y = repeat(3, x, |y| Ok(((y + x).sin(), ())))?.0;
        compile(|| Ok(y.reshape([30, 40]).sum_over(0) + x.sum_over(1)))
    };
    let (found, counts) = counted(|| on_device(|| run(&x)));
    assert_eq!((counts.uploaded, counts.downloaded), (40 * 30 * 8, 0));
    assert_close(&found?, &run(&x)?, 1e-13, "the sums");

    tritonia_core::internal::bytes_mut(&mut x)?.fill(0);
    assert_close(
        &on_device(|| run(&x))?,
        &Tensor::zeros([40], DType::F64),
        0.0,
        "the changed array",
    );
    Ok(())
}

#[device_test]
fn a_prepared_function_runs_there_too() -> Result<()> {
    let (weights, mut y) = (vector(&[2.0, 5.0]), [0.0; 2]);
    let plan = on_device(|| prepare(&[vector(&[0.0; 2])], |x| Ok(vec![&x[0] * &weights])))?;
    let run =
        || plan.run(&[[3.0, 1.0][..].into()], &mut [(&mut y[..]).into()], &mut plan.workspace(1)?);
    assert_eq!(counted(run).1.downloaded, 16);
    assert_eq!(y, [6.0, 5.0]);
    Ok(())
}

#[device_test]
fn running_out_of_memory_is_an_error_with_the_size() {
    let x = Tensor::arange(1 << 21, DType::F64);
    let error = on_device(|| compile(|| Ok(x.outer(&x)))?.wait()).unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{message}");
    assert!(["35184372088832", "32.00TiB"].iter().any(|size| message.contains(size)), "{message}");
    assert_eq!(on_device(|| compile(|| Ok(x.max()))?.item()).unwrap(), f64::from((1 << 21) - 1));
}
