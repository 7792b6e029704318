//! A small residual network (He et al., 2016) for Fashion-MNIST.
//!
//! A block is a graph of named layers, and nests in a sequence like any other layer.

mod fashion;
mod support;

use tritonia::nn::{
    Activation, BatchNorm, Conv, Flatten, Linear, Merge, Network, NetworkBlueprint, Pool,
    Sequential, SequentialBlueprint,
};
use tritonia::{Result, Window};

fn normalised_conv(filters: usize, kernel: usize, stride: usize) -> SequentialBlueprint {
    Sequential::blueprint()
        .then(Conv::blueprint(filters, [kernel]).stride(stride).padding(kernel / 2).bias(false))
        .then(BatchNorm::blueprint())
}

/// `relu(x + f(x))`. A block with a stride projects `x` to the new shape, and may change `filters`.
fn block(filters: usize, stride: usize) -> NetworkBlueprint {
    let residual = normalised_conv(filters, 3, stride)
        .then(Activation::Relu)
        .then(normalised_conv(filters, 3, 1));
    let shortcut = match stride {
        1 => Sequential::blueprint().then(Activation::Identity),
        _ => normalised_conv(filters, 1, stride),
    };
    Network::blueprint(["x"])
        .layer("residual", residual, ["x"])
        .layer("shortcut", shortcut, ["x"])
        .layer("sum", Merge::Add, ["residual", "shortcut"])
        .layer("output", Activation::Relu, ["sum"])
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let network = Sequential::blueprint()
        .then(normalised_conv(16, 3, 2))
        .then(Activation::Relu)
        .then(Pool::Max(Window::new(2)))
        .then(block(16, 1))
        .then(block(32, 2))
        .then(Flatten)
        .then(Linear::blueprint(fashion::CLASSES));
    fashion::train_and_report(&run, &network)
}
