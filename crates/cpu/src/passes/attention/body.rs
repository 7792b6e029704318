//! Writes the body of an attention's stage, in which every array is `[heads, rows, columns]`.
//!
//! The heads are all the batch axes in one. They and the queries get symbols of their own.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tritonia_ir::Dim;
use tritonia_ir::backend::Mode;
use tritonia_ir::graph::{AxisList, Graph, Node, Op, Shape, Tiled, Type, Value};

use super::roles::{Along, Kind, Roles, transposes_matrices};

pub(super) struct Stage {
    pub tiled: Tiled,
    pub operands: Vec<Value>,
    /// What the operands are views of.
    pub sources: Vec<Value>,
    pub results: Vec<Value>,
}

struct Writer<'a> {
    roles: &'a Roles<'a>,
    /// The stored nodes that this stage computes.
    members: &'a [usize],
    outer: &'a mut Graph,
    batch: &'a [Dim],
    heads: Dim,
    queries: Dim,
    body: Graph,
    written: FxHashMap<(Value, Along), Value>,
    operands: Vec<Value>,
    sources: Vec<Value>,
}

impl Stage {
    /// `outer` is the roles' graph, to which views may be added.
    pub fn new(
        roles: &Roles<'_>,
        members: &[usize],
        results: Vec<Value>,
        outer: &mut Graph,
        mode: Mode,
    ) -> Self {
        let role = |index: usize| roles.of(index).expect("a member has a role");
        let (queries, batch) =
            roles.queries[role(members[0]).queries].split_last().expect("there are queries");
        let (count, rows) = (Dim::product(batch), roles.graph.unused_symbol());
        let mut writer = Writer {
            heads: Dim::symbol(rows, count.size()),
            queries: Dim::symbol(rows + 1, queries.size()),
            body: Graph::default(),
            written: FxHashMap::default(),
            operands: Vec::new(),
            sources: Vec::new(),
            roles,
            members,
            outer,
            batch,
        };
        // In order, so that the recursion is only as deep as a chain of scores.
        let used = roles.graph.ancestors(&results, members[0]);
        for &index in members.iter().filter(|index| used.binary_search(index).is_ok()) {
            writer.value(Value::new(index, 0), role(index).result);
        }
        let (results, outputs): (Vec<_>, Vec<_>) =
            results.into_iter().map(|it| writer.output(it, role(it.node()).result)).unzip();
        let tiled = Tiled {
            body: Graph { outputs, ..writer.body }.into(),
            rows,
            count,
            within_row: Some((rows + 1, queries.clone())),
            scattered: Vec::new(),
            flushes_subnormals: mode == Mode::Training,
        };
        Self { tiled, operands: writer.operands, sources: writer.sources, results }
    }
}

fn exchange_of_last_two(rank: usize) -> AxisList {
    (0..rank - 2).chain([rank - 1, rank - 2]).collect()
}

fn transposed(graph: &mut Graph, value: Value) -> Value {
    if transposes_matrices(&graph[value].op) {
        return graph[value].operands[0];
    }
    let ty = graph.type_of(value);
    let order = exchange_of_last_two(ty.rank());
    let ty = Type::new(ty.dtype, order.iter().map(|&axis| &ty.shape[axis]));
    graph.push(Node { op: Op::Transpose(order), operands: smallvec![value], types: smallvec![ty] })
}

impl Writer<'_> {
    fn inner_type(&self, outer: &Type, along: Along) -> Type {
        let (_, [rows, columns]) = outer.shape.split_last_chunk().expect("a batch of matrices");
        let rows = if along == Along::Rows { &self.queries } else { rows };
        let columns = if along == Along::Columns { &self.queries } else { columns };
        Type::new(outer.dtype, [&self.heads, rows, columns])
    }

    /// The body's version of `value`, whose queries lie `along` that axis.
    fn value(&mut self, value: Value, along: Along) -> Value {
        if let Some(&written) = self.written.get(&(value, along)) {
            return written;
        }
        let graph = self.roles.graph;
        let (node, ty) = (&graph[value], self.inner_type(graph.type_of(value), along));
        let is_member = self.members.binary_search(&value.node()).is_ok();
        let role = self.roles.of(value.node()).filter(|it| is_member || it.kind == Kind::Scores);
        let written = if let Some(role) = role {
            let op = match &node.op {
                Op::Transpose(_) => Op::Transpose(exchange_of_last_two(3)),
                Op::Reduce(reduction, axes) => {
                    Op::Reduce(*reduction, smallvec![axes[0] + 1 - self.batch.len()])
                }
                op => op.clone(),
            };
            let pairs = node.operands.iter().zip(&role.operands);
            let operands = pairs.map(|(&operand, &along)| self.value(operand, along)).collect();
            self.body.push(Node { op, operands, types: smallvec![ty] })
        } else if self.roles.is_on_demand(value.node()) {
            let operands = smallvec![self.before_broadcast(node.operands[0], along)];
            self.body.push(Node {
                op: Op::Broadcast(ty.shape.clone()),
                operands,
                types: smallvec![ty],
            })
        } else {
            self.sources.push(value);
            self.input(value, ty, along)
        };
        self.written.insert((value, along), written);
        written
    }

    /// The body's version of what a broadcast repeats.
    fn before_broadcast(&mut self, small: Value, along: Along) -> Value {
        let graph = self.roles.graph;
        let outer = graph.type_of(small);
        let (batch, matrix) = outer.shape.split_at(self.batch.len());
        let along = match along {
            Along::Rows if matrix[0].is(1) => Along::Neither,
            Along::Columns if matrix[1].is(1) => Along::Neither,
            along => along,
        };
        let ty = self.inner_type(outer, along);
        if let Some(literal) = graph.literal(small) {
            let (op, types) = (Op::Constant(literal), smallvec![Type::new(ty.dtype, [0; 0])]);
            let operands = smallvec![self.body.push(Node { op, operands: smallvec![], types })];
            let ty = Type::new(ty.dtype, [1; 3]);
            let op = Op::Reshape(ty.shape.clone());
            return self.body.push(Node { op, operands, types: smallvec![ty] });
        }
        if batch == self.batch {
            return self.value(small, along);
        }
        self.sources.push(small);
        if batch.iter().all(|length| length.is(1)) {
            return self.input(small, ty.with_length(0, 1.into()), along);
        }
        let shape: Shape = self.batch.iter().chain(matrix).cloned().collect();
        let types = smallvec![Type { shape: shape.clone(), dtype: ty.dtype }];
        let repeated = Node { op: Op::Broadcast(shape), operands: smallvec![small], types };
        let repeated = self.outer.push(repeated);
        self.input(repeated, ty, along)
    }

    /// What the stage gives for a result, outside and in the body. If its queries are columns, that
    /// is its transpose, of which the result becomes a view.
    fn output(&mut self, result: Value, along: Along) -> (Value, Value) {
        let written = self.written[&(result, along)];
        if along != Along::Columns {
            return (result, written);
        }
        let given = transposed(self.outer, result);
        let op = self.outer[given].op.clone();
        let view = &mut self.outer.nodes[result.node()];
        (view.op, view.operands) = (op, smallvec![given]);
        (given, transposed(&mut self.body, written))
    }

    /// Passes in a whole array. A tile's queries must be together, so they go in as rows.
    fn input(&mut self, value: Value, ty: Type, along: Along) -> Value {
        if along != Along::Columns {
            self.operands.push(value);
            return self.body.push_input(ty);
        }
        let turned = transposed(self.outer, value);
        let is_original = turned.node() < self.roles.graph.nodes.len();
        let known = self.written.get(&(turned, Along::Rows)).copied().filter(|_| is_original);
        let rows = known.unwrap_or_else(|| {
            let ty = Type::new(ty.dtype, [0, 2, 1].map(|axis| &ty.shape[axis]));
            self.input(turned, ty, Along::Rows)
        });
        transposed(&mut self.body, rows)
    }
}
