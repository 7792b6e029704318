//! The output of LAMMPS' `fix ave/chunk`, `ave/histo`, `ave/correlate` and `ave/time` for vectors.
//! Each time step has a block of rows, below a line with the step and the number of those rows.

use tritonia_core::{Result, bail, ensure};

use crate::formats::text::excerpt;

/// Leaves only the rows and the names of their columns in such a text. All keep their line numbers.
pub(super) fn join_blocks(text: &mut String) -> Result<()> {
    let is_block_header = |line: &str| {
        line.get(..21).is_some_and(|start| start.eq_ignore_ascii_case("# Timestep Number-of-"))
    };
    if !text.lines().take(2).any(is_block_header) {
        return Ok(());
    }
    let (mut rows, mut left, mut opened) = (String::with_capacity(text.len()), 0usize, 0);
    for (number, line) in (1..).zip(text.lines()) {
        let is_row = !line.trim().is_empty() && !line.starts_with('#');
        if is_row && left == 0 {
            let Some(Ok(count)) = line.split_whitespace().nth(1).map(str::parse) else {
                bail!(
                    "line {number}: expected a time step and a number of rows, but found {}",
                    excerpt(line)
                )
            };
            (left, opened) = (count, number);
        } else if is_row || line.starts_with('#') && !is_block_header(line) {
            left -= usize::from(is_row);
            rows.push_str(line);
        }
        rows.push('\n');
    }
    ensure!(
        left == 0,
        "the block at line {opened} lacks {left} of its rows: the file is cut short"
    );
    *text = rows;
    Ok(())
}
