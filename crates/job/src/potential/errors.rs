//! A trained potential's errors, for each part of the data and each `config_type`.

use std::collections::BTreeMap;
use std::fmt::Write;

use tritonia_core::{Error, Result};
use tritonia_physics::atoms::{Potential, Structure};

pub const QUANTITIES: [&str; 3] = ["energy_per_atom", "force", "stress"];
/// A printed table has at most so many types. The file has all.
const MOST_PRINTED: usize = 24;
/// About so many values of each quantity are kept for a picture, and atoms for a correlation.
const MOST_KEPT: usize = 30_000;

#[derive(Clone, Default)]
struct Totals {
    frames: usize,
    /// For each quantity, the number of errors, and the sums of their sizes and their squares.
    sums: [[f64; 3]; 3],
}

/// The errors on one part of the data.
pub struct Errors {
    pub name: &'static str,
    all: Totals,
    by_type: BTreeMap<String, Totals>,
    /// For each quantity, labels with their predictions. Energies are less their offsets.
    pub pairs: [Vec<(f64, f64)>; 3],
    /// Atoms' uncertainties, with the errors of their forces.
    uncertainties: Vec<[f64; 2]>,
}

impl Errors {
    /// For structures, each with its type.
    pub fn measure(
        name: &'static str,
        potential: &Potential,
        frames: &[(&Structure, Option<&str>)],
    ) -> Result<Self> {
        let (all, by_type, pairs, uncertainties) = Default::default();
        let mut errors = Self { name, all, by_type, pairs, uncertainties };
        let structures = Vec::from_iter(frames.iter().map(|(one, _)| *one));
        let stride = structures.iter().map(|one| one.len()).sum::<usize>().div_ceil(MOST_KEPT);
        potential.evaluate_each(&structures, |index, found| {
            let (one, kind) = frames[index];
            let (energy, forces, stress) = one.labels();
            let offset: f64 = one.numbers().iter().map(|number| potential.offsets()[number]).sum();
            let energies = [energy, found.energy()].map(|own| [(own - offset) / one.len() as f64]);
            let stresses = [stress, found.stress().unwrap_or_default()];
            let values = [
                [&energies[0][..], &energies[1]],
                [forces.as_flattened(), found.forces().as_flattened()],
                [stresses[0].as_flattened(), stresses[1].as_flattened()],
            ];
            let pairs = values.map(|[wanted, found]| {
                let pairs = wanted.iter().copied().zip(found.iter().copied());
                Vec::from_iter(pairs.filter(|(wanted, _)| !wanted.is_nan()))
            });
            errors.all.add(&pairs);
            if let Some(kind) = kind {
                errors.by_type.entry(kind.into()).or_default().add(&pairs);
            }
            if index.is_multiple_of(stride) {
                errors.pairs.iter_mut().zip(pairs).for_each(|(kept, own)| kept.extend(own));
                let atoms = found
                    .uncertainties()
                    .into_iter()
                    .flatten()
                    .zip(forces.iter().zip(found.forces()));
                let sized =
                    atoms.map(|(&own, (a, b))| [own, (0..3).map(|k| (a[k] - b[k]).powi(2)).sum()]);
                errors.uncertainties.extend(sized.filter(|[a, b]: &[f64; 2]| (a + b).is_finite()));
            }
            Ok(())
        })?;
        Ok(errors)
    }

    /// Spearman's, between the atoms' uncertainties and the errors of their forces.
    pub fn rank_correlation(&self) -> Option<f64> {
        let atoms = &self.uncertainties;
        let [a, b] = [0, 1].map(|side| {
            let mut sorted = Vec::from_iter(atoms.iter().map(|own| own[side]));
            sorted.sort_by(f64::total_cmp);
            // Ties share their ranks, which are doubled and centred here.
            let rank =
                |x: f64| sorted.partition_point(|&y| y < x) + sorted.partition_point(|&y| y <= x);
            Vec::from_iter(atoms.iter().map(|own| rank(own[side]) as f64 - atoms.len() as f64))
        });
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        Some(dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()).filter(|own| own.is_finite())
    }

    /// The mean absolute errors by type, as lines of text, if the frames have types.
    pub fn table(&self) -> Option<String> {
        let names = Vec::from_iter(self.by_type.keys().map(|name| name.escape_debug().to_string()));
        let width = names.iter().map(|name| name.chars().count()).max()?.clamp(11, 40);
        let mut text =
            format!("mean absolute errors in {}:\n  {:width$}  frames", self.name, "config_type");
        let shown = Vec::from_iter((0..3).filter(|&quantity| self.all.means(quantity).is_some()));
        shown.iter().try_for_each(|&own| write!(text, "  {:>9}", QUANTITIES[own])).ok()?;
        for (name, totals) in names.iter().zip(self.by_type.values()).take(MOST_PRINTED) {
            write!(text, "\n  {name:width$.width$}  {:6}", totals.frames).ok()?;
            for &quantity in &shown {
                let mean =
                    totals.means(quantity).map_or("-".into(), |[mean, _]| format!("{mean:.2e}"));
                write!(text, "  {mean:>0$}", QUANTITIES[quantity].len().max(9)).ok()?;
            }
        }
        if let more @ 1.. = names.len().saturating_sub(MOST_PRINTED) {
            write!(text, "\n  and {more} more").ok()?;
        }
        Some(text)
    }
}

impl Totals {
    fn add(&mut self, pairs: &[Vec<(f64, f64)>; 3]) {
        self.frames += 1;
        for ([count, sizes, squares], pairs) in self.sums.iter_mut().zip(pairs) {
            for error in pairs.iter().map(|(wanted, found)| (found - wanted).abs()) {
                (*count, *sizes, *squares) =
                    (*count + 1.0, *sizes + error, *squares + error * error);
            }
        }
    }

    /// The mean absolute and the root mean square error.
    fn means(&self, quantity: usize) -> Option<[f64; 2]> {
        let [count, sizes, squares] = self.sums[quantity];
        (count > 0.0).then(|| [sizes / count, (squares / count).sqrt()])
    }
}

/// A row for each part as a whole, with no type, and then one for each of its types.
pub fn csv(parts: &[Errors]) -> Result<Vec<u8>> {
    let measures = QUANTITIES.iter().flat_map(|own| [format!("{own}_mae"), format!("{own}_rmse")]);
    let header = ["set", "config_type", "frames"].map(String::from).into_iter().chain(measures);
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(header).map_err(Error::new)?;
    for part in parts {
        let types = part.by_type.iter().map(|(name, totals)| (name.as_str(), totals));
        for (name, totals) in [("", &part.all)].into_iter().chain(types) {
            // A spreadsheet would run such a cell as a formula.
            let guard = if name.starts_with(['=', '+', '-', '@', '\t', '\r']) { "'" } else { "" };
            let cells = |own| {
                totals.means(own).map_or_else(Default::default, |it| it.map(|x| x.to_string()))
            };
            let first = [part.name.into(), format!("{guard}{name}"), totals.frames.to_string()];
            table
                .write_record(first.into_iter().chain((0..3).flat_map(cells)))
                .map_err(Error::new)?;
        }
    }
    table.into_inner().map_err(Error::new)
}
