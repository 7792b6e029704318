//! The table `[data]` of a potential.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tritonia_core::{Error, Result};
use tritonia_io::formats::xyz::MemoryUse;
use tritonia_learn::data::{Subset, split_by_group};
use tritonia_physics::atoms::{
    Census, Labels, Objective, Potential, Structure, Structures, check_stresses,
};

use crate::data::Datasets;
use crate::settings::{Content, Entry, HeldOut, Section};
use crate::sources::FrameOrigin;

use super::labels;

pub struct FramesSettings {
    training: Files,
    held_out: [Option<HeldOut<Files>>; 2],
    labels: Labels,
    /// The key whose value is equal for frames that must stay on one side of a split.
    groups: Option<(Entry, String)>,
    split_seed: u64,
}

struct Files {
    entry: Entry,
    origins: Vec<FrameOrigin>,
}

impl Files {
    fn read(entry: &Entry, folder: &Path) -> Result<Self> {
        let origin = |item: &Entry| match &item.value {
            Content::Frames(frames) if frames.is_empty() => Err(item.expected("one frame or more")),
            Content::Frames(frames) => Ok(FrameOrigin::Memory(Arc::clone(frames))),
            _ => Ok(FrameOrigin::Path(folder.join(item.read::<String>()?))),
        };
        let origins = entry.items().iter().map(origin).collect::<Result<Vec<_>>>()?;
        entry.must_be(!origins.is_empty(), "one file or more")?;
        Ok(Self { entry: entry.clone(), origins })
    }
}

/// The structures of all of a job's files, and which of them serve which purpose.
pub struct Frames<'a> {
    whole: Arc<Structures>,
    sources: Vec<Source<'a>>,
    training: Vec<usize>,
    /// The isolated atoms among `data.frames`, which are never held out.
    isolated: Vec<usize>,
    held_out: [Option<Vec<usize>>; 2],
    /// For each key that names files, a line on what they hold.
    pub counts: Vec<String>,
}

/// A file, and its part of the structures.
type Source<'a> = (&'a Entry, &'a FrameOrigin, Range<usize>);

/// By sample.
type Groups = BTreeMap<usize, String>;

/// A job's files as they are read.
#[derive(Default)]
struct Reading<'a> {
    structures: Vec<Structure>,
    sources: Vec<Source<'a>>,
    /// For each structure of `data.frames`, its group if the job names a key for that.
    groups: Vec<Option<String>>,
    counts: Vec<String>,
    memory_use: MemoryUse,
}

impl FramesSettings {
    pub fn read(table: &Section, folder: &Path) -> Result<(Self, Objective)> {
        let (labels, objective) = labels::read(table)?;
        table.only(&["frames", "validation", "test", "groups", "split_seed"])?;
        let held_out = HeldOut::read_both(table, "files", |entry| {
            let are_files =
                matches!(entry.value, Content::Text(_) | Content::List(_) | Content::Frames(_));
            are_files.then(|| Files::read(entry, folder))
        })?;
        let settings = Self {
            training: Files::read(table.required_child("frames")?, folder)?,
            held_out,
            labels,
            groups: table.get("groups")?,
            split_seed: table.get_or("split_seed", 0)?,
        };
        Ok((settings, objective))
    }

    /// With `alike`, no frame has a weight or is an isolated atom.
    pub fn load(&self, cutoff: f64, alike: bool) -> Result<Frames<'_>> {
        let labels = if alike { self.labels.clone().alike() } else { self.labels.clone() };
        let mut reading = Reading::default();
        let group_key = self.groups.as_ref().map(|(_, key)| key.as_str());
        let own = reading.add(&self.training, &labels, cutoff, group_key, Census::check_all)?;
        let mut held_out = [None, None];
        for (samples, part) in held_out.iter_mut().zip(&self.held_out) {
            if let Some(HeldOut::Files(files)) = part {
                *samples = Some(reading.add(files, &labels, cutoff, None, Census::check_any)?);
            }
        }
        let Reading { structures, sources, groups, counts, .. } = reading;
        let (isolated, training): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|&sample| structures[sample].is_isolated());
        if training.is_empty() {
            return Err(self.training.entry.error("all the frames are isolated atoms"));
        }
        let whole = Arc::new(Structures::unchecked(structures, cutoff));
        let mut all = Frames { whole, sources, training, isolated, held_out, counts };
        let (groups, mut share_left) = (self.groups_of(&all.training, groups)?, 1.0);
        for (number, part) in self.held_out.iter().enumerate() {
            if let Some(HeldOut::Share(share, entry)) = part {
                let held = all.hold_out(&groups, share / share_left, self.split_seed);
                (all.held_out[number], share_left) = (Some(entry.check(held)?), share_left - share);
            }
        }
        Ok(all)
    }

    /// The group of each of these samples. Those that are left out change no other's.
    fn groups_of(&self, samples: &[usize], mut named: Vec<Option<String>>) -> Result<Groups> {
        let group = |(&sample, number): (&usize, usize)| {
            let Some((entry, key)) = &self.groups else { return Ok((sample, number.to_string())) };
            let (own, frame) = (&entry.key, sample + 1);
            let missing = || entry.error(format_args!("`{own}`: frame {frame} has no key `{key}`"));
            named[sample].take().map(|name| (sample, name)).ok_or_else(missing)
        };
        samples.iter().zip(1..).map(group).collect()
    }
}

impl<'a> Reading<'a> {
    /// Adds the structures of these files, and gives the places of those that count.
    fn add<'l>(
        &mut self,
        files: &'a Files,
        labels: &'l Labels,
        cutoff: f64,
        group_key: Option<&str>,
        check: fn(&Census<'l>) -> Result<()>,
    ) -> Result<Vec<usize>> {
        let (entry, first, mut census) = (&files.entry, self.structures.len(), Census::new(labels));
        for origin in &files.origins {
            let start = self.structures.len();
            entry.check(origin.each_frame(&mut self.memory_use, |frame, memory_use| {
                let structure = census.read(&frame)?;
                if structure.counts() {
                    Structures::check_geometry(&structure, cutoff)?;
                }
                if let Some(key) = group_key {
                    memory_use
                        .add(2 * size_of::<String>() + frame.text(key).map_or(0, str::len))?;
                    self.groups.push(frame.text(key).map(str::to_owned));
                }
                memory_use.add(structure.bytes())?;
                self.structures.push(structure);
                Ok(())
            }))?;
            entry.check(origin.check(check_stresses(&self.structures[start..])))?;
            self.sources.push((entry, origin, start..self.structures.len()));
        }
        entry.check(check(&census))?;
        self.counts.push(format!("{}: {census}", entry.key));
        let counts = |&sample: &usize| self.structures[sample].counts();
        let samples = Vec::from_iter((first..self.structures.len()).filter(counts));
        if samples.is_empty() {
            return Err(entry.error("every frame has the weight 0"));
        }
        Ok(samples)
    }
}

impl Frames<'_> {
    /// Takes a share of the training structures away from them.
    fn hold_out(&mut self, groups: &Groups, share: f64, seed: u64) -> Result<Vec<usize>> {
        let pool = Subset::new(&self.whole, self.training.iter().copied())?;
        let groups = self.training.iter().map(|sample| &groups[sample]);
        let parts: [_; 2] = split_by_group(&pool, groups, share, seed)?.into();
        let [rest, held] =
            parts.map(|part| part.samples().iter().map(|&at| self.training[at]).collect());
        self.training = rest;
        Ok(held)
    }

    /// With the isolated atoms.
    pub fn training(&self) -> impl Iterator<Item = &Structure> {
        self.training.iter().chain(&self.isolated).map(|&sample| &self.whole.structures()[sample])
    }

    /// The data sets, if the potential knows all their elements.
    pub fn for_potential(mut self, potential: &Potential) -> Result<Datasets> {
        let structures = self.whole.structures();
        for (entry, origin, part) in self.sources {
            for (one, frame) in structures[part].iter().zip(1..).filter(|(one, _)| one.counts()) {
                let place = |error: Error| error.within(format_args!("frame {frame}"));
                entry
                    .check(origin.check(potential.check_elements(one.numbers()).map_err(place)))?;
            }
        }
        // An isolated atom is trained on only where its energy is not exact already.
        let is_learnt =
            |&sample: &usize| !potential.isolated().contains(&structures[sample].numbers()[0]);
        self.training.extend(self.isolated.into_iter().filter(is_learnt));
        let part =
            |samples| Subset::new(Arc::clone(&self.whole), samples).map(|part| Arc::new(part) as _);
        let [test, validation] = self.held_out.map(|samples| samples.map(part).transpose());
        Ok(Datasets { training: part(self.training)?, validation: validation?, test: test? })
    }
}
