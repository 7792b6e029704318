//! The function around a graph's operations: its arguments and its results.

use std::cell::Cell;

use tritonia_ir::graph::{Graph, Op, Type};
use tritonia_ir::storage::Storage;
use tritonia_ir::{Dim, Result, ensure};

use super::{Emitter, Fault, faults};
use crate::layout::Layout;
use crate::mlir::{self, Array, Builder, Element, list};
use crate::padding::Sizes;

/// XLA counts bytes in 63 bits, and stops the process if they overflow.
const MOST_BYTES: f64 = 1e15;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// So many of the first results get the memory of as many last arguments, which are not read.
    pub donated: usize,
    /// Whether its only result is a status with the details of the fault.
    pub explains: bool,
    pub allows_tf32: bool,
}

/// How to call a module. It takes the `inputs`, then a vector of the `lengths` if there are any, and
/// then the donated arrays. It gives the graph's outputs, and then a status if there are `faults`.
pub struct Module {
    /// The numbers of those that the graph reads.
    pub inputs: Vec<usize>,
    pub lengths: Vec<Dim>,
    pub faults: Vec<Fault>,
    pub status_length: usize,
}

impl Module {
    pub fn fault(&self, status: &[i64]) -> Option<&Fault> {
        self.faults.get(usize::try_from(status[0] - 1).ok()?)
    }
}

/// Each argument is followed by its attributes.
fn function(arguments: &[(Array, String)], body: &str, results: &[Array]) -> String {
    let arguments = list(arguments.iter().map(|(own, more)| format!("{own}: {}{more}", own.ty())));
    let (types, results) = (list(results.iter().map(Array::ty)), list(results));
    format!(
        "module @tritonia {{\nfunc.func public @main({arguments}) -> ({types}) {{\n\
         {body}\"func.return\"({results}) : ({types}) -> ()\n}}\n}}\n"
    )
}

impl<'b> Emitter<'b> {
    fn new(
        builder: &'b Builder,
        graph: &Graph,
        sizes: &'b Sizes,
        options: Options,
    ) -> Result<Self> {
        for ty in graph.nodes.iter().flat_map(|node| &node.types) {
            let shape = ty.shape_at(&sizes.room);
            let bytes = shape.iter().fold(ty.dtype.size() as f64, |all, &own| all * own as f64);
            ensure!(
                bytes <= MOST_BYTES,
                OutOfMemory: "the device's memory is too small: {}{shape:?} takes {bytes:e} bytes",
                ty.dtype
            );
        }
        let length = if options.explains { 1 + faults::most_details(graph) } else { 1 };
        let status = Cell::new(builder.full(0.0, &mlir::Type(Element::I64, vec![length])));
        let (lengths, faults, turned) = Default::default();
        Ok(Self { builder, sizes, options, lengths, faults, status, turned })
    }

    fn argument(&self, ty: &Type) -> Array<'b> {
        self.builder.declare(self.type_of(ty))
    }
}

pub fn module(graph: &Graph, sizes: &Sizes, options: Options) -> Result<(String, Module)> {
    let builder = Builder::default();
    let emitter = Emitter::new(&builder, graph, sizes, options)?;
    let given = Vec::from_iter(graph.inputs.iter().map(|ty| emitter.argument(ty)));
    let read = graph.nodes.iter().filter_map(|node| match node.op {
        Op::Input(number, _) => Some(number),
        _ => None,
    });
    let inputs = Vec::from_iter(std::collections::BTreeSet::from_iter(read));
    let mut arguments = Vec::from_iter(inputs.iter().map(|&number| (given[number], String::new())));
    let mut results = emitter.graph(graph, &|number| given[number]);
    let (mut body, told, faults) =
        (builder.take_text(), emitter.lengths.take(), emitter.faults.take());
    if !told.is_empty() {
        let all = builder.declare(mlir::Type(Element::I64, vec![told.len()]));
        arguments.push((all, String::new()));
        for (at, (_, length)) in told.iter().enumerate() {
            all.slice(0, at, 1, 1).reshape_as(*length);
        }
        body.insert_str(0, &builder.take_text());
    }
    for (number, result) in results.iter().enumerate().take(options.donated) {
        let alias = format!(" {{tf.aliasing_output = {number} : i32}}");
        arguments.push((builder.declare(result.ty()), alias));
    }
    if options.explains {
        results.clear();
    }
    let status = emitter.status.get();
    results.extend((!faults.is_empty()).then_some(status));
    let lengths = told.into_iter().map(|(length, _)| length).collect();
    let module = Module { inputs, lengths, faults, status_length: status.length(0) };
    Ok((function(&arguments, &body, &results), module))
}

/// A module for other runtimes, with symbols of these `sizes`. The graph's last inputs are built in as
/// the `weights`. If the graph checks anything, a last result says whether all has held.
pub fn export(graph: &Graph, sizes: &[usize], weights: &[&Storage]) -> Result<String> {
    let (builder, sizes) = (Builder::default(), Sizes::exact(sizes));
    let emitter = Emitter::new(&builder, graph, &sizes, Options::default())?;
    let (arguments, built_in) = graph.inputs.split_at(graph.inputs.len() - weights.len());
    let mut inputs = Vec::from_iter(arguments.iter().map(|ty| emitter.argument(ty)));
    let arguments = Vec::from_iter(inputs.iter().map(|&own| (own, String::new())));
    for (ty, weight) in built_in.iter().zip(weights) {
        inputs.push(builder.dense(weight.bytes()?, emitter.type_of(ty)));
    }
    let mut results = emitter.graph(graph, &|number| inputs[number]);
    if !emitter.faults.take().is_empty() {
        results.push(emitter.status.get().reshape(&[]).is("EQ", 0));
    }
    Ok(function(&arguments, &builder.take_text(), &results))
}

/// A module that gives an array in another layout.
pub fn relayout(from: &Layout, to: &Layout) -> String {
    fn fitted<'b>(x: Array<'b>, shape: &[usize]) -> Array<'b> {
        (0..shape.len()).fold(x, |x, axis| x.spread(axis, [0, 1], shape[axis], 0.0))
    }
    let builder = Builder::default();
    let x = builder.declare(mlir::Type(from.dtype.into(), from.room.clone()));
    let own = if from.shape == to.shape { x } else { fitted(x, &from.shape).reshape(&to.shape) };
    let result = fitted(own, &to.room);
    function(&[(x, String::new())], &builder.take_text(), &[result])
}
