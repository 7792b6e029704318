//! What the tests share.

use std::cell::Cell;

use tritonia_core::graph::Graph;
use tritonia_core::{DType, Result, Rng, Tensor, checked, internal, profile, with_threads};
use tritonia_ir::backend::{Backend, Executable, Mode};

pub fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.cast(DType::F64).to_vec().unwrap()
}

pub fn vector(values: &[f64]) -> Tensor {
    Tensor::vector(values)
}

pub fn number(value: f64) -> Tensor {
    Tensor::scalar(value, DType::F64)
}

pub fn normal(rng: &mut Rng, shape: &[usize]) -> Tensor {
    rng.normal(shape, DType::F64)
}

/// The numbers from 1 on, in this shape.
pub fn counting(shape: &[usize]) -> Tensor {
    (Tensor::arange(shape.iter().product::<usize>(), DType::F64) + 1).reshape(shape)
}

/// Compares within `tolerance` times the largest expected size, or times 1 if that is more.
#[track_caller]
pub fn assert_values(found: &Tensor, expected: &[f64], tolerance: f64, what: &str) {
    let found = values(found);
    assert_eq!(found.len(), expected.len(), "{what}: {found:?} is not {expected:?}");
    let scale = expected.iter().filter(|v| v.is_finite()).fold(1.0f64, |most, v| most.max(v.abs()));
    for (at, (a, b)) in found.iter().zip(expected).enumerate() {
        let close = a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= tolerance * scale;
        assert!(close, "{what}: element {at} is {a}, not {b}");
    }
}

#[track_caller]
pub fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64, what: &str) {
    assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()), "{what}");
    assert_values(found, &values(expected), tolerance, what);
}

#[track_caller]
pub fn assert_all_close(found: &[Tensor], expected: &[Tensor], tolerance: f64, what: &str) {
    assert_eq!(found.len(), expected.len(), "{what}");
    for (number, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_close(found, expected, tolerance, &format!("{what}, result {number}"));
    }
}

#[track_caller]
pub fn assert_as_interpreted(run: impl Fn() -> Result<Vec<Tensor>>, tolerance: f64, what: &str) {
    assert_all_close(&run().unwrap(), &internal::interpreted(run).unwrap(), tolerance, what);
}

#[track_caller]
pub fn assert_is(found: &Tensor, shape: &[usize], expected: &[f64]) {
    assert_eq!(found.shape(), shape);
    assert_values(found, expected, 1e-14, "the result");
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("no error, where one should say {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "`{message}` lacks one of {parts:?}");
}

/// The same for an operation that would panic.
#[track_caller]
pub fn assert_refused(operation: impl FnOnce() -> Tensor, parts: &[&str]) {
    assert_fails(checked(|| Ok(operation())), parts);
}

/// The table of the kernels that `run` calls.
pub fn kernels<T>(run: impl FnOnce() -> Result<T>) -> Result<String> {
    Ok(profile(|| run().map(drop))?.to_string())
}

#[track_caller]
pub fn assert_same_bits_on_any_threads(run: impl Fn() -> Result<Vec<Tensor>>) {
    let bits = |threads| {
        let results = with_threads(threads, &run).unwrap();
        results.iter().map(|result| internal::bytes(result).unwrap().to_vec()).collect::<Vec<_>>()
    };
    let alone = bits(1);
    assert!(bits(2) == alone && bits(5) == alone);
}

/// How many plans `body` compiles. Tests that count share a cache of their own.
pub fn plans_compiled(body: impl FnOnce()) -> usize {
    thread_local! {
        static COUNT: Cell<usize> = const { Cell::new(0) };
    }
    struct Counting;
    impl Backend for Counting {
        fn compile(&self, graph: Graph, mode: Mode) -> Result<Box<dyn Executable>> {
            COUNT.set(COUNT.get() + 1);
            tritonia_cpu::Cpu.compile(graph, mode)
        }
    }
    internal::with_backend(&Counting, body);
    COUNT.take()
}

/// Runs `body` on the device that is to be tested.
pub fn on_device<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    tritonia_core::with_device(std::env::var("TRITONIA_TEST_DEVICE").unwrap().parse()?, body)
}
