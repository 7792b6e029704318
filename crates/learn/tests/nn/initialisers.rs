//! First values.

use tritonia::nn::*;
use tritonia::{DType, Padding, Result, Rng, Tensor};

use crate::{assert_close, assert_says, values};

fn deviation(x: &Tensor) -> f64 {
    x.square().mean().sqrt().item().unwrap()
}

#[test]
fn named_initialisers_have_their_variances() -> Result<()> {
    let (fan_in, fan_out) = (20.0 * 9.0, 60.0 * 9.0);
    let families =
        [("glorot", 2.0 / (fan_in + fan_out)), ("he", 2.0 / fan_in), ("lecun", 1.0 / fan_in)];
    for (family, variance) in families {
        for distribution in ["uniform", "normal"] {
            let initialiser: Initialiser = format!("{family}_{distribution}").parse()?;
            let weight = initialiser.param([60, 20, 3, 3], DType::F64, &mut Rng::new(0))?;
            let (weight, expected) = (weight.value(), f64::sqrt(variance));
            assert!((deviation(weight) / expected - 1.0).abs() < 0.03, "{initialiser:?}");
            let bounded = weight.abs().max().item()? <= expected * 3f64.sqrt();
            assert_eq!(bounded, distribution == "uniform", "{initialiser:?}");
        }
    }
    assert_says("xavier".parse::<Initialiser>(), &["`xavier`", "glorot_uniform"]);
    Ok(())
}

#[test]
fn defaults_have_pytorchs_limits() -> Result<()> {
    let (dtype, rng) = (DType::F64, &mut Rng::new(0));
    let transposed = Conv::blueprint(200, [2]).transposed(true).build([1, 3, 4], dtype, rng)?;
    let limits = [
        (AnyLayer::new(Linear::new(25, 200, dtype, rng)?), ["weight", "bias"], 0.2),
        (AnyLayer::new(Conv::new(4, 200, [2, 2], dtype, rng)?), ["weight", "bias"], 0.25),
        (AnyLayer::new(transposed), ["weight", "bias"], 0.05),
        (
            AnyLayer::new(Recurrent::gru(100).build([1, 1, 2], dtype, rng)?),
            ["input.weight", "hidden.bias"],
            0.1,
        ),
        (AnyLayer::new(Attention::new(24, 2, dtype, rng)?), ["query.weight", "value.weight"], 0.25),
    ];
    for (layer, paths, limit) in limits {
        for path in paths {
            let largest = layer.parameter(path)?.abs().max().item()?;
            assert!((0.95 * limit..=limit).contains(&largest), "{path} of {layer:?}: {largest}");
        }
    }
    Ok(())
}

#[test]
fn an_identity_kernel_passes_its_input() -> Result<()> {
    let rng = &mut Rng::new(0);
    let x = rng.normal([1, 2, 4, 5], DType::F32);
    let blueprint =
        Conv::blueprint(2, [3]).padding(Padding::Same).bias_initialiser(Initialiser::ZEROS);
    let conv =
        blueprint.weight_initialiser(Initialiser::Identity).build(x.shape(), DType::F32, rng)?;
    assert_close("identity", &conv.forward(&x, &mut Context::inference())?, &x, 1e-6);
    Ok(())
}

#[test]
fn orthogonal_weights_are_orthogonal_either_way() -> Result<()> {
    let draw = |shape| Initialiser::Orthogonal(2.0).param(shape, DType::F64, &mut Rng::new(0));
    for wide in [draw([3, 7])?.value().clone(), draw([7, 3])?.value().transpose()] {
        assert_close(
            "Q Qᵀ",
            &wide.matmul(&wide.transpose()),
            &(Tensor::eye(3, DType::F64) * 4),
            1e-13,
        );
    }
    Ok(())
}

#[derive(Debug)]
struct FanIn;

impl Initialise for FanIn {
    fn values(&self, shape: &[usize], fans: Fans, dtype: DType, _: &mut Rng) -> Result<Tensor> {
        Ok(Tensor::full(shape, fans.inputs as f64, dtype))
    }
}

#[test]
fn users_supply_values_or_their_own_initialiser() -> Result<()> {
    let given = Initialiser::Values(Tensor::matrix(&[[1.0, 2.0, 5.0]]));
    let blueprint = Linear::blueprint(1).weight_initialiser(given).bias_initialiser(FanIn);
    let layer = blueprint.build([1, 3], DType::F32, &mut Rng::new(0))?;
    assert_eq!(values(&layer.flat_parameters()?), [1.0, 2.0, 5.0, 3.0]);
    assert_says(blueprint.build([1, 4], DType::F32, &mut Rng::new(0)), &["[1, 3]", "[1, 4]"]);
    Ok(())
}
