//! All-reduces, against a peer that holds the same rows.

use std::cell::RefCell;
use std::error::Error as _;
use std::fmt;
use std::rc::Rc;

use tritonia_core::graph::AllReduce;
use tritonia_core::internal::interpreted;
use tritonia_core::peers::{earlier, total, with_peers};
use tritonia_core::{DType, Error, ErrorKind, Result, Tensor, compile, grad, repeat, scan};

use crate::support::{assert_all_close, on_device};

/// The result of `body` on the second of two equal processes, and the length of each all-reduce.
fn with_twin<T>(body: impl FnOnce() -> Result<T>) -> Result<(T, Vec<usize>)> {
    let lengths = Rc::new(RefCell::new(Vec::new()));
    let seen = Rc::clone(&lengths);
    let twin = move |kind, values: &mut [f64]| {
        seen.borrow_mut().push(values.len());
        if kind == AllReduce::Total {
            values.iter_mut().for_each(|value| *value *= 2.0);
        }
        Ok(())
    };
    Ok((with_peers(Rc::new(twin), body)?, lengths.take()))
}

#[test]
fn a_total_has_the_gradient_of_all_losses_and_vanishes_without_peers() -> Result<()> {
    let x = Tensor::vector(&[1f32, 3.0]);
    let slopes = || grad(&x, |x| Ok(total(x).square().sum()))?.to_vec::<f32>();
    assert_eq!(slopes()?, [2.0, 6.0]);
    assert_eq!(with_twin(slopes)?.0, [8.0, 24.0]);
    assert_eq!(with_twin(|| interpreted(slopes))?.0, [8.0, 24.0]);

    let start = || earlier(&Tensor::vector(&[5i64])).item();
    assert_eq!([start()?, with_twin(start)?.0], [0.0, 5.0]);
    Ok(())
}

#[test]
fn all_reduces_keep_their_order_and_number_in_any_plan() -> Result<()> {
    for rows in [1, 9] {
        let x = Tensor::ones([rows, 4], DType::F64);
        let (_, lengths) = with_twin(|| {
            compile(|| {
                let late =
                    total(&x.exp().sin().matmul(&Tensor::eye(4, DType::F64)).tanh().sum_over(0));
                let first = x.at(0, 0).slice(0, ..3);
                let (looped, ()) = repeat(2, &first, |state| Ok((total(state), ())))?;
                let count = || total(&Tensor::from_dim(x.dim(0), DType::I64));
                Ok(vec![late, looped, count(), count()])
            })
        })?;
        assert_eq!(lengths, [4, 3, 3, 1, 1]);
    }
    Ok(())
}

#[test]
fn an_error_of_the_peers_keeps_its_kind_and_source() {
    let x = Tensor::vector(&[1f32, 3.0]);
    let failing = |_, _: &mut [f64]| Err(Error::external(fmt::Error));
    let step = || with_peers(Rc::new(failing), || compile(|| Ok(total(&x)))).unwrap_err();
    for error in [step(), interpreted(step)] {
        assert_eq!(error.kind(), ErrorKind::External);
        assert!(error.source().is_some_and(|source| source.is::<fmt::Error>()));
    }
}

#[tritonia_testing::device_test]
fn a_device_meets_its_peers_as_the_interpreter_does() -> Result<()> {
    let x = Tensor::matrix(&[[0.5, -1.0], [0.2, 0.3], [1.5, 0.1]]);
    let step = || {
        let slopes = grad(&x, |x| {
            let centred = x - total(&x.sum_over(0)) * 0.1;
            let (last, all) = scan(&x.at(0, 0), &centred, |state, row| {
                Ok((total(state).sin() * row, state.cos()))
            })?;
            Ok((last * all).sum())
        })?;
        compile(|| Ok(vec![total(&slopes), slopes.clone(), earlier(&x.arg_max(0))]))
    };
    let (found, expected) = (with_twin(|| on_device(step))?, with_twin(|| interpreted(step))?);
    assert_all_close(&found.0, &expected.0, 1e-13, "the results");
    assert_eq!(found.1, expected.1);
    Ok(())
}
