//! The table `[data]` of a potential.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cli::job::Datasets;
use crate::data::{Subset, split_by_group};
use crate::formats::{Frame, read_xyz};
use crate::job::loss::loss;
use crate::job::table::{Size, Table};
use crate::job::tree::{Node, Value};
use crate::loss::{Loss, Mse};
use crate::physics::atoms::{Labels, Objective, Potential, Structure, Structures};
use crate::{Result, files};

pub struct FramesPlan {
    training: Files,
    /// The test set comes first, so that it stays the same whatever is done about validation.
    held_out: [Option<HeldOut>; 2],
    labels: Labels,
    /// The key whose value is equal for frames that must stay on one side of a split.
    groups: Option<(Node, String)>,
    split_seed: u64,
}

struct Files {
    node: Node,
    paths: Vec<PathBuf>,
}

enum HeldOut {
    Share(f64, Node),
    Files(Files),
}

/// What one quantity is called in the files, and how it counts.
struct Term {
    key: String,
    weight: f64,
    loss: Box<dyn Loss>,
}

impl Term {
    /// Reads `true`, `false`, a key, or a table.
    fn read(table: &Table, name: &'static str, is_default: bool) -> Result<Option<Self>> {
        let plain = |is_on: bool| {
            is_on.then(|| Self { key: name.into(), weight: 1.0, loss: Box::new(Mse) })
        };
        let Some(node) = table.child(name) else { return Ok(plain(is_default)) };
        if let Value::Flag(is_on) = node.value {
            return Ok(plain(is_on));
        }
        node.table_or("key", |table| {
            let (factor, loss) = table.child("loss").map_or(Ok((1.0, Box::new(Mse) as _)), loss)?;
            let weight = factor * table.get_or("weight", Size(1.0))?.0;
            Ok(Some(Self { key: table.get_or("key", name.into())?, weight, loss }))
        })
    }
}

fn objective(table: &Table) -> Result<(Labels, Objective)> {
    let (energy, forces) = (Term::read(table, "energy", true)?, Term::read(table, "forces", true)?);
    let (stress, virial) =
        (Term::read(table, "stress", false)?, Term::read(table, "virial", false)?);
    if stress.is_some() && virial.is_some() {
        table.exclude(&["virial"], "with `data.stress`")?;
    }
    if [&energy, &forces, &stress, &virial].into_iter().flatten().all(|term| term.weight == 0.0) {
        return Err(table
            .node
            .error("there is nothing to train on: every label is off, or of weight 0"));
    }
    type Setters = (fn(Labels, String) -> Labels, fn(Objective, f64, Box<dyn Loss>) -> Objective);
    let terms: [(_, Setters); 4] = [
        (energy, (Labels::energy, Objective::energy)),
        (forces, (Labels::forces, Objective::forces)),
        (stress, (Labels::stress, Objective::stress)),
        (virial, (Labels::virial, Objective::stress)),
    ];
    let (mut labels, mut objective) = (Labels::new(), Objective::new());
    for (term, (name, count)) in terms {
        if let Some(Term { key, weight, loss }) = term {
            (labels, objective) = (name(labels, key), count(objective, weight, loss));
        }
    }
    Ok((labels, objective))
}

impl Files {
    fn read(node: &Node, folder: &Path) -> Result<Self> {
        let names: Vec<String> = node.read()?;
        if names.is_empty() {
            return Err(node.expected("one file or more"));
        }
        Ok(Self { node: node.clone(), paths: names.iter().map(|name| folder.join(name)).collect() })
    }
}

impl HeldOut {
    fn read(node: &Node, folder: &Path) -> Result<Self> {
        match node.value {
            Value::Float(share) if share > 0.0 && share < 1.0 => {
                Ok(Self::Share(share, node.clone()))
            }
            Value::Text(_) | Value::List(_) => Files::read(node, folder).map(Self::Files),
            _ => Err(node.expected("a share between 0 and 1, or files")),
        }
    }
}

/// The structures of all of a job's files, and which of them serve which purpose.
#[derive(Default)]
pub struct Frames<'a> {
    structures: Vec<Structure>,
    cutoff: f64,
    sources: Vec<(&'a Node, &'a Path, Range<usize>)>,
    training: Vec<usize>,
    held_out: [Option<Vec<usize>>; 2],
}

impl FramesPlan {
    pub fn read(table: &Table, folder: &Path) -> Result<(Self, Objective)> {
        let (labels, objective) = objective(table)?;
        table.only(&["frames", "validation", "test", "groups", "split_seed"])?;
        let [test, validation] = ["test", "validation"]
            .map(|key| table.child(key).map(|node| HeldOut::read(node, folder)).transpose());
        let held_out = [test?, validation?];
        if !held_out.iter().any(|part| matches!(part, Some(HeldOut::Share(..)))) {
            table.exclude(&["groups", "split_seed"], "unless `validation` or `test` is a share")?;
        }
        let groups = table.child("groups").map(|node| node.read().map(|key| (node.clone(), key)));
        let plan = Self {
            training: Files::read(table.required_child("frames")?, folder)?,
            held_out,
            labels,
            groups: groups.transpose()?,
            split_seed: table.get_or("split_seed", 0)?,
        };
        Ok((plan, objective))
    }

    pub fn load(&self, cutoff: f64) -> Result<Frames<'_>> {
        let mut all = Frames { cutoff, ..Frames::default() };
        let frames = all.add(&self.training, &self.labels)?;
        self.training.node.check(self.labels.check_all_in(&frames))?;
        let (groups, mut share_left) = (self.groups_of(&frames)?, 1.0);
        all.training = (0..frames.len()).collect();
        for (number, part) in self.held_out.iter().enumerate() {
            all.held_out[number] = match part {
                None => None,
                Some(HeldOut::Files(files)) => {
                    let start = all.structures.len();
                    files.node.check(self.labels.check_any_in(&all.add(files, &self.labels)?))?;
                    Some((start..all.structures.len()).collect())
                }
                Some(HeldOut::Share(share, node)) => {
                    let held = all.hold_out(&groups, share / share_left, self.split_seed);
                    share_left -= share;
                    Some(node.check(held)?)
                }
            };
        }
        Ok(all)
    }

    fn groups_of(&self, frames: &[Frame]) -> Result<Vec<String>> {
        let group = |(frame, number): (&Frame, usize)| match &self.groups {
            None => Ok(number.to_string()),
            Some((node, key)) => frame.text(key).map(str::to_owned).ok_or_else(|| {
                node.error(format_args!("`{}`: frame {number} has no key `{key}`", node.key))
            }),
        };
        frames.iter().zip(1..).map(group).collect()
    }
}

impl<'a> Frames<'a> {
    /// Adds the structures of these files, and gives their frames.
    fn add(&mut self, files: &'a Files, labels: &Labels) -> Result<Vec<Frame>> {
        let mut all = Vec::new();
        for path in &files.paths {
            let frames = files.node.check(read_xyz(path))?;
            let start = self.structures.len();
            files.node.check(files::at(path, || {
                self.structures.extend(labels.of_frames(&frames)?);
                Structures::check_geometry(&self.structures[start..], self.cutoff)
            }))?;
            self.sources.push((&files.node, path, start..self.structures.len()));
            all.extend(frames);
        }
        Ok(all)
    }

    /// Takes a share of the training structures away from them.
    fn hold_out(&mut self, groups: &[String], share: f64, seed: u64) -> Result<Vec<usize>> {
        let pool = Structures::unchecked(self.training().cloned().collect(), self.cutoff);
        let groups = self.training.iter().map(|&sample| &groups[sample]);
        let parts: [_; 2] = split_by_group(&pool, groups, share, seed)?.into();
        let [rest, held] =
            parts.map(|part| part.samples().iter().map(|&at| self.training[at]).collect());
        self.training = rest;
        Ok(held)
    }

    pub fn training(&self) -> impl Iterator<Item = &Structure> {
        self.training.iter().map(|&sample| &self.structures[sample])
    }

    /// The data sets, if the potential knows all their elements.
    pub fn for_potential(self, potential: &Potential) -> Result<Datasets> {
        for (node, path, part) in self.sources {
            let known = || Structures::check_elements(&self.structures[part], potential);
            node.check(files::at(path, known))?;
        }
        let whole = Arc::new(Structures::unchecked(self.structures, self.cutoff));
        let part =
            |samples| Subset::new(Arc::clone(&whole), samples).map(|part| Arc::new(part) as _);
        let [test, validation] = self.held_out.map(|samples| samples.map(part).transpose());
        Ok(Datasets { training: part(self.training)?, validation: validation?, test: test? })
    }
}
