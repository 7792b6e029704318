//! What the shape of a tree tells: its terms, its orders, and where it may not be smooth.

use std::collections::{HashMap, HashSet};

use tritonia_core::Result;

use super::tree::{Node, Tree};

/// Trees that were found within another, each with a variable.
type Found = Vec<(usize, Tree)>;

impl Tree {
    pub fn derivative(&self, variable: usize) -> Result<Self> {
        Self::new(Node::Derivative(Some(variable)), vec![self.clone()])
    }

    pub fn is(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    fn is_among(&self, trees: &[Self]) -> bool {
        trees.iter().any(|tree| tree.is(self))
    }

    /// Whether it takes a value at another point.
    pub fn is_nonlocal(&self) -> bool {
        self.contains(&|node| matches!(node, Node::At | Node::Integral))
    }

    /// The highest derivative that it takes of the network, if it uses that.
    pub fn network_order(&self) -> Option<usize> {
        self.order_of(&|tree| matches!(tree.node(), Node::Output(_)), None)
    }

    pub fn uses_variable(&self, variable: usize) -> bool {
        self.contains(&|node| matches!(node, Node::Variable(own) if own == variable))
    }

    /// How often a part that `is_wanted` is differentiated at most, by `variable` or else by any.
    /// It is `None` if there is no such part.
    pub fn order_of(
        &self,
        is_wanted: &impl Fn(&Self) -> bool,
        variable: Option<usize>,
    ) -> Option<usize> {
        if is_wanted(self) {
            return Some(0);
        }
        let within = self.operands().iter().filter_map(|tree| tree.order_of(is_wanted, variable));
        let counts =
            matches!(self.node(), Node::Derivative(by) if variable.is_none() || by == variable);
        within.max().map(|order| order + usize::from(counts))
    }

    /// What it is the sum of, with signs and known factors multiplied in. `fields` stay whole.
    pub fn terms(&self, fields: &[Self]) -> Result<Vec<Self>> {
        let each = |sum: &Self, name, factor: &Self| {
            let terms = sum.terms(fields)?.into_iter();
            terms.map(|term| Self::call(name, [term, factor.clone()])).collect()
        };
        match (self.node(), self.function_name(), self.operands()) {
            _ if !self.is_learned() || self.is_among(fields) => Ok(vec![self.clone()]),
            (_, "-", [sum]) => {
                sum.terms(fields)?.into_iter().map(|term| Self::call("-", [term])).collect()
            }
            (Node::Sum, _, operands) => {
                let terms = operands.iter().map(|operand| operand.terms(fields));
                Ok(terms.collect::<Result<Vec<_>>>()?.concat())
            }
            (_, name @ ("*" | "/"), [sum, factor]) if !factor.is_learned() => {
                each(sum, name, factor)
            }
            (_, "*", [factor, sum]) if !factor.is_learned() => each(sum, "*", factor),
            _ => Ok(vec![self.clone()]),
        }
    }

    /// Whether it is a number, other than 0, times one of `fields` or a derivative of one.
    pub fn is_multiple_of(&self, fields: &[Self]) -> bool {
        let is_factor = |tree: &Self| tree.as_number().is_some_and(|number| number != 0.0);
        match (self.node(), self.function_name(), self.operands()) {
            _ if self.is_among(fields) => true,
            (Node::Derivative(_), _, [of]) | (_, "-", [of]) => of.is_multiple_of(fields),
            (_, "*" | "/", [of, factor]) if is_factor(factor) => of.is_multiple_of(fields),
            (_, "*", [factor, of]) if is_factor(factor) => of.is_multiple_of(fields),
            _ => false,
        }
    }

    /// Whether it is a sum of `fields` and their derivatives, times what does not depend on them.
    pub fn is_linear_in(&self, fields: &[Self]) -> bool {
        let is_free = |tree: &Self| !tree.contains(&|node| matches!(node, Node::Output(_)));
        match (self.node(), self.function_name(), self.operands()) {
            _ if is_free(self) || self.is_among(fields) => true,
            (Node::Sum | Node::Derivative(_) | Node::At | Node::Integral, _, all)
            | (_, "-", all) => all.iter().all(|operand| operand.is_linear_in(fields)),
            (_, "*" | "/", [of, factor]) if is_free(factor) => of.is_linear_in(fields),
            (_, "*", [factor, of]) if is_free(factor) => of.is_linear_in(fields),
            _ => false,
        }
    }

    /// Each part of it once, those within a part after it. `descends` says whose operands count.
    pub fn parts(&self, descends: &impl Fn(&Self) -> bool) -> Vec<Self> {
        let (mut seen, mut all, mut next) = (HashSet::new(), Vec::new(), vec![self.clone()]);
        while let Some(tree) = next.pop() {
            if seen.insert(tree.identity()) {
                next.extend(tree.operands().iter().rev().filter(|_| descends(&tree)).cloned());
                all.push(tree);
            }
        }
        all
    }

    /// The highest derivative that it takes of this output, by `variable` or else by any.
    pub fn order_in(&self, output: usize, variable: Option<usize>) -> Option<usize> {
        self.order_of(&|tree| matches!(tree.node(), Node::Output(n) if n == output), variable)
    }

    /// The highest derivative that it takes of the network by a variable.
    pub fn order_by(&self, variable: usize) -> Option<usize> {
        self.order_of(&|tree| matches!(tree.node(), Node::Output(_)), Some(variable))
    }

    /// Of each known `exp`, and for each `sech` or `cosh` that of a Gaussian with about its reach.
    pub fn exponents(&self) -> Result<Vec<Self>> {
        let (is_local, mut all) =
            (|tree: &Self| !matches!(tree.node(), Node::At | Node::Integral), Vec::new());
        for part in
            self.parts(&is_local).into_iter().filter(|own| !own.is_learned() && !own.uses_normal())
        {
            match (part.function_name(), part.operands()) {
                ("exp", [of]) => all.push(of.clone()),
                ("sech" | "cosh", [of]) => all.push(of.times(of)?.times(&Self::number(-0.1))?),
                _ => {}
            }
        }
        Ok(all)
    }

    /// Whether it compares the two sides of a surface.
    pub fn has_jump(&self) -> bool {
        let is_beside =
            |tree: &Self| matches!(tree.node(), Node::At) && tree.operands()[1].uses_normal();
        self.parts(&|_| true).iter().any(is_beside)
    }

    /// Whether the outputs in it depend on this variable.
    pub fn varies_with(&self, variable: usize) -> bool {
        match self.node() {
            Node::At => self.operands()[1..].iter().any(|own| own.uses_variable(variable)),
            Node::Output(_) => true,
            _ => self.operands().iter().any(|own| own.varies_with(variable)),
        }
    }

    /// Whether it uses the fields at each point, and not just their integrals.
    pub fn is_pointwise(&self) -> bool {
        let parts = self.parts(&|tree| !matches!(tree.node(), Node::Integral));
        parts.iter().any(|tree| matches!(tree.node(), Node::Output(_)))
    }

    /// Whether it uses this output other than through a derivative.
    pub fn uses_level_of(&self, output: usize) -> bool {
        let parts = self.parts(&|tree| !matches!(tree.node(), Node::Derivative(_)));
        parts.iter().any(|tree| matches!(tree.node(), Node::Output(n) if n == output))
    }

    /// Whether its value depends on the fields at another value of this variable.
    pub fn reaches_along(&self, variable: usize) -> bool {
        self.parts(&|_| true).iter().any(|tree| match (tree.node(), tree.operands()) {
            (Node::At, [of, place @ ..]) if of.is_learned() => {
                !matches!(place[variable].node(), Node::Variable(own) if own == variable)
            }
            (_, of) => {
                tree.rule().is_some_and(|rule| rule.axes.contains(&variable) && of[0].is_learned())
            }
        })
    }

    /// The wave vector of each sine and cosine of a linear function of so many variables.
    pub fn waves(&self, variables: usize) -> Vec<Vec<f64>> {
        let wave = |tree: &Self| match (tree.function_name(), tree.operands()) {
            ("sin" | "cos", [angle]) => (0..variables).map(|n| angle.slope(n)).collect(),
            _ => None,
        };
        self.parts(&|_| true).iter().filter_map(wave).collect()
    }

    /// Its derivative by a variable, if it is a linear function of the variables alone.
    fn slope(&self, variable: usize) -> Option<f64> {
        match (self.node(), self.function_name(), self.operands()) {
            (Node::Number(_), ..) => Some(0.0),
            (Node::Variable(own), ..) => Some(f64::from(own == variable)),
            (Node::Sum, _, all) => all.iter().map(|term| term.slope(variable)).sum(),
            (_, "-", [of]) => Some(-of.slope(variable)?),
            (_, "/", [of, by]) => Some(of.slope(variable)? / by.as_number()?),
            (_, "*", [a, b]) => match a.as_number() {
                Some(factor) => Some(factor * b.slope(variable)?),
                None => Some(a.slope(variable)? * b.as_number()?),
            },
            _ => None,
        }
    }

    /// All that is differentiated, with the variable. Each is NaN where its branch is not taken.
    pub fn differentiated(&self) -> Result<Found> {
        let pick = |tree: &Self| match tree.node() {
            Node::Derivative(Some(variable)) => Ok(Some((variable, tree.operands()[0].clone()))),
            _ => Ok(None),
        };
        self.gather(&pick, &mut HashMap::new())
    }

    /// Step functions, of which one changes wherever any of `trees` has a jump, a kink or a
    /// smoothed step. Jumps and kinks that do not depend on the fields count only `with_known`.
    pub fn switches(trees: &[Self], with_known: bool) -> Result<Vec<Self>> {
        let pick = |tree: &Self| {
            let switch = match (tree.function_name(), tree.operands()) {
                (
                    "<" | "<=" | ">" | ">=" | "sign" | "floor" | "ceil" | "abs" | "min" | "max",
                    _,
                ) if !with_known && !tree.is_learned() => {
                    return Ok(None);
                }
                ("<" | "<=" | ">" | ">=" | "sign" | "floor" | "ceil", _) => tree.clone(),
                ("abs" | "atan" | "atan2", [first, ..]) => Self::call("sign", [first.clone()])?,
                ("tanh" | "sigmoid" | "softplus" | "erf" | "erfc" | "exp" | "/", [first, ..])
                    if !first.is_learned() =>
                {
                    Self::call("sign", [first.clone()])?
                }
                ("min" | "max", both) => Self::call("<", both)?,
                _ => return Ok(None),
            };
            Ok(Some((0, switch)))
        };
        let (mut known, mut all) = (HashMap::new(), Vec::new());
        for tree in trees {
            all.extend(tree.gather(&pick, &mut known)?);
        }
        Ok(distinct(all).into_iter().map(|(_, switch)| switch).collect())
    }

    /// What `pick` makes of each part, at the place and in the branch where that part is evaluated.
    fn gather(
        &self,
        pick: &impl Fn(&Self) -> Result<Option<(usize, Self)>>,
        known: &mut HashMap<usize, Found>,
    ) -> Result<Found> {
        if let Some(found) = known.get(&self.identity()) {
            return Ok(found.clone());
        }
        let mut all = Vec::from_iter(pick(self)?);
        for (position, operand) in
            self.operands().iter().enumerate().filter(|_| self.rule().is_none())
        {
            for (variable, mut tree) in operand.gather(pick, known)? {
                if let (Node::At, 0) | (Node::Choice, 1 | 2) = (self.node(), position) {
                    let mut operands = self.operands().to_vec();
                    if position > 0 {
                        operands[1..].fill(Self::number(f64::NAN));
                    }
                    operands[position] = tree;
                    tree = Self::new(self.node(), operands)?;
                }
                all.push((variable, tree));
            }
        }
        let all = distinct(all);
        known.insert(self.identity(), all.clone());
        Ok(all)
    }

    /// Empty if it is no operator or function.
    pub(super) fn function_name(&self) -> &'static str {
        if let Node::Call(function) = self.node() { function.name } else { "" }
    }
}

fn distinct(mut all: Found) -> Found {
    let mut seen = HashSet::new();
    all.retain(|(variable, tree)| seen.insert((*variable, tree.identity())));
    all
}
