//! The network behind the fields, and the unknown constants beside it.

use std::f64::consts::PI;

use tritonia_core::{DType, Result, Rng, Tensor, compile, derivatives, ensure};
use tritonia_learn::nn::{
    Activation, Blueprint, Context, Forward, Initialiser, Linear, Module, Param, Sequential,
};

use super::architecture::{Architecture, Choices};
use super::domain::Variable;
use super::expression::{Bindings, Evaluator, Tree, column};
use super::system::System;

/// Each harmonic adds its own nodes to the graph, and more than this would not be learned.
const MOST_HARMONICS: usize = 256;
/// The hidden layers that stages train by default.
const WIDTHS: [usize; 3] = [20; 3];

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
        let Choices { activation, harmonics, fourier, dtype, seed, .. } = architecture.choices;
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
        let widths = architecture.choices.widths().unwrap_or(&WIDTHS);
        let has_widths = architecture.layers.is_none() && !widths.is_empty();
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
        let hidden = match &architecture.layers {
            Some(layers) => Sequential::blueprint().then(layers.clone()),
            None => (widths.iter()).fold(Sequential::blueprint(), |all, &width| {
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
