//! Times fused loops and reductions on one thread. An argument keeps the rows that contain it.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use tritonia_kernels::Binary::{Add, Div, Max, Mul, RandomBits, Sub};
use tritonia_kernels::ElementType::{F32, F64, I64};
use tritonia_kernels::{
    Binary, Comparison, ElementType, FusedProgram, FusedShape, InstructionSet, Kernel, Reduction,
    Scalar, Step, Team, Unary, View, fused, reduce,
};

/// The least time for one call, in nanoseconds.
fn time(mut work: impl FnMut()) -> f64 {
    let mut batch = |calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| work());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(calls)
    };
    let calls = (2e5 / batch(3)) as u32 + 1;
    (0..40).map(|_| batch(calls)).fold(f64::INFINITY, f64::min)
}

#[derive(Clone, Copy)]
struct Bench {
    isa: InstructionSet,
    element: ElementType,
}

impl Bench {
    /// Prints the time to build a kernel and to run it, with operands of up to `len` elements.
    fn report(
        self,
        name: &str,
        len: usize,
        counts: [usize; 2],
        build: &dyn Fn() -> Box<dyn Kernel>,
    ) {
        let name = format!("{} {:?} {name}", self.isa.name(), self.element);
        if !std::env::args().skip(1).all(|word| word == "--bench" || name.contains(&word)) {
            return;
        }
        let kernel = build();
        let bytes = (len * self.element.size()).next_multiple_of(64);
        let operands = (counts[0] + counts[1]) * bytes;
        let mut memory = vec![0u8; operands + kernel.scratch_bytes(1) + 64];
        let start = memory.as_ptr().align_offset(64);
        let (operands, scratch) = memory[start..].split_at_mut(operands);
        for (at, element) in operands.chunks_mut(self.element.size()).enumerate() {
            let value = 0.1 + (at % 97) as f64 / 40.0;
            match self.element {
                F32 => element.copy_from_slice(&(value as f32).to_ne_bytes()),
                _ => element.copy_from_slice(&value.to_ne_bytes()),
            }
        }
        let (inputs, outputs) = operands.split_at_mut(counts[0] * bytes);
        let inputs: Vec<_> = inputs.chunks(bytes).collect();
        let mut outputs: Vec<_> = outputs.chunks_mut(bytes).collect();
        let run = time(|| kernel.run(&inputs, &mut outputs, scratch, Team::serial()).unwrap());
        let (each, bind) = (run / len as f64, time(|| drop(black_box(build()))));
        println!("{name:48} {run:9.0} ns {each:7.3} ns/element {bind:6.0} ns to build");
    }

    /// Reports a loop whose inputs have the given strides, and are its first steps.
    fn fused(self, name: &str, shape: &[usize], strides: &[&[isize]], body: &dyn Fn(&mut Steps)) {
        let inputs = (0..strides.len()).map(Step::Input).collect();
        let mut steps = Steps { element: self.element, steps: inputs, outputs: Vec::new() };
        body(&mut steps);
        let inputs = vec![self.element; strides.len()];
        let program = Arc::new(FusedProgram::new(self.isa, &inputs, &steps.steps, &steps.outputs));
        let views: Vec<_> =
            strides.iter().map(|&to| View { offset: 0, strides: to.into() }).collect();
        let name = format!("{name} {shape:?}");
        let counts = [inputs.len(), steps.outputs.len()];
        self.report(&name, shape.iter().product(), counts, &|| {
            fused(&program, &FusedShape::new(shape, &views))
        });
    }
}

struct Steps {
    element: ElementType,
    steps: Vec<Step>,
    outputs: Vec<usize>,
}

impl Steps {
    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn binary(&mut self, binary: Binary, a: usize, b: usize) -> usize {
        self.push(Step::Binary(binary, a, b))
    }

    fn constant(&mut self, value: f64) -> usize {
        let single = self.element == F32;
        self.push(Step::Constant(if single {
            Scalar::F32(value as f32)
        } else {
            Scalar::F64(value)
        }))
    }

    fn scale(&mut self, factor: f64, x: usize) -> usize {
        let factor = self.constant(factor);
        self.binary(Mul, factor, x)
    }

    fn output(&mut self, step: Step) -> usize {
        let step = self.push(step);
        self.outputs.push(step);
        step
    }
}

fn bias_and_relu(steps: &mut Steps) {
    let (sum, zero) = (steps.binary(Add, 0, 1), steps.constant(0.0));
    steps.output(Step::Binary(Max, sum, zero));
}

/// `tanh(z + bias)` with two first derivatives and a second.
fn tanh_with_tangents(steps: &mut Steps) {
    let z = steps.binary(Add, 0, 1);
    let y = steps.output(Step::Unary(Unary::Tanh, z));
    let slope = steps.output(Step::Unary(Unary::SechSquared, z));
    let dy = steps.output(Step::Binary(Mul, slope, 2));
    steps.output(Step::Binary(Mul, slope, 3));
    let factors = [steps.scale(-2.0, y), steps.binary(Mul, dy, 2)];
    let terms = [steps.binary(Mul, factors[0], factors[1]), steps.binary(Mul, slope, 4)];
    steps.output(Step::Binary(Add, terms[0], terms[1]));
}

/// A hundred products and sums of eight inputs, as in a backward pass.
fn sums_of_products(steps: &mut Steps) {
    let mut values: Vec<usize> = (0..8).collect();
    for round in 0..20 {
        let earlier = |step: usize| values[(round * step + step) % values.len()];
        let first = steps.binary(Mul, earlier(3), round % 8);
        let second = steps.binary(Mul, earlier(5), values[values.len() - 1]);
        let sum = steps.binary(if round % 3 == 0 { Sub } else { Add }, first, second);
        let scaled = steps.scale(0.25, sum);
        values.push(steps.binary(Add, scaled, earlier(7)));
    }
    steps.outputs.extend(values.iter().rev().step_by(2).take(4));
}

/// Inputs: weight, gradient, the two moments, and the rate.
fn adam(steps: &mut Steps) {
    let square = steps.binary(Mul, 1, 1);
    let [mean, variance] = [(0.9, 2, 1), (0.999, 3, square)].map(|(keep, old, new)| {
        let terms = [steps.scale(keep, old), steps.scale(1.0 - keep, new)];
        steps.output(Step::Binary(Add, terms[0], terms[1]))
    });
    let (root, epsilon) = (steps.push(Step::Unary(Unary::Sqrt, variance)), steps.constant(1e-8));
    let divisor = steps.binary(Add, root, epsilon);
    let direction = steps.binary(Div, mean, divisor);
    let change = steps.binary(Mul, 4, direction);
    steps.output(Step::Binary(Sub, 0, change));
}

/// The factors of dropout, from counters.
fn dropout(steps: &mut Steps) {
    let key = steps.push(Step::Constant(Scalar::I64(7)));
    let bits = steps.binary(RandomBits, key, 0);
    let keep = steps.push(Step::Compare(Comparison::Less, bits, key));
    let [kept, zero] = [2.0, 0.0].map(|factor| steps.push(Step::Constant(Scalar::F32(factor))));
    steps.output(Step::Select(keep, kept, zero));
}

fn run_all(bench: Bench) {
    use Unary::{Atan, Erf, Erfc, Exp, Log, SechSquared, Sigmoid, Sin, Sinh, Softplus, Tan, Tanh};
    for unary in [Exp, Log, Tanh, SechSquared, Sigmoid, Softplus, Sin, Erf, Erfc, Sinh, Atan, Tan] {
        bench.fused(&format!("{unary:?}"), &[2048], &[&[1]], &|steps| {
            steps.output(Step::Unary(unary, 0));
        });
    }
    bench.fused("Pow", &[2048], &[&[1]], &|steps| {
        let exponent = steps.constant(4.0 / 3.0);
        steps.output(Step::Binary(Binary::Pow, 0, exponent));
    });
    let (dense, row): (&[isize], &[isize]) = (&[50, 1], &[0, 1]);
    bench.fused("relu", &[], &[&[], &[]], &bias_and_relu);
    bench.fused("relu", &[1, 64], &[&[64, 1], row], &bias_and_relu);
    bench.fused("relu, row", &[128, 50], &[dense, row], &bias_and_relu);
    bench.fused("relu, column", &[128, 50], &[dense, &[1, 0]], &bias_and_relu);
    bench.fused("relu, transposed", &[128, 50], &[dense, &[1, 128]], &bias_and_relu);
    bench.fused("relu, slice", &[128, 50], &[dense, &[49, 1]], &bias_and_relu);
    let image: [&[isize]; 2] = [&[25088, 784, 28, 1], &[0, 1, 0, 0]];
    bench.fused("relu, channel", &[2, 32, 28, 28], &image, &bias_and_relu);
    bench.fused("tangents", &[128, 50], &[dense, row, dense, dense, dense], &tanh_with_tangents);
    bench.fused("100 steps", &[128, 50], &[dense; 8], &sums_of_products);
    bench.fused("adam", &[235_000], &[&[1], &[1], &[1], &[1], &[0]], &adam);

    let sums: [(&[usize], &[usize]); 6] = [
        (&[128, 50], &[0]),
        (&[128, 50], &[1]),
        (&[128, 50], &[0, 1]),
        (&[8192, 3], &[0]),
        (&[8192, 3], &[1]),
        (&[2, 32, 28, 28], &[0, 2, 3]),
    ];
    for (shape, axes) in sums {
        let build = || reduce(bench.isa, bench.element, Reduction::Sum, shape, axes);
        bench.report(
            &format!("sum {shape:?} over {axes:?}"),
            shape.iter().product(),
            [1, 1],
            &build,
        );
    }
}

fn main() {
    for isa in InstructionSet::available().into_iter().rev() {
        [F32, F64].into_iter().for_each(|element| run_all(Bench { isa, element }));
        Bench { isa, element: I64 }.fused("dropout", &[6400], &[&[1]], &dropout);
    }
}
