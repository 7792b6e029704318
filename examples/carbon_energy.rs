//! Predicts the energies of periodic cells of carbon from the distances between their atoms:
//! `cargo run --release --example carbon_energy -- --data DIR --out DIR`.
//!
//! DIR holds `database.xyz`, by Ned Taylor and the ATHENA contributors: see
//! `example/msgpass_chemical` at <https://github.com/nedtaylor/athena>.

mod support;

use tritonia::data::split_by_group;
use tritonia::formats::{Frame, read_xyz};
use tritonia::graph::{Graph, GraphOperator, GraphPool, Graphs, Stack};
use tritonia::nn::{Activation, Blueprint, Linear};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::physics::atoms::{Neighbours, Structure};
use tritonia::train::{Preprocessing, Scaling, Trainer};
use tritonia::{DType, Result, Rng, Tensor, loss, metric};

const CUTOFF: f64 = 3.0;
const EPOCHS: usize = 150;

/// Joins each atom to every periodic image within the cut-off. An edge's features are Gaussians of
/// its length, which fade to 0 at the cut-off.
fn bonds(frame: &Frame) -> Result<Graph> {
    let [edges, vectors] =
        Neighbours::find(frame.positions(), Structure::from_frame(frame)?.cell(), CUTOFF)?
            .tensors();
    let lengths = vectors.norm_over(1).unsqueeze(1).cast(DType::F32);
    let fade = (&lengths * (std::f64::consts::PI / CUTOFF)).cos() + 1;
    let features = lengths.gaussian(Tensor::linspace(0.8, CUTOFF, 12, DType::F32), 0.2) * fade;
    Graph::new(Tensor::ones([frame.len(), 1], DType::F32), edges)?.with_edge_features(features)
}

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let frames = read_xyz(run.data("database.xyz")?)?;
    let energies = frames.iter().map(|frame| frame.number("energy")).collect::<Result<Vec<_>>>()?;
    let all = Graphs::new(frames.iter().map(bonds).collect::<Result<Vec<_>>>()?)?
        .with_graph_targets(Tensor::vector(&energies).unsqueeze(1).cast(DType::F32))?;
    // Frames come in pairs that share a cell, and are sometimes equal.
    let (train, test) = split_by_group(&all, (0..frames.len()).map(|frame| frame / 2), 0.2, 0)?;

    let smooth = Activation::Swish(1.0);
    let mut model = Stack::new()
        .on_graph(GraphOperator::blueprint(16).kernel_activation(smooth))
        .then(smooth)
        .then(Linear::blueprint(16))
        .then(smooth)
        .then(Linear::blueprint(1))
        .on_graph(GraphPool::Mean)
        .build_for(&all.examples(), DType::F32, &mut Rng::new(0))?;
    let scaling = Preprocessing::fit(&train, &[], &[Scaling::standard()], DType::F32)?;
    let optimiser = Optimiser::new(Adam::new(), 3e-3).epoch_schedule(Cosine::new(EPOCHS as u64));
    let mut trainer = Trainer::new(loss::Mse, optimiser)
        .preprocessing(&scaling)
        .metric(metric::Rmse)
        .epochs(EPOCHS)
        .batch_size(8);
    trainer.fit(&mut model, &train)?;

    let of = |frames: &[usize]| {
        Tensor::vector(&frames.iter().map(|&at| energies[at]).collect::<Vec<_>>())
    };
    let baseline = (of(test.samples()) - of(train.samples()).mean()).square().mean().sqrt();
    let error = trainer.evaluate(&model, &test)?.get("rmse").unwrap_or(f64::NAN);
    run.report(&[("test_rmse", error), ("mean_baseline_rmse", baseline.item()?)])
}
