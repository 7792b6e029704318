//! The variable along which a problem can be solved one window after another.

use tritonia_core::Result;

use super::interfaces::crossings;
use super::{Block, Region, Role, Stratum, at_level};
use crate::pde::expression::{Node, Switch, Tree};
use crate::pde::system::System;

/// More jumps of a forcing than this would each cost a window.
const MOST_BREAKS: usize = 2000;

/// The points along time at which the exponents of pulses are looked at.
const SCANNED: usize = 4096;
/// A pulse gets a window of so many of its widths to each side, unless that is this share of the range.
const PULSE: [f64; 2] = [8.0, 0.02];

pub(in crate::pde::adaptive) struct Time {
    pub variable: usize,
    /// From where the conditions are given to an end of the range: one way, or both.
    pub legs: Vec<[f64; 2]>,
    /// Where something jumps that depends on time alone, and around brief pulses.
    pub breaks: Vec<f64>,
    /// That of the forcing, if all its waves share one.
    pub period: Option<f64>,
    /// The number of the block that joins windows.
    pub handover: usize,
}

impl Time {
    /// If there is one, marks the initial conditions among `blocks`, and adds the handover.
    pub(super) fn find(system: &System, blocks: &mut Vec<Block>) -> Result<Option<Self>> {
        let variables = &system.domain.variables;
        let mut candidates = Vec::from_iter((0..variables.len()).rev());
        candidates.sort_by_key(|&n| !matches!(variables[n].name.as_str(), "t" | "time"));
        let is_square = system.equations() >= system.fields.len() && system.unknowns.is_empty();
        let found = candidates.into_iter().find_map(|n| Some((n, start(system, blocks, n)?)));
        let Some((variable, start)) = found.filter(|_| is_square) else { return Ok(None) };
        for stratum in blocks.iter_mut().flat_map(|block| &mut block.strata) {
            if !places(system, &stratum.region, variable).is_empty() {
                stratum.is_first = Some(true);
            }
        }
        let mut trees = Vec::new();
        for (field, order) in system.fields.iter().zip(orders(system, variable)) {
            let mut tree = field.clone();
            for _ in 0..order {
                trees.push(tree.clone().minus(Tree::leaf(Node::Given(trees.len())))?);
                tree = tree.derivative(variable)?;
            }
        }
        let (later, count) =
            (Stratum { is_first: Some(false), ..Stratum::of(Region::Start) }, trees.len());
        blocks.push(Block::implied(Role::Handover, "the start of a window", trees, later, count));
        let range = &variables[variable];
        let ends = [range.high, range.low].into_iter();
        let legs = ends.filter(|end| (end - start).abs() > 1e-12 * range.width());
        let (legs, breaks) = (legs.map(|end| [start, end]).collect(), breaks(system, variable)?);
        Ok(Some(Self {
            variable,
            legs,
            breaks,
            period: period(system, variable),
            handover: blocks.len() - 1,
        }))
    }

    /// Whether a switch depends on time alone.
    pub fn owns(variable: usize, switch: &Switch) -> bool {
        !switch.side.contains(&|node| matches!(node, Node::Variable(own) if own != variable))
    }
}

/// The highest derivative of each field by a variable, in the equations.
fn orders(system: &System, variable: usize) -> Vec<usize> {
    let terms = &system.groups[0].terms;
    let order = |n| terms.iter().filter_map(|own| own.residual.order_in(n, Some(variable))).max();
    (0..system.fields.len()).map(|n| order(n).unwrap_or(0)).collect()
}

/// The values of a variable that a region is confined to. It is empty if it runs along the range.
fn places(system: &System, region: &Region, variable: usize) -> Vec<f64> {
    let range = &system.domain.variables[variable];
    match region {
        Region::Part(part) => match part.strip_prefix(range.name.as_str()) {
            Some("_min") => vec![range.low],
            Some("_max") => vec![range.high],
            _ => Vec::new(),
        },
        Region::Line(point) => point[variable].into_iter().collect(),
        Region::Rows(rows) => rows.iter().map(|row| row[variable]).collect(),
        _ => Vec::new(),
    }
}

/// The one value of a variable at which there are as many conditions as its derivatives need.
pub(super) fn start(system: &System, blocks: &[Block], variable: usize) -> Option<f64> {
    let domain = &system.domain;
    let is_free = !domain.variables[variable].is_periodic && !domain.spanned().contains(&variable);
    let mut trees = system.terms().map(|term| &term.residual);
    if !is_free || trees.any(|tree| tree.reaches_along(variable)) {
        return None;
    }
    let (mut all, mut given) = (Vec::new(), 0);
    for block in blocks {
        for Stratum { region, .. } in &block.strata {
            let own = places(system, region, variable);
            let is_whole = matches!(region, Region::Part(_)) || domain.variables.len() == 1;
            if !own.is_empty() && (!is_whole || block.role == Role::Measurement) {
                return None;
            }
            given += if own.is_empty() { 0 } else { block.terms.len() };
            all.extend(own);
        }
    }
    let needed = orders(system, variable).iter().sum();
    let first = all.first().filter(|first| all.iter().all(|own| own == *first));
    first.filter(|_| (1..=given).contains(&needed)).copied()
}

fn period(system: &System, variable: usize) -> Option<f64> {
    let waves = system.terms().flat_map(|term| term.residual.waves(system.domain.variables.len()));
    let frequencies = Vec::from_iter(waves.map(|own| own[variable].abs()).filter(|own| *own > 0.0));
    let lowest = frequencies.iter().copied().min_by(f64::total_cmp)?;
    let are_multiples =
        frequencies.iter().all(|own| (own / lowest - (own / lowest).round()).abs() < 1e-9);
    let period = std::f64::consts::TAU / lowest;
    (are_multiples && period < 0.4 * system.domain.variables[variable].width()).then_some(period)
}

fn breaks(system: &System, variable: usize) -> Result<Vec<f64>> {
    let (range, mut all) = (&system.domain.variables[variable], Vec::new());
    let line = Vec::from_iter(system.domain.variables.iter().map(|own| own.at(0.5)));
    for term in system.terms() {
        for switch in Switch::all_in(&term.residual)? {
            if Time::owns(variable, &switch) {
                let found = crossings(system, &switch, &[(line.clone(), variable)], 1 << 16)?;
                all.extend(found.iter().map(|row| row[variable]));
            }
        }
    }
    all.extend(pulses(system, variable)?);
    all.sort_by(f64::total_cmp);
    all.dedup_by(|a, b| (*a - *b).abs() < 1e-10 * range.width());
    all.truncate(MOST_BREAKS);
    Ok(all)
}

/// The times before and after each pulse such as `exp(-((t - c)/w)^2)` or `sech((t - c)/w)` that points
/// might miss. Its exponent is smooth, however brief it is.
fn pulses(system: &System, variable: usize) -> Result<Vec<f64>> {
    let (ranges, mut exponents) = (&system.domain.variables, Vec::new());
    for term in system.terms() {
        exponents.extend(
            term.residual.exponents()?.into_iter().filter(|own| own.uses_variable(variable)),
        );
    }
    let range = &ranges[variable];
    let row = |n: usize| {
        let mut row = Vec::from_iter(ranges.iter().map(|own| own.at(0.5)));
        row[variable] = range.at((n as f64 - 1.0) / SCANNED as f64);
        row
    };
    let mut all = Vec::new();
    if exponents.is_empty() {
        return Ok(all);
    }
    for values in at_level(system, 0.0, &exponents, &Vec::from_iter((0..SCANNED + 3).map(row)))? {
        for (n, own) in
            values.windows(3).enumerate().filter(|(_, own)| own[1] > own[0] && own[1] >= own[2])
        {
            let curvature = 2.0 * own[1] - own[0] - own[2];
            let middle = (n as f64 + 0.5 * (own[2] - own[0]) / curvature) / SCANNED as f64;
            let reach = PULSE[0] / curvature.sqrt() / SCANNED as f64;
            let ends = [middle - reach, middle + reach].into_iter();
            all.extend(
                ends.filter(|end| reach < PULSE[1] && (0.0..1.0).contains(end))
                    .map(|end| range.at(end)),
            );
        }
    }
    Ok(all)
}
