//! How neighbour lists scale: `cargo bench -p tritonia-neighbours --bench neighbours`.
//!
//! The atoms lie at random, and in no order, in a triclinic cell.

use std::hint::black_box;
use std::time::Instant;

use tritonia::physics::atoms::{Cell, Neighbours};
use tritonia::{Result, Rng};

const CUTOFF: f64 = 5.0;
const SIZES: [usize; 2] = [10_000, 100_000];
const REPEATS: usize = 11;
/// Of volume 1.
const SHAPE: [[f64; 3]; 3] = [[1.0, 0.0, 0.0], [0.3, 1.0, 0.0], [-0.2, 0.4, 1.0]];

/// The name, the atoms in a cubic angstrom, and which vectors repeat.
const CASES: [(&str, f64, [bool; 3]); 3] =
    [("Solid", 0.085, [true; 3]), ("Slab", 0.085, [true, true, false]), ("Gas", 1e-3, [true; 3])];

/// The number of edges, and the median time in milliseconds.
fn measure(atoms: usize, density: f64, periodic: [bool; 3]) -> Result<(usize, f64)> {
    let side = (atoms as f64 / density).cbrt();
    let vectors = SHAPE.map(|row| row.map(|part| part * side));
    let (cell, mut rng) = (Cell::new(vectors, periodic)?, Rng::new(0));
    let position = |_| {
        let fractions = [(); 3].map(|()| rng.fraction());
        [0, 1, 2].map(|k| (0..3).map(|row| fractions[row] * vectors[row][k]).sum())
    };
    let positions: Vec<_> = (0..atoms).map(position).collect();
    let (mut edges, mut times) = (0, [0.0; REPEATS]);
    for time in &mut times {
        let start = Instant::now();
        edges = black_box(Neighbours::find(&positions, &cell, CUTOFF)?).len();
        *time = 1e3 * start.elapsed().as_secs_f64();
    }
    times.sort_by(f64::total_cmp);
    Ok((edges, times[REPEATS / 2]))
}

fn main() -> Result<()> {
    let [few, many] = SIZES;
    println!("| Case | Neighbours of an atom | {few} atoms, ms | {many} atoms, ms | Ratio |");
    println!("|---|---|---|---|---|");
    for (name, density, periodic) in CASES {
        let (_, short) = measure(few, density, periodic)?;
        let (edges, long) = measure(many, density, periodic)?;
        let each = edges as f64 / many as f64;
        println!("| {name} | {each:.2} | {short:.1} | {long:.1} | {:.1} |", long / short);
    }
    Ok(())
}
