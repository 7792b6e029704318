//! Refuses stresses in another unit, or of another sign, than the energies and forces imply.
//!
//! Size alone cannot tell: 300 is a usual stress in kbar, and is reached in eV/Å³ by matter at a
//! pressure that people do compute. So stresses are held against the other labels.

use std::cell::LazyCell;

use tritonia_core::{Result, bail};
use tritonia_neighbours::vector::Vector;

use super::pairs;
use crate::atoms::{Structure, offsets};

/// The range of plausible stresses in eV/Å³: from 4800 GPa of pressure to 480 GPa of tension, which
/// no solid bears.
const BEARABLE: [f64; 2] = [-30.0, 3.0];
/// The virial of an atom is rarely more than ten times the energies that its frames otherwise show.
const MOST_VIRIAL: f64 = 30.0;

/// Chance does not make so many frames agree with a pair potential.
const FEWEST_FRAMES: usize = 8;
const MOST_FRAMES: usize = 64;
/// Frames are compared until they have so many atoms, and larger ones are passed over.
const MOST_ATOMS: usize = 2000;
const LEAST_CORRELATION: f64 = 0.6;
/// A fitted pair potential misses stresses by less than this factor. GPa in place of eV/Å³ is off
/// by 160.
const MOST_FACTOR: f64 = 20.0;

const ADVICE: &str = "a stress must be in the unit of energy over length cubed, and positive under \
    tension, and a virial is -stress * volume. For eV/Å³, divide GPa by 160.2177, and VASP's kbar \
    by -1602.177";

/// Takes the structures of one file, whose frames its messages count.
#[doc(hidden)]
pub fn check_stresses(structures: &[Structure]) -> Result<()> {
    let has_stress = |one: &Structure| {
        one.has_stress() && one.weights[2] > 0.0 && !one.is_empty() && one.cell().volume().is_some()
    };
    let stressed: Vec<_> = structures.iter().zip(1..).filter(|(one, _)| has_stress(one)).collect();
    if stressed.is_empty() {
        return Ok(());
    }
    check_sizes(structures, &stressed)?;
    let is_whole = |one: &&Structure| {
        let has_forces = one.forces.is_some() && one.weights[1] > 0.0;
        has_forces
            && one.len() <= MOST_ATOMS
            && !one.stress.as_flattened().iter().any(|x| x.is_nan())
    };
    let whole: Vec<_> = stressed.iter().map(|&(one, _)| one).filter(is_whole).collect();
    let atoms: usize = whole.iter().map(|one| one.len()).sum();
    let wanted = (MOST_ATOMS * whole.len() / atoms.max(1)).clamp(2 * FEWEST_FRAMES, MOST_FRAMES);
    let count = wanted.min(whole.len());
    check_shears(&Vec::from_iter((0..count).map(|at| whole[at * whole.len() / count])))
}

/// Refuses a stress that is both too large a number, and far beyond the energies and forces.
fn check_sizes(all: &[Structure], stressed: &[(&Structure, usize)]) -> Result<()> {
    let forces = all.iter().flat_map(Structure::force_parts);
    let known = forces.filter(|force| !force.is_nan());
    let (squares, count) = known.fold((0.0, 0.0), |(sum, count), x| (sum + x * x, count + 1.0));
    let force = f64::sqrt(squares / f64::max(count, 1.0));
    let range = LazyCell::new(|| offsets::range(all));
    for &(structure, number) in stressed {
        let room = structure.cell().volume().unwrap_or(0.0) / structure.len() as f64;
        let is_beyond = |stress: f64| {
            !(BEARABLE[0]..=BEARABLE[1]).contains(&stress)
                && stress.abs() * room > MOST_VIRIAL * range.max(force * room.cbrt())
        };
        // A shear of either sign is a tension along some direction.
        let part = |at: usize| {
            let value = structure.stress[at / 3][at % 3];
            if at.is_multiple_of(4) { value } else { value.abs() }
        };
        if let Some(stress) = (0..9).map(part).find(|&stress| is_beyond(stress)) {
            bail!(
                "frame {number}: a stress of {stress:.4} would be {:.0} GPa, which the energies and \
                 forces do not bear out: {ADVICE}",
                160.2177 * stress
            );
        }
    }
    Ok(())
}

/// The five deviatoric parts of a stress. The pressure is left out, since pair potentials predict
/// it poorly.
fn shears(s: &[Vector; 3]) -> [f64; 5] {
    let (flat, tall) = (s[0][0] - s[1][1], 2.0 * s[2][2] - s[0][0] - s[1][1]);
    [s[1][2], s[0][2], s[0][1], flat / 2.0, tall / 12f64.sqrt()]
}

/// Refuses shear stresses that rise and fall with those of a pair potential, but in another size
/// or the other way.
fn check_shears(structures: &[&Structure]) -> Result<()> {
    let rough = (structures.len() >= FEWEST_FRAMES).then(|| pairs::stresses(structures));
    let Some(fits) = rough.flatten() else { return Ok(()) };
    let given = Vec::from_iter(structures.iter().map(|one| shears(&one.stress)));
    let factors = fits.iter().map(|fit| factor(&given, &Vec::from_iter(fit.iter().map(shears))));
    let Some(factors) = factors.collect::<Option<Vec<_>>>() else { return Ok(()) };
    if factors.iter().all(|factor| !(1.0 / MOST_FACTOR..MOST_FACTOR).contains(&factor.abs())) {
        let factor = factors[0];
        bail!("the stresses are about {factor:.1e} times those that the forces imply: {ADVICE}");
    }
    if factors.iter().all(|&factor| factor < 0.0) {
        bail!("the stresses have the opposite sign to those that the forces imply: {ADVICE}");
    }
    Ok(())
}

/// The given shears over the rough ones, if they clearly rise and fall together.
fn factor(given: &[[f64; 5]], rough: &[[f64; 5]]) -> Option<f64> {
    // For each part, the sums of products: given by given, given by rough, and rough by rough.
    let sums = [0, 1, 2, 3, 4].map(|part| {
        let centred = |all: &[[f64; 5]]| {
            let mean = all.iter().map(|one| one[part]).sum::<f64>() / all.len() as f64;
            Vec::from_iter(all.iter().map(|one| one[part] - mean))
        };
        let (a, b) = (centred(given), centred(rough));
        [(&a, &a), (&a, &b), (&b, &b)]
            .map(|(x, y)| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>())
    });
    let correlation = |[given, both, rough]: [f64; 3]| both / (given * rough).sqrt();
    let total @ [given, both, rough] =
        [0, 1, 2].map(|at| sums.iter().map(|sum| sum[at]).sum::<f64>());
    let is_clear = |sums: [f64; 3]| correlation(sums) * both.signum() > LEAST_CORRELATION;
    let clear_parts = sums.into_iter().filter(|&sums| is_clear(sums)).count();
    (is_clear(total) && clear_parts >= 3).then(|| (given / rough).sqrt().copysign(both))
}
