//! The functions that a solution is sought among: a series, a network, or their sum.

mod features;
mod series;

use std::f64::consts::TAU;

pub(super) use features::{Features, sides};
use serde::{Deserialize, Serialize};
use tritonia_core::{Result, Rng, Tensor};
use tritonia_learn::nn::Module;

use super::analysis::Posed;
use crate::pde::architecture::Choices;
use crate::pde::network::Network;

/// The half-width of the first layer's weights, for each variable from -1 to 1.
const FIRST_WEIGHTS: f64 = 1.5;
const LAST_WEIGHTS: f64 = 0.1;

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

pub(super) fn gaussian(rng: &mut Rng) -> f64 {
    (-2.0 * (-rng.fraction()).ln_1p()).sqrt() * (TAU * rng.fraction()).cos()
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

    /// The same function in another basis, less any coefficients that it has no room for. New
    /// neurons get random inputs if there is an `rng`, and feed only each other.
    pub(super) fn moved(
        &self,
        function: &Function,
        basis: Basis,
        mut rng: Option<&mut Rng>,
    ) -> Function {
        let (old, mut new) = (&function.parameters, vec![0.0; self.length(&basis)]);
        let unknowns = self.posed.system.unknowns.len();
        new[..unknowns].copy_from_slice(&old[..unknowns]);
        for Coefficient { position, index, field } in self.coefficients(&function.basis) {
            if !basis.degrees.is_empty() && self.radius(&index, &basis.degrees) < 1.0 {
                new[self.places(&basis)(&index, field)] = old[position];
            }
        }
        let (before, layers) = (self.layers(&function.basis), self.layers(&basis));
        let (mut from, mut to) = (self.network_start(&function.basis), self.network_start(&basis));
        for (number, &[inputs, outputs]) in layers.iter().enumerate() {
            let [had_inputs, had_outputs] = before.get(number).copied().unwrap_or_default();
            let (layer, is_last) =
                (&mut new[to..][..(inputs + 1) * outputs], number + 1 == layers.len());
            if let Some(rng) = rng.as_mut().filter(|_| !is_last) {
                let width = match number {
                    0 => FIRST_WEIGHTS * (2.0 / inputs as f64).sqrt().min(1.0),
                    _ => (3.0 / inputs as f64).sqrt(),
                };
                for row in layer.chunks_mut(outputs).enumerate() {
                    let width = if row.0 < inputs {
                        width
                    } else if number == 0 {
                        1.0
                    } else {
                        0.3
                    };
                    row.1[had_outputs..].fill_with(|| width * (2.0 * rng.fraction() - 1.0));
                }
            }
            for row in (0..had_inputs + 1).filter(|_| had_outputs > 0) {
                let own = if row == had_inputs { inputs } else { row };
                layer[own * outputs..][..had_outputs]
                    .copy_from_slice(&old[from + row * had_outputs..][..had_outputs]);
            }
            (from, to) = (from + (had_inputs + 1) * had_outputs, to + layer.len());
        }
        if self.base.is_some() {
            new[to..].copy_from_slice(&old[from..]);
        }
        Function { basis, frame: function.frame.clone(), parameters: new }
    }

    /// The frame's offsets, and the unknowns at their guesses.
    pub(super) fn constant(&self, frame: Frame) -> Function {
        let parameters = vec![0.0; self.posed.system.unknowns.len()];
        Function { basis: Basis::default(), frame, parameters }
    }

    /// Adds a small smooth function, since a nonlinear problem may have no slope at a constant.
    pub(super) fn perturb(&self, function: &mut Function, rng: &mut Rng) {
        let Function { basis, parameters, .. } = function;
        for Coefficient { position, index, .. } in self.coefficients(basis) {
            parameters[position] +=
                0.1 * gaussian(rng) * 0.4f64.powi(index.iter().sum::<usize>() as i32);
        }
        if let Some(&[inputs, outputs]) = self.layers(basis).last() {
            let last = parameters.iter_mut().rev().skip(outputs).take(inputs * outputs);
            last.for_each(|weight| *weight += LAST_WEIGHTS * gaussian(rng));
        }
    }

    /// The same function with other offsets and scales.
    pub(super) fn rescale(&self, function: &mut Function, offsets: Vec<f64>, scales: Vec<f64>) {
        let Function { basis, frame, parameters } = function;
        let ratio = |field: usize| frame.scales[field] / scales[field];
        let shift = |field: usize| (frame.offsets[field] - offsets[field]) / scales[field];
        for Coefficient { position, index, field } in self.coefficients(basis) {
            let is_level = basis.widths.is_empty() && index.iter().all(|&n| n == 0);
            parameters[position] *= ratio(field);
            parameters[position] += if is_level { shift(field) } else { 0.0 };
        }
        if let Some(&[inputs, outputs]) = self.layers(basis).last() {
            let start = parameters.len() - (inputs + 1) * outputs;
            for (n, weight) in parameters[start..].iter_mut().enumerate() {
                *weight *= ratio(n % outputs);
                *weight += if n >= inputs * outputs { shift(n % outputs) } else { 0.0 };
            }
        }
        (frame.offsets, frame.scales) = (offsets, scales);
    }

    /// A series that keeps, through another window, the values with which this one ends.
    pub(super) fn held(&self, function: &Function, window: [f64; 2]) -> Function {
        let (mut next, place) = (function.clone(), self.places(&function.basis));
        next.frame.window = window;
        let time = self.posed.time.as_ref().map_or(0, |time| time.variable);
        for Coefficient { position, mut index, field } in self.coefficients(&function.basis) {
            if std::mem::take(&mut index[time]) > 0 {
                next.parameters[place(&index, field)] +=
                    std::mem::take(&mut next.parameters[position]);
            }
        }
        next
    }

    /// A series that keeps, through another window, the values with which this one starts.
    pub(super) fn restarted(&self, function: &Function, window: [f64; 2]) -> Function {
        let (mut reversed, time) =
            (function.clone(), self.posed.time.as_ref().map_or(0, |time| time.variable));
        let odd =
            self.coefficients(&function.basis).into_iter().filter(|own| own.index[time] % 2 == 1);
        odd.for_each(|own| reversed.parameters[own.position] *= -1.0);
        self.held(&reversed, window)
    }

    /// The same function of time, in another window.
    pub(super) fn shifted(&self, function: &Function, window: [f64; 2]) -> Function {
        let mut next = function.clone();
        next.frame.window = window;
        let (old, new) = (function.frame.numbers(), next.frame.numbers());
        let (factor, shift) = (old[1] / new[1], (new[0] - old[0]) * old[1]);
        if let Some(time) = self.posed.time.as_ref().filter(|_| !function.basis.room.is_empty()) {
            let (all, place) = (self.coefficients(&function.basis), self.places(&function.basis));
            let moved = series::substituted(function.basis.degrees[time.variable], factor, shift);
            all.iter().for_each(|own| next.parameters[own.position] = 0.0);
            for Coefficient { position, mut index, field } in all {
                for (degree, share) in moved[index[time.variable]].iter().enumerate() {
                    index[time.variable] = degree;
                    next.parameters[place(&index, field)] += share * function.parameters[position];
                }
            }
        }
        if let Some((time, &[inputs, outputs])) =
            self.features.time.zip(self.layers(&next.basis).first())
        {
            let layer = &mut next.parameters[self.network_start(&function.basis)..];
            for n in 0..outputs {
                layer[inputs * outputs + n] += layer[time * outputs + n] * shift;
                layer[time * outputs + n] *= factor;
            }
        }
        next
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
