//! The keys of `[potential]` that describe a new network.

use tritonia_core::Result;
use tritonia_physics::atoms::{Ace, Architecture, Envelope, Mace, Painn, RadialBasis, SchNet};

use crate::settings::{Count, Entry, Section};

pub const KEYS: [&str; 10] = [
    "kind",
    "cutoff",
    "features",
    "layers",
    "basis",
    "basis_size",
    "envelope",
    "degree",
    "feature_degree",
    "correlation",
];

/// The neighbours within a chosen cut-off: for a local model, and for one whose layers reach further.
const NEIGHBOURS: [usize; 2] = [40, 28];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Ace,
    Mace,
    Painn,
    SchNet,
}

type Family = fn(f64, usize) -> Result<RadialBasis>;

/// An architecture, apart from any cut-off that is yet to be chosen.
pub struct Design {
    pub cutoff: Option<f64>,
    kind: Kind,
    family: Family,
    envelope: Envelope,
    basis_size: Option<usize>,
    features: Option<usize>,
    layers: Option<usize>,
    degree: Option<usize>,
    feature_degree: Option<usize>,
    correlation: Option<usize>,
}

/// Calls each of these setters for which the design has a value.
macro_rules! with {
    ($design:expr, $architecture:expr, $($key:ident),*) => {{
        let own = $architecture;
        $(let own = if let Some(value) = $design.$key { own.$key(value) } else { own };)*
        Box::new(own)
    }};
}

impl Design {
    pub fn read(table: &Section) -> Result<Self> {
        let kinds = [
            ("ace", Kind::Ace),
            ("mace", Kind::Mace),
            ("painn", Kind::Painn),
            ("schnet", Kind::SchNet),
        ];
        let kind = table.choice("kind", &kinds)?.unwrap_or(Kind::Ace);
        let foreign: &[_] = match kind {
            Kind::Ace => &["layers", "feature_degree", "correlation"],
            Kind::Mace => &["basis", "envelope"],
            Kind::Painn | Kind::SchNet => &["degree", "feature_degree", "correlation"],
        };
        let name = kinds[kind as usize].0;
        table.exclude(foreign, &format!("with `potential.kind` \"{name}\""))?;
        let families: [(_, Family); 2] =
            [("bessel", RadialBasis::bessel), ("gaussian", RadialBasis::gaussian)];
        let envelopes = [
            ("polynomial", Envelope::Polynomial),
            ("cosine", Envelope::Cosine),
            ("quadratic", Envelope::Quadratic),
        ];
        let usual = if kind == Kind::Ace { Envelope::Quadratic } else { Envelope::Polynomial };
        let cutoff =
            |own: &Entry| own.check(RadialBasis::bessel(own.read()?, 1)).map(|it| it.cutoff());
        let count = |key| table.get(key).map(|own| own.map(|Count(count)| count));
        Ok(Self {
            cutoff: table.child("cutoff").map(cutoff).transpose()?,
            kind,
            family: table.choice("basis", &families)?.unwrap_or(RadialBasis::bessel),
            envelope: table.choice("envelope", &envelopes)?.unwrap_or(usual),
            basis_size: count("basis_size")?,
            features: count("features")?,
            layers: count("layers")?,
            degree: table.get("degree")?,
            feature_degree: table.get("feature_degree")?,
            correlation: count("correlation")?,
        })
    }

    pub fn neighbours(&self) -> usize {
        NEIGHBOURS[usize::from(self.kind != Kind::Ace)]
    }

    pub fn architecture(&self, cutoff: f64) -> Result<Box<dyn Architecture>> {
        let size = self.basis_size.unwrap_or(if self.kind == Kind::Ace { 8 } else { 16 });
        let basis = (self.family)(cutoff, size)?.envelope(self.envelope);
        Ok(match self.kind {
            Kind::Ace => with!(self, Ace::new(basis), features, degree),
            Kind::Mace => with!(
                self,
                Mace::new(cutoff),
                basis_size,
                features,
                layers,
                degree,
                feature_degree,
                correlation
            ),
            Kind::Painn => with!(self, Painn::new(basis), features, layers),
            Kind::SchNet => with!(self, SchNet::new(basis), features, layers),
        })
    }
}
