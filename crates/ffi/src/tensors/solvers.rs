//! Loops and solvers, which take a procedure. It gets their own tensors first, and then those that
//! the caller has passed on for it.

use std::mem::swap;

use tritonia::nn::{Context, rollout};
use tritonia::{
    Iteration, Result, StepControl, Tensor, fixed_point, linear_solve, odeint, while_loop,
};
use tritonia_core::ensure;

use super::operations::{Operands, Table};
use super::session;

pub(super) const OPERATIONS: Table<Vec<Tensor>> = &[
    ("fixed_point", |c| implicit(c, |guess, options, f| fixed_point(guess, options, f))),
    ("iterate", iterate),
    ("linear_solve", |c| implicit(c, |b, options, operator| linear_solve(b, options, operator))),
    ("odeint", integrate),
    ("while_loop", until),
];

fn exchange(context: &mut Context) -> Result<()> {
    session::with(|session| {
        swap(&mut session.context, context);
        Ok(())
    })
}

/// Runs `body` with `context` as that of the models that it calls.
fn within<T>(context: &mut Context, body: impl FnOnce() -> Result<T>) -> Result<T> {
    exchange(context)?;
    let result = body();
    exchange(context).and(result)
}

/// Running statistics cannot leave a solver, and stay as they are.
fn apart<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    within(&mut session::with(|session| Ok(session.context.branch(None)))?, body)
}

/// A state keeps its types, although a procedure may compute in wider ones.
fn conformed(next: Vec<Tensor>, state: &[Tensor]) -> Result<Vec<Tensor>> {
    let (given, wanted) = (next.len(), state.len());
    ensure!(given == wanted, Shape: "the step gives {given} tensors for a state of {wanted}");
    Ok(next.iter().zip(state).map(|(next, old)| of_type(next, old)).collect())
}

fn of_type(new: &Tensor, old: &Tensor) -> Tensor {
    if old.dtype().is_float() { new.cast(old.dtype()) } else { new.clone() }
}

/// `step, first state, steps, further tensors`. Gives the last state, then each one after a step.
fn iterate(c: &Operands) -> Result<Vec<Tensor>> {
    let (step, first, steps, further) =
        (c.procedure(0)?, c.tensors(1)?, c.count(2)?, c.tensors(3)?);
    let mut outer = Context::inference();
    exchange(&mut outer)?;
    let result = rollout(steps, &first, &mut outer, |state: &Vec<_>, _, context| {
        let next = conformed(within(context, || step.call(state.iter().chain(&further)))?, state)?;
        Ok((next.clone(), next))
    });
    exchange(&mut outer)?;
    result.map(|(last, history)| [last, history].concat())
}

/// `condition, step, first state, the most steps, further tensors`
fn until(c: &Operands) -> Result<Vec<Tensor>> {
    let (condition, step, further) = (c.procedure(0)?, c.procedure(1)?, c.tensors(4)?);
    while_loop(
        c.count(3)?,
        &c.tensors(2)?,
        |state| apart(|| condition.call_for_one(state.iter().chain(&further))),
        |state| conformed(apart(|| step.call(state.iter().chain(&further)))?, state),
    )
}

type Function<'a> = &'a dyn Fn(&Tensor) -> Result<Tensor>;

/// `procedure, right side or guess, further tensors, tolerance, steps, whether positive definite`
fn implicit(
    c: &Operands,
    solver: fn(&Tensor, Iteration, Function) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    let (f, further) = (c.procedure(0)?, c.tensors(2)?);
    let mut options = Iteration::new().positive_definite(c.number(5)?.is_some_and(|it| it != 0.0));
    options = c.number(3)?.map_or(options, |tolerance| options.tolerance(tolerance));
    options = if c.has(4) { options.steps(c.count(4)?) } else { options };
    let f =
        |x: &Tensor| Ok(of_type(&apart(|| f.call_for_one([x].into_iter().chain(&further)))?, x));
    Ok(vec![solver(&c.tensor(1)?, options, &f)?])
}

/// `slope, first value, times, further tensors, relative, absolute, steps, the largest step`
fn integrate(c: &Operands) -> Result<Vec<Tensor>> {
    let (f, further, mut control) = (c.procedure(0)?, c.tensors(3)?, StepControl::new());
    control = c.number(4)?.map_or(control, |relative| control.relative(relative));
    control = c.number(5)?.map_or(control, |absolute| control.absolute(absolute));
    control = if c.has(6) { control.steps(c.count(6)?) } else { control };
    control = c.number(7)?.map_or(control, |step| control.largest_step(step));
    let slope = |t: &Tensor, y: &Tensor| {
        Ok(of_type(&apart(|| f.call_for_one([t, y].into_iter().chain(&further)))?, y))
    };
    Ok(vec![odeint(&c.tensor(1)?, &c.tensor(2)?, control, slope)?])
}
