//! What operations compile. Their values are tested from Python, against NumPy.

use std::cell::RefCell;

use tritonia_array::{Argument, apply};
use tritonia_core::internal::with_backend;
use tritonia_core::{DType, Result, Tensor, compile};
use tritonia_ir::backend::{Backend, Executable, Mode};
use tritonia_ir::graph::{Graph, Op};
use tritonia_ir::interpreter::Interpreter;

thread_local! {
    static COMPILED: RefCell<Vec<Graph>> = const { RefCell::new(Vec::new()) };
}

/// Keeps the graphs that it is given.
struct Witness {
    is_cached: bool,
}

impl Backend for Witness {
    fn compile(&self, graph: Graph, mode: Mode) -> Result<Box<dyn Executable>> {
        COMPILED.with_borrow_mut(|graphs| graphs.push(graph.clone()));
        Interpreter.compile(graph, mode)
    }

    fn is_reference(&self) -> bool {
        !self.is_cached
    }
}

fn array(x: &Tensor) -> Argument {
    Argument::Array(x.clone())
}

fn integer(number: i64) -> Argument {
    Argument::Integer(number.into())
}

fn slice(start: Option<i64>, stop: Option<i64>) -> Argument {
    Argument::Slice([start.map(Into::into), stop.map(Into::into), None].into())
}

#[test]
fn eager_operations_compile_once_for_all_numbers_and_positions() -> Result<()> {
    let x = array(&Tensor::zeros([40, 30], DType::F32));
    let calls = |k: i64| {
        let number = Argument::Float(k as f64 + 0.25);
        [
            ("multiply", vec![x.clone(), number.clone()]),
            ("pow", vec![x.clone(), number.clone()]),
            ("clip", vec![x.clone(), integer(-k), integer(k)]),
            ("index", vec![x.clone(), integer(-k), slice(Some(k), Some(3 * k))]),
            ("index", vec![x.clone(), slice(Some(k), Some(100 + k))]),
            ("index_set", vec![x.clone(), number.clone(), integer(k)]),
            ("roll", vec![x.clone(), integer(k), integer(0)]),
            ("pad", vec![x.clone(), integer(k), Argument::Text("constant".into()), number.clone()]),
            ("full", vec![integer(k), number.clone()]),
            ("arange", vec![integer(k), integer(5 * k), integer(2)]),
            ("linspace", vec![integer(0), number, integer(k)]),
        ]
    };
    for k in 2..8 {
        for (name, arguments) in calls(k) {
            with_backend(&Witness { is_cached: true }, || apply(name, &arguments))?;
            assert_eq!(COMPILED.take().len(), usize::from(k == 2), "{name} with {k}");
        }
    }
    Ok(())
}

/// The operations that `f` lowers to.
fn lowered(f: impl FnOnce() -> Result<Tensor>) -> Result<Vec<Op>> {
    with_backend(&Witness { is_cached: false }, || compile(f))?;
    Ok(COMPILED.take().remove(0).nodes.into_iter().map(|node| node.op).collect())
}

#[test]
fn common_expressions_lower_as_they_would_from_rust() -> Result<()> {
    let (x, rows) = (Tensor::zeros([5, 3], DType::F32), Tensor::vector(&[4i64, 0]));
    let ours = |name, rest: &[Argument]| lowered(|| apply(name, &[&[array(&x)], rest].concat()));
    assert_eq!(ours("index", &[slice(None, None), integer(0)])?, lowered(|| Ok(x.at(1, 0)))?);
    assert_eq!(ours("index", &[slice(Some(1), None)])?, lowered(|| Ok(x.slice(0, 1..)))?);
    assert_eq!(ours("index", &[array(&rows)])?, lowered(|| Ok(x.take(0, &rows)))?);
    assert_eq!(ours("pow", &[integer(2)])?, lowered(|| Ok(x.square()))?);
    assert_eq!(ours("multiply", &[integer(3)])?, lowered(|| Ok(&x * 3))?);
    assert_eq!(ours("mean", &[integer(-1)])?, lowered(|| Ok(x.mean_over(1)))?);
    Ok(())
}
