//! The loops behind implicit solves. They are written out after all derivatives have been taken.

use crate::graph::{Implicit, Method};
use crate::tensor::solving::{epsilon, insist};
use crate::trace::transforms::repeat_alike;
use crate::{Axes, DType, Dim, Result, Tensor, Tensors, scalar, tensors};

/// A Krylov method's own residual drifts from the true one, so it may start again from that.
const STARTS: usize = 4;

type Body<'a> = &'a dyn Fn(&Tensor) -> Tensor;

/// A batch of systems. A number for each keeps the axes, so that it broadcasts.
struct Systems<'a> {
    body: Body<'a>,
    /// Those of one system.
    axes: Vec<isize>,
    tolerance: f64,
    steps: usize,
}

pub(crate) fn run(implicit: &Implicit, given: &Tensor, body: Body) -> Result<Tensor> {
    let systems = Systems {
        body,
        axes: (implicit.batch_axes as isize..given.rank() as isize).collect(),
        tolerance: scalar::to_f64(implicit.solver.tolerance.0),
        steps: implicit.solver.steps,
    };
    match implicit.solver.method {
        Method::FixedPoint => systems.fixed_point(given),
        method => systems.linear(method, given),
    }
}

/// `a / b`, or 0 where an iteration has nothing left to divide by.
fn ratio(a: Tensor, b: &Tensor) -> Tensor {
    b.equal(0).select(0, a / b)
}

impl Systems<'_> {
    fn dot(&self, a: &Tensor, b: &Tensor) -> Tensor {
        (a * b).sum_over(Axes::keep(&self.axes[..]))
    }

    fn norm(&self, x: &Tensor) -> Tensor {
        self.dot(x, x).sqrt()
    }

    fn largest(&self, x: &Tensor) -> Tensor {
        x.abs().max_over(Axes::keep(&self.axes[..])).maximum(0)
    }

    /// Steps each system for as long as it `goes_on`.
    fn until<S: Tensors>(
        steps: usize,
        first: &S,
        goes_on: impl FnOnce(&S) -> Tensor,
        step: impl FnOnce(&S) -> Result<S>,
    ) -> Result<S> {
        repeat_alike(steps, first, |state| {
            let (mask, mut old) = (goes_on(state), tensors::leaves(state).into_iter());
            Ok(tensors::map(&step(state)?, |new| mask.select(new, old.next().expect("it has one"))))
        })
    }

    fn fixed_point(&self, guess: &Tensor) -> Result<Tensor> {
        // A solution of 0 has no size of its own to go by.
        let floor = self.largest(guess) * epsilon(guess.dtype());
        let first = (guess.clone(), Tensor::zeros(floor.dims(), DType::Bool));
        let step = |(x, _): &(Tensor, Tensor)| {
            let next = (self.body)(x);
            let (size, change) = (self.largest(&next), self.largest(&(&next - x)));
            let has_settled = change.less_equal(size.maximum(&floor) * self.tolerance);
            Ok((next, has_settled & size.is_finite()))
        };
        let (x, has_settled) = Self::until(self.steps, &first, |(_, done)| !done, step)?;
        let Self { steps, tolerance, .. } = self;
        let message = format!("fixed_point: no convergence to {tolerance:e} within {steps} steps");
        Ok(insist(&has_settled, &message, &x))
    }

    fn linear(&self, method: Method, b: &Tensor) -> Result<Tensor> {
        let scale = self.largest(b);
        let b = ratio(b.clone(), &scale);
        let (size, noise) = (self.norm(&b), self.noise(&b));
        let goal = &size * self.tolerance;
        // No `x` has a residual below the rounding of the operator. A singular one makes `x` huge.
        let rounding =
            self.norm(&(self.body)(&noise)) / self.norm(&noise) * (8.0 * epsilon(b.dtype()));
        let is_solved = |x: &Tensor, residual: &Tensor| {
            let least = (&rounding * self.norm(x)).minimum(&size * 0.01);
            self.norm(residual).less_equal(&goal) | self.norm(residual).less_equal(least)
        };
        let first = [b.zeros_like(), b.clone(), size.zeros_like().cast(DType::I64)];
        let start = |[x, residual, count]: &[Tensor; 3]| {
            let goes_on = |residual: &Tensor, count: &Tensor| {
                self.norm(residual).greater(&goal) & count.less(self.steps as i64)
            };
            let first = [x.clone(), residual.clone(), count.clone()];
            let [x, _, count] = match method {
                Method::ConjugateGradients => self.conjugate_gradients(first, &goes_on)?,
                _ => self.bicgstab(first, &noise, &goes_on)?,
            };
            Ok([x.clone(), &b - (self.body)(&x), count])
        };
        let [x, residual, _] = Self::until(STARTS, &first, |[x, r, _]| !is_solved(x, r), start)?;
        let Self { steps, tolerance, .. } = self;
        let message = format!(
            "linear_solve: no convergence to {tolerance:e} within {steps} steps: the operator, or \
             the derivative of a fixed point, may be singular, or not what the options say"
        );
        Ok(insist(&(is_solved(&x, &residual) | !scale.is_finite()), &message, &(x * scale)))
    }

    /// Numbers with no pattern, the same in each system.
    fn noise(&self, like: &Tensor) -> Tensor {
        let shape: Vec<Dim> = self.axes.iter().map(|&axis| like.dim(axis)).collect();
        let spread = (Tensor::arange(Dim::product(&shape), DType::F64) + 1).square().sin() * 1e4;
        (&spread - spread.round()).cast(like.dtype()).reshape(shape).broadcast_to(like.dims())
    }

    /// The state, here and below, is the solution, its residual and the count of steps.
    fn conjugate_gradients(
        &self,
        first: [Tensor; 3],
        goes_on: &dyn Fn(&Tensor, &Tensor) -> Tensor,
    ) -> Result<[Tensor; 3]> {
        let step = |([x, r, count], direction): &([Tensor; 3], Tensor)| {
            let (image, square) = ((self.body)(direction), self.dot(r, r));
            let length = ratio(square.clone(), &self.dot(direction, &image));
            let r = r - &length * image;
            let turned = &r + ratio(self.dot(&r, &r), &square) * direction;
            Ok(([x + length * direction, r, count + 1], turned))
        };
        let first = (first.clone(), first[1].clone());
        Ok(Self::until(self.steps, &first, |([_, r, count], _)| goes_on(r, count), step)?.0)
    }

    /// The shadow residual is noise, since a sparse one, as in a Jacobian, soon breaks down.
    fn bicgstab(
        &self,
        first: [Tensor; 3],
        shadow: &Tensor,
        goes_on: &dyn Fn(&Tensor, &Tensor) -> Tensor,
    ) -> Result<[Tensor; 3]> {
        let step = |([x, r, count], direction): &([Tensor; 3], Tensor)| {
            let image = (self.body)(direction);
            let slope = self.dot(shadow, &image);
            let alpha = ratio(self.dot(shadow, r), &slope);
            let s = r - &alpha * &image;
            let t = (self.body)(&s);
            // Sleijpen and van der Vorst's floor, without which a skew operator stalls.
            let (rise, run) = (self.norm(&s), self.norm(&t));
            let cosine = ratio(self.dot(&t, &s), &(&rise * &run));
            let kept = cosine.less(0).select(cosine.minimum(-0.7), cosine.maximum(0.7));
            let omega = kept * ratio(rise, &run);
            let r = &s - &omega * t;
            let beta = ratio(self.dot(shadow, &r), &(slope * &omega));
            let turned = &r + beta * (direction - &omega * image);
            Ok(([x + alpha * direction + omega * s, r, count + 1], turned))
        };
        let first = (first.clone(), first[1].clone());
        Ok(Self::until(self.steps, &first, |([_, r, count], _)| goes_on(r, count), step)?.0)
    }
}
