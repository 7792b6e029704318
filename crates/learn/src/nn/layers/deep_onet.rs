//! The deep operator network.

use tritonia_core::internal::current;
use tritonia_core::{DType, Result, Rng, Tensor, bail, ensure};

use crate::nn::{
    Activation, AnyBlueprint, AnyLayer, Blueprint, Context, Example, Flatten, Initialiser, Layer,
    Linear, Model, Module, Param, Sequential, SequentialBlueprint, only,
};

/// `G(u)(y) = branch(u) · trunk(y) + bias`, the DeepONet of Lu et al. (2021).
///
/// Its first input holds a function at fixed sensors, `[batch, ..]`, and its second the points.
///
/// | Points | Result |
/// |---|---|
/// | `[batch, coordinates]` | `[batch, outputs]` |
/// | `[batch, points, coordinates]`, or `[1, points, coordinates]` for all samples | `[batch, points, outputs]` |
///
/// Parameters: those of `branch` and `trunk`, and `bias`, `[outputs]`.
#[derive(Clone, Debug, Module)]
#[module(pure)]
pub struct DeepOnet {
    branch: AnyLayer,
    trunk: AnyLayer,
    bias: Param,
}

impl DeepOnet {
    /// Describes one with any two networks. `trunk` maps `[points, coordinates]` to `[points, p]`,
    /// and `branch` gives `[batch, outputs * p]`.
    pub fn blueprint(
        branch: impl Blueprint<Layer: Layer> + 'static,
        trunk: impl Blueprint<Layer: Layer> + 'static,
    ) -> DeepOnetBlueprint {
        DeepOnetBlueprint { branch: AnyBlueprint::new(branch), trunk: AnyBlueprint::new(trunk) }
    }

    /// Describes one of dense layers, with these hidden widths. The last width of `trunk` is `p`,
    /// and the branch ends with a further layer, which has no activation.
    pub fn dense(
        outputs: usize,
        branch: &[usize],
        trunk: &[usize],
        activation: Activation,
    ) -> DeepOnetBlueprint {
        let linear =
            |width| Linear::blueprint(width).weight_initialiser(Initialiser::GLOROT_UNIFORM);
        let hidden = |start: SequentialBlueprint, widths: &[usize]| {
            widths.iter().fold(start, |layers, &width| layers.then(linear(width)).then(activation))
        };
        let coefficients = linear(trunk.last().map_or(0, |p| p.saturating_mul(outputs)));
        let branch = hidden(Sequential::blueprint().then(Flatten), branch).then(coefficients);
        Self::blueprint(branch, hidden(Sequential::blueprint(), trunk))
    }
}

const INPUTS: &str = "takes 2 inputs, the functions and the points";

impl Model for DeepOnet {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        let [functions, points] = inputs else { bail!(Shape: "{INPUTS}, not {}", inputs.len()) };
        cx.compile(|cx| {
            let (batch, bias) = (functions.dim(0), self.bias.value());
            let paired = || current(&points.dim(0)) == 1 || points.dim(0).matches(&batch);
            ensure!(
                (2..=3).contains(&points.rank()) && paired(),
                Shape: "the points must be [{batch}, coordinates] or [{batch}, points, coordinates], not {:?}",
                points.dims()
            );
            let each = if points.rank() == 2 { points.unsqueeze(1) } else { points.clone() };
            let (sets, count) = (each.dim(0), each.dim(1));
            let mut through = |name, layer: &AnyLayer, x| {
                layer.call(&[x], cx).and_then(|y| only(&y).cloned()).map_err(|error| error.within(name))
            };
            let coefficients = through("the branch", &self.branch, functions.clone())?;
            let basis = through("the trunk", &self.trunk, each.reshape([&sets * &count, each.dim(2)]))?;
            let size = basis.dim(1);
            let coefficients = coefficients.reshape([&batch, &bias.dim(0), &size]);
            let basis = if sets == 1.into() { basis } else { basis.reshape([sets, count, size]) };
            let y = coefficients.matmul(&basis.transpose()).transpose() + bias;
            Ok(vec![if points.rank() == 2 { y.squeeze(1) } else { y }])
        })
    }
}

/// The two networks of a [`DeepOnet`].
#[derive(Clone, Debug)]
#[must_use]
pub struct DeepOnetBlueprint {
    branch: AnyBlueprint,
    trunk: AnyBlueprint,
}

impl Blueprint for DeepOnetBlueprint {
    type Layer = DeepOnet;

    fn build_for(&self, inputs: &[Example], dtype: DType, rng: &mut Rng) -> Result<DeepOnet> {
        let [functions, points] = inputs else { bail!(Shape: "{INPUTS}, not {}", inputs.len()) };
        let mut build = |blueprint: &AnyBlueprint, input: Example| {
            let input = [input];
            let layer = blueprint.build_for(&input, dtype, rng)?;
            let output = only(&Example::outputs(&layer, &input)?)?.clone();
            let &[_, features] = output.shape() else {
                bail!("must give [rows, features], not {output}")
            };
            Ok((layer, features))
        };
        let rows = Example::new([2, points.features()?], points.dtype());
        let within = |name| move |error: tritonia_core::Error| error.within(name);
        let (trunk, size) = build(&self.trunk, rows).map_err(within("the trunk"))?;
        let (branch, all) = build(&self.branch, functions.clone()).map_err(within("the branch"))?;
        ensure!(
            all > 0 && all.is_multiple_of(size),
            "the branch gives {all} features, which must be a multiple of the trunk's {size}"
        );
        Ok(DeepOnet { branch, trunk, bias: Initialiser::ZEROS.param([all / size], dtype, rng)? })
    }
}
