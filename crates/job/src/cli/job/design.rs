//! The table `[inverse_design]`.

use std::path::Path;

use tritonia_core::{DType, Result, Tensor};
use tritonia_learn::loss::{Loss, Mse};
use tritonia_models::Program;

use super::loss::loss;
use super::source::SourcePlan;
use super::table::{Count, Table};
use super::tree::{Node, Value};
use crate::cli::reading::{DataNotes, Reading};

pub struct DesignPlan {
    pub start: Values,
    /// The model's further inputs, which stay as they are.
    pub fixed_inputs: Vec<Values>,
    pub target: Values,
    pub lower: Option<Values>,
    pub upper: Option<Values>,
    pub steps: Option<usize>,
    pub loss: (f64, Box<dyn Loss>),
}

/// An array that is written in the job, or lies in a file.
pub enum Values {
    Written(Tensor),
    File(Box<SourcePlan>),
}

impl DesignPlan {
    pub fn read(table: &Table, folder: &Path) -> Result<Self> {
        let values = |node| Values::read(node, folder);
        let input = |node| values(node).map(Values::of_features);
        Ok(Self {
            start: input(table.required_child("start")?)?,
            fixed_inputs: table.items("fixed_inputs").iter().map(input).collect::<Result<_>>()?,
            target: values(table.required_child("target")?)?,
            lower: table.child("lower").map(values).transpose()?,
            upper: table.child("upper").map(values).transpose()?,
            steps: table.get("steps")?.map(|Count(steps)| steps),
            loss: table.child("loss").map_or(Ok((1.0, Box::new(Mse) as _)), loss)?,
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
            Self::File(plan) => Self::File(Box::new(plan.of_features())),
            written => written,
        }
    }

    fn follow(&self, known: &Reading) -> Result<()> {
        if let Self::File(plan) = self { plan.follow(known) } else { Ok(()) }
    }

    fn read(node: &Node, folder: &Path) -> Result<Self> {
        match node.value {
            Value::Text(_) | Value::Table(_) => {
                Ok(Self::File(Box::new(SourcePlan::read(node, folder, None)?)))
            }
            _ => {
                let (shape, numbers) = nested(node)?;
                Tensor::new(&numbers, shape).map(Self::Written)
            }
        }
    }

    /// The array, with leading axes of length 1 up to `rank`: one sample needs no batch axis.
    pub fn tensor(&self, dtype: DType, rank: usize) -> Result<Tensor> {
        let values = match self {
            Self::Written(values) => values.cast(dtype),
            Self::File(plan) => plan.node.check(plan.reading().read(&plan.path, dtype))?,
        };
        Ok((values.rank()..rank).fold(values, |values, _| values.unsqueeze(0)))
    }
}

/// The shape and the elements of a number, or of lists of lists of numbers.
fn nested(node: &Node) -> Result<(Vec<usize>, Vec<f64>)> {
    let Value::List(items) = &node.value else { return Ok((Vec::new(), vec![node.read()?])) };
    let (mut item_shape, mut numbers) = (None, Vec::new());
    for item in items {
        let (shape, values) = nested(item)?;
        let first = item_shape.get_or_insert_with(|| shape.clone());
        if *first != shape {
            return Err(item.expected(format_args!("of the shape {first:?}, as the first item is")));
        }
        numbers.extend(values);
    }
    Ok(([vec![items.len()], item_shape.unwrap_or_default()].concat(), numbers))
}
