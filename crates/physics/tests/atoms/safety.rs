//! The repulsive core, the uncertainty, and new elements.

use tritonia::nn::Module;
use tritonia::physics::atoms::Units;

use super::*;

fn pair(numbers: [usize; 2], distance: f64) -> Result<Structure> {
    Structure::new(numbers, [[0.0; 3], [distance, 0.0, 0.0]])
}

/// In eV, for two silicon atoms.
fn zbl(distance: f64) -> f64 {
    let x = distance * 2.0 * 14f64.powf(0.23) / 0.4685;
    let terms = [(0.1818, 3.2f64), (0.5099, 0.9423), (0.2802, 0.4028), (0.02817, 0.2016)];
    14.3996 * 196.0 / distance * terms.iter().map(|(c, d)| c * (-d * x).exp()).sum::<f64>()
}

#[test]
fn the_core_changes_nothing_within_the_data_and_is_zbl_far_below_it() -> Result<()> {
    let known = [pair([14; 2], 2.0)?, pair([14; 2], 2.6)?];
    for architecture in architectures()? {
        let with = Potential::new(architecture.as_ref(), &known, DType::F64, &mut Rng::new(0))?;
        let (mut without, mut in_bohr) = (with.clone(), with.clone());
        without.remove_repulsion();
        in_bohr.set_repulsion(Units::new(0.5, 20.0)?, [])?;
        assert_close(&[with.closest_distance([14; 2]).unwrap()], &[2.0], 1e-11);
        let at = |potential: &Potential, distance| potential.evaluate(&pair([14; 2], distance)?);
        for distance in [2.0, 2.3] {
            let [a, b] = [at(&with, distance)?, at(&without, distance)?];
            assert_close(&[a.energy(), a.forces()[0][0]], &[b.energy(), b.forces()[0][0]], 1e-13);
        }
        for distance in [0.05, 0.8, 1.6] {
            let slope = |distance: f64| (zbl(distance + 1e-6) - zbl(distance - 1e-6)) / 2e-6;
            assert_close(&[at(&with, distance)?.forces()[0][0]], &[slope(distance)], 1e-7);
            assert_close(
                &[at(&in_bohr, distance)?.forces()[0][0]],
                &[slope(0.5 * distance) * 0.5 / 20.0],
                1e-7,
            );
        }
        // Through the handover the force is the energy's slope, so nothing jumps.
        for distance in [1.7, 1.85, 1.99, 2.0] {
            let [below, above] =
                [-1e-6, 1e-6].map(|step| at(&with, distance + step).map(|own| own.energy()));
            assert_close(&[(above? - below?) / 2e-6], &[at(&with, distance)?.forces()[0][0]], 1e-5);
        }
    }
    Ok(())
}

/// Cubic silicon with 8 atoms, each moved by up to `shake`.
fn shaken(shake: f64, rng: &mut Rng) -> Result<Structure> {
    let sites = (0..8).map(|at| {
        [1, 2, 4].map(|bit| f64::from(at & bit != 0) * 2.4 + shake * (2.0 * rng.fraction() - 1.0))
    });
    Ok(Structure::new([14; 8], Vec::from_iter(sites))?.with_cell(cubic(4.8)?))
}

#[test]
fn the_uncertainty_passes_a_solid_flags_a_liquid_and_is_stored() -> Result<()> {
    let (rng, file) = (&mut Rng::new(0), tempfile::NamedTempFile::new()?);
    let solids = (0..80).map(|_| shaken(0.1, rng)).collect::<Result<Vec<_>>>()?;
    let (solid, liquid) = (shaken(0.1, rng)?, shaken(0.6, rng)?);
    // Its pairs are no closer than the solid's, so that only the features can tell.
    let vacancy = Structure::new([14; 7], &solid.positions()[1..])?.with_cell(*solid.cell());
    for architecture in architectures()? {
        let mut potential = Potential::new(architecture.as_ref(), &solids, DType::F32, rng)?;
        assert_eq!(
            (potential.uncertainty_limit(), potential.evaluate(&liquid)?.outlier()),
            (None, None)
        );
        potential.calibrate(&Vec::from_iter(&solids), &[])?;
        potential.save(&file)?;
        let found = Potential::load(&file)?.evaluate_all([&solid, &liquid, &vacancy])?;
        assert_eq!(
            Vec::from_iter(found.iter().map(|own| own.outlier().is_some())),
            [false, true, true]
        );
        assert_close(
            found[0].uncertainties().unwrap(),
            potential.evaluate(&solid)?.uncertainties().unwrap(),
            1e-3,
        );
        for count in [1, 2] {
            let few = Structure::new(vec![14; count], &[[0.0; 3], [2.4, 0.0, 0.0]][..count])?;
            assert!(potential.evaluate(&few)?.outlier().is_some());
        }
        potential.visit_mut(&mut |_, _| {});
        assert_eq!(potential.uncertainty_limit(), None);

        let numbers = [14, 14, 32, 14, 14, 14, 14, 14];
        let doped = Structure::new(numbers, solid.positions())?.with_cell(*solid.cell());
        potential.add_elements([32])?;
        potential.fit_offsets([&doped])?;
        potential.calibrate(&Vec::from_iter(&solids), &[])?;
        let found = potential.evaluate(&doped)?;
        assert_eq!((found.outlier(), found.uncertainties().unwrap()[2]), (Some(2), f64::INFINITY));
    }
    Ok(())
}

#[test]
fn a_new_element_starts_as_its_neighbour_in_the_table_and_changes_no_other() -> Result<()> {
    let old = crystal(5, [true; 3], 3)?;
    // Nitrogen comes between the known elements, and sulphur below oxygen.
    let numbers = old.numbers().iter().map(|&number| if number == 8 { 16 } else { number });
    let new = Structure::new(Vec::from_iter(numbers), old.positions())?.with_cell(*old.cell());
    for mut potential in all_potentials()? {
        potential.remove_repulsion();
        let before = potential.evaluate(&old)?;
        potential.add_elements([16, 7, 1])?;
        assert_eq!(potential.elements(), [1, 6, 7, 8, 16]);
        assert_close(potential.evaluate(&old)?.atom_energies(), before.atom_energies(), 1e-13);
        assert_fails(potential.evaluate(&new), "not trained on S");
        potential.fit_offsets([&new])?;
        assert_close(
            potential.evaluate(&new)?.forces().as_flattened(),
            before.forces().as_flattened(),
            1e-11,
        );
    }
    Ok(())
}

#[test]
fn an_atom_on_both_faces_of_its_cell_overlaps_itself() -> Result<()> {
    let twice = pair([1, 1], 4.000_001)?.with_cell(cubic(4.0)?);
    assert_fails(
        untrained(&painn()?, DType::F64)?.evaluate(&twice),
        "atoms 1 and 2 are in the same place",
    );
    Ok(())
}
