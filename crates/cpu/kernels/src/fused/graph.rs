//! Steps rewritten as the operations that the machine has.
//!
//! Everything that affects rounding is settled here, before shapes are known.

use smallvec::SmallVec;

use crate::{Binary, Comparison, ElementType, Scalar, Step, Unary};

/// The signs in a multiply-add.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Signs {
    /// `a b + c`
    Sum,
    /// `a b - c`
    ProductMinus,
    /// `c - a b`
    MinusProduct,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Input(usize),
    Constant(Scalar),
    Unary(Unary),
    /// Kept apart from a negation, so that it can share a loop with the sigmoid of its operand.
    SigmoidOfNegative,
    /// `exp(-x²)`, which can likewise share a loop with `erfc(x)`.
    Bell,
    Square,
    Binary(Binary),
    Compare(Comparison),
    Select,
    Cast,
    MulAdd(Signs),
}

#[derive(Debug, PartialEq)]
pub(super) struct MachineNode {
    pub operation: Operation,
    pub element: ElementType,
    pub operands: SmallVec<[usize; 3]>,
}

/// Nodes, each after its operands. Some may be unused.
#[derive(Debug)]
pub(super) struct MachineGraph {
    pub inputs: Vec<ElementType>,
    pub nodes: Vec<MachineNode>,
    pub outputs: Vec<usize>,
}

pub(super) fn is_float(element: ElementType) -> bool {
    matches!(element, ElementType::F32 | ElementType::F64)
}

impl MachineGraph {
    pub fn new(inputs: &[ElementType], steps: &[Step], outputs: &[usize], contracts: bool) -> Self {
        let mut uses = vec![0; steps.len()];
        for step in steps.iter().flat_map(|step| step.operands()).chain(outputs.iter().copied()) {
            uses[step] += 1;
        }
        let mut may_contract = vec![contracts; steps.len()];
        for step in steps {
            // A softmax subtracts the largest of the rounded products, which must then give zero.
            if let &Step::Unary(Unary::Exp, exponent) = step {
                may_contract[exponent] &= !matches!(steps[exponent], Step::Binary(Binary::Sub, ..));
            }
        }
        let mut graph = Self { inputs: inputs.to_vec(), nodes: Vec::new(), outputs: Vec::new() };
        let mut nodes = Vec::with_capacity(steps.len());
        for (&step, may_contract) in steps.iter().zip(may_contract) {
            let node =
                may_contract.then(|| graph.multiply_add(step, steps, &uses, &nodes)).flatten();
            nodes.push(node.unwrap_or_else(|| graph.translate(step, &nodes)));
        }
        graph.outputs = outputs.iter().map(|&step| nodes[step]).collect();
        graph
    }

    /// The node of a sum or difference that is the only use of a product.
    fn multiply_add(
        &mut self,
        step: Step,
        steps: &[Step],
        uses: &[usize],
        nodes: &[usize],
    ) -> Option<usize> {
        let candidates = match step {
            Step::Binary(Binary::Add, a, b) => [(b, a, Signs::Sum), (a, b, Signs::Sum)],
            Step::Binary(Binary::Sub, a, b) => {
                [(b, a, Signs::MinusProduct), (a, b, Signs::ProductMinus)]
            }
            _ => return None,
        };
        candidates.into_iter().find_map(|(product, addend, signs)| {
            let Step::Binary(Binary::Mul, a, b) = steps[product] else { return None };
            let element = self.common_type(nodes[product], nodes[addend]);
            let operands = [a, b, addend].map(|step| nodes[step]);
            (uses[product] == 1 && is_float(element))
                .then(|| self.push(Operation::MulAdd(signs), element, &operands))
        })
    }

    fn translate(&mut self, step: Step, nodes: &[usize]) -> usize {
        let mut operands: SmallVec<[usize; 3]> = step.operands().map(|step| nodes[step]).collect();
        let (operation, element) = match step {
            Step::Input(input) => (Operation::Input(input), self.inputs[input]),
            Step::Constant(value) => (Operation::Constant(value), value.element_type()),
            Step::Unary(Unary::Sigmoid, x)
                if self.nodes[nodes[x]].operation == Operation::Unary(Unary::Neg) =>
            {
                operands.clone_from(&self.nodes[nodes[x]].operands);
                (Operation::SigmoidOfNegative, self.nodes[nodes[x]].element)
            }
            Step::Unary(Unary::Exp, x) if self.root_of_negative_square(nodes[x]).is_some() => {
                operands = self.root_of_negative_square(nodes[x]).into_iter().collect();
                (Operation::Bell, self.nodes[nodes[x]].element)
            }
            Step::Unary(op, x) => (Operation::Unary(op), self.nodes[nodes[x]].element),
            Step::Binary(Binary::Mul, a, b) if a == b && is_float(self.nodes[nodes[a]].element) => {
                operands.pop();
                (Operation::Square, self.nodes[nodes[a]].element)
            }
            Step::Binary(op, a, b) => (Operation::Binary(op), self.common_type(nodes[a], nodes[b])),
            Step::Cast(element, x) => return self.cast(nodes[x], element),
            Step::Compare(comparison, a, b) => {
                self.common_type(nodes[a], nodes[b]);
                (Operation::Compare(comparison), ElementType::Bool)
            }
            Step::Select(mask, a, b) => {
                assert_eq!(self.nodes[nodes[mask]].element, ElementType::Bool, "a mask's type");
                (Operation::Select, self.common_type(nodes[a], nodes[b]))
            }
        };
        self.push(operation, element, &operands)
    }

    /// `x`, if the node is `-x²`.
    fn root_of_negative_square(&self, node: usize) -> Option<usize> {
        let operand_of = |node: usize, operation| {
            (self.nodes[node].operation == operation).then(|| self.nodes[node].operands[0])
        };
        operand_of(operand_of(node, Operation::Unary(Unary::Neg))?, Operation::Square)
    }

    fn cast(&mut self, from: usize, element: ElementType) -> usize {
        // A choice between 1 and 0 can stay in a chain.
        let choices = match (self.nodes[from].element, element) {
            (from_element, _) if from_element == element => return from,
            (ElementType::Bool, ElementType::F32) => [1.0, 0.0].map(Scalar::F32),
            (ElementType::Bool, ElementType::F64) => [1.0, 0.0].map(Scalar::F64),
            _ => return self.push(Operation::Cast, element, &[from]),
        };
        let [one, zero] = choices.map(|value| self.push(Operation::Constant(value), element, &[]));
        self.push(Operation::Select, element, &[from, one, zero])
    }

    /// The type that a node computes in: its own, or that of what it compares.
    pub fn working_type(&self, node: &MachineNode) -> ElementType {
        match node.operation {
            Operation::Compare(_) => self.nodes[node.operands[0]].element,
            _ => node.element,
        }
    }

    fn common_type(&self, a: usize, b: usize) -> ElementType {
        assert_eq!(self.nodes[a].element, self.nodes[b].element, "the types of two operands");
        self.nodes[a].element
    }

    fn push(&mut self, operation: Operation, element: ElementType, operands: &[usize]) -> usize {
        self.nodes.push(MachineNode { operation, element, operands: operands.into() });
        self.nodes.len() - 1
    }
}
