//! The machine's peak in f32: multiply-adds that never leave the registers, as a line of JSON.
//!
//! `cargo bench -p tritonia-kernels --bench peak`

use std::hint::black_box;
use std::time::Instant;

use tritonia_kernels::simd::{Vector, VectorTask};
use tritonia_kernels::{InstructionSet, Pool};

/// Independent sums: enough to hide the latency of each, and few enough for AVX2's registers.
const SUMS: usize = 12;
/// Some milliseconds of work.
const REPEATS: usize = 1 << 21;
const ROUNDS: usize = 40;

struct MultiplyAdds;

impl VectorTask<f32> for MultiplyAdds {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = f32>>(self) {
        let (half, mut sums) = black_box((V::splat(0.5), [V::zero(); SUMS]));
        for _ in 0..REPEATS {
            for sum in &mut sums {
                *sum = half.mul_add(half, *sum);
            }
        }
        black_box(sums);
    }
}

fn gflops(isa: InstructionSet, threads: usize) -> f64 {
    let (pool, (lanes, _)) = (Pool::new(threads), isa.lanes_and_registers::<f32>());
    let round = |_| {
        let start = Instant::now();
        pool.team().run(threads, &|_, _| isa.dispatch::<f32, _>(MultiplyAdds));
        2e-9 * (threads * lanes * SUMS * REPEATS) as f64 / start.elapsed().as_secs_f64()
    };
    (0..ROUNDS).map(round).fold(0.0, f64::max)
}

fn main() {
    let (isa, threads) =
        (InstructionSet::best(), std::thread::available_parallelism().map_or(1, usize::from));
    let (name, one, all) = (isa.name(), gflops(isa, 1), gflops(isa, threads));
    println!(
        r#"{{"instruction_set":"{name}","threads":{threads},"gflops_of_one":{one:.1},"gflops":{all:.1}}}"#
    );
}
