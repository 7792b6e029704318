//! Higher derivatives of every layer, by inputs and parameters, against finite differences.

use tritonia::nn::*;
use tritonia::{DType, Result, Rng, Tensor, compile, derivatives, grad};

use crate::{assert_close, assert_says, cases, values};

type Objective<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

/// The derivative of `f` along each of `directions` in turn, by nested reverse mode.
fn along(f: Objective, point: &[Tensor], directions: &[Vec<Tensor>]) -> Result<Tensor> {
    let Some((last, earlier)) = directions.split_last() else { return compile(|| f(point)) };
    compile(|| {
        let gradients = grad(&point.to_vec(), |point| along(f, point, earlier))?;
        let terms =
            gradients.iter().zip(last).map(|(gradient, direction)| (gradient * direction).sum());
        Ok(terms.reduce(|sum, term| sum + term).expect("a point has tensors"))
    })
}

/// At each order, differences the order below along each input, and the parameters, on its own.
fn check(
    name: &str,
    layer: &AnyLayer,
    inputs: &[Tensor],
    context: &dyn Fn() -> Context,
    orders: usize,
) -> Result<()> {
    const STEP: f64 = 1e-5;
    let mut rng = Rng::new(1);
    let mut noise = |x: &Tensor| rng.normal(x.shape(), DType::F64);
    let (floats, others): (Vec<_>, Vec<_>) =
        inputs.iter().cloned().partition(|x| x.dtype().is_float());
    // The stored inputs include kinks, such as 0 for ReLU.
    let mut point: Vec<_> = floats.iter().map(|x| x + noise(x) * 0.1).collect();
    if layer.parameter_count() > 0 {
        point.push(layer.flat_parameters()?);
    }
    let objective = |point: &[Tensor]| {
        let (inputs, parameters) = point.split_at(floats.len());
        let mut layer = layer.clone();
        parameters.iter().try_for_each(|flat| layer.set_flat_parameters(flat))?;
        let y = layer.call(&[inputs, &others].concat(), &mut context())?.swap_remove(0).flatten(0);
        Ok((&y * 0.3 + Tensor::arange(y.count(), DType::F64)).sin().sum())
    };
    let mut directions = Vec::new();
    for order in 1..=orders {
        for moved in 0..point.len() {
            let mut direction: Vec<_> = point.iter().map(Tensor::zeros_like).collect();
            direction[moved] = noise(&point[moved]);
            let at = |step: f64| {
                let mut point = point.clone();
                point[moved] += &direction[moved] * step;
                along(&objective, &point, &directions)
            };
            let difference = (at(STEP)? - at(-STEP)?) / (2.0 * STEP);
            let exact = along(&objective, &point, &[&directions[..], &[direction]].concat())?;
            assert!(exact.item()? != 0.0, "{name}: order {order} by tensor {moved} vanishes");
            assert_close(
                &format!("{name}, order {order} by tensor {moved}"),
                &exact,
                &difference,
                1e-6,
            );
        }
        directions.push(point.iter().map(&mut noise).collect());
    }
    Ok(())
}

fn check_cases(norms: bool, orders: usize) -> Result<()> {
    for case in cases::all().iter().filter(|case| case.name.starts_with("norm") == norms) {
        let (layer, inputs) = case.load(DType::F64)?;
        check(&case.name, &layer, &inputs, &|| case.context(), orders)
            .map_err(|e| e.within(&case.name))?;
    }
    Ok(())
}

#[test]
fn layers_have_second_derivatives() -> Result<()> {
    check_cases(false, 2)
}

#[test]
fn normalisations_have_third_derivatives() -> Result<()> {
    check_cases(true, 3)
}

#[test]
fn random_layers_have_second_derivatives() -> Result<()> {
    let rng = &mut Rng::new(2);
    let x = [rng.normal([2, 3, 4], DType::F64)];
    let layers = [
        AnyLayer::new(Dropout::new(0.4)?),
        AnyLayer::new(Dropout::channels(0.4)?),
        AnyLayer::new(DropBlock::new(0.4, 2)?),
        AnyLayer::new(Attention::blueprint(2).dropout(0.3).build([2, 3, 4], DType::F64, rng)?),
    ];
    layers.iter().try_for_each(|layer| {
        check(&format!("{layer:?}"), layer, &x, &|| Context::training(3, 4), 2)
    })
}

#[test]
fn neural_operators_have_second_derivatives() -> Result<()> {
    let rng = &mut Rng::new(3);
    let x = [rng.normal([2, 2, 4, 5], DType::F64), rng.normal([2, 3, 2], DType::F64)];
    for (blueprint, inputs) in [
        (AnyBlueprint::new(FourierLayer::blueprint(2, [2, 33])), &x[..1]),
        (
            AnyBlueprint::new(Fno::blueprint(2, 2).width(3).depth(2).projection(3).padding(0.3)),
            &x[..1],
        ),
        (AnyBlueprint::new(Upsample::to([7, 4], Interpolation::Fourier)), &x[..1]),
        (AnyBlueprint::new(DeepOnet::dense(2, &[3], &[3], Activation::Tanh)), &x[..]),
    ] {
        let examples: Vec<_> = inputs.iter().map(Example::from).collect();
        let layer = blueprint.build_for(&examples, DType::F64, rng)?;
        check(&format!("{blueprint:?}"), &layer, inputs, &Context::inference, 2)?;
    }
    Ok(())
}

/// This is forward mode, and it relies on each layer being seen to keep its samples apart.
#[test]
fn layers_have_derivatives_point_by_point() -> Result<()> {
    for case in cases::all() {
        let (layer, inputs) = case.load(DType::F64)?;
        let [x] = &inputs[..] else { continue };
        if !x.dtype().is_float() {
            continue;
        }
        let points = (x + Rng::new(0).normal(x.shape(), DType::F64) * 0.1).flatten(1);
        let field = |points: &Tensor| {
            let x = points
                .reshape([points.dim(0)].into_iter().chain(x.shape()[1..].iter().map(Into::into)));
            Ok(layer.call(&[x], &mut case.context())?.swap_remove(0).flatten(1).sin().sum_over(1))
        };
        let own = derivatives(&points, field).and_then(|field| field.partial(&[0, 1]));
        if case.training {
            assert_says(own, &["derivatives"]);
            continue;
        }
        let slope =
            |points: &Tensor| Ok(grad(points, |points| Ok(field(points)?.sum()))?.at(1, 0).sum());
        let own = own.map_err(|error| error.within(&case.name))?;
        assert_close(&case.name, &own, &grad(&points, slope)?.at(1, 1), 1e-10);
    }
    Ok(())
}

/// The value and the first two derivatives at `x`.
fn expansion(activation: Activation, x: f64) -> Result<Vec<f64>> {
    let (point, unit) = ([Tensor::vector(&[x])], vec![Tensor::vector(&[1.0])]);
    let order = |n| along(&|x| Ok(activation.apply(&x[0]).sum()), &point, &vec![unit.clone(); n]);
    (0..3).map(|n| Ok(values(&order(n)?)[0])).collect()
}

#[test]
fn softplus_keeps_its_derivatives_at_zero_and_in_the_tails() -> Result<()> {
    assert_eq!(expansion(Activation::Softplus, 0.0)?[1..], [0.5, 0.25]);
    let tail = (-50f64).exp();
    let (left, right) =
        (expansion(Activation::Softplus, -50.0)?, expansion(Activation::Softplus, 50.0)?);
    for value in [left[0], left[1], left[2], right[2]] {
        assert!((value / tail - 1.0).abs() < 1e-12, "{value} is not {tail}");
    }
    Ok(())
}

#[test]
fn activations_stay_finite_far_from_zero() -> Result<()> {
    for name in
        ["elu", "selu", "gelu", "gelu_tanh", "swish", "mish", "log_sigmoid", "gaussian", "tanh"]
    {
        for x in [-1e4, 1e4] {
            let terms = expansion(name.parse()?, x)?;
            assert!(terms.iter().all(|term| term.is_finite()), "{name} at {x}: {terms:?}");
        }
    }
    // -10 Φ(-10), which `1 + erf` would round to 0.
    assert!(
        (expansion(Activation::Gelu, -10.0)?[0] / -7.619_853_024_160_5e-23 - 1.0).abs() < 1e-10
    );
    Ok(())
}
