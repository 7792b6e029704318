//! The energy of two atoms alone, against their distance.

use tritonia_core::Result;
use tritonia_io::formats::elements;
use tritonia_physics::atoms::{Potential, Structure};

const POINTS: usize = 160;
/// All the pairs of six elements.
const MOST_PAIRS: usize = 21;

pub struct Dimer {
    /// Such as `Si-O`.
    pub name: String,
    /// The shortest distance in training, if the potential has a core.
    pub closest: Option<f64>,
    /// Distances, rising to the cut-off, each with the energy beyond that at the cut-off.
    pub points: Vec<(f64, f64)>,
}

/// For the first pairs of these atomic numbers.
pub fn dimers(potential: &Potential, numbers: &[usize]) -> Result<Vec<Dimer>> {
    let pairs =
        numbers.iter().enumerate().flat_map(|(at, &b)| numbers[..=at].iter().map(move |&a| [a, b]));
    let dimer = |pair: [usize; 2]| {
        let distances =
            (POINTS / 16..=POINTS).map(|at| potential.cutoff() * at as f64 / POINTS as f64);
        let structures =
            distances.clone().map(|own| Structure::new(pair, [[0.0; 3], [own, 0.0, 0.0]]));
        let found = potential.evaluate_all(&structures.collect::<Result<Vec<_>>>()?)?;
        let energies = found.iter().map(|own| own.energy() - found[found.len() - 1].energy());
        Ok(Dimer {
            name: pair.map(|number| elements::symbol(number as f64)).join("-"),
            closest: potential.closest_distance(pair),
            points: distances.zip(energies).collect(),
        })
    };
    pairs.take(MOST_PAIRS).map(dimer).collect()
}
