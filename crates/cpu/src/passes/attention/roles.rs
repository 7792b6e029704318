//! Finds the scores of attention in a graph, and follows the queries from them.

use smallvec::{SmallVec, smallvec};
use tritonia_ir::Dim;
use tritonia_ir::graph::{Graph, Node, Op, Reduction, Unary, Value};

/// With fewer queries or keys, scores are better kept in the tiles of the batch.
const SHORTEST: i64 = 128;
/// So they are unless there are this many keys for each term of a score.
const KEYS_PER_TERM: i64 = 4;
/// Scores that take more operations than this to compute again are stored.
const MOST_DEPTH: usize = 200;

/// Which of an array's last two axes runs over the queries.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Along {
    Rows,
    Columns,
    /// Every query sees the whole array, or adds a term to it.
    Neither,
}

impl Along {
    fn transposed(self) -> Self {
        match self {
            Self::Rows => Self::Columns,
            Self::Columns => Self::Rows,
            Self::Neither => Self::Neither,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// An element for each query and key, which each stage computes for itself.
    Scores,
    /// What is left of scores when the keys or the queries are summed, or follows from that.
    Stored,
}

pub(super) struct Role {
    pub kind: Kind,
    /// A position in [`Roles::queries`].
    pub queries: usize,
    pub result: Along,
    pub operands: SmallVec<[Along; 3]>,
    /// The longest chain of scores that ends here.
    depth: usize,
}

pub(super) struct Roles<'a> {
    pub graph: &'a Graph,
    /// For each attention, its batch axes and then its number of queries.
    pub queries: Vec<Vec<Dim>>,
    roles: Vec<Option<Role>>,
}

/// Whether `op` exchanges the last two axes, and no others.
pub(super) fn transposes_matrices(op: &Op) -> bool {
    let Op::Transpose(order) = op else { return false };
    let (batch, last) = order.split_at(order.len() - 2);
    batch.iter().copied().eq(0..batch.len()) && last[0] > last[1]
}

impl<'a> Roles<'a> {
    /// `None` if the graph has no attention: no large product that is exponentiated.
    pub fn find(graph: &'a Graph) -> Option<Self> {
        let all = Self::following(graph, |_| true);
        let exponentials = graph.nodes.iter().zip(&all.roles).filter_map(|(node, role)| {
            let role = role.as_ref().filter(|role| role.kind == Kind::Scores)?;
            (node.op == Op::Unary(Unary::Exp)).then_some(&all.queries[role.queries])
        });
        let wanted: Vec<_> = exponentials.collect();
        (!wanted.is_empty()).then(|| Self::following(graph, |queries| wanted.contains(&queries)))
    }

    fn following(graph: &'a Graph, is_wanted: impl Fn(&Vec<Dim>) -> bool) -> Self {
        let mut only_transposed = vec![true; graph.nodes.len()];
        for node in graph.nodes.iter().filter(|node| !transposes_matrices(&node.op)) {
            node.operands.iter().for_each(|operand| only_transposed[operand.node()] = false);
        }
        let mut roles = Self { graph, queries: Vec::new(), roles: Vec::new() };
        for (node, only_transposed) in graph.nodes.iter().zip(only_transposed) {
            let role = roles.inherited(node).or_else(|| {
                let (result, queries) = roles.first_scores(node, only_transposed)?;
                let known = roles.queries.iter().position(|known| *known == queries);
                let number = known.unwrap_or(roles.queries.len());
                is_wanted(&queries).then_some(())?;
                roles.queries.extend(known.is_none().then_some(queries));
                let operands = factors(result);
                Some(Role { kind: Kind::Scores, queries: number, result, operands, depth: 0 })
            });
            roles.roles.push(role);
        }
        roles
    }

    pub fn of(&self, index: usize) -> Option<&Role> {
        self.roles[index].as_ref()
    }

    fn scores(&self, value: Value) -> Option<&Role> {
        self.of(value.node()).filter(|role| role.kind == Kind::Scores)
    }

    /// Whether a node is made anew by whatever reads it.
    pub fn is_on_demand(&self, index: usize) -> bool {
        let node = &self.graph.nodes[index];
        self.scores(Value::new(index, 0)).is_some()
            || matches!(node.op, Op::Broadcast(_)) && self.scores(node.operands[0]).is_none()
    }

    /// Where the queries are and how many, if `node` is a product much larger than its factors.
    fn first_scores(&self, node: &Node, is_transposed: bool) -> Option<(Along, Vec<Dim>)> {
        let ty = node.types.first().filter(|ty| node.op == Op::MatMul && ty.dtype.is_float())?;
        let (batch, [rows, columns]) = ty.shape.split_last_chunk()?;
        let terms = self.graph.type_of(node.operands[0]).shape.last()?.known().unwrap_or(0);
        let (along, queries, keys) = match is_transposed {
            true => (Along::Columns, columns, rows),
            false => (Along::Rows, rows, columns),
        };
        let at_least = |length: &Dim, least: i64| length.known().is_none_or(|it| it >= least);
        // A lone matrix of other proportions is a layer, which the tiles of the batch take.
        let fits = (!batch.is_empty() || rows == columns)
            && at_least(queries, SHORTEST)
            && at_least(keys, SHORTEST.max(KEYS_PER_TERM * terms))
            && node.operands.iter().all(|&operand| self.scores(operand).is_none());
        fits.then(|| (along, batch.iter().chain([queries]).cloned().collect()))
    }

    /// The role that `node` has through its operands.
    fn inherited(&self, node: &Node) -> Option<Role> {
        let roles = || node.operands.iter().map(|operand| self.of(operand.node())).enumerate();
        let scores = roles().find(|(_, role)| role.is_some_and(|it| it.kind == Kind::Scores));
        let stored = || roles().find(|(_, role)| role.is_some_and(|it| it.result == Along::Rows));
        let (position, first) = scores.or_else(stored)?;
        let &Role { kind, queries, result: along, .. } = first?;
        let rank = node.types[0].rank();
        let same = smallvec![along; node.operands.len()];
        let (kind, result, operands) = match (&node.op, kind, along, position) {
            (op, ..) if op.is_elementwise() => (kind, along, same),
            (op, Kind::Scores, ..) if transposes_matrices(op) => (kind, along.transposed(), same),
            (Op::Reduce(_, axes), _, Along::Rows, _) if axes[..] == [rank - 1] => {
                (Kind::Stored, along, same)
            }
            (Op::Reduce(Reduction::Sum, axes), Kind::Scores, Along::Rows, _)
                if axes[..] == [rank - 2] =>
            {
                (Kind::Stored, Along::Neither, same)
            }
            (Op::MatMul, Kind::Scores, Along::Rows, 0)
            | (Op::MatMul, Kind::Scores, Along::Columns, 1) => {
                (Kind::Stored, along, factors(along))
            }
            (Op::MatMul, Kind::Scores, Along::Columns, 0)
            | (Op::MatMul, Kind::Scores, Along::Rows, 1) => {
                (Kind::Stored, Along::Neither, factors(Along::Neither))
            }
            _ => return None,
        };
        let mut depth = 0;
        for (&operand, &along) in node.operands.iter().zip(&operands) {
            if let Some(role) = self.scores(operand) {
                (role.queries == queries && role.result == along).then_some(())?;
                depth = depth.max(role.depth + 1);
            }
        }
        (depth <= MOST_DEPTH).then_some(Role { kind, queries, result, operands, depth })
    }

    /// The round of each node. A stage runs after the nodes outside that have its round.
    pub fn rounds(&self) -> Vec<usize> {
        let mut rounds = Vec::<usize>::with_capacity(self.roles.len());
        for (index, node) in self.graph.nodes.iter().enumerate() {
            let after = |(position, &operand): (usize, &Value)| {
                let is_broadcast =
                    self.is_on_demand(operand.node()) && self.scores(operand).is_none();
                let source = if is_broadcast { self.graph[operand].operands[0] } else { operand };
                let is_at_hand = |made: &Role, user: &Role| {
                    let same_lengths = || {
                        let [from, to] = [source, operand].map(|it| &self.graph.type_of(it).shape);
                        from[..from.len() - 1] == to[..to.len() - 1]
                    };
                    (made.queries, made.result) == (user.queries, user.operands[position])
                        && made.result != Along::Neither
                        && same_lengths()
                };
                let waits = self
                    .of(source.node())
                    .is_some_and(|made| !self.of(index).is_some_and(|user| is_at_hand(made, user)));
                rounds[source.node()] + usize::from(waits)
            };
            rounds.push(node.operands.iter().enumerate().map(after).max().unwrap_or(0));
        }
        rounds
    }
}

/// Where the factors of a product have the queries, if its result has them so.
fn factors(result: Along) -> SmallVec<[Along; 3]> {
    match result {
        Along::Rows => smallvec![Along::Rows, Along::Neither],
        Along::Columns => smallvec![Along::Neither, Along::Columns],
        Along::Neither => smallvec![Along::Columns, Along::Rows],
    }
}
