//! VASP's CHGCAR: a structure as in POSCAR, then one, two or four grids with the first index
//! fastest. Augmentation occupancies may follow a grid, and magnetic moments may precede one.

use std::iter::repeat_n;

use super::grid::volume;
use super::text::{Scanner, number};
use super::{Frame, Grid, elements};
use crate::{Result, Tensor};

pub(super) fn parse(text: &str) -> Result<Grid> {
    let mut scanner = Scanner::new(text);
    let atoms = structure(&mut scanner)?;
    let what = "the grid's three lengths";
    let line = scanner.filled_line(what)?;
    let Some(&[nx @ (1..), ny @ (1..), nz @ (1..)]) = counts(line).as_deref() else {
        return Err(scanner.unexpected(what, line));
    };
    let points = scanner.room_for(&[nx, ny, nz], "values")?;
    let mut values = Vec::new();
    loop {
        scanner.numbers(points, &mut values)?;
        if !find_next_grid(&mut scanner, &[nx, ny, nz], atoms.len())? {
            break;
        }
    }
    let values = Tensor::new(&values, [values.len() / points, nz, ny, nx])?;
    Ok(Grid { values, origin: [0.0; 3], atoms, from_vasp: true })
}

/// The words of a line, if all are counts.
fn counts(line: &str) -> Option<Vec<usize>> {
    line.split_whitespace().map(|word| word.parse().ok()).collect()
}

fn structure(scanner: &mut Scanner) -> Result<Frame> {
    scanner.line("the title")?;
    let (cell, scale) = cell(scanner)?;

    // VASP 4 names no species, and long lists take several lines.
    let (mut names, mut amounts) = (Vec::new(), Vec::new());
    let mut line = loop {
        let line = scanner.filled_line("the numbers of atoms")?;
        match counts(line) {
            Some(counts) => amounts.extend(counts),
            None if !amounts.is_empty() => break line,
            None if line.starts_with(char::is_alphabetic) => names.extend(line.split_whitespace()),
            None => return Err(scanner.unexpected("the species or their numbers of atoms", line)),
        }
    };
    if !names.is_empty() && names.len() != amounts.len() {
        let (names, amounts) = (names.len(), amounts.len());
        return Err(scanner.error(format_args!("{names} species have {amounts} counts above")));
    }
    let what = "`Direct` or `Cartesian`";
    if line.starts_with(['S', 's']) {
        line = scanner.filled_line(what)?;
    }
    let basis = match line.chars().next() {
        Some('D' | 'd') => cell,
        Some('C' | 'c' | 'K' | 'k') => [[scale[0], 0., 0.], [0., scale[1], 0.], [0., 0., scale[2]]],
        _ => return Err(scanner.unexpected(what, line)),
    };

    let mut atoms = Frame { cell: Some(cell), periodic: [true; 3], ..Frame::default() };
    for (kind, &amount) in amounts.iter().enumerate() {
        for _ in 0..amount {
            let (position, _) = scanner.row::<3>("an atom's position")?;
            let along = |axis: usize| (0..3).map(|i| position[i] * basis[i][axis]).sum();
            atoms.positions.push(std::array::from_fn(along));
        }
        // VASP 6 writes the potential's name and hash, as in `Fe_pv/6f4b8a`.
        let name = names.get(kind).and_then(|name| name.split(['_', '/']).next());
        let name = name.map_or_else(|| elements::symbol(0.0), str::to_owned);
        atoms.species.extend(repeat_n(name, amount));
    }
    Ok(atoms)
}

/// The scaled cell, and the scale of each Cartesian axis.
fn cell(scanner: &mut Scanner) -> Result<([[f64; 3]; 3], [f64; 3])> {
    let ([factor], others) = scanner.row("the scale factor")?;
    let mut cell = [[0.0; 3]; 3];
    for vector in &mut cell {
        *vector = scanner.row("a vector of the cell")?.0;
    }
    let scale = match others.into_iter().map_while(number).collect::<Vec<_>>()[..] {
        [y, z] => [factor, y, z],
        // A negative factor is the volume that the cell should have.
        _ if factor < 0.0 => [(-factor / volume(&cell)).cbrt(); 3],
        _ => [factor; 3],
    };
    let cell = cell.map(|vector| std::array::from_fn(|axis| vector[axis] * scale[axis]));
    if !volume(&cell).is_normal() {
        return Err(scanner.error("the cell has no volume"));
    }
    Ok((cell, scale))
}

/// Reads from the end of a grid to the start of the next, and says whether there is one.
/// It checks what it skips, since a file cut there has lost a spin grid.
fn find_next_grid(scanner: &mut Scanner, lengths: &[usize], atoms: usize) -> Result<bool> {
    let too_many = "there are more values than the grid's lengths declare";
    // Some writers fill the last line with zeros.
    if !scanner.rest().is_empty()
        && scanner.line("")?.split_whitespace().any(|word| number(word) != Some(0.0))
    {
        return Err(scanner.error(too_many));
    }
    let (mut blocks, mut moments) = (0, 0);
    while scanner.skip_blanks() {
        let line = scanner.line("")?;
        let words: Vec<&str> = line.split_whitespace().collect();
        if counts(line).as_deref() == Some(lengths) {
            return Ok(true);
        } else if words.first().is_some_and(|word| word.eq_ignore_ascii_case("augmentation")) {
            let count = words[words.len() - 1].parse();
            let count = count.map_err(|_| scanner.unexpected("a count of occupancies", line))?;
            scanner.numbers(count, &mut Vec::new())?;
            blocks += 1;
        } else if words.iter().all(|word| number(word).is_some()) {
            moments += words.len();
            if moments > 3 * atoms {
                return Err(scanner.error(too_many));
            }
        } else {
            return Err(scanner.unexpected("augmentation occupancies or another grid", line));
        }
    }
    if moments > 0 || (1..atoms).contains(&blocks) {
        return Err(scanner.error("the file is cut short after a grid, or has stray values there"));
    }
    Ok(false)
}
