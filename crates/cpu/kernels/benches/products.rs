//! GFLOP/s of matrix products and convolutions, at each instruction set on one thread, then on all.
//!
//! `cargo bench -p tritonia-kernels --bench products [-- FILTER]`

use std::hint::black_box;
use std::time::{Duration, Instant};

use tritonia_kernels::simd::Float;
use tritonia_kernels::{
    Boundary, ConvAxis, ConvPart, ConvShape, ElementType, InstructionSet, Kernel, MatMulShape,
    Pool, Team, View, conv, matmul,
};

/// `[batch, m, n, k]`, and which operands are transposed.
const PRODUCTS: &[([usize; 4], &str)] = &[
    ([1, 128, 50, 50], ""),
    ([1, 128, 50, 50], "b"),
    ([1, 50, 50, 128], "a"),
    ([1, 128, 37, 37], ""),
    ([1, 37, 37, 128], "a"),
    ([1, 128, 1, 50], ""),
    ([1, 1, 50, 128], "a"),
    ([1, 50, 2, 128], "a"),
    ([1, 128, 50, 2], ""),
    ([1, 128, 50, 1], ""),
    ([1, 128, 10, 128], "b"),
    ([1, 4096, 8, 8], ""),
    ([1, 4096, 16, 216], ""),
    ([1, 128, 256, 784], ""),
    ([1, 128, 256, 784], "b"),
    ([1, 256, 784, 128], "a"),
    ([1, 64, 128, 3136], ""),
    ([1, 64, 128, 3136], "b"),
    ([1, 64, 3136, 128], ""),
    ([1, 128, 3136, 64], "a"),
    ([1, 8192, 64, 64], ""),
    ([1, 64, 64, 8192], "a"),
    ([1, 1, 64, 64], ""),
    ([1, 1, 64, 64], "b"),
    ([1, 1, 64, 16], "b"),
    ([1, 1, 4, 64], ""),
    ([1, 1024, 1024, 1024], ""),
    ([128, 16, 32, 32], ""),
];

/// `[batch, channels, filters, groups]`, the grid, `[taps, stride]` on every axis, and the padding.
type Convolution = ([usize; 4], &'static [usize], [usize; 2], Boundary);

const CONVOLUTIONS: &[Convolution] = &[
    ([2, 1, 32, 1], &[28, 28], [3, 1], Boundary::Zero),
    ([2, 32, 32, 1], &[28, 28], [3, 1], Boundary::Zero),
    ([1, 32, 64, 1], &[14, 14], [3, 1], Boundary::Zero),
    ([64, 32, 64, 1], &[14, 14], [3, 1], Boundary::Zero),
    ([4, 64, 64, 1], &[14, 14], [3, 1], Boundary::Zero),
    ([4, 64, 64, 1], &[7, 7], [3, 1], Boundary::Zero),
    ([1, 1, 8, 1], &[32, 32, 32], [3, 1], Boundary::Circular),
    ([1, 8, 16, 1], &[16, 16, 16], [3, 1], Boundary::Circular),
    ([8, 8, 16, 1], &[16, 16, 16], [3, 1], Boundary::Circular),
    ([1, 8, 8, 1], &[64, 64, 64], [3, 1], Boundary::Reflect),
    ([1, 16, 16, 1], &[300, 300], [5, 1], Boundary::Zero),
    ([4, 32, 32, 1], &[1000], [7, 1], Boundary::Circular),
    ([4, 64, 64, 64], &[28, 28], [3, 1], Boundary::Zero),
    ([1, 96, 96, 96], &[48, 48], [7, 1], Boundary::Zero),
    ([4, 160, 160, 1], &[12, 12], [3, 1], Boundary::Zero),
    ([1, 64, 32, 1], &[20, 20, 28], [3, 1], Boundary::Zero),
    ([1, 24, 48, 1], &[64, 64], [2, 2], Boundary::Zero),
    ([4, 64, 64, 1], &[28, 28], [1, 1], Boundary::Zero),
    ([4, 32, 64, 1], &[28, 28], [3, 2], Boundary::Zero),
];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "read as bytes")] [u8; 64]);

/// A buffer that starts on a cache line, as a plan's do.
struct Buffer(Vec<Line>);

impl Buffer {
    fn new<T: Float>(len: usize) -> Self {
        let mut buffer = Self(vec![Line([0; 64]); (len * size_of::<T>()).div_ceil(64)]);
        for (index, element) in bytemuck::cast_slice_mut(buffer.bytes()).iter_mut().enumerate() {
            *element = T::from_f64((index as f64).sin());
        }
        buffer
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: lines are plain bytes without padding.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), 64 * self.0.len()) }
    }
}

/// The seconds that a call takes in the best of many short rounds, which others disturb least.
fn seconds(mut call: impl FnMut()) -> f64 {
    let (start, mut calls, mut best) = (Instant::now(), 1, f64::INFINITY);
    for round in 0.. {
        let lap = Instant::now();
        (0..calls).for_each(|_| call());
        best = best.min(lap.elapsed().as_secs_f64() / f64::from(calls));
        calls = (2e-4 / best).ceil() as u32;
        if round >= 2 && start.elapsed() > Duration::from_millis(30) {
            break;
        }
    }
    best
}

/// Prints the start of a row of the table, for two inputs and an output of these lengths.
fn measure<T: Float>(
    name: &str,
    multiply_adds: usize,
    lens: [usize; 3],
    pool: &Pool,
    build: impl Fn(InstructionSet) -> Box<dyn Kernel>,
) {
    let [mut a, mut b, mut out] = lens.map(Buffer::new::<T>);
    let mut time = |isa, team: Team<'_>| {
        let kernel = build(isa);
        let mut scratch = Buffer::new::<T>(kernel.scratch_bytes(team.threads()) / size_of::<T>());
        let (inputs, scratch) = ([&*a.bytes(), &*b.bytes()], scratch.bytes());
        seconds(|| kernel.run(black_box(&inputs), &mut [out.bytes()], scratch, team).unwrap())
    };
    let rate = |seconds: f64| 2e-9 * multiply_adds as f64 / seconds;
    print!("{name:48}");
    let mut serial = 0.0;
    for isa in InstructionSet::available().into_iter().skip(1) {
        serial = time(isa, Team::serial());
        print!(" {} {:5.1}", isa.name(), rate(serial));
    }
    let (shared, setup) = (
        time(InstructionSet::best(), pool.team()),
        seconds(|| drop(build(InstructionSet::best()))),
    );
    print!(" ({:8.2} us)  team {:5.1}  setup {:4.1} us", serial * 1e6, rate(shared), setup * 1e6);
}

fn product<T: Float>(element: ElementType, sizes: [usize; 4], transposed: &str, run: &Run) {
    let [batch, m, n, k] = sizes;
    let name = format!("matmul {element:?} {batch} of {m}x{n}x{k} {transposed}");
    if !run.wants(&name) {
        return;
    }
    let view = |operand, rows: usize, columns: usize| {
        let mut view = View::dense(&[batch, rows, columns]);
        if transposed.contains(operand) {
            (view.strides[1], view.strides[2]) = (1, rows as isize);
        }
        view
    };
    let (a, b) = (view('a', m, k), view('b', k, n));
    let shape = MatMulShape { batch: [batch][..].into(), m, n, k, a, b, addend: None };
    let lens = [m * k, k * n, m * n].map(|len| batch * len);
    measure::<T>(&name, lens[2] * k, lens, &run.pool, |isa| matmul(isa, element, &shape));
    println!();
}

fn convolution<T: Float>(element: ElementType, case: Convolution, run: &Run) {
    let ([batch, channels, filters, groups], grid, [taps, stride], boundary) = case;
    let axis = |&input: &usize| {
        let output = input.div_ceil(stride);
        ConvAxis { input, output, taps, stride, dilation: 1, before: (taps - 1) / 2, boundary }
    };
    let shape =
        ConvShape { batch, channels, filters, groups, axes: grid.iter().map(axis).collect() };
    let x = batch * channels * grid.iter().product::<usize>();
    let w = filters * channels / groups * taps.pow(grid.len() as u32);
    let y = batch * filters * shape.axes.iter().map(|axis| axis.output).product::<usize>();
    for (part, lens) in
        [(ConvPart::Output, [x, w, y]), (ConvPart::Input, [y, w, x]), (ConvPart::Weight, [x, y, w])]
    {
        let name = format!(
            "conv {element:?} {batch} of {channels}>{filters}/{groups} {grid:?} {taps}/{stride} {part:?}"
        );
        if run.wants(&name) {
            let build = |isa| conv(isa, element, part, &shape);
            measure::<T>(&name, y * w / filters, lens, &run.pool, build);
            println!();
        }
    }
}

struct Run {
    filters: Vec<String>,
    pool: Pool,
}

impl Run {
    fn table<T: Float>(&self, element: ElementType) {
        PRODUCTS
            .iter()
            .for_each(|&(sizes, transposed)| product::<T>(element, sizes, transposed, self));
        CONVOLUTIONS.iter().for_each(|&case| convolution::<T>(element, case, self));
    }

    fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }
}

fn main() {
    let filters = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let run = Run { filters, pool: Pool::new(threads) };
    let dispatch = seconds(|| run.pool.team().run(threads, &|_, _| ()));
    println!("an empty job on {threads} threads: {:.2} us", dispatch * 1e6);
    run.table::<f32>(ElementType::F32);
    run.table::<f64>(ElementType::F64);
}
