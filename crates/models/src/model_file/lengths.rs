//! Stored lengths: numbers, or entries in a table of formulas over the free lengths.
//!
//! A table keeps the JSON flat however deep the model, and holds a shared part once.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tritonia_core::dim::expr::{Expr, Factor};
use tritonia_core::{Dim, Result, bail, ensure};

use crate::limits::check_shape;
use crate::program::formula::{Step, unfold};

/// Limits on a formula, which the engine expands and walks by recursion.
const DEEPEST: usize = 100;
const MOST_FACTORS: usize = 1 << 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a length: a number or a formula's position")]
pub(super) enum Length {
    Number(i64),
    Entry { formula: usize },
}

/// Operands are numbers or earlier entries.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Formula {
    Free(String),
    Add(Length, Length),
    Multiply(Length, Length),
    FloorDivide(Length, Length),
    Max(Length, Length),
}

/// Builds the table.
pub(super) struct LengthWriter<'a> {
    free_names: Vec<&'a str>,
    positions: HashMap<Formula, usize>,
    pub table: Vec<Formula>,
}

impl<'a> LengthWriter<'a> {
    pub(super) fn new(free_names: Vec<&'a str>) -> Self {
        Self { free_names, positions: HashMap::new(), table: Vec::new() }
    }

    pub(super) fn length(&mut self, dim: &Dim) -> Result<Length> {
        check_limits(dim)?;
        Ok(unfold(&dim.expr, &mut |step| {
            let entry = match step {
                Step::Number(number) => return Length::Number(number),
                Step::Free(symbol) => Formula::Free(self.free_names[symbol].into()),
                Step::Add(a, b) => Formula::Add(a, b),
                Step::Multiply(a, b) => Formula::Multiply(a, b),
                Step::FloorDivide(a, b) => Formula::FloorDivide(a, b),
                Step::Max(a, b) => Formula::Max(a, b),
            };
            let position = self.positions.entry(entry).or_insert_with_key(|entry| {
                self.table.push(entry.clone());
                self.table.len() - 1
            });
            Length::Entry { formula: *position }
        }))
    }

    pub(super) fn shape(&mut self, dims: &[Dim]) -> Result<Vec<Length>> {
        dims.iter().map(|dim| self.length(dim)).collect()
    }
}

/// The table, evaluated within a trace.
pub(super) struct LengthReader(Vec<Dim>);

impl LengthReader {
    pub(super) fn new(table: &[Formula], free: &HashMap<&str, Dim>) -> Result<Self> {
        let mut reader = Self(Vec::new());
        for (position, entry) in table.iter().enumerate() {
            let dim = reader.evaluate(entry, free);
            reader.0.push(dim.map_err(|error| error.within(format_args!("formula {position}")))?);
        }
        Ok(reader)
    }

    fn evaluate(&self, entry: &Formula, free: &HashMap<&str, Dim>) -> Result<Dim> {
        let dim = match *entry {
            Formula::Free(ref name) => match free.get(name.as_str()) {
                Some(dim) => dim.clone(),
                None => bail!("no input has a free axis `{name}`"),
            },
            Formula::Add(a, b) => self.dim(a)? + self.dim(b)?,
            Formula::Multiply(a, b) => {
                let [a, b] = [self.dim(a)?, self.dim(b)?];
                check_shape([&a, &b])?;
                a * b
            }
            Formula::FloorDivide(a, b) => self.dim(a)? / self.dim(b)?,
            Formula::Max(a, b) => self.dim(a)?.max(self.dim(b)?),
        };
        check_limits(&dim)?;
        Ok(dim)
    }

    pub(super) fn dim(&self, length: Length) -> Result<Dim> {
        match length {
            Length::Number(number) => Ok(number.into()),
            Length::Entry { formula } => match self.0.get(formula) {
                Some(dim) => Ok(dim.clone()),
                None => bail!("formula {formula} is not defined before its use"),
            },
        }
    }

    pub(super) fn shape<S: FromIterator<Dim>>(&self, lengths: &[Length]) -> Result<S> {
        let dims = lengths.iter().map(|&length| self.dim(length)).collect::<Result<Vec<_>>>()?;
        check_shape(&dims).map(|()| dims.into_iter().collect())
    }
}

/// Writing checks this too, so that whatever is saved can be loaded.
fn check_limits(dim: &Dim) -> Result<()> {
    let (depth, factors) = extent(&dim.expr);
    ensure!(
        depth <= DEEPEST && factors <= MOST_FACTORS,
        "the formula of a length nests more than {DEEPEST} deep or has more than {MOST_FACTORS} \
         factors: trace the model with fewer free axes"
    );
    Ok(())
}

/// How deeply a formula nests, and how many factors it has.
fn extent(formula: &Expr) -> (usize, usize) {
    let Expr::Sum(terms) = formula else { return (0, 1) };
    let factors = terms.iter().flat_map(|term| &term.factors).map(|factor| match factor {
        Factor::Symbol(_) => (0, 1),
        Factor::Quotient(a, b) | Factor::Max(a, b) => {
            let (a, b) = (extent(a), extent(b));
            (a.0.max(b.0) + 1, a.1 + b.1)
        }
    });
    factors.fold((0, 0), |total, factor| (total.0.max(factor.0), total.1 + factor.1))
}
