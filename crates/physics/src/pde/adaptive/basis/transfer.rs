//! Making one function from another: in another basis, window or scale.

use tritonia_core::Rng;

use super::{Basis, Coefficient, Frame, Function, Space, series};
use crate::pde::statistics::gaussian;

/// The half-width of the first layer's weights, for each variable from -1 to 1.
const FIRST_WEIGHTS: f64 = 1.5;
const LAST_WEIGHTS: f64 = 0.1;

impl Space {
    /// The same function in another basis, less any coefficients that it has no room for. New
    /// neurons get random inputs if there is an `rng`, and feed only each other.
    pub(in crate::pde::adaptive) fn moved(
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
    pub(in crate::pde::adaptive) fn constant(&self, frame: Frame) -> Function {
        let parameters = vec![0.0; self.posed.system.unknowns.len()];
        Function { basis: Basis::default(), frame, parameters }
    }

    /// Adds a small smooth function, since a nonlinear problem may have no slope at a constant.
    pub(in crate::pde::adaptive) fn perturb(&self, function: &mut Function, rng: &mut Rng) {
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
    pub(in crate::pde::adaptive) fn rescale(
        &self,
        function: &mut Function,
        offsets: Vec<f64>,
        scales: Vec<f64>,
    ) {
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
    pub(in crate::pde::adaptive) fn held(&self, function: &Function, window: [f64; 2]) -> Function {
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
    pub(in crate::pde::adaptive) fn restarted(
        &self,
        function: &Function,
        window: [f64; 2],
    ) -> Function {
        let (mut reversed, time) =
            (function.clone(), self.posed.time.as_ref().map_or(0, |time| time.variable));
        let odd =
            self.coefficients(&function.basis).into_iter().filter(|own| own.index[time] % 2 == 1);
        odd.for_each(|own| reversed.parameters[own.position] *= -1.0);
        self.held(&reversed, window)
    }

    /// The same function of time, in another window.
    pub(in crate::pde::adaptive) fn shifted(
        &self,
        function: &Function,
        window: [f64; 2],
    ) -> Function {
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
}
