//! How far each atom is from the training data, by the covariance of the network's last layer.
//!
//! The energy is linear in that layer's features, so the variance of a Bayesian linear fit to them is
//! their Mahalanobis distance, squared. It is scaled to the errors of the forces.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tritonia_core::internal::{NormalEquations, Rows, with_fixed_shape};
use tritonia_core::{DType, Factor, Result, Tensor, TensorProduct, compile, ensure};
use tritonia_neighbours::vector::{difference, length};

use super::Potential;
use crate::atoms::Structure;
use crate::atoms::dataset::graph_inputs;

/// The share of each feature's mean square that is added to its variance, and the same in atoms, for
/// an element that has few.
const RIDGE: [f64; 2] = [1e-5, 1e-2];
/// An atom is far outside the data at this many times the uncertainty of any in it.
const MARGIN: f64 = 1.5;
/// So is one whose coordination is this share below the least there. The features alone would not
/// tell, since with few neighbours they all fade towards 0, which may lie among those of the data.
const SPARSE: f64 = 0.3;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Uncertainty {
    /// By atomic number, the map from 1 and the features to uncorrelated ones: `[1 + features, features]`.
    whitening: BTreeMap<usize, Vec<f32>>,
    /// By atomic number, the least [`coordination`] in training.
    coordinations: BTreeMap<usize, f64>,
    /// From a distance to a force.
    scale: f64,
    limit: f64,
}

impl Uncertainty {
    pub fn check(&self, features: Option<usize>) -> Result<()> {
        let fits = |own: &Vec<f32>| features.is_some_and(|count| own.len() == (count + 1) * count);
        ensure!(self.whitening.values().all(fits), "the uncertainty does not fit the network");
        Ok(())
    }

    /// For `features`, `[atoms, features]`, and each atom's `coordination` and the `strangeness` of its pairs, in f64.
    pub fn of(
        &self,
        elements: &[usize],
        [species, features, coordination]: [&Tensor; 3],
        strangeness: Option<Tensor>,
    ) -> Result<Tensor> {
        let count = features.dim(1).get();
        let unknown = vec![0.0; (count + 1) * count];
        let rows = elements.iter().flat_map(|own| self.whitening.get(own).unwrap_or(&unknown));
        let table =
            Tensor::new(&Vec::from_iter(rows.copied()), [elements.len(), count + 1, count])?;
        let table = with_fixed_shape(table).cast(features.dtype());
        let terms = (0..=count).map(|at| (1.0, 0, [at, at]));
        let inputs = Tensor::concat([&features.slice(1, ..1).ones_like(), features], 1);
        let white = TensorProduct::new(1, &[count + 1; 2], terms)?
            .apply(&[(&inputs).into(), Factor::rows(&table, species)]);
        let squares = white.squeeze(1).square().sum_over(1).cast(DType::F64) * self.scale.powi(2);
        let least = elements.iter().map(|own| *self.coordinations.get(own).unwrap_or(&-1.0));
        let least = with_fixed_shape(Tensor::vector(&Vec::from_iter(least))).take(0, species);
        let lack = ((&least - coordination).maximum(0) / (least.maximum(1e-9) * SPARSE)).square();
        let beyond = strangeness.iter().fold(lack, |sum, own| sum + own);
        Ok(least.less(0).select(f64::INFINITY, (squares + beyond * self.limit.powi(2)).sqrt()))
    }
}

/// Each atom's number of neighbours, which count for less with their distance.
pub(super) fn coordination([numbers, edges, vectors]: [&Tensor; 3], cutoff: f64) -> Tensor {
    let nearness = (1.0 - vectors.dot(vectors) * cutoff.powi(-2)).maximum(0);
    nearness.square().scatter_add(0, &edges.at(0, 1), numbers.dim(0))
}

impl Potential {
    /// The [uncertainty](super::Prediction::uncertainties) beyond which an atom is far outside the
    /// training data, if it has been [calibrated](Potential::calibrate).
    pub fn uncertainty_limit(&self) -> Option<f64> {
        self.uncertainty.as_ref().map(|own| own.limit)
    }

    /// Whether its network gives the features that [`Potential::calibrate`] needs.
    #[doc(hidden)]
    pub fn can_calibrate(&self) -> bool {
        self.network.outputs().len() > 1
    }

    /// Gives each atom an uncertainty from now on, until the parameters change. It is scaled to the
    /// errors of the forces in `validation`, or where that has none, in `training`.
    pub fn calibrate(&mut self, training: &[&Structure], validation: &[&Structure]) -> Result<()> {
        ensure!(self.can_calibrate(), "the network does not give its last layer's features");
        let [training, validation] = [training, validation].map(|all| {
            // A lone atom's energy says nothing of an atom with a few neighbours.
            let tells = |one: &&Structure| one.counts() && !one.is_empty() && !one.is_isolated();
            Vec::from_iter(all.iter().copied().filter(tells))
        });
        let mut calibrated = self.clone();
        let plain = self.unscaled_uncertainty(&training)?;
        calibrated.uncertainty = Some(plain.clone());
        let (mut largest, mut scale) = (0f64, 1.0);
        for structures in [&training, &validation] {
            let (mut errors, mut distances) = (0.0, 0.0);
            calibrated.evaluate_each(structures, |index, found| {
                let own = found.uncertainties().unwrap_or_default();
                largest = own
                    .iter()
                    .filter(|own| own.is_finite())
                    .fold(largest, |largest, &own| largest.max(own));
                let known = structures[index].forces.iter().flatten().zip(found.forces());
                for ((&wanted, &found), distance) in known.zip(own) {
                    let error = length(difference(wanted, found));
                    if (error + distance).is_finite() {
                        (errors, distances) = (errors + error, distances + distance);
                    }
                }
                Ok(())
            })?;
            if (errors / distances).is_normal() {
                scale = errors / distances;
            }
        }
        self.uncertainty = Some(Uncertainty { scale, limit: MARGIN * largest * scale, ..plain });
        Ok(())
    }

    fn unscaled_uncertainty(&self, training: &[&Structure]) -> Result<Uncertainty> {
        let mut coordinations = BTreeMap::new();
        let mut sums = BTreeMap::<usize, NormalEquations>::new();
        for one in training {
            self.check_elements(one.numbers())?;
            let inputs = graph_inputs(one.numbers(), one.neighbours(self.cutoff)?.tensors());
            let counts = compile(|| Ok(coordination(inputs.each_ref(), self.cutoff)))?;
            for (&number, count) in one.numbers().iter().zip(counts.to_vec::<f64>()?) {
                let least = coordinations.entry(number).or_insert(count);
                *least = count.min(*least);
            }
            let features = self.features(inputs.each_ref())?;
            let (pitch, values) = (features.shape()[1], features.to_vec::<f64>()?);
            let columns = Vec::from_iter(0..pitch);
            for number in self.offsets.keys().filter(|number| one.numbers().contains(number)) {
                let weights = Vec::from_iter(one.numbers().iter().map(|z| f64::from(z == number)));
                if !sums.contains_key(number) {
                    sums.insert(*number, NormalEquations::new(pitch)?);
                }
                let rows = Rows { values: &values, pitch, columns: &columns, weights: &weights };
                sums.get_mut(number).map_or(Ok(()), |own| own.add(rows))?;
            }
        }
        let tables = sums.into_iter().map(|(number, sums)| Ok((number, whitening(sums)?)));
        let whitening = tables.collect::<Result<_>>()?;
        Ok(Uncertainty { whitening, coordinations, scale: 1.0, limit: 0.0 })
    }
}

/// From the sums of products of 1 and the features. With the 1 first, Cholesky's factor also takes off the means.
fn whitening(mut sums: NormalEquations) -> Result<Vec<f32>> {
    let (squares, size) = (sums.diagonal(), sums.size());
    let (atoms, floor) = (squares[0], 1e-6 * squares.iter().sum::<f64>() / size as f64);
    let ridge = |own: &f64| (own + floor) * (RIDGE[0] + RIDGE[1] / atoms);
    let mut shift = Vec::from_iter(squares.iter().map(ridge));
    shift[0] = 0.0;
    ensure!(sums.factor(&shift)?, NotFinite: "the network's features are not finite");
    let mut table = Vec::new();
    for input in 0..size {
        let mut column = Vec::from_iter((0..size).map(|at| f64::from(at == input)));
        sums.forward(&mut column)?;
        table.extend(column[1..].iter().map(|x| (x * (atoms / (size - 1) as f64).sqrt()) as f32));
    }
    Ok(table)
}
