//! Sums of derivatives that share a tangent, and pools that are taken early, against the same
//! functions written so that neither can happen.

use tritonia_core::internal::with_fixed_shape;
use tritonia_core::{
    Convolution, Derivatives, Padding, Result, Rng, Tensor, Window, compile, derivatives, grad,
    jvp, profile, value_and_grad,
};

use crate::support::{assert_all_close, assert_close, assert_values, kernels, normal, values};

/// Takes the network's derivatives, the points and a learned number.
type Residual = fn(&Derivatives, &Tensor, &Tensor, Hide) -> Result<Tensor>;
/// The identity, which may be one that the compiler cannot see through.
type Hide = fn(Tensor) -> Tensor;

const OPAQUE: Hide = |x| x.maximum(f64::NEG_INFINITY);

fn network(weights: &[Tensor], x: &Tensor) -> Tensor {
    let first = x.matmul(&weights[0]).tanh();
    let second = (first.matmul(&weights[1]) + 0.1).sin() + &first;
    let third = second.matmul(&weights[2]);
    (third.sigmoid() * third).matmul(&weights[3])
}

/// Checks the loss and its gradient, and gives the share of the arithmetic that is left.
fn share_left(fields: usize, residual: Residual) -> Result<f64> {
    let mut rng = Rng::new(1);
    let shapes = [&[3, 24][..], &[24, 24], &[24, 24], &[24, fields], &[]];
    let weights = shapes.map(|shape| with_fixed_shape(normal(&mut rng, shape) * 0.4)).to_vec();
    let points = normal(&mut rng, &[37, 3]);
    let step = |hide: Hide| {
        value_and_grad(&weights, |weights| {
            let u = derivatives(&points, |x| Ok(network(weights, x)))?;
            Ok(residual(&u, &points, &weights[4], hide)?.square().mean())
        })
    };
    let ((loss, gradients), (expected, expected_gradients)) = (step(|x| x)?, step(OPAQUE)?);
    assert_close(&loss, &expected, 1e-13, "the loss");
    assert_all_close(&gradients, &expected_gradients, 1e-12, "the gradients");
    let flops = |hide| profile(|| step(hide).map(drop)).map(|profile| profile.flops());
    Ok(flops(|x| x)? / flops(OPAQUE)?)
}

#[test]
fn a_laplacian_takes_one_tangent_for_all_its_second_derivatives() -> Result<()> {
    let share = share_left(1, |u, _, _, hide| {
        Ok(hide(u.partial(&[0, 0])?) + hide(u.partial(&[1, 1])?) + hide(u.partial(&[2, 2])?))
    })?;
    assert!((share - 5.0 / 7.0).abs() < 0.03, "{share}");
    Ok(())
}

#[test]
fn a_learned_coefficient_joins_the_shared_tangent() -> Result<()> {
    let share = share_left(1, |u, _, viscosity, hide| {
        let transport = u.value()? * u.partial(&[0])?;
        Ok(hide(u.partial(&[1])?) / 3 + transport - viscosity * 2 * hide(u.partial(&[0, 0])?))
    })?;
    assert!((share - 3.0 / 4.0).abs() < 0.03, "{share}");
    Ok(())
}

#[test]
fn the_equations_of_a_system_share_their_tangent() -> Result<()> {
    let share = share_left(2, |u, _, _, hide| {
        let equation = |field: isize, factor: f64| {
            let partial = |by: &[usize]| u.partial(by).map(|all| hide(all.slice(1, field..=field)));
            Ok::<_, tritonia_core::Error>(
                partial(&[2])? * factor - (partial(&[0, 0])? + partial(&[1, 1])?) * (0.5 * factor),
            )
        };
        Ok(equation(0, 1.0)? * equation(1, 4.0)?)
    })?;
    assert!((share - 4.0 / 6.0).abs() < 0.03, "{share}");
    Ok(())
}

fn column(x: &Tensor, number: isize) -> Tensor {
    x.slice(1, number..=number)
}

#[test]
fn coefficients_may_vary_from_point_to_point() -> Result<()> {
    let share = share_left(1, |u, points, learned, hide| {
        let (x, y) = (column(points, 0), column(points, 1));
        let along_x = (&x + 1) * hide(u.partial(&[0, 0])?) * learned;
        let along_y = hide(u.partial(&[1, 1])?) / (y.square() + 1);
        Ok(hide(u.partial(&[2])?) - along_x - along_y + x * y * hide(u.partial(&[0, 1])?) - 1)
    })?;
    assert!((share - 4.0 / 7.0).abs() < 0.03, "{share}");
    Ok(())
}

#[test]
fn coefficients_may_depend_on_the_network() -> Result<()> {
    let transport = share_left(1, |u, _, _, hide| {
        let [x, y, t] = [0, 1, 2].map(|variable| u.partial(&[variable]).map(hide));
        Ok(t? + u.value()? * x? + u.value()?.sin() * y?)
    })?;
    assert!((transport - 2.0 / 4.0).abs() < 0.03, "{transport}");
    let minimal_surface = share_left(1, |u, _, _, hide| {
        let (x, y) = (u.partial(&[0])?, u.partial(&[1])?);
        let [xx, xy, yy] = [[0, 0], [0, 1], [1, 1]].map(|by| u.partial(&by).map(hide));
        Ok((y.square() + 1) * xx? - &x * y * 2 * xy? + (x.square() + 1) * yy?)
    })?;
    assert!((minimal_surface - 4.0 / 6.0).abs() < 0.03, "{minimal_surface}");
    Ok(())
}

#[test]
fn a_coefficient_reaches_one_field_among_several() -> Result<()> {
    let share = share_left(3, |u, points, _, hide| {
        let partial = |by: &[usize]| u.partial(by).map(|all| hide(all.at(1, 1)));
        let diffusion = u.value()?.at(1, 0) * partial(&[0, 0])? + partial(&[1, 1])?;
        Ok(partial(&[2])? - points.at(1, 0).cos() * diffusion)
    })?;
    assert!((share - 4.0 / 6.0).abs() < 0.03, "{share}");
    Ok(())
}

#[test]
fn a_coefficient_that_differs_between_outputs_stays_behind_the_last_layer() -> Result<()> {
    let share = share_left(3, |u, points, _, hide| {
        let [x, y, t] = [0, 1, 2].map(|variable| u.partial(&[variable]).map(hide));
        Ok(t? + points * x? + points.slice(0, ..1) * y?)
    })?;
    assert_eq!(share, 1.0);
    Ok(())
}

#[test]
fn species_that_diffuse_differently_share_their_laplacian() -> Result<()> {
    let share = share_left(3, |u, points, _, hide| {
        let equation = |field: isize| {
            let partial = |by: &[usize]| u.partial(by).map(|all| hide(column(&all, field)));
            let laplacian = partial(&[0, 0])? + partial(&[1, 1])?;
            partial(&[2])
                .map(|rate| rate - column(points, field) * (field as f64 + 2.0) * laplacian)
        };
        Ok(equation(0)? * equation(1)? * equation(2)?)
    })?;
    assert!((share - 5.0 / 6.0).abs() < 0.03, "{share}");
    Ok(())
}

/// The share of the arithmetic that is left of `f' a + coefficient f' b`, after checking its value.
fn share_of_two_directions(
    x: &Tensor,
    coefficient: &Tensor,
    f: impl Fn(&Tensor) -> Tensor,
) -> Result<f64> {
    let directions = [x.sin(), x.cos()];
    let sum = |hide: Hide| {
        compile(|| {
            let along = |direction| jvp(x, direction, |x| Ok(f(x))).map(|both| hide(both.1));
            let [a, b] = directions.each_ref().map(along);
            Ok(a? + coefficient * b?)
        })
    };
    assert_close(&sum(|x| x)?, &sum(OPAQUE)?, 1e-12, "the sum");
    let flops = |hide| profile(|| sum(hide).map(drop)).map(|profile| profile.flops());
    Ok(flops(|x| x)? / flops(OPAQUE)?)
}

#[test]
fn a_coefficient_passes_only_layers_that_do_not_mix_its_axes() -> Result<()> {
    let mut rng = Rng::new(3);
    let x = normal(&mut rng, &[5, 4, 6]);
    let [filters, last, middle] =
        [&[4, 4, 3][..], &[6, 6], &[4, 4]].map(|shape| normal(&mut rng, shape) * 0.4);
    let same = Convolution::new().padding(Padding::Same);
    type Layer<'a> = &'a dyn Fn(&Tensor) -> Tensor;
    let layers: [(Layer, bool); 4] = [
        (&|x| x.matmul(&last), true),
        (&|x| x.swap_axes(0, 1).matmul(&last).swap_axes(0, 1), true),
        (&|x| x.transpose().matmul(&middle).transpose(), false),
        (&|x| x.conv(&filters, &same), false),
    ];
    for (number, (layer, keeps_middle_apart)) in layers.into_iter().enumerate() {
        let network = |x: &Tensor| layer(&layer(&layer(x).tanh()).tanh());
        for (shape, passes) in [([5, 1, 1], true), ([5, 4, 1], keeps_middle_apart)] {
            let share = share_of_two_directions(&x, &normal(&mut rng, &shape), network)?;
            let expected = if passes { 5.0 / 8.0 } else { 1.0 };
            assert!((share - expected).abs() < 1e-9, "layer {number} with {shape:?}: {share}");
        }
    }
    Ok(())
}

#[test]
fn a_sum_passes_many_skip_connections() -> Result<()> {
    let mut rng = Rng::new(4);
    let weights: Vec<_> = (0..16).map(|_| normal(&mut rng, &[8, 8]) * 0.2).collect();
    let x = normal(&mut rng, &[9, 8]);
    let sum = |hide: Hide| {
        compile(|| {
            let block = |h: Tensor, weights| h.matmul(weights).tanh() + h;
            let u = derivatives(&x, |x| Ok(weights.iter().fold(x.sin(), block)))?;
            Ok(hide(u.partial(&[0])?) + column(&x, 0) * hide(u.partial(&[1])?))
        })
    };
    assert_close(&sum(|x| x)?, &sum(OPAQUE)?, 1e-13, "the sum");
    let flops = |hide| profile(|| sum(hide).map(drop)).map(|profile| profile.flops());
    assert_eq!(3.0 * flops(|x| x)?, 2.0 * flops(OPAQUE)?);
    Ok(())
}

#[test]
fn a_coefficient_that_is_not_finite_spoils_its_own_point_alone() -> Result<()> {
    let mut rng = Rng::new(5);
    let weights = [[3, 8], [8, 8], [8, 8], [8, 1]].map(|shape| normal(&mut rng, &shape) * 0.4);
    let points = normal(&mut rng, &[5, 3]);
    let coefficient = Tensor::new(&[1.5, f64::NAN, 0.0, f64::INFINITY, -2.0], [5, 1])?;
    let residual = |hide: Hide| {
        compile(|| {
            let u = derivatives(&points, |x| Ok(network(&weights, x)))?;
            Ok(hide(u.partial(&[2])?) - &coefficient * hide(u.partial(&[0, 0])?))
        })
    };
    let (found, expected) = (values(&residual(|x| x)?), values(&residual(OPAQUE)?));
    assert!(found[1].is_nan() && !found[3].is_finite(), "{found:?}");
    assert!([0, 2, 4].iter().all(|&at| (found[at] - expected[at]).abs() < 1e-14), "{found:?}");
    Ok(())
}

#[test]
fn derivatives_that_are_needed_apart_cost_no_more() -> Result<()> {
    let share = share_left(1, |u, _, _, hide| {
        let (first, second) = (hide(u.partial(&[0])?), hide(u.partial(&[1])?));
        Ok((&first + &second) * first.sin() * second.cos())
    })?;
    assert!(share <= 1.0, "{share}");
    Ok(())
}

#[test]
fn a_max_pool_goes_before_its_relu_and_bias() -> Result<()> {
    let mut rng = Rng::new(2);
    let arguments = vec![normal(&mut rng, &[2, 3, 9, 8]), normal(&mut rng, &[3, 1, 1]) - 1];
    for window in [Window::new(2), Window::new(3).stride(2).padding(1)] {
        let step = |hide: Hide| {
            grad(&arguments, |x| Ok(hide((&x[0] + &x[1]).relu()).max_pool(&window).sin().sum()))
        };
        assert_all_close(&step(|x| x)?, &step(OPAQUE)?, 1e-14, "the gradients");
        let table = kernels(|| step(|x| x))?;
        assert!(!table.lines().any(|it| it.contains("fused") && it.contains("9, 8]")), "{table}");
    }
    Ok(())
}

#[test]
fn an_early_pool_keeps_nan_and_infinity() -> Result<()> {
    let cells = [f64::NAN, 1.0, -1.0, f64::NEG_INFINITY, 2.0, f64::INFINITY, -3.0, 0.25];
    let x = Tensor::vector(&cells).reshape([1, 1, 8]);
    let pooled = compile(|| Ok((&x + 0.5).relu().max_pool(&Window::new(2))))?;
    assert_values(&pooled, &[f64::NAN, 0.0, f64::INFINITY, 0.75], 0.0, "the maxima");
    Ok(())
}
