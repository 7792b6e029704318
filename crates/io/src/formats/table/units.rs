//! The row of units below a header.

use super::Table;
use super::cell::{is_bracketed, is_caption, trimmed};
use super::rows::{Rows, comment, groups};

impl Table {
    /// The name of each column. A unit in a row of its own is added in brackets.
    #[doc(hidden)]
    pub fn headings(&self) -> Vec<String> {
        let units = self.units().unwrap_or_default();
        let heading = |(position, name): (usize, &String)| match units.get(position) {
            Some(unit) if !unit.is_empty() && !name.is_empty() && !name.ends_with([')', ']']) => {
                if is_bracketed(unit) {
                    format!("{name} {unit}")
                } else {
                    format!("{name} [{unit}]")
                }
            }
            _ => name.clone(),
        };
        self.names().iter().enumerate().map(heading).collect()
    }

    fn units(&self) -> Option<Vec<String>> {
        let (layout, names) = (&self.layout, self.names());
        // This passes over underlines.
        let is_filled = |line: &&str| line.contains(|c: char| c.is_alphanumeric() || c == '%');
        let line = self.text[..layout.start].lines().rev().find(is_filled)?;
        let line = comment(line).unwrap_or(line);
        let units: Vec<_> = if layout.separator.is_some() {
            let mut row = Rows::new(line, 0, layout.separator);
            row.advance().then(|| row.cells().map(str::to_owned).collect())?
        } else {
            groups(line, &[]).map(|cell| trimmed(cell).to_owned()).collect()
        };
        let is_aligned = layout.separator.is_some() || units.len() == names.len();
        let is_header = units.iter().zip(names).all(|(unit, name)| unit == name);
        (is_aligned && !is_header && is_caption(&units, &layout.numeric)).then_some(units)
    }
}
