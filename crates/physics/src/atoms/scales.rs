//! The sizes that the defaults are taken from, so that they hold in any units.

use tritonia_core::Result;
use tritonia_neighbours::vector::length;

use super::{Neighbours, Structure, offsets};

/// So many structures, evenly spaced, show how the atoms are packed.
const SAMPLE: usize = 48;
/// A cut-off reaches no further than this many bonds, which decides it for molecules.
const MOST_BONDS: f64 = 4.5;

/// What is typical of some structures.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Scales {
    /// The distance to the nearest neighbour.
    pub bond: f64,
    /// The root mean square of the forces, or else of the energies per atom.
    pub force: f64,
    /// The volume for each atom, in the denser of those that have a cell.
    pub volume: f64,
}

fn quantile(mut values: Vec<f64>, share: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get((values.len() as f64 * share) as usize).copied()
}

/// For the median atom, the distance to its nearest neighbour, and that within which it has `count`.
fn shells(structures: &[&Structure], count: usize) -> Result<Option<[f64; 2]>> {
    let has_pairs = |one: &&&Structure| one.len() > 1 || one.cell().periodic().contains(&true);
    let all = Vec::from_iter(structures.iter().filter(|one| !one.is_empty()).filter(has_pairs));
    let (mut bonds, mut reaches) = (Vec::new(), Vec::new());
    for one in all.iter().step_by(all.len().div_ceil(SAMPLE).max(1)) {
        // It grows from far below a bond in any unit, until it holds enough.
        let extent = one.positions().iter().copied().chain(one.cell().vectors()).map(length);
        let mut radius = extent.fold(0.0, f64::max) * 1e-5;
        while (radius * radius).is_normal() {
            let mut lists = vec![Vec::new(); one.len()];
            for ([atom, _], vector) in Neighbours::find(one.positions(), one.cell(), radius)?.iter()
            {
                lists[atom].push(length(vector));
            }
            lists.iter_mut().for_each(|own| own.sort_by(f64::total_cmp));
            let nth =
                |n: usize| lists.iter().map(move |own| own.get(n).copied().unwrap_or(f64::MAX));
            let [bond, reach] =
                [0, count - 1].map(|n| quantile(nth(n).collect(), 0.5).unwrap_or(0.0));
            if reach.min(MOST_BONDS * bond) < radius {
                bonds.push(bond);
                reaches.push(reach.min(MOST_BONDS * bond));
                break;
            }
            radius *= if bond < radius { 1.5 } else { 3.0 };
        }
    }
    Ok(quantile(bonds, 0.5).zip(quantile(reaches, 0.5)).map(Into::into))
}

impl Scales {
    /// Of training structures.
    pub fn of(structures: &[&Structure]) -> Result<Self> {
        let bonded = Vec::from_iter(structures.iter().copied().filter(|one| one.is_bonded()));
        let energies = Vec::from_iter(bonded.iter().map(|&one| (one, one.energy)));
        let force = offsets::scale(&bonded, &offsets::fitted(&energies, &Default::default()));
        let bond = shells(&bonded, 1)?.map_or(1.0, |[bond, _]| bond);
        let volumes = bonded.iter().filter_map(|one| Some(one.cell().volume()? / one.len() as f64));
        Ok(Self { bond, force, volume: quantile(volumes.collect(), 0.25).unwrap_or(1.0) })
    }

    /// A cut-off within which a typical atom has so many `neighbours`, to two digits. `None` if
    /// no atom has any.
    pub fn cutoff(structures: &[&Structure], neighbours: usize) -> Result<Option<f64>> {
        let rounded = |[_, reach]: [f64; 2]| format!("{:.1e}", 1.01 * reach).parse().ok();
        Ok(shells(structures, neighbours)?.and_then(rounded))
    }
}
