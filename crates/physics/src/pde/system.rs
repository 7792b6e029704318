//! A problem that has been read and checked: its domain, and the terms of its loss.

use std::sync::Arc;

use tritonia_core::{Result, ensure};

use super::condition::Place;
use super::domain::{Domain, positions, rows, values};
use super::expression::{NETWORK, Names, Node, Output, Tree};
use super::{Condition, Field, Problem, Text, Unknown};

#[derive(Clone, Debug)]
pub(super) struct System {
    pub domain: Arc<Domain>,
    pub fields: Vec<Tree>,
    /// The network's outputs, as the fields use them.
    pub outputs: Vec<Tree>,
    pub unknowns: Vec<Unknown>,
    /// The equations, and then each condition.
    pub groups: Vec<Group>,
}

/// Terms that share their points.
#[derive(Clone, Debug)]
pub(super) struct Group {
    pub site: Site,
    /// Which points to keep, and its text.
    pub filter: Option<(Tree, Text)>,
    pub terms: Vec<Term>,
}

#[derive(Clone, Debug)]
pub(super) enum Site {
    Interior,
    Boundary {
        parts: Vec<Text>,
        points_per_part: Option<usize>,
    },
    /// Each is the variables, and then any measured value.
    Rows(Vec<Vec<f64>>),
}

/// One mean square of the loss.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub name: String,
    pub text: Text,
    pub residual: Tree,
    pub weight: f64,
    /// Which part of a complex or a vector equation it is, as in `_2_im`.
    pub part: String,
}

impl System {
    pub fn new(problem: &Problem) -> Result<Self> {
        let domain = Domain::new(&problem.variables, &problem.shapes, problem.cloud.as_ref())?;
        let domain = Arc::new(domain);
        ensure!(!problem.fields.is_empty(), "the problem has no fields");
        ensure!(!problem.equations.is_empty(), "the problem has no equations");
        let outputs = problem.fields.iter().enumerate().map(|(n, field)| output(n, field, &domain));
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let mut names = names(problem, &outputs, &domain)?;
        let fields = problem.fields.iter().map(|field| field_tree(field, &mut names));
        let fields = fields.collect::<Result<_>>()?;

        let mut terms = Vec::new();
        for (position, (text, weight)) in problem.equations.iter().enumerate() {
            let name = numbered("equation", position, problem.equations.len());
            terms.extend(Term::all(
                &name,
                text,
                without_normal(names.equation(text)?, text)?,
                *weight,
            )?);
        }
        let mut groups = vec![Group { site: Site::Interior, filter: None, terms }];
        for condition in &problem.conditions {
            let default = format!("condition_{}", groups.len());
            let name = condition.name.as_ref().map_or(default, |name| name.as_str().into());
            groups.push(Group::new(condition, &name, &domain, &mut names)?);
        }
        let system = Self { domain, fields, outputs, unknowns: problem.unknowns.clone(), groups };
        system.check_terms(problem).map(|()| system)
    }

    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.groups.iter().flat_map(|group| &group.terms)
    }

    /// How many of the equations determine a field at each point.
    pub fn equations(&self) -> usize {
        self.groups[0].terms.iter().filter(|term| term.residual.is_pointwise()).count()
    }

    /// What no term depends on would be reported as solved while it is still the first guess.
    fn check_terms(&self, problem: &Problem) -> Result<()> {
        let is_used =
            |leaf: &dyn Fn(Node) -> bool| self.terms().any(|t| t.residual.contains(&leaf));
        let unknown = (self.unknowns.iter().enumerate())
            .find(|&(own, _)| !is_used(&|node| matches!(node, Node::Unknown(n) if n == own)));
        let field =
            self.fields.iter().zip(&problem.fields).enumerate().find(|&(own, (tree, _))| {
                let is_own = |node| matches!(node, Node::Output(n) if n == own);
                tree.contains(&is_own) && !is_used(&is_own)
            });
        if let Some(name) = unknown.map(|(_, u)| &u.name).or(field.map(|(_, (_, f))| &f.name)) {
            return Err(name.error(format_args!("`{name}` is in no equation or condition")));
        }
        for (own, (tree, field)) in self.fields.iter().zip(&problem.fields).enumerate() {
            let is_scaled = (field.scale, field.offset) != (1.0, 0.0);
            if is_scaled && !tree.contains(&|node| matches!(node, Node::Output(n) if n == own)) {
                return Err(field.name.error(format_args!(
                    "the scale and the offset are those of `{NETWORK}`, which the form of `{}` \
                     does not use",
                    field.name
                )));
            }
        }
        let is_real = problem.fields.iter().all(|field| field.part.is_none());
        if let Some(term) = self
            .terms()
            .find(|term| is_real && (term.part.ends_with("re") || term.part.ends_with("im")))
        {
            return Err(term
                .text
                .error_about("this is complex, but no field is: give one `complex = true`"));
        }
        let mut names = Vec::new();
        for Term { name, text, .. } in self.terms() {
            if names.contains(&name) {
                return Err(text.error(format_args!("two conditions are named `{name}`")));
            }
            names.push(name);
        }
        Ok(())
    }
}

/// The network's output for a field, with the variables that it does not depend on at their middles.
fn output(number: usize, field: &Field, domain: &Domain) -> Result<Tree> {
    let own = Tree::leaf(Node::Output(number));
    let Some(names) = &field.variables else { return Ok(own) };
    let axes = positions(names, &domain.variables)?;
    let coordinate = |n: usize| {
        if axes.contains(&n) {
            Tree::leaf(Node::Variable(n))
        } else {
            Tree::number(domain.variables[n].at(0.5))
        }
    };
    if axes.len() == domain.variables.len() {
        Ok(own)
    } else {
        own.at((0..domain.variables.len()).map(coordinate).collect())
    }
}

fn names(problem: &Problem, outputs: &[Tree], domain: &Arc<Domain>) -> Result<Names> {
    let mut names = Names::new(problem.variables.iter().map(|variable| &variable.name))?;
    names.geometry = Some(domain.clone());
    problem.tables.iter().try_for_each(|(name, table)| names.add_table(name, table))?;
    problem.add_constants(&mut names)?;
    for (number, Unknown { name, guess, is_positive }) in problem.unknowns.iter().enumerate() {
        if !guess.is_finite() || *is_positive && *guess <= 0.0 {
            return Err(name.error(format_args!("the guess for `{name}` cannot be {guess}")));
        }
        names.add_value(name, Tree::leaf(Node::Unknown(number)))?;
    }
    let scaled = |n: usize| {
        let Field { scale, offset, .. } = problem.fields[n];
        outputs[n].times(&Tree::number(scale))?.plus(Tree::number(offset))
    };
    for (number, Field { name, form, offset, scale, part, .. }) in problem.fields.iter().enumerate()
    {
        if !(scale.is_normal() && offset.is_finite()) {
            let fault = format!("`{name}` cannot have the scale {scale} and the offset {offset}");
            return Err(name.error(fault));
        }
        let network = match part {
            Some(part) => Tree::complex([scaled(number - part)?, scaled(number - part + 1)?])?,
            None => scaled(number)?,
        };
        let form = form.clone().unwrap_or_else(|| NETWORK.into());
        names.define(name, &form, Some(Output { network, part: *part }))?;
    }
    problem.definitions.iter().try_for_each(|(name, text)| names.define(name, text, None))?;

    let constants = problem.constants.iter().map(|(name, _)| name);
    let unknowns = problem.unknowns.iter().map(|unknown| &unknown.name);
    for name in constants.chain(unknowns).chain(problem.definitions.iter().map(|(name, _)| name)) {
        names.meaning(name)?;
    }
    Ok(names)
}

fn field_tree(field: &Field, names: &mut Names) -> Result<Tree> {
    let (tree, text) = (names.meaning(&field.name)?, field.form.as_ref().unwrap_or(&field.name));
    if tree.is_compound() {
        return Err(text.error_about("a form is one number, which is complex only if its field is"));
    }
    without_normal(tree, text)
}

pub(super) fn without_normal(tree: Tree, text: &Text) -> Result<Tree> {
    if tree.uses_normal() {
        return Err(text.error_about("this uses the normal, which only the boundary has"));
    }
    Ok(tree)
}

/// `name` for the only one, and otherwise `name_1` and so on.
fn numbered(name: &str, position: usize, count: usize) -> String {
    if count == 1 { name.into() } else { format!("{name}_{}", position + 1) }
}

impl Term {
    /// Its text, with which part of that it is.
    pub fn title(&self) -> String {
        let (text, part) = (self.text.as_str(), self.part.replace('_', " "));
        if part.is_empty() { text.into() } else { format!("{text} (part{part})") }
    }

    /// The error for having this value at a `place`.
    pub fn not_finite(&self, value: f64, place: &str) -> tritonia_core::Error {
        self.text.error_about(format_args!(
            "this is {value} at {place}: guard a root, logarithm or division, as in if(t > 0, 1/t, 0)"
        ))
    }

    /// One for each real number of a residual.
    fn all(name: &str, text: &Text, residual: Tree, weight: f64) -> Result<Vec<Self>> {
        let mut parts = residual.reals();
        parts.retain(|(label, own)| label.is_empty() || own.as_number() != Some(0.0));
        if parts.is_empty() || parts.iter().any(|(_, own)| !own.is_learned()) {
            let what = if residual.is_learned() { "a part of this" } else { "this" };
            return Err(text.error_about(format_args!(
                "{what} depends on no field, so nothing can satisfy it"
            )));
        }
        if !(0.0..f64::INFINITY).contains(&weight) {
            return Err(text.error_about(format_args!("its weight cannot be {weight}")));
        }
        let term = |(part, residual)| Self {
            name: format!("{name}{part}"),
            text: text.clone(),
            residual,
            weight,
            part,
        };
        Ok(parts.into_iter().map(term).collect())
    }
}

impl Group {
    /// Whether its first term compares with measured values.
    pub fn is_measured(&self, domain: &Domain) -> bool {
        matches!(&self.site, Site::Rows(rows) if rows[0].len() > domain.variables.len())
    }

    fn new(condition: &Condition, name: &str, domain: &Domain, names: &mut Names) -> Result<Self> {
        let Condition { place, equations, weight, points_per_part, .. } = condition;
        let is_boundary = matches!(place, Place::Parts(_));
        let placed = |tree, text| if is_boundary { Ok(tree) } else { without_normal(tree, text) };
        let mut residuals = Vec::new();
        if let Place::Measured { quantity, .. } = place {
            let tree = placed(names.expression(quantity)?, quantity)?;
            if tree.is_compound() {
                return Err(
                    quantity.error_about("a measurement is of a real number: name a part of this")
                );
            }
            residuals.push((quantity, tree.minus(Tree::leaf(Node::Given(0)))?));
        }
        for text in equations {
            residuals.push((text, placed(names.equation(text)?, text)?));
        }
        ensure!(!residuals.is_empty(), "`{name}` has no equation");
        let count = residuals.len();
        let terms = residuals.into_iter().enumerate().map(|(position, (text, residual))| {
            Term::all(&numbered(name, position, count), text, residual, *weight)
        });
        let terms = terms.collect::<Result<Vec<_>>>()?.concat();

        let filter = condition.filter.as_ref().map(|text| match names.expression(text)? {
            tree if tree.is_learned() => Err(text.error_about("this must not depend on a field")),
            tree if tree.is_compound() => Err(text.error_about("this must be a comparison")),
            tree => Ok((placed(tree, text)?, text.clone())),
        });
        let filter = filter.transpose()?;
        let blame = |error: tritonia_core::Error| {
            terms[0].text.locate(error.within(format_args!("the points of `{name}`")))
        };
        let site = match place {
            Place::Parts(parts) => {
                let trees = terms.iter().map(|term| &term.residual);
                let needs_normals = trees.chain(filter.iter().map(|f| &f.0)).any(Tree::uses_normal);
                ensure!(!parts.is_empty(), "`{name}` names no part of the boundary");
                parts.iter().try_for_each(|part| domain.check_part(part, needs_normals))?;
                Site::Boundary { parts: parts.clone(), points_per_part: *points_per_part }
            }
            Place::Points(points) => Site::Rows(rows(points, &domain.variables).map_err(blame)?),
            Place::Measured { points, values: measured, .. } => {
                let (mut rows, measured) =
                    (rows(points, &domain.variables).map_err(blame)?, values(measured)?);
                let (wanted, given) = (rows.len(), measured.len());
                ensure!(wanted == given, "`{name}` has {wanted} points, but {given} values");
                rows.iter_mut().zip(measured).for_each(|(row, value)| row.push(value));
                Site::Rows(rows)
            }
        };
        Ok(Self { site, filter, terms })
    }
}
