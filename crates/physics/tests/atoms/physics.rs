//! Symmetries, derivatives and smoothness.

use std::f64::consts::PI;

use tritonia::Tensor;
use tritonia::nn::Module;

use super::*;

const STEP: f64 = 1e-5;

/// The structure with its atoms and its cell multiplied by `matrix`.
fn deformed(structure: &Structure, matrix: &[Vector; 3]) -> Result<Structure> {
    let positions: Vec<_> = structure.positions().iter().map(|&at| times(at, matrix)).collect();
    let vectors = structure.cell().vectors().map(|row| times(row, matrix));
    let cell = Cell::new(vectors, structure.cell().periodic())?;
    Ok(Structure::new(structure.numbers(), positions)?.with_cell(cell))
}

#[test]
fn turning_mirroring_moving_and_renumbering_keep_the_energy() -> Result<()> {
    let turn =
        [[2.0, -1.0, 2.0], [2.0, 2.0, -1.0], [-1.0, 2.0, 2.0]].map(|row| row.map(|x| x / 3.0));
    let mirror = [turn[1], turn[0], turn[2]];
    for potential in all_potentials()? {
        for (periodic, matrix) in
            [([true; 3], turn), ([true, false, true], mirror), ([false; 3], turn)]
        {
            let before = crystal(5, periodic, 3)?;
            let turned = deformed(&before, &matrix)?;
            let order = [3, 0, 4, 2, 1];
            let positions = order.map(|atom| add(turned.positions()[atom], [31.0, -7.5, 0.3]));
            let after = Structure::new(order.map(|atom| before.numbers()[atom]), positions)?;
            let after = potential.evaluate(&after.with_cell(*turned.cell()))?;
            let before = potential.evaluate(&before)?;
            let energies = order.map(|atom| before.atom_energies()[atom]);
            assert_close(after.atom_energies(), &energies, 1e-13);
            let forces = order.map(|atom| times(before.forces()[atom], &matrix));
            assert_close(after.forces().as_flattened(), forces.as_flattened(), 1e-10);
        }
    }
    Ok(())
}

#[test]
fn another_cell_of_the_same_crystal_gives_the_same_results() -> Result<()> {
    let small = crystal(4, [true; 3], 4)?;
    let copies = small.positions().iter().map(|&at| add(at, SKEWED[1]));
    let positions = [small.positions().to_vec(), copies.collect()].concat();
    let rows = [[1.0, 2.0, 0.0], [0.0, 2.0, 0.0], [-3.0, 4.0, 1.0]];
    let cell = Cell::new(rows.map(|row| times(row, &SKEWED)), [true; 3])?;
    let double = Structure::new(small.numbers().repeat(2), positions)?.with_cell(cell);
    for potential in all_potentials()? {
        let (one, two) = (potential.evaluate(&small)?, potential.evaluate(&double)?);
        assert_close(&[two.energy()], &[2.0 * one.energy()], 1e-13);
        assert_close(two.forces().as_flattened(), one.forces().repeat(2).as_flattened(), 1e-10);
        let [one, two] = [one, two].map(|prediction| prediction.stress().expect("a volume"));
        assert_close(two.as_flattened(), one.as_flattened(), 1e-10);
    }
    Ok(())
}

#[test]
fn forces_and_stress_agree_with_finite_differences() -> Result<()> {
    for potential in all_potentials()? {
        for periodic in [[true; 3], [false, true, true]] {
            let structure = crystal(4, periodic, 5)?;
            let slope = |changed: &dyn Fn(f64) -> Result<Structure>| -> Result<f64> {
                let energy = |step| potential.evaluate(&changed(step)?).map(|all| all.energy());
                Ok((energy(STEP)? - energy(-STEP)?) / (2.0 * STEP))
            };
            let force = |at: usize| {
                slope(&|step| {
                    let mut positions = structure.positions().to_vec();
                    positions[at / 3][at % 3] -= step;
                    Ok(Structure::new(structure.numbers(), positions)?.with_cell(*structure.cell()))
                })
            };
            let volume = structure.cell().volume().expect("a volume");
            let stress = |at: usize| {
                slope(&|step| {
                    let mut matrix = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
                    matrix[at / 3][at % 3] += step / volume;
                    deformed(&structure, &matrix)
                })
            };
            let prediction = potential.evaluate(&structure)?;
            let forces = (0..12).map(force).collect::<Result<Vec<_>>>()?;
            assert_close(prediction.forces().as_flattened(), &forces, 1e-6);
            let stress = (0..9).map(stress).collect::<Result<Vec<_>>>()?;
            assert_close(prediction.stress().expect("a volume").as_flattened(), &stress, 1e-6);
        }
    }
    Ok(())
}

#[test]
fn atoms_part_smoothly_at_the_cutoff() -> Result<()> {
    for potential in all_potentials()? {
        let pair =
            |length| potential.evaluate(&Structure::new([1, 8], [[0.0; 3], [length, 0.0, 0.0]])?);
        let alone = |number| lone(&potential, number);
        let (near, apart) = (pair(CUTOFF - 1e-6)?, pair(CUTOFF + 1e-6)?);
        assert_close(apart.atom_energies(), &[alone(1)?, alone(8)?], 1e-14);
        assert_close(near.atom_energies(), apart.atom_energies(), 1e-12);
        assert!(norm(near.forces()[0]) < 1e-5 && norm(pair(1.0)?.forces()[0]) > 1e-3);
        assert_eq!((apart.forces(), apart.stress()), (&[[0.0; 3]; 2][..], None));
    }
    Ok(())
}

#[test]
fn a_perfect_crystal_has_no_forces_but_a_pressure() -> Result<()> {
    for potential in all_potentials()? {
        let prediction =
            potential.evaluate(&Structure::new([6], [[0.0; 3]])?.with_cell(cubic(2.0)?))?;
        let stress = prediction.stress().expect("a volume");
        let p = stress[0][0];
        assert!(norm(prediction.forces()[0]) < 1e-13 && p.abs() > 1e-5);
        assert_close(stress.as_flattened(), &[p, 0.0, 0.0, 0.0, p, 0.0, 0.0, 0.0, p], 1e-12);
    }
    Ok(())
}

#[test]
fn single_precision_keeps_large_offsets_and_far_positions() -> Result<()> {
    let mut single = untrained(&painn()?, DType::F32)?;
    single.set_offset(6, -1_029.123_456_789e3)?;
    let mut double = single.clone();
    double.set_dtype(DType::F64)?;
    let near = crystal(5, [true; 3], 6)?;
    let far: Vec<_> = near.positions().iter().map(|&at| add(at, [1e6, -2e6, 3e6])).collect();
    let rough = single.evaluate(&Structure::new(near.numbers(), far)?.with_cell(*near.cell()))?;
    let exact = double.evaluate(&near)?;
    assert_eq!((single.dtype(), double.dtype()), (DType::F32, DType::F64));
    assert_close(&[rough.energy()], &[exact.energy()], 1e-10);
    assert_close(rough.forces().as_flattened(), exact.forces().as_flattened(), 1e-4);
    Ok(())
}

#[test]
fn radial_bases_match_their_formulas() -> Result<()> {
    let distances = Tensor::vector(&[0.6, 2.0, 2.5]);
    let x: f64 = 0.3;
    let polynomial = 1.0 - 21.0 * x.powi(5) + 35.0 * x.powi(6) - 15.0 * x.powi(7);
    let bessel = [1.0, 2.0].map(|n| (n * PI * x).sin() / (PI * x) * polynomial);
    let cosine = (1.0 + (PI * x).cos()) / 2.0;
    let gaussian = [1.0, 2.0].map(|n: f64| (-0.5 * (2.0 * x - n).powi(2)).exp() * cosine);
    for (basis, [first, second]) in [
        (RadialBasis::bessel(2.0, 2)?, bessel),
        (RadialBasis::gaussian(2.0, 2)?.envelope(Envelope::Cosine), gaussian),
    ] {
        let expected = [first, second, 0.0, 0.0, 0.0, 0.0];
        assert_close(&basis.expand(&distances)?.to_vec()?, &expected, 1e-14);
    }
    Ok(())
}

#[test]
fn impossible_structures_are_refused() -> Result<()> {
    let potential = untrained(&painn()?, DType::F64)?;
    let evaluate = |numbers: [usize; 2], second| {
        potential.evaluate(&Structure::new(numbers, [[0.0; 3], second])?)
    };
    let unseen = "atom 2: the potential was not trained on N: its elements are H, C, O";
    assert_fails(evaluate([1, 7], [1.0; 3]), unseen);
    assert_fails(evaluate([1, 500], [1.0; 3]), "atomic number 500");
    assert_fails(evaluate([1, 6], [0.0; 3]), "atoms 1 and 2 are in the same place");
    assert_fails(Structure::new([1], [[0.0; 3]; 2]), "2 positions for 1 atoms");
    assert_eq!(potential.evaluate(&Structure::new([], [])?)?.energy(), 0.0);
    Ok(())
}
