//! Where an equation's coefficients jump, and what must hold across such an interface.
//!
//! An equation holds as a distribution if its Dirac deltas cancel. A derivative of `A` has one, of
//! strength `n [A]`, and a derivative of that delta cannot cancel. So `diff(k*T_x, x)` asks for
//! `[T] = 0` and `[k T_x] = 0`.

use std::collections::BTreeSet;
use std::f64::consts::PI;

use tritonia_core::Result;

use super::tree::{Node, Tree};

const MOST_LAYERS: usize = 12;

/// A known function that is 1 on one side of an interface, and 0 on the other.
#[derive(Clone, Debug)]
pub(in crate::pde) struct Switch {
    pub side: Tree,
    /// Wherever it changes, one of these passes through 0.
    pub levels: Vec<Tree>,
}

fn is_comparison(tree: &Tree) -> bool {
    matches!(tree.function_name(), "<" | "<=" | ">" | ">=")
}

fn is_logical(tree: &Tree) -> bool {
    matches!(tree.function_name(), "and" | "or")
}

/// What passes through 0 where a comparison changes. That of an `abs` changes in two places.
fn levels(comparison: &Tree) -> Result<Vec<Tree>> {
    let [a, b] = [0, 1].map(|n| comparison.operands()[n].clone());
    let (a, b) = if b.function_name() == "abs" { (b, a) } else { (a, b) };
    match (a.function_name(), a.operands()) {
        ("abs", [of]) => Ok(vec![of.clone().minus(b.clone())?, of.clone().plus(b)?]),
        _ => Ok(vec![a.minus(b)?]),
    }
}

/// Whether they are a few surfaces that lie side by side, as the faces of a slab or a shell do. What lies
/// beyond one face then needs another function than what lies beyond the next, however near that is.
fn are_layers(comparisons: &[Tree], levels: &[Tree]) -> bool {
    let is_variable = |tree: &Tree| tree.contains(&|node| matches!(node, Node::Variable(_)));
    let variables = levels.iter().flat_map(|own| own.parts(&|_| true));
    let variables = BTreeSet::from_iter(variables.filter_map(|own| match own.node() {
        Node::Variable(n) => Some(n),
        _ => None,
    }));
    let compared = comparisons.iter().flat_map(Tree::operands).filter(|own| is_variable(own));
    let compared = Vec::from_iter(compared);
    let is_one_quantity = compared.iter().all(|own| own.is(compared[0]));
    (2..=MOST_LAYERS).contains(&levels.len()) && (variables.len() == 1 || is_one_quantity)
}

impl Switch {
    fn above(level: Tree) -> Result<Self> {
        Ok(Self { side: Tree::call(">", [level.clone(), Tree::number(0.0)])?, levels: vec![level] })
    }

    /// Those of all that has a jump or a kink in `tree` and does not depend on the fields.
    pub fn all_in(tree: &Tree) -> Result<Vec<Self>> {
        let is_known = |tree: &Tree| !tree.is_learned() && !tree.uses_normal();
        let is_whole = |tree: &Tree| (is_comparison(tree) || is_logical(tree)) && is_known(tree);
        let mut all = Vec::new();
        for part in
            tree.parts(&|tree| !is_whole(tree) && !matches!(tree.node(), Node::At | Node::Integral))
        {
            let level = match (part.function_name(), part.operands()) {
                _ if is_whole(&part) => {
                    let comparisons = part.parts(&is_logical).into_iter().filter(is_comparison);
                    let comparisons = Vec::from_iter(comparisons);
                    let levels =
                        comparisons.iter().map(levels).collect::<Result<Vec<_>>>()?.concat();
                    match are_layers(&comparisons, &levels) {
                        true => all.extend(
                            levels.into_iter().map(Self::above).collect::<Result<Vec<_>>>()?,
                        ),
                        false => all.push(Self { side: part, levels }),
                    }
                    continue;
                }
                _ if !is_known(&part) => continue,
                ("abs" | "sign", [of]) => of.clone(),
                ("min" | "max", [a, b]) => a.clone().minus(b.clone())?,
                ("floor" | "ceil", [of]) => Tree::call("sin", [of.times(&Tree::number(PI))?])?,
                _ => continue,
            };
            all.push(Self::above(level)?);
        }
        Ok(all)
    }
}

/// The two sides of a surface whose normal is given with each point.
#[derive(Clone, Debug)]
pub(in crate::pde) struct Sides([Vec<Tree>; 2]);

fn normal(variable: usize) -> Tree {
    Tree::leaf(Node::Given(variable))
}

impl Sides {
    /// `steps` are those that leave a surface, along each variable.
    pub fn new(steps: &[f64]) -> Result<Self> {
        let side = |sign: f64| {
            let moved = |(n, step): (usize, &f64)| {
                Tree::leaf(Node::Variable(n)).plus(normal(n).times(&Tree::number(sign * step))?)
            };
            steps.iter().enumerate().map(moved).collect::<Result<Vec<_>>>()
        };
        Ok(Self([side(1.0)?, side(-1.0)?]))
    }

    fn values(&self, tree: &Tree) -> Result<[Tree; 2]> {
        Ok([tree.at(self.0[0].clone())?, tree.at(self.0[1].clone())?])
    }

    /// The value in front less that behind.
    pub fn jump(&self, tree: &Tree) -> Result<Tree> {
        self.values(tree).and_then(|[front, back]| front.minus(back))
    }

    fn mean(&self, tree: &Tree) -> Result<Tree> {
        self.values(tree).and_then(|[front, back]| front.plus(back)?.times(&Tree::number(0.5)))
    }

    /// What must vanish on the surface for these equations to hold across it.
    pub fn conditions(&self, equations: &[Tree]) -> Result<Vec<Tree>> {
        let is_derivative = |tree: &Tree| matches!(tree.node(), Node::Derivative(Some(_)));
        let is_local = |tree: &Tree| !matches!(tree.node(), Node::At | Node::Integral);
        let (mut all, mut inner) = (Vec::new(), Vec::new());
        for equation in equations {
            all.extend(self.delta(equation, &mut inner)?.filter(Tree::is_learned));
        }
        let mut continuous: Vec<(Tree, Vec<usize>)> = Vec::new();
        for part in inner.iter().flat_map(|tree| tree.parts(&is_local)).filter(is_derivative) {
            let (Node::Derivative(Some(by)), [of]) = (part.node(), part.operands()) else {
                continue;
            };
            match continuous.iter_mut().find(|(own, _)| own.is(of)) {
                Some((_, variables)) => variables.extend((!variables.contains(&by)).then_some(by)),
                None => continuous.extend(of.is_learned().then(|| (of.clone(), vec![by]))),
            }
        }
        for (tree, variables) in continuous {
            let parts = variables.into_iter().map(|n| Tree::call("abs", [normal(n)]));
            let across = Tree::new(Node::Sum, parts.collect::<Result<_>>()?)?;
            all.push(self.jump(&tree)?.times(&across)?);
        }
        Ok(all)
    }

    /// The strength of the delta in `tree`, if it has one. What may have none goes to `inner`.
    fn delta(&self, tree: &Tree, inner: &mut Vec<Tree>) -> Result<Option<Tree>> {
        let mut terms = Vec::new();
        match (tree.node(), tree.function_name(), tree.operands()) {
            (Node::At | Node::Integral, ..) => {}
            _ if !tree.contains(&|node| matches!(node, Node::Derivative(_))) => {}
            (Node::Derivative(Some(by)), _, [of]) => {
                inner.push(of.clone());
                terms.push(self.jump(of)?.times(&normal(by))?);
            }
            (Node::Sum, _, all) => {
                for term in all {
                    terms.extend(self.delta(term, inner)?);
                }
            }
            (_, "-", [of]) => {
                terms.extend(self.delta(of, inner)?.map(|own| Tree::call("-", [own])).transpose()?);
            }
            (_, "*", [a, b]) => {
                for (of, factor) in [(a, b), (b, a)] {
                    if let Some(own) = self.delta(of, inner)? {
                        terms.push(own.times(&self.mean(factor)?)?);
                    }
                }
            }
            (_, "/", [of, by]) => {
                inner.push(by.clone());
                if let Some(own) = self.delta(of, inner)? {
                    terms.push(Tree::call("/", [own, self.mean(by)?])?);
                }
            }
            _ => inner.push(tree.clone()),
        }
        (!terms.is_empty()).then(|| Tree::new(Node::Sum, terms)).transpose()
    }
}
