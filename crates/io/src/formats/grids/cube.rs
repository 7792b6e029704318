//! Gaussian's cube: two comment lines, the origin, three axes, the atoms, then the values with the
//! last index fastest, unless the second comment names other loops. Where a point has several
//! values, they lie side by side.

use tritonia_core::{Result, Tensor, compile};

use super::grid::{Grid, check_memory};
use crate::formats::binary::Number;
use crate::formats::text::Scanner;
use crate::formats::{Frame, elements};

/// In angstrom (CODATA 2018).
const BOHR: f64 = 0.529_177_210_903;

pub(crate) fn parse(text: &str) -> Result<Grid> {
    let mut scanner = Scanner::new(text);
    scanner.line("the first comment line")?;
    let comment = scanner.line("the second comment line")?;
    let Some(loops) = loops(comment) else {
        return Err(scanner.unexpected("loops over X, Y and Z in some order", comment));
    };
    // CASTEP ends each axis with its first plane again.
    let is_castep = comment.contains("castep2cube");
    let (atom_count, origin, extra) = counted_vector(&mut scanner, "the atom count and origin")?;
    let mut grids = match extra.first().map(|word| (word, word.parse::<usize>())) {
        None => 1,
        Some((_, Ok(grids))) => grids.max(1),
        Some((word, _)) => return Err(scanner.unexpected("the number of values per point", word)),
    };

    let (mut shape, mut cell, mut unit) = ([0; 3], [[0.0; 3]; 3], BOHR);
    for (length, edge) in shape.iter_mut().zip(&mut cell) {
        let (count, step, _) = counted_vector(&mut scanner, "an axis's length and step")?;
        if count.unsigned_abs() <= u64::from(is_castep) {
            return Err(scanner.error("this axis has no points"));
        } else if count < 0 {
            // A negative length says that the file is in angstrom.
            unit = 1.0;
        }
        *length = count.unsigned_abs() as usize;
        *edge = step.map(|x| x * (*length - usize::from(is_castep)) as f64);
    }
    // For each of X, Y and Z, its place among the loops.
    let places = [0, 1, 2].map(|axis| loops.iter().take_while(|&&other| other != axis).count());
    // Some writers list the axes in the order of the loops.
    if (0..3).all(|line| points_along(cell[line], loops[line])) {
        (shape, cell) = (places.map(|line| shape[line]), places.map(|line| cell[line]));
    }
    let in_angstrom = |vector: [f64; 3]| vector.map(|x| x * unit);

    let (cell, periodic) = (Some(cell.map(in_angstrom)), [is_castep; 3]);
    let mut atoms = Frame { cell, periodic, ..Frame::default() };
    check_memory(text, 0, scanner.room_for(&[atom_count.unsigned_abs() as usize], "atoms")?)?;
    for _ in 0..atom_count.abs() {
        let ([element, _, x, y, z], _) = scanner.row("an atom's number, charge and position")?;
        atoms.species.push(elements::symbol(element));
        atoms.positions.push(in_angstrom([x, y, z]));
    }
    if atom_count < 0 {
        grids = orbital_count(&mut scanner, text)?;
    }

    let [nx, ny, nz] = shape;
    let (count, mut values) = (scanner.room_for(&[nx, ny, nz, grids], "values")?, Vec::new());
    check_memory(text, count, atoms.len())?;
    scanner.numbers(count, &mut values)?;
    if scanner.skip_blanks() {
        let line = scanner.line("")?;
        return Err(scanner.unexpected("the end of the file", line));
    }
    let values = if grids == 1 && loops == [0, 1, 2] && !is_castep {
        Tensor::new(&values, [1, nx, ny, nz])?
    } else {
        let [outer, middle, inner] = loops.map(|axis| shape[axis]);
        let stored = Tensor::new(&values, [outer, middle, inner, grids])?;
        drop(values);
        let [x, y, z] = places.map(|place| place as isize);
        let without_last = |values: Tensor, axis| values.slice(axis, ..-1);
        compile(|| {
            let values = stored.permute([3, x, y, z]);
            Ok(if is_castep { (1..=3).fold(values, without_last) } else { values })
        })?
    };
    Ok(Grid { values, origin: in_angstrom(origin), atoms, from_vasp: false, factors: Vec::new() })
}

/// The axes from the outer loop to the inner, as in `OUTER LOOP: X, MIDDLE LOOP: Y, INNER LOOP: Z`.
fn loops(comment: &str) -> Option<[usize; 3]> {
    let comment = comment.to_ascii_uppercase();
    let axis = |name: &str| {
        let (_, rest) = comment.split_once(name)?;
        let word = rest.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty())?;
        ["X", "Y", "Z"].iter().position(|&axis| axis == word)
    };
    let named = ["OUTER LOOP", "MIDDLE LOOP", "INNER LOOP"].map(axis);
    let loops = [0, 1, 2].map(|place| named[place].unwrap_or(place));
    (0..3).all(|axis| loops.contains(&axis)).then_some(loops)
}

/// Whether a vector's largest part is that along this Cartesian axis.
fn points_along(vector: [f64; 3], axis: usize) -> bool {
    (0..3).all(|other| other == axis || vector[other].abs() < vector[axis].abs())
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
fn orbital_count(scanner: &mut Scanner, text: &str) -> Result<usize> {
    let mut list = Vec::new();
    scanner.numbers(1, &mut list)?;
    let Some(count @ 1..) = list[0].whole() else {
        return Err(scanner.unexpected("the number of orbitals", &list[0].to_string()));
    };
    check_memory(text, scanner.room_for(&[count as usize], "orbitals")?, 0)?;
    scanner.numbers(count as usize, &mut list)?;
    Ok(count as usize)
}
