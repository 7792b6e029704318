//! The model of a job: one network or several, each of which may give its own variance.
//!
//! An output with a spread is packed as `[samples, channels, .., moments, members]`. The moments are
//! the mean and, for a Gaussian loss, the logarithm of the variance.

use tritonia_core::internal::current;
use tritonia_core::{Dim, Result, Tensor, checked, ensure};
use tritonia_learn::loss::{Loss, Terms};
use tritonia_learn::metric::Metric;
use tritonia_learn::nn::{Context, Model, Module, Param, visit_child, visit_child_mut};
use tritonia_learn::train::Preprocessing;
use tritonia_models::Program;

use super::adapter::Adapter;
use super::rollout::Rollout;
use crate::settings::Layered;

#[derive(Clone)]
pub enum Member {
    /// A saved model, up to its outputs in scaled units.
    File(Box<Program>),
    Layers(Box<Layered>, Adapter),
}

#[derive(Clone)]
pub struct Ensemble {
    pub members: Vec<Member>,
    /// For each output, whether its channels are means and then logarithms of variances.
    pub are_gaussian: Vec<bool>,
    /// The shape of a sample of each target.
    pub targets: Vec<Vec<usize>>,
    /// In training on windows of several steps.
    pub rollout: Option<Rollout>,
}

impl Module for Member {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        match self {
            Self::File(program) => program.visit(visitor),
            Self::Layers(layers, _) => layers.visit(visitor),
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        match self {
            Self::File(program) => program.visit_mut(visitor),
            Self::Layers(layers, _) => layers.visit_mut(visitor),
        }
    }

    fn is_pure(&self) -> bool {
        match self {
            Self::File(program) => program.is_pure(),
            Self::Layers(layers, _) => layers.is_pure(),
        }
    }
}

impl Model for Member {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        match self {
            Self::File(program) => program.call(inputs, cx),
            Self::Layers(layers, adapter) => {
                adapter.after(inputs, layers.call(&adapter.before(inputs), cx)?)
            }
        }
    }
}

fn member_name(position: usize) -> String {
    format!("member_{position}")
}

impl Module for Ensemble {
    fn visit(&self, visitor: &mut dyn FnMut(&str, &Param)) {
        match &self.members[..] {
            [only] => only.visit(visitor),
            all => (0..).zip(all).for_each(|(at, own)| visit_child(&member_name(at), own, visitor)),
        }
    }

    fn visit_mut(&mut self, visitor: &mut dyn FnMut(&str, &mut Param)) {
        match &mut self.members[..] {
            [only] => only.visit_mut(visitor),
            all => {
                (0..).zip(all).for_each(|(at, own)| visit_child_mut(&member_name(at), own, visitor))
            }
        }
    }

    fn is_pure(&self) -> bool {
        self.members.iter().all(Member::is_pure)
    }
}

impl Model for Ensemble {
    fn call(&self, inputs: &[Tensor], cx: &mut Context) -> Result<Vec<Tensor>> {
        cx.compile(|cx| {
            let outputs = |member| match &self.rollout {
                Some(rollout) => Ok(vec![rollout.call(member, inputs, cx)?]),
                None => Member::call(member, inputs, cx),
            };
            let all = self.members.iter().map(outputs).collect::<Result<Vec<_>>>()?;
            let output = |output: usize| {
                if !self.has_spread(output) {
                    return Ok(all[0][output].clone());
                }
                let is_gaussian = self.are_gaussian.get(output) == Some(&true);
                let each = all.iter().map(|own| {
                    moments(&own[output], self.targets.get(output).filter(|_| is_gaussian))
                });
                Ok(Tensor::stack(&each.collect::<Result<Vec<_>>>()?, -1))
            };
            (0..all[0].len()).map(output).collect()
        })
    }
}

/// `gaussian` is the shape of the target, if its loss is that.
fn moments(y: &Tensor, gaussian: Option<&Vec<usize>>) -> Result<Tensor> {
    let Some(target) = gaussian else { return Ok(y.unsqueeze(-1)) };
    let channels = y.dims().get(1).map_or(1, current) as isize;
    let wanted = target.first().filter(|_| target.len() + 1 == y.rank()).map_or(2, |own| 2 * own);
    ensure!(
        channels == wanted as isize,
        Shape: "a Gaussian loss needs a mean and a variance for each channel of its target, so \
         {wanted} outputs, but the model gives {channels}"
    );
    Ok(Tensor::stack([&y.slice(1, ..channels / 2), &y.slice(1, channels / 2..)], -1))
}

impl Ensemble {
    pub fn has_spread(&self, output: usize) -> bool {
        self.members.len() > 1 || self.are_gaussian.get(output) == Some(&true)
    }

    /// Each of its `outputs` in the targets' units, with its standard deviation if it has one.
    pub fn estimates(
        &self,
        outputs: &[Tensor],
        scalings: &Preprocessing,
    ) -> Result<Vec<(Tensor, Option<Tensor>)>> {
        let estimate = |(output, y): (usize, &Tensor)| {
            let scaling = scalings.of_target(output);
            let restored = |y: &Tensor| scaling.map_or(Ok(y.clone()), |own| own.restore(y));
            if !self.has_spread(output) {
                return Ok((restored(y)?, None));
            }
            let means = restored(&y.at(-2, 0))?;
            let mean = means.mean_over(-1);
            let mut variances = (means - mean.unsqueeze(-1)).square();
            if self.are_gaussian.get(output) == Some(&true) {
                let mut own = (y.at(-2, 1) * 0.5).exp();
                if let Some(scaling) = scaling {
                    own *= scaling.slope(&y.at(-2, 0))?;
                }
                variances += own.square();
            }
            Ok((mean, Some(variances.mean_over(-1).sqrt())))
        };
        outputs.iter().enumerate().map(estimate).collect()
    }
}

/// A loss or a metric for a packed output. The loss is that of each member on its own, and the metric
/// that of their mean.
pub struct OfMembers<T>(pub T);

/// The members one after the other along the first axis, each as it has given its output.
fn unpacked(packed: &Tensor) -> Tensor {
    let (rank, dims) = (packed.rank() as isize, packed.dims());
    let order = [rank - 1, 0, rank - 2].into_iter().chain(1..rank - 2);
    let mut shape = dims[..dims.len() - 2].to_vec();
    shape[0] = &shape[0] * &packed.dim(-1);
    shape.iter_mut().skip(1).take(1).for_each(|channels| *channels = &*channels * &packed.dim(-2));
    packed.permute(order).reshape(shape)
}

/// `x` once for each member, unless its first axis broadcasts.
fn repeated(x: &Tensor, packed: &Tensor) -> Tensor {
    let (dims, members) = (x.dims(), packed.dim(-1));
    if dims.first().map(current) != Some(current(&packed.dim(0))) {
        return x.clone();
    }
    let joined: Vec<Dim> = [&[&members * &dims[0]], &dims[1..]].concat();
    x.unsqueeze(0).broadcast_to([&[members], &dims[..]].concat()).reshape(joined)
}

impl<L: Loss> Loss for OfMembers<L> {
    fn terms(&self, packed: &Tensor, target: &Tensor) -> Result<Terms> {
        checked(|| self.0.terms(&unpacked(packed), &repeated(target, packed)))
    }

    fn weighted(&self, packed: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        checked(|| {
            self.0.weighted(
                &unpacked(packed),
                &repeated(target, packed),
                &repeated(weights, packed),
            )
        })
    }

    fn mask(&self, packed: &Tensor, target: &Tensor) -> Result<Option<Tensor>> {
        checked(|| self.0.mask(&unpacked(&packed.slice(-1, ..1)), target))
    }

    fn is_pure(&self) -> bool {
        self.0.is_pure()
    }
}

impl<M: Metric> Metric for OfMembers<M> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn totals(&self, packed: &Tensor, target: &Tensor, mask: &Tensor) -> Result<Tensor> {
        checked(|| self.0.totals(&packed.at(-2, 0).mean_over(-1), target, mask))
    }

    fn value(&self, totals: &[f64]) -> f64 {
        self.0.value(totals)
    }

    fn higher_is_better(&self) -> bool {
        self.0.higher_is_better()
    }

    fn is_pure(&self) -> bool {
        self.0.is_pure()
    }
}
