//! Model files, ONNX and extended XYZ.

use tritonia::formats::{read_xyz, write_xyz};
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
    for potential in all_potentials()? {
        potential.save(&path)?;
        let (exported, structure) = (Program::load(&path)?, crystal(4, [true; 3], 10)?);
        // Pairs beyond the cut-off do no harm.
        let (positions, skin) = (structure.positions(), 1.0);
        let found = Neighbours::find(positions, structure.cell(), CUTOFF + skin)?;
        let shift = |([to, from], vector): ([usize; 2], _)| {
            gap(gap(positions[to], positions[from]), vector)
        };
        let shifts: Vec<_> = found.iter().map(shift).collect();
        let [edges, _] = found.tensors();
        let numbers = Tensor::vector(&[1i64, 6, 8, 1]);
        let outputs =
            exported.run(&[numbers, Tensor::matrix(positions), edges, Tensor::matrix(&shifts)])?;
        let own = potential.evaluate(&structure)?;
        assert_eq!(exported.outputs(), ["energy", "forces", "virial", "atom_energies"]);
        assert_close(&outputs[0].to_vec()?, &[own.energy()], 1e-13);
        assert_close(&outputs[1].to_vec()?, own.forces().as_flattened(), 1e-10);
        assert_close(&outputs[2].to_vec()?, own.virial().as_flattened(), 1e-10);
    }
    Ok(())
}

#[test]
fn a_place_that_is_not_finite_gives_no_number() -> Result<()> {
    let file = tempfile::Builder::new().suffix(".onnx").tempfile()?;
    untrained(&painn()?, DType::F32)?.save(&file)?;
    let exported = Program::load(&file)?;
    for bad in [f64::NAN, f64::INFINITY] {
        let positions = [[0.0; 3], [1.0, 0.0, 0.0], [bad, 0.0, 0.0]];
        assert_fails(Structure::new([1, 6, 8], positions), "atom 3");
        assert_fails(Cell::new(positions, [false; 3]), "not finite");
        let (numbers, edges) =
            (Tensor::vector(&[1i64, 6, 8]), Tensor::matrix(&[[0i64, 1], [1, 0]]));
        let inputs = [numbers, Tensor::matrix(&positions), edges, Tensor::matrix(&[[0.0; 3]; 2])];
        for output in exported.run(&inputs)? {
            assert!(output.to_vec::<f64>()?.iter().all(|value| value.is_nan()), "{output}");
        }
    }
    Ok(())
}

#[test]
fn written_frames_read_back_as_they_were() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("frames.xyz");
    let comment = r#"Lattice="4 0 0 0.1 4 0 0 0 1e-7" pbc="T F T" "odd key"="a \"b\" \\ c=d" empty="" grid=[[1, 2], [3, 4]] fixed"#;
    let columns = "Properties=coords:R:3:Z:I:1:tag:S:2:free:L:1";
    let atoms = "0.1 -2e-300 3 8 a b T\n1 2 3.0000000000000004 1 c d F";
    std::fs::write(&path, format!("2\n{comment} {columns}\n{atoms}\n1\nfree text\nC 0 0 0\n"))?;
    let mut frames = read_xyz(&path)?;
    frames[1].set_numbers("energy", &[0.1 + 0.2])?;
    frames[1].set_column("charge", &Tensor::vector(&[-3i64]))?;
    write_xyz(&path, &frames)?;
    let again = read_xyz(&path)?;
    for (old, new) in frames.iter().zip(&again) {
        assert_eq!((old.species(), old.positions()), (new.species(), new.positions()));
        assert_eq!((old.cell(), old.periodic()), (new.cell(), new.periodic()));
    }
    let texts = ["odd key", "empty", "grid", "fixed"].map(|key| again[0].text(key));
    assert_eq!(texts, [r#"a "b" \ c=d"#, "", "[[1, 2], [3, 4]]", "T"].map(Some));
    assert_eq!(again[0].column_text("tag")?, ["a", "b", "c", "d"]);
    assert_eq!(again[0].column("free")?.to_vec::<bool>()?, [true, false]);
    assert_eq!(again[1].column("charge")?.to_vec::<i64>()?, [-3]);
    assert_eq!(again[1].number("energy")?, 0.1 + 0.2);
    assert_fails(frames[0].set_column("charge", &Tensor::vector(&[1.0])), "each of 2 atoms");
    assert_fails(frames[0].set_numbers("a:b", &[1.0]), "one word");
    assert_fails(frames[0].rename("energy", "lattice"), "cannot be changed");
    Ok(())
}

#[test]
fn labels_are_read_with_their_structures() -> Result<()> {
    let file = tempfile::Builder::new().suffix(".xyz").tempfile()?;
    std::fs::write(&file, "1\nProperties=species:S:1:pos:R:3 E=-1.5\nO 0 0 2\n")?;
    let labels = tritonia::physics::atoms::Labels::new().energy("E");
    let expected = [Structure::new([8], [[0.0, 0.0, 2.0]])?.with_energy(-1.5)?];
    assert_eq!(format!("{:?}", labels.read(&file)?), format!("{expected:?}"));
    assert_fails(labels.forces("F").read(&file), "`F`");
    Ok(())
}
