//! A function that is traced once, and then called without recording.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::cache::{Cache, Key};
use crate::compile::{Compiled, input_like, with_settings};
use crate::device::backend;
use crate::dim::assumptions::Assumptions;
use crate::dim::expr::Expr;
use crate::function::Pins;
use crate::graph::{Graph, Op, Type, infer};
use crate::replay::Replay;
use crate::trace::{self, Captures, Recording};
use crate::{Dim, Function, Result, Tensor, compile, ensure};

/// A function of tensors whose code runs once, as with `jax.jit`, but for any batch or grid size.
///
/// A call checks its inputs and runs a compiled plan, where [`compile`] would run and record its
/// closure again. Threads can share it, and a clone is cheap.
///
/// **All that the closure reads, apart from its inputs, is fixed when it is traced**: captured
/// tensors, a model's weights, plain numbers, random draws and the branches taken. Whatever
/// changes, or is to be differentiated by, must be an input.
///
/// ```
/// # use tritonia_core as tritonia;
/// use tritonia::{Tensor, Traced, grad};
///
/// let example = Tensor::vector(&[0.0, 0.0]);
/// let squares = Traced::new(&[example], |x| Ok(vec![x[0].square().sum()]))?;
/// let x = Tensor::vector(&[1.0, 2.0, 3.0]);
/// assert_eq!(squares.call(&[x.clone()])?[0].item()?, 14.0);
/// let slopes = grad(&x, |x| Ok(squares.call(&[x.clone()])?.remove(0)))?;
/// assert_eq!(slopes.to_vec::<f64>()?, [2.0, 4.0, 6.0]);
/// # Ok::<(), tritonia::Error>(())
/// ```
#[doc(alias = "jit")]
#[derive(Clone)]
pub struct Traced(Arc<Shared>);

struct Shared {
    /// Takes the arguments, and then the captured tensors.
    function: Function,
    captured: Vec<Tensor>,
    /// One of each kind of node whose shape rule may fail at other lengths.
    sized_nodes: Vec<usize>,
    /// The lengths that have passed those rules lately.
    accepted: Cache<()>,
    /// For each back end and its settings.
    compiled: Cache<Arc<Compiled>>,
}

/// The length that each symbol stands for.
type Sizes = SmallVec<[usize; 16]>;

impl Traced {
    /// Traces `f` for inputs with the types and ranks of `examples`, whose values are not read.
    ///
    /// Lengths stay free unless `f` depends on them, as by reading [`Tensor::shape`] or by
    /// combining an input with a captured tensor. Axes of length 0 are fixed, and so are those of
    /// length 1 after the first, and a parameter's.
    ///
    /// Inside a transform, `f` must not capture that transform's traced tensors.
    pub fn new(
        examples: &[Tensor],
        f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        Self::record(Captures::Fixed, Pins::Fixed, examples, f)
    }

    /// The same, with the plan that [`compile`] would give: a batch that `f` captures, or whose
    /// length it reads, is still cut into tiles.
    #[doc(hidden)]
    pub fn as_compiled(
        examples: &[Tensor],
        f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        Self::record(Captures::Free, Pins::Checked, examples, f)
    }

    fn record(
        captures: Captures,
        pins: Pins,
        examples: &[Tensor],
        f: impl FnOnce(&[Tensor]) -> Result<Vec<Tensor>>,
    ) -> Result<Self> {
        let (function, captured) = Function::record_with(captures, pins, || {
            f(&examples.iter().map(input_for).collect::<Vec<_>>())
        })?;
        let (graph, mut seen) = (function.graph(), FxHashSet::default());
        // An elementwise rule needs only equal lengths, which the inputs and conditions ensure.
        let sized_nodes = (graph.nodes.iter().enumerate())
            .filter(|(_, node)| !node.op.is_elementwise() && !matches!(node.op, Op::Input(..)))
            .filter(|(_, node)| {
                let types: Vec<_> = node.operands.iter().map(|&it| graph.type_of(it)).collect();
                seen.insert((&node.op, types))
            })
            .map(|(index, _)| index)
            .collect();
        let (accepted, compiled) = (Cache::new(), Cache::new());
        Ok(Self(Arc::new(Shared { function, captured, sized_nodes, accepted, compiled })))
    }

    /// What the closure would give for `inputs`. Inside a transform this acts as if the closure ran
    /// there, so it can be differentiated, mapped and looped over.
    ///
    /// Inputs that it does not [accept](Traced::accepts) are an error that says why.
    pub fn call(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let Shared { function, captured, compiled, .. } = &*self.0;
        let sizes = self.0.check(inputs)?;
        let all = inputs.iter().chain(captured);
        // A plan takes its free lengths to be at least 1.
        let is_empty = |input: &Tensor| input.ty.shape.iter().any(|length| length.size() == 0);
        if trace::is_tracing() || inputs.iter().any(is_empty) {
            return compile(|| function.inline(&all.cloned().collect::<Vec<_>>()));
        }
        let settings = with_settings(Key::with_room(0), backend())?;
        compiled.get_or_make(settings, || Compiled::of(&self.0.recording()))?.run(all, &sizes)
    }

    /// Whether the trace holds for the types and lengths of `inputs`. Where it does not, the
    /// closure may still work for them if it is traced again.
    pub fn accepts(&self, inputs: &[Tensor]) -> bool {
        self.0.check(inputs).is_ok()
    }

    /// Whether the results depend on the input of this number.
    #[doc(hidden)]
    pub fn reads(&self, number: usize) -> bool {
        let graph = self.0.function.graph();
        let mut needed = graph.ancestors(&graph.outputs, 0).into_iter();
        needed.any(|index| matches!(graph.nodes[index].op, Op::Input(own, _) if own == number))
    }

    /// The function for first inputs like `examples`, with the `rest` built in.
    #[doc(hidden)]
    pub fn replay(&self, examples: &[Tensor], rest: &[Tensor]) -> Result<Replay> {
        Replay::record(examples, input_for, |first| self.call(&[first, rest].concat()))
    }
}

/// A new input of the current recording. A parameter's lengths are fixed.
fn input_for(example: &Tensor) -> Tensor {
    match example.has_fixed_shape() {
        true => trace::input(Type::new(example.dtype(), example.sizes())),
        false => input_like(example),
    }
}

impl Shared {
    fn arguments(&self) -> &[Type] {
        let inputs = self.function.inputs();
        &inputs[..inputs.len() - self.captured.len()]
    }

    /// For the back end, with the examples' lengths.
    fn recording(&self) -> Recording {
        let Function { graph, example_sizes, mode, .. } = &self.function;
        let lengths = Assumptions { sizes: example_sizes.clone(), ..Assumptions::default() };
        Recording { graph: Graph::clone(graph), captured: Vec::new(), lengths, mode: *mode }
    }

    /// The lengths of the symbols, if all that the trace relied on holds for `inputs`.
    fn check(&self, inputs: &[Tensor]) -> Result<Sizes> {
        let (wanted, given) = (self.arguments().len(), inputs.len());
        ensure!(given == wanted, Argument: "the function takes {wanted} inputs, not {given}");
        let pairs = || self.function.inputs().iter().zip(inputs.iter().chain(&self.captured));
        let mut sizes = Sizes::from_slice(&self.function.example_sizes);
        // Backwards, so that the first of the axes that must be equal sets their length.
        for (declared, input) in pairs().collect::<SmallVec<[_; 16]>>().into_iter().rev() {
            for (declared, given) in declared.shape.iter().zip(input.ty.shape.iter()).rev() {
                if let Expr::Symbol(symbol) = declared.expr {
                    sizes[symbol as usize] = given.size();
                }
            }
        }
        let fixed = |length: &Dim| Dim::from(length.at(&sizes));
        let fixed_type = |ty: &Type| Type::new(ty.dtype, ty.shape.iter().map(fixed));
        for (number, (declared, Tensor { ty, .. })) in pairs().enumerate() {
            let rank = declared.rank();
            ensure!(ty.rank() == rank, Shape: "input {number} must have {rank} axes, not {ty}");
            let lengths = declared.shape.iter().map(|length| length.at(&sizes));
            ensure!(
                declared.dtype == ty.dtype && lengths.eq(ty.shape.iter().map(|it| it.current)),
                Shape: "input {number} must be {}, not {ty}: the function was traced for {}",
                fixed_type(declared),
                self.signature()
            );
        }
        self.accepted.get_or_make(Key::of_sizes(&sizes), || {
            let graph = self.function.graph();
            for node in self.sized_nodes.iter().map(|&index| &graph.nodes[index]) {
                let operands = node.operands.iter().map(|&it| fixed_type(graph.type_of(it)));
                let operands: Vec<_> = operands.collect();
                infer(&node.op.map_dims(&fixed), &operands.iter().collect::<Vec<_>>())?;
            }
            self.function.ensure_conditions(&fixed)
        })?;
        Ok(sizes)
    }

    /// Such as `f32[n0, 3], f32[n0]`.
    fn signature(&self) -> String {
        let shown = |ty: &Type| {
            let lengths: Vec<_> = ty.shape.iter().map(|length| length.expr.to_string()).collect();
            format!("{}[{}]", ty.dtype, lengths.join(", "))
        };
        self.arguments().iter().map(shown).collect::<Vec<_>>().join(", ")
    }
}

impl fmt::Debug for Traced {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Traced({})", self.0.signature())
    }
}
