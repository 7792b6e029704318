//! Neighbour lists and interatomic potentials.

#[path = "../../../core/tests/engine/allocations.rs"]
mod allocations;
mod blocks;
#[path = "../../../../tests/checks/mod.rs"]
mod checks;
mod domains;
mod equivariant;
mod errors;
mod files;
mod neighbours;
mod physics;
mod safety;
mod training;

use checks::assert_fails;
use tritonia::physics::atoms::{
    Ace, Architecture, Cell, Envelope, Mace, Painn, Potential, RadialBasis, SchNet, Structure,
};
use tritonia::{DType, Result, Rng};

type Vector = [f64; 3];

const CUTOFF: f64 = 3.0;
/// Thinner than the cut-off along its first vector.
const SKEWED: [Vector; 3] = [[2.7, 0.2, -0.1], [1.1, 3.6, 0.3], [-0.8, 0.9, 4.2]];

fn add(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|k| a[k] + b[k])
}

fn gap(from: Vector, to: Vector) -> Vector {
    [0, 1, 2].map(|k| to[k] - from[k])
}

fn norm(a: Vector) -> f64 {
    a[0].hypot(a[1]).hypot(a[2])
}

/// A row times a matrix.
fn times(row: Vector, matrix: &[Vector; 3]) -> Vector {
    [0, 1, 2].map(|k| (0..3).map(|i| row[i] * matrix[i][k]).sum())
}

/// Every whole shift of up to `reach` cells along the periodic vectors.
fn images(cell: &Cell, reach: i32) -> Vec<Vector> {
    let along = |axis: usize| if cell.periodic()[axis] { -reach..=reach } else { 0..=0 };
    let steps = along(0).flat_map(|a| along(1).flat_map(move |b| along(2).map(move |c| [a, b, c])));
    steps.map(|steps| times(steps.map(f64::from), &cell.vectors())).collect()
}

fn scattered(atoms: usize, vectors: &[Vector; 3], rng: &mut Rng) -> Vec<Vector> {
    (0..atoms).map(|_| times([(); 3].map(|()| rng.fraction()), vectors)).collect()
}

/// Hydrogen, carbon and oxygen in turn, at random in the skewed cell.
fn crystal(atoms: usize, periodic: [bool; 3], seed: u64) -> Result<Structure> {
    let numbers: Vec<_> = [1, 6, 8].into_iter().cycle().take(atoms).collect();
    let structure = Structure::new(numbers, scattered(atoms, &SKEWED, &mut Rng::new(seed)))?;
    Ok(structure.with_cell(Cell::new(SKEWED, periodic)?))
}

fn cubic(side: f64) -> Result<Cell> {
    Cell::new([[side, 0.0, 0.0], [0.0, side, 0.0], [0.0, 0.0, side]], [true; 3])
}

fn lone(potential: &Potential, number: usize) -> Result<f64> {
    Ok(potential.evaluate(&Structure::new([number], [[0.0; 3]])?)?.energy())
}

fn untrained(architecture: &(impl Architecture + ?Sized), dtype: DType) -> Result<Potential> {
    let known = crystal(5, [true; 3], 0)?.with_energy(-37.0)?;
    Potential::new(architecture, [&known], dtype, &mut Rng::new(1))
}

fn painn() -> Result<Painn> {
    Ok(Painn::new(RadialBasis::bessel(CUTOFF, 4)?).features(6).layers(2))
}

fn architectures() -> Result<[Box<dyn Architecture>; 4]> {
    let basis = RadialBasis::gaussian(CUTOFF, 5)?.envelope(Envelope::Cosine);
    Ok([
        Box::new(Ace::new(RadialBasis::bessel(CUTOFF, 4)?).features(3).degree(3)),
        Box::new(Mace::new(CUTOFF).features(3).degree(2)),
        Box::new(painn()?),
        Box::new(SchNet::new(basis).features(6).layers(2)),
    ])
}

fn all_potentials() -> Result<Vec<Potential>> {
    architectures()?.iter().map(|own| untrained(own.as_ref(), DType::F64)).collect()
}

/// The largest difference must be within `tolerance` of the largest expected value.
#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let size = expected.iter().fold(0.0, |most, value| value.abs().max(most));
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * size;
    let agree = actual.len() == expected.len() && actual.iter().zip(expected).all(close);
    assert!(agree, "{actual:?} is not {expected:?}");
}
