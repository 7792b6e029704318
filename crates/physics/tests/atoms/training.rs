//! Offsets, batches, and losses with missing labels.

use tritonia::data::Dataset;
use tritonia::loss::{Mae, Mse};
use tritonia::nn::{Context, Model, Module};
use tritonia::optim::{Adam, Optimiser, Sgd};
use tritonia::physics::atoms::Objective;

use super::*;

fn offsets(labelled: &[(&[usize], f64)]) -> Result<Vec<f64>> {
    let structure = |&(numbers, energy): &(&[usize], f64)| {
        let positions = scattered(numbers.len(), &SKEWED, &mut Rng::new(0));
        Structure::new(numbers, positions)?.with_energy(energy)
    };
    let structures = labelled.iter().map(structure).collect::<Result<Vec<_>>>()?;
    let potential = Potential::new(&painn()?, &structures, DType::F32, &mut Rng::new(0))?;
    Ok(potential.offsets().values().copied().collect())
}

#[test]
fn offsets_are_fitted_in_double_precision() -> Result<()> {
    let [h, c, o] = [-13.587_222_780_835, -1_029.488_999_985_506, -2_041.839_627_713_804];
    let fitted = offsets(&[
        (&[1, 1, 8], 2.0 * h + o),
        (&[6, 8, 8], c + 2.0 * o + 0.25),
        (&[6, 8, 8], c + 2.0 * o - 0.25),
        (&[6, 1, 1, 1, 1], c + 4.0 * h),
        (&[1, 1], f64::NAN),
    ])?;
    assert_close(&fitted, &[h, c, o], 1e-14);
    Ok(())
}

#[test]
fn offsets_that_the_energies_leave_open_are_the_mean() -> Result<()> {
    let fitted = offsets(&[(&[1, 1, 8], -2999.0), (&[1, 8, 1], -3001.0), (&[6], f64::NAN)])?;
    assert_close(&fitted, &[-1000.0; 3], 1e-8);
    assert_eq!(offsets(&[(&[1, 6], f64::NAN)])?, [0.0; 2]);
    Ok(())
}

#[test]
fn a_lone_atom_keeps_the_offset_that_a_new_potential_was_given() -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    for mut potential in all_potentials()? {
        potential.set_offset(6, -5.25)?;
        let data = potential.dataset([crystal(4, [true; 3], 1)?.with_energy(-30.0)?])?;
        let mut trainer =
            Objective::new().energy(1.0, Mse).trainer(Optimiser::new(Adam::new(), 0.1));
        trainer.fit(&mut potential, &data)?;
        potential.save(&file)?;
        let mut loaded = Potential::load(&file)?;
        assert_eq!([lone(&potential, 6)?, lone(&loaded, 6)?], [-5.25; 2]);
        // Nor is there a step where the last neighbour leaves.
        let pair = Structure::new([6, 6], [[0.0; 3], [CUTOFF - 1e-4, 0.0, 0.0]])?;
        assert_close(&[loaded.evaluate(&pair)?.energy()], &[-10.5], 1e-7);
        // A trained potential only shifts.
        let before = lone(&loaded, 1)?;
        loaded.set_offset(1, loaded.offsets()[&1] + 2.0)?;
        assert_close(&[lone(&loaded, 1)?], &[before + 2.0], 1e-14);
    }
    Ok(())
}

fn mixed() -> Result<[Structure; 3]> {
    Ok([crystal(4, [true; 3], 1)?, crystal(1, [false; 3], 2)?, crystal(3, [true, true, false], 3)?])
}

#[test]
fn a_batch_gives_what_its_structures_give_alone() -> Result<()> {
    for potential in all_potentials()? {
        let data = potential.dataset(mixed()?)?;
        let outputs = potential.call(&data.batch(&[2, 0, 1])?.inputs, &mut Context::inference())?;
        let mut expected: [Vec<f64>; 4] = Default::default();
        for structure in [2, 0, 1].map(|sample| &data.structures()[sample]) {
            let alone = potential.evaluate(structure)?;
            expected[0].push(alone.energy());
            expected[1].push(alone.energy() / structure.len() as f64);
            expected[2].extend(alone.forces().as_flattened());
            expected[3].extend(alone.stress().unwrap_or_default().as_flattened());
        }
        for (output, expected) in outputs.iter().zip(expected) {
            assert_close(&output.to_vec()?, &expected, 1e-11);
        }
    }
    Ok(())
}

/// Labels that are off by 2 in energy, 0.5 in each force and 0.1 in each stress, where they exist.
fn partly_labelled(potential: &Potential) -> Result<[Structure; 3]> {
    let [bulk, atom, slab] = mixed()?;
    let (of_bulk, of_slab) = (potential.evaluate(&bulk)?, potential.evaluate(&slab)?);
    let mut forces: Vec<_> = of_slab.forces().iter().map(|&force| add(force, [0.5; 3])).collect();
    forces[1][2] = f64::NAN;
    let stress = of_bulk.stress().unwrap_or_default().map(|row| add(row, [0.1; 3]));
    Ok([
        bulk.with_energy(of_bulk.energy() + 2.0)?.with_stress(stress)?,
        // With no volume, this is not a label.
        atom.with_stress([[9.0; 3]; 3])?,
        slab.with_forces(forces)?,
    ])
}

/// The errors are those of [`partly_labelled`], and weigh 3, 5 and 7 in the loss.
fn assert_measured(
    potential: &Potential,
    labelled: [Structure; 3],
    weights: [f64; 3],
) -> Result<()> {
    let (data, [energy, forces, stress]) = (potential.dataset(labelled)?, weights);
    for batch_size in [1, 3] {
        let objective =
            Objective::new().energy(energy, Mse).forces(forces, Mae).stress(stress, Mse);
        let trainer = objective.trainer(Optimiser::new(Adam::new(), 0.1)).batch_size(batch_size);
        let measured = trainer.evaluate(potential, &data)?;
        let names = ["loss", "energy_mae", "energy_per_atom_rmse", "force_mae", "stress_rmse"];
        let expected = [3.0 * 0.25 + 5.0 * 0.5 + 7.0 * 0.01, 2.0, 0.5, 0.5, 0.1];
        assert_close(&names.map(|name| measured.get(name).unwrap_or(f64::NAN)), &expected, 1e-11);
    }
    Ok(())
}

#[test]
fn missing_labels_are_left_out_of_losses_and_metrics() -> Result<()> {
    let potential = untrained(&painn()?, DType::F64)?;
    assert_measured(&potential, partly_labelled(&potential)?, [3.0, 5.0, 7.0])
}

#[test]
fn weights_multiply_the_terms_of_the_loss_but_not_the_metrics() -> Result<()> {
    let potential = untrained(&painn()?, DType::F64)?;
    let [bulk, atom, slab] = partly_labelled(&potential)?;
    let wrong = atom.with_energy(1e6)?.with_weights(0.0, 1.0, 1.0)?;
    let weighted = [bulk.with_weights(3.0, 9.0, 7.0)?, wrong, slab.with_weights(9.0, 5.0, 9.0)?];
    assert_measured(&potential, weighted, [1.0; 3])
}

#[test]
fn a_step_follows_the_gradient_of_the_loss() -> Result<()> {
    for potential in all_potentials()? {
        let data = potential.dataset(partly_labelled(&potential)?)?;
        let objective = Objective::new().energy(1.0, Mse).forces(2.0, Mse).stress(30.0, Mse);
        let mut trainer = objective.trainer(Optimiser::new(Sgd::new(), 1.0));
        let (mut stepped, start) = (potential.clone(), potential.flat_parameters()?);
        trainer.fit(&mut stepped, &data)?;
        let direction = Rng::new(0).normal(start.shape(), DType::F64);
        let slope = (&start - stepped.flat_parameters()?).dot(&direction).item()?;
        let mut loss = |step: f64| -> Result<f64> {
            stepped.set_flat_parameters(&(&start + &direction * step))?;
            Ok(trainer.evaluate(&stepped, &data)?.loss())
        };
        assert_close(&[slope], &[(loss(1e-6)? - loss(-1e-6)?) / 2e-6], 1e-6);
    }
    Ok(())
}

#[test]
fn data_with_an_unseen_element_is_refused() -> Result<()> {
    let structures = [crystal(2, [true; 3], 0)?, Structure::new([26], [[0.0; 3]])?];
    let data = untrained(&painn()?, DType::F32)?.dataset(structures);
    assert_fails(data, "structure 2: atom 1: the potential was not trained on Fe");
    Ok(())
}
