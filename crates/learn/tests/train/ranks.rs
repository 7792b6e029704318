//! Training on several ranks, against training on one.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tempfile::TempDir;
use tritonia::data::{Arrays, Dataset, Source};
use tritonia::graph::{Graph, GraphAttention, GraphPool, Graphs, Kipf};
use tritonia::loss::{CrossEntropy, Mse};
use tritonia::metric::{Mae, R2};
use tritonia::nn::{
    Activation, BatchNorm, Blueprint, Conv, Dropout, Example, Flatten, Linear, Merge, Model,
    Network, Pool, Sequential, SequentialBlueprint,
};
use tritonia::optim::QuasiNewton;
use tritonia::physics::atoms::{Objective, Potential, RadialBasis, SchNet, Structure};
use tritonia::physics::pde::{Architecture, Condition, Problem, Solver};
use tritonia::train::{CsvLog, EarlyStopping, Ending, Outcome, Progress, Stop, Trainer};
use tritonia::{DType, Error, Input, Program, Result, Rng, Tensor, Window};

use crate::support::{
    assert_close, assert_fails, linear, points, regression, sgd, state, stop_after,
};
use crate::threads::{Thread, agreed, on_ranks};

/// The weights, the running statistics and the whole history.
fn results(model: &impl Model, outcome: &Outcome) -> Vec<f64> {
    let history = outcome.history();
    let logged = history.names().flat_map(|name| history.column(name).unwrap());
    state(model).into_iter().chain(logged.copied()).collect()
}

/// Runs on 1, 2 and 3 ranks.
#[track_caller]
fn assert_runs_agree(run: impl Fn(Thread) -> Result<Vec<f64>> + Sync) {
    let [one, two, three] = [1, 2, 3].map(|size| agreed(size, &run));
    assert_close("2 ranks", &two, &one);
    assert_close("3 ranks", &three, &one);
}

#[track_caller]
fn assert_any_ranks_agree<'a, M: Model + Clone>(
    model: impl Fn(&mut Rng) -> Result<M> + Sync,
    data: &(impl Dataset + Sync),
    trainer: impl Fn() -> Trainer<'a> + Sync,
) {
    assert_runs_agree(|rank| {
        // Only the first rank's initial weights count.
        let mut model = model(&mut Rng::new(rank.rank as u64))?;
        let outcome = trainer().communicator(rank).fit(&mut model, data)?;
        Ok(results(&model, &outcome))
    });
}

fn dense(rng: &mut Rng) -> Result<Sequential> {
    let layers = Sequential::blueprint().then(Linear::blueprint(5)).then(Activation::Tanh);
    layers.then(Dropout::new(0.3)?).then(Linear::blueprint(2)).build([2, 3], DType::F64, rng)
}

/// Its two branches could normalise in either order.
fn normalised(rng: &mut Rng) -> Result<Network> {
    let stage = |layers: SequentialBlueprint| {
        layers.then(Linear::blueprint(4)).then(BatchNorm::blueprint()).then(Activation::Tanh)
    };
    Network::blueprint(["x"])
        .layer("long", stage(stage(Sequential::blueprint()).then(Dropout::new(0.3)?)), ["x"])
        .layer("short", stage(Sequential::blueprint()), ["x"])
        .layer("sum", Merge::Add, ["long", "short"])
        .layer("y", Linear::blueprint(2), ["sum"])
        .build_for(&[Example::new([2, 3], DType::F64)], DType::F64, rng)
}

#[test]
fn batch_norm_and_dropout_see_one_batch_on_uneven_and_empty_shares() {
    let (data, held_out) = (regression(11, 0), regression(4, 1));
    for (batch_size, accumulate) in [(5, 1), (2, 1), (4, 2)] {
        assert_any_ranks_agree(normalised, &data, || {
            let trainer = Trainer::new(Mse, sgd(0.05)).epochs(2).metric(R2).validation(&held_out);
            trainer.batch_size(batch_size).accumulate(accumulate)
        });
    }
}

#[test]
fn a_saved_model_still_normalises_over_all_ranks() -> Result<()> {
    let folder = TempDir::new()?;
    let path = folder.path().join("model.safetensors");
    let x = Input::new("x", [4, 3], DType::F64).free(0, "batch");
    Program::trace(&normalised(&mut Rng::new(0))?, &[x])?.save(&path)?;
    assert_any_ranks_agree(
        |_| tritonia::Program::load(&path),
        &regression(7, 0),
        || Trainer::new(Mse, sgd(0.05)).epochs(2).batch_size(5),
    );
    Ok(())
}

#[test]
fn weights_and_masks_count_as_in_one_batch() -> Result<()> {
    let (x, y) = points(7, 0);
    // In order, some shares and the whole last batch are masked.
    let weights = Tensor::vector(&[0.0, 0.0, 2.0, 0.5, 0.0, 0.0, 0.0]);
    let data = Arrays::new([x], [y])?.with_weights(weights)?;
    for (batch_size, accumulate) in [(4, 1), (2, 3), (3, 2)] {
        assert_any_ranks_agree(dense, &data, || {
            let trainer = Trainer::new(Mse, sgd(0.1)).epochs(2).shuffle(false).metric(Mae);
            trainer.batch_size(batch_size).accumulate(accumulate)
        });
    }
    Ok(())
}

#[test]
fn grids_of_unequal_sizes_are_shared_with_or_without_batch_norm() -> Result<()> {
    let mut rng = Rng::new(0);
    let grids = [4, 6, 4, 5, 7, 4, 6].map(|length| rng.normal([2, length], DType::F64));
    let targets = Source::from(rng.normal([7, 3], DType::F64));
    let data = Arrays::from_sources([Source::from_samples(grids)?], [targets])?;
    for normalises in [false, true] {
        let model = |rng: &mut Rng| {
            let mut layers = Sequential::blueprint().then(Conv::blueprint(3, [3]));
            if normalises {
                layers = layers.then(BatchNorm::blueprint());
            }
            let layers = layers.then(Dropout::new(0.2)?).then(Pool::Average(Window::global()));
            layers.then(Flatten).build([2, 2, 4], DType::F64, rng)
        };
        assert_any_ranks_agree(model, &data, || {
            Trainer::new(Mse, sgd(0.1)).epochs(2).batch_size(5)
        });
    }
    Ok(())
}

#[test]
fn graphs_with_targets_for_vertices_and_for_wholes_are_shared() -> Result<()> {
    let (mut rng, sizes) = (Rng::new(0), [3, 1, 6, 2, 5]);
    let graph = |n| Graph::new(rng.normal([n, 2], DType::F64), rng.integers([2, 2 * n - 2], n));
    let data = Graphs::new(sizes.into_iter().map(graph).collect::<Result<Vec<_>>>()?)?
        .with_vertex_targets(sizes.map(|n| rng.normal([n, 2], DType::F64)))?
        .with_graph_targets(rng.normal([5, 2], DType::F64))?;
    let model = |rng: &mut Rng| {
        let attention = GraphAttention::blueprint(3).self_loops(true).dropout(0.3);
        let on_vertices = Sequential::blueprint().then(BatchNorm::blueprint());
        Network::blueprint(["x", "edges", "sizes"])
            .layer("attended", attention, ["x", "edges"])
            .layer("h", on_vertices.then(Dropout::new(0.3)?), ["attended"])
            .layer("each", Kipf::blueprint(2), ["h", "edges"])
            .layer("whole", GraphPool::Sum, ["each", "edges", "sizes"])
            .outputs(["each", "whole"])
            .build_for(&data.examples(), DType::F64, rng)
    };
    assert_any_ranks_agree(model, &data, || Trainer::new(Mse, sgd(0.02)).epochs(2).batch_size(4));
    Ok(())
}

#[test]
fn a_line_search_takes_the_same_steps() {
    let data = regression(11, 0);
    for batch_size in [11, 3] {
        assert_any_ranks_agree(dense, &data, || {
            let trainer = Trainer::new(Mse, sgd(0.05)).batch_size(batch_size);
            trainer.stage(QuasiNewton::lbfgs(5), 4).early_stopping(EarlyStopping::new(9))
        });
    }
}

/// Trains from the checkpoint in `folder`. The last rank alone asks to stop after `last_step`.
fn resumed(size: usize, folder: &Path, last_step: u64) -> (Ending, Vec<f64>) {
    agreed(size, |rank| {
        let mut model = normalised(&mut Rng::new(0))?;
        let outcome = Trainer::new(Mse, sgd(0.05))
            .epochs(3)
            .batch_size(4)
            .checkpoint(folder.join("checkpoint.safetensors"))
            .resume(true)
            .callback(CsvLog::new(folder.join(format!("{}.csv", rank.rank))))
            .callback(stop_after(if rank.rank + 1 == size { last_step } else { 0 }))
            .communicator(rank)
            .fit(&mut model, &regression(11, 0))?;
        Ok((outcome.ending(), results(&model, &outcome)))
    })
}

#[test]
fn one_rank_stops_all_and_the_run_goes_on_with_another_number() -> Result<()> {
    let (whole, pieces) = (TempDir::new()?, TempDir::new()?);
    assert_eq!(resumed(3, pieces.path(), 2).0, Ending::Interrupted);
    assert_eq!(resumed(1, pieces.path(), 4).0, Ending::Interrupted);
    assert_close("resumed", &resumed(2, pieces.path(), 0).1, &resumed(1, whole.path(), 0).1);
    assert_eq!(fs::read_dir(pieces.path())?.count(), 2, "one checkpoint and one log");

    let stopped = on_ranks(2, |rank| {
        let stop = Stop::new().flag(Arc::new(AtomicBool::new(rank.rank == 1)));
        let mut trainer = Trainer::new(Mse, sgd(0.1)).stop(stop).communicator(rank);
        Ok(trainer.fit(&mut linear(3, 2), &regression(4, 0))?.ending())
    });
    assert!(stopped.into_iter().all(|ending| ending.unwrap() == Ending::Interrupted));
    Ok(())
}

fn assert_all_fail(ends: Vec<Result<()>>, words: &str) {
    ends.into_iter().for_each(|end| assert_fails(end, words));
}

#[test]
fn a_bad_sample_on_one_rank_is_named_by_all() -> Result<()> {
    let fit = |loss_is_mse: bool, data: &Arrays, rank| {
        let (optimiser, mut model) = (sgd(0.1), normalised(&mut Rng::new(0))?);
        let trainer = match loss_is_mse {
            true => Trainer::new(Mse, optimiser),
            false => Trainer::new(CrossEntropy::new(), optimiser),
        };
        let before = state(&model);
        let outcome = trainer.shuffle(false).communicator(rank).fit(&mut model, data);
        assert_eq!(state(&model), before);
        outcome.map(drop)
    };
    let x = points(3, 0).0;
    let labels = Arrays::new([x.clone()], [Tensor::vector(&[0i64, 7, 1])])?;
    assert_all_fail(on_ranks(3, |rank| fit(false, &labels, rank)), "step 1: sample 1");
    let holed = Arrays::new([x], [Tensor::matrix(&[[0.0, 0.0], [0.0, 0.0], [f64::NAN, 0.0]])])?;
    assert_all_fail(on_ranks(3, |rank| fit(true, &holed, rank)), "step 1: sample 2");
    Ok(())
}

#[test]
fn a_rank_that_fails_or_panics_leaves_none_waiting() {
    let run = |trouble: fn() -> Result<()>| {
        on_ranks(3, |rank| {
            let is_troubled = rank.rank == 1;
            let callback = move |_: &mut Progress| if is_troubled { trouble() } else { Ok(()) };
            let trainer = Trainer::new(Mse, sgd(0.1)).epochs(3).callback(callback);
            let mut model = normalised(&mut Rng::new(0))?;
            trainer.communicator(rank).fit(&mut model, &regression(6, 0)).map(drop)
        })
    };
    assert_all_fail(run(|| Err(Error::new("no room"))), "rank 1: epoch 1: no room");
    let mut ends = run(|| panic!("on purpose"));
    assert_fails(ends.remove(1), "panic");
    assert_all_fail(ends, "rank 1: it has panicked");
}

#[test]
fn ranks_that_were_given_different_runs_are_refused() {
    let run = |settings: fn(usize) -> [usize; 4]| {
        on_ranks(2, |rank| {
            let [samples, seed, batch_size, epochs] = settings(rank.rank);
            let trainer = Trainer::new(Mse, sgd(0.1)).batch_size(batch_size).epochs(epochs);
            let data = regression(samples, seed as u64);
            trainer.communicator(rank).fit(&mut linear(3, 2), &data).map(drop)
        })
    };
    assert_all_fail(run(|rank| [4 + rank, 0, 2, 1]), "rank 1: the training data is 5 samples");
    assert_all_fail(run(|rank| [4, rank, 2, 1]), "rank 1: the training data");
    assert_all_fail(run(|rank| [4, 0, 2 + rank, 1]), "the batch size is 3, but on rank 0 it is 2");
    assert_all_fail(run(|rank| [4, 0, 2, 1 + rank]), "out of step");
}

#[test]
fn collocation_points_are_shared_through_resampling_and_a_line_search() {
    let problem = Problem::new()
        .variable("x", 0.0, 1.0)
        .variable("t", 0.0, 1.0)
        .field("u")
        .equation("u_t = u_xx")
        .condition(Condition::on(["t_min"]).equation("u = sin(3*x)").points(7))
        .condition(Condition::on(["x_min"]).equation("u = 0").points(1));
    assert_runs_agree(|rank| {
        let solver = Solver::new(&problem, &Architecture::dense([5]).dtype(DType::F64))?;
        let solver = solver.points(31).resample_every(4).balance(true).causal("t", 0.1)?;
        let solver = solver.stage(sgd(0.01), 6).stage(QuasiNewton::bfgs(), 4);
        let (solution, outcome) = solver.communicator(rank).solve()?;
        Ok(results(solution.program(), &outcome))
    });
}

#[test]
fn structures_with_some_labels_missing_are_shared() -> Result<()> {
    let mut rng = Rng::new(0);
    let mut structures = Vec::new();
    for (atoms, has_forces) in [(3, true), (1, true), (4, false), (2, true), (5, false)] {
        let mut vectors =
            || Vec::from_iter((0..atoms).map(|_| [(); 3].map(|()| 2.0 * rng.fraction())));
        let structure =
            Structure::new(vec![6; atoms], vectors())?.with_energy(atoms as f64 - 9.0)?;
        structures.push(if has_forces { structure.with_forces(vectors())? } else { structure });
    }
    let network = SchNet::new(RadialBasis::gaussian(3.0, 4)?).features(3).layers(1);
    let model = |rng: &mut Rng| Potential::new(&network, &structures, DType::F64, rng);
    assert_any_ranks_agree(model, &model(&mut rng)?.dataset(structures.clone())?, || {
        Objective::new()
            .energy(1.0, Mse)
            .forces(2.0, Mse)
            .trainer(sgd(0.01))
            .epochs(2)
            .batch_size(3)
    });
    Ok(())
}
