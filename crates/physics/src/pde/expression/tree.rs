//! An expression with its names resolved. Definitions are shared between their uses.

use std::sync::Arc;

use tritonia_core::internal::untraced;
use tritonia_core::{DType, Result, bail, ensure};

use super::evaluate::{Bindings, Evaluator};
use super::functions::Function;
use super::integral::Rule;
use super::table::Pieces;

/// Walking a tree recurses, so its depth is bounded.
const DEEPEST: usize = 200;
/// The most nodes with every definition inlined. Definitions that use each other twice grow
/// exponentially.
const LARGEST: usize = 200_000;
/// The work of compiling a derivative grows steeply with its order.
const HIGHEST_ORDER: usize = 12;

#[derive(Clone, Debug)]
pub(in crate::pde) struct Tree(Arc<Branch>);

#[derive(Debug)]
struct Branch {
    node: Node,
    operands: Vec<Tree>,
    payload: Option<Arc<Payload>>,
    size: usize,
    depth: usize,
    order: usize,
}

/// The numbers of a node that has more than one.
#[derive(Debug)]
pub(in crate::pde) enum Payload {
    Rule(Rule),
    Table(Pieces),
}

#[derive(Clone, Copy, Debug)]
pub(in crate::pde) enum Node {
    Number(f64),
    Variable(usize),
    Unknown(usize),
    /// A value that comes with each point: a component of the normal, or a measurement.
    Given(usize),
    /// A column of what the network gives.
    Output(usize),
    Sum,
    Call(Function),
    /// The second operand where the first is not zero, and the third elsewhere.
    Choice,
    /// By this variable, or else along the normal.
    Derivative(Option<usize>),
    /// The first operand, with the rest in place of the variables.
    At,
    /// Of its operand, by the rule that it carries.
    Integral,
    /// The table that it carries, at its operands.
    Table,
    /// A real and an imaginary part.
    Complex,
    Vector,
}

impl Tree {
    pub fn leaf(node: Node) -> Self {
        Self(Arc::new(Branch {
            node,
            operands: Vec::new(),
            payload: None,
            size: 1,
            depth: 1,
            order: 0,
        }))
    }

    pub fn number(value: f64) -> Self {
        Self::leaf(Node::Number(value))
    }

    /// Works out what is constant, in f64 whatever the type of the problem.
    pub(super) fn new(node: Node, operands: Vec<Self>) -> Result<Self> {
        if operands.iter().any(Self::is_compound) {
            return Self::lifted(node, &operands);
        }
        // The modulus of a complex number has no slope at 0, but its square has.
        if let (Node::Call(Function { name: "^", .. }), [base, exponent]) = (node, &operands[..])
            && let ("modulus", Some(exponent)) = (base.function_name(), exponent.as_number())
        {
            return Self::call("^", [base.operands()[0].clone(), Self::number(exponent / 2.0)]);
        }
        let tree = Self::joined(node, operands, None)?;
        match (node, tree.operands()[0].as_number()) {
            (Node::Derivative(_), Some(_)) => Ok(Self::number(0.0)),
            (Node::At, Some(value)) => Ok(Self::number(value)),
            _ if tree.operands().iter().all(|operand| operand.as_number().is_some()) => {
                let outputs = &|_: &[_]| bail!("a constant does not depend on the network");
                let bindings = Bindings::new(DType::F64, outputs, &[], &[]);
                untraced(|| Evaluator::without_points(bindings).value(&tree)?.item())
                    .map(Self::number)
            }
            _ => Ok(tree),
        }
    }

    /// A node just as it is given.
    pub(super) fn joined(
        node: Node,
        operands: Vec<Self>,
        payload: Option<Arc<Payload>>,
    ) -> Result<Self> {
        let most = |measure: fn(&Branch) -> usize| {
            operands.iter().map(|operand| measure(&operand.0)).max().unwrap_or(0)
        };
        let size = 1 + operands.iter().map(|operand| operand.0.size).sum::<usize>();
        let depth = 1 + most(|branch| branch.depth);
        let order = most(|branch| branch.order) + usize::from(matches!(node, Node::Derivative(_)));
        ensure!(depth <= DEEPEST, "this is more than {DEEPEST} operations deep");
        ensure!(size <= LARGEST, "written out, this has more than {LARGEST} operations");
        ensure!(order <= HIGHEST_ORDER, "derivatives go up to order {HIGHEST_ORDER}");
        Ok(Self(Arc::new(Branch { node, operands, payload, size, depth, order })))
    }

    /// Its value where the variables are these trees.
    pub fn at(&self, place: Vec<Self>) -> Result<Self> {
        Self::new(Node::At, [vec![self.clone()], place].concat())
    }

    /// Applies an operator or a function.
    pub fn call(name: &str, operands: impl Into<Vec<Self>>) -> Result<Self> {
        let Some(function) = Function::named(name) else { bail!("`{name}` is not a function") };
        Self::new(Node::Call(function), operands.into())
    }

    pub fn plus(self, other: Self) -> Result<Self> {
        Self::new(Node::Sum, vec![self, other])
    }

    pub fn minus(self, other: Self) -> Result<Self> {
        self.plus(Self::call("-", [other])?)
    }

    pub fn times(&self, other: &Self) -> Result<Self> {
        Self::call("*", [self.clone(), other.clone()])
    }

    pub fn node(&self) -> Node {
        self.0.node
    }

    pub(super) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    pub(super) fn payload(&self) -> Option<&Payload> {
        self.0.payload.as_deref()
    }

    /// Equal for all uses of one definition.
    pub(super) fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn as_number(&self) -> Option<f64> {
        if let Node::Number(value) = self.node() { Some(value) } else { None }
    }

    pub fn contains(&self, wanted: &impl Fn(Node) -> bool) -> bool {
        wanted(self.node()) || self.operands().iter().any(|operand| operand.contains(wanted))
    }

    pub fn uses_normal(&self) -> bool {
        match self.node() {
            Node::Given(_) | Node::Derivative(None) => true,
            // Its nodes have their own.
            Node::Integral => false,
            _ => self.operands().iter().any(Self::uses_normal),
        }
    }

    /// Whether training can change its value.
    pub fn is_learned(&self) -> bool {
        self.contains(&|node| matches!(node, Node::Output(_) | Node::Unknown(_)))
    }
}
