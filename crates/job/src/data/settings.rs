//! The table `[data]`.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

use tritonia_core::{DType, Error, Result, checked, ensure};
use tritonia_io::formats::{self, read_array};
use tritonia_learn::data::{Dataset, Loader};
use tritonia_learn::graph::Graph;
use tritonia_learn::train::Scaling;
use tritonia_models::Input;

use crate::graph::{GraphSettings, Rows};
use crate::settings::{Content, Entry, HeldOut, Section, Size, TargetUse, WITHOUT_SHARE};
use crate::sources::{Examples, Family, GraphNotes, Origin, SourceSettings, as_words};

use super::files::Files;
use super::pool::Pool;
use super::rollout::Rollout;
use super::windows::WindowSettings;

/// What a target without a name is called.
const OUTPUT: &str = "output";

pub type Shared = Arc<dyn Dataset + Send + Sync>;

pub struct DataSettings {
    pub inputs: Vec<Role>,
    pub targets: Vec<Role>,
    pub(super) training: Files,
    held_out: [Option<HeldOut<Files>>; 2],
    pub(super) windows: Option<WindowSettings>,
    pub(super) folds: Option<(usize, Entry)>,
    /// What the user should know of the data that has been read.
    pub(super) remarks: RefCell<Vec<String>>,
    groups: Option<SourceSettings>,
    split_seed: u64,
    loader: Loader,
}

/// What an input or a target is, whichever file it comes from.
pub struct Role {
    pub name: String,
    pub(super) scaling: Scaling,
    /// Where the job gives those two, if it does.
    pub(super) name_entry: Option<Entry>,
    pub(super) scaling_entry: Option<Entry>,
    /// Whether a target of graph data has a row for each graph, and not for each vertex.
    pub(super) per_graph: bool,
}

pub struct Datasets {
    pub training: Shared,
    pub validation: Option<Shared>,
    pub test: Option<Shared>,
}

impl DataSettings {
    pub fn read(table: &Section, folder: &Path) -> Result<Self> {
        let (input_list, graph) =
            (table.required_child("inputs")?, GraphSettings::read(table, folder)?);
        let stem = if graph.is_some() { "vertices" } else { "input" };
        // Graphs have one input, so a list there has an array for each graph, as has one of targets.
        let has_lists = graph.is_some() && input_list.is_arrays() && input_list.items().len() > 1;
        let sources = |entry: &Entry| match has_lists && entry.is_arrays() {
            true => entry.as_table(),
            false => entry.clone(),
        };
        let (input_files, mut inputs) = roles(&sources(input_list), stem, graph.is_some(), folder)?;
        table.exclude_if(graph.is_some(), &["windows"], "with graphs")?;
        let feeds_back = table.child("windows").is_some() && table.child("targets").is_none();
        let windows = table
            .child("windows")
            .map(|own| own.table(|own| WindowSettings::read(own, feeds_back)));
        let windows = windows.transpose()?;
        let (target_files, targets) = match feeds_back {
            true => (
                input_files[..1].to_vec(),
                vec![Role::unscaled(format!("next_{}", inputs[0].name))],
            ),
            false => {
                roles(&sources(table.required_child("targets")?), OUTPUT, graph.is_some(), folder)?
            }
        };
        if let Some(graph) = &graph {
            input_list
                .must_be(inputs.len() == 1, "one source, the vertices, since there are `edges`")?;
            for (name, _) in graph.inputs() {
                let entry = graph.feature_scaling.clone().filter(|_| name == "edge_features");
                let scaling = entry.as_ref().map_or(Ok(Scaling::none()), Entry::read)?;
                inputs.push(Role { scaling, scaling_entry: entry, ..Role::unscaled(name.into()) });
            }
        }
        let weights =
            table.child("weights").map(|entry| SourceSettings::of_weights(entry, folder, None));
        let mut training = Files {
            entry: table.entry.clone(),
            inputs: input_files,
            targets: target_files,
            weights: weights.transpose()?,
            graph,
        };
        if windows.is_some() {
            training.in_time()?;
        }
        let folds = |entry: &Entry| {
            let count = entry.read::<usize>()?;
            entry.must_be(count >= 2, "2 or more").map(|()| (count, entry.clone()))
        };
        let folds = table.child("folds").map(folds).transpose()?;
        let others = |table: &Section| {
            let mut files = training.others(table, feeds_back, folder)?;
            if windows.is_some() {
                files.in_time()?;
            }
            Ok(files)
        };
        let held_out =
            HeldOut::read_both(table, ("a table with `inputs` and `targets`", false), |entry| {
                matches!(entry.value, Content::Table(_)).then(|| entry.table(others))
            })?;
        let is_any = |kind: fn(&HeldOut<Files>) -> bool| held_out.iter().flatten().any(kind);
        if folds.is_none() && !is_any(|own| matches!(own, HeldOut::Share(..))) {
            table.exclude(&["split_seed"], WITHOUT_SHARE)?;
            table.exclude_if(windows.is_none(), &["groups"], WITHOUT_SHARE)?;
        }
        let has_files = windows.is_some() && is_any(|own| matches!(own, HeldOut::Files(_)));
        table.exclude_if(
            has_files,
            &["groups"],
            "with windows of other files, whose runs it cannot tell",
        )?;
        table.exclude_if(
            training.graph.is_some(),
            &["memory_gb"],
            "with graphs, which stay in memory",
        )?;
        let groups = table.child("groups").map(|entry| {
            let is_labels = matches!(entry.value, Content::List(_));
            let entry = if is_labels { &entry.as_column() } else { entry };
            entry.table_or("file", |table| {
                let keys = ["categories", "files_in_column", "spacing", "per_volume", "dtype"];
                table.exclude(&keys, "for labels of groups")?;
                SourceSettings::from_table(table, folder, None)
            })
        });
        let budget = |loader: Loader, Size(gigabytes)| loader.memory((gigabytes * 1e9) as usize);
        Ok(Self {
            inputs,
            targets,
            training,
            held_out,
            windows,
            folds,
            remarks: RefCell::default(),
            groups: groups.transpose()?,
            split_seed: table.get_or("split_seed", 0)?,
            loader: table.option(Loader::new(), "memory_gb", budget)?,
        })
    }

    pub fn input_names(&self) -> Vec<String> {
        let sizes = self.is_pooled().then(|| "graph_sizes".to_owned());
        self.inputs.iter().map(|input| input.name.clone()).chain(sizes).collect()
    }

    /// Whether the target is the first input at a later time.
    pub fn feeds_back(&self) -> bool {
        self.windows.as_ref().is_some_and(|own| own.stepping.feeds_back)
    }

    /// Whether a batch has this input once for all its samples.
    pub fn is_broadcast(&self, input: usize) -> bool {
        self.training
            .inputs
            .get(input)
            .is_some_and(|own| own.may_be_broadcast() && own.reading().is_shared)
    }

    fn is_pooled(&self) -> bool {
        self.targets.iter().any(|target| target.per_graph)
    }

    /// How the graphs are read, if the samples are graphs.
    pub fn graph_notes(&self) -> Option<GraphNotes> {
        let graph = self.training.graph.as_ref()?;
        Some(GraphNotes { edges: graph.list, pooled: self.is_pooled() })
    }

    /// How the model goes through a window, if that has several steps.
    pub fn rollout(&self) -> Option<Rollout> {
        let windows = self.windows.as_ref().filter(|own| own.rollout > 1)?;
        let are_shared = self.training.inputs.iter().map(|own| own.reading().is_shared).collect();
        Some(Rollout {
            stepping: windows.stepping,
            steps: windows.rollout,
            are_shared,
            restoring: None,
        })
    }

    pub fn has_scalings(&self) -> bool {
        self.inputs.iter().chain(&self.targets).any(|role| role.scaling_entry.is_some())
    }

    /// From now on, reads each target as its loss needs it.
    pub fn suit(&self, uses: &[TargetUse]) -> Result<()> {
        for ((source, role), usage) in self.training.targets.iter().zip(&self.targets).zip(uses) {
            if let Some(entry) = role.scaling_entry.as_ref().filter(|_| usage.is_classes) {
                return Err(entry.excluded("with `cross_entropy`, whose targets are classes"));
            }
            if usage.may_be_missing {
                source.allow_gaps();
            }
        }
        Ok(())
    }

    /// The inputs and the targets of the first samples. Integers in memory keep their type.
    pub fn examples(&self, dtype: DType) -> Result<Examples> {
        let own = |source: &SourceSettings| match &source.origin {
            Origin::Array(_, array) if array.dtype() == DType::I64 => DType::I64,
            _ => dtype,
        };
        let sizes = self.is_pooled().then_some(DType::I64);
        let types: Vec<_> = self.training.input_sources().map(own).chain(sizes).collect();
        let data = self.load(&types, dtype)?.0.training;
        // An axis of length 1 would be taken for one that broadcasts. Samples may differ in size.
        let mut batch = data.batch(&[0, 0])?;
        if let Some(rollout) = self.rollout() {
            batch.inputs = checked(|| Ok(rollout.first_inputs(&batch.inputs)))?;
        }
        let named = self.input_names().into_iter().zip(&batch.inputs);
        let signature = match self.training.graph {
            Some(_) => Graph::from_inputs(&batch.inputs)?.signature(),
            None => named.map(|(name, x)| Input::like(name, x).free(0, "batch")).collect(),
        };
        Ok(Examples { signature, inputs: batch.inputs, targets: batch.targets })
    }

    /// Reads the files: the inputs as `input_types`, and the rest as `dtype`. The pool holds the
    /// training samples.
    pub fn load(&self, input_types: &[DType], dtype: DType) -> Result<(Datasets, Pool)> {
        let (wanted, given) = (input_types.len(), self.inputs.len());
        let takes_sizes =
            self.training.graph.is_some() && wanted == given + 1 && !input_types[given].is_float();
        let keys = if self.training.graph.is_some() { "the graph data" } else { "`data.inputs`" };
        ensure!(
            wanted == given || takes_sizes,
            "the model has {wanted} inputs, but {keys} has {given}"
        );
        let groups = self.groups.as_ref().map(|source| source.entry.check(group_labels(source)));
        let groups = groups.transpose()?;
        let in_time = |settings: &WindowSettings, files: &Files, labels: Option<&[String]>| {
            let windows = settings.open(files, labels, &self.loader, (input_types, dtype))?;
            let (clock, key) = (windows.clock()?, &files.entry.key);
            let (runs, steps, gaps) = (clock.runs().count(), clock.count(), &clock.gaps);
            let mut remark = format!("`{key}` has {} windows in {steps} time steps", windows.len());
            remark.extend((runs > 1).then(|| format!(" of {runs} runs")));
            remark.extend(gaps.first().map(|first| {
                format!(
                    ". None spans the {} uneven steps in time, such as that to step {first}",
                    gaps.len()
                )
            }));
            self.remarks.borrow_mut().push(remark);
            Ok::<_, Error>(windows)
        };
        let open = |files: &Files| -> Result<Shared> {
            if let Some(settings) = &self.windows {
                return Ok(Arc::new(in_time(settings, files, None)?));
            }
            let Some(graph) = &files.graph else {
                return files.open(&self.loader, input_types, dtype);
            };
            let targets = files.targets.iter().zip(&self.targets);
            let targets: Vec<_> =
                targets.map(|(source, role)| Rows { source, per_graph: role.per_graph }).collect();
            let vertices = (&files.inputs[0], input_types[0]);
            let graphs =
                graph.open(&files.entry, vertices, &targets, files.weights.as_ref(), dtype)?;
            Ok(Arc::new(graphs.graph_sizes(takes_sizes)))
        };
        self.training.check_grids()?;
        let mut pool = match &self.windows {
            Some(settings) => {
                let windows = in_time(settings, &self.training, groups.as_deref())?;
                Pool::of_windows(windows, settings.splits_by_run, self.split_seed)?
            }
            None => Pool::new(open(&self.training)?, groups.clone(), self.split_seed),
        };
        let mut share_left = 1.0;
        let mut hold_out = |part: &HeldOut<Files>| -> Result<Shared> {
            let (share, entry) = match part {
                HeldOut::Files(files) => return files.check_grids().and_then(|()| open(files)),
                HeldOut::Share(share, entry) => (*share, entry),
            };
            let held = entry.check(pool.hold_out(share / share_left))?;
            share_left -= share;
            Ok(held)
        };
        let [test, validation] = &self.held_out;
        let test = test.as_ref().map(&mut hold_out).transpose()?;
        let validation = validation.as_ref().map(&mut hold_out).transpose()?;
        Ok((Datasets { training: Arc::clone(&pool.data), validation, test }, pool))
    }
}

impl Role {
    fn unscaled(name: String) -> Self {
        Self {
            name,
            scaling: Scaling::none(),
            name_entry: None,
            scaling_entry: None,
            per_graph: false,
        }
    }
}

/// Reads the inputs or the targets. Those without a name are called `stem`, with a number if several.
fn roles(
    entry: &Entry,
    stem: &str,
    on_graphs: bool,
    folder: &Path,
) -> Result<(Vec<SourceSettings>, Vec<Role>)> {
    let count = entry.items().len();
    entry.must_be(count > 0, "one file or more")?;
    let role = |(position, entry): (usize, &Entry)| {
        entry.table_or("file", |table| {
            let name = if count == 1 { stem.to_owned() } else { format!("{stem}_{position}") };
            let (name, scaling) =
                (table.get_or("name", name)?, table.get_or("scaling", Scaling::none())?);
            let rows = [("vertex", false), ("graph", true)];
            let per_graph =
                on_graphs && stem == OUTPUT && table.choice("per", &rows)? == Some(true);
            let [name_entry, scaling_entry] =
                ["name", "scaling"].map(|key| table.child(key).cloned());
            let role = Role { name, scaling, name_entry, scaling_entry, per_graph };
            let source = SourceSettings::from_table(table, folder, None)?;
            table.exclude_if(on_graphs, &["shared"], "with graphs")?;
            Ok((if stem == OUTPUT { source } else { source.of_input(table)? }, role))
        })
    };
    entry.items().iter().enumerate().map(role).collect()
}

/// One label for each sample: the text of a table's column, or the numbers of any other file.
fn group_labels(SourceSettings { origin, reading, .. }: &SourceSettings) -> Result<Vec<String>> {
    let path = match origin {
        Origin::Path(path) => path,
        Origin::Table(table) => return table.labels(reading),
        _ => return as_words(&origin.whole(reading, DType::F64)?),
    };
    if let ([column], Family::Other) = (reading.columns.as_slice(), reading.family) {
        return formats::Table::read(path, &reading.options(None))?.text(column.clone());
    }
    as_words(&read_array(path, &reading.options(Some(DType::F64)))?)
}
