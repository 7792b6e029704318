//! Chooses the sizes to compile for, so that a few programs serve lengths that keep changing.
//!
//! A graph's first call gets its exact sizes. Later, the symbols that have changed get room to spare,
//! and the program is told their values as it runs.

use tritonia_ir::Dim;
use tritonia_ir::dim::expr::Expr;
use tritonia_ir::graph::{Graph, Node, Op, Type, infer};

/// By how many padded programs there are: the factor of room that a new one gets, and the factor of
/// waste up to which an old one is used instead.
const ROOM: [f64; 3] = [1.25, 2.0, 4.0];
const WASTE: [f64; 5] = [2.0, 4.0, 8.0, 32.0, 256.0];
/// In the bytes of all values: below this a GPU's time goes into launching kernels, and above that
/// room is dear.
const SMALL: f64 = 1e8;
const LARGE: f64 = 1e10;

/// The sizes of a program.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizes {
    /// For each symbol: its value, or the greatest that it may have.
    pub room: Vec<usize>,
    pub is_padded: Vec<bool>,
}

impl Sizes {
    pub fn exact(sizes: &[usize]) -> Self {
        Self { room: sizes.to_vec(), is_padded: vec![false; sizes.len()] }
    }

    pub fn is_exact(&self) -> bool {
        !self.is_padded.contains(&true)
    }

    pub fn varies(&self, length: &Dim) -> bool {
        let mut varies = false;
        length.expr.for_each_symbol(&mut |symbol| varies |= self.is_padded[symbol as usize]);
        varies
    }
}

/// What is known of the symbols of one graph.
pub struct Padding {
    is_used: Vec<bool>,
    must_be_exact: Vec<bool>,
    /// The lengths of axes that are formulas, and so may shrink as their symbols grow.
    formulas: Vec<Dim>,
    /// The least and the greatest value so far.
    seen: Vec<(usize, usize)>,
}

fn each_node<'a>(graph: &'a Graph, visit: &mut dyn FnMut(&'a Graph, &'a Node)) {
    for node in &graph.nodes {
        visit(graph, node);
        if let Op::Scan(scan) = &node.op {
            each_node(&scan.body, visit);
        }
    }
}

/// The lengths for which the StableHLO of `node` knows no padding.
fn rigid_lengths(graph: &Graph, node: &Node) -> Vec<Dim> {
    let types = node.operands.iter().map(|&operand| graph.type_of(operand)).chain(&node.types);
    let last = |count: usize| {
        let of = |ty: &Type| ty.shape[ty.rank().saturating_sub(count)..].to_vec();
        types.clone().flat_map(of).collect::<Vec<_>>()
    };
    let mut lengths = match &node.op {
        Op::Pad(margins) | Op::Unpad(margins) => {
            let axes = margins.iter().zip(node.types[0].shape.iter());
            axes.filter(|(margin, _)| !margin.is_none()).map(|(_, own)| own.clone()).collect()
        }
        Op::Conv(_, spec) => {
            let mut own = last(spec.axes.len() + 1);
            own.extend(graph.type_of(node.operands[1]).shape.get(1).cloned());
            own
        }
        Op::Fourier(_, axis, _) => types.map(|ty| ty.shape[*axis].clone()).collect(),
        Op::AveragePool(_) | Op::AverageUnpool(_) | Op::MaxPool(_) => Vec::new(),
        Op::ArgSort => last(1),
        Op::Linalg(kind) => {
            let first = graph.type_of(node.operands[0]).rank() - kind.item_rank();
            types.flat_map(|ty| ty.shape[first..].to_vec()).collect()
        }
        Op::Scan(scan) => return vec![scan.length.clone()],
        _ => return Vec::new(),
    };
    node.op.clone().visit_dims(&mut |length| lengths.push(length.clone()));
    lengths
}

/// The bytes of all values, as a measure of time and memory.
fn cost(graph: &Graph, sizes: &[usize]) -> f64 {
    let mut bytes = 0.0;
    each_node(graph, &mut |_, node| {
        let count = |ty: &Type| ty.shape.iter().map(|own| own.at(sizes) as f64).product::<f64>();
        bytes += node.types.iter().map(|ty| count(ty) * ty.dtype.size() as f64).sum::<f64>();
    });
    bytes
}

/// The next of the sizes 2, 3, 4, 6, 8, 12 and so on, which later runs will find on disk.
fn rounded_up(size: f64) -> usize {
    let power = (size.ceil() as usize).max(2).next_power_of_two();
    if size <= (3 * power / 4) as f64 { (3 * power / 4).max(2) } else { power }
}

/// Whether the shapes still fit together. A recording may rely on an equation between its lengths.
fn is_sound(graph: &Graph, sizes: &Sizes) -> bool {
    let fixed = |length: &Dim| Dim::from(length.at(&sizes.room));
    let fixed_type = |ty: &Type| Type::new(ty.dtype, ty.shape.iter().map(fixed));
    let mut is_sound = true;
    each_node(graph, &mut |graph, node| {
        let operands =
            Vec::from_iter(node.operands.iter().map(|&it| fixed_type(graph.type_of(it))));
        let declared = Vec::from_iter(node.types.iter().map(fixed_type));
        is_sound &= match &node.op {
            Op::Reshape(_) => true,
            Op::Slice(span) | Op::Unslice(span, _) => {
                let length = declared[0].shape[span.axis].clone();
                operands[0].with_length(span.axis, length) == declared[0]
            }
            Op::Scan(scan) => {
                let items = operands.iter().enumerate().map(|(at, ty)| {
                    let is_sliced = (scan.carried..scan.carried + scan.sliced).contains(&at);
                    if is_sliced { ty.item() } else { ty.clone() }
                });
                let results = Vec::from_iter(scan.body.output_types().map(fixed_type));
                let (state, stacked) = results.split_at(scan.carried);
                items.eq(scan.body.inputs.iter().map(fixed_type))
                    && state == &operands[..scan.carried]
                    && state == &declared[..scan.carried]
                    && stacked.iter().cloned().eq(declared[scan.carried..].iter().map(Type::item))
            }
            op => infer(&op.map_dims(&fixed), &Vec::from_iter(&operands))
                .is_ok_and(|found| found[..] == declared),
        };
    });
    is_sound
}

impl Padding {
    pub fn new(graph: &Graph, symbols: usize) -> Self {
        let (mut is_used, mut must_be_exact) = (vec![false; symbols], vec![false; symbols]);
        let mark = |marks: &mut [bool], length: &Dim| {
            length.expr.for_each_symbol(&mut |symbol| marks[symbol as usize] = true);
        };
        let mut formulas = rustc_hash::FxHashSet::default();
        each_node(graph, &mut |graph, node| {
            node.op.clone().visit_dims(&mut |length| mark(&mut is_used, length));
            for length in node.types.iter().flat_map(|ty| ty.shape.iter()) {
                mark(&mut is_used, length);
                formulas.extend(matches!(length.expr, Expr::Sum(_)).then(|| length.clone()));
            }
            for length in rigid_lengths(graph, node) {
                mark(&mut is_used, &length);
                mark(&mut must_be_exact, &length);
            }
        });
        let (formulas, seen) = (formulas.into_iter().collect(), vec![(usize::MAX, 0); symbols]);
        Self { is_used, must_be_exact, formulas, seen }
    }

    /// `sizes`, with 0 for the symbols that play no part. They are noted as seen.
    pub fn see(&mut self, sizes: &[usize]) -> Vec<usize> {
        let own =
            sizes.iter().zip(&self.is_used).map(|(&size, &is_used)| size * usize::from(is_used));
        let own = Vec::from_iter(own);
        for ((least, greatest), &size) in self.seen.iter_mut().zip(&own) {
            (*least, *greatest) = (size.min(*least), size.max(*greatest));
        }
        own
    }

    fn holds(&self, Sizes { room, is_padded }: &Sizes, sizes: &[usize]) -> bool {
        (0..sizes.len()).all(|at| sizes[at] == room[at] || is_padded[at] && sizes[at] < room[at])
            && self.formulas.iter().all(|length| length.at(sizes) <= length.at(room))
    }

    /// The best of the `known` for a call with these `sizes`, or else those of a new program.
    pub fn choose(&self, graph: &Graph, known: &[&Sizes], sizes: &[usize]) -> Sizes {
        let fitting = known.iter().filter(|own| self.holds(own, sizes));
        let best =
            fitting.map(|own| (cost(graph, &own.room), own)).min_by(|a, b| a.0.total_cmp(&b.0));
        let (needed, programs) =
            (cost(graph, sizes), known.iter().filter(|it| !it.is_exact()).count());
        if let Some((spent, own)) = best
            && spent <= SMALL.max(needed * WASTE[programs.min(WASTE.len() - 1)])
        {
            return Sizes::clone(own);
        }
        let factor = ROOM[if needed > LARGE { 0 } else { programs.min(ROOM.len() - 1) }];
        let changing = |&at: &usize| self.seen[at].0 < self.seen[at].1 && !self.must_be_exact[at];
        let mut new = Sizes::exact(sizes);
        for at in (0..sizes.len()).filter(changing) {
            (new.room[at], new.is_padded[at]) = (rounded_up(factor * sizes[at] as f64), true);
        }
        // Room for a length that costs little, as atoms do beside edges, spares further programs.
        let allowed = SMALL.max(1.25 * cost(graph, &new.room));
        for spare in [1.0, 2.0, 4.0] {
            for at in (0..sizes.len()).filter(changing) {
                let mut wider = new.room.clone();
                wider[at] = rounded_up(spare * self.seen[at].1 as f64).max(wider[at]);
                if cost(graph, &wider) <= allowed {
                    new.room = wider;
                }
            }
        }
        let is_usable = !new.is_exact() && self.holds(&new, sizes) && is_sound(graph, &new);
        if is_usable { new } else { Sizes::exact(sizes) }
    }
}
