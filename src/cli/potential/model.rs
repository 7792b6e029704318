//! The table `[potential]`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::formats::elements;
use crate::job::table::{Count, Kind, Table};
use crate::job::tree::{Node, Value};
use crate::nn::Module;
use crate::physics::atoms::{
    Architecture, Envelope, Painn, Potential, RadialBasis, SchNet, Structure,
};
use crate::{DType, Result, Rng};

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

fn basis(table: &Table) -> Result<RadialBasis> {
    type Family = fn(f64, usize) -> Result<RadialBasis>;
    let families: [(_, Family); 2] =
        [("bessel", RadialBasis::bessel), ("gaussian", RadialBasis::gaussian)];
    let envelopes = [("polynomial", Envelope::Polynomial), ("cosine", Envelope::Cosine)];
    let family = table.child("basis").map_or(Ok(&families[0].1), |node| node.choose(&families))?;
    let Count(size) = table.get_or("basis_size", Count(BASIS_SIZE))?;
    let cutoff = table.required_child("cutoff")?;
    let basis = cutoff.check(family(cutoff.read()?, size))?;
    let envelope = table.child("envelope").map(|node| node.choose(&envelopes).copied());
    Ok(envelope.transpose()?.into_iter().fold(basis, RadialBasis::envelope))
}

pub struct ModelPlan {
    node: Node,
    origin: Origin,
    dtype: Option<DType>,
    seed: u64,
    offsets: Option<(Node, BTreeMap<usize, f64>)>,
    frozen: Vec<(Node, String)>,
}

enum Origin {
    File(PathBuf),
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

impl ModelPlan {
    pub fn read(table: &Table, dtype: Option<DType>, seed: u64, folder: &Path) -> Result<Self> {
        let design = ["kind", "cutoff", "features", "layers", "basis", "basis_size", "envelope"];
        table.only(&[&design[..], &["file", "offsets", "freeze"]].concat())?;
        let origin = match table.get::<String>("file")? {
            Some(file) => {
                table.exclude(&design, "with `potential.file`")?;
                Origin::File(folder.join(file))
            }
            None => Origin::New(table.of_kind(KINDS)?),
        };
        let offsets =
            table.child("offsets").map(|node| offsets(node).map(|all| (node.clone(), all)));
        let frozen = table.items("freeze").iter().map(|node| Ok((node.clone(), node.read()?)));
        let (offsets, frozen) = (offsets.transpose()?, frozen.collect::<Result<_>>()?);
        Ok(Self { node: table.node.clone(), origin, dtype, seed, offsets, frozen })
    }

    pub fn load(&self) -> Result<Start<'_>> {
        Ok(match &self.origin {
            Origin::File(path) => Start::Trained(self.node.check(Potential::load(path))?),
            Origin::New(architecture) => Start::New(architecture.as_ref()),
        })
    }

    pub fn build<'a>(
        &self,
        start: Start,
        training: impl Iterator<Item = &'a Structure>,
    ) -> Result<Potential> {
        let mut potential = match start {
            Start::Trained(potential) => potential,
            Start::New(architecture) => {
                let (dtype, rng) = (self.dtype.unwrap_or(DType::F32), &mut Rng::new(self.seed));
                self.node.check(Potential::new(architecture, training, dtype, rng))?
            }
        };
        if let Some(dtype) = self.dtype.filter(|&dtype| dtype != potential.dtype()) {
            self.node.check(potential.set_dtype(dtype))?;
        }
        if let Some((node, offsets)) = &self.offsets {
            // Fitted offsets make sense only together, so none can stay beside given ones.
            for number in potential.elements() {
                let symbol = elements::symbol(number as f64);
                let lacking =
                    || node.error(format_args!("`{}` has no energy for {symbol}", node.key));
                node.check(
                    potential.set_offset(number, *offsets.get(&number).ok_or_else(lacking)?),
                )?;
            }
        }
        self.frozen.iter().try_for_each(|(node, path)| node.check(potential.freeze(path)))?;
        Ok(potential)
    }
}

fn offsets(node: &Node) -> Result<BTreeMap<usize, f64>> {
    let Value::Table(entries) = &node.value else {
        return Err(node.expected("a table such as { H = -13.6, O = -2041.8 }"));
    };
    let offset = |(symbol, energy): &(String, Node)| match elements::atomic_number(symbol) {
        Some(number) => Ok((number, energy.read()?)),
        None => Err(energy.error(format_args!("`{}` does not name an element", energy.key))),
    };
    entries.iter().map(offset).collect()
}
