//! The plain interpreter: one node at a time, one element at a time, with no kernel.
//!
//! It is slow, and shares nothing with the other back ends, which are tested against it.

mod array;
mod fourier;
mod linalg;
mod sparse;
mod windows;

use array::{Array, Index, indices, moved};
use smallvec::SmallVec;

use crate::backend::{Backend, Executable, Mode, check_error, index_error};
use crate::buffer::Buffer;
use crate::graph::{Binary, Graph, Literal, Node, Op, Reduction, Scan, Span, Value};
use crate::scalar::{self, Scalar};
use crate::storage::Storage;
use crate::{Result, peers};

/// The back end that runs a graph as it stands.
pub struct Interpreter;

struct Interpreted(Graph);

impl Backend for Interpreter {
    fn compile(&self, graph: Graph, _: Mode) -> Result<Box<dyn Executable>> {
        Ok(Box::new(Interpreted(graph)))
    }

    fn is_reference(&self) -> bool {
        true
    }
}

impl Executable for Interpreted {
    fn run(&self, inputs: &[&Storage], sizes: &[usize]) -> Result<Vec<Storage>> {
        let mut arrays = Vec::new();
        for (ty, input) in self.0.inputs.iter().zip(inputs) {
            arrays.push(Array::from_bytes(ty.dtype, &ty.shape_at(sizes), input.bytes()?));
        }
        let outputs = evaluate(&self.0, &arrays, sizes)?;
        outputs.iter().map(|output| output.to_buffer().map(Storage::Host)).collect()
    }
}

fn evaluate(graph: &Graph, inputs: &[Array], sizes: &[usize]) -> Result<Vec<Array>> {
    let mut results = Vec::<Vec<Array>>::new();
    for node in &graph.nodes {
        let operands: Vec<_> =
            node.operands.iter().map(|&value| look_up(&results, value)).collect();
        let mut zeros: Vec<_> = (node.types.iter())
            .map(|ty| Array::empty(ty.dtype, &ty.shape_at(sizes), Reduction::Sum))
            .collect();
        let outputs = match &node.op {
            Op::Input(number, _) => vec![inputs[*number].clone()],
            Op::Scan(scan) => run_loop(scan, &operands, zeros, sizes)?,
            Op::Linalg(kind) => linalg::apply(*kind, &operands, zeros)?,
            Op::MaxPool(spec) => windows::max_pool(spec, operands[0], zeros, sizes),
            _ => vec![primitive(node, &operands, zeros.swap_remove(0), sizes)?],
        };
        results.push(outputs);
    }
    Ok(graph.outputs.iter().map(|&output| look_up(&results, output).clone()).collect())
}

fn look_up(results: &[Vec<Array>], value: Value) -> &Array {
    &results[value.node()][value.output()]
}

/// `out` has the result's type and shape, and holds zeros.
fn primitive(node: &Node, x: &[&Array], mut out: Array, sizes: &[usize]) -> Result<Array> {
    let within = |span: &Span, index: &[usize]| {
        let position = span.start.at(sizes) + index[span.axis] as i64 * span.step as i64;
        moved(index, span.axis, position as usize)
    };
    Ok(match &node.op {
        Op::Constant(literal) => out.filled(|_| literal.0),
        Op::Size(length) => out.filled(|_| Scalar::I64(length.at(sizes))),
        Op::Iota(_) => out.filled(|index| Scalar::I64(index[0] as i64)),
        op if op.is_elementwise() => out.filled(|index| {
            scalar::elementwise(op, &x.iter().map(|x| x.get(index)).collect::<SmallVec<[_; 3]>>())
        }),
        Op::Broadcast(_) => out.filled(|index| x[0].get(&clamped(index, &x[0].shape))),
        Op::Reshape(_) => Array { values: x[0].values.clone(), ..out },
        Op::Transpose(order) => out.filled(|index| {
            let mut from = Index::from_slice(index);
            order.iter().zip(index).for_each(|(&axis, &position)| from[axis] = position);
            x[0].get(&from)
        }),
        Op::Slice(span) => out.filled(|index| x[0].get(&within(span, index))),
        Op::Unslice(span, _) => reduced(Reduction::Sum, out, x[0], |index| within(span, index)),
        &Op::Concat(axis) => {
            let places = x.iter().flat_map(|part| (0..part.shape[axis]).map(move |at| (part, at)));
            let places: Vec<_> = places.collect();
            out.filled(|index| {
                let (part, position) = places[index[axis]];
                part.get(&moved(index, axis, position))
            })
        }
        &Op::Reduce(reduction, _) => {
            let shape = out.shape.clone();
            reduced(reduction, out, x[0], |index| clamped(index, &shape))
        }
        &Op::ArgMax(axis) => out.filled(|index| {
            let at = |position| x[0].get(&moved(index, axis, position));
            let better = |best, next| if scalar::beats(at(next), at(best)) { next } else { best };
            Scalar::I64((0..x[0].shape[axis]).fold(0, better) as i64)
        }),
        Op::ArgSort => {
            let last = out.shape.len() - 1;
            for index in indices(&out.shape) {
                let (own, at) = (index[last], |position| x[0].get(&moved(&index, last, position)));
                let precedes = |&other: &usize| {
                    scalar::beats(at(own), at(other))
                        || other < own && !scalar::beats(at(other), at(own))
                };
                let rank = (0..out.shape[last]).filter(precedes).count();
                out.combine(&moved(&index, last, rank), Binary::Add, Scalar::I64(own as i64));
            }
            out
        }
        &Op::CumulativeSum { axis, reverse } => {
            for index in indices(&out.shape) {
                let terms = if reverse { index[axis]..out.shape[axis] } else { 0..index[axis] + 1 };
                terms.for_each(|at| {
                    out.combine(&index, Binary::Add, x[0].get(&moved(&index, axis, at)))
                });
            }
            out
        }
        Op::Fourier(kind, axis, points) => {
            fourier::transform(*kind, *axis, points.at(sizes) as usize, x[0], out)
        }
        Op::MatMul => {
            let last = out.shape.len() - 1;
            for index in indices(&out.shape) {
                for k in 0..x[0].shape[last] {
                    let (a, b) =
                        (x[0].get(&moved(&index, last, k)), x[1].get(&moved(&index, last - 1, k)));
                    out.combine(&index, Binary::Add, scalar::binary(Binary::Mul, a, b));
                }
            }
            out
        }
        &Op::Gather(axis) => {
            let source = indexed(x[1], axis, x[0].shape[axis])?;
            out.filled(|index| x[0].get(&source(index)))
        }
        &Op::Scatter(reduction, axis, _) => {
            let target = indexed(x[1], axis, out.shape[axis])?;
            reduced(reduction, out, x[0], target)
        }
        Op::SparseProduct(spec) => sparse::product(spec, x, out)?,
        Op::Check(message) => {
            let fails = |index: &Index| matches!(x[0].get(index), Scalar::Bool(false));
            if let Some(index) = indices(&out.shape).find(fails) {
                let details = x[1..].iter().map(|x| match x.get(&index[..x.shape.len()]) {
                    Scalar::I64(detail) => detail,
                    _ => unreachable!("details are i64"),
                });
                return Err(check_error(message, index[index.len() - 1], details));
            }
            x[0].clone()
        }
        &Op::AllReduce(kind) => {
            let own = x[0].to_buffer()?;
            let mut sums = Buffer::new(own.bytes().len())?;
            peers::all_reduce(kind, out.dtype.element_type(), own.bytes(), sums.bytes_mut())?;
            Array::from_bytes(out.dtype, &out.shape, sums.bytes())
        }
        op => windows::linear(op, x, out, sizes),
    })
}

/// The index into a broadcast or reduced array.
fn clamped(index: &[usize], shape: &[usize]) -> Index {
    index.iter().zip(shape).map(|(&at, &length)| if length == 1 { 0 } else { at }).collect()
}

/// Combines each element of `x` into the element of the result that `target` names.
fn reduced(
    reduction: Reduction,
    out: Array,
    x: &Array,
    target: impl Fn(&[usize]) -> Index,
) -> Array {
    let mut out = Array::empty(out.dtype, &out.shape, reduction);
    let op = scalar::reducer(reduction, out.dtype).1;
    indices(&x.shape).for_each(|index| out.combine(&target(&index), op, x.get(&index)));
    out
}

/// The map that replaces the position on `axis` by the one that `positions` holds for it.
fn indexed(positions: &Array, axis: usize, length: usize) -> Result<impl Fn(&[usize]) -> Index> {
    let mut all = positions.values.iter().map(|&position| scalar::to_i64(position));
    if let Some(outside) = all.find(|position| !(0..length as i64).contains(position)) {
        return Err(index_error(outside, length));
    }
    Ok(move |index: &[usize]| {
        let own = if positions.shape.len() == 1 { &index[axis..=axis] } else { index };
        moved(index, axis, scalar::to_i64(positions.get(own)) as usize)
    })
}

fn run_loop(
    scan: &Scan,
    x: &[&Array],
    mut outputs: Vec<Array>,
    sizes: &[usize],
) -> Result<Vec<Array>> {
    let length = scan.length.at(sizes) as usize;
    let mut inputs: Vec<_> = x.iter().copied().cloned().collect();
    let bits = |inputs: &[Array]| -> Vec<_> {
        let varying = inputs[..scan.carried + scan.sliced].iter();
        varying.flat_map(|input| input.values.iter().copied().map(Literal)).collect()
    };
    let (mut before, mut results) = (None, Vec::new());
    for step in (0..length).map(|step| if scan.reverse { length - 1 - step } else { step }) {
        (scan.carried..scan.carried + scan.sliced).for_each(|i| inputs[i] = x[i].item(step));
        if before.replace(bits(&inputs)) != before || scan.all_reduces() {
            results = evaluate(&scan.body, &inputs, sizes)?;
        } else if scan.sliced == 0 && outputs.len() == scan.carried {
            break;
        }
        for (i, result) in results.iter().enumerate() {
            if i < scan.carried {
                inputs[i] = result.clone();
            } else {
                let count = result.values.len();
                outputs[i].values[step * count..][..count].copy_from_slice(&result.values);
            }
        }
    }
    outputs.splice(..scan.carried, inputs.drain(..scan.carried));
    Ok(outputs)
}
