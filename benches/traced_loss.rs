//! Times a step of Adam on Burgers' residual, on one thread. `traced_loss.f90` has the same in Fortran.

use std::time::Instant;

use tritonia::nn::{Activation, Blueprint, Forward, Linear, Sequential, SequentialBlueprint};
use tritonia::optim::{Adam, Optimiser};
use tritonia::{DType, Result, Rng, derivatives, with_threads};

fn median_step(count: usize) -> Result<f64> {
    let mut rng = Rng::new(0);
    let hidden =
        |layers: SequentialBlueprint, _| layers.then(Linear::blueprint(50)).then(Activation::Tanh);
    let layers = (0..4).fold(Sequential::blueprint(), hidden).then(Linear::blueprint(1));
    let mut net = layers.build([count, 2], DType::F32, &mut rng)?;
    let points = rng.uniform([count, 2], 0.0, 1.0, DType::F32);
    let (mut optimiser, mut times) = (Optimiser::new(Adam::new(), 1e-5), Vec::new());
    for _ in 0..101 {
        let start = Instant::now();
        for _ in 0..4 {
            optimiser.step(&mut net, |net, cx| {
                let u = derivatives(&points, |x| net.forward(x, cx))?;
                let residual = u.partial(&[1])? + u.value()? * u.partial(&[0])?
                    - 0.003 * u.partial(&[0, 0])?;
                Ok(residual.square().mean())
            })?;
        }
        times.push(250.0 * start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

fn main() -> Result<()> {
    for count in [32, 256, 2048] {
        println!("{count} points: {:.4} ms", with_threads(1, || median_step(count))?);
    }
    Ok(())
}
