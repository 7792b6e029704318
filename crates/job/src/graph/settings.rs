//! The keys of `[data]` that make each sample a graph.

use std::path::Path;

use tritonia_core::{DType, Error, Result, Tensor};
use tritonia_learn::data::{Loader, Source};
use tritonia_learn::graph::Graphs;

use super::joined::{grouped, pieces};
use super::{GraphArrays, with_sizes};
use crate::settings::{Entry, Section};
use crate::sources::{EdgeList, SourceSettings, each_sample};

const FURTHER_KEYS: [&str; 3] = ["edge_features", "edge_weights", "graph_sizes"];

/// The files of one data set's edges.
#[derive(Clone)]
pub struct GraphSettings {
    pub list: EdgeList,
    pub feature_scaling: Option<Entry>,
    edges: SourceSettings,
    features: Option<SourceSettings>,
    weights: Option<SourceSettings>,
    sizes: Option<SourceSettings>,
}

/// A source with a row for each vertex, or else for each graph.
pub struct Rows<'a> {
    pub source: &'a SourceSettings,
    pub per_graph: bool,
}

impl GraphSettings {
    /// Nothing, if the table has no `edges`.
    pub fn read(table: &Section, folder: &Path) -> Result<Option<Self>> {
        let Some(edges) = table.child("edges") else {
            return table.exclude(&FURTHER_KEYS, "without `edges`").map(|()| None);
        };
        let (edges, list) = edges.table_or("file", |table| {
            let list = EdgeList {
                edge_per_row: table.get_or("edge_per_row", false)?,
                first_vertex: table.get_or("first_vertex", 0)?,
                undirected: table.get_or("undirected", false)?,
            };
            Ok((SourceSettings::from_table(table, folder, None)?, list))
        })?;
        let scaled = |table: &Section| {
            Ok((
                SourceSettings::from_table(table, folder, None)?.of_features(),
                table.child("scaling").cloned(),
            ))
        };
        let features = table.child("edge_features").map(|entry| entry.table_or("file", scaled));
        let (features, scaling) = features.transpose()?.unzip();
        let source = |key| {
            table.child(key).map(|entry| SourceSettings::read(entry, folder, None)).transpose()
        };
        let (weights, sizes) = (source("edge_weights")?, source("graph_sizes")?);
        Ok(Some(Self { list, feature_scaling: scaling.flatten(), edges, features, weights, sizes }))
    }

    /// Other files, which are read as these are unless they say otherwise.
    pub fn others(&self, table: &Section, folder: &Path) -> Result<Self> {
        let source =
            |key, like| SourceSettings::read(table.required_child(key)?, folder, Some(like));
        let optional = |key, like: Option<_>| like.map(|like| source(key, like)).transpose();
        let sizes = |entry| SourceSettings::read(entry, folder, self.sizes.as_ref());
        Ok(Self {
            edges: source("edges", &self.edges)?,
            features: optional("edge_features", self.features.as_ref())?,
            weights: optional("edge_weights", self.weights.as_ref())?,
            sizes: table.child("graph_sizes").map(sizes).transpose()?,
            ..self.clone()
        })
    }

    /// The model's inputs after the vertices, graph sizes aside, each with its name.
    pub fn inputs(&self) -> impl Iterator<Item = (&'static str, &SourceSettings)> {
        let all = [
            ("edges", Some(&self.edges)),
            ("edge_features", self.features.as_ref()),
            ("edge_weights", self.weights.as_ref()),
        ];
        all.into_iter().filter_map(|(name, source)| Some((name, source?)))
    }

    /// Reads a data set, whose faults are reported at `entry`. The first target decides what
    /// `weights` has a row for.
    pub fn open(
        &self,
        entry: &Entry,
        (vertices, vertex_type): (&SourceSettings, DType),
        targets: &[Rows],
        weights: Option<&SourceSettings>,
        dtype: DType,
    ) -> Result<Graphs> {
        let floats = |source: &Option<SourceSettings>| {
            source.as_ref().map(|source| source.arrays(dtype)).transpose()
        };
        let parts = GraphArrays {
            vertices: vertices.arrays(vertex_type)?,
            edges: self.edges.arrays(DType::I64)?,
            edge_features: floats(&self.features)?,
            edge_weights: floats(&self.weights)?,
        };
        let is_stacked = matches!(parts.vertices.as_slice(), [only] if only.rank() > 2);
        let (mut graphs, mut members) = (entry.check(parts.graphs(self.list))?, None);
        if let Some(sizes) = &self.sizes {
            let joined = with_sizes(&graphs, &sizes.arrays(DType::I64)?[0]);
            let cut = joined.and_then(|joined| Ok((pieces(&joined)?, Some(joined.members()?))));
            (graphs, members) = sizes.entry.check(cut)?;
        }

        let has_graph_axis = is_stacked || graphs.len() > 1;
        let per_vertex = |source: &SourceSettings| {
            let all = source.arrays(dtype)?;
            source.entry.check(match &members {
                _ if source.reading.file_per_sample => Ok(all),
                Some(members) => grouped(&all[0], members),
                None if has_graph_axis => each_sample(&all[0].clone().into()),
                None => Ok(all),
            })
        };
        let per_graph = |source: &SourceSettings| source.open(&Loader::new(), dtype);
        let mut data = entry.check(Graphs::new(graphs))?;
        for &Rows { source, per_graph: is_per_graph } in targets {
            data = source.entry.check(if is_per_graph {
                let rows = per_graph(source)?;
                rows.take(&Vec::from_iter(0..rows.len()))
                    .and_then(|all| data.with_graph_targets(all))
            } else {
                let hint = "one row for each graph needs `per = \"graph\"`";
                let hinted =
                    |error: Error| error.clone().reworded(format_args!("{error} ({hint})"));
                data.with_vertex_targets(per_vertex(source)?).map_err(hinted)
            })?;
        }
        let Some(source) = weights else { return Ok(data) };
        let source = &source.weighing(targets[0].source);
        let rows = if targets[0].per_graph {
            single_rows(&per_graph(source)?)?
        } else {
            per_vertex(source)?
        };
        source.entry.check(data.with_weights(rows))
    }
}

fn single_rows(source: &Source) -> Result<Vec<Tensor>> {
    (0..source.len()).map(|sample| source.take(&[sample])).collect()
}
