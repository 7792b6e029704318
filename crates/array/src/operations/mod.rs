//! The operations by topic, each with a table of its names.

mod arithmetic;
mod create;
mod fourier;
mod functions;
mod grids;
mod index;
mod join;
mod logic;
mod products;
mod reduce;
mod sequences;
mod shape;

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use tritonia_core::{Result, Tensor, bail};

use crate::call::Call;

#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// Eagerly it runs as one plan.
    One(fn(&Call) -> Result<Tensor>),
    /// Eagerly it needs no plan, since it shares or reads the elements.
    Direct(fn(&Call) -> Result<Tensor>),
    /// It gives a list of arrays, and compiles what it needs to.
    Several(fn(&Call) -> Result<Vec<Tensor>>),
}

type Table = &'static [(&'static str, Rule)];

const TABLES: &[Table] = &[
    arithmetic::OPERATIONS,
    create::OPERATIONS,
    fourier::OPERATIONS,
    functions::OPERATIONS,
    grids::OPERATIONS,
    index::OPERATIONS,
    join::OPERATIONS,
    logic::OPERATIONS,
    products::OPERATIONS,
    reduce::OPERATIONS,
    sequences::OPERATIONS,
    shape::OPERATIONS,
];

pub(crate) fn find(name: &str) -> Result<Rule> {
    // Made outside the cell, so that a forked child never waits for a thread that it lacks.
    static RULES: OnceLock<FxHashMap<&str, Rule>> = OnceLock::new();
    let rules = RULES.get().unwrap_or_else(|| {
        let rules = TABLES.iter().copied().flatten().copied().collect();
        RULES.get_or_init(|| rules)
    });
    let Some(rule) = rules.get(name) else { bail!(Argument: "there is no operation `{name}`") };
    Ok(*rule)
}
