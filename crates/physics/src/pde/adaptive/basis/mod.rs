//! The functions that a solution is sought among: a series, a network, or their sum.

mod features;
mod series;
mod transfer;

pub(super) use features::{Features, sides};
use serde::{Deserialize, Serialize};
use tritonia_core::{Result, Tensor};
use tritonia_learn::nn::Module;

use super::analysis::Posed;
use crate::pde::architecture::Choices;
use crate::pde::network::Network;

/// A problem with the inputs of its networks.
pub(in crate::pde) struct Space {
    pub(super) posed: Posed,
    pub(super) features: Features,
    /// What stages have trained, if this is the space of its corrections.
    pub(super) base: Option<Base>,
}

/// A network that is added to every function.
pub(super) struct Base {
    pub network: Network,
    /// How many of its weights end the parameters: all, or none.
    pub moved: usize,
}

/// How many functions there are. Parameters are one vector: the unknowns, the series' coefficients,
/// and then the weights and the biases of each layer.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(super) struct Basis {
    /// For each variable, the semi-axis of an ellipsoid of degrees (Trefethen, 2017), or none.
    pub degrees: Vec<usize>,
    /// The box of coefficients that is stored. Bases that differ only in their degrees share plans.
    pub room: Vec<usize>,
    /// Of the hidden layers, or none.
    pub widths: Vec<usize>,
}

/// What maps a window of time to -1..1, and values of the order of 1 to the outputs.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(super) struct Frame {
    /// From and to.
    pub window: [f64; 2],
    pub offsets: Vec<f64>,
    pub scales: Vec<f64>,
    /// How many times its own highest derivatives an equation gets added, on the way to a solution.
    pub viscosity: f64,
}

/// One function of the variables, within one window.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Function {
    pub basis: Basis,
    pub frame: Frame,
    pub parameters: Vec<f64>,
}

/// A coefficient of a series.
pub(super) struct Coefficient {
    pub position: usize,
    /// The number of its function of each variable, and then of the sides.
    pub index: Vec<usize>,
    pub field: usize,
}

impl Basis {
    /// With room for a series of these degrees, and for some growth.
    pub fn new(degrees: Vec<usize>, widths: Vec<usize>) -> Self {
        let least = [64, 24, 8].get(degrees.len().wrapping_sub(1)).copied().unwrap_or(2);
        let room = |&degree: &usize| {
            let whole = degree.max(least).next_power_of_two();
            if degrees.len() > 1 && degree.max(least) <= whole * 3 / 4 {
                whole * 3 / 4
            } else {
                whole
            }
        };
        Self { room: degrees.iter().map(room).collect(), degrees, widths }
    }
}

impl Frame {
    /// As a plan takes it.
    pub fn numbers(&self) -> Vec<f64> {
        let [from, to] = self.window;
        [
            &[from.midpoint(to), 2.0 / (to - from)][..],
            &self.offsets,
            &self.scales,
            &[self.viscosity],
        ]
        .concat()
    }
}

impl Space {
    pub fn new(posed: Posed, choices: &Choices) -> Self {
        Self { features: Features::new(&posed, choices), posed, base: None }
    }

    /// Whether its functions may jump where the equations' coefficients do.
    pub fn has_interfaces(&self) -> bool {
        self.base.is_none()
    }

    /// The lengths of the series' axes but that of the fields.
    fn lengths(&self, basis: &Basis) -> Vec<usize> {
        let sides =
            Some(self.posed.interfaces.len() + 1).filter(|&n| n > 1 && !basis.room.is_empty());
        basis.room.iter().copied().chain(sides).collect()
    }

    /// The inputs and outputs of each layer.
    fn layers(&self, basis: &Basis) -> Vec<[usize; 2]> {
        let sizes = [&[self.features.count][..], &basis.widths, &[self.posed.fields()]].concat();
        sizes.windows(2).map(|own| [own[0], own[1]]).filter(|_| !basis.widths.is_empty()).collect()
    }

    /// The length of each part of the parameters: the unknowns, the series, and two for each layer.
    pub(super) fn parts(&self, basis: &Basis) -> Vec<usize> {
        let series = self.lengths(basis).iter().product::<usize>() * self.posed.fields();
        let first =
            [self.posed.system.unknowns.len(), if basis.room.is_empty() { 0 } else { series }];
        let layers = self.layers(basis).into_iter().flat_map(|[from, to]| [from * to, to]);
        first.into_iter().chain(layers).chain(self.base.as_ref().map(|base| base.moved)).collect()
    }

    pub(super) fn length(&self, basis: &Basis) -> usize {
        self.parts(basis).iter().sum()
    }

    /// Where the network's parameters start.
    pub(super) fn network_start(&self, basis: &Basis) -> usize {
        self.parts(basis)[..2].iter().sum()
    }

    /// The square of the distance of an index from 0, where the ellipsoid of `degrees` is at 1.
    pub(super) fn radius(&self, index: &[usize], degrees: &[usize]) -> f64 {
        let each = index.iter().zip(degrees).zip(&self.posed.system.domain.variables);
        let share = each.map(|((&n, &degree), range)| {
            // A cosine and its sine go together.
            (if range.is_periodic { n.next_multiple_of(2) } else { n }) as f64 / degree as f64
        });
        share.map(|share| share * share).sum()
    }

    /// Those that the degrees admit, in the order of their positions.
    pub(super) fn coefficients(&self, basis: &Basis) -> Vec<Coefficient> {
        let (lengths, fields) = (self.lengths(basis), self.posed.fields());
        if lengths.is_empty() {
            return Vec::new();
        }
        let mut indices = vec![Vec::new()];
        for (axis, &length) in lengths.iter().enumerate() {
            let count = basis.degrees.get(axis).map_or(length, |&degree| degree.min(length));
            let longer = |index: &Vec<usize>| {
                Vec::from_iter((0..count).map(|n| [&index[..], &[n]].concat()))
            };
            indices = indices.iter().flat_map(longer).collect();
            indices.retain(|index| self.radius(index, &basis.degrees) < 1.0);
        }
        let each = indices.iter().flat_map(|index| (0..fields).map(move |field| (index, field)));
        let (place, mut all) = (self.places(basis), Vec::new());
        all.extend(each.map(|(index, field)| Coefficient {
            position: place(index, field),
            index: index.clone(),
            field,
        }));
        all.sort_unstable_by_key(|own| own.position);
        all
    }

    /// Maps an index and a field to a position among the parameters.
    fn places(&self, basis: &Basis) -> impl Fn(&[usize], usize) -> usize + use<> {
        let (strides, of_field) = series::strides(&self.lengths(basis), self.posed.fields());
        let start = self.posed.system.unknowns.len();
        move |index, field| {
            start
                + field * of_field
                + index.iter().zip(&strides).map(|(n, by)| n * by).sum::<usize>()
        }
    }

    /// The positions of the parameters that are fitted.
    pub(super) fn active(&self, basis: &Basis) -> Vec<usize> {
        let series = self.coefficients(basis).into_iter().map(|own| own.position);
        let network = self.network_start(basis)..self.length(basis);
        (0..self.posed.system.unknowns.len()).chain(series).chain(network).collect()
    }

    /// Splits a vector of parameters into its parts.
    pub(super) fn split(&self, basis: &Basis, parameters: &Tensor) -> Vec<Tensor> {
        let mut start = 0;
        let part = |length: usize| {
            start += length;
            (length > 0).then(|| parameters.slice_by(0, start - length, length, 1))
        };
        self.parts(basis).into_iter().filter_map(part).collect()
    }

    /// The value of each unknown, of rank 0.
    pub(super) fn unknowns(&self, parts: &[Tensor]) -> Vec<Tensor> {
        let each = (0..).zip(&self.posed.system.unknowns);
        each.map(|(n, unknown)| unknown.value(&parts[0].at(0, n))).collect()
    }

    /// Each variable from -1 to 1, and time so within the frame's window.
    pub(super) fn scaled(&self, frame: &Tensor, columns: &[Tensor]) -> Vec<Tensor> {
        let time = self.posed.time.as_ref().map(|time| time.variable);
        let each = self.posed.system.domain.variables.iter().zip(columns).enumerate();
        let scaled = each.map(|(n, (range, x))| match time == Some(n) {
            true => (x - frame.at(0, 0)) * frame.at(0, 1),
            false => range.scaled(x),
        });
        scaled.collect()
    }

    /// `[points, fields]`, for a column of each variable.
    pub(super) fn outputs(
        &self,
        basis: &Basis,
        parts: &[Tensor],
        frame: &Tensor,
        columns: &[Tensor],
    ) -> Result<Tensor> {
        let (posed, scaled, fields) =
            (&self.posed, self.scaled(frame, columns), self.posed.fields());
        let mut parts = &parts[usize::from(!posed.system.unknowns.is_empty())..];
        let mut terms = Vec::new();
        if !basis.room.is_empty() {
            let each = scaled.iter().zip(&basis.room).zip(&posed.system.domain.variables);
            let factors =
                each.map(|((z, &count), own)| series::functions(z, count, own.is_periodic));
            let mut factors = Vec::from_iter(factors);
            if !posed.interfaces.is_empty() {
                let sides = [vec![columns[0].ones_like()], sides(posed, columns)?].concat();
                factors.push(Tensor::concat(&sides, 1));
            }
            terms.push(series::sum(&parts[0], &factors, &self.lengths(basis), fields));
            parts = &parts[1..];
        }
        if !basis.widths.is_empty() {
            let mut x = self.features.record(posed, columns, &scaled)?;
            for (number, (own, shape)) in parts.chunks(2).zip(self.layers(basis)).enumerate() {
                x = if number == 0 { x } else { self.features.activation.apply(&x) };
                x = x.matmul(&own[0].reshape(shape)) + &own[1];
            }
            terms.push(x);
        }
        let sum = terms[1..].iter().fold(terms[0].clone(), |sum, term| sum + term);
        let own = sum * frame.slice_by(0, 2 + fields, fields, 1) + frame.slice_by(0, 2, fields, 1);
        let Some(Base { network, moved }) = &self.base else { return Ok(own) };
        let mut network = network.clone();
        if *moved > 0 {
            network.set_flat_parameters(&parts[parts.len() - 1])?;
        }
        Ok(own + network.outputs(&posed.system.domain.variables, columns)?)
    }
}
