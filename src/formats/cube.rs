//! Gaussian's cube: two comment lines, the origin, three axes, the atoms, then the values with the
//! last index fastest. Where a point has several values, they lie side by side.

use super::binary::Number;
use super::text::Scanner;
use super::{Frame, Grid, elements};
use crate::{Result, Tensor, checked};

/// In angstrom (CODATA 2018).
const BOHR: f64 = 0.529_177_210_903;

pub(super) fn parse(text: &str) -> Result<Grid> {
    let mut scanner = Scanner::new(text);
    scanner.line("the first comment line")?;
    scanner.line("the second comment line")?;
    let (atom_count, origin, extra) = counted_vector(&mut scanner, "the atom count and origin")?;
    let mut grids = match extra.first().map(|word| (word, word.parse::<usize>())) {
        None => 1,
        Some((_, Ok(grids))) => grids.max(1),
        Some((word, _)) => return Err(scanner.unexpected("the number of values per point", word)),
    };

    let (mut shape, mut cell, mut unit) = ([0; 3], [[0.0; 3]; 3], BOHR);
    for (length, edge) in shape.iter_mut().zip(&mut cell) {
        let (count, step, _) = counted_vector(&mut scanner, "an axis's length and step")?;
        if count == 0 {
            return Err(scanner.error("this axis has no points"));
        } else if count < 0 {
            // A negative length says that the file is in angstrom.
            unit = 1.0;
        }
        *length = count.unsigned_abs() as usize;
        *edge = step.map(|x| x * *length as f64);
    }
    let in_angstrom = |vector: [f64; 3]| vector.map(|x| x * unit);

    let mut atoms = Frame { cell: Some(cell.map(in_angstrom)), ..Frame::default() };
    for _ in 0..atom_count.abs() {
        let ([element, _, x, y, z], _) = scanner.row("an atom's number, charge and position")?;
        atoms.species.push(elements::symbol(element));
        atoms.positions.push(in_angstrom([x, y, z]));
    }
    if atom_count < 0 {
        grids = orbital_count(&mut scanner)?;
    }

    let [nx, ny, nz] = shape;
    let mut values = Vec::new();
    scanner.numbers(scanner.room_for(&[nx, ny, nz, grids], "values")?, &mut values)?;
    if scanner.skip_blanks() {
        return Err(scanner
            .line("")
            .map(|line| scanner.unexpected("the end of the file", line))?);
    }
    let values = match grids {
        1 => Tensor::new(&values, [1, nx, ny, nz])?,
        _ => checked(|| Ok(Tensor::new(&values, [nx, ny, nz, grids])?.permute([3, 0, 1, 2])))?,
    };
    Ok(Grid { values, origin: in_angstrom(origin), atoms, from_vasp: false })
}

/// A line's integer, the vector after it, and any further words.
fn counted_vector<'a>(
    scanner: &mut Scanner<'a>,
    what: &str,
) -> Result<(i64, [f64; 3], Vec<&'a str>)> {
    let ([count, x, y, z], extra) = scanner.row(what)?;
    let whole = count.whole().ok_or_else(|| scanner.unexpected(what, &count.to_string()))?;
    Ok((whole, [x, y, z], extra))
}

/// Reads the list of orbitals that a negative atom count announces: its length, then their numbers.
fn orbital_count(scanner: &mut Scanner) -> Result<usize> {
    let mut list = Vec::new();
    scanner.numbers(1, &mut list)?;
    let Some(count @ 1..) = list[0].whole() else {
        return Err(scanner.unexpected("the number of orbitals", &list[0].to_string()));
    };
    scanner.numbers(count as usize, &mut list)?;
    Ok(count as usize)
}
