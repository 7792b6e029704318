//! What files call each label, and finding it in a frame under any of those names.

use tritonia_core::{Result, bail, ensure};
use tritonia_io::formats::Frame;

/// What a key or a column holds.
#[derive(Clone, Copy, Debug, PartialEq)]
#[doc(hidden)]
pub enum Quantity {
    /// The total energy.
    Energy,
    /// The force on each atom.
    Forces,
    /// The stress.
    Stress,
    /// `-stress * volume`.
    Virial,
}

impl Quantity {
    /// Its place among the labels of a structure. A virial gives the stress.
    pub fn place(self) -> usize {
        (self as usize).min(Self::Stress as usize)
    }

    /// As ASE, GAP, NEP and MACE write it.
    fn usual_names(self) -> &'static [&'static str] {
        match self {
            Self::Energy => &["energy", "REF_energy"],
            Self::Forces => &["forces", "force", "REF_forces", "REF_force"],
            Self::Stress => &["stress", "REF_stress"],
            Self::Virial => &["virial", "virials", "REF_virial", "REF_virials"],
        }
    }

    /// The quantities that give the same label, itself first.
    fn alike(self) -> &'static [Self] {
        match self {
            Self::Energy => &[Self::Energy],
            Self::Forces => &[Self::Forces],
            Self::Stress => &[Self::Stress, Self::Virial],
            Self::Virial => &[Self::Virial, Self::Stress],
        }
    }

    fn usual(self) -> impl Iterator<Item = (String, Self)> {
        let named = |&one: &Self| one.usual_names().iter().map(move |&name| (name.into(), one));
        self.alike().iter().flat_map(named)
    }

    /// The keys that weigh this label alone, in MACE and NEP, with its own before those of its like.
    pub(super) fn weight_names(self) -> impl Iterator<Item = &'static [&'static str]> {
        self.alike().iter().map(|one| match one {
            Self::Energy => &["config_energy_weight", "energy_weight"][..],
            Self::Forces => &["config_forces_weight", "forces_weight", "force_weight"],
            Self::Stress => &["config_stress_weight", "stress_weight"],
            Self::Virial => &["config_virials_weight", "virials_weight", "virial_weight"],
        })
    }

    /// How far two copies may differ by rounding, as a share of the largest number and beyond that.
    fn rounding(self) -> [f64; 2] {
        match self {
            Self::Energy => [1e-7, 1e-4],
            Self::Forces => [1e-4, 1e-4],
            Self::Stress | Self::Virial => [1e-2, 1e-5],
        }
    }
}

/// The names of one label. There are none if it is not read.
#[derive(Clone, Debug, Default)]
pub(super) struct LabelNames {
    own: Vec<(String, Quantity)>,
    /// Fallbacks, for a frame that has none of the preferred names.
    spare: Vec<(String, Quantity)>,
    /// Whether they are the usual ones, which nobody chose.
    pub are_usual: bool,
}

/// A label of a frame. A stress has 9 numbers.
pub(super) struct FoundLabel<'a> {
    pub name: &'a str,
    /// The names under which the frame has the same values again.
    pub copies: Vec<&'a str>,
    pub quantity: Quantity,
    pub values: Vec<f64>,
}

impl LabelNames {
    /// Adds these names, or the usual ones if there are none.
    pub fn add(&mut self, quantity: Quantity, names: &[String]) {
        if names.is_empty() {
            self.own.extend(quantity.usual());
            self.are_usual = true;
        }
        let is_reference = |name: &str| name.to_ascii_lowercase().starts_with("ref_");
        for name in names {
            self.own.push((name.clone(), quantity));
            if quantity.usual_names().iter().any(|usual| usual.eq_ignore_ascii_case(name)) {
                // Where a frame has `REF_energy`, a plain `energy` is often a model's prediction,
                // so it is only a fallback.
                let is_spare =
                    |(other, _): &(String, _)| is_reference(other) || !is_reference(name);
                self.spare.extend(quantity.usual().filter(is_spare));
            }
        }
    }

    /// The name for messages, if the label is read.
    pub fn first(&self) -> Option<&str> {
        self.own.first().map(|(name, _)| name.as_str())
    }

    /// The label, if the frame has it. Without a `volume`, the values of a stress have no meaning.
    pub fn find<'a>(
        &self,
        frame: &'a Frame,
        volume: Option<f64>,
    ) -> Result<Option<FoundLabel<'a>>> {
        let mut label: Option<FoundLabel> = None;
        for names in [&self.own, &self.spare] {
            for (wanted, quantity) in names {
                for found in self.matches(frame, wanted, *quantity, volume)? {
                    match &mut label {
                        Some(first) if found.quantity.place() == 2 && volume.is_none() => {
                            first.copies.push(found.name);
                        }
                        Some(first) => first.merge(found)?,
                        None => label = Some(found),
                    }
                }
            }
            if label.is_some() {
                break;
            }
        }
        Ok(label)
    }

    /// All that have this name. Letter case counts only where a chosen name is there exactly.
    fn matches<'a>(
        &self,
        frame: &'a Frame,
        wanted: &str,
        quantity: Quantity,
        volume: Option<f64>,
    ) -> Result<Vec<FoundLabel<'a>>> {
        let is_there = || frame.keys().chain(frame.columns()).any(|name| name == wanted);
        let is_exact = !self.are_usual && is_there();
        let fits =
            |name: &str| if is_exact { name == wanted } else { name.eq_ignore_ascii_case(wanted) };
        let found = |name, values| FoundLabel { name, copies: Vec::new(), quantity, values };
        if quantity == Quantity::Forces {
            let forces = |(name, width, values): (_, _, &[f64])| {
                ensure!(width == 3, "column `{name}` needs 3 numbers an atom");
                Ok(found(name, values.to_vec()))
            };
            return frame.numeric_columns().filter(|(name, ..)| fits(name)).map(forces).collect();
        }
        let of_key = |(name, text)| {
            let numbers = Frame::numbers_in(name, text)?;
            let values = match (quantity, &numbers[..]) {
                (Quantity::Energy, [_]) => numbers,
                (Quantity::Energy, _) => {
                    bail!("key `{name}` holds {} numbers, not one", numbers.len())
                }
                (_, &[xx, yy, zz, yz, xz, xy]) => vec![xx, xy, xz, xy, yy, yz, xz, yz, zz],
                _ if numbers.len() == 9 => numbers,
                _ => bail!("key `{name}` needs 6 or 9 numbers, not {}", numbers.len()),
            };
            let factor = volume.filter(|_| quantity == Quantity::Virial).map_or(1.0, |v| -1.0 / v);
            Ok(found(name, values.into_iter().map(|value| value * factor).collect()))
        };
        frame.entries().filter(|(name, text)| fits(name) && has_value(text)).map(of_key).collect()
    }
}

/// ASE writes a key without a value for Python's `None`, and such a key reads as true.
pub(super) fn has_value(text: &str) -> bool {
    !matches!(text.trim(), "" | "T" | "None" | "_JSON null")
}

impl<'a> FoundLabel<'a> {
    /// Takes in another copy of the label, which must agree wherever both have a number.
    fn merge(&mut self, other: Self) -> Result<()> {
        let [share, least] = self.quantity.rounding();
        let size = self.values.iter().fold(0.0, |most, value| value.abs().max(most));
        for (own, theirs) in self.values.iter_mut().zip(other.values) {
            if (*own - theirs).abs() > share * size + least {
                let (first, second) = (self.name, other.name);
                let note = if self.quantity == other.quantity {
                    ""
                } else {
                    " as stresses, where a virial is -stress * volume"
                };
                bail!(
                    "`{first}` and `{second}` disagree, with {own:.7} and {theirs:.7}{note}: name \
                     the one to train on"
                );
            } else if own.is_nan() {
                *own = theirs;
            }
        }
        self.copies.push(other.name);
        Ok(())
    }
}
