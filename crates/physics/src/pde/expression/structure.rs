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
        self.contains(&|node| matches!(node, Node::At))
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
            (Node::Sum | Node::Derivative(_) | Node::At, _, all) | (_, "-", all) => {
                all.iter().all(|operand| operand.is_linear_in(fields))
            }
            (_, "*" | "/", [of, factor]) if is_free(factor) => of.is_linear_in(fields),
            (_, "*", [factor, of]) if is_free(factor) => of.is_linear_in(fields),
            _ => false,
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
    /// smoothed step.
    pub fn switches(trees: &[Self]) -> Result<Vec<Self>> {
        let pick = |tree: &Self| {
            let switch = match (tree.function_name(), tree.operands()) {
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
        for (position, operand) in self.operands().iter().enumerate() {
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
    fn function_name(&self) -> &'static str {
        if let Node::Call(function) = self.node() { function.name } else { "" }
    }
}

fn distinct(mut all: Found) -> Found {
    let mut seen = HashSet::new();
    all.retain(|(variable, tree)| seen.insert((*variable, tree.identity())));
    all
}
