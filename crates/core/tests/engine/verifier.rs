//! The verifier against graphs that are wrong on purpose.

use tritonia_core::graph::{Graph, Tiled, Value};
use tritonia_core::internal::{Function, Length};
use tritonia_core::{DType, Tensor};
use tritonia_ir::verify::{check_graph, check_stage};

/// A stage over two arrays `[rows, 3, 4]`.
fn stage(body: impl FnOnce(&Tensor, &Tensor) -> Tensor) -> Tiled {
    let lengths = vec![Length::Free { id: 0, example: 5 }, Length::Fixed(3), Length::Fixed(4)];
    let inputs = [(DType::F64, lengths.clone()), (DType::F64, lengths)];
    let (function, _) = Function::trace(&inputs, |x| Ok(vec![body(&x[0], &x[1])])).unwrap();
    let (body, count) = (function.lowered().unwrap().into(), function.inputs()[0].shape[0].clone());
    Tiled {
        body,
        rows: 0,
        count,
        within_row: None,
        scattered: Vec::new(),
        flushes_subnormals: false,
    }
}

fn fault(body: impl FnOnce(&Tensor, &Tensor) -> Tensor) -> String {
    check_stage(&stage(body)).err().map(|fault| fault.to_string()).unwrap_or_default()
}

fn batch_major(x: &Tensor) -> Tensor {
    x.reshape([-1, 4])
}

fn time_major(x: &Tensor) -> Tensor {
    batch_major(&x.swap_axes(0, 1))
}

#[test]
fn a_product_must_take_the_rows_of_both_operands_in_one_order() {
    assert_eq!(fault(|a, b| time_major(a).transpose().matmul(&time_major(b))), "");
    assert_eq!(fault(|a, b| batch_major(a).transpose().matmul(&batch_major(b))), "");
    let mixed = fault(|a, b| time_major(a).transpose().matmul(&batch_major(b)));
    assert!(mixed.contains("pairs different rows"), "{mixed}");
}

#[test]
fn a_stage_must_not_mix_rows_or_read_its_sums() {
    for (found, expected) in [
        (fault(|a, _| a.cumulative_sum(0)), "keep the rows apart"),
        (fault(|a, _| a.flip(0)), "the number of rows"),
        (fault(|a, b| a - b.sum_over(0)), "part of a sum"),
        (fault(|a, _| time_major(a)), "cannot be joined"),
    ] {
        assert!(found.contains(expected), "`{found}` lacks `{expected}`");
    }
}

#[test]
fn operands_must_come_first_and_fit() {
    let sound = Graph::clone(&stage(|a, b| a.sum_over(0) + b.sum_over(0)).body);
    assert!(check_graph(&sound).is_ok());
    let last = sound.nodes.len() - 1;
    for (operand, expected) in [(last, "comes before"), (0, "differ")] {
        let mut graph = sound.clone();
        let sum = graph.nodes.iter_mut().rfind(|node| node.operands.len() == 2).unwrap();
        sum.operands[0] = Value::new(operand, 0);
        assert!(check_graph(&graph).unwrap_err().to_string().contains(expected));
    }
}
