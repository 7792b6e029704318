//! A first row that looks like data, but may be a header or a count. Doubt is an error.

use std::path::Path;

use tritonia_core::{Result, bail, ensure};

use super::cell::{is_digits, is_whole, is_word, value};
use super::names;
use super::preview::{Preview, Row};
use super::rows::comment;
use crate::formats::ReadOptions;
use crate::formats::text::{excerpt, line_of};

const REMEDY: &str = "set `header` to true to skip it, or to false to read it";
/// Fewer rows do not show what is usual in a column.
const FEWEST_ROWS: usize = 6;

/// Whether row `first` is a header of numbers, such as the `0,1,2` that pandas writes. It is an
/// error if that cannot be told.
pub(super) fn is_header(preview: &Preview, first: usize) -> Result<bool> {
    let (rows, numeric) = (&preview.rows[first..], &preview.numeric[..]);
    let (row, line) = (&rows[0], line_of(preview.text, rows[0].start));
    if let Some(&c) = numeric.iter().find(|&&c| is_word(row.cell(c))) {
        bail!(
            "row {line}, column {}: {} is not a number: set `header` to true if this row is the \
             header, or start it with `#` if it is a title",
            c + 1,
            excerpt(row.cell(c))
        );
    }
    let counts = |columns: &[usize]| {
        !columns.is_empty() && columns.iter().zip(0..).all(|(&c, n)| row.cell(c) == n.to_string())
    };
    let filled = &preview.filled[..];
    let has_index = row.cell(filled[0]).is_empty() && filled.len() > 1;
    if rows.len() == 1 || has_index && counts(&filled[1..]) {
        return Ok(rows.len() > 1);
    }
    let decimals = |c| rows[1..].iter().filter(|r| r.is_number(c) && !is_whole(r.cell(c))).count();
    let is_long = rows.len() >= FEWEST_ROWS;
    let jumps = |&c: &usize| match &steps(rows, c)[..] {
        [step, later @ ..] if is_long => later.iter().all(|x| step.abs() > 2.0 * x.abs()),
        _ => false,
    };
    let may_be_header = if counts(numeric) {
        let is_axis = match steps(rows, numeric[0])[..] {
            [a, b, ..] => a > 0.0 && (a - b).abs() < 0.01 * a && !numeric.iter().any(jumps),
            _ => false,
        };
        let (is_wide, real) = (numeric.len() > 2, numeric.iter().filter(|&&c| decimals(c) > 0));
        if is_wide && real.clone().count() == filled.len() && !is_axis {
            return Ok(true);
        }
        // A list of edges starts with `0,1`, and one of labels with `0`.
        !is_axis && (is_wide || real.count() > 0 || numeric.len() > 1 && numeric.iter().all(jumps))
    } else if counts(filled) {
        true
    } else {
        // A header of wavelengths, times or depths is monotonic, and unlike the values below it.
        let heads: Vec<_> = numeric.iter().copied().filter(|&c| row.is_number(c)).collect();
        let values = || heads.iter().map(|&c| value(row.cell(c)));
        let is_ordered = values().is_sorted_by(|a, b| a < b) || values().is_sorted_by(|a, b| a > b);
        let is_only_whole = |&c: &usize| {
            row.cell(c) != "0" && is_whole(row.cell(c)) && decimals(c) + 1 == rows.len()
        };
        let are_unlike = || heads.iter().all(jumps) || is_long && heads.iter().all(is_only_whole);
        heads.len() > 1 && is_ordered && (has_index || are_unlike())
    };
    let shown = excerpt(row.line.trim());
    ensure!(!may_be_header, "row {line}: {shown} may be data, or a header of numbers: {REMEDY}");
    Ok(false)
}

/// How a column changes from each row to the next.
fn steps(rows: &[Row], column: usize) -> Vec<f64> {
    let values: Vec<_> = rows.iter().filter_map(|row| value(row.cell(column))).collect();
    values.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// Whether row `first` is plainly data, below a comment that is its header.
pub(super) fn is_below_names(preview: &Preview, first: usize) -> bool {
    names::commented(preview, &preview.rows[first]).is_some()
        && !preview.numeric.is_empty()
        && matches!(is_header(preview, first), Ok(false))
        && matches!(count(preview, first, &ReadOptions::new()), Ok(None))
}

/// Whether the first row of a table of text has a label or a kind of file that comes again.
pub(super) fn is_like_the_rest(rows: &[Row]) -> bool {
    let ending = |cell| Path::new(cell).extension().filter(|ending| !ending.is_empty());
    let is_path = |cell: &str| cell.contains('/');
    let are_alike =
        |a, b| a == b || ending(a).is_some() && ending(a) == ending(b) || is_path(a) && is_path(b);
    rows[1..].iter().any(|row| rows[0].filled().zip(row.filled()).any(|(a, b)| are_alike(a, b)))
}

/// The number of rows, if row `first` is a count or a shape, as Fortran programs write them.
pub(super) fn count(
    preview: &Preview,
    first: usize,
    options: &ReadOptions,
) -> Result<Option<usize>> {
    let Preview { text, width, .. } = *preview;
    let [row, data @ ..] = &preview.rows[first..] else { return Ok(None) };
    let counts: Option<Vec<usize>> = row.filled().map(|cell| cell.parse().ok()).collect();
    let Some(&[count, ref others @ ..]) = counts.as_deref() else { return Ok(None) };
    let is_possible = preview.separator.is_none() && (others.is_empty() || others == [width]);
    if !is_possible || data.is_empty() || options.header.is_some() {
        return Ok(None);
    } else if 1 + others.len() != width {
        return Ok(Some(count));
    }
    // If it is as wide as the data, it is a count only if it alone has integers and its count fits.
    let differs = data.iter().all(|row| !row.filled().any(is_whole));
    let is_data = |line: &&str| !line.trim().is_empty() && comment(line).is_none();
    let below = || text[data[0].start..].lines().filter(is_data).count();
    let is_shape = differs && if width == 2 { count >= below() } else { count == below() };
    ensure!(
        is_shape || width == 1 || below() != count,
        "line {} may be data, or a count of the {count} rows below it: {REMEDY}",
        line_of(text, row.start)
    );
    Ok(is_shape.then_some(count))
}

/// Whether the commas of a table that seems to have no header are really the decimal marks of its
/// one column. It is an error if that cannot be told, or if a header lacks a name.
pub(super) fn splits_decimals(
    preview: &Preview,
    first: usize,
    options: &ReadOptions,
) -> Result<bool> {
    let (above, data) = preview.rows.split_at(first);
    let title = above.last().filter(|title| title.touches(&data[0]));
    let names = title.map_or(0, |title| title.filled().count());
    let line = line_of(preview.text, data[0].start);
    // Between blanks, a title may have any number of words, but R's header lacks just one.
    let may_lack_one =
        names + 1 == preview.width && title.is_some_and(|title| !names::is_prose(title.line));
    ensure!(
        names < 2 || preview.separator.is_none() && !may_lack_one,
        "line {} names {names} columns, but line {line} has {}: correct the header or, if it is a \
         title, start it with `#`",
        line - 1,
        preview.width
    );
    let is_decimal = |row: &Row| {
        row.cells.len() <= 2 && row.filled().all(|cell| is_digits(cell.trim_start_matches('-')))
    };
    let in_doubt = preview.separator == Some(b',') && options.decimal_comma.is_none();
    if !in_doubt || !data.iter().all(is_decimal) {
        return Ok(false);
    }
    let has_padding = data.iter().any(|row| row.cell(1).len() > 1 && row.cell(1).starts_with('0'));
    let has_whole = data.iter().any(|row| row.cells.len() == 1);
    let is_one_column = names == 1 && (has_padding || has_whole);
    ensure!(
        is_one_column || names == 0 && !has_padding,
        "line {line}: this may be one column with decimal commas, or two of whole numbers: set \
         `decimal_comma` to true or false"
    );
    Ok(is_one_column)
}
