//! Counts the frames that have each label, and the names that were not read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use tritonia_core::{Error, Result, bail};
use tritonia_io::formats::Frame;

use super::names::{FoundLabel, has_value};
use super::{Labels, Weights};
use crate::atoms::Structure;

const LABELS: [&str; 3] = ["energy", "forces", "stress"];
/// A name with one of these in it may be that of the label in the same place.
const STEMS: [&[&str]; 3] = [&["energy"], &["force"], &["stress", "virial"]];
/// A name with one of these says how much a label counts.
const WEIGHT_STEMS: [&str; 2] = ["weight", "sigma"];
/// A file may have new names in every frame.
const MOST_NAMES: usize = 32;

/// What was read from some frames.
#[doc(hidden)]
pub struct Census<'a> {
    labels: &'a Labels,
    /// For messages about a label that no frame has.
    first: Option<Frame>,
    frames: usize,
    each: [LabelCounts; 3],
    /// By how they are described.
    special: BTreeMap<&'static str, usize>,
    unread: BTreeMap<String, usize>,
    has_weights: bool,
}

#[derive(Default)]
struct LabelCounts {
    /// The frames that have it, by its name there.
    frames: BTreeMap<String, usize>,
    /// Unread names that look like its own, in the frames that lack it and in those that have it.
    instead: BTreeMap<String, usize>,
    beside: BTreeSet<String>,
}

fn count(counts: &mut BTreeMap<String, usize>, name: &str) {
    if let Some(count) = counts.get_mut(name) {
        *count += 1;
    } else if counts.len() < MOST_NAMES {
        counts.insert(name.into(), 1);
    }
}

const WITHOUT_VOLUME: &str = "with a stress that is left out for want of a periodic cell";

impl<'a> Census<'a> {
    /// A count of no frames yet.
    pub fn new(labels: &'a Labels) -> Self {
        let (first, frames, each, special, unread) = Default::default();
        Self { labels, first, frames, each, special, unread, has_weights: false }
    }

    /// The structure of a frame, with its labels and weights.
    pub fn read(&mut self, frame: &Frame) -> Result<Structure> {
        let (structure, found, weight_names) = self.labels.of_frame(frame)?;
        self.frames += 1;
        self.first.get_or_insert_with(|| frame.without_atoms());
        if let Weights::Key(key) = &self.labels.weights {
            self.has_weights |= frame.text(key).is_some();
        }
        let has_volume = structure.cell().volume().is_some();
        for (place, label) in found.iter().enumerate() {
            let Some(FoundLabel { name, values, .. }) = label else { continue };
            if place == 2 && !has_volume {
                *self.special.entry(WITHOUT_VOLUME).or_default() += 1;
            } else if !values.iter().all(|value| value.is_nan()) {
                count(&mut self.each[place].frames, name);
            }
        }
        let is_bare = found.iter().all(Option::is_none);
        for (words, applies) in [
            ("of an isolated atom", structure.is_isolated()),
            ("left out for a weight of 0", !structure.counts()),
            ("weighted", structure.counts() && structure.is_weighted()),
            ("without any label", is_bare),
        ] {
            if applies {
                *self.special.entry(words).or_default() += 1;
            }
        }
        self.note_unread(frame, &found, &weight_names, &structure);
        Ok(structure)
    }

    fn note_unread(
        &mut self,
        frame: &Frame,
        found: &[Option<FoundLabel>; 3],
        weight_names: &[&str],
        structure: &Structure,
    ) {
        let is_read = |name: &str| {
            let is_label = |label: &FoundLabel| label.name == name || label.copies.contains(&name);
            found.iter().flatten().any(is_label) || weight_names.contains(&name)
        };
        // Each with its text, unless it is a column.
        let keys = frame.entries().filter(|(_, text)| has_value(text));
        let columns = frame.numeric_columns().map(|(name, width, _)| (name, None, width));
        for (name, text, width) in keys.map(|(name, text)| (name, Some(text), 0)).chain(columns) {
            let lower = name.to_ascii_lowercase();
            let has = |stems: &[&str]| stems.iter().any(|stem| lower.contains(stem));
            let (label, is_weight) =
                (STEMS.iter().position(|stems| has(stems)), has(&WEIGHT_STEMS));
            if label.is_none() && !is_weight || is_read(name) {
                continue;
            }
            count(&mut self.unread, name);
            let Some(place) = label.filter(|_| !is_weight && !structure.is_isolated()) else {
                continue;
            };
            let numbers = text.and_then(|text| Frame::numbers_in(name, text).ok());
            let fits = match (place, numbers.map(|numbers| numbers.len())) {
                (0, Some(1)) => true,
                (1, _) => width == 3,
                (2, Some(6 | 9)) => structure.cell().volume().is_some(),
                _ => false,
            };
            let own = &mut self.each[place];
            if fits && found[place].is_none() && structure.counts() {
                count(&mut own.instead, name);
            } else if fits && own.beside.len() < MOST_NAMES && !own.beside.contains(name) {
                own.beside.insert(name.into());
            }
        }
    }

    /// Requires each label, and a key of weights that was named, to be in some frame.
    pub fn check_all(&self) -> Result<()> {
        if let (Weights::Key(key), Some(first), false) =
            (&self.labels.weights, &self.first, self.has_weights)
        {
            first.required_text(key)?;
        }
        let mut required = self.absences().filter(|&(place, _)| !self.labels.optional[place]);
        required.find_map(|(_, absence)| absence).map_or_else(|| self.check_any(), Err)
    }

    /// Requires some label to be in some frame.
    pub fn check_any(&self) -> Result<()> {
        let all: Option<Vec<_>> = self.absences().map(|(_, absence)| absence).collect();
        all.into_iter().flatten().next().map_or_else(|| self.check_names(), Err)
    }

    /// For each label that is read, its place, and an error if no frame has it.
    fn absences(&self) -> impl Iterator<Item = (usize, Option<Error>)> {
        let absence = |(place, name): (usize, &str)| {
            let first = self.first.as_ref().filter(|_| self.each[place].frames.is_empty())?;
            let lacking = match place {
                2 if self.special.contains_key(WITHOUT_VOLUME) => {
                    return Some(Error::new(format_args!("no frame with `{name}` is periodic")));
                }
                1 => first.column(name).err(),
                _ => first.required_text(name).err(),
            };
            lacking.or_else(|| Some(Error::new(format_args!("no frame has a number for `{name}`"))))
        };
        let names = self.labels.names.iter().enumerate();
        names
            .filter_map(|(place, names)| Some((place, names.first()?)))
            .map(move |own| (own.0, absence(own)))
    }

    /// Refuses frames that seem to have a label under another name, as in a file that was joined
    /// from several sources.
    fn check_names(&self) -> Result<()> {
        for ((own, names), label) in self.each.iter().zip(&self.labels.names).zip(LABELS) {
            if label == LABELS[2] && self.labels.optional[2] && own.frames.is_empty() {
                continue;
            }
            let stray = own.instead.iter().find(|(name, _)| !own.beside.contains(*name));
            if let Some((name, count)) = stray.filter(|_| names.are_usual) {
                let (name, usual) = (name.escape_debug(), names.first().unwrap_or(label));
                bail!(
                    "{count} of {} frames have no {label}, but have `{name}`: name the label \
                     [\"{usual}\", \"{name}\"] to read both, or \"{usual}\" to leave them out",
                    self.frames
                );
            }
        }
        Ok(())
    }
}

impl Display for Census<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |counts: &BTreeMap<String, usize>| {
            let each =
                counts.iter().map(|(name, count)| format!("`{}` in {count}", name.escape_debug()));
            each.collect::<Vec<_>>().join(", ")
        };
        write!(f, "{} frame{}", self.frames, if self.frames == 1 { "" } else { "s" })?;
        for (place, (own, label)) in self.each.iter().zip(LABELS).enumerate() {
            let is_missed = !self.labels.optional[place] || !own.frames.is_empty();
            if self.labels.names[place].first().is_some() && is_missed {
                write!(f, ", {} with {label}", own.frames.values().sum::<usize>())?;
                if own.frames.keys().any(|name| name != label) {
                    write!(f, " ({})", listed(&own.frames))?;
                }
            }
        }
        self.special.iter().try_for_each(|(words, count)| write!(f, ", {count} {words}"))?;
        if !self.unread.is_empty() {
            write!(f, "; not read: {}", listed(&self.unread))?;
        }
        Ok(())
    }
}
