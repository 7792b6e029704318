//! VASP's CHGCAR: a structure as in POSCAR, then one, two or four grids with the first index
//! fastest. Augmentation occupancies may follow a grid, and magnetic moments may precede one. The CHG
//! of a relaxation or of dynamics repeats all that for each image.

use std::borrow::Cow;
use std::iter::repeat_n;

use tritonia_core::{Result, Tensor};

use super::grid::{Grid, check_memory, volume};
use crate::formats::text::{Scanner, number};
use crate::formats::{Frame, elements};

/// What follows a grid.
#[derive(PartialEq)]
enum Next {
    Grid,
    Image,
    End,
}

pub(crate) fn parse(text: &str) -> Result<Grid> {
    let text = &*without_stars(text)?;
    let mut scanner = Scanner::new(text);
    let (atoms, lengths @ [nx, ny, nz]) = header(&mut scanner, text)?;
    let points = scanner.room_for(&lengths, "values")?;
    let volume_of = |atoms: &Frame| volume(&atoms.cell.unwrap_or_default());
    let (mut values, mut factors, mut factor) = (Vec::new(), Vec::new(), volume_of(&atoms));
    // The number of grids in each image.
    let mut images = vec![0];
    loop {
        check_memory(text, values.len() + points, atoms.len())?;
        scanner.numbers(points, &mut values)?;
        factors.push(factor);
        let last = images.len() - 1;
        images[last] += 1;
        let next = find_next(&mut scanner, &lengths, atoms.len())?;
        if next != Next::Grid && images[last] != images[0] {
            let (own, first) = (images[last], images[0]);
            let message = format!("image {} has {own} grids, but the first has {first}", last + 1);
            return Err(scanner.error(message));
        }
        match next {
            Next::Grid => {}
            Next::End => break,
            Next::Image => {
                let (moved, own) = header(&mut scanner, text)?;
                if own != lengths {
                    let message = format!("this grid is {own:?}, but the first is {lengths:?}");
                    return Err(scanner.error(message));
                }
                factor = volume_of(&moved);
                images.push(0);
            }
        }
    }
    let values = Tensor::new(&values, [factors.len(), nz, ny, nx])?;
    Ok(Grid { values, origin: [0.0; 3], atoms, from_vasp: true, factors })
}

/// Fortran fills a field with stars if the number does not fit. That value is not known.
fn without_stars(text: &str) -> Result<Cow<'_, str>> {
    if !text.contains('*') {
        return Ok(text.into());
    }
    crate::files::check_size(text.len() as f64)?;
    let mut plain = String::with_capacity(text.len());
    for word in text.split_inclusive([' ', '\t', '\n']) {
        let rest = word.trim_start_matches('*');
        let is_field = word.len() - rest.len() >= "nan".len() && rest.trim().is_empty();
        plain.extend(if is_field { ["nan", rest] } else { [word, ""] });
    }
    Ok(plain.into())
}

/// An image's structure, and the lengths of its grids.
fn header(scanner: &mut Scanner, text: &str) -> Result<(Frame, [usize; 3])> {
    let atoms = structure(scanner, text)?;
    let what = "the grid's three lengths";
    let line = scanner.filled_line(what)?;
    match counts(line).as_deref() {
        Some(&[nx @ (1..), ny @ (1..), nz @ (1..)]) => Ok((atoms, [nx, ny, nz])),
        _ => Err(scanner.unexpected(what, line)),
    }
}

/// The words of a line, if all are counts.
fn counts(line: &str) -> Option<Vec<usize>> {
    line.split_whitespace().map(|word| word.parse().ok()).collect()
}

fn structure(scanner: &mut Scanner, text: &str) -> Result<Frame> {
    let title = scanner.line("the title")?;
    let (cell, scale) = cell(scanner)?;

    // VASP 4 names no species, and long lists take several lines.
    let (mut names, mut amounts) = (Vec::new(), Vec::new());
    let mut line = loop {
        let whole = scanner.filled_line("the numbers of atoms")?;
        let line = whole.split_once('!').map_or(whole, |(line, _comment)| line);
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
    let is_element = |word: &str| {
        word.starts_with(char::is_uppercase) && elements::atomic_number(word).is_some()
    };
    let in_title = || title.split_whitespace();
    if names.is_empty() && in_title().count() == amounts.len() && in_title().all(is_element) {
        names.extend(in_title());
    }
    let what = "`Direct` or `Cartesian`";
    if line.starts_with(['S', 's']) {
        line = scanner.filled_line(what)?;
    }
    let basis = match line.chars().next() {
        Some('C' | 'c' | 'K' | 'k') => [[scale[0], 0., 0.], [0., scale[1], 0.], [0., 0., scale[2]]],
        // VASP takes any other word for `Direct`.
        Some(letter) if letter.is_alphabetic() => cell,
        _ => return Err(scanner.unexpected(what, line)),
    };

    let count = amounts.iter().copied().fold(0, usize::saturating_add);
    check_memory(text, 0, scanner.room_for(&[count], "atoms")?)?;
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

/// Whether these lines are a title, a scale and three vectors.
fn starts_image(text: &str, lengths: &[usize]) -> bool {
    let numbers = |line: &str| line.split_whitespace().map_while(number).take(4).count();
    let starts_other =
        |line: &&str| counts(line).as_deref() == Some(lengths) || is_augmentation(line);
    let lines: Vec<_> = text.lines().take(5).collect();
    !lines.iter().take(2).any(starts_other)
        && matches!(Vec::from_iter(lines.into_iter().map(numbers))[..], [_, 1 | 3, 3, 3, 3])
}

fn is_augmentation(line: &str) -> bool {
    line.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("augmentation"))
}

/// Reads from the end of a grid to the start of the next grid or image, if there is one.
/// It checks what it skips, since a file cut there has lost a spin grid.
fn find_next(scanner: &mut Scanner, lengths: &[usize], atoms: usize) -> Result<Next> {
    let too_many = "there are more values than the grid's lengths declare";
    // Some writers fill the last line with zeros.
    if !scanner.rest().is_empty()
        && scanner.line("")?.split_whitespace().any(|word| number(word) != Some(0.0))
    {
        return Err(scanner.error(too_many));
    }
    // The title may be blank.
    if starts_image(scanner.rest(), lengths) {
        return Ok(Next::Image);
    }
    let (mut blocks, mut moments) = (0, 0);
    while scanner.skip_blanks() {
        if starts_image(scanner.rest(), lengths) {
            return Ok(Next::Image);
        }
        let line = scanner.line("")?;
        let words: Vec<&str> = line.split_whitespace().collect();
        if counts(line).as_deref() == Some(lengths) {
            return Ok(Next::Grid);
        } else if is_augmentation(line) {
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
            return Err(scanner.unexpected("augmentation occupancies, a grid or an image", line));
        }
    }
    if moments > 0 || (1..atoms).contains(&blocks) {
        return Err(scanner.error("the file is cut short after a grid, or has stray values there"));
    }
    Ok(Next::End)
}
