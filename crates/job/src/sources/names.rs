//! Matches the header of a table to the columns that a model was trained on.

use tritonia_core::{Result, bail, ensure};
use tritonia_io::formats::Column;
use tritonia_io::formats::column_names::{loose, loose_stem, matched, stem, with_unit};

use super::{Picked, Reading};

/// How many names a message lists.
const NAMES_SHOWN: usize = 12;

impl Reading {
    /// The positions in `header` of the columns to read, in the model's order. `own` are those that
    /// `columns` picks.
    pub(super) fn positions(
        &self,
        header: &[String],
        own: Result<Vec<usize>>,
    ) -> Result<Vec<usize>> {
        let names = &self.names[..];
        if names.is_empty() {
            return self.as_weighed(header, own?);
        }
        let positions = if self.picked == Picked::Earlier {
            self.by_name(header, own.ok().filter(|own| own.len() == names.len()))?
        } else {
            self.among_listed(header, own?)?
        };
        for (name, &position) in names.iter().zip(&positions) {
            check_unit(name, &header[position])?;
        }
        self.as_weighed(header, positions)
    }

    /// Refuses variables that have the model's names at other places.
    pub(super) fn check_order(&self, picked: &[String]) -> Result<()> {
        ensure!(
            is_in_order(&matched(&self.names, picked)),
            "`array` picks {}, but the model takes {} in that order",
            listed(picked),
            listed(&self.names)
        );
        Ok(())
    }

    /// Weights that are named after the columns of their target go with those.
    fn as_weighed(&self, header: &[String], own: Vec<usize>) -> Result<Vec<usize>> {
        let picked: Vec<_> = own.iter().map(|&position| header[position].clone()).collect();
        let found = matched(&self.weighs, &picked);
        if own.len() != found.len() || is_in_order(&found) {
            return Ok(own);
        }
        let Some(found) = found.into_iter().collect::<Option<Vec<_>>>() else {
            bail!(
                "the weights have the columns {}, but their target has {}: name them alike",
                listed(&picked),
                listed(&self.weighs)
            )
        };
        Ok(found.into_iter().map(|place| own[place]).collect())
    }

    /// Refuses a number in `columns` that is also the name of another column.
    pub fn check_numbers(&self, header: &[String]) -> Result<()> {
        for column in self.columns.iter().filter(|_| self.picked != Picked::Earlier) {
            let (&Column::Number(number), name) = (column, column.to_string()) else { continue };
            let own = header.get(number.wrapping_sub(1)).filter(|own| !own.is_empty());
            let other = own.map(|own| {
                format!(", or \"{}\" for column {number} from the left", own.escape_debug())
            });
            ensure!(
                own == Some(&name) || !header.contains(&name),
                "{number} is the name of a column, but counts to another: write \"{number}\" for \
                 the column of that name{}, as in --columns '\"{number}\"' or a job's \
                 `columns = [\"{number}\"]`",
                other.unwrap_or_default()
            );
        }
        Ok(())
    }

    fn by_name(&self, header: &[String], own: Option<Vec<usize>>) -> Result<Vec<usize>> {
        let found = matched(&self.names, header);
        let Some(missing) = found.iter().position(Option::is_none) else {
            return Ok(found.into_iter().flatten().collect());
        };
        let is_by_name = matches!(self.columns[..], [Column::Name(_), ..])
            && self.columns.iter().all(|column| matches!(column, Column::Name(_)));
        let is_renamed = self.may_be_renamed && found.iter().all(Option::is_none);
        // A name that occurs twice can be told only by its place.
        let is_in_place = |own: &[usize]| {
            self.names.iter().zip(own).all(|(name, &at)| stem(name) == stem(&header[at]))
        };
        match own {
            Some(own) if is_by_name || is_renamed || is_in_place(&own) => Ok(own),
            _ => bail!(
                "the model takes the columns {}, but the header has no single `{}` among {}: \
                 rename them, or pick them in that order with `columns`",
                listed(&self.names),
                self.names[missing].escape_debug(),
                listed(header)
            ),
        }
    }

    /// Columns that are picked for this file may have any names, but not those of other places.
    fn among_listed(&self, header: &[String], own: Vec<usize>) -> Result<Vec<usize>> {
        let picked: Vec<_> = own.iter().map(|&position| header[position].clone()).collect();
        ensure!(
            picked.len() == self.names.len(),
            "`columns` picks {}, but the model takes {}",
            listed(&picked),
            listed(&self.names)
        );
        let found = matched(&self.names, &picked);
        if self.picked == Picked::ByJob && found.iter().all(Option::is_some) {
            return Ok(found.into_iter().flatten().map(|place| own[place]).collect());
        }
        let is_forced = self.picked == Picked::ByFlag
            && self.columns.iter().all(|column| matches!(column, Column::Number(_)));
        ensure!(
            is_forced || is_in_order(&found),
            "`columns` picks {}, but the model takes {} in that order",
            listed(&picked),
            listed(&self.names)
        );
        Ok(own)
    }
}

/// Whether each name that was found is in its own place.
fn is_in_order(found: &[Option<usize>]) -> bool {
    found.iter().enumerate().all(|(place, at)| at.is_none_or(|at| at == place))
}

/// pandas numbers the columns that have no names.
pub fn has_names(header: &[String]) -> bool {
    let written = header.iter().filter(|name| !name.is_empty());
    written.enumerate().any(|(number, name)| name.parse() != Ok(number))
}

/// `new`, unless it is `old` without its unit.
pub fn fuller<'a>(old: &'a String, new: &'a String) -> &'a String {
    if loose_stem(old) == loose(new) { old } else { new }
}

pub(super) fn check_unit(known: &str, given: &str) -> Result<()> {
    let (Some((_, wanted)), Some((_, unit))) = (with_unit(known), with_unit(given)) else {
        return Ok(());
    };
    ensure!(
        spelt_plainly(wanted) == spelt_plainly(unit),
        "`{}` is in {}, but the model was trained on `{}`: convert it to {}",
        given.escape_debug(),
        unit.escape_debug(),
        known.escape_debug(),
        wanted.escape_debug()
    );
    Ok(())
}

/// One spelling for `°C` and `degC`, or `m^2` and `m²`. Letter case tells only milli from mega.
fn spelt_plainly(unit: &str) -> String {
    if ["-", "1"].contains(&unit.trim()) {
        return String::new();
    }
    let characters: Vec<_> = unit.chars().collect();
    let is_letter = |at: usize| characters.get(at).is_some_and(|c| c.is_alphabetic());
    let mut plain = String::new();
    for (at, &character) in characters.iter().enumerate() {
        match character {
            'M' if !is_letter(at.wrapping_sub(1)) && is_letter(at + 1) => plain.push('M'),
            '°' | 'º' => plain.push_str("deg"),
            '\u{b5}' | '\u{3bc}' => plain.push('u'),
            '²' => plain.push('2'),
            '³' => plain.push('3'),
            '^' | '*' | '·' => {}
            _ if character.is_whitespace() => {}
            _ => plain.extend(character.to_lowercase()),
        }
    }
    plain
}

pub(super) fn listed(names: &[String]) -> String {
    let shown = names.iter().take(NAMES_SHOWN).map(|name| format!("`{}`", name.escape_debug()));
    let more = (names.len() > NAMES_SHOWN).then(|| format!("{} more", names.len() - NAMES_SHOWN));
    shown.chain(more).collect::<Vec<_>>().join(", ")
}
