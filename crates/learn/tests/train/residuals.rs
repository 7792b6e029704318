//! Objectives with residuals, and a method of the user's that needs them.

use std::collections::BTreeMap;

use tritonia::data::Arrays;
use tritonia::loss::{Mae, Mse, PerOutput, SkipMissing};
use tritonia::nn::{Activation, BatchNorm, Sequential};
use tritonia::optim::{self, Method, Objective, Optimiser, Stall};
use tritonia::physics::atoms;
use tritonia::train::{InverseDesign, Trainer};
use tritonia::{DType, Result, Tensor, jacobian};

use crate::driver::{decay, dimers};
use crate::support::{assert_close, assert_fails, linear, points, regression, state, values};
use crate::threads::on_ranks;

/// Levenberg-Marquardt. It checks the residuals against the loss and its gradient at every step.
struct GaussNewton {
    damping: f64,
}

fn gauss_newton(damping: f64) -> Optimiser {
    Optimiser::from_method(GaussNewton { damping })
}

/// Gauss-Jordan elimination, on rows that end in the right-hand side.
fn solve(mut rows: Vec<Vec<f64>>) -> Vec<f64> {
    for pivot in 0..rows.len() {
        let unit: Vec<_> = rows[pivot].iter().map(|value| value / rows[pivot][pivot]).collect();
        for row in &mut rows {
            let factor = row[pivot];
            row.iter_mut().zip(&unit).for_each(|(value, unit)| *value -= factor * unit);
        }
        rows[pivot] = unit;
    }
    rows.iter().map(|row| row[rows.len()]).collect()
}

impl Method for GaussNewton {
    fn name(&self) -> &str {
        "gauss_newton"
    }

    fn step(&mut self, x: &mut [f64], objective: &mut Objective) -> Result<()> {
        let (residuals, at, n) = (objective.residuals()?, Tensor::vector(x), x.len());
        // The product of [J r] with itself holds J'J, J'r and r'r.
        let mut products = vec![0.0; (n + 1) * (n + 1)];
        for block in 0..residuals.blocks() {
            let slopes = jacobian(&at, |at| residuals.block(block, at))?;
            let both = Tensor::concat([&slopes, &residuals.block(block, &at)?.unsqueeze(1)], 1);
            let own = values(&both.transpose().matmul(&both));
            products.iter_mut().zip(own).for_each(|(sum, own)| *sum += own);
        }
        residuals.sum_over_ranks(&mut products)?;
        let mut rows: Vec<_> = products.chunks(n + 1).map(<[f64]>::to_vec).collect();
        let (last, mut gradient) = (rows.remove(n), vec![0.0; n]);
        let loss = objective.evaluate(x, &mut gradient)?;
        assert_close("the sum of squares", &last[n..], &[loss]);
        assert_close("2 J'r", &Vec::from_iter(last[..n].iter().map(|v| 2.0 * v)), &gradient);

        (0..n).for_each(|i| rows[i][i] += self.damping);
        let trial: Vec<_> = x.iter().zip(solve(rows)).map(|(x, step)| x - step).collect();
        if objective.evaluate(&trial, &mut gradient)? < loss {
            x.copy_from_slice(&trial);
            self.damping /= 5.0;
        } else {
            self.damping *= 10.0;
        }
        Ok(())
    }

    fn stall(&self) -> Option<Stall> {
        None
    }

    fn objective_changed(&mut self) {}

    fn state(&self) -> BTreeMap<String, Tensor> {
        [("damping".into(), Tensor::vector(&[self.damping]))].into()
    }

    fn restore(&mut self, state: &BTreeMap<String, Tensor>) -> Result<()> {
        self.damping = state["damping"].item()?;
        Ok(())
    }
}

#[test]
fn one_step_solves_a_linear_fit_with_weights_and_gaps_on_any_ranks() -> Result<()> {
    let x = points(11, 0).0;
    let y = x.matmul(&Tensor::matrix(&[[2.0, 0.0], [-1.0, 1.0], [0.5, 4.0]])) + 3.0;
    let gaps = x.slice(1, ..2).greater(1.0).select(f64::NAN, y);
    assert!(values(&gaps).iter().any(|y| y.is_nan()));
    let weights = Tensor::vector(&[0.0, 1.0, 2.0, 0.5, 1.0, 1.0, 3.0, 1.0, 1.0, 0.2, 1.0]);
    let data = Arrays::new([x], [gaps])?.with_weights(weights)?;
    // With four ranks, one has no batch.
    for size in [1, 2, 4] {
        for end in on_ranks(size, |rank| {
            let (loss, mut model) = (PerOutput::new(Mse, &[1.0, 9.0]), linear(3, 2));
            let trainer = Trainer::new(Mse, gauss_newton(0.0)).batch_size(4).communicator(rank);
            trainer.output_loss(0, 0.3, SkipMissing::new(loss)).fit(&mut model, &data)?;
            Ok(state(&model))
        }) {
            assert_close("weights", &end?, &[2.0, -1.0, 0.5, 0.0, 1.0, 4.0, 3.0, 3.0]);
        }
    }
    Ok(())
}

#[test]
fn a_method_of_one_s_own_trains_a_network_and_resumes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let fit = |name: &str, epochs| {
        let hidden = Sequential::new().then(linear(3, 4)).then(Activation::Tanh);
        let mut model = hidden.then(linear(4, 2));
        let trainer = Trainer::new(Mse, gauss_newton(0.1)).epochs(epochs).resume(true);
        let outcome =
            trainer.checkpoint(folder.path().join(name)).fit(&mut model, &regression(9, 0))?;
        Ok::<_, tritonia::Error>((outcome.history().last("loss").unwrap(), state(&model)))
    };
    let whole = fit("whole", 40)?;
    assert!(whole.0 < 1e-20 && fit("parts", 3)?.0 > 1e-4, "{}", whole.0);
    assert_eq!(fit("parts", 40)?, whole);
    Ok(())
}

#[test]
fn the_terms_of_a_pde_are_residuals_on_any_ranks() {
    for end in [1, 2].into_iter().flat_map(|size| {
        on_ranks(size, |rank| {
            let solver = decay()?.resample_every(10).balance(true).communicator(rank);
            solver.stage(gauss_newton(0.1), 100).solve()
        })
    }) {
        let (solution, outcome) = end.unwrap();
        let error = solution.evaluate(["u - exp(-t)"], &Tensor::matrix(&[[0.5]])).unwrap();
        assert!(outcome.ending().is_usable() && error.item().unwrap().abs() < 1e-4, "{error:?}");
    }
}

#[test]
fn the_energies_and_forces_of_a_potential_are_residuals() -> Result<()> {
    let (mut model, data) = dimers()?;
    let before = state(&model);
    let objective = atoms::Objective::new().energy(1.0, Mse).forces(3.0, Mse);
    objective.trainer(gauss_newton(10.0)).batch_size(2).epochs(2).fit(&mut model, &data)?;
    assert_ne!(state(&model), before);
    Ok(())
}

#[test]
fn a_loss_that_is_no_sum_of_squares_is_refused() {
    let fit = Trainer::new(Mae, gauss_newton(0.1)).fit(&mut linear(3, 2), &regression(4, 0));
    assert_fails(fit, "needs a sum of squares");
    let search = InverseDesign::new(gauss_newton(0.1), 1);
    assert_fails(search.minimise(&Tensor::vector(&[1.0]), |x| Ok(x.sum())), "needs residuals");
}

#[test]
fn gauss_newton_fits_data_densely_or_by_a_sketch_on_any_ranks_and_resumes() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let network = || Sequential::new().then(linear(3, 4)).then(Activation::Tanh).then(linear(4, 2));
    for (name, method) in
        [("dense", optim::GaussNewton::new()), ("sketch", optim::GaussNewton::new().sketch(8))]
    {
        let trainer = |epochs| Trainer::new(Mse, method.clone()).epochs(epochs).batch_size(4);
        let fit = |mut trainer: Trainer| {
            let mut model = network();
            let outcome = trainer.fit(&mut model, &regression(9, 0))?;
            Ok::<_, tritonia::Error>((outcome.history().last("loss").unwrap(), state(&model)))
        };
        let (whole, kept) = (fit(trainer(30))?, |epochs| {
            trainer(epochs).checkpoint(folder.path().join(name)).resume(true)
        });
        assert!(whole.0 < 1e-20 && fit(kept(2))?.0 > 1e-8, "{name}: {}", whole.0);
        assert_eq!(fit(kept(30))?, whole);
        for end in on_ranks(2, |rank| fit(trainer(30).communicator(rank))) {
            assert!(end?.0 < 1e-20);
        }
    }
    Ok(())
}

/// It compares the Jacobian that comes by samples or by points with that of the whole block.
struct Comparer;

impl Method for Comparer {
    fn name(&self) -> &str {
        "comparer"
    }

    fn step(&mut self, x: &mut [f64], objective: &mut Objective) -> Result<()> {
        let (residuals, at) = (objective.residuals()?, Tensor::vector(x));
        for block in 0..residuals.blocks() {
            let (whole, mut parts) = (jacobian(&at, |at| residuals.block(block, at))?, Vec::new());
            residuals.jacobian(block, &at, &mut |rows| {
                parts.push(rows.clone());
                Ok(())
            })?;
            let gram = |rows: Tensor| values(&rows.transpose().matmul(&rows));
            assert_close("J'J", &gram(Tensor::concat(&parts, 0)), &gram(whole));
        }
        Ok(())
    }

    fn stall(&self) -> Option<Stall> {
        None
    }

    fn objective_changed(&mut self) {}

    fn state(&self) -> BTreeMap<String, Tensor> {
        BTreeMap::new()
    }

    fn restore(&mut self, _: &BTreeMap<String, Tensor>) -> Result<()> {
        Ok(())
    }
}

#[test]
fn a_jacobian_in_tiles_is_that_of_its_block() -> Result<()> {
    let comparer = || Optimiser::from_method(Comparer);
    let hidden = || Sequential::new().then(linear(3, 4)).then(Activation::Tanh);
    let coupled = hidden().then(BatchNorm::new(4, DType::F64)?);
    for model in [hidden(), coupled] {
        Trainer::new(Mse, comparer())
            .batch_size(300)
            .fit(&mut model.then(linear(4, 2)), &regression(301 + 6, 0))?;
    }
    let (mut model, data) = dimers()?;
    atoms::Objective::new()
        .energy(1.0, Mse)
        .forces(3.0, Mse)
        .trainer(comparer())
        .batch_size(2)
        .fit(&mut model, &data)?;
    decay()?.points(600).stage(comparer(), 1).solve().map(drop)
}

#[test]
fn a_pde_without_stages_is_solved_on_any_ranks() {
    for end in [1, 3]
        .into_iter()
        .flat_map(|size| on_ranks(size, |rank| decay()?.tolerance(1e-4).communicator(rank).solve()))
    {
        let (solution, outcome) = end.unwrap();
        let error = solution.evaluate(["u - exp(-t)"], &Tensor::matrix(&[[0.5]])).unwrap();
        assert!(outcome.ending().is_usable() && error.item().unwrap().abs() < 2e-4, "{error:?}");
    }
}
