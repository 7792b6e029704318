//! Finds a batch whose length is not a bare symbol: the tokens or points of all samples together.
//!
//! Layers that treat `[samples, tokens, width]` token by token are rewritten on `[rows, width]`, with
//! a symbol of its own for the rows, and then tiled like any batch. Only reshapes are added.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tritonia_ir::Dim;
use tritonia_ir::backend::Mode;
use tritonia_ir::dim::expr::Expr;
use tritonia_ir::graph::{Graph, Node, Op, Reduction, Shape, Tiled, Type, Value, prune};

use super::tile::tile_by;

/// With fewer tokens in a sample, whole samples make tiles that are small enough.
const FEWEST_TOKENS: i64 = 128;

/// The same function, with stages over the rows of most layers if those are many for each sample.
pub(super) fn tile_tokens(graph: Graph, mode: Mode) -> Graph {
    let Some(tokens) = tokens(&graph) else { return graph };
    let symbol = graph.unused_symbol();
    let rows = Dim::symbol(symbol, tokens.size());
    let mut flattener = Flattener {
        source: &graph,
        target: Graph { inputs: graph.inputs.clone(), ..Graph::default() },
        tokens: &tokens,
        rows,
        whole: FxHashMap::default(),
        flat: FxHashMap::default(),
    };
    (0..graph.nodes.len()).for_each(|index| flattener.copy(index));
    flattener.target.outputs = graph.outputs.iter().map(|output| flattener.whole[output]).collect();
    let mut tiled = tile_by(&prune(&flattener.target), symbol, mode);
    tiled.replace_dims(&|length| match length.expr {
        Expr::Symbol(it) if it == symbol => tokens.clone(),
        _ => length.clone(),
    });
    for node in &mut tiled.nodes {
        if let Op::Tiled(stage) = &mut node.op
            && stage.count.expr == Expr::Symbol(symbol)
        {
            *stage = Arc::new(Tiled { count: tokens.clone(), ..Tiled::clone(stage) });
        }
    }
    tiled
}

/// The rows of most layers, unless the samples' own tiles serve better.
fn tokens(graph: &Graph) -> Option<Dim> {
    let mut votes = Vec::<(&Dim, usize)>::new();
    for node in &graph.nodes {
        match &node.op {
            Op::MatMul if node.types[0].rank() == 2 => {
                let rows = &node.types[0].shape[0];
                if !matches!(graph[node.operands[0]].op, Op::Transpose(_)) {
                    let known = votes.iter().position(|(known, _)| *known == rows);
                    votes.extend(known.is_none().then_some((rows, 0)));
                    let last = votes.len() - 1;
                    votes[known.unwrap_or(last)].1 += 1;
                }
            }
            // These mix the tokens of a sample, so every stage would end at them.
            Op::MatMul | Op::Conv(..) | Op::Fourier(..) => return None,
            _ => {}
        }
    }
    let (rows, _) = votes.into_iter().max_by_key(|&(_, votes)| votes)?;
    let mut symbols = 0;
    rows.expr.for_each_symbol(&mut |_| symbols += 1);
    let for_each_sample: i64 = rows.expr.evaluate(&|_| 1);
    (symbols > 1 || for_each_sample >= FEWEST_TOKENS).then(|| rows.clone())
}

struct Flattener<'a> {
    source: &'a Graph,
    target: Graph,
    tokens: &'a Dim,
    rows: Dim,
    /// Each value in its own shape.
    whole: FxHashMap<Value, Value>,
    /// Those that are computed with the rows as their first axis.
    flat: FxHashMap<Value, Value>,
}

impl Flattener<'_> {
    /// How many leading axes make up the tokens.
    fn token_axes(&self, shape: &[Dim]) -> Option<usize> {
        (1..=shape.len()).find(|&axes| Dim::product(&shape[..axes]) == *self.tokens)
    }

    fn flat_type(&self, ty: &Type, axes: usize) -> Type {
        Type::new(ty.dtype, [&self.rows].into_iter().chain(&ty.shape[axes..]))
    }

    fn push(&mut self, op: Op, operands: &[Value], ty: Type) -> Value {
        self.target.push(Node { op, operands: operands.into(), types: smallvec![ty] })
    }

    fn reshaped(&mut self, value: Value, ty: Type) -> Value {
        let same = *self.target.type_of(value) == ty;
        if same { value } else { self.push(Op::Reshape(ty.shape.clone()), &[value], ty) }
    }

    fn copy(&mut self, index: usize) {
        let (node, value) = (&self.source.nodes[index], Value::new(index, 0));
        if let Some(result) = self.on_rows(node) {
            if self.target.type_of(result).shape.first() == Some(&self.rows) {
                self.flat.insert(value, result);
            }
            let whole = self.reshaped(result, node.types[0].clone());
            self.whole.insert(value, whole);
        } else {
            let operands = node.operands.iter().map(|operand| self.whole[operand]).collect();
            let copy = self.target.push(Node { operands, ..node.clone() }).node();
            self.whole.extend(node.outputs(index).zip(node.outputs(copy)));
        }
    }

    /// `node` on flat operands, if it is a layer or follows from one, and keeps the tokens apart or
    /// sums over them.
    fn on_rows(&mut self, node: &Node) -> Option<Value> {
        let (source, result) = (self.source, node.types.first()?);
        let (&first, follows) =
            (node.operands.first()?, node.operands.iter().any(|it| self.is_flat(*it)));
        match &node.op {
            Op::MatMul if matches!(source[first].op, Op::Transpose(_)) => {
                let factors = [source[first].operands[0], node.operands[1]];
                (source.type_of(factors[0]).shape[0] == *self.tokens).then_some(())?;
                let [a, b] = [self.operand(factors[0], 1)?, self.operand(factors[1], 1)?];
                let ty = source.type_of(first).with_length(1, self.rows.clone());
                let a = self.push(source[first].op.clone(), &[a], ty);
                Some(self.push(Op::MatMul, &[a, b], result.clone()))
            }
            Op::MatMul if result.shape[0] == *self.tokens => {
                let operands = [self.operand(first, 1)?, self.whole[&node.operands[1]]];
                Some(self.push(Op::MatMul, &operands, self.flat_type(result, 1)))
            }
            Op::Reshape(shape) => {
                let (&flat, axes) = self.flat.get(&first).zip(self.token_axes(shape))?;
                Some(self.reshaped(flat, self.flat_type(result, axes)))
            }
            Op::Reduce(reduction, over) if follows => {
                let shape = &source.type_of(first).shape;
                let axes = self.token_axes(shape)?;
                let later = over.iter().filter(|&&axis| axis >= axes).map(|axis| axis + 1 - axes);
                let sums_tokens = (0..axes).all(|axis| over.contains(&axis) || shape[axis].is(1));
                let (ty, operand) = (self.flat_type(result, axes), self.operand(first, axes)?);
                let (over, ty) = match (*reduction, sums_tokens) {
                    _ if over.iter().all(|&axis| axis >= axes) => (later.collect(), ty),
                    (Reduction::Sum, true) => {
                        ([0].into_iter().chain(later).collect(), ty.with_length(0, 1.into()))
                    }
                    _ => return None,
                };
                Some(self.push(Op::Reduce(*reduction, over), &[operand], ty))
            }
            op if op.is_elementwise() && follows => {
                let axes = self.token_axes(&result.shape)?;
                let operands = node.operands.iter().map(|&operand| self.operand(operand, axes));
                let operands = operands.collect::<Option<Vec<_>>>()?;
                Some(self.push(op.clone(), &operands, self.flat_type(result, axes)))
            }
            _ => None,
        }
    }

    fn is_flat(&self, value: Value) -> bool {
        let node = &self.source[value];
        let is_repeated = matches!(node.op, Op::Broadcast(_));
        self.flat.contains_key(if is_repeated { &node.operands[0] } else { &value })
    }

    /// `value`, whose first `axes` hold the tokens, with those as one. `None` if that would write
    /// out a broadcast.
    fn operand(&mut self, value: Value, axes: usize) -> Option<Value> {
        let (node, source) = (&self.source[value], self.source);
        let ty = self.flat_type(source.type_of(value), axes);
        let Op::Broadcast(shape) = &node.op else {
            let known = *self.flat.get(&value).unwrap_or(&self.whole[&value]);
            return Some(self.reshaped(known, ty));
        };
        let (small, from) = (node.operands[0], source.type_of(node.operands[0]));
        let operand = if from.shape[..axes] == shape[..axes] {
            self.operand(small, axes)?
        } else if from.shape[..axes].iter().all(|length| length.is(1)) {
            let one_row = self.flat_type(from, axes).with_length(0, 1.into());
            self.reshaped(self.whole[&small], one_row)
        } else {
            return None;
        };
        Some(self.push(Op::Broadcast(Shape::clone(&ty.shape)), &[operand], ty))
    }
}
