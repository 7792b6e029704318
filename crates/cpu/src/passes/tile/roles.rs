//! What each operation can do in a stage over one length.

use tritonia_ir::Dim;
use tritonia_ir::backend::Mode;
use tritonia_ir::dim::expr::Symbol;
use tritonia_ir::graph::rows::{BatchMap, RowAxis, batch_map};
use tritonia_ir::graph::{ConvPart, Graph, Node, Op, Reduction, Type, Value};

/// Every tile reads all weights and sums their gradient, which pays only while they stay in cache.
pub(super) const LARGEST_WEIGHT_BYTES: i64 = 384 << 10;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    /// Runs on whole arrays.
    Outside,
    /// A view of rows, made anew wherever it is used.
    View(RowAxis),
    /// Gives rows, along its first axis.
    Rows,
    /// Gives a sum over rows.
    Sum,
    /// Adds its rows into those of another array.
    Scatter,
}

pub(super) struct Analysis<'a> {
    pub graph: &'a Graph,
    pub symbol: Symbol,
    pub rows: Dim,
    pub roles: Vec<Role>,
    /// Whether the stages over these rows may round as [`Mode::Training`] allows.
    pub relaxed: bool,
}

impl<'a> Analysis<'a> {
    pub fn new(graph: &'a Graph, symbol: Symbol, mode: Mode) -> Self {
        let mut analysis =
            Self { graph, symbol, rows: Dim::symbol(symbol, 1), roles: Vec::new(), relaxed: false };
        for node in &graph.nodes {
            analysis.roles.push(analysis.role(node).unwrap_or(Role::Outside));
        }
        analysis.relaxed = mode == Mode::Training && analysis.sums_products();
        // A scatter by tiles rounds according to the batch.
        if !analysis.relaxed {
            let scatters = analysis.roles.iter_mut().filter(|role| **role == Role::Scatter);
            scatters.for_each(|role| *role = Role::Outside);
        }
        analysis
    }

    /// Whether a product is summed over the rows, as the gradient of a layer's weights is.
    fn sums_products(&self) -> bool {
        let mut parts = self.graph.nodes.iter().zip(&self.roles);
        parts.any(|(node, role)| matches!(node.op, Op::MatMul | Op::Conv(..)) && *role == Role::Sum)
    }

    /// The one axis of `ty` whose length is proportional to the rows, if the others are unrelated.
    fn row_axis(&self, ty: &Type) -> Option<usize> {
        let mut related =
            ty.shape.iter().enumerate().filter(|(_, length)| length.expr.mentions(self.symbol));
        let (axis, length) = related.next().filter(|_| related.next().is_none())?;
        (!length.exact_quotient(&self.rows)?.expr.mentions(self.symbol)).then_some(axis)
    }

    pub fn is_large(&self, ty: &Type) -> bool {
        (ty.count() * ty.dtype.size()).known().is_some_and(|bytes| bytes > LARGEST_WEIGHT_BYTES)
    }

    fn role(&self, node: &Node) -> Option<Role> {
        if matches!(node.op, Op::Scatter(Reduction::Sum, 0, _)) && self.scatters_rows(node) {
            return Some(Role::Scatter);
        }
        let (mut maps, mut lengths, mut shared) = (Vec::new(), Vec::new(), Vec::new());
        for (number, &operand) in node.operands.iter().enumerate() {
            let ty = self.graph.type_of(operand);
            if !ty.mentions(self.symbol) {
                shared.push(number);
                continue;
            }
            let at = match &self.roles[operand.node()] {
                Role::View(at) => at.clone(),
                _ => RowAxis::leading(self.row_axis(ty).filter(|&axis| axis == 0)?),
            };
            maps.push(batch_map(node, number, ty, &at, &self.rows));
            lengths.push(&ty.shape[at.axis]);
        }
        let result = node.types.first()?;
        if matches!(node.op, Op::Broadcast(_)) && maps.is_empty() {
            // The operand may have all the rows already, under another formula for their number.
            let operand = self.graph.type_of(node.operands[0]);
            let axis = self.row_axis(result).filter(|&axis| operand.shape[axis].is(1))?;
            return Some(Role::View(RowAxis::leading(axis)));
        }
        let alike = maps.windows(2).all(|pair| pair[0] == pair[1])
            && lengths.windows(2).all(|pair| pair[0] == pair[1]);
        if !alike
            || self.attributes_mention_rows(&node.op)
            || !shared.iter().all(|&number| self.can_share(node, number))
        {
            return None;
        }
        match maps.pop()? {
            BatchMap::Kept(at) if self.row_axis(result)? != at.axis => None,
            BatchMap::Kept(at) if node.op.is_view() => Some(Role::View(at)),
            BatchMap::Kept(at) => (at == RowAxis::leading(0)).then_some(Role::Rows),
            BatchMap::Summed { .. } => {
                (!result.mentions(self.symbol) && !self.is_large(result)).then_some(Role::Sum)
            }
            BatchMap::Mixed => None,
        }
    }

    fn scatters_rows(&self, node: &Node) -> bool {
        let leads = |&operand: &Value| match &self.roles[operand.node()] {
            Role::View(at) => *at == RowAxis::leading(0),
            _ => self.row_axis(self.graph.type_of(operand)) == Some(0),
        };
        let result = &node.types[0];
        node.operands.iter().all(leads)
            && self.graph.type_of(node.operands[1]).rank() == 1
            && result.dtype.is_float()
            && !result.mentions(self.symbol)
            && !self.is_large(result)
    }

    fn attributes_mention_rows(&self, op: &Op) -> bool {
        op.mentions(|symbol| symbol == self.symbol)
            && !matches!(op, Op::Broadcast(_) | Op::Reshape(_))
    }

    /// Whether every tile can take the whole of this operand.
    fn can_share(&self, node: &Node, number: usize) -> bool {
        let ty = self.graph.type_of(node.operands[number]);
        match node.op {
            Op::MatMul => {
                number == 1
                    && ty.rank() == 2
                    && node.types[0].mentions(self.symbol)
                    && !self.is_large(ty)
            }
            Op::Conv(ConvPart::Output | ConvPart::Input, _) => number == 1 && !self.is_large(ty),
            Op::SparseProduct(ref spec) => spec.indexed.get(number) == Some(&true),
            Op::Gather(axis) if number == 0 => axis == 0,
            Op::Gather(_) | Op::Scatter(..) => number == 1 && ty.rank() == 1,
            _ => false,
        }
    }

    pub fn is_view(&self, index: usize) -> bool {
        matches!(self.roles[index], Role::View(_))
    }
}
