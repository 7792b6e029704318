//! The keys of `[data]` that say which labels to read, and how each counts.

use tritonia_core::Result;
use tritonia_learn::loss::{Loss, Mse};
use tritonia_physics::atoms::{Labels, Objective, Quantity, Structure};

use super::recipe::Recipe;
use crate::settings::{Content, Entry, Section, Size, WeightedLoss};

const QUANTITIES: [(Quantity, &str); 4] = [
    (Quantity::Energy, "energy"),
    (Quantity::Forces, "forces"),
    (Quantity::Stress, "stress"),
    (Quantity::Virial, "virial"),
];

/// What a job says of its labels.
pub struct LabelSettings {
    /// With the key of the weights, and the labels that the job names.
    named: Labels,
    /// For the energy, the forces and the stress.
    terms: [Term; 3],
    entry: Entry,
}

#[derive(Default)]
struct Term {
    /// `None` if the job says nothing.
    is_read: Option<bool>,
    weight: Option<f64>,
    loss: Option<Box<dyn Loss>>,
}

impl Term {
    /// Reads `true`, `false`, a name, a list of names, or a table. No names stand for the usual ones.
    fn read(entry: &Entry) -> Result<(Self, Vec<String>)> {
        let plain = |is_read| Self { is_read: Some(is_read), ..Self::default() };
        match entry.value {
            Content::Flag(is_read) => Ok((plain(is_read), Vec::new())),
            Content::List(_) => Ok((plain(true), names(entry)?)),
            _ => entry.table_or("key", |table| {
                let own: Option<WeightedLoss> = table.get("loss")?;
                let (factor, loss) = own.map(|own| (own.factor, own.loss)).unzip();
                let weight = table.get("weight")?.map(|Size(weight)| weight);
                let weight = [factor, weight].into_iter().flatten().reduce(|a, b| a * b);
                let names = table.child("key").map(names).transpose()?.unwrap_or_default();
                Ok((Self { is_read: Some(true), weight, loss }, names))
            }),
        }
    }
}

fn names(entry: &Entry) -> Result<Vec<String>> {
    let names: Vec<String> = entry.read()?;
    if names.is_empty() { Err(entry.expected("one name or more")) } else { Ok(names) }
}

impl LabelSettings {
    pub fn read(table: &Section, is_automatic: bool) -> Result<Self> {
        let (mut named, mut terms) = (weights(table)?, <[Term; 3]>::default());
        for (quantity, key) in QUANTITIES {
            let Some((own, names)) = table.child(key).map(Term::read).transpose()? else {
                continue;
            };
            let term = &mut terms[quantity.place()];
            if own.is_read == Some(true) {
                named = named.also(quantity, &names);
            }
            term.is_read = term.is_read.max(own.is_read);
            if own.weight.is_some() {
                let circumstance =
                    "with a weight or a loss of its own, beside those of `data.stress`";
                table.exclude_if(term.weight.is_some(), &["virial"], circumstance)?;
                (term.weight, term.loss) = (own.weight, own.loss);
            }
        }
        let settings = Self { named, terms, entry: table.entry.clone() };
        settings
            .check([0, 1, 2].map(|place| settings.reads(place, is_automatic)))
            .map(|()| settings)
    }

    fn reads(&self, place: usize, is_automatic: bool) -> bool {
        self.terms[place].is_read.unwrap_or(is_automatic || place < 2)
    }

    fn check(&self, are_there: [bool; 3]) -> Result<()> {
        let counts = |(term, is_there): (&Term, bool)| is_there && term.weight != Some(0.0);
        match self.terms.iter().zip(are_there).any(counts) {
            true => Ok(()),
            false => Err(self
                .entry
                .error("there is nothing to train on: every label is off, or of weight 0")),
        }
    }

    /// An automatic job also takes whichever labels it finds.
    pub fn labels(&self, is_automatic: bool) -> Labels {
        let mut labels = self.named.clone();
        for (place, &(quantity, _)) in QUANTITIES[..3].iter().enumerate() {
            if self.terms[place].is_read.is_none() && self.reads(place, is_automatic) {
                labels = labels.also(quantity, &[]);
                labels = if is_automatic { labels.optional(quantity) } else { labels };
            }
        }
        labels
    }

    /// The job's weights multiply those of a `recipe`, unless it names a loss, whose scale is its own.
    pub fn objective(
        &mut self,
        recipe: Option<&Recipe>,
        training: &[&Structure],
    ) -> Result<Objective> {
        let mut are_there = self.terms.each_ref().map(|term| term.is_read == Some(true));
        for (energy, forces, stress) in training.iter().map(|one| one.labels()) {
            let labels = [&[energy][..], forces.as_flattened(), stress.as_flattened()];
            (0..3).for_each(|at| are_there[at] |= labels[at].iter().any(|value| !value.is_nan()));
        }
        if recipe.is_none() {
            are_there = [0, 1, 2].map(|place| self.reads(place, false));
        }
        self.check(are_there)?;
        let recipe = recipe.filter(|_| self.terms.iter().all(|term| term.loss.is_none()));
        let (mut objective, setters) =
            (Objective::new(), [Objective::energy, Objective::forces, Objective::stress]);
        for place in (0..3).filter(|&place| are_there[place]) {
            let term = &mut self.terms[place];
            let (factor, loss) = match recipe {
                Some(recipe) => recipe.loss(place),
                None => (1.0, term.loss.take().unwrap_or_else(|| Box::new(Mse))),
            };
            objective = setters[place](objective, factor * term.weight.unwrap_or(1.0), loss);
        }
        Ok(objective)
    }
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
