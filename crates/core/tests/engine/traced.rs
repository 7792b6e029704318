//! Functions that are traced once.

use std::slice::from_ref;

use tritonia_core::internal::{bytes, interpreted, with_fixed_shape};
use tritonia_core::{
    DType, ErrorKind, Result, Rng, Tensor, Traced, compile, derivatives, grad, hessian, repeat,
    vmap,
};

use crate::allocations::ALLOCATIONS;
use crate::support::{
    assert_all_close, assert_close, assert_fails, assert_is, counting, normal, plans_compiled,
    vector,
};

#[test]
fn one_trace_and_one_plan_serve_every_batch_size() -> Result<()> {
    let mut rng = Rng::new(1);
    let weight = with_fixed_shape(normal(&mut rng, &[3, 8]));
    let f = |x: &[Tensor]| {
        let layer = |w: &Tensor| (x[0].matmul(w) + x[1].unsqueeze(1)).tanh();
        let (rolled, ()) = repeat(3, &x[1], |state| Ok((state.sin(), ())))?;
        let gradient = grad(&weight, |w| Ok(layer(w).square().sum()))?;
        Ok(vec![layer(&weight), gradient, rolled * x[0].dim(0), x[1].clone(), weight.clone()])
    };
    let mut draw = |rows: usize| [normal(&mut rng, &[rows, 3]), normal(&mut rng, &[rows])];
    for example in [1, 3] {
        let traced = Traced::new(&draw(example), f)?;
        let batches = [7, 1, 2, 9001, 0].map(&mut draw);
        let plans = plans_compiled(|| batches[..4].iter().for_each(|x| drop(traced.call(x))));
        assert_eq!(plans, usize::from(example == 1));
        for x in batches {
            let expected = interpreted(|| compile(|| f(&x)))?;
            for found in [traced.call(&x)?, interpreted(|| traced.call(&x))?] {
                assert_all_close(&found, &expected, 1e-12, "the outputs");
            }
        }
    }
    Ok(())
}

#[test]
fn a_warm_call_does_no_work_for_each_operation() -> Result<()> {
    let x = [vector(&[0.1, 0.2])];
    let allocations = |depth: usize| -> Result<usize> {
        let chain = |x: &[Tensor]| Ok(vec![(0..depth).fold(x[0].clone(), |h, _| h.flip(0).sin())]);
        let traced = Traced::new(&x, chain)?;
        traced.call(&x)?;
        let before = ALLOCATIONS.get();
        traced.call(&x)?;
        Ok(ALLOCATIONS.get() - before)
    };
    assert_eq!(allocations(1)?, allocations(300)?);
    Ok(())
}

#[test]
fn inputs_that_break_what_the_trace_relied_on_are_refused() -> Result<()> {
    type Case<'a> = (&'a dyn Fn(&Tensor, &Tensor) -> Result<Tensor>, [&'a [usize]; 2], &'a str);
    let cases: [Case; 10] = [
        (&|a, _| Ok(a * a.shape()[0] as f64), [&[5, 3], &[4, 1]], "be f64[4, 3], not f64[5, 3]"),
        (&|a, b| Ok(a + b), [&[5, 3], &[1, 1]], "traced for f64[n0, n1], f64[n0, 1]"),
        (&|a, b| Ok(a + b), [&[5, 3], &[5, 3]], "input 1 must be f64[5, 1]"),
        (&|a, _| Ok(a + counting(&[3])), [&[4, 2], &[4, 1]], "input 0 must be f64[4, 3]"),
        (&|a, _| Ok(a.clone()), [&[4], &[4, 1]], "not f64[4]"),
        (&|a, _| Ok(a.at(0, 3)), [&[3, 3], &[4, 1]], "positions 3 to 3"),
        (&|a, _| Ok(a.arg_max(0)), [&[0, 3], &[4, 1]], "is empty"),
        (&|a, _| Ok(a.reshape([-1, 2])), [&[3, 3], &[4, 1]], "cannot reshape"),
        (&|a, _| Ok(a * i32::from(a.count().matches(&12.into()))), [&[5, 3], &[4, 1]], "12"),
        (&|a, _| derivatives(a, |x| Ok(x.sin()))?.partial(&[2]), [&[4, 2], &[4, 1]], "relies on"),
    ];
    let examples = [counting(&[4, 3]), counting(&[4, 1])];
    for (f, shapes, message) in cases {
        let traced = Traced::new(&examples, |x| Ok(vec![f(&x[0], &x[1])?]))?;
        let wrong = shapes.map(counting);
        assert!(traced.accepts(&examples) && !traced.accepts(&wrong), "{message}");
        assert_fails(traced.call(&wrong), &[message]);
        assert_fails(compile(|| traced.call(&wrong)), &[message]);
        assert_close(&traced.call(&examples)?[0], &f(&examples[0], &examples[1])?, 1e-15, message);
    }
    let traced = Traced::new(&examples[..1], |x| Ok(x.to_vec()))?;
    assert_fails(traced.call(&[examples[0].cast(DType::F32)]), &["be f64[4, 3], not f32[4, 3]"]);
    assert_eq!(traced.call(&examples).err().map(|error| error.kind()), Some(ErrorKind::Argument));
    Ok(())
}

#[test]
fn inside_transforms_it_acts_as_its_code() -> Result<()> {
    let f = |x: &Tensor| (x.sin() * x.flip(0)).mean();
    let traced = Traced::new(&[vector(&[0.0; 2])], |x| Ok(vec![f(&x[0])]))?;
    let call = |x: &Tensor| Ok(traced.call(from_ref(x))?.remove(0));
    let (x, batch) = (counting(&[3]), counting(&[4, 5]));
    assert_close(&hessian(&x, call)?, &hessian(&x, |x| Ok(f(x)))?, 1e-15, "the Hessian");
    assert_close(&vmap(&batch, call)?, &vmap(&batch, |x| Ok(f(x)))?, 1e-15, "the map");
    // An outer trace comes to rely on all that an inner one does.
    let inner = Traced::new(from_ref(&batch), |x| {
        Ok(vec![&x[0] * i32::from(x[0].count().matches(&20.into()))])
    })?;
    let outer = Traced::new(from_ref(&batch), |x| inner.call(x))?;
    assert!(outer.accepts(&[counting(&[2, 10])]) && !outer.accepts(&[counting(&[2, 5])]));
    assert_fails(
        grad(&x, |x| Traced::new(&[], |_| Ok(vec![x.sum()]))?.call(&[]).map(|mut y| y.remove(0))),
        &["escaped"],
    );
    Ok(())
}

#[test]
fn threads_share_it_and_captured_tensors_keep_their_values() -> Result<()> {
    let mut scale = vector(&[2.0]);
    let traced = Traced::new(&[vector(&[0.0; 2])], |x| Ok(vec![&x[0] * &scale]))?;
    scale += 1;
    let threads = [3, 4].map(|length| {
        let traced = traced.clone();
        std::thread::spawn(move || traced.call(&[counting(&[length])]))
    });
    let [short, long] = threads.map(|thread| thread.join().unwrap());
    assert_is(&short?[0], &[3], &[2.0, 4.0, 6.0]);
    assert_eq!(bytes(&long?[0])?, bytes(&(counting(&[4]) * (scale - 1)))?);
    Ok(())
}
