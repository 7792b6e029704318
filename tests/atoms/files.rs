//! Model files, ONNX and labels.

use tritonia::formats::load_model;
use tritonia::physics::atoms::Neighbours;
use tritonia::{Program, Tensor};

use super::*;

#[test]
fn a_saved_potential_gives_the_same_bits_on_other_threads() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (path, structure) = (folder.path().join("model.safetensors"), crystal(7, [true; 3], 9)?);
    let mut potential = untrained(&painn()?, DType::F32)?;
    potential.set_offset(8, -2_041.839_627_713_804_5)?;
    potential.save(&path)?;
    let loaded = Potential::load(&path)?;
    assert_eq!((loaded.cutoff(), loaded.depth(), loaded.elements()), (CUTOFF, 2, vec![1, 6, 8]));
    let expected = potential.evaluate(&structure)?;
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert_eq!(loaded.evaluate(&structure).ok().as_ref(), Some(&expected)));
        }
    });
    Ok(())
}

#[test]
fn other_models_are_not_taken_for_potentials() -> Result<()> {
    let mut other =
        Program::trace_with(&(), &[], |_, _, _| Ok(vec![Tensor::ones([1], DType::F64)]))?;
    assert!(Potential::from_program(&other)?.is_none());
    let real = untrained(&painn()?, DType::F32)?.to_program()?;
    other.metadata_mut().clone_from(real.metadata());
    assert_fails(Potential::from_program(&other), "does not take species, edges and vectors");
    Ok(())
}

#[test]
fn the_onnx_model_gives_energy_and_forces_at_any_size() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("potential.onnx");
    for potential in both_potentials()? {
        potential.save_onnx(&path)?;
        let (exported, structure) = (load_model(&path)?, crystal(4, [true; 3], 10)?);
        // Pairs beyond the cut-off do no harm.
        let (positions, skin) = (structure.positions(), 1.0);
        let found = Neighbours::find(positions, structure.cell(), CUTOFF + skin)?;
        let shift = |([to, from], &vector): ([usize; 2], _)| {
            gap(gap(positions[to], positions[from]), vector)
        };
        let shifts: Vec<_> = found.pairs().zip(found.vectors()).map(shift).collect();
        let numbers = Tensor::vector(&[1i64, 6, 8, 1]);
        let outputs = exported.run(&[
            numbers,
            Tensor::matrix(positions),
            found.edges(),
            Tensor::matrix(&shifts),
        ])?;
        let own = potential.evaluate(&structure)?;
        assert_eq!(exported.outputs(), ["energy", "forces", "virial", "atom_energies"]);
        assert_close(&outputs[0].to_vec()?, &[own.energy()], 1e-13);
        assert_close(&outputs[1].to_vec()?, own.forces().as_flattened(), 1e-10);
        assert_close(&outputs[2].to_vec()?, own.virial().as_flattened(), 1e-10);
    }
    Ok(())
}
