//! Chooses and sizes the kernel of each instruction.

use smallvec::SmallVec;
use tritonia_ir::Dim;
use tritonia_ir::graph::{ConvSpec, Linalg, Margin, Op, PoolSpec, SparseProduct};
use tritonia_kernels as kernels;
use tritonia_kernels::{
    ConvPart, ElementType, Indexing, InstructionSet, Kernel, Piece, Scalar, View,
};

use super::{Instruction, InstructionKind, Layout, Plan, loops, serial, tiles};

type Lengths = SmallVec<[usize; 6]>;

impl Plan {
    pub(super) fn kernel(&self, instruction: &Instruction, sizes: &[usize]) -> Box<dyn Kernel> {
        let (operands, result) = (&instruction.operands, &self.slots[instruction.results[0]].ty);
        let call = Concrete {
            isa: self.isa,
            element: operands.first().map_or(result, |first| &first.ty).dtype.element_type(),
            operands,
            result: result.shape_at(sizes),
            sizes,
        };
        match &instruction.kind {
            InstructionKind::Copy => call.concatenation(None),
            InstructionKind::Fused(fused) => fused.bind(self, instruction, sizes),
            InstructionKind::SplitLoop(split) => split.bind(sizes),
            InstructionKind::Nested(Op::Scan(scan), body) => loops::bind(scan, body, sizes),
            InstructionKind::Nested(Op::Tiled(tiled), body) => tiles::bind(tiled, body, sizes),
            InstructionKind::Nested(op, _) | InstructionKind::Primitive(op) => call.primitive(op),
        }
    }
}

/// An instruction whose lengths are known.
struct Concrete<'a> {
    isa: InstructionSet,
    element: ElementType,
    operands: &'a [Layout],
    result: Lengths,
    sizes: &'a [usize],
}

/// The element counts before, along and after `axis`.
fn around(shape: &[usize], axis: usize) -> [usize; 3] {
    [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
}

impl Concrete<'_> {
    fn size(&self, length: &Dim) -> usize {
        length.at(self.sizes) as usize
    }

    fn shape(&self, operand: usize) -> Lengths {
        self.operands[operand].ty.shape_at(self.sizes)
    }

    fn view(&self, operand: usize) -> View {
        self.operands[operand].view_at(self.sizes)
    }

    fn primitive(&self, op: &Op) -> Box<dyn Kernel> {
        let Self { isa, element, ref result, .. } = *self;
        match op {
            Op::Constant(literal) => serial::constant(literal.0),
            Op::Size(length) => serial::constant(Scalar::I64(length.at(self.sizes))),
            Op::Iota(_) => serial::iota(),
            Op::Concat(axis) => self.concatenation(Some(*axis)),
            Op::Unslice(span, _) => {
                let mut to = View::dense(result);
                to.offset = self.size(&span.start)
                    * usize::from(self.size(&span.len) > 0)
                    * to.strides[span.axis] as usize;
                to.strides[span.axis] *= span.step;
                let piece = Piece { shape: self.shape(0), from: self.view(0), to };
                kernels::place(element, result.iter().product(), &[piece])
            }
            Op::Pad(margins) => {
                kernels::pad(isa, element, &self.margins(margins, &self.shape(0), result))
            }
            Op::Unpad(margins) => {
                kernels::pad_adjoint(isa, element, &self.margins(margins, result, &self.shape(0)))
            }
            Op::Reduce(reduction, axes) => {
                kernels::reduce(isa, element, *reduction, &self.shape(0), axes)
            }
            Op::ArgMax(axis) => kernels::arg_max(element, around(&self.shape(0), *axis)),
            Op::CumulativeSum { axis, reverse } => {
                kernels::cumulative_sum(element, around(result, *axis), *reverse)
            }
            Op::Fourier(kind, axis, points) => {
                let [outer, _, inner] = around(result, *axis);
                kernels::fourier(
                    element,
                    *kind,
                    [outer, self.size(points), inner / kind.parts()[1]],
                )
            }
            Op::ArgSort => {
                let [rows, len, _] = around(result, result.len() - 1);
                kernels::arg_sort(element, [rows, len])
            }
            &Op::Linalg(kind) => self.linalg(kind),
            Op::MatMul => self.matmul(),
            Op::Gather(axis) => {
                kernels::gather(isa, element, self.indexing(&self.shape(0), result, *axis))
            }
            Op::Scatter(reduction, axis, _) => kernels::scatter(
                isa,
                element,
                *reduction,
                self.indexing(result, &self.shape(0), *axis),
            ),
            Op::SparseProduct(spec) => self.sparse_product(spec),
            Op::Check(message) => serial::check(message.clone(), result[result.len() - 1]),
            &Op::AllReduce(kind) => serial::all_reduce(kind, element),
            &Op::Conv(part, ref spec) => kernels::conv(
                isa,
                element,
                part,
                &conv_shape(part, spec, self.operands, result, self.sizes),
            ),
            Op::AveragePool(spec) => kernels::average_pool(isa, element, &self.pool(spec)),
            Op::AverageUnpool(spec) => {
                kernels::average_pool_adjoint(isa, element, &self.pool(spec))
            }
            Op::MaxPool(spec) => kernels::max_pool(isa, element, &self.pool(spec)),
            _ => unreachable!("{op:?} is a view, or does not survive the passes"),
        }
    }

    /// Copies the operands one after another along `axis`.
    fn concatenation(&self, axis: Option<usize>) -> Box<dyn Kernel> {
        let mut next = View::dense(&self.result);
        let piece = |operand| {
            let piece =
                Piece { shape: self.shape(operand), from: self.view(operand), to: next.clone() };
            next.offset += axis.map_or(0, |axis| piece.shape[axis] * next.strides[axis] as usize);
            piece
        };
        let pieces: SmallVec<[Piece; 2]> = (0..self.operands.len()).map(piece).collect();
        kernels::place(self.element, self.result.iter().product(), &pieces)
    }

    fn margins(
        &self,
        margins: &[Margin],
        inputs: &[usize],
        outputs: &[usize],
    ) -> SmallVec<[kernels::PadAxis; 6]> {
        let axis = |(i, margin): (usize, &Margin)| kernels::PadAxis {
            input: inputs[i],
            output: outputs[i],
            before: self.size(&margin.before),
            boundary: margin.boundary,
        };
        margins.iter().enumerate().map(axis).collect()
    }

    fn matmul(&self) -> Box<dyn Kernel> {
        let (batch, matrix) = self.result.split_at(self.result.len() - 2);
        let shape = kernels::MatMulShape {
            batch: batch.into(),
            m: matrix[0],
            n: matrix[1],
            k: self.shape(0)[batch.len() + 1],
            a: self.view(0),
            b: self.view(1),
            addend: (self.operands.len() > 2).then(|| self.view(2)),
        };
        kernels::matmul(self.isa, self.element, &shape)
    }

    fn linalg(&self, kind: Linalg) -> Box<dyn Kernel> {
        let (shape, last) = (self.shape(0), self.operands.len() - 1);
        let (batch, item) = shape.split_at(shape.len() - kind.item_rank());
        let sides = self.shape(last)[shape.len() - 1];
        let element = self.operands[last].ty.dtype.element_type();
        kernels::linalg(
            element,
            kind,
            batch.iter().product(),
            [item[0], item[item.len() - 1], sides],
        )
    }

    fn sparse_product(&self, spec: &SparseProduct) -> Box<dyn Kernel> {
        let factor = |(number, &is_indexed): (usize, &bool)| kernels::SparseFactor {
            shape: self.shape(number),
            view: self.view(number),
            is_indexed,
        };
        let lists = spec.indexed.len()..self.operands.len();
        let (places, coefficients) = spec.terms.parts();
        let shape = kernels::SparseShape {
            factors: spec.indexed.iter().enumerate().map(factor).collect(),
            items: self.shape(lists.clone().next().unwrap_or(0))[0],
            index_offsets: lists.map(|list| self.view(list).offset).collect(),
            places,
            coefficients,
            result: [self.result[0], self.result[1]],
            sums_channels: spec.sums_channels,
            is_scattered: spec.scatter.is_some(),
        };
        kernels::sparse_product(self.isa, self.element, shape)
    }

    fn indexing(&self, indexed: &[usize], listed: &[usize], axis: usize) -> Indexing {
        let [outer, length, inner] = around(indexed, axis);
        Indexing {
            outer,
            length,
            count: listed[axis],
            inner,
            per_element: self.operands[1].ty.rank() > 1,
        }
    }

    fn pool(&self, spec: &PoolSpec) -> kernels::PoolShape {
        let planes = self.result[..self.result.len() - spec.axes.len()].iter().product();
        let axes = spec.axes.iter().map(|axis| kernels::PoolAxis {
            input: self.size(&axis.input),
            output: self.size(&axis.output),
            windows: axis.windows,
        });
        kernels::PoolShape { planes, axes: axes.collect(), count_padding: spec.count_padding }
    }
}

pub(super) fn conv_shape(
    part: ConvPart,
    spec: &ConvSpec,
    operands: &[Layout],
    result: &[usize],
    sizes: &[usize],
) -> kernels::ConvShape {
    let size = |length: &Dim| length.at(sizes) as usize;
    let leading = |operand: usize, axis: usize| size(&operands[operand].ty.shape[axis]);
    let (channels, filters) = match part {
        ConvPart::Output => (leading(0, 1), result[1]),
        ConvPart::Input => (result[1], leading(0, 1)),
        ConvPart::Weight => (leading(0, 1), leading(1, 1)),
    };
    let axes = spec.axes.iter().map(|axis| kernels::ConvAxis {
        input: size(&axis.input),
        output: size(&axis.output),
        taps: size(&axis.taps),
        stride: axis.stride,
        dilation: axis.dilation,
        before: size(&axis.before),
        boundary: axis.boundary,
    });
    let (batch, groups) = (leading(0, 0), size(&spec.groups));
    kernels::ConvShape { batch, channels, filters, groups, axes: axes.collect() }
}
