//! Which of a job's frames are held out.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use tritonia_core::Result;
use tritonia_learn::data::{Subset, split_by_group};
use tritonia_physics::atoms::{Structure, Structures};

/// The share that an automatic job holds out, if that is a whole group.
const USUAL_SHARE: f64 = 0.05;

/// By sample, a name that is equal for those that stay on one side of a split.
pub struct Groups(pub BTreeMap<usize, String>);

/// Is equal for the same atoms in the same places, in any order, as far as files are written.
fn fingerprint(one: &Structure) -> u64 {
    let rounded = |vector: &[f64; 3]| vector.map(|part| (part * 1e5).round() as i64);
    let mut atoms = Vec::from_iter(one.numbers().iter().zip(one.positions().iter().map(rounded)));
    atoms.sort_unstable();
    let (mut hasher, cell) = (DefaultHasher::new(), one.cell());
    (atoms, cell.vectors().each_ref().map(rounded), cell.periodic()).hash(&mut hasher);
    hasher.finish()
}

impl Groups {
    /// Each sample on its own, unless it `joins_repeats`. Those that are left out change no other's.
    pub fn of_frames(all: &[Structure], samples: &[usize], joins_repeats: bool) -> Self {
        let mut firsts = BTreeMap::new();
        let group = |(&sample, number): (&usize, usize)| match joins_repeats {
            true => (sample, firsts.entry(fingerprint(&all[sample])).or_insert(number).to_string()),
            false => (sample, number.to_string()),
        };
        Self(samples.iter().zip(1..).map(group).collect())
    }

    /// Takes a share of the `training` samples away from them.
    pub fn hold_out(
        &self,
        all: &Arc<Structures>,
        training: &mut Vec<usize>,
        (share, seed): (f64, u64),
    ) -> Result<Vec<usize>> {
        let pool = Subset::new(all, training.iter().copied())?;
        let groups = training.iter().map(|sample| &self.0[sample]);
        let parts: [_; 2] = split_by_group(&pool, groups, share, seed)?.into();
        let [rest, held] =
            parts.map(|part| part.samples().iter().map(|&at| training[at]).collect());
        *training = rest;
        Ok(held)
    }

    /// The same for the usual share, if there are groups enough. A group stays in training if no
    /// other there has one of its elements, or if its `config_type` is too rare to spare a frame.
    pub fn hold_out_usual(
        &self,
        (all, types): (&Arc<Structures>, &[Option<String>]),
        training: &mut Vec<usize>,
        seed: u64,
    ) -> Result<Option<Vec<usize>>> {
        let groups = BTreeSet::from_iter(training.iter().map(|sample| &self.0[sample]));
        if (groups.len() as f64 * USUAL_SHARE) < 1.0 {
            return Ok(None);
        }
        let mut sizes = BTreeMap::new();
        training.iter().for_each(|&sample| *sizes.entry(&types[sample]).or_insert(0.0) += 1.0);
        let is_rare = |sample: &usize| sizes[&types[*sample]] * USUAL_SHARE < 1.0;
        // Where most types are rare, they are only names of frames.
        let has_types = 2 * training.iter().copied().filter(is_rare).count() < training.len();
        let held = self.hold_out(all, training, (USUAL_SHARE, seed))?;
        let numbers = |&sample: &usize| all.structures()[sample].numbers();
        let known = BTreeSet::from_iter(training.iter().flat_map(numbers));
        let is_needed = |sample: &&usize| {
            (has_types && is_rare(sample)) || numbers(sample).iter().any(|own| !known.contains(own))
        };
        let needed =
            BTreeSet::from_iter(held.iter().filter(is_needed).map(|sample| &self.0[sample]));
        let (back, held): (Vec<_>, Vec<_>) =
            held.iter().partition(|own| needed.contains(&self.0[own]));
        training.extend(back);
        Ok((!held.is_empty()).then_some(held))
    }
}
