//! How the time to differentiate grows with a graph's depth: `cargo bench -p tritonia-core --bench depth`

use std::time::Instant;

use tritonia_core::{DType, Result, Tensor, grad};

fn report(name: &str, depths: [usize; 3], layer: fn(Tensor) -> Tensor) -> Result<()> {
    let x = Tensor::linspace(0.0, 1.0, 8, DType::F64);
    for depth in depths {
        let start = Instant::now();
        grad(&x, |x| Ok((0..depth).fold(x.clone(), |h, _| layer(h)).sum()))?;
        let seconds = start.elapsed().as_secs_f64();
        println!(
            "{name:>8} {depth:>7}: {seconds:7.3} s, {:5.1} us each",
            1e6 * seconds / depth as f64
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    report("chain", [10_000, 100_000, 400_000], |h| h.sin())?;
    report("residual", [1000, 10_000, 40_000], |h| &h + h.tanh() * 0.01)
}
