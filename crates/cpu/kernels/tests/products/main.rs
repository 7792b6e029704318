//! Matrix products and convolutions against naive loops.

mod conv;
#[path = "../harness/mod.rs"]
mod harness;
mod matmul;
mod sparse;

use bytemuck::{Pod, cast_slice, pod_collect_to_vec};
use tritonia_kernels::simd::Float;
use tritonia_kernels::{ElementType, InstructionSet, Kernel, Team};

use harness::{Arrays, Random, instruction_sets, is_emulated, run_on, run_on_every_team, teams};

impl Random {
    /// Small whole numbers, whose sums of products are exact in any order.
    fn integers(&mut self, len: usize) -> Vec<f64> {
        (0..len).map(|_| self.below(9) as f64 - 4.0).collect()
    }
}

type Build<'a> = &'a dyn Fn(InstructionSet, ElementType) -> Box<dyn Kernel>;

fn to_bytes<T: Pod>(inputs: &[Vec<f64>], convert: fn(f64) -> T) -> Arrays {
    let typed = |input: &Vec<f64>| input.iter().copied().map(convert).collect::<Vec<T>>();
    inputs.iter().map(|input| cast_slice(&typed(input)).to_vec()).collect()
}

fn run<T: Float>(kernel: &dyn Kernel, inputs: &[Vec<f64>], len: usize, team: Team<'_>) -> Vec<f64> {
    let outputs = run_on(team, kernel, &to_bytes(inputs, T::from_f64), &[len * size_of::<T>()]);
    pod_collect_to_vec(&outputs.unwrap()[0]).into_iter().map(T::to_f64).collect()
}

/// Checks both types on whole numbers, and that rounding is the same for any team.
fn check(build: Build<'_>, inputs: &[Vec<f64>], expected: &[f64], case: &dyn std::fmt::Debug) {
    let (len, threaded) = (expected.len(), teams().next().unwrap());
    for isa in instruction_sets() {
        let (single, double) = (build(isa, ElementType::F32), build(isa, ElementType::F64));
        assert!(run::<f32>(&*single, inputs, len, Team::serial()) == expected, "{isa:?} {case:?}");
        assert!(run::<f64>(&*double, inputs, len, threaded) == expected, "{isa:?} {case:?}");
        if !is_emulated() {
            let inexact = to_bytes(inputs, |value| (value / 7.0) as f32);
            run_on_every_team(&*single, &inexact, &[len * size_of::<f32>()]).unwrap();
        }
    }
}
