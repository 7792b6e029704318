//! Large structures in blocks, small ones together, and a simulation's steps.

use tritonia::physics::atoms::Evaluator;
use tritonia::with_threads;

use super::*;
use crate::allocations::{ALLOCATIONS, HELD};

/// `copies` of the cell along its last vector.
fn repeated(small: &Structure, copies: usize) -> Result<Structure> {
    let [a, b, c] = small.cell().vectors();
    let along = |copy: usize| c.map(|part| part * copy as f64);
    let positions =
        (0..copies).flat_map(|copy| small.positions().iter().map(move |&at| add(at, along(copy))));
    let large = Structure::new(small.numbers().repeat(copies), Vec::from_iter(positions))?;
    Ok(large.with_cell(Cell::new([a, b, along(copies)], [true; 3])?))
}

#[test]
fn a_large_crystal_gives_what_its_cell_does() -> Result<()> {
    // The limit is read once, so that a deep model needs a process of its own to be cut into blocks.
    const LIMIT: &str = "TRITONIA_MEMORY_GB";
    if std::env::var_os(LIMIT).is_none() {
        let mut again = std::process::Command::new(std::env::current_exe()?);
        assert!(again.args(["a_large_crystal"]).env(LIMIT, "0.016").status()?.success());
        return Ok(());
    }
    let small = crystal(5, [true; 3], 4)?;
    for potential in all_potentials()? {
        let (one, mut evaluator) = (potential.evaluate(&small)?, Evaluator::new(potential, 0.3)?);
        let all = evaluator.evaluate(&repeated(&small, 300)?, true)?;
        assert_close(all.atom_energies(), &one.atom_energies().repeat(300), 1e-10);
        assert_close(all.forces().as_flattened(), one.forces().repeat(300).as_flattened(), 1e-9);
        assert_close(
            all.stress().unwrap().as_flattened(),
            one.stress().unwrap().as_flattened(),
            1e-9,
        );
    }
    Ok(())
}

#[test]
fn structures_together_give_what_each_does_alone() -> Result<()> {
    let one = |at: usize| crystal(at % 6, [at.is_multiple_of(2), true, false], at as u64);
    let structures = (0..12).map(one).collect::<Result<Vec<_>>>()?;
    for potential in all_potentials()? {
        for (found, structure) in potential.evaluate_all(&structures)?.iter().zip(&structures) {
            let alone = potential.evaluate(structure)?;
            assert_close(found.atom_energies(), alone.atom_energies(), 1e-12);
            assert_close(found.forces().as_flattened(), alone.forces().as_flattened(), 1e-10);
            assert_close(
                found.stress().unwrap().as_flattened(),
                alone.stress().unwrap().as_flattened(),
                1e-10,
            );
        }
        let unknown = Structure::new([2], [[0.0; 3]])?;
        assert_fails(potential.evaluate_all([&structures[3], &unknown]), "structure 2: atom 1");
    }
    Ok(())
}

#[test]
fn a_warm_step_allocates_nothing_and_an_atom_takes_little() -> Result<()> {
    let (potential, small) = (all_potentials()?.remove(0), crystal(5, [true; 3], 4)?);
    let peak = |copies| {
        let (large, mut evaluator) =
            (repeated(&small, copies)?, Evaluator::new(potential.clone(), 0.3)?);
        HELD.set((0, 0));
        evaluator.evaluate(&large, false)?;
        let before = ALLOCATIONS.get();
        evaluator.evaluate(&large, false)?;
        assert_eq!(ALLOCATIONS.get(), before);
        Ok::<_, tritonia::Error>(HELD.get().1)
    };
    let (few, many) = with_threads(1, || peak(100).and_then(|_| Ok((peak(100)?, peak(1100)?))))?;
    assert!(many - few < 5000 * 1000, "{few} and {many} bytes");
    Ok(())
}
