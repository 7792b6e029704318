//! The keys of `[data]` that say which labels to read, and how each counts.

use tritonia_core::Result;
use tritonia_learn::loss::{Loss, Mse};
use tritonia_physics::atoms::{Labels, Objective, Quantity};

use crate::settings::{Content, Entry, Section, Size, WeightedLoss};

/// What one quantity is called in the files, and how it counts.
#[derive(Default)]
struct Term {
    /// None stand for the usual ones.
    names: Vec<String>,
    /// A weight and a loss, if the job gives either.
    counting: Option<(f64, Box<dyn Loss>)>,
}

impl Term {
    /// Reads `true`, `false`, a name, a list of names, or a table.
    fn read(table: &Section, name: &'static str, is_default: bool) -> Result<Option<Self>> {
        let Some(entry) = table.child(name) else { return Ok(is_default.then(Self::default)) };
        match entry.value {
            Content::Flag(is_on) => Ok(is_on.then(Self::default)),
            Content::List(_) => Ok(Some(Self { names: names(entry)?, counting: None })),
            _ => entry.table_or("key", |table| {
                let (own, weight) = (table.child("loss"), table.get("weight")?);
                let WeightedLoss { factor, loss, .. } = table.get("loss")?.unwrap_or_default();
                let is_given = own.is_some() || weight.is_some();
                let counting =
                    is_given.then(|| (factor * weight.map_or(1.0, |Size(own)| own), loss));
                let names = table.child("key").map(names).transpose()?.unwrap_or_default();
                Ok(Some(Self { names, counting }))
            }),
        }
    }
}

fn names(entry: &Entry) -> Result<Vec<String>> {
    let names: Vec<String> = entry.read()?;
    if names.is_empty() { Err(entry.expected("one name or more")) } else { Ok(names) }
}

pub fn read(table: &Section) -> Result<(Labels, Objective)> {
    let terms = [
        (Quantity::Energy, Term::read(table, "energy", true)?),
        (Quantity::Forces, Term::read(table, "forces", true)?),
        (Quantity::Stress, Term::read(table, "stress", false)?),
        (Quantity::Virial, Term::read(table, "virial", false)?),
    ];
    let mut labels = weights(table)?;
    // For the energy, the forces and the stress: whether it is read, and how it counts.
    let mut all: [(bool, Option<_>); 3] = Default::default();
    for (quantity, term) in terms {
        let Some(Term { names, counting }) = term else { continue };
        labels = labels.also(quantity, &names);
        let (is_read, earlier) = &mut all[quantity.place()];
        if earlier.is_some() && counting.is_some() {
            let circumstance = "with a weight or a loss of its own, beside those of `data.stress`";
            table.exclude(&["virial"], circumstance)?;
        }
        (*is_read, *earlier) = (true, counting.or(earlier.take()));
    }
    let (mut objective, mut trains) = (Objective::new(), false);
    let setters = [Objective::energy, Objective::forces, Objective::stress];
    for ((_, counting), set) in all.into_iter().zip(setters).filter(|((is_read, _), _)| *is_read) {
        let (weight, loss) = counting.unwrap_or_else(|| (1.0, Box::new(Mse)));
        (objective, trains) = (set(objective, weight, loss), trains || weight != 0.0);
    }
    if !trains {
        return Err(table
            .entry
            .error("there is nothing to train on: every label is off, or of weight 0"));
    }
    Ok((labels, objective))
}

fn weights(table: &Section) -> Result<Labels> {
    let Some(entry) = table.child("weights") else { return Ok(Labels::new()) };
    match &entry.value {
        Content::Flag(true) => Ok(Labels::new()),
        Content::Flag(false) => Ok(Labels::new().unweighted()),
        Content::Text(key) => Ok(Labels::new().weights(key)),
        _ => Err(entry.expected("true, false or the name of a key")),
    }
}
