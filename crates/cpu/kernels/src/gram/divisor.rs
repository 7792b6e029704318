//! Rows of a matrix over a Cholesky factor, `J R^-1`.

use super::{Rows, SIDE, TILE, Triangle, aligned, divide};
use crate::microkernels::{Matrix, Product, RowStarts, Strided};
use crate::{InstructionSet, Team};

/// The rows of one task.
const BLOCK: usize = 48;

/// A factor `R` in the form that divides many rows at once.
pub struct Divisor {
    /// The inverse of each tile on the diagonal, and the others negated.
    tiles: Triangle,
    quotients: Vec<f64>,
    columns: Vec<usize>,
    ones: Vec<f64>,
}

/// Adds `rows` rows of `a`, which lie `pitch` apart, times a tile to those of `out`.
fn add_times_tile(a: &[f64], pitch: usize, tile: &[f64], out: &mut [f64], isa: InstructionSet) {
    let rows = out.len() / SIDE;
    assert!(tile.len() == TILE && rows > 0 && a.len() >= (rows - 1) * pitch + SIDE);
    let out = Matrix::rows(out.as_mut_ptr(), SIDE);
    let product = Product {
        a: a.as_ptr().cast_mut(),
        a_rows: RowStarts::Every(pitch as isize),
        b: tile.as_ptr().cast_mut(),
        steps: Strided { count: SIDE, a: 1, b: SIDE as isize },
        addend: Some(out),
        out,
        rows,
        columns: SIDE,
    };
    // SAFETY: the lengths have been checked, and `out` is borrowed exclusively.
    unsafe { product.run(isa) };
}

impl Divisor {
    /// For a factor that [`Triangle::factor`] has found.
    pub fn new(factor: &Triangle, isa: InstructionSet) -> Self {
        let mut tiles = factor.copy();
        tiles.stored_mut().iter_mut().for_each(|value| *value = -*value);
        for number in 0..factor.tiles() {
            let (mut inverse, rows) = (vec![0.0; TILE], factor.extent(number));
            (0..rows).for_each(|row| inverse[row * (SIDE + 1)] = 1.0);
            let own = &mut tiles.stored_mut()[factor.start(number, number)..][..TILE];
            divide(&mut inverse, own, rows, isa);
            (0..TILE).for_each(|n| own[n] = inverse[n % SIDE * SIDE + n / SIDE]);
        }
        let columns = (0..factor.size).collect();
        Self { tiles, quotients: Vec::new(), columns, ones: Vec::new() }
    }

    /// The weighted rows over `R`.
    ///
    /// # Panics
    /// If there are too few values, or not as many columns as the factor has.
    pub fn divide(&mut self, rows: Rows<'_>, isa: InstructionSet, team: Team<'_>) -> Rows<'_> {
        let (tiles, count) = (&self.tiles, rows.weights.len());
        assert!(rows.columns.len() == tiles.size && rows.values.len() >= rows.pitch * count);
        let pitch = tiles.tiles() * SIDE;
        let quotients = aligned(&mut self.quotients, count * pitch);
        let tile = |row, column| &tiles.stored()[tiles.start(row, column)..][..TILE];
        team.run_chunks(quotients, BLOCK * pitch, |number, block, _| {
            let (values, weights) =
                (&rows.values[number * BLOCK * rows.pitch..], &rows.weights[number * BLOCK..]);
            let mut buffers = [[0.0; BLOCK * SIDE]; 2];
            let [rest, quotient] =
                buffers.each_mut().map(|own| &mut own[..block.len() / pitch * SIDE]);
            for (column, columns) in rows.columns.chunks(SIDE).enumerate() {
                Rows { values, weights, columns, ..rows }.pack(rest, SIDE);
                for earlier in 0..column {
                    add_times_tile(
                        &block[earlier * SIDE..],
                        pitch,
                        tile(earlier, column),
                        rest,
                        isa,
                    );
                }
                quotient.fill(0.0);
                add_times_tile(rest, SIDE, tile(column, column), quotient, isa);
                for (row, own) in block.chunks_mut(pitch).zip(quotient.chunks(SIDE)) {
                    row[column * SIDE..][..SIDE].copy_from_slice(own);
                }
            }
        });
        self.ones.resize(count, 1.0);
        Rows { values: quotients, pitch, columns: &self.columns, weights: &self.ones }
    }
}
