//! What can be told about a problem before solving it: its time, interfaces, corners and gauges.

mod conflicts;
mod corners;
mod counting;
mod coverage;
mod edges;
mod interfaces;
mod ratios;
mod time;

pub(super) use corners::Corner;
pub(super) use interfaces::Interface;
pub(super) use time::Time;
use tritonia_core::{Result, Rng};

use crate::pde::domain::{Domain, Halton, Surface};
use crate::pde::expression::{Node, Tree};
use crate::pde::sampling::inside;
use crate::pde::system::{Site, System, Term};
use crate::pde::{Problem, Text};

/// The shares of an equation's mean that lie next to walls and interfaces, and towards corners.
const WALL_SHARE: f64 = 0.02;
const GRADED_SHARE: f64 = 0.1;

/// A problem as blocks of residuals: its own, and those that follow from it.
pub(in crate::pde) struct Posed {
    pub(super) system: System,
    /// The system's groups come first.
    pub(super) blocks: Vec<Block>,
    pub(super) time: Option<Time>,
    pub(super) interfaces: Vec<Interface>,
    pub(super) corners: Vec<Corner>,
    /// For each field, whether its output has the scale and the offset that the user gave.
    pub(super) is_scaled: Vec<bool>,
    /// The size of one unit of each output, by the user's scale.
    pub(super) units: Vec<f64>,
    pub(super) has_forms: bool,
    pub(super) is_linear: bool,
    /// Whether it is an initial value problem in one variable, which has just one solution.
    pub(super) is_ordinary: bool,
    /// Which conditions are missing, if the form of the problem shows that.
    pub(super) lack: Option<String>,
    /// Whether a frame's `viscosity` changes the equations.
    pub(super) has_viscosity: bool,
}

/// Terms that share their points.
pub(super) struct Block {
    pub role: Role,
    pub terms: Vec<Term>,
    pub filter: Option<Tree>,
    pub strata: Vec<Stratum>,
    /// How many numbers come with each point, after the variables.
    pub given: usize,
    /// For each stratum, if the user has said.
    pub points: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Role {
    Equation,
    Condition,
    /// The fields where a window starts equal those where the one before it ends.
    Handover,
    Measurement,
    /// A field that only measurements determine is no rougher than they demand.
    Prior,
}

/// A region with a share of its block's mean.
#[derive(Clone)]
pub(super) struct Stratum {
    pub region: Region,
    pub share: f64,
    /// Whether its points are drawn towards the corners, as many in each decade of the distance.
    pub is_graded: bool,
    /// Whether it counts only in the first window, or only in the others.
    pub is_first: Option<bool>,
}

#[derive(Clone)]
pub(super) enum Region {
    Volume,
    /// Just inside the boundary.
    Walls,
    Part(String),
    /// A surface within the domain, and whether its points lie on it rather than to each side.
    Inner(String, bool),
    /// The volume, at the start of a window.
    Start,
    /// Where a switch changes, and whether the points lie on that surface rather than near it.
    Switch(usize, bool),
    /// The variables that are `None` are drawn.
    Line(Vec<Option<f64>>),
    Rows(Vec<Vec<f64>>),
}

impl Role {
    /// Whether its residuals vanish for the true solution.
    pub fn is_exact(self) -> bool {
        !matches!(self, Self::Measurement | Self::Prior)
    }
}

impl Stratum {
    fn of(region: Region) -> Self {
        Self { region, share: 1.0, is_graded: false, is_first: None }
    }
}

impl Block {
    fn new(role: Role, terms: Vec<Term>, strata: Vec<Stratum>, given: usize) -> Self {
        Self { role, terms, filter: None, strata, given, points: None }
    }

    /// For terms that the user has not written.
    fn implied(role: Role, what: &str, trees: Vec<Tree>, stratum: Stratum, given: usize) -> Self {
        let term = |residual| Term {
            name: what.into(),
            text: Text::from(what),
            residual,
            weight: 1.0,
            part: String::new(),
        };
        Self::new(role, trees.into_iter().map(term).collect(), vec![stratum], given)
    }
}

/// The values of trees at these rows, where each output is `level` everywhere.
pub(super) fn at_level(
    system: &System,
    level: f64,
    trees: &[Tree],
    rows: &[Vec<f64>],
) -> Result<Vec<Vec<f64>>> {
    conflicts::with_outputs(
        system,
        &|columns| Ok(conflicts::levels(system, level, columns)),
        trees,
        rows,
    )
}

/// What so many tries find on a surface, with the normals.
fn spread_over(surface: &Surface, tries: usize) -> Vec<Vec<f64>> {
    let halton = Halton::new(surface.dimensions(), &mut Rng::new(0));
    (0..tries).filter_map(|index| surface.point(halton.point(index))).collect()
}

impl Posed {
    /// What stages have trained has no windows, and cannot follow a singularity.
    pub fn new(problem: &Problem, system: &System, is_staged: bool) -> Result<Self> {
        let (domain, count) = (&system.domain, system.domain.variables.len());
        let mut blocks = Vec::from_iter(system.groups.iter().map(|group| {
            let (terms, filter) = (group.terms.clone(), group.filter.as_ref().map(|f| f.0.clone()));
            let block = match &group.site {
                Site::Interior => {
                    Block::new(Role::Equation, terms, vec![Stratum::of(Region::Volume)], 0)
                }
                Site::Boundary { parts, points_per_part } => {
                    let is_across = group.terms.iter().any(|term| term.residual.has_jump());
                    let strata =
                        parts.iter().map(|part| Stratum::of(region(domain, part, is_across)));
                    let block = Block::new(Role::Condition, terms, strata.collect(), count);
                    Block { points: *points_per_part, ..block }
                }
                Site::Rows(rows) => {
                    let given = rows[0].len() - count;
                    let role = if given > 0 { Role::Measurement } else { Role::Condition };
                    Block::new(role, terms, vec![Stratum::of(Region::Rows(rows.clone()))], given)
                }
            };
            Block { filter, ..block }
        }));
        gauge(system, &mut blocks)?;
        let has_forms = problem.fields.iter().any(|field| field.form.is_some());
        let lack = match counting::fault(problem, system)? {
            None if !has_forms => coverage::fault(system, &blocks)?,
            found => found,
        };
        // Measurements can stand in for conditions, but do not see a field's shortest waves there.
        let is_measured = blocks.iter().any(|block| block.role == Role::Measurement);
        let (is_open, lack) = (lack.is_some() && count > 1, lack.filter(|_| !is_measured));
        let lack = lack.or(ratios::fault(system, &blocks)?);
        let is_ordinary =
            count == 1 && time::start(system, &blocks, 0).is_some() && system.unknowns.is_empty();
        let time = if !is_staged { Time::find(system, &mut blocks)? } else { None };
        let interfaces = interfaces::find(system, time.as_ref(), &mut blocks)?;
        if !domain.is_box() {
            blocks[0].strata.push(Stratum { share: WALL_SHARE, ..Stratum::of(Region::Walls) });
        }
        let corners = corners::find(system, time.as_ref(), &blocks)?;
        for block in blocks[..system.groups.len()].iter_mut().filter(|_| !is_staged) {
            grade(domain, &corners, block);
        }
        blocks.extend(prior(system, is_open)?);
        let leaves = system.terms().flat_map(|term| term.residual.parts(&|_| true));
        let leaves = Vec::from_iter(leaves.filter(|tree| matches!(tree.node(), Node::Output(_))));
        let is_linear = system.terms().all(|term| term.residual.is_linear_in(&leaves));
        let mut has_viscosity = false;
        for term in blocks[0].terms.iter_mut().filter(|_| !is_staged && time.is_none()) {
            let own = viscous(system, &term.residual, &leaves)?;
            has_viscosity |= own.is_some();
            term.residual = own.unwrap_or(term.residual.clone());
        }
        Ok(Self {
            has_viscosity,
            is_ordinary,
            system: system.clone(),
            blocks,
            time,
            interfaces,
            corners,
            is_scaled: problem.fields.iter().map(|field| field.is_scaled).collect(),
            units: problem.fields.iter().map(|field| field.scale.abs()).collect(),
            has_forms,
            lack,
            is_linear: is_linear && system.unknowns.is_empty(),
        })
    }

    pub(super) fn variables(&self) -> usize {
        self.system.domain.variables.len()
    }

    pub(super) fn fields(&self) -> usize {
        self.system.fields.len()
    }

    pub(super) fn has_measurements(&self) -> bool {
        self.blocks.iter().any(|block| block.role == Role::Measurement)
    }

    /// The number that stands, among those of the blocks, for the fields and then the outputs.
    pub(super) fn of_fields(&self) -> usize {
        self.blocks.len()
    }

    pub(super) fn trees(&self, block: usize) -> Vec<Tree> {
        match self.blocks.get(block) {
            Some(block) => block.terms.iter().map(|term| term.residual.clone()).collect(),
            None => [&self.system.fields[..], &self.system.outputs].concat(),
        }
    }

    /// The length of a block's rows.
    pub(super) fn width(&self, block: usize) -> usize {
        self.variables() + self.blocks.get(block).map_or(0, |own| own.given)
    }
}

fn region(domain: &Domain, part: &Text, is_across: bool) -> Region {
    let name = part.as_str().to_owned();
    if domain.is_inner(&name) { Region::Inner(name, is_across) } else { Region::Part(name) }
}

/// An equation with more of its highest derivatives, if they are linear and the rest is not. The
/// amount is the unknown that follows the problem's own.
fn viscous(system: &System, equation: &Tree, leaves: &[Tree]) -> Result<Option<Tree>> {
    let (order, terms) = (equation.network_order(), equation.terms(&system.fields)?);
    let highest = Vec::from_iter(terms.into_iter().filter(|term| term.network_order() == order));
    if order < Some(2)
        || equation.is_linear_in(leaves)
        || !highest.iter().all(|own| own.is_linear_in(leaves))
    {
        return Ok(None);
    }
    let amount = Tree::leaf(Node::Unknown(system.unknowns.len()));
    highest.iter().try_fold(equation.clone(), |sum, term| sum.plus(term.times(&amount)?)).map(Some)
}

/// Adds a graded copy of each stratum that comes near a corner.
fn grade(domain: &Domain, corners: &[Corner], block: &mut Block) {
    let is_near = |row: &Vec<f64>| corners.iter().any(|corner| corner.nearness(row) < 1.0);
    for stratum in block.strata.clone().into_iter().filter(|_| !corners.is_empty()) {
        let reaches = match &stratum.region {
            Region::Volume => true,
            Region::Part(part) => spread_over(&domain.surface(part), 1024).iter().any(is_near),
            _ => false,
        };
        let share = GRADED_SHARE;
        block.strata.extend(reaches.then_some(Stratum { share, is_graded: true, ..stratum }));
    }
}

/// A pressure enters a system only through its gradient. So it is set to 0 at a point, at all times,
/// unless a condition fixes it. One at a single point is taken to hold at all times.
fn gauge(system: &System, blocks: &mut Vec<Block>) -> Result<()> {
    let (count, equations) = (system.domain.variables.len(), &system.groups[0].terms);
    for field in (0..system.fields.len()).filter(|_| system.fields.len() > 1 && count > 1) {
        let order = |by| equations.iter().filter_map(|own| own.residual.order_in(field, by)).max();
        let fixes = |block: &Block| block.terms.iter().any(|own| own.residual.uses_level_of(field));
        let varies = Vec::from_iter((0..count).map(|n| order(Some(n)) > Some(0)));
        let is_gradient = order(None) == Some(1) && varies.iter().filter(|own| **own).count() > 1;
        if !is_gradient || fixes(&blocks[0]) {
            continue;
        }
        let line = |point: &[f64]| {
            Region::Line(point.iter().zip(&varies).map(|(x, is)| is.then_some(*x)).collect())
        };
        match &mut Vec::from_iter(blocks.iter_mut().filter(|block| fixes(block)))[..] {
            [] => {
                let point = inside(system.domain.interior(&mut Rng::new(0)), 1)?;
                let (trees, place) = (vec![system.fields[field].clone()], line(&point[0]));
                blocks.push(Block::implied(
                    Role::Condition,
                    "the gauge",
                    trees,
                    Stratum::of(place),
                    0,
                ));
            }
            [Block { role: Role::Condition, terms, strata, .. }] if terms.len() == 1 => {
                if let Region::Rows(rows) = &strata[0].region
                    && let [point] = &rows[..]
                {
                    strata[0].region = line(point);
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// If there are measurements, the curvatures of the fields that have no equation of their own, or of
/// all if the problem `is_open` for lack of conditions.
fn prior(system: &System, is_open: bool) -> Result<Option<Block>> {
    let (domain, equations) = (&system.domain, &system.groups[0].terms);
    let measured = Vec::from_iter(system.groups.iter().filter(|group| group.is_measured(domain)));
    let order = |n| equations.iter().filter_map(|term| term.residual.order_in(n, None)).max();
    let is_measured = |n| measured.iter().any(|own| own.terms[0].residual.uses_level_of(n));
    let mut fields = Vec::from_iter((0..system.fields.len()).filter(|&n| order(n).is_some()));
    fields.sort_by_key(|&n| (order(n), is_measured(n)));
    fields.truncate(if measured.is_empty() {
        0
    } else if is_open {
        fields.len()
    } else {
        fields.len().saturating_sub(system.equations())
    });
    let mut trees = Vec::new();
    for field in fields.into_iter().map(|n| &system.fields[n]) {
        for variable in (0..domain.variables.len()).filter(|&n| field.varies_with(n)) {
            trees.push(field.derivative(variable)?.derivative(variable)?);
        }
    }
    let everywhere = Stratum::of(Region::Volume);
    Ok((!trees.is_empty()).then(|| Block::implied(Role::Prior, "smoothness", trees, everywhere, 0)))
}
