//! Times any model file: `cargo bench --bench model -- FILE.onnx 8,3,64,64 [--infer] [--profile]`
//!
//! A step is one of Adam on the squared error, or one prediction. It prints a line of JSON, whose peak
//! of memory leaves out what was resident before the model was loaded.

#[path = "workloads/timing.rs"]
mod timing;

use std::hint::black_box;
use std::path::PathBuf;

use clap::Parser;
use timing::{Timing, megabytes};
use tritonia::DType::F32;
use tritonia::loss::mse;
use tritonia::nn::Model;
use tritonia::optim::{Adam, Optimiser};
use tritonia::{Program, Result, Rng, Tensor, compile};

#[derive(Parser)]
struct Arguments {
    /// A model with one input.
    file: PathBuf,
    /// The lengths of that input, the batch first, with commas between them.
    #[arg(value_delimiter = ',', required = true)]
    shape: Vec<usize>,
    /// Times predictions, and not training.
    #[arg(long)]
    infer: bool,
    #[command(flatten)]
    timing: Timing,
}

/// Only records the model, since a prediction would count towards the memory of training.
fn output_shape(model: &Program, inputs: &[Tensor]) -> Result<Vec<usize>> {
    let mut shape = Vec::new();
    compile(|| model.run(inputs).map(|outputs| shape = outputs[0].shape().to_vec()))?;
    Ok(shape)
}

fn main() -> Result<()> {
    let Arguments { file, shape, infer, timing } = Arguments::parse();
    let (before, mut rng) = (megabytes("VmRSS"), Rng::new(0));
    let (mut model, inputs) = (Program::load(file)?, [rng.normal(shape, F32)]);
    let mut figures = if infer {
        timing.measure(|| black_box(model.run(&inputs)).map(drop))?
    } else {
        let targets = rng.normal(output_shape(&model, &inputs)?, F32);
        let mut optimiser = Optimiser::new(Adam::new(), 1e-4);
        timing.measure(|| {
            let step =
                optimiser.step(&mut model, |it, cx| mse(&it.call(&inputs, cx)?[0], &targets));
            step.map(drop)
        })?
    };
    let added = figures["peak_mb"].as_f64().zip(before).map(|(peak, before)| peak - before);
    figures["peak_mb"] = added.into();
    println!("{figures}");
    Ok(())
}
