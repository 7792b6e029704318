//! The residuals of a function, and their derivatives, at any number of rows.
//!
//! Each is a plan for a tile of rows, compiled when it is first needed. Windows, scales and points
//! are its inputs, so it lasts as long as the shape of the basis does.

use std::collections::HashMap;
use std::ops::Range;

use tritonia_core::internal::{Gram, Tile, prepare};
use tritonia_core::{
    DType, Prepared, Result, Slice, SliceMut, Tensor, Workspace, grad, jvp, threads,
    value_and_grad, vmap,
};
use tritonia_learn::train::Ranks;

use super::basis::{Basis, Function, Space, sides};
use crate::pde::expression::{Node, Tree};
use crate::pde::network::record;

/// The lengths of tiles.
const TILES: [usize; 4] = [8, 64, 256, 1024];
/// About how many rows of the Jacobian are held at once, and how many numbers at most.
const JACOBIAN_ROWS: usize = 512;
const JACOBIAN_NUMBERS: usize = 1 << 23;
const KEPT_SHAPES: usize = 4;
/// Work is counted in the multiply-adds of a large product, two to each. These are what else costs
/// as much: a plan's compiling, a call, a parameter in a value, and one in a row of the Jacobian.
const COMPILE_WORK: f64 = 1e9;
const CALL_WORK: f64 = 5e5;
const VALUE_WORK: f64 = 10.0;
const JACOBIAN_WORK: f64 = 80.0;
/// By how much a coefficient of a series is cheaper than that.
const SERIES_SAVING: f64 = 0.75;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
enum Kind {
    Values,
    Tangents,
    Pullback,
    Jacobian,
    Response,
}

type EachTile<'a> = dyn FnMut(Range<usize>, Tile) -> Result<()> + 'a;
type OfShape = HashMap<(usize, Kind, usize), Prepared>;

pub(super) struct Plans<'a> {
    pub space: &'a Space,
    pub ranks: Ranks,
    /// All that has been spent since it was last taken.
    pub work: f64,
    /// The most recently used last.
    shapes: Vec<(Basis, OfShape)>,
    /// For each block, how many functions of a point it takes: the outputs and their derivatives.
    jets: Vec<f64>,
    workspace: Option<Workspace>,
    buffer: Vec<f64>,
}

/// One block's rows, for one function.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    pub function: &'a Function,
    pub block: usize,
    pub rows: &'a [f64],
}

/// An input of a plan, after the parameters, the frame and the rows.
#[derive(Clone, Copy)]
enum Extra<'a> {
    Whole(&'a [f64]),
    /// So many numbers for each row, and what the rows that fill up a tile get.
    ByRow(&'a [f64], usize, f64),
}

impl<'a> Plans<'a> {
    pub fn new(space: &'a Space, ranks: &Ranks) -> Self {
        let jets = (0..=space.posed.of_fields()).map(|block| {
            let parts = Vec::from_iter(
                space.posed.trees(block).iter().flat_map(|own| own.parts(&|_| true)),
            );
            let derivatives = parts.iter().filter(|own| matches!(own.node(), Node::Derivative(_)));
            let most = (space.posed.variables() + 1).pow(2);
            let own_nodes = parts
                .iter()
                .filter_map(Tree::rule)
                .filter(|rule| rule.axes.len() < space.posed.variables());
            let elsewhere = parts.iter().any(|own| matches!(own.node(), Node::At));
            let places = 1
                + usize::from(elsewhere)
                + own_nodes.map(|rule| rule.nodes[1].shape()[0]).sum::<usize>() / 2;
            ((1 + derivatives.count() / space.posed.fields()).min(most) * places) as f64
        });
        let (ranks, jets) = (ranks.clone(), jets.collect());
        Self {
            space,
            ranks,
            work: 0.0,
            shapes: Vec::new(),
            jets,
            workspace: None,
            buffer: Vec::new(),
        }
    }

    pub fn terms(&self, block: usize) -> usize {
        let posed = &self.space.posed;
        posed.blocks.get(block).map_or(2 * posed.fields(), |own| own.terms.len())
    }

    fn count(&self, at: At) -> usize {
        at.rows.len() / self.space.posed.width(at.block)
    }

    /// Each term at each row, row after row.
    pub fn values(&mut self, at: At) -> Result<Vec<f64>> {
        self.by_row(at, Kind::Values, &[])
    }

    /// How those change as the parameters move in a `direction`.
    pub fn tangents(&mut self, at: At, direction: &[f64]) -> Result<Vec<f64>> {
        self.by_row(at, Kind::Tangents, &[Extra::Whole(direction)])
    }

    /// How those change as waves are added to the outputs. `wave` is the wave vector, the phase and
    /// the height for each output, and `stretches` has a factor on the wave vector for each row.
    pub fn response(&mut self, at: At, stretches: &[f64], wave: &[f64]) -> Result<Vec<f64>> {
        let stretches = Extra::ByRow(stretches, self.space.posed.variables(), 1.0);
        self.by_row(at, Kind::Response, &[stretches, Extra::Whole(wave)])
    }

    /// Adds this rank's part of the gradient of the terms' sum, each times its `weight`, to `sums`.
    pub fn pull_back(&mut self, at: At, weights: &[f64], sums: &mut [f64]) -> Result<()> {
        let weights = Extra::ByRow(weights, self.terms(at.block), 0.0);
        self.run(at, Kind::Pullback, &[weights], &mut |_, own| {
            sums.iter_mut().zip(own.values()?).for_each(|(sum, own)| *sum += own);
            Ok(())
        })
    }

    /// Adds this rank's rows of the Jacobian, in these `columns` and each times its weight.
    pub fn add_rows(
        &mut self,
        at: At,
        weights: &[f64],
        columns: &[usize],
        gram: &mut Gram,
    ) -> Result<()> {
        let (terms, pitch) = (self.terms(at.block), at.function.parameters.len());
        self.work += weights.len() as f64 * (columns.len() as f64 + 48.0).powi(2);
        self.run(at, Kind::Jacobian, &[], &mut |rows, tile| {
            gram.add(tile, pitch, columns, &weights[rows.start * terms..rows.end * terms])
        })
    }

    fn by_row(&mut self, at: At, kind: Kind, extras: &[Extra]) -> Result<Vec<f64>> {
        let terms = self.terms(at.block);
        let mut all = vec![0.0; self.count(at) * terms];
        self.run(at, kind, extras, &mut |rows, own| {
            all[rows.start * terms..rows.end * terms]
                .copy_from_slice(&own.values()?[..rows.len() * terms]);
            Ok(())
        })?;
        self.ranks.sum(&mut all).map(|()| all)
    }

    /// Gives `each` the output for each tile of this rank's rows.
    fn run(&mut self, at: At, kind: Kind, extras: &[Extra], each: &mut EachTile) -> Result<()> {
        let (count, terms, length) =
            (self.count(at), self.terms(at.block), at.function.parameters.len());
        let (width, frame) = (self.space.posed.width(at.block), at.function.frame.numbers());
        let per_row = self.jets[at.block]
            * (length as f64 - SERIES_SAVING * self.space.network_start(&at.function.basis) as f64
                + 200.0)
            * match kind {
                Kind::Values => VALUE_WORK,
                Kind::Jacobian => JACOBIAN_WORK * terms as f64,
                _ => 2.5 * VALUE_WORK,
            };
        self.work += CALL_WORK + count as f64 * per_row;
        let longest = match kind {
            Kind::Jacobian => (JACOBIAN_ROWS.min(JACOBIAN_NUMBERS / length) / terms).max(TILES[0]),
            _ => TILES[TILES.len() - 1],
        };
        let mut rest = self.ranks.share(count);
        while !rest.is_empty() {
            let fitting = TILES.into_iter().find(|&tile| 2 * tile > rest.len()).unwrap_or(longest);
            let tile = fitting.min(longest);
            let rows = rest.start..rest.end.min(rest.start + tile);
            rest.start = rows.end;
            let mut points = at.rows[rows.start * width..rows.end * width].to_vec();
            (rows.len()..tile).for_each(|_| points.extend_from_within(..width));
            let extras = Vec::from_iter(extras.iter().map(|extra| match *extra {
                Extra::Whole(values) => std::borrow::Cow::from(values),
                Extra::ByRow(values, width, filler) => {
                    let mut own = values[rows.start * width..rows.end * width].to_vec();
                    own.resize(tile * width, filler);
                    own.into()
                }
            }));
            let mut inputs = vec![&at.function.parameters[..], &frame, &points];
            inputs.extend(extras.iter().map(|own| &own[..]));
            self.make_ready(at, kind, tile, &inputs)?;
            let plan = &self.shapes[self.shapes.len() - 1].1[&(at.block, kind, tile)];
            let inputs = Vec::from_iter(inputs.into_iter().map(Slice::from));
            if let Some(tile) = Tile::on_device(plan, &inputs)? {
                each(rows, tile)?;
                continue;
            }
            let size = plan.outputs().map(|(_, shape)| shape.iter().product::<usize>()).sum();
            self.buffer.resize(self.buffer.len().max(size), 0.0);
            let workspace = match &mut self.workspace {
                Some(workspace) => workspace,
                none => none.insert(plan.workspace(threads()?)?),
            };
            plan.run(&inputs, &mut [SliceMut::from(&mut self.buffer[..size])], workspace)?;
            each(rows, Tile::Host(&self.buffer[..size]))?;
        }
        Ok(())
    }

    /// Puts the basis's shape last, with this plan.
    fn make_ready(&mut self, at: At, kind: Kind, tile: usize, inputs: &[&[f64]]) -> Result<()> {
        let basis = &at.function.basis;
        let is_own = |own: &Basis| own.room == basis.room && own.widths == basis.widths;
        let known = self.shapes.iter().position(|(own, _)| is_own(own));
        let mut own =
            known.map_or_else(|| (basis.clone(), OfShape::new()), |n| self.shapes.remove(n));
        self.shapes.drain(..self.shapes.len().saturating_sub(KEPT_SHAPES - 1));
        if let std::collections::hash_map::Entry::Vacant(entry) =
            own.1.entry((at.block, kind, tile))
        {
            let example = |(number, values): (usize, &&[f64])| {
                let is_by_row = number == 2 || number == 3 && kind != Kind::Tangents;
                let shape =
                    if is_by_row { vec![tile, values.len() / tile] } else { vec![values.len()] };
                Tensor::new(values, shape)
            };
            let examples = inputs.iter().enumerate().map(example).collect::<Result<Vec<_>>>()?;
            let shapes = Vec::from_iter(examples.iter().map(Tensor::shape));
            let recorder =
                Recorder { space: self.space, basis, trees: self.space.posed.trees(at.block) };
            entry.insert(prepare(&examples, |inputs| {
                // Only the number of rows stays free.
                let fixed = inputs.iter().zip(&shapes).map(|(x, shape)| match shape[..] {
                    [_, width] => x.reshape([x.dim(0), width.into()]),
                    _ => x.reshape(shape.clone()),
                });
                Ok(vec![recorder.record(kind, &Vec::from_iter(fixed))?])
            })?);
        }
        self.shapes.push(own);
        Ok(())
    }

    /// Counts the compiling that a new shape of basis needs. The count must not depend on what this
    /// process happens to have compiled, or a resumed run would differ.
    pub fn charge_for(&mut self, old: &Basis, new: &Basis) {
        if old.room != new.room || old.widths != new.widths {
            self.work += COMPILE_WORK * (4 * self.space.posed.blocks.len()) as f64;
        }
    }
}

struct Recorder<'a> {
    space: &'a Space,
    basis: &'a Basis,
    trees: Vec<Tree>,
}

type Addition<'a> = &'a dyn Fn(&[Tensor]) -> Result<Tensor>;

impl Recorder<'_> {
    /// `[rows, trees]`, with an `addition` to the outputs.
    fn table(
        &self,
        trees: &[Tree],
        parts: &[Tensor],
        [frame, rows]: [&Tensor; 2],
        addition: Option<Addition>,
        known: &[(Tree, Tensor)],
    ) -> Result<Tensor> {
        let outputs = |columns: &[Tensor]| {
            let own = self.space.outputs(self.basis, parts, frame, columns)?;
            addition.map_or(Ok(own.clone()), |addition| Ok(own + addition(columns)?))
        };
        let (system, mut unknowns) = (&self.space.posed.system, self.space.unknowns(parts));
        unknowns.push(frame.at(0, -1));
        Ok(Tensor::concat(&record(system, &outputs, &unknowns, known, trees, rows)?, 1))
    }

    /// `[rows, terms times parameters]`.
    fn jacobian(&self, parts: &Vec<Tensor>, frame: &Tensor, rows: &Tensor) -> Result<Tensor> {
        // An integral over all variables is differentiated once, and each row gets its linearisation.
        let (mut shared, first) = (Vec::new(), rows.slice_by(0, 0, 1, 1));
        for tree in self.trees.iter().flat_map(Tree::integrals) {
            if tree.rule().is_some_and(|rule| rule.axes.len() == self.space.posed.variables()) {
                let own = std::slice::from_ref(&tree);
                let both = value_and_grad(parts, |parts| {
                    Ok(self.table(own, parts, [frame, &first], None, &[])?.sum())
                })?;
                shared.push((tree, both));
            }
        }
        vmap(rows, |row| {
            let (row, mut all) = (row.unsqueeze(0), Vec::new());
            for tree in self.trees.chunks(1) {
                all.extend(grad(parts, |own| {
                    let known = shared.iter().map(|(tree, (value, slopes))| {
                        let changes = own.iter().zip(slopes).map(|(x, slope)| {
                            ((x - x.stop_gradient()) * slope.stop_gradient()).sum()
                        });
                        (tree.clone(), changes.fold(value.stop_gradient(), |sum, own| sum + own))
                    });
                    Ok(self.table(tree, own, [frame, &row], None, &Vec::from_iter(known))?.sum())
                })?);
            }
            Ok(Tensor::concat(&all, 0))
        })
    }

    fn record(&self, kind: Kind, inputs: &[Tensor]) -> Result<Tensor> {
        let (parts, frame, rows) =
            (self.space.split(self.basis, &inputs[0]), &inputs[1], &inputs[2]);
        let table = |parts: &Vec<Tensor>| self.table(&self.trees, parts, [frame, rows], None, &[]);
        match kind {
            Kind::Values => table(&parts),
            Kind::Tangents => Ok(jvp(&parts, &self.space.split(self.basis, &inputs[3]), table)?.1),
            Kind::Pullback => Ok(Tensor::concat(
                &grad(&parts, |parts| Ok((table(parts)? * &inputs[3]).sum()))?,
                0,
            )),
            Kind::Jacobian => self.jacobian(&parts, frame, rows),
            Kind::Response => {
                let (posed, stretches, wave) = (&self.space.posed, &inputs[3], &inputs[4]);
                let (count, fields) = (posed.variables(), posed.fields());
                let shape = |columns: &[Tensor]| -> Result<Tensor> {
                    let turns = Tensor::concat(&self.space.scaled(frame, columns), 1)
                        * wave.slice_by(0, 0, count, 1);
                    // The nodes of an integral are not the rows.
                    let is_at_rows = columns[0].dim(0) == rows.dim(0);
                    let turns = if is_at_rows { turns * stretches } else { turns };
                    let angle =
                        turns.sum_over(1).reshape(columns[0].dims()) + wave.at(0, count as isize);
                    // A wave that ignored the sides of an interface would meet all conditions across it.
                    Ok(sides(posed, columns)?
                        .iter()
                        .fold(angle, |angle, side| angle + side * 0.7)
                        .sin())
                };
                let (none, heights) =
                    (Tensor::zeros([fields], DType::F64), wave.slice_by(0, count + 1, fields, 1));
                let with = |heights: &Tensor| {
                    let addition = |columns: &[Tensor]| Ok(shape(columns)? * heights);
                    self.table(&self.trees, &parts, [frame, rows], Some(&addition), &[])
                };
                Ok(jvp(&none, &heights, with)?.1)
            }
        }
    }
}
