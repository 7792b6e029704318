//! The table `[data]` of a potential.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tritonia_core::{Error, Result};
use tritonia_io::formats::xyz::MemoryUse;
use tritonia_learn::data::Subset;
use tritonia_physics::atoms::{Census, Labels, Potential, Structure, Structures, check_stresses};

use crate::data::Datasets;
use crate::settings::{Content, Entry, HeldOut, Section};
use crate::sources::FrameOrigin;

use super::split::Groups;

pub struct FramesSettings {
    training: Files,
    held_out: [Option<HeldOut<Files>>; 2],
    /// Whether the job says nothing of validation.
    leaves_validation: bool,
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
    /// The `config_type` of each.
    types: Vec<Option<String>>,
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

/// How the frames are read and split.
#[derive(Clone, Copy)]
pub struct Rules {
    /// If it is known before the frames are.
    pub cutoff: Option<f64>,
    pub holds_out_usual_share: bool,
    pub joins_repeats: bool,
}

/// Structures, each with its type.
type Part<'a> = Vec<(&'a Structure, Option<&'a str>)>;

/// A job's files as they are read.
#[derive(Default)]
struct Reading<'a> {
    structures: Vec<Structure>,
    types: Vec<Option<String>>,
    sources: Vec<Source<'a>>,
    /// For each structure of `data.frames`, its group if the job names a key for that.
    groups: Vec<Option<String>>,
    counts: Vec<String>,
    memory_use: MemoryUse,
}

impl FramesSettings {
    pub fn read(table: &Section, folder: &Path, is_automatic: bool) -> Result<Self> {
        table.only(&["frames", "validation", "test", "groups", "split_seed"])?;
        let held_out = HeldOut::read_both(table, ("files", is_automatic), |entry| {
            let are_files =
                matches!(entry.value, Content::Text(_) | Content::List(_) | Content::Frames(_));
            are_files.then(|| Files::read(entry, folder))
        })?;
        Ok(Self {
            training: Files::read(table.required_child("frames")?, folder)?,
            held_out,
            leaves_validation: table.child("validation").is_none(),
            groups: table.get("groups")?,
            split_seed: table.get_or("split_seed", 0)?,
        })
    }

    pub fn load(&self, labels: &Labels, rules: Rules) -> Result<Frames<'_>> {
        let cutoff = rules.cutoff;
        let mut reading = Reading::default();
        let group_key = self.groups.as_ref().map(|(_, key)| key.as_str());
        let own = reading.add(&self.training, labels, cutoff, group_key, Census::check_all)?;
        let mut held_out = [None, None];
        for (samples, part) in held_out.iter_mut().zip(&self.held_out) {
            if let Some(HeldOut::Files(files)) = part {
                *samples = Some(reading.add(files, labels, cutoff, None, Census::check_any)?);
            }
        }
        let Reading { structures, types, sources, groups, counts, .. } = reading;
        let (isolated, training): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|&sample| structures[sample].is_isolated());
        if training.is_empty() {
            return Err(self.training.entry.error("all the frames are isolated atoms"));
        }
        let groups = self.groups_of(&structures, &training, groups, rules.joins_repeats)?;
        let whole = Arc::new(Structures::unchecked(structures, cutoff.unwrap_or_default()));
        let mut all = Frames { whole, types, sources, training, isolated, held_out, counts };
        let (seed, mut share_left) = (self.split_seed, 1.0);
        for (number, part) in self.held_out.iter().enumerate() {
            if let Some(HeldOut::Share(share, entry)) = part {
                let held =
                    groups.hold_out(&all.whole, &mut all.training, (share / share_left, seed));
                (all.held_out[number], share_left) = (Some(entry.check(held)?), share_left - share);
            }
        }
        if self.leaves_validation && rules.holds_out_usual_share {
            all.held_out[1] =
                groups.hold_out_usual((&all.whole, &all.types), &mut all.training, seed)?;
            all.counts.push(match &all.held_out[1] {
                Some(held) => format!("data.validation: takes {} of data.frames", held.len()),
                None => "data.validation: there are too few frames to hold any out".into(),
            });
        }
        Ok(all)
    }

    fn groups_of(
        &self,
        structures: &[Structure],
        samples: &[usize],
        mut named: Vec<Option<String>>,
        joins_repeats: bool,
    ) -> Result<Groups> {
        let Some((entry, key)) = &self.groups else {
            return Ok(Groups::of_frames(structures, samples, joins_repeats));
        };
        let group = |&sample: &usize| {
            let (own, frame) = (&entry.key, sample + 1);
            let missing = || entry.error(format_args!("`{own}`: frame {frame} has no key `{key}`"));
            named[sample].take().map(|name| (sample, name)).ok_or_else(missing)
        };
        samples.iter().map(group).collect::<Result<_>>().map(Groups)
    }
}

impl<'a> Reading<'a> {
    /// Adds the structures of these files, and gives the places of those that count.
    fn add<'l>(
        &mut self,
        files: &'a Files,
        labels: &'l Labels,
        cutoff: Option<f64>,
        group_key: Option<&str>,
        check: fn(&Census<'l>) -> Result<()>,
    ) -> Result<Vec<usize>> {
        let (entry, first, mut census) = (&files.entry, self.structures.len(), Census::new(labels));
        for origin in &files.origins {
            let start = self.structures.len();
            entry.check(origin.each_frame(&mut self.memory_use, |frame, memory_use| {
                let structure = census.read(&frame)?;
                if let Some(cutoff) = cutoff.filter(|_| structure.counts()) {
                    Structures::check_geometry(&structure, cutoff)?;
                }
                if let Some(key) = group_key {
                    memory_use
                        .add(2 * size_of::<String>() + frame.text(key).map_or(0, str::len))?;
                    self.groups.push(frame.text(key).map(str::to_owned));
                }
                let kind = frame.text("config_type");
                memory_use
                    .add(structure.bytes() + 2 * size_of::<String>() + kind.map_or(0, str::len))?;
                self.types.push(kind.map(str::to_owned));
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
    /// With the isolated atoms.
    pub fn training(&self) -> impl Iterator<Item = &Structure> {
        self.training.iter().chain(&self.isolated).map(|&sample| &self.whole.structures()[sample])
    }

    /// Training, validation and test, by name.
    pub fn parts(&self) -> [(&'static str, Part<'_>); 3] {
        let [test, validation] =
            self.held_out.each_ref().map(|own| own.as_deref().unwrap_or_default());
        let one =
            |&sample: &usize| (&self.whole.structures()[sample], self.types[sample].as_deref());
        [("training", &self.training[..]), ("validation", validation), ("test", test)]
            .map(|(name, samples)| (name, samples.iter().map(one).collect()))
    }

    /// Puts a structure's file and frame before what `check` refuses.
    fn check_each(&self, check: impl Fn(&Structure) -> Result<()>) -> Result<()> {
        for (entry, origin, part) in &self.sources {
            let structures = self.whole.structures()[part.clone()].iter().zip(1..);
            for (one, frame) in structures.filter(|(one, _)| one.counts()) {
                let place = |error: Error| error.within(format_args!("frame {frame}"));
                entry.check(origin.check(check(one).map_err(place)))?;
            }
        }
        Ok(())
    }

    /// For frames that were read before the cut-off was known.
    pub fn set_cutoff(&mut self, cutoff: f64) -> Result<()> {
        self.check_each(|one| Structures::check_geometry(one, cutoff))?;
        Arc::make_mut(&mut self.whole).set_cutoff(cutoff);
        Ok(())
    }

    /// The data sets, if the potential knows all their elements.
    pub fn for_potential(&mut self, potential: &Potential) -> Result<Datasets> {
        self.check_each(|one| potential.check_elements(one.numbers()))?;
        let structures = self.whole.structures();
        // An isolated atom is trained on only where its energy is not exact already.
        let is_learnt =
            |&sample: &usize| !potential.isolated().contains(&structures[sample].numbers()[0]);
        self.training.extend(std::mem::take(&mut self.isolated).into_iter().filter(is_learnt));
        let part =
            |samples| Subset::new(Arc::clone(&self.whole), samples).map(|part| Arc::new(part) as _);
        let [test, validation] = self.held_out.clone().map(|samples| samples.map(part).transpose());
        Ok(Datasets {
            training: part(self.training.clone())?,
            validation: validation?,
            test: test?,
        })
    }
}
