//! Surfaces within the domain across which the fields need not be smooth.

use std::collections::{BTreeMap, BTreeSet};

use tritonia_core::{DType, Result, Rng, Tensor, ensure};

use super::{Block, Region, Role, Stratum, Time, WALL_SHARE, at_level};
use crate::pde::domain::{Halton, Solid};
use crate::pde::expression::{Geometry, Sides, Switch, Tree};
use crate::pde::network::record;
use crate::pde::statistics::dot;
use crate::pde::system::System;

/// Each is an input of the network, and multiplies the length of a series.
const MOST_INTERFACES: usize = 24;
/// How many points are looked at in search of one, and along each line if there are several variables.
const SCANNED: usize = 1 << 18;
const PER_LINE: usize = 128;
const MOST_POINTS: usize = 8192;
/// The sides are compared nearer than the domain's steps, since the gap is an error of its own in a thin layer.
const NEARER: f64 = 1e-2;
const HALVINGS: usize = 52;

pub(in crate::pde::adaptive) enum Interface {
    /// With points on it, each followed by its normal.
    Switch(Switch, Vec<Vec<f64>>),
    Shape(Solid),
}

impl Interface {
    /// 1 on one side and -1 on the other, `[points, 1]`.
    pub fn side(&self, system: &System, columns: &[Tensor]) -> Result<Tensor> {
        let side = match self {
            Self::Shape(solid) => solid.mask(columns)?.cast(DType::F64),
            Self::Switch(switch, _) => {
                let (none, rows) =
                    (|_: &[Tensor]| Ok(columns[0].clone()), Tensor::concat(columns, 1));
                record(system, &none, &[], &[], [&switch.side], &rows.stop_gradient())?
                    .swap_remove(0)
            }
        };
        Ok(side * 2.0 - 1.0)
    }
}

/// Where a switch changes along lines, each through a point and along a variable, which are cut into
/// so many pieces. Each point is followed by a unit normal.
pub(super) fn crossings(
    system: &System,
    switch: &Switch,
    lines: &[(Vec<f64>, usize)],
    pieces: usize,
) -> Result<Vec<Vec<f64>>> {
    let (variables, side) = (&system.domain.variables, std::slice::from_ref(&switch.side));
    let at = |line: usize, share: f64| {
        let (mut point, axis) = lines[line].clone();
        point[axis] = variables[axis].at(share);
        point
    };
    // The ends stay out, since a guard such as `t > 0` changes there.
    let share = |n: usize| (n as f64 / pieces as f64).clamp(1e-7, 1.0 - 1e-7);
    let scan = (0..lines.len()).flat_map(|line| (0..=pieces).map(move |n| at(line, share(n))));
    let values = at_level(system, 0.0, side, &Vec::from_iter(scan))?.swap_remove(0);
    let mut brackets = Vec::new();
    for (line, values) in values.chunks(pieces + 1).enumerate() {
        let changes = (0..pieces).filter(|&n| values[n] != values[n + 1]);
        brackets.extend(changes.map(|n| (line, values[n], [share(n), share(n + 1)])));
    }
    let stride = brackets.len().div_ceil(MOST_POINTS).max(1);
    let mut brackets = Vec::from_iter(brackets.into_iter().step_by(stride));
    for _ in 0..HALVINGS {
        let middles = brackets.iter().map(|(line, _, [a, b])| at(*line, a.midpoint(*b)));
        let values = at_level(system, 0.0, side, &Vec::from_iter(middles))?.swap_remove(0);
        for ((_, first, ends), value) in brackets.iter_mut().zip(values) {
            ends[usize::from(value != *first)] = ends[0].midpoint(ends[1]);
        }
    }
    let points = Vec::from_iter(brackets.iter().map(|(line, _, ends)| at(*line, ends[0])));
    with_normals(system, &switch.levels, points)
}

/// Appends the gradient of the level whose zero is nearest, as a unit vector.
fn with_normals(system: &System, levels: &[Tree], points: Vec<Vec<f64>>) -> Result<Vec<Vec<f64>>> {
    let (count, mut trees) = (system.domain.variables.len(), Vec::new());
    for level in levels {
        trees.push(level.clone());
        trees.extend((0..count).map(|n| level.derivative(n)).collect::<Result<Vec<_>>>()?);
    }
    let columns = at_level(system, 0.0, &trees, &points)?;
    let completed = points.into_iter().enumerate().filter_map(|(n, mut point)| {
        let each = columns.chunks(count + 1).filter_map(|own| {
            let gradient = Vec::from_iter(own[1..].iter().map(|column| column[n]));
            let length = dot(&gradient, &gradient).sqrt();
            let unit = gradient.into_iter().map(move |slope| slope / length);
            length.is_normal().then_some(((own[0][n] / length).abs(), unit))
        });
        point.extend(each.min_by(|a, b| a.0.total_cmp(&b.0))?.1);
        Some(point)
    });
    Ok(completed.collect())
}

/// Those in the domain, in a random order.
fn points_on(system: &System, switch: &Switch) -> Result<Vec<Vec<f64>>> {
    let (variables, rng) = (&system.domain.variables, &mut Rng::new(0));
    let axes = Vec::from_iter((0..variables.len()).filter(|&n| switch.side.uses_variable(n)));
    let (halton, pieces) =
        (Halton::new(variables.len(), rng), if variables.len() == 1 { 1 << 16 } else { PER_LINE });
    let line = |index: usize| {
        let mut fraction = halton.point(index / axes.len());
        (variables.iter().map(|range| range.at(fraction())).collect(), axes[index % axes.len()])
    };
    let lines =
        Vec::from_iter((0..if variables.len() == 1 { 1 } else { SCANNED / pieces }).map(line));
    let mut points = crossings(system, switch, &lines, pieces)?;
    let domain = &system.domain;
    points
        .retain(|row| [-1.0, 1.0].iter().all(|&side| domain.contains(&domain.stepped(row, side))));
    rng.shuffle(&mut points);
    Ok(points)
}

/// Whether a switch changes at every one of these points.
fn changes_at(system: &System, switch: &Switch, rows: &[Vec<f64>]) -> Result<bool> {
    let both = |row: &Vec<f64>| [-1.0, 1.0].map(|side| system.domain.stepped(row, side));
    let rows = Vec::from_iter(rows.iter().take(256).flat_map(both));
    let values = at_level(system, 0.0, std::slice::from_ref(&switch.side), &rows)?;
    Ok(values[0].chunks(2).all(|pair| pair[0] != pair[1]))
}

/// Finds them, and adds what holds across each to `blocks`.
pub(super) fn find(
    system: &System,
    time: Option<&Time>,
    blocks: &mut Vec<Block>,
) -> Result<Vec<Interface>> {
    let (count, mut all) = (system.domain.variables.len(), Vec::new());
    let equations = Vec::from_iter(system.groups[0].terms.iter().map(|own| own.residual.clone()));
    let across =
        Sides::new(&Vec::from_iter(system.domain.steps().iter().map(|step| NEARER * step)))?
            .conditions(&equations)?;
    let joined = |trees: Vec<Tree>, region| {
        let what = "what the equations imply across an interface";
        (!trees.is_empty())
            .then(|| Block::implied(Role::Condition, what, trees, Stratum::of(region), count))
    };
    for (solid, parts) in inner_shapes(system, blocks) {
        for (part, fields) in parts {
            let is_uncut = |tree: &Tree| fields.iter().all(|&n| tree.order_in(n, None).is_none());
            let uncut = across.iter().filter(|tree| is_uncut(tree)).cloned().collect();
            blocks.extend(joined(uncut, Region::Inner(part, true)));
        }
        all.push(Interface::Shape(solid));
    }
    for switch in equations.iter().map(Switch::all_in).collect::<Result<Vec<_>>>()?.concat() {
        let is_constant = (0..count).all(|n| !switch.side.uses_variable(n));
        if is_constant || time.is_some_and(|time| Time::owns(time.variable, &switch)) {
            continue;
        }
        let points = points_on(system, &switch)?;
        let mut is_known = points.is_empty();
        for earlier in &all {
            is_known |= match earlier {
                Interface::Switch(earlier, _) => changes_at(system, earlier, &points)?,
                Interface::Shape(solid) => points.iter().all(|row| {
                    let is_in = |side| solid.contains(&system.domain.stepped(row, side));
                    is_in(-1.0) != is_in(1.0)
                }),
            };
        }
        if !is_known {
            let near =
                Stratum { share: WALL_SHARE, ..Stratum::of(Region::Switch(all.len(), false)) };
            blocks[0].strata.push(near);
            blocks.extend(joined(across.clone(), Region::Switch(all.len(), true)));
            all.push(Interface::Switch(switch, points));
        }
        ensure!(
            all.len() <= MOST_INTERFACES,
            "the equations have more than {MOST_INTERFACES} different jumps and kinks: join the \
             comparisons of one material with `or`"
        );
    }
    Ok(all)
}

/// The fields that conditions speak of, for each patch by its name.
type Cuts = BTreeMap<String, BTreeSet<usize>>;

/// The shapes that have conditions within the domain.
fn inner_shapes(system: &System, blocks: &[Block]) -> Vec<(Solid, Cuts)> {
    let domain = &system.domain;
    let of_solid = |solid: &Solid| {
        let mut cuts = Cuts::new();
        for patch in solid.patches() {
            let is_on = |own: &Stratum| matches!(&own.region, Region::Inner(part, _) if patch.is_named(part, domain));
            let blocks = blocks.iter().filter(|block| block.strata.iter().any(is_on));
            let terms = Vec::from_iter(blocks.flat_map(|block| &block.terms));
            let is_cut =
                |&n: &usize| terms.iter().any(|own| own.residual.order_in(n, None).is_some());
            let name = patch.names(&domain.variables).pop().unwrap_or_default();
            cuts.insert(name, (0..system.fields.len()).filter(is_cut).collect());
        }
        cuts.values().any(|fields| !fields.is_empty()).then(|| (solid.clone(), cuts))
    };
    domain.solids().iter().filter_map(|(solid, _)| of_solid(solid)).collect()
}
