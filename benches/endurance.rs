//! Whether memory stays level while shapes keep changing: `cargo bench --bench endurance -- 3600`.
//!
//! For so many seconds (60 unless given), three models take steps in turn on batches, grids and
//! graphs of random sizes. It prints the resident memory at 20 moments, and fails if the last
//! quarter of the run needs over a tenth more than the first half.

use std::process::ExitCode;
use std::time::Instant;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use tritonia::graph::{Graph, GraphAttention, Kipf, Stack};
use tritonia::nn::{
    self, Activation, BatchNorm, Blueprint, Context, Conv, Example, Fno, Forward, Linear, Model,
    Sequential,
};
use tritonia::optim::{Adam, Optimiser};
use tritonia::{DType, Result, Rng, Tensor, laplacian};

const ROWS: usize = 20;
const ALLOWED_GROWTH: f64 = 1.1;
const F32: DType = DType::F32;

/// One step, on inputs of new sizes.
type Step = Box<dyn FnMut(&mut Rng) -> Result<()>>;

/// Trains `model` to bring what `residual` gives for the inputs to zero.
fn training<M: Model + Clone + 'static>(
    mut model: M,
    inputs: fn(&mut Rng) -> Result<Vec<Tensor>>,
    residual: fn(&M, &[Tensor], &mut Context) -> Result<Tensor>,
) -> Step {
    let mut optimiser = Optimiser::new(Adam::new(), 1e-4);
    Box::new(move |rng| {
        let inputs = inputs(rng)?;
        let loss = |model: &M, cx: &mut Context| Ok(residual(model, &inputs, cx)?.square().mean());
        optimiser.step(&mut model, loss).map(drop)
    })
}

fn between(rng: &mut Rng, low: usize, high: usize) -> usize {
    low + rng.below(high - low + 1)
}

fn batches(rng: &mut Rng) -> Result<Step> {
    let hidden =
        |all: nn::SequentialBlueprint| all.then(Linear::blueprint(32)).then(Activation::Tanh);
    let layers = hidden(hidden(Sequential::blueprint())).then(Linear::blueprint(1));
    Ok(training(
        layers.build([1, 2], F32, rng)?,
        |rng| {
            let points = between(rng, 1, 8000);
            Ok(vec![rng.normal([points, 2], F32)])
        },
        |model, x, cx| Ok(laplacian(&x[0], |x| model.forward(x, cx))? - 1.0),
    ))
}

fn grids(rng: &mut Rng) -> Result<Step> {
    let layers = (Sequential::blueprint().then(Conv::blueprint(8, [3, 3]).padding(1)))
        .then(BatchNorm::blueprint())
        .then(Activation::Relu)
        .then(Fno::blueprint(1, [4, 4]).width(8).depth(2).projection(16));
    Ok(training(
        layers.build([2, 1, 16, 16], F32, rng)?,
        |rng| {
            let shape = [between(rng, 1, 8), 1, between(rng, 12, 96), between(rng, 12, 96)];
            Ok(vec![rng.normal(shape, F32)])
        },
        |model, x, cx| Ok(model.forward(&x[0], cx)? - x[0].sin()),
    ))
}

fn graph(rng: &mut Rng) -> Result<Vec<Tensor>> {
    let vertices = between(rng, 2, 3000);
    let edges = between(rng, vertices, 8 * vertices);
    Ok(Graph::new(rng.normal([vertices, 8], F32), rng.integers([2, edges], vertices))?.inputs())
}

fn graphs(rng: &mut Rng) -> Result<Step> {
    let layers = (Stack::new().on_graph(Kipf::blueprint(16)).then(Activation::Tanh))
        .on_graph(GraphAttention::blueprint(4).heads(2));
    let examples: Vec<_> = graph(rng)?.iter().map(Example::from).collect();
    Ok(training(layers.build_for(&examples, F32, rng)?, graph, |model, graph, cx| {
        Ok(&model.call(graph, cx)?[0] - &graph[0])
    }))
}

fn resident_megabytes(system: &mut System) -> f64 {
    let own = sysinfo::get_current_pid().expect("the system has processes");
    let memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
    system.process(own).expect("this process runs").memory() as f64 / 1e6
}

fn main() -> Result<ExitCode> {
    let seconds = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(60.0);
    let (mut rng, mut system) = (Rng::new(0), System::new());
    let mut models = [batches(&mut rng)?, grids(&mut rng)?, graphs(&mut rng)?];
    let (start, mut steps, mut resident) = (Instant::now(), 0, Vec::new());
    println!("| Seconds | Steps | Resident, MB |\n|---|---|---|");
    for row in 1..=ROWS {
        while start.elapsed().as_secs_f64() < seconds * row as f64 / ROWS as f64 {
            models.iter_mut().try_for_each(|step| step(&mut rng))?;
            steps += models.len();
        }
        resident.push(resident_megabytes(&mut system));
        println!("| {:.0} | {steps} | {:.1} |", start.elapsed().as_secs_f64(), resident[row - 1]);
    }
    let [early, late] = [&resident[..ROWS / 2], &resident[ROWS - ROWS / 4..]]
        .map(|part| part.iter().copied().fold(0.0, f64::max));
    println!("At most {early:.1} MB in the first half, and {late:.1} MB in the last quarter");
    Ok(if late <= ALLOWED_GROWTH * early { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
