//! What a model knows of the data that it was trained on.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use tritonia_core::{Error, Result, ensure};
use tritonia_models::Program;
use tritonia_models::program::DATA_NOTES;

use super::{Family, Reading, Stepping};
use crate::numbers::shown;

/// How many columns of one input or output a description lists.
const COLUMNS_SHOWN: usize = 32;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct DataNotes {
    pub inputs: Vec<Reading>,
    pub targets: Vec<Reading>,
    /// If given, the model treats each sample apart, and this many at a time fitted in memory.
    pub batch_size: Option<usize>,
    pub graph: Option<GraphNotes>,
    /// If the samples are windows of time steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stepping: Option<Stepping>,
    /// The outputs that have a standard deviation. Those follow all the others, in this order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spreads: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct GraphNotes {
    pub edges: EdgeList,
    /// Whether an output has a row for each graph.
    pub pooled: bool,
}

/// How the edges are written. Part of the model file's format, as [`Reading`] is.
#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct EdgeList {
    pub edge_per_row: bool,
    pub first_vertex: usize,
    pub undirected: bool,
}

impl DataNotes {
    pub fn of(program: &Program) -> Result<Self> {
        let Some(json) = program.metadata().get(DATA_NOTES) else { return Ok(Self::default()) };
        let damaged = |error| Error::new(error).within(format_args!("the metadata `{DATA_NOTES}`"));
        let notes: Self = serde_json::from_str(json).map_err(damaged)?;
        let is_sound = |own: Stepping| {
            [own.history, own.every].iter().all(|count| (1..1 << 31).contains(count))
        };
        ensure!(
            notes.stepping.is_none_or(is_sound),
            "the metadata `{DATA_NOTES}` has impossible time steps"
        );
        Ok(notes)
    }

    pub fn store(&self, program: &mut Program) -> Result<()> {
        let json = serde_json::to_string(self).map_err(Error::new)?;
        program.metadata_mut().insert(DATA_NOTES.into(), json);
        Ok(())
    }

    /// Whether a job has trained the model on data.
    pub fn is_from_a_job(&self) -> bool {
        self.batch_size.is_some()
    }

    pub fn has_scalings(&self) -> bool {
        self.inputs.iter().chain(&self.targets).any(|reading| reading.scaling.is_some())
    }

    pub fn reading(&self, input: usize, family: Family) -> Reading {
        self.inputs.get(input).map(|reading| reading.for_family(family)).unwrap_or_default()
    }
}

/// A line for each input and output of which something is known, and for each of their columns.
impl Display for DataNotes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Stepping { history, every, lead, feeds_back, .. }) = self.stepping {
            let given = if feeds_back { "its first input" } else { "its targets" };
            writeln!(
                f,
                "time steps: sees {history}, {every} apart, and gives {given} {} later",
                lead.saturating_mul(every)
            )?;
        }
        for (role, readings) in [("input", &self.inputs), ("output", &self.targets)] {
            for (number, reading) in (1..).zip(readings) {
                let lines = column_lines(reading);
                let scaling = reading.scaling.as_ref().map(|words| words.escape_debug());
                match scaling {
                    Some(words) => writeln!(f, "{role} {number} in training (scaling: {words}):")?,
                    None if lines.is_empty() => {}
                    None => writeln!(f, "{role} {number} in training:")?,
                }
                lines.iter().take(COLUMNS_SHOWN).try_for_each(|line| writeln!(f, "  {line}"))?;
                if lines.len() > COLUMNS_SHOWN {
                    writeln!(f, "  and {} more", lines.len() - COLUMNS_SHOWN)?;
                }
            }
        }
        Ok(())
    }
}

fn column_lines(reading: &Reading) -> Vec<String> {
    let names = reading.known_names().into_iter().map(|name| name.escape_debug().to_string());
    let mut lines: Vec<_> = names.collect();
    if !reading.categories.is_empty() {
        lines.push(format!("categories {:?}", reading.categories));
    }
    let ends = reading.ranges.as_ref().map_or(&[][..], |ranges| &ranges.ends);
    let spans = ends.iter().map(|&(low, high)| format!("{} to {}", shown(low), shown(high)));
    if lines.len() == ends.len() {
        return lines.iter().zip(spans).map(|(name, span)| format!("{name}: {span}")).collect();
    }
    lines.extend(spans);
    lines
}
