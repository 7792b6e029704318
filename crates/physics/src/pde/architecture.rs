//! What a user may say of the network.

use tritonia_core::DType;
use tritonia_learn::nn::{Activation, AnyBlueprint, Blueprint, Layer};

/// The network of a [`Solver`](super::Solver): features of the variables, hidden layers, and a last
/// linear layer with an output for each field.
///
/// A variable enters scaled from its range to -1..1, and a periodic one as a cosine and a sine.
#[derive(Clone, Debug)]
#[must_use]
pub struct Architecture {
    pub(super) choices: Choices,
    pub(super) layers: Option<AnyBlueprint>,
}

/// All of it but layers of the user's own, which cannot go to another thread.
#[derive(Clone, Debug)]
pub(super) struct Choices {
    hidden: Hidden,
    pub activation: Activation,
    pub harmonics: usize,
    pub fourier: Option<(usize, f64)>,
    pub dtype: DType,
    pub seed: u64,
}

#[derive(Clone, Debug)]
enum Hidden {
    Automatic,
    Widths(Vec<usize>),
    Layers,
}

impl Architecture {
    /// The solver chooses the network, and grows it. With stages it has three layers of 20.
    pub fn automatic() -> Self {
        Self::with_hidden(Hidden::Automatic)
    }

    /// Hidden layers of these widths, with Glorot's weights and tanh, in f64.
    pub fn dense(widths: impl Into<Vec<usize>>) -> Self {
        Self::with_hidden(Hidden::Widths(widths.into()))
    }

    /// Hidden layers of your own, from `[points, features]` to `[points, any]`. They run as in
    /// inference, and must treat each point apart.
    pub fn layers(hidden: impl Blueprint<Layer: Layer> + 'static) -> Self {
        Self { layers: Some(AnyBlueprint::new(hidden)), ..Self::with_hidden(Hidden::Layers) }
    }

    fn with_hidden(hidden: Hidden) -> Self {
        Self { choices: Choices { hidden, ..Choices::default() }, layers: None }
    }

    /// The activation of the hidden layers. It needs as many derivatives as the equations take.
    pub fn activation(mut self, activation: Activation) -> Self {
        self.choices.activation = activation;
        self
    }

    /// How many multiples of its frequency each periodic variable enters with. The default is 1.
    pub fn harmonics(mut self, harmonics: usize) -> Self {
        self.choices.harmonics = harmonics;
        self
    }

    /// The type to compute in.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.choices.dtype = dtype;
        self
    }

    /// Decides the first weights and all points. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.choices.seed = seed;
        self
    }

    /// Adds `count` pairs of random Fourier features, `cos(π b·z)` and `sin(π b·z)` of the other
    /// features z, with each element of b drawn from a normal distribution of this `deviation`
    /// (Tancik et al., 2020). They let a network learn about that many waves across a range.
    pub fn fourier(mut self, count: usize, deviation: f64) -> Self {
        self.choices.fourier = Some((count, deviation));
        self
    }
}

impl Default for Choices {
    fn default() -> Self {
        let (hidden, activation, dtype) = (Hidden::Automatic, Activation::Tanh, DType::F64);
        Self { hidden, activation, harmonics: 1, fourier: None, dtype, seed: 0 }
    }
}

impl Choices {
    /// The widths of the hidden layers, unless they are the solver's to choose or the user's own.
    pub fn widths(&self) -> Option<&[usize]> {
        if let Hidden::Widths(widths) = &self.hidden { Some(widths) } else { None }
    }

    /// Whether the user has left everything about the network open.
    pub fn is_open(&self) -> bool {
        let is_plain = self.activation == Activation::Tanh && self.harmonics == 1;
        matches!(self.hidden, Hidden::Automatic) && is_plain && self.fourier.is_none()
    }

    /// Whether only stages can train it.
    pub fn needs_stages(&self) -> bool {
        matches!(self.hidden, Hidden::Layers)
            || self.dtype != DType::F64
            || self.widths() == Some(&[])
    }

    /// How often the network can be differentiated before something that jumps would be. It is not
    /// known for layers of the user's own.
    pub fn highest_order(&self) -> Option<usize> {
        use Activation::{Elu, HardTanh, LeakyRelu, Piecewise, Relu, Selu, Softsign};
        if let Hidden::Layers = self.hidden {
            return None;
        }
        Some(match self.activation {
            Elu(1.0) | Softsign => 2,
            Relu | LeakyRelu(_) | Elu(_) | Selu | HardTanh(..) | Piecewise { .. } => 1,
            _ => usize::MAX,
        })
    }
}
