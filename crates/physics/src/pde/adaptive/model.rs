//! The functions of all windows as one model, which looks up each point's weights by its time.

use std::sync::Arc;

use tritonia_core::{DType, Result, Tensor, compile, vmap};
use tritonia_learn::nn::{Context, Forward, Module, Param};

use super::basis::{Basis, Function, Space};
use crate::pde::expression::{Tree, column};
use crate::pde::network::record;

#[derive(Clone, Module)]
pub(in crate::pde) struct Stitched {
    /// `[windows, parameters]`, in the order of time.
    parameters: Param,
    /// `[windows, numbers]`.
    frames: Param,
    /// Where each window but the first starts.
    #[module(skip)]
    starts: Vec<f64>,
    #[module(skip)]
    basis: Basis,
    #[module(skip)]
    space: Arc<Space>,
}

/// The largest of each element.
fn widest<'b>(all: impl Iterator<Item = &'b Vec<usize>>) -> Vec<usize> {
    all.fold(Vec::new(), |most, own| {
        let at = |sizes: &[usize], n: usize| sizes.get(n).copied().unwrap_or(0);
        (0..most.len().max(own.len())).map(|n| at(&most, n).max(at(own, n))).collect()
    })
}

fn start(function: &Function) -> f64 {
    function.frame.window[0].min(function.frame.window[1])
}

impl Stitched {
    /// There is at least one function.
    pub(super) fn new(space: &Arc<Space>, mut functions: Vec<&Function>) -> Result<Self> {
        functions.sort_by(|a, b| start(a).total_cmp(&start(b)));
        let degrees = widest(functions.iter().map(|own| &own.basis.degrees));
        let widths = widest(functions.iter().map(|own| &own.basis.widths));
        let basis = Basis { room: degrees.clone(), degrees, widths };
        let matrix = |row: &dyn Fn(&Function) -> Vec<f64>| {
            let all = Vec::from_iter(functions.iter().flat_map(|own| row(own)));
            Tensor::new(&all, [functions.len(), all.len() / functions.len()])
        };
        Ok(Self {
            parameters: Param::new(matrix(&|own| {
                space.moved(own, basis.clone(), None).parameters
            })?),
            frames: Param::constant(matrix(&|own| own.frame.numbers())?),
            starts: functions[1..].iter().map(|own| start(own)).collect(),
            basis,
            space: space.clone(),
        })
    }

    /// The value of each unknown, of rank 0. A problem that has any has one window.
    pub fn unknowns(&self) -> Vec<Tensor> {
        self.space.unknowns(&[self.parameters.value().at(0, 0)])
    }

    /// `[points, fields]`, for a column of each variable.
    pub fn outputs(&self, columns: &[Tensor]) -> Result<Tensor> {
        let (parameters, frames) = (self.parameters.value(), self.frames.value());
        let within = |parameters: &Tensor, frame: &Tensor, columns: &[Tensor]| {
            self.space.outputs(
                &self.basis,
                &self.space.split(&self.basis, parameters),
                frame,
                columns,
            )
        };
        let Some(time) = self.space.posed.time.as_ref().filter(|_| !self.starts.is_empty()) else {
            return within(&parameters.at(0, 0), &frames.at(0, 0), columns);
        };
        let is_past = columns[time.variable].greater_equal(Tensor::vector(&self.starts));
        let windows = is_past.cast(DType::I64).sum_over(1).reshape([columns[0].dim(0)]);
        let each =
            (parameters.take(0, &windows), frames.take(0, &windows), Tensor::concat(columns, 1));
        vmap(&each, |(parameters, frame, point)| {
            let point = point.unsqueeze(0);
            let columns = Vec::from_iter((0..columns.len()).map(|n| column(&point, n)));
            Ok(within(parameters, frame, &columns)?.squeeze(0))
        })
    }

    /// Records a column for each tree, at rows of the variables and of whatever is given with them.
    pub fn columns(&self, trees: &[Tree], rows: &Tensor) -> Result<Vec<Tensor>> {
        let outputs = |columns: &[Tensor]| self.outputs(columns);
        record(&self.space.posed.system, &outputs, &self.unknowns(), &[], trees, rows)
    }
}

impl Forward for Stitched {
    fn forward(&self, points: &Tensor, _: &mut Context) -> Result<Tensor> {
        let points = points.cast(DType::F64);
        compile(|| Ok(Tensor::concat(&self.columns(&self.space.posed.system.fields, &points)?, 1)))
    }
}
