//! A convolutional classifier of Fashion-MNIST, with batch norm and DropBlock.
//!
//! The trainer draws new blocks and moves the running statistics at each step. Evaluation drops
//! nothing and uses those statistics.

mod fashion;
mod support;

use tritonia::nn::{Activation, BatchNorm, Conv, DropBlock, Flatten, Linear, Pool, Sequential};
use tritonia::{Padding, Result, Window};

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let stage = |filters| {
        Sequential::blueprint()
            .then(Conv::blueprint(filters, [3]).padding(Padding::Same).bias(false))
            .then(Pool::Max(Window::new(2)))
            .then(BatchNorm::blueprint())
            .then(Activation::Relu)
    };
    let network = Sequential::blueprint()
        .then(stage(16))
        .then(stage(32))
        .then(DropBlock::new(0.1, 3)?)
        .then(Flatten)
        .then(Linear::blueprint(100))
        .then(Activation::Relu)
        .then(Linear::blueprint(fashion::CLASSES));
    fashion::train_and_report(&run, &network)
}
