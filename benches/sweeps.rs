//! Looks for cliffs: `cargo bench --bench sweeps -- [NAME]...`, which `scripts/plot_sweeps.py` draws.
//!
//! Each sweep prints a line of JSON with the time per floating-point operation of a training step at
//! each size. Operations are counted from the layers' definitions, whatever the kernels then do.

use std::iter::successors;
use std::time::{Duration, Instant};

use clap::Parser;
use tritonia::DType::F32;
use tritonia::loss::mse;
use tritonia::nn::{Activation, Blueprint, Conv, Forward, Linear, Sequential};
use tritonia::optim::{Adam, Optimiser};
use tritonia::{Error, Padding, Result, Rng, Tensor};

struct Sweep {
    name: &'static str,
    smallest: usize,
    largest: usize,
    network: fn(usize) -> Network,
}

const SWEEPS: [Sweep; 4] = [
    Sweep { name: "width", smallest: 16, largest: 1024, network: |n| dense(256, vec![n; 4]) },
    Sweep {
        name: "batch",
        smallest: 1,
        largest: 16_384,
        network: |n| dense(n, vec![32, 128, 128, 128, 8]),
    },
    Sweep {
        name: "grid2d",
        smallest: 8,
        largest: 256,
        network: |n| Network { batch: 2, widths: vec![4, 32, 32, 4], grid: vec![n; 2] },
    },
    Sweep {
        name: "grid3d",
        smallest: 4,
        largest: 64,
        network: |n| Network { batch: 1, widths: vec![4, 16, 16, 4], grid: vec![n; 3] },
    },
];

/// Along each axis of a grid.
const TAPS: usize = 3;
/// How long a size is timed for in each round, unless one step takes longer.
const TURN: Duration = Duration::from_millis(15);

#[derive(Parser)]
struct Arguments {
    /// The sweeps to run, or all of them.
    names: Vec<String>,
    /// How often to go through the sizes. Each size keeps its best step, which others disturbed least.
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Passed by Cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

/// Convolutions on a grid, or dense layers without one.
struct Network {
    batch: usize,
    widths: Vec<usize>,
    grid: Vec<usize>,
}

fn dense(batch: usize, widths: Vec<usize>) -> Network {
    Network { batch, widths, grid: Vec::new() }
}

impl Network {
    /// A layer has three products, but the first needs no gradient of its input.
    fn flops(&self) -> f64 {
        let weights: Vec<_> = self.widths.windows(2).map(|pair| pair[0] * pair[1]).collect();
        let uses = self.batch * self.grid.iter().map(|side| side * TAPS).product::<usize>();
        2.0 * uses as f64 * (3 * weights.iter().sum::<usize>() - weights[0]) as f64
    }

    fn trainee(&self, rng: &mut Rng) -> Result<Trainee> {
        let (mut layers, last) = (Sequential::blueprint(), self.widths.len() - 1);
        for (number, &width) in self.widths.iter().enumerate().skip(1) {
            layers = match self.grid.len() {
                0 => layers.then(Linear::blueprint(width)),
                rank => {
                    layers.then(Conv::blueprint(width, vec![TAPS; rank]).padding(Padding::Same))
                }
            };
            layers =
                layers.then(if number < last { Activation::Tanh } else { Activation::Identity });
        }
        let shape = |layer: usize| [&[self.batch, self.widths[layer]], &self.grid[..]].concat();
        let [x, y] = [0, last].map(|layer| rng.normal(shape(layer), F32));
        let model = layers.build(x.shape(), F32, rng)?;
        Ok(Trainee { model, optimiser: Optimiser::new(Adam::new(), 1e-4), x, y })
    }
}

struct Trainee {
    model: Sequential,
    optimiser: Optimiser,
    x: Tensor,
    y: Tensor,
}

impl Trainee {
    fn step(&mut self) -> Result<Duration> {
        let start = Instant::now();
        self.optimiser.step(&mut self.model, |it, cx| mse(&it.forward(&self.x, cx)?, &self.y))?;
        Ok(start.elapsed())
    }

    /// After a step that binds the plan and fills the cache.
    fn best_of_a_turn(&mut self) -> Result<Duration> {
        self.step()?;
        let (start, mut best) = (Instant::now(), Duration::MAX);
        while start.elapsed() < TURN {
            best = best.min(self.step()?);
        }
        Ok(best)
    }
}

impl Sweep {
    /// Steps of √2, so that powers of two alternate with sizes that fill no whole vector.
    fn sizes(&self) -> Vec<usize> {
        let powers = successors(Some(self.smallest), |size| Some(2 * size));
        let all = powers.flat_map(|size| [size, (size as f64 * 2f64.sqrt()).round() as usize]);
        let mut sizes: Vec<_> = all.take_while(|&size| size <= self.largest).collect();
        sizes.dedup();
        sizes
    }

    fn run(&self, rounds: u32) -> Result<()> {
        let (sizes, mut rng) = (self.sizes(), Rng::new(0));
        let networks: Vec<_> = sizes.iter().map(|&size| (self.network)(size)).collect();
        let mut trainees =
            networks.iter().map(|network| network.trainee(&mut rng)).collect::<Result<Vec<_>>>()?;
        let mut times = vec![f64::INFINITY; sizes.len()];
        for _ in 0..rounds {
            for ((trainee, network), best) in trainees.iter_mut().zip(&networks).zip(&mut times) {
                *best = best.min(1e12 * trainee.best_of_a_turn()?.as_secs_f64() / network.flops());
            }
        }
        let rises = times.windows(2).map(|pair| pair[1] / pair[0]).zip(&sizes[1..]);
        let (rise, at) = rises.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are several sizes");
        let figures = serde_json::json!({
            "sweep": self.name, "sizes": sizes, "picoseconds": times, "largest_rise": rise, "at": at
        });
        println!("{figures}");
        Ok(())
    }
}

fn main() -> Result<()> {
    let Arguments { names, rounds, .. } = Arguments::parse();
    let known = SWEEPS.map(|sweep| sweep.name);
    if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
        return Err(Error::new(format_args!("no sweep `{name}`: there are {}", known.join(", "))));
    }
    let is_wanted = |sweep: &&Sweep| names.is_empty() || names.iter().any(|it| it == sweep.name);
    SWEEPS.iter().filter(is_wanted).try_for_each(|sweep| sweep.run(rounds))
}
