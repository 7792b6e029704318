//! The operations by topic, each with a table of its names.

mod arithmetic;
mod create;
mod fourier;
mod functions;
mod grids;
mod index;
mod join;
mod linalg;
mod logic;
mod products;
mod reduce;
mod sequences;
mod shape;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use tritonia_core::{Result, bail};

use crate::rule::{Rule, Table};

const TABLES: &[Table] = &[
    arithmetic::OPERATIONS,
    create::OPERATIONS,
    fourier::OPERATIONS,
    functions::OPERATIONS,
    grids::OPERATIONS,
    index::OPERATIONS,
    join::OPERATIONS,
    linalg::OPERATIONS,
    logic::OPERATIONS,
    products::OPERATIONS,
    reduce::OPERATIONS,
    sequences::OPERATIONS,
    shape::OPERATIONS,
];

pub(crate) fn find(name: &str) -> Result<Rule> {
    // Made outside the cell, so that a forked child never waits for a thread that it lacks.
    // Valgrind would take a hash map for a possible leak.
    static RULES: OnceLock<BTreeMap<&str, Rule>> = OnceLock::new();
    let rules = RULES.get().unwrap_or_else(|| {
        let rules = TABLES.iter().copied().flatten().copied().collect();
        RULES.get_or_init(|| rules)
    });
    let Some(rule) = rules.get(name) else { bail!(Argument: "there is no operation `{name}`") };
    Ok(*rule)
}
