//! Layers against the results that `scripts/layer_cases.py` stored.

use std::collections::BTreeMap;

use serde::Deserialize;
use tritonia::nn::*;
use tritonia::{DType, Pad, Padding, Result, Rng, Tensor, Window, value_and_grad};

use crate::assert_close;

#[derive(Deserialize)]
pub struct Stored {
    dtype: String,
    shape: Vec<usize>,
    values: Vec<f64>,
}

impl Stored {
    /// Floats come in the type `floats`.
    fn tensor(&self, floats: DType) -> Tensor {
        let dtype: DType = self.dtype.parse().unwrap();
        let dtype = if dtype.is_float() { floats } else { dtype };
        Tensor::new(&self.values, &self.shape).unwrap().cast(dtype)
    }
}

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub training: bool,
    inputs: Vec<Stored>,
    state: BTreeMap<String, Stored>,
    output: Stored,
    gradients: Vec<Stored>,
    state_after: BTreeMap<String, Stored>,
}

pub fn all() -> Vec<Case> {
    serde_json::from_str(include_str!("cases.json")).unwrap()
}

fn any(blueprint: impl Blueprint<Layer: Layer> + 'static) -> AnyBlueprint {
    AnyBlueprint::new(blueprint)
}

fn blueprint(name: &str) -> AnyBlueprint {
    match name {
        "linear" => any(Linear::blueprint(2)),
        "linear_without_bias" => any(Linear::blueprint(2).bias(false)),
        "conv1d" => any(Conv::blueprint(3, [3]).stride(2).padding(2).dilation(2)),
        "conv2d" => any(Conv::blueprint(2, [2, 3])
            .padding(Padding::Same)
            .groups(2)
            .padding_mode(Pad::Reflect)),
        "conv3d" => any(Conv::blueprint(2, [3]).padding(1).padding_mode(Pad::Circular)),
        "conv_transpose" => any(Conv::blueprint(4, [3, 2])
            .transposed(true)
            .stride(2)
            .padding([1, 0])
            .output_padding(1)
            .groups(2)),
        "max_pool" => any(Pool::Max(Window::new(3).stride(2).padding(1).ceil(true))),
        "average_pool" => {
            any(Pool::Average(Window::new(2).stride(1).padding(1).count_padding(false)))
        }
        "adaptive_pool" => any(Pool::Average(Window::adaptive(3))),
        "pad" => any(PadAxes::new([(1, 1), (2, 0)], Pad::Replicate)),
        "flatten" => any(Flatten),
        "reshape" => any(Reshape::new([-1, 2])),
        "permute" => any(Permute::new([0, 2, 1])),
        "add" => any(Merge::Add),
        "multiply" => any(Merge::Multiply),
        "concat" => any(Merge::Concat(1)),
        "nearest_by" => any(Upsample::by([2, 1, 3], Interpolation::Nearest)),
        "nearest_to" => any(Upsample::to([7, 2], Interpolation::Nearest)),
        "linear_by" => any(Upsample::by([2], Interpolation::Linear)),
        "linear_to" => any(Upsample::to([5, 3], Interpolation::Linear)),
        "linear_aligned" => any(Upsample::to([7], Interpolation::LinearAlignedCorners)),
        "embedding" => any(Embedding::blueprint(4, 3)),
        "norm_batch_rows" | "norm_batch_inference" => any(BatchNorm::blueprint()),
        "norm_batch_3d" => any(BatchNorm::blueprint().epsilon(1e-3).momentum(0.3)),
        "norm_layer" => any(LayerNorm::blueprint()),
        "norm_layer_two_axes" => any(LayerNorm::blueprint().axes(2).affine(false)),
        "norm_rms" => any(LayerNorm::blueprint().root_mean_square(true)),
        "norm_group" => any(GroupNorm::blueprint(2)),
        "norm_instance" => any(GroupNorm::instance()),
        "prelu" => any(PRelu::blueprint()),
        "elman" => any(Recurrent::elman(2, Activation::Tanh)),
        "gru" => any(Recurrent::gru(2)),
        "lstm" => any(Recurrent::lstm(2)),
        "lstm_last" => any(Recurrent::lstm(2).last_only(true)),
        "gru_reverse" => any(Recurrent::gru(2).reverse(true)),
        "attention" | "attention_cross" => any(Attention::blueprint(2)),
        "attention_causal" => any(Attention::blueprint(2).causal(true)),
        "kan_splines" => any(Kan::splines(2)),
        "kan_gaussians" => any(Kan::gaussians(2)),
        "mean" => any(GridOperator::mean(4)),
        "fixed_exponentials" => any(GridOperator::fixed_exponentials(4, 3)),
        "learned_exponentials" => any(GridOperator::learned_exponentials(4, 3)),
        "cosine_filter" => any(GridOperator::cosine_filter(4, 3)),
        "orthogonal_basis" => any(GridOperator::orthogonal_basis(4, 3)),
        "gated_basis" => any(GridOperator::gated_basis(4, 3)),
        activation => any(activation.parse::<Activation>().unwrap()),
    }
}

impl Case {
    /// The layer with its stored state, and its inputs.
    pub fn load(&self, dtype: DType) -> Result<(AnyLayer, Vec<Tensor>)> {
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.tensor(dtype)).collect();
        let examples: Vec<_> = inputs.iter().map(Example::from).collect();
        let mut layer = blueprint(&self.name).build_for(&examples, dtype, &mut Rng::new(0))?;
        layer.visit(&mut |path, _| assert!(self.state.contains_key(path), "{}: {path}", self.name));
        for (path, value) in &self.state {
            layer.set_parameter(path, &value.tensor(dtype))?;
        }
        Ok((layer, inputs))
    }

    pub fn context(&self) -> Context {
        if self.training { Context::training(0, 0) } else { Context::inference() }
    }

    fn check(&self, dtype: DType, tolerance: f64) -> Result<()> {
        let (mut layer, inputs) = self.load(dtype)?;
        let close = |part: &str, actual: &Tensor, expected: &Stored| {
            assert_eq!(actual.dtype(), dtype);
            assert_close(
                &format!("{} {part}", self.name),
                actual,
                &expected.tensor(DType::F64),
                tolerance,
            );
        };
        let (floats, others) = inputs.split_at(self.gradients.len());
        let mut cx = self.context();
        let ((_, output), gradients) = cx.compile(|cx| {
            value_and_grad(&floats.to_vec(), |floats| {
                let output = layer.call(&[floats, others].concat(), cx)?.swap_remove(0);
                Ok((output.square().sum() / 2, output))
            })
        })?;
        close("output", &output, &self.output);
        gradients
            .iter()
            .zip(&self.gradients)
            .for_each(|(own, stored)| close("gradient", own, stored));
        cx.updates(&layer).apply(&mut layer)?;
        for (path, expected) in &self.state_after {
            close(path, &layer.parameter(path)?, expected);
        }
        Ok(())
    }
}

#[test]
fn layers_agree_with_pytorch_in_f64() -> Result<()> {
    all()
        .iter()
        .try_for_each(|case| case.check(DType::F64, 1e-11).map_err(|e| e.within(&case.name)))
}

#[test]
fn layers_agree_with_pytorch_in_f32() -> Result<()> {
    all().iter().try_for_each(|case| case.check(DType::F32, 1e-4).map_err(|e| e.within(&case.name)))
}

#[test]
fn layers_take_batches_of_other_sizes() -> Result<()> {
    for case in all().iter().filter(|case| !case.training) {
        let (layer, inputs) = case.load(DType::F64)?;
        for rows in [&[][..], &[0i64], &[0, 0, 0, 0, 0]].map(Tensor::vector) {
            let inputs: Vec<_> = inputs.iter().map(|input| input.take(0, &rows)).collect();
            let outputs =
                layer.call(&inputs, &mut case.context()).map_err(|e| e.within(&case.name))?;
            assert_close(
                &case.name,
                &outputs[0],
                &case.output.tensor(DType::F64).take(0, &rows),
                1e-11,
            );
        }
    }
    Ok(())
}
