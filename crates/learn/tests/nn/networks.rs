//! Sequences and graphs of layers.

use tritonia::nn::*;
use tritonia::{DType, Result, Rng, Tensor, Window};

use crate::{assert_close, assert_says, values};

const F64: DType = DType::F64;

fn classifier() -> SequentialBlueprint {
    Sequential::blueprint()
        .then(Conv::blueprint(4, [3]))
        .then(BatchNorm::blueprint())
        .then(Pool::Max(Window::new(2)))
        .then(Flatten)
        .then(Linear::blueprint(10))
}

#[test]
fn a_summary_lists_inferred_shapes_and_counts() -> Result<()> {
    let mut network = classifier().build([1, 1, 8, 10], F64, &mut Rng::new(0))?;
    network.freeze("0")?;
    let expected = "\
layer  kind       output        values
0      Conv       [7, 4, 6, 8]      40
1      BatchNorm  [7, 4, 6, 8]      16
2      Pool       [7, 4, 3, 4]       0
3      Flatten    [7, 48]            0
4      Linear     [7, 10]          490
546 values, 498 of them trainable";
    assert_eq!(network.summary(Example::new([7, 1, 8, 10], F64))?.to_string(), expected);
    let by_parameter = Summary::of(&network).to_string();
    assert!(by_parameter.contains("1.running_var   buffer     [4]"), "{by_parameter}");
    Ok(())
}

#[test]
fn errors_name_the_layer() -> Result<()> {
    let (rng, cx) = (&mut Rng::new(0), &mut Context::inference());
    assert_says(classifier().build([1, 64], F64, rng), &["layer `0` (Conv)", "[1, 64]"]);
    let nested = Sequential::blueprint().then(Activation::Tanh).then(classifier());
    let network = nested.build([1, 1, 8, 8], F64, rng)?;
    let parts = ["layer `1` (Sequential): layer `4` (Linear)", "36 features", "[2, 48]"];
    assert_says(network.forward(&Tensor::ones([2, 1, 8, 10], F64), cx), &parts);
    let own = Sequential::new().then(Flatten).then(Lambda::new(|x| x.matmul(x)));
    assert_says(own.forward(&Tensor::ones([2, 3], F64), cx), &["layer `1` (Lambda)", "matmul"]);
    Ok(())
}

/// Gives the two halves of the features.
#[derive(Clone, Debug, Module)]
struct Halves;

impl Model for Halves {
    fn call(&self, inputs: &[Tensor], _: &mut Context) -> Result<Vec<Tensor>> {
        Ok(vec![inputs[0].slice(1, ..2), inputs[0].slice(1, 2..)])
    }
}

#[test]
fn a_graph_computes_what_it_describes() -> Result<()> {
    let rng = &mut Rng::new(0);
    let (x, species) = (rng.normal([3, 4], F64), Tensor::vector(&[1i64, 0, 1]));
    let network = Network::blueprint(["x", "species"])
        .layer("halves", Halves, ["x"])
        .layer("table", Embedding::blueprint(2, 2), ["species"])
        .layer("gated", Merge::Multiply, ["halves:1", "table"])
        .layer("joined", Merge::Concat(1), ["gated", "x", "halves"])
        .layer("head", Linear::blueprint(1).bias(false), ["joined"])
        .outputs(["head", "gated"])
        .build_for(&[Example::from(&x), Example::from(&species)], F64, rng)?;
    let outputs = network.call(&[x.clone(), species.clone()], &mut Context::inference())?;
    let gated = x.slice(1, 2..) * network.parameter("table.weight")?.take(0, &species);
    let joined = Tensor::concat([&gated, &x, &x.slice(1, ..2)], 1);
    assert_close(
        "head",
        &outputs[0],
        &joined.matmul(&network.parameter("head.weight")?.transpose()),
        1e-14,
    );
    assert_close("gated", &outputs[1], &gated, 1e-14);
    assert_says(network.call(&[x], &mut Context::inference()), &["2 inputs", "not 1"]);
    Ok(())
}

#[test]
fn wrong_wiring_is_refused() {
    let start = || Network::blueprint(["x"]).layer("a", Activation::Tanh, ["x"]);
    let build = |blueprint: NetworkBlueprint| blueprint.build([1, 2], F64, &mut Rng::new(0));
    assert_says(build(start().layer("b", Flatten, ["b"])), &["layer `b`", "earlier", "x, a"]);
    assert_says(build(start().layer("a", Flatten, ["x"])), &["`a`", "twice"]);
    assert_says(build(start().layer("b.c", Flatten, ["a"])), &["`b.c`"]);
    assert_says(build(start().layer("b", Flatten, ["x"])), &["`a` feeds no other"]);
    assert_says(build(start().layer("b", Flatten, ["a", "x"])), &["layer `b`", "1 input, not 2"]);
    assert_says(build(start().layer("b", Flatten, ["a:1"])), &["layer `b`", "output 1"]);
    assert_says(build(start().outputs(["y"])), &["outputs", "`y`"]);
}

#[test]
fn a_seed_fixes_the_parameters_in_both_precisions() -> Result<()> {
    let flat = |seed, dtype| {
        classifier().build([1, 1, 4, 4], dtype, &mut Rng::new(seed))?.flat_parameters()
    };
    assert_eq!(values(&flat(1, DType::F32)?), values(&flat(1, F64)?.cast(DType::F32)));
    assert_ne!(values(&flat(1, F64)?), values(&flat(2, F64)?));
    Ok(())
}
