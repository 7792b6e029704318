//! The caller's own neighbour list, with ghosts.

use std::ops::Range;

use tritonia::physics::atoms::Domain;

use super::*;

const SKIN: f64 = 0.5;

/// Some atoms of a crystal, and then all other atoms and images around them.
struct Held {
    /// The atom of the crystal that each is an image of.
    originals: Vec<usize>,
    /// For each ghost, the local atom that it is an image of, if any.
    owners: Vec<Option<usize>>,
    numbers: Vec<usize>,
    positions: Vec<Vector>,
    halo: f64,
}

impl Held {
    fn new(crystal: &Structure, local: Range<usize>, halo: f64) -> Self {
        let own = &crystal.positions()[local.clone()];
        let mut atoms: Vec<_> = local.clone().zip(own.iter().copied()).collect();
        for shift in images(crystal.cell(), 4) {
            let moved = crystal.positions().iter().map(|&at| add(at, shift)).enumerate();
            let is_near = |at: Vector| own.iter().any(|&centre| norm(gap(centre, at)) < halo);
            atoms.extend(moved.filter(|(_, at)| is_near(*at) && !own.contains(at)));
        }
        let (originals, positions): (Vec<usize>, _) = atoms.into_iter().unzip();
        let numbers = originals.iter().map(|&atom| crystal.numbers()[atom]).collect();
        let owner = |atom: &usize| local.contains(atom).then(|| atom - local.start);
        let owners = originals[local.len()..].iter().map(owner).collect();
        Self { originals, owners, numbers, positions, halo }
    }

    /// The neighbours of the first atoms, out of order and with a skin.
    fn pairs(&self, listed: usize) -> Vec<[usize; 2]> {
        let all = (0..self.numbers.len()).flat_map(|j| (0..listed).map(move |i| [i, j]));
        let length = |[i, j]: [usize; 2]| norm(gap(self.positions[i], self.positions[j]));
        all.filter(|&pair| pair[0] != pair[1] && length(pair) < CUTOFF + SKIN).collect()
    }

    fn domain<'a>(&'a self, pairs: &'a [[usize; 2]]) -> Domain<'a> {
        Domain::new(&self.numbers, &self.positions, pairs).ghosts(&self.owners).halo(self.halo)
    }
}

#[test]
fn ghosts_with_owners_give_the_periodic_results() -> Result<()> {
    let crystal = crystal(5, [true; 3], 7)?;
    let held = Held::new(&crystal, 0..5, CUTOFF + SKIN);
    for potential in all_potentials()? {
        let whole = potential.evaluate(&crystal)?;
        for listed in [5, held.numbers.len()] {
            let own = potential.evaluate_domain(&held.domain(&held.pairs(listed)))?;
            let (local, ghosts) = own.forces().split_at(5);
            assert_close(&own.atom_energies()[..5], whole.atom_energies(), 1e-13);
            assert_close(&[own.energy()], &[whole.energy()], 1e-13);
            assert_close(local.as_flattened(), whole.forces().as_flattened(), 1e-10);
            assert_close(own.virial().as_flattened(), whole.virial().as_flattened(), 1e-10);
            assert_eq!(ghosts, vec![[0.0; 3]; held.owners.len()]);
        }
    }
    Ok(())
}

#[test]
fn domains_add_up_to_the_whole() -> Result<()> {
    let crystal = crystal(5, [true; 3], 8)?;
    for potential in all_potentials()? {
        let (mut energy, mut forces, mut virial) = (0.0, [[0.0; 3]; 5], [[0.0; 3]; 3]);
        for local in [0..2, 2..5, 5..5] {
            let held = Held::new(&crystal, local, potential.depth() as f64 * CUTOFF);
            let pairs = held.pairs(held.numbers.len());
            let part = potential.evaluate_domain(&held.domain(&pairs))?;
            energy += part.energy();
            virial = [0, 1, 2].map(|row| add(virial[row], part.virial()[row]));
            for (&atom, &force) in held.originals.iter().zip(part.forces()) {
                forces[atom] = add(forces[atom], force);
            }
        }
        let whole = potential.evaluate(&crystal)?;
        assert_close(&[energy], &[whole.energy()], 1e-13);
        assert_close(forces.as_flattened(), whole.forces().as_flattened(), 1e-10);
        assert_close(virial.as_flattened(), whole.virial().as_flattened(), 1e-10);
    }
    Ok(())
}

#[test]
fn a_halo_that_is_thin_or_unstated_is_refused() -> Result<()> {
    let (crystal, two_layers) = (crystal(5, [true; 3], 8)?, untrained(&painn()?, DType::F64)?);
    // With all five atoms local, every ghost has an owner. A halo of 0 has no ghosts.
    for (local, cutoffs) in [(2, 1.99), (2, 1.0), (2, 0.5), (2, 0.0), (5, 0.99), (5, 0.0)] {
        let held = Held::new(&crystal, 0..local, cutoffs * CUTOFF);
        let pairs = held.pairs(held.numbers.len());
        assert_fails(two_layers.evaluate_domain(&held.domain(&pairs)), "too thin");
        if !held.owners.is_empty() {
            let unstated = Domain::new(&held.numbers, &held.positions, &pairs).ghosts(&held.owners);
            assert_fails(two_layers.evaluate_domain(&unstated), "state the width");
            assert_fails(two_layers.evaluate_domain(&unstated.halo(f64::NAN)), "too thin");
        }
    }
    Ok(())
}

#[test]
fn lists_that_would_give_wrong_results_are_refused() -> Result<()> {
    let (numbers, positions) = ([1, 6, 1], [[0.0; 3], [1.0, 0.0, 0.0], [3.5, 0.0, 0.0]]);
    let two_layers = untrained(&painn()?, DType::F64)?;
    let evaluate = |pairs: &[[usize; 2]], owners: &[Option<usize>]| {
        let domain = Domain::new(&numbers, &positions, pairs).ghosts(owners);
        two_layers.evaluate_domain(&domain.halo(2.0 * CUTOFF))
    };
    let full = [[0, 1], [1, 0], [1, 2]];
    assert_fails(evaluate(&full[1..], &[Some(0)]), "one way only");
    assert_fails(evaluate(&full, &[None]), "atom 3 is a ghost with no owner and no neighbours");
    assert_fails(evaluate(&full, &[Some(1)]), "differ in element");
    assert_fails(evaluate(&full, &[Some(2)]), "not one of the 2 local atoms");
    assert_fails(evaluate(&full, &[None; 4]), "4 ghosts among 3 atoms");
    assert_fails(evaluate(&[[0, 3]], &[]), "pair 1 names an atom");
    let one_layer = untrained(&painn()?.layers(1), DType::F64)?;
    let domain = Domain::new(&numbers, &positions, &full).ghosts(&[None]).halo(CUTOFF);
    assert!(norm(one_layer.evaluate_domain(&domain)?.forces()[2]) > 0.0);
    Ok(())
}
