//! Every pair of layers: the gradient of one batch that is cut into tiles equals the sum of those
//! of tiny batches, which are not.

use tritonia::nn::*;
use tritonia::{DType, Pad, Padding, Result, Rng, Tensor, Window};

const TINY: isize = 8;
const LARGE: isize = 8 * TINY;

type Named = (&'static str, AnyBlueprint);

/// Names each blueprint by its source text.
macro_rules! named {
    ($($blueprint:expr),* $(,)?) => {
        vec![$((stringify!($blueprint), AnyBlueprint::new($blueprint))),*]
    };
}

/// Gives a layer that takes or returns rows a place between layers on sequences.
fn on_rows(layer: impl Blueprint<Layer: Layer> + 'static) -> SequentialBlueprint {
    Sequential::blueprint().then(Flatten).then(layer).then(Reshape::new([4, -1]))
}

/// For samples of any number of spatial axes.
fn on_grids() -> Vec<Named> {
    named![
        Linear::blueprint(8),
        Activation::Softmax(1),
        Conv::blueprint(4, [3]).padding(Padding::Same).padding_mode(Pad::Circular),
        Conv::blueprint(4, [2]).stride(2).transposed(true),
        Pool::Max(Window::new(2).stride(1)),
        Pool::Average(Window::adaptive(4)),
        Upsample::by([2], Interpolation::Linear),
        BatchNorm::blueprint(),
        LayerNorm::blueprint(),
        GroupNorm::instance(),
        PRelu::blueprint(),
        FourierLayer::blueprint(4, [2]),
    ]
}

fn on_sequences() -> Vec<Named> {
    let last = Sequential::blueprint().then(Recurrent::lstm(16).last_only(true));
    let own = named![
        Permute::new([0, 2, 1]),
        PadAxes::new([(1, 2)], Pad::Reflect),
        Recurrent::elman(8, Activation::Tanh),
        Recurrent::gru(8).reverse(true),
        Recurrent::lstm(8),
        last.then(Reshape::new([4, -1])),
        Attention::blueprint(1).causal(true),
        Sequential::blueprint().then(Linear::blueprint(8)).then(Attention::blueprint(2)),
        on_rows(Kan::splines(16)),
        on_rows(GridOperator::learned_exponentials(16, 3)),
        on_rows(GridOperator::gated_basis(16, 3)),
    ];
    [on_grids(), own].concat()
}

/// The largest difference in a parameter's gradient, relative to the largest element of any.
fn disagreement(first: &AnyBlueprint, second: &AnyBlueprint, x: &Tensor) -> Result<f64> {
    // The outer layers see the gradient that a pair without parameters passes back.
    let layers = Sequential::blueprint().then(Linear::blueprint(8)).then(Activation::Tanh);
    let layers = layers.then(first.clone()).then(second.clone()).then(Linear::blueprint(2));
    let model = layers.build(x.shape(), DType::F64, &mut Rng::new(1))?;
    let gradient = |x: &Tensor| {
        let loss = |model: &Sequential, cx: &mut Context| Ok(model.forward(x, cx)?.sin().sum());
        gradients(&model, &mut Context::inference(), loss)?.1.flat()
    };
    let whole = gradient(x)?;
    let mut rest = whole.clone();
    for start in (0..LARGE).step_by(TINY as usize) {
        rest -= gradient(&x.slice(0, start..start + TINY))?;
    }
    Ok(rest.abs().max().item()? / whole.abs().max().item()?)
}

fn check(firsts: &[Named], seconds: &[Named], sample: &[usize]) -> Result<()> {
    let x = Rng::new(0).normal([&[LARGE as usize], sample].concat(), DType::F64);
    let mut wrong = Vec::new();
    for (first_name, first) in firsts {
        for (second_name, second) in seconds {
            let pair = format!("{first_name} then {second_name}");
            let error = disagreement(first, second, &x).map_err(|error| error.within(&pair))?;
            if error.is_nan() || error > 1e-12 {
                wrong.push(format!("{pair}: {error:.1e}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{} pairs disagree:\n{}", wrong.len(), wrong.join("\n"));
    Ok(())
}

#[test]
fn pairs_on_sequences_have_the_gradient_of_their_tiny_batches() -> Result<()> {
    check(&on_sequences(), &on_sequences(), &[10, 6])
}

#[test]
fn pairs_on_images_have_the_gradient_of_their_tiny_batches() -> Result<()> {
    check(&on_grids(), &on_grids(), &[2, 5, 6])
}
