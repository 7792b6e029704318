//! The table `[potential]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tritonia_core::{DType, Result, Rng};
use tritonia_io::formats::elements;
use tritonia_learn::nn::Module;
use tritonia_physics::atoms::{Potential, Scales, Structure, Units, isolated_energies};

use super::kinds::{self, Design};
use crate::migration::Migration;
use crate::settings::{Content, Entry, ModelSource, Section};

pub struct ModelSettings {
    entry: Entry,
    origin: Origin,
    dtype: Option<DType>,
    seed: u64,
    offsets: Offsets,
    /// If the job says: the units of a core, or that there is none.
    repulsion: Option<Option<Units>>,
    frozen: Vec<(Entry, String)>,
}

enum Offsets {
    Fitted,
    /// Those of the potential that is trained further.
    Kept,
    Given(Entry, BTreeMap<usize, f64>),
}

enum Origin {
    File(ModelSource),
    New(Design),
}

/// A potential as far as it is known before the data is read.
pub enum Start<'a> {
    Trained(Box<Potential>),
    New(&'a Design),
}

impl Start<'_> {
    pub fn cutoff(&self) -> Option<f64> {
        match self {
            Self::Trained(potential) => Some(potential.cutoff()),
            Self::New(design) => design.cutoff,
        }
    }

    pub fn is_trained(&self) -> bool {
        matches!(self, Self::Trained(_))
    }
}

impl ModelSettings {
    pub fn read(table: &Section, dtype: Option<DType>, seed: u64, folder: &Path) -> Result<Self> {
        table.only(&[&kinds::KEYS[..], &["file", "offsets", "repulsion", "freeze"]].concat())?;
        let origin = match table.child("file") {
            Some(file) => {
                let source = ModelSource::read(file, folder)?;
                table.exclude(&kinds::KEYS, "with `potential.file`")?;
                Origin::File(source)
            }
            None => Origin::New(Design::read(table)?),
        };
        let offsets =
            table.child("offsets").map_or(Ok(Offsets::Fitted), |own| offsets(own, &origin))?;
        let frozen = table.get_or("freeze", Vec::new())?;
        let repulsion = table.child("repulsion").map(repulsion).transpose()?;
        Ok(Self { entry: table.entry.clone(), origin, dtype, seed, offsets, repulsion, frozen })
    }

    pub fn load(&self) -> Result<Start<'_>> {
        Ok(match &self.origin {
            Origin::File(ModelSource::Path(path)) => {
                Start::Trained(self.entry.check(Potential::load(path))?.into())
            }
            Origin::File(ModelSource::Memory(program)) => {
                let potential = self.entry.check(Potential::from_program(program))?;
                let other = || self.entry.error("the model is not an interatomic potential");
                Start::Trained(potential.ok_or_else(other)?.into())
            }
            Origin::New(design) => Start::New(design),
        })
    }

    /// The one that `start` has, or else one that suits the frames.
    pub fn cutoff(&self, start: &Start, training: &[&Structure]) -> Result<f64> {
        let chosen = match start {
            Start::New(design @ Design { cutoff: None, .. }) => {
                self.entry.check(Scales::cutoff(training, design.neighbours()))?
            }
            _ => start.cutoff(),
        };
        chosen.ok_or_else(|| self.entry.error("no frame has two atoms, so give `potential.cutoff`"))
    }

    /// It adds to `notes` what the user should know.
    pub fn build(
        &self,
        (start, cutoff): (Start, f64),
        training: &[&Structure],
        Migration { keeps_offsets, lacks_safeguards, .. }: Migration,
        notes: &mut Vec<String>,
    ) -> Result<Potential> {
        let given = self.given_atoms(training)?;
        let all = || training.iter().copied().chain(given.iter().filter(|_| !keeps_offsets));
        let mut potential = match start {
            Start::Trained(potential) => self.with_elements_of(*potential, training, notes)?,
            Start::New(design) => {
                let architecture = self.entry.check(design.architecture(cutoff))?;
                let (dtype, rng) = (self.dtype.unwrap_or(DType::F32), &mut Rng::new(self.seed));
                self.entry.check(Potential::new(architecture.as_ref(), all(), dtype, rng))?
            }
        };
        if let Some(dtype) = self.dtype.filter(|&dtype| dtype != potential.dtype()) {
            self.entry.check(potential.set_dtype(dtype))?;
        }
        match self.repulsion.or(lacks_safeguards.then_some(None)) {
            Some(Some(units)) => self.entry.check(potential.set_repulsion(units, all()))?,
            Some(None) => potential.remove_repulsion(),
            None => {}
        }
        if matches!(self.origin, Origin::File(_)) {
            self.entry.check(potential.meet(all()))?;
        }
        match (&self.offsets, &self.origin) {
            (Offsets::Fitted, Origin::File(_)) if !keeps_offsets => {
                self.entry.check(potential.fit_offsets(all()))?;
            }
            (Offsets::Given(entry, offsets), origin) => {
                // Fitted offsets make sense only together, so none can stay beside given ones.
                for number in potential.elements() {
                    let is_new = matches!(origin, Origin::New(_));
                    match offsets.get(&number) {
                        Some(&energy) => entry.check(potential.shift_offset(number, energy))?,
                        None if is_new && potential.isolated().contains(&number) => {}
                        None => {
                            let (key, symbol) = (&entry.key, elements::symbol(number as f64));
                            return Err(
                                entry.error(format_args!("`{key}` has no energy for {symbol}"))
                            );
                        }
                    }
                }
            }
            _ => {}
        }
        self.frozen.iter().try_for_each(|(entry, path)| entry.check(potential.freeze(path)))?;
        notes.extend(self.unused_offsets(&potential));
        Ok(potential)
    }

    /// A trained potential, with room for any elements that only the new data has.
    fn with_elements_of(
        &self,
        mut potential: Potential,
        training: &[&Structure],
        notes: &mut Vec<String>,
    ) -> Result<Potential> {
        let numbers = training.iter().flat_map(|one| one.numbers()).copied();
        let new = BTreeSet::from_iter(numbers.filter(|own| !potential.offsets().contains_key(own)));
        if !new.is_empty() {
            let symbols =
                Vec::from_iter(new.iter().map(|&own| elements::symbol(own as f64))).join(", ");
            if matches!(self.offsets, Offsets::Kept) {
                return Err(self
                    .entry
                    .error(format_args!("the potential has no offset to keep for {symbols}")));
            }
            self.entry.check(potential.add_elements(new))?;
            notes.push(format!("potential.file: it gains {symbols}"));
        }
        Ok(potential)
    }

    /// The given offsets of the data's elements, as isolated atoms. The data's own must agree.
    fn given_atoms(&self, training: &[&Structure]) -> Result<Vec<Structure>> {
        let Offsets::Given(entry, offsets) = &self.offsets else { return Ok(Vec::new()) };
        let used =
            offsets.iter().filter(|(z, _)| training.iter().any(|one| one.numbers().contains(z)));
        let atoms = used.map(|(&number, &energy)| Structure::isolated(number, energy));
        let atoms = entry.check(atoms.collect::<Result<Vec<_>>>())?;
        entry.check(isolated_energies(atoms.iter().chain(training.iter().copied())))?;
        Ok(atoms)
    }

    /// A line on the given offsets that the potential has no use for, if there are any.
    fn unused_offsets(&self, potential: &Potential) -> Option<String> {
        let Offsets::Given(entry, offsets) = &self.offsets else { return None };
        let unused = offsets.keys().filter(|number| !potential.offsets().contains_key(number));
        let symbols = Vec::from_iter(unused.map(|&number| elements::symbol(number as f64)));
        (!symbols.is_empty()).then(|| format!("{}: no frame has {}", entry.key, symbols.join(", ")))
    }
}

/// Reads `true`, `false`, or the units.
fn repulsion(entry: &Entry) -> Result<Option<Units>> {
    match entry.value {
        Content::Flag(is_on) => Ok(is_on.then_some(Units::ASE)),
        Content::Table(_) => entry.table(|table| {
            table
                .check(Units::new(table.get_or("length", 1.0)?, table.get_or("energy", 1.0)?))
                .map(Some)
        }),
        _ => Err(entry.expected(
            "true, false, or the units in Å and eV, such as { length = 0.529, energy = 27.2 }",
        )),
    }
}

fn offsets(entry: &Entry, origin: &Origin) -> Result<Offsets> {
    let entries = match (&entry.value, origin) {
        (Content::Table(entries), _) => entries,
        (Content::Text(word), _) if word.eq_ignore_ascii_case("fitted") => {
            return Ok(Offsets::Fitted);
        }
        (Content::Text(word), Origin::File(_)) if word.eq_ignore_ascii_case("kept") => {
            return Ok(Offsets::Kept);
        }
        _ => {
            return Err(entry.expected(
                "a table such as { H = -13.6, O = -2041.8 }, \"fitted\", or with `file` \"kept\"",
            ));
        }
    };
    let mut offsets = BTreeMap::new();
    for (symbol, energy) in entries {
        let Some(number) = elements::atomic_number(symbol) else {
            return Err(energy.error(format_args!("`{}` does not name an element", energy.key)));
        };
        if offsets.insert(number, energy.read()?).is_some() {
            return Err(energy.error(format_args!("`{}` is given twice", energy.key)));
        }
    }
    Ok(Offsets::Given(entry.clone(), offsets))
}
