//! SchNet.

use std::f64::consts::LN_2;

use tritonia_core::{Result, Tensor};
use tritonia_learn::nn::{Linear, Module};

use super::{Design, Edges, Interactions, LayerMaker, Perceptron, RadialBasis, architecture};

/// Continuous-filter convolutions, after Schütt et al. (2018). Messages depend on distances alone.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct SchNet(Design);

architecture!(SchNet, Convolutions);

type Convolutions = Vec<Convolution>;

#[derive(Clone, Debug, Module)]
struct Convolution {
    filter: Perceptron,
    input: Linear,
    output: Perceptron,
}

fn shifted_softplus(x: &Tensor) -> Tensor {
    x.softplus() - LN_2
}

impl Interactions for Convolutions {
    fn new(&Design { basis, features, layers }: &Design, parts: &mut LayerMaker) -> Result<Self> {
        let layer = |_| {
            Ok(Convolution {
                filter: parts.perceptron([basis.size(), features, features], shifted_softplus)?,
                input: parts.linear(features, features, false)?,
                output: parts.perceptron([features; 3], shifted_softplus)?,
            })
        };
        (0..layers).map(layer).collect()
    }

    fn apply(&self, mut features: Tensor, edges: &Edges) -> Result<Tensor> {
        for Convolution { filter, input, output } in self {
            let filter = filter.apply(&edges.functions)? * &edges.weights;
            let messages = edges.send(&input.apply(&features)?) * filter;
            features += output.apply(&edges.receive(&messages))?;
        }
        Ok(features)
    }
}
