//! Learns the steady flow over a bump at two inflow Mach numbers, and predicts it at a third:
//! `cargo run --release --example euler_bump -- --data DIR --out DIR`.
//!
//! DIR holds the `bump_*.txt` files by Artan Qerushi: see `example/msgpass_euler/data` at
//! <https://github.com/nedtaylor/athena>. Errors are in standard deviations of each field.

mod support;

use tritonia::formats::{ReadOptions, read_array};
use tritonia::graph::{Graph, Graphs, Kipf};
use tritonia::nn::{Activation, Blueprint, Linear, Merge, Network};
use tritonia::optim::{Adam, Cosine, Optimiser};
use tritonia::train::{Preprocessing, Scaling, Trainer};
use tritonia::{DType, Result, Rng, Tensor, loss};

const WIDTH: usize = 16;
const EPOCHS: usize = 400;

fn main() -> Result<()> {
    let run = support::Run::from_command_line();
    let read = |name: &str, dtype| read_array(run.data(name)?, &ReadOptions::new().dtype(dtype));
    let edges = read("bump_edgeData_1.txt", DType::I64)?.transpose() - 1;
    // From x, y and the inflow to density, two velocities, pressure and Mach number.
    let inputs = |case| read(&format!("bump_nodeData_in_{case}.txt"), DType::F32);
    let fields =
        |case| Ok(read(&format!("bump_nodeData_out_{case}.txt"), DType::F32)?.slice(1, 2..));
    let cases = |names: &[&'static str]| {
        let mesh =
            |&case| Graph::new(inputs(case)?, edges.clone())?.undirected()?.with_self_loops();
        let targets = names.iter().map(|&case| fields(case)).collect::<Result<Vec<Tensor>>>()?;
        Graphs::new(names.iter().map(mesh).collect::<Result<Vec<_>>>()?)?
            .with_vertex_targets(targets)
    };
    let (train, test) = (cases(&["1", "2"])?, cases(&["expected"])?);

    let mut model = Network::blueprint(["vertices", "edges"])
        .layer("lifted", Linear::blueprint(WIDTH), ["vertices"])
        .layer("own", Activation::Tanh, ["lifted"])
        .layer("mixed", Kipf::blueprint(WIDTH).bias(true), ["own", "edges"])
        .layer("near", Activation::Tanh, ["mixed"])
        .layer("both", Merge::Concat(1), ["own", "near"])
        .layer("hidden", Linear::blueprint(2 * WIDTH), ["both"])
        .layer("bent", Activation::Swish(1.0), ["hidden"])
        .layer("fields", Linear::blueprint(5), ["bent"])
        .build_for(&train.examples(), DType::F32, &mut Rng::new(0))?;
    let standard = [Scaling::standard()];
    let scaling = Preprocessing::fit(&train, &standard, &standard, DType::F32)?;
    let optimiser = Optimiser::new(Adam::new(), 0.03).epoch_schedule(Cosine::new(EPOCHS as u64));
    let mut trainer = Trainer::new(loss::Mse, optimiser).preprocessing(&scaling).epochs(EPOCHS);
    trainer.fit(&mut model, &train)?;

    // In scaled units the mean of each field over the training cases is 0.
    let baseline = scaling.scale_targets(&[fields("expected")?])?[0].square().mean().sqrt();
    run.report(&[
        ("train_rmse", trainer.evaluate(&model, &train)?.loss().sqrt()),
        ("test_rmse", trainer.evaluate(&model, &test)?.loss().sqrt()),
        ("mean_baseline_rmse", baseline.item()?),
    ])
}
