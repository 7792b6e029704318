//! athena's activations, whose options go beyond those of [`Activation`].

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_io::formats::text::excerpt;
use tritonia_learn::nn::{Activation, Lambda};

use super::card::{Card, Keys};

const OPTIONS: [&str; 10] =
    ["NAME", "SCALE", "THRESHOLD", "ALPHA", "LAMBDA", "BETA", "MU", "SIGMA", "LIMIT", "GRADIENT"];

#[derive(Clone, Copy)]
enum Function {
    Ours(Activation),
    /// `max(x, slope x + offset)`, for the rectifiers that ours do not cover.
    Rectifier {
        slope: f64,
        offset: f64,
    },
    /// The softmax of all the values of a sample.
    Softmax,
}

impl Function {
    fn apply(self, x: &Tensor) -> Tensor {
        match self {
            Self::Ours(activation) => activation.apply(x),
            Self::Rectifier { slope, offset } => x.maximum(x * slope + offset),
            Self::Softmax => x.flatten(1).softmax(1).reshape(x.dims()),
        }
    }
}

/// The card's activation in this role. athena writes no block for `none`.
pub(super) fn activation(card: &Card, role: &str) -> Result<Lambda> {
    let Some(keys) = card.activations.get(role) else { return Ok(Lambda::new(Tensor::clone)) };
    let (function, scale) = scaled(keys).map_err(|error| error.within("its activation"))?;
    Ok(Lambda::new(move |x| function.apply(x) * scale))
}

/// The function that `keys` name, and the factor on its result.
fn scaled(keys: &Keys) -> Result<(Function, f64)> {
    if let Some(stray) = keys.names().find(|name| !OPTIONS.contains(name)) {
        bail!("unknown option {}", excerpt(stray));
    }
    let option = |name, default| if keys.has(name) { keys.real(name) } else { Ok(default) };
    let mut scale = option("SCALE", 1.0)?;
    let function = match keys.text("NAME")?.replace('_', "").as_str() {
        "none" | "linear" => Function::Ours(Activation::Identity),
        "tanh" => Function::Ours(Activation::Tanh),
        "sigmoid" => Function::Ours(Activation::Sigmoid),
        "softmax" => Function::Softmax,
        "relu" => match option("THRESHOLD", 0.0)? {
            0.0 => Function::Ours(Activation::Relu),
            offset => Function::Rectifier { slope: 0.0, offset },
        },
        "leakyrelu" => match option("ALPHA", 0.01)? {
            slope @ ..=1.0 => Function::Ours(Activation::LeakyRelu(slope)),
            slope => Function::Rectifier { slope, offset: 0.0 },
        },
        "selu" => {
            scale *= option("LAMBDA", 1.050_700_99)?;
            Function::Ours(Activation::Elu(option("ALPHA", 1.673_263_24)?))
        }
        "swish" | "silu" => Function::Ours(Activation::Swish(option("BETA", 1.0)?)),
        "gaussian" => {
            let (mean, deviation) = (option("MU", 0.0)?, option("SIGMA", 1.5)?);
            ensure!(deviation > 0.0, "`SIGMA` must be positive, not {deviation}");
            Function::Ours(Activation::Gaussian { mean, deviation })
        }
        "piecewise" => {
            let (limit, slope) = (option("LIMIT", 1.0)?, option("GRADIENT", 0.1)?);
            Function::Ours(Activation::Piecewise { limit, slope })
        }
        _ => bail!("{} is not one of athena's own", excerpt(keys.text("NAME")?)),
    };
    Ok((function, scale))
}
