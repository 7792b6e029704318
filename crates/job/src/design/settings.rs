//! The table `[inverse_design]`.

use std::path::Path;

use tritonia_core::{DType, Result, Tensor};
use tritonia_models::Program;

use crate::settings::{Content, Count, Entry, Section, WeightedLoss};
use crate::sources::{DataNotes, Reading, SourceSettings};

pub struct DesignSettings {
    pub start: Values,
    /// The model's further inputs, which stay as they are.
    pub fixed_inputs: Vec<Values>,
    pub target: Values,
    pub lower: Option<Values>,
    pub upper: Option<Values>,
    pub steps: Option<usize>,
    pub loss: WeightedLoss,
}

/// An array that is written in the job, or is a source: a file, or an array in memory.
pub enum Values {
    Written(Tensor),
    Source(Box<SourceSettings>),
}

impl DesignSettings {
    pub fn read(table: &Section, folder: &Path) -> Result<Self> {
        let values = |entry| Values::read(entry, folder);
        let input = |entry| values(entry).map(Values::of_features);
        Ok(Self {
            start: input(table.required_child("start")?)?,
            fixed_inputs: table.items("fixed_inputs").iter().map(input).collect::<Result<_>>()?,
            target: values(table.required_child("target")?)?,
            lower: table.child("lower").map(values).transpose()?,
            upper: table.child("upper").map(values).transpose()?,
            steps: table.get("steps")?.map(|Count(steps)| steps),
            loss: table.get("loss")?.unwrap_or_default(),
        })
    }

    /// From now on, reads tables by the columns of `program`.
    pub fn follow(&self, program: &Program) -> Result<()> {
        let notes = DataNotes::of(program)?;
        let inputs = [&self.start].into_iter().chain(&self.fixed_inputs).zip(&notes.inputs);
        let bounds = self.lower.iter().chain(&self.upper);
        let bounds = bounds.filter_map(|bound| Some((bound, notes.inputs.first()?)));
        let target = [&self.target].into_iter().zip(&notes.targets);
        inputs.chain(bounds).chain(target).try_for_each(|(values, known)| values.follow(known))
    }
}

impl Values {
    fn of_features(self) -> Self {
        match self {
            Self::Source(source) => Self::Source(Box::new(source.of_features())),
            written => written,
        }
    }

    fn follow(&self, known: &Reading) -> Result<()> {
        if let Self::Source(source) = self { source.follow(known) } else { Ok(()) }
    }

    fn read(entry: &Entry, folder: &Path) -> Result<Self> {
        match entry.value {
            Content::Text(_) | Content::Table(_) | Content::Array(_) => {
                Ok(Self::Source(Box::new(SourceSettings::read(entry, folder, None)?)))
            }
            _ => {
                let (shape, numbers) = nested(entry)?;
                Tensor::new(&numbers, shape).map(Self::Written)
            }
        }
    }

    /// The array, with leading axes of length 1 up to `rank`: one sample needs no batch axis.
    pub fn tensor(&self, dtype: DType, rank: usize) -> Result<Tensor> {
        let values = match self {
            Self::Written(values) => values.cast(dtype),
            Self::Source(source) => {
                source.entry.check(source.origin.whole(&source.reading(), dtype))?
            }
        };
        Ok((values.rank()..rank).fold(values, |values, _| values.unsqueeze(0)))
    }
}

/// The shape and the elements of a number, or of lists of lists of numbers.
fn nested(entry: &Entry) -> Result<(Vec<usize>, Vec<f64>)> {
    let Content::List(items) = &entry.value else { return Ok((Vec::new(), vec![entry.read()?])) };
    let (mut item_shape, mut numbers) = (None, Vec::new());
    for item in items {
        let (shape, values) = nested(item)?;
        let first = item_shape.get_or_insert_with(|| shape.clone());
        item.must_be(
            *first == shape,
            format_args!("of the shape {first:?}, as the first item is"),
        )?;
        numbers.extend(values);
    }
    Ok(([vec![items.len()], item_shape.unwrap_or_default()].concat(), numbers))
}
