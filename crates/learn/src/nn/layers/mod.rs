//! The layers.

mod activation;
mod attention;
mod checks;
mod conv;
mod deep_onet;
mod dropout;
mod embedding;
mod fourier;
mod grid_operator;
mod kan;
mod linear;
mod norm;
mod recurrent;
mod structure;
mod unet;
mod upsample;
mod weights;

pub use activation::{Activation, Lambda, PRelu, PReluBlueprint};
pub use attention::{Attention, AttentionBlueprint};
pub use conv::{Conv, ConvBlueprint};
pub use deep_onet::{DeepOnet, DeepOnetBlueprint};
pub use dropout::{DropBlock, Dropout};
pub use embedding::{Embedding, EmbeddingBlueprint};
pub use fourier::{Fno, FnoBlueprint, FourierLayer, FourierLayerBlueprint};
pub use grid_operator::{GridOperator, GridOperatorBlueprint};
pub use kan::{Kan, KanBlueprint};
pub use linear::{Linear, LinearBlueprint};
pub use norm::{BatchNorm, GroupNorm, LayerNorm, NormBlueprint, batch_moments, moments};
pub use recurrent::{Recurrent, RecurrentBlueprint, RecurrentState};
pub use structure::{Flatten, Merge, PadAxes, Permute, Pool, Reshape};
pub use unet::{Unet, UnetBlueprint};
pub use upsample::{Interpolation, Upsample};
pub(crate) use weights::{WeightOptions, plus_bias, weight_options};
