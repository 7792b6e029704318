//! The table `[potential]`.

use std::collections::BTreeMap;
use std::path::Path;

use tritonia_core::{DType, Result, Rng};
use tritonia_io::formats::elements;
use tritonia_learn::nn::Module;
use tritonia_physics::atoms::{
    Architecture, Envelope, Painn, Potential, RadialBasis, SchNet, Structure, isolated_energies,
};

use crate::settings::{Content, Count, Entry, Kind, ModelSource, Section};

const BASIS_SIZE: usize = 16;

macro_rules! sized {
    ($architecture:ident) => {
        |table| {
            let plain = $architecture::new(basis(table)?);
            let wide = table.option(plain, "features", |own, Count(count)| own.features(count))?;
            Ok(Box::new(table.option(wide, "layers", |own, Count(count)| own.layers(count))?))
        }
    };
}

const KINDS: &[Kind<Box<dyn Architecture>>] =
    &[("painn", sized!(Painn)), ("schnet", sized!(SchNet))];

fn basis(table: &Section) -> Result<RadialBasis> {
    type Family = fn(f64, usize) -> Result<RadialBasis>;
    let families: [(_, Family); 2] =
        [("bessel", RadialBasis::bessel), ("gaussian", RadialBasis::gaussian)];
    let envelopes = [("polynomial", Envelope::Polynomial), ("cosine", Envelope::Cosine)];
    let family = table.choice("basis", &families)?.unwrap_or(RadialBasis::bessel);
    let Count(size) = table.get_or("basis_size", Count(BASIS_SIZE))?;
    let cutoff = table.required_child("cutoff")?;
    let basis = cutoff.check(family(cutoff.read()?, size))?;
    let envelope = table.choice("envelope", &envelopes)?;
    Ok(if let Some(envelope) = envelope { basis.envelope(envelope) } else { basis })
}

pub struct ModelSettings {
    entry: Entry,
    origin: Origin,
    dtype: Option<DType>,
    seed: u64,
    offsets: Offsets,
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
    New(Box<dyn Architecture>),
}

/// A potential as far as it is known before the data is read.
pub enum Start<'a> {
    Trained(Potential),
    New(&'a dyn Architecture),
}

impl Start<'_> {
    pub fn cutoff(&self) -> f64 {
        match self {
            Self::Trained(potential) => potential.cutoff(),
            Self::New(architecture) => architecture.cutoff(),
        }
    }
}

impl ModelSettings {
    pub fn read(table: &Section, dtype: Option<DType>, seed: u64, folder: &Path) -> Result<Self> {
        let design = ["kind", "cutoff", "features", "layers", "basis", "basis_size", "envelope"];
        table.only(&[&design[..], &["file", "offsets", "freeze"]].concat())?;
        let origin = match table.child("file") {
            Some(file) => {
                let source = ModelSource::read(file, folder)?;
                table.exclude(&design, "with `potential.file`")?;
                Origin::File(source)
            }
            None => Origin::New(table.of_kind(KINDS)?),
        };
        let offsets =
            table.child("offsets").map_or(Ok(Offsets::Fitted), |own| offsets(own, &origin))?;
        let frozen = table.get_or("freeze", Vec::new())?;
        Ok(Self { entry: table.entry.clone(), origin, dtype, seed, offsets, frozen })
    }

    pub fn load(&self) -> Result<Start<'_>> {
        Ok(match &self.origin {
            Origin::File(ModelSource::Path(path)) => {
                Start::Trained(self.entry.check(Potential::load(path))?)
            }
            Origin::File(ModelSource::Memory(program)) => {
                let potential = self.entry.check(Potential::from_program(program))?;
                let other = || self.entry.error("the model is not an interatomic potential");
                Start::Trained(potential.ok_or_else(other)?)
            }
            Origin::New(architecture) => Start::New(architecture.as_ref()),
        })
    }

    /// With `keeps_offsets`, given offsets only replace those that the potential has, and no others change.
    pub fn build(
        &self,
        start: Start,
        training: &[&Structure],
        keeps_offsets: bool,
    ) -> Result<Potential> {
        let given = self.given_atoms(training)?;
        let all = || training.iter().copied().chain(given.iter().filter(|_| !keeps_offsets));
        let mut potential = match start {
            Start::Trained(potential) => potential,
            Start::New(architecture) => {
                let (dtype, rng) = (self.dtype.unwrap_or(DType::F32), &mut Rng::new(self.seed));
                self.entry.check(Potential::new(architecture, all(), dtype, rng))?
            }
        };
        if let Some(dtype) = self.dtype.filter(|&dtype| dtype != potential.dtype()) {
            self.entry.check(potential.set_dtype(dtype))?;
        }
        potential.meet(all());
        match (&self.offsets, &self.origin) {
            (Offsets::Fitted, Origin::File(_)) if !keeps_offsets => {
                // An unknown element is reported later, with its file and frame.
                let is_known = |one: &&Structure| {
                    one.numbers().iter().all(|number| potential.offsets().contains_key(number))
                };
                let known = Vec::from_iter(all().filter(is_known));
                self.entry.check(potential.fit_offsets(known))?;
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
    pub fn unused_offsets(&self, potential: &Potential) -> Option<String> {
        let Offsets::Given(entry, offsets) = &self.offsets else { return None };
        let unused = offsets.keys().filter(|number| !potential.offsets().contains_key(number));
        let symbols = Vec::from_iter(unused.map(|&number| elements::symbol(number as f64)));
        (!symbols.is_empty()).then(|| format!("{}: no frame has {}", entry.key, symbols.join(", ")))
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
