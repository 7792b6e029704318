//! The network behind the fields, and the unknown constants beside it.

use std::f64::consts::PI;

use tritonia_core::{DType, Result, Rng, Tensor, compile, derivatives, ensure};
use tritonia_learn::nn::{
    Activation, AnyBlueprint, Blueprint, Context, Forward, Initialiser, Layer, Linear, Module,
    Param, Sequential,
};

use super::domain::Variable;
use super::expression::{Bindings, Evaluator, Tree, column};
use super::system::System;

/// Each harmonic adds its own nodes to the graph, and more than this would not be learned.
const MOST_HARMONICS: usize = 256;
/// The hidden layers that stages train by default.
const WIDTHS: [usize; 3] = [20; 3];

/// The network of a [`Solver`](super::Solver): features of the variables, hidden layers, and a last
/// linear layer with an output for each field.
///
/// A variable enters scaled from its range to -1..1, and a periodic one as a cosine and a sine.
#[derive(Clone, Debug)]
#[must_use]
pub struct Architecture {
    hidden: Hidden,
    pub(super) activation: Activation,
    pub(super) harmonics: usize,
    pub(super) fourier: Option<(usize, f64)>,
    pub(super) dtype: DType,
    pub(super) seed: u64,
}

#[derive(Clone, Debug)]
enum Hidden {
    Automatic,
    Widths(Vec<usize>),
    Layers(AnyBlueprint),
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
        Self::with_hidden(Hidden::Layers(AnyBlueprint::new(hidden)))
    }

    fn with_hidden(hidden: Hidden) -> Self {
        let (activation, dtype) = (Activation::Tanh, DType::F64);
        Self { hidden, activation, harmonics: 1, fourier: None, dtype, seed: 0 }
    }

    tritonia_core::setters! {
        /// The activation of [`Architecture::dense`]. It needs as many derivatives as the equations take.
        pub fn activation(activation: Activation) { activation }
        /// How many multiples of its frequency each periodic variable enters with. The default is 1.
        pub fn harmonics(harmonics: usize) { harmonics }
        /// The type to compute in.
        pub fn dtype(dtype: DType) { dtype }
        /// Decides the first weights and all points. The default is 0.
        pub fn seed(seed: u64) { seed }
        /// Adds `count` pairs of random Fourier features, `cos(π b·z)` and `sin(π b·z)` of the other
        /// features z, with each element of b drawn from a normal distribution of this `deviation`
        /// (Tancik et al., 2020). They let a network learn about that many waves across a range.
        pub fn fourier(count: usize, deviation: f64) { fourier: Some((count, deviation)) }
    }

    /// The widths of the hidden layers, unless they are the solver's to choose or the user's own.
    pub(super) fn widths(&self) -> Option<&[usize]> {
        if let Hidden::Widths(widths) = &self.hidden { Some(widths) } else { None }
    }

    /// Whether the user has left everything about the network open.
    pub(super) fn is_open(&self) -> bool {
        let is_plain = self.activation == Activation::Tanh && self.harmonics == 1;
        matches!(self.hidden, Hidden::Automatic) && is_plain && self.fourier.is_none()
    }

    /// Whether only stages can train it.
    pub(super) fn needs_stages(&self) -> bool {
        matches!(self.hidden, Hidden::Layers(_))
            || self.dtype != DType::F64
            || self.widths() == Some(&[])
    }

    /// How often the network can be differentiated before something that jumps would be. It is not
    /// known for layers of the user's own.
    pub(super) fn highest_order(&self) -> Option<usize> {
        use Activation::{Elu, HardTanh, LeakyRelu, Piecewise, Relu, Selu, Softsign};
        if let Hidden::Layers(_) = self.hidden {
            return None;
        }
        Some(match self.activation {
            Elu(1.0) | Softsign => 2,
            Relu | LeakyRelu(_) | Elu(_) | Selu | HardTanh(..) | Piecewise { .. } => 1,
            _ => usize::MAX,
        })
    }
}

#[derive(Clone, Debug, Module)]
pub(super) struct Network {
    /// `[features, count]`, times π.
    frequencies: Option<Param>,
    layers: Sequential,
    /// Each is 0 at its guess.
    unknowns: Vec<Param>,
    harmonics: usize,
    pub dtype: DType,
}

impl Network {
    pub fn new(architecture: &Architecture, system: &System) -> Result<Self> {
        let &Architecture { activation, harmonics, fourier, dtype, seed, .. } = architecture;
        ensure!(
            (1..=MOST_HARMONICS).contains(&harmonics),
            "the harmonics must be 1 to {MOST_HARMONICS}, not {harmonics}"
        );
        ensure!(dtype.is_float(), "a network computes in f32 or f64, not {dtype}");
        let variables = &system.domain.variables;
        ensure!(
            harmonics == 1 || variables.iter().any(|variable| variable.is_periodic),
            "harmonics are those of periodic variables, and the problem has none"
        );
        let widths = architecture.widths().unwrap_or(&WIDTHS);
        let has_widths = !matches!(architecture.hidden, Hidden::Layers(_)) && !widths.is_empty();
        ensure!(
            has_widths || activation == Activation::Tanh,
            "the activation follows each of the hidden widths, and there are none"
        );
        let count = |variable: &Variable| if variable.is_periodic { 2 * harmonics } else { 1 };
        let (plain, mut rng) = (variables.iter().map(count).sum::<usize>(), Rng::new(seed));
        let (pairs, deviation) = fourier.unwrap_or_default();
        let frequencies = (pairs > 0)
            .then(|| compile(|| Ok(rng.normal([plain, pairs], dtype) * (PI * deviation))));
        let frequencies = frequencies.transpose()?.map(Param::constant);

        let linear =
            |outputs| Linear::blueprint(outputs).weight_initialiser(Initialiser::GLOROT_UNIFORM);
        let hidden = match &architecture.hidden {
            Hidden::Layers(layers) => Sequential::blueprint().then(layers.clone()),
            _ => (widths.iter()).fold(Sequential::blueprint(), |all, &width| {
                all.then(linear(width)).then(activation)
            }),
        };
        let layers = hidden.then(linear(system.fields.len())).build(
            [1, plain + 2 * pairs],
            dtype,
            &mut rng,
        )?;
        let unknowns =
            system.unknowns.iter().map(|_| Param::new(Tensor::scalar(0.0, dtype))).collect();
        let network = Self { frequencies, layers, unknowns, harmonics, dtype };
        // This refuses layers that couple the points, whose derivatives would be silently wrong.
        derivatives(&rng.uniform([2, variables.len()], 0.0, 1.0, dtype), |points| {
            let columns: Vec<_> = (0..variables.len()).map(|n| column(points, n)).collect();
            network.outputs(variables, &columns)
        })?
        .value()?;
        Ok(network)
    }

    pub fn outputs(&self, variables: &[Variable], columns: &[Tensor]) -> Result<Tensor> {
        let mut features = Vec::new();
        for (variable, x) in variables.iter().zip(columns) {
            let scaled = variable.scaled(x);
            if variable.is_periodic {
                let angles = (1..=self.harmonics).map(|multiple| &scaled * (PI * multiple as f64));
                features.extend(angles.flat_map(|angle| [angle.cos(), angle.sin()]));
            } else {
                features.push(scaled);
            }
        }
        let mut features = Tensor::concat(&features, 1);
        if let Some(frequencies) = &self.frequencies {
            let angles = features.matmul(frequencies.value());
            features = Tensor::concat([&features, &angles.cos(), &angles.sin()], 1);
        }
        self.layers.forward(&features, &mut Context::inference())
    }

    /// Records `[points, fields]` for `[points, variables]`.
    pub fn fields(&self, system: &System, points: &Tensor) -> Result<Tensor> {
        let width = system.domain.variables.len();
        compile(|| Ok(Tensor::concat(&self.columns(system, &system.fields, points, width)?, 1)))
    }

    /// How far each unknown's parameter has moved from 0.
    pub fn changes(&self) -> Result<Vec<f64>> {
        self.unknowns.iter().map(|own| own.value().item()).collect()
    }

    /// The values of trees at rows of the variables and of whatever is given with them.
    pub fn values(&self, system: &System, trees: &[Tree], rows: &Tensor) -> Result<Vec<Vec<f64>>> {
        super::collocation::read(|| self.columns(system, trees, rows, rows.shape()[1]))
    }

    /// The value of each unknown, of rank 0.
    pub fn unknowns(&self, system: &System) -> Vec<Tensor> {
        system
            .unknowns
            .iter()
            .zip(&self.unknowns)
            .map(|(own, change)| own.value(change.value()))
            .collect()
    }

    /// Records a column, `[rows, 1]`, for each tree. The first `width` columns of `rows` are the
    /// variables, and then whatever is given with each point.
    pub fn columns<'t>(
        &self,
        system: &System,
        trees: impl IntoIterator<Item = &'t Tree>,
        rows: &Tensor,
        width: usize,
    ) -> Result<Vec<Tensor>> {
        let outputs = |columns: &[Tensor]| self.outputs(&system.domain.variables, columns);
        self.columns_with(&outputs, system, trees, rows, width)
    }

    /// As [`Network::columns`], with a stand-in for the layers.
    pub fn columns_with<'t>(
        &self,
        outputs: &dyn Fn(&[Tensor]) -> Result<Tensor>,
        system: &System,
        trees: impl IntoIterator<Item = &'t Tree>,
        rows: &Tensor,
        width: usize,
    ) -> Result<Vec<Tensor>> {
        let mut variables = self.split(rows, width);
        let given = variables.split_off(system.domain.variables.len());
        let unknowns = &self.unknowns(system);
        let bindings = Bindings::new(self.dtype, outputs, unknowns, &given);
        Evaluator::new(bindings, variables)?.columns(trees)
    }

    /// The first `width` columns, each `[rows, 1]` in the network's type.
    fn split(&self, rows: &Tensor, width: usize) -> Vec<Tensor> {
        (0..width).map(|n| column(rows, n).cast(self.dtype)).collect()
    }
}

/// Records a column, `[rows, 1]`, for each tree, in f64. Each row is the variables, and then whatever
/// is given with its point.
pub(super) fn record<'t>(
    system: &System,
    outputs: &dyn Fn(&[Tensor]) -> Result<Tensor>,
    unknowns: &[Tensor],
    known: &[(Tree, Tensor)],
    trees: impl IntoIterator<Item = &'t Tree>,
    rows: &Tensor,
) -> Result<Vec<Tensor>> {
    let mut variables = Vec::from_iter((0..rows.dim(1).get()).map(|n| column(rows, n)));
    let given = &variables.split_off(system.domain.variables.len());
    Evaluator::new(Bindings { dtype: DType::F64, outputs, unknowns, given, known }, variables)?
        .columns(trees)
}
