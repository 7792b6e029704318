//! Transforms against closed forms.

use tritonia_core::{
    Axes, DType, Result, Rng, Tensor, checkpoint, compile, custom_jvp, derivatives, grad, grad_of,
    hessian, jacobian, jvp, laplacian, repeat, scan, value_and_grad, vjp, vmap,
};

use crate::support::{
    assert_close, assert_fails, assert_is, assert_values, normal, number, values, vector,
};

/// The derivative of this order of an elementwise function.
fn nth(order: usize, f: &dyn Fn(&Tensor) -> Result<Tensor>, x: &Tensor) -> Result<Tensor> {
    if order == 0 { f(x) } else { grad(x, |x| Ok(nth(order - 1, f, x)?.sum())) }
}

#[test]
fn any_order_is_reached() -> Result<()> {
    let seventh = nth(7, &|x| Ok((x * 2).sin()), &number(0.3))?;
    assert_values(&seventh, &[-128.0 * 0.6f64.cos()], 1e-14, "the seventh derivative");
    Ok(())
}

#[test]
fn nested_transforms_keep_their_arguments_apart() -> Result<()> {
    let inner = |x: &Tensor| Ok(x * grad(x, |y| Ok(x + y))?);
    assert_is(&grad(&number(1.0), inner)?, &[], &[1.0]);
    let x = number(3.0);
    let (by_first, by_second) = grad(&(x.clone(), x), |(a, b)| Ok(a * b.square()))?;
    assert_is(&Tensor::stack([&by_first, &by_second], 0), &[2], &[9.0, 18.0]);
    Ok(())
}

#[test]
fn gradients_add_over_uses_samples_and_batches() -> Result<()> {
    let (x, w) = (normal(&mut Rng::new(1), &[6, 2]), vector(&[0.5, -1.0]));
    let gradient = |x: &Tensor| grad(&w, |w| Ok((x.matmul(w) * x.matmul(w)).sum()));
    let mut total = gradient(&x.slice(0, ..4))?;
    total += gradient(&x.slice(0, 4..))?;
    assert_close(&total, &(x.transpose().matmul(&x.matmul(&w)) * 2), 1e-14, "two batches");
    assert_close(&gradient(&x)?, &total, 1e-14, "one batch");
    Ok(())
}

#[test]
fn intermediate_gradients_can_be_read() -> Result<()> {
    let x = vector(&[1.0, 2.0]);
    let [at_x, at_h, at_twin] = compile(|| {
        let (h, twin) = (x.square(), x.square());
        grad_of(&(&h * &h + &twin * 5).sum(), &[x.clone(), h, twin])
    })?;
    assert_is(&at_h, &[2], &[2.0, 8.0]);
    assert_is(&at_twin, &[2], &[5.0, 5.0]);
    assert_is(&at_x, &[2], &[14.0, 52.0]);
    assert_fails(grad_of(&x.sum(), &x), &["no history"]);
    Ok(())
}

#[test]
fn a_gradient_weight_applies_once_to_all_uses_of_an_intermediate() -> Result<()> {
    let gradient = grad(&vector(&[1.0, 2.0]), |x| {
        let h = x.square().weight_gradient(&vector(&[10.0, 0.0]));
        Ok((&h * &h + &h * 3 + x).sum())
    })?;
    assert_is(&gradient, &[2], &[(2.0 + 3.0) * 10.0 * 2.0 + 1.0, 1.0]);
    Ok(())
}

#[test]
fn stop_gradient_cuts_both_modes() -> Result<()> {
    let f = |x: &Tensor| Ok(x * x.stop_gradient());
    assert_is(&grad(&number(3.0), f)?, &[], &[3.0]);
    assert_is(&jvp(&number(3.0), &number(2.0), f)?.1, &[], &[6.0]);
    Ok(())
}

#[test]
fn further_results_ride_along_with_the_loss() -> Result<()> {
    let ((loss, best), gradient) =
        value_and_grad(&vector(&[1.0, 3.0]), |x| Ok((x.square().sum(), x.arg_max(0))))?;
    assert_eq!(
        (loss.item()?, best.to_vec::<i64>()?, values(&gradient)),
        (10.0, vec![1], vec![2.0, 6.0])
    );
    Ok(())
}

#[test]
fn a_pullback_is_reusable_and_differentiable() -> Result<()> {
    let (_, pullback) = vjp(&vector(&[1.0, 2.0]), |x| Ok(x.pow(3)))?;
    assert_is(&pullback.apply(&vector(&[1.0, 0.0]))?, &[2], &[3.0, 0.0]);
    assert_is(&grad(&vector(&[0.0, 0.0]), |w| Ok(pullback.apply(w)?.sum()))?, &[2], &[3.0, 12.0]);
    Ok(())
}

#[test]
fn jacobians_and_hessians_have_the_axes_of_result_then_argument() -> Result<()> {
    let x = vector(&[2.0, 3.0]);
    let tall = jacobian(&x, |x| Ok(Tensor::concat([&x.square(), &x.product().unsqueeze(0)], 0)))?;
    assert_is(&tall, &[3, 2], &[4.0, 0.0, 0.0, 6.0, 3.0, 2.0]);
    let wide = jacobian(&Tensor::matrix(&[[1.0, 2.0], [3.0, 4.0]]), |x| Ok(x.product_over(1)))?;
    assert_is(&wide, &[2, 2, 2], &[2.0, 1.0, 0.0, 0.0, 0.0, 0.0, 4.0, 3.0]);
    assert_is(
        &hessian(&x, |x| Ok(x.at(0, 0).pow(3) * x.at(0, 1)))?,
        &[2, 2],
        &[36.0, 12.0, 12.0, 0.0],
    );
    Ok(())
}

#[test]
fn pointwise_derivatives_match_closed_forms() -> Result<()> {
    let points = normal(&mut Rng::new(2), &[900, 2]);
    let field = |p: &Tensor| Ok(p.at(1, 0).sin() * (p.at(1, 1) * 2).exp());
    let (u, expected) = (derivatives(&points, field)?, field(&points)?);
    assert_close(&u.value()?, &expected, 1e-14, "u");
    assert_close(&u.partial(&[0, 1, 0])?, &(&expected * -2), 1e-14, "u_xtx");
    assert_close(&u.partial(&[0; 4])?, &expected, 1e-14, "u_xxxx");
    assert_close(&laplacian(&points, field)?, &(&expected * 3), 1e-14, "the Laplacian");
    assert_fails(u.partial(&[2]), &["no variable 2"]);
    Ok(())
}

#[test]
fn pointwise_derivatives_refuse_coupled_rows() {
    let points = normal(&mut Rng::new(3), &[4, 4]);
    let slope = |f: fn(&Tensor) -> Result<Tensor>| derivatives(&points, f)?.partial(&[0]);
    let coupled: [fn(&Tensor) -> Result<Tensor>; 8] = [
        |x| Ok(x - x.mean_over(0)),
        |x| Ok(x.flip(0)),
        |x| Ok(x.softmax(0)),
        |x| Ok(x.transpose()),
        |x| Ok(x.matmul(&x.transpose())),
        |x| Ok(x.take(0, &Tensor::vector(&[1i64, 0, 2, 3]))),
        |x| Ok(scan(&x.at(0, 0).zeros_like(), x, |sum, row| Ok((sum + row, sum.clone())))?.1),
        |x| Ok(repeat(2, x, |h| Ok((h.cumulative_sum(0), ())))?.0),
    ];
    coupled.into_iter().for_each(|f| assert_fails(slope(f), &["couples rows"]));
    let apart: [fn(&Tensor) -> Result<Tensor>; 6] = [
        |x| Ok(x.softmax(1) - x.mean_over(Axes::keep(1))),
        |x| Ok(x.transpose().sin().transpose()),
        |x| Ok(Tensor::stack([x, x], 0).matmul(&Tensor::eye(4, DType::F64)).sum_over(0)),
        |x| checkpoint(x, |x| Ok(x.tanh())),
        |x| vmap(x, |row| grad(row, |row| Ok(row.product()))),
        |x| custom_jvp(x, |x| Ok(x.exp()), |_, y, dx| Ok(y * dx)),
    ];
    for f in apart {
        let direction = vector(&[1.0, 0.0, 0.0, 0.0]).broadcast_to([4, 4]);
        assert_close(
            &slope(f).unwrap(),
            &jvp(&points, &direction, f).unwrap().1,
            1e-14,
            "the slope",
        );
    }
}

#[test]
fn custom_rules_nest() -> Result<()> {
    let square = |x: &Tensor| custom_jvp(x, |x| Ok(x.square().round()), |x, _, dx| Ok(dx * x * 2));
    for (order, expected) in [(1, 108.0), (2, 108.0), (3, 72.0)] {
        assert_is(&nth(order, &|x| square(&square(x)?), &number(3.0))?, &[], &[expected]);
    }
    Ok(())
}

#[test]
fn unusable_custom_rules_are_errors() {
    let x = number(2.0);
    assert_fails(
        grad(&x, |x| custom_jvp(x, |x| Ok(x.exp()), |_, _, dx| Ok(dx.sin()))),
        &["linear"],
    );
    assert_fails(grad(&x, |w| custom_jvp(&x, |x| Ok(x * w), |_, _, dx| Ok(dx * w))), &["captures"]);
}

#[test]
fn singular_points_have_finite_derivatives() -> Result<()> {
    let origin = vector(&[0.0, 0.0]);
    assert_is(&grad(&origin, |x| Ok(x.norm()))?, &[2], &[0.0, 0.0]);
    assert_is(&hessian(&origin, |x| Ok(x.square().sum()))?, &[2, 2], &[2.0, 0.0, 0.0, 2.0]);
    assert_is(
        &grad(&vector(&[2.0, 0.0, 3.0, 4.0]), |x| Ok(x.product()))?,
        &[4],
        &[0.0, 24.0, 0.0, 0.0],
    );
    assert_is(&grad(&origin, |x| Ok((x.abs() + x.relu()).sum()))?, &[2], &[0.0, 0.0]);
    assert_is(&grad(&origin, |x| Ok(x.max() + x.maximum(0).sum()))?, &[2], &[1.0, 1.0]);
    for (order, expected) in [(1, 0.0), (2, 2.0), (3, 0.0)] {
        assert_is(&nth(order, &|x| Ok(x.pow(number(2.0))), &number(0.0))?, &[], &[expected]);
    }
    Ok(())
}

#[test]
fn stable_forms_keep_their_derivatives_in_the_tails() -> Result<()> {
    let softplus = |x: &Tensor| Ok(x.softplus());
    assert_is(&nth(1, &softplus, &number(0.0))?, &[], &[0.5]);
    assert_is(&nth(2, &softplus, &number(0.0))?, &[], &[0.25]);
    for (dtype, far, tolerance) in [(DType::F32, 30.0, 1e-5), (DType::F64, 300.0, 1e-13)] {
        let (x, tail) = (vector(&[-far, far]).cast(dtype), f64::exp(-far));
        let check = |found: Tensor, expected: [f64; 2]| {
            assert_values(
                &(found.cast(DType::F64) / vector(&expected)),
                &[1.0; 2],
                tolerance,
                "the ratio",
            );
        };
        check(x.softplus(), [tail, far]);
        check(nth(1, &softplus, &x)?, [tail, 1.0]);
        check(nth(2, &softplus, &x)?, [tail, tail]);
        check(nth(2, &|x| Ok(x.sigmoid()), &x)?, [tail, -tail]);
        check(nth(1, &|x| Ok(x.tanh()), &x)?, [4.0 * tail * tail; 2]);
        check(nth(2, &|x| Ok(x.tanh()), &x)?, [8.0 * tail * tail, -8.0 * tail * tail]);
    }
    Ok(())
}

#[test]
fn a_loop_equals_its_unrolled_form() -> Result<()> {
    let x = normal(&mut Rng::new(4), &[5, 3]);
    let step = |h: &Tensor, item: &Tensor| (h * item + 0.2).tanh();
    let looped = |x: &Tensor| {
        Ok(scan(&x.at(0, 0), x, |h, item| Ok((step(h, item), h.clone())))?.1.square().sum())
    };
    let unrolled = |x: &Tensor| {
        let states = (0..4).fold(vec![x.at(0, 0)], |mut states, t| {
            states.push(step(&states[t], &x.at(0, t as isize)));
            states
        });
        Ok(Tensor::stack(&states, 0).square().sum())
    };
    assert_close(&hessian(&x, looped)?, &hessian(&x, unrolled)?, 1e-13, "the Hessian");
    let (last, outputs) = repeat(0, &x, |h| Ok((h * 2, h.sum())))?;
    assert_eq!((values(&last), outputs.shape()), (values(&x), vec![0]));
    Ok(())
}
