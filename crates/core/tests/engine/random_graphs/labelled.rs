//! Tensors that know what their axes are made of, so that any two can be combined.

use tritonia_core::{Axes, Dim, Tensor};

/// An axis that may be merged with others, and split from them again.
#[derive(Clone, Debug)]
pub struct Factor {
    pub id: usize,
    pub length: Dim,
    /// The length as a number. A batch has none, so that its size never shapes the graph.
    pub size: Option<usize>,
}

impl PartialEq for Factor {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

pub type Axis = Vec<Factor>;

pub fn length(axis: &[Factor]) -> Dim {
    axis.iter().fold(1.into(), |product, factor| product * &factor.length)
}

/// The length of an axis that holds no batch.
pub fn size(axis: &[Factor]) -> Option<usize> {
    axis.iter().map(|factor| factor.size).product()
}

/// The elements for each row of the batch.
pub fn row_size(factors: &[Factor]) -> usize {
    factors.iter().filter_map(|factor| factor.size).product()
}

pub fn apart(factors: &[Factor]) -> Vec<Axis> {
    factors.iter().map(|factor| vec![factor.clone()]).collect()
}

#[derive(Clone)]
pub struct Labelled {
    pub tensor: Tensor,
    pub axes: Vec<Axis>,
}

impl Labelled {
    pub fn factors(&self) -> Vec<Factor> {
        self.axes.concat()
    }

    pub fn batch(&self) -> Option<Factor> {
        self.factors().into_iter().find(|factor| factor.size.is_none())
    }

    pub fn with(&self, tensor: Tensor) -> Self {
        Self { tensor, axes: self.axes.clone() }
    }

    /// With `tensor`, whose axis number `at` is now `axis`.
    pub fn with_axis(&self, tensor: Tensor, at: usize, axis: Factor) -> Self {
        let mut changed = self.with(tensor);
        changed.axes[at] = vec![axis];
        changed
    }

    /// The same elements in the same order, under these axes.
    pub fn regrouped(&self, axes: Vec<Axis>) -> Self {
        Self { tensor: self.tensor.reshape(axes.iter().map(|axis| length(axis))), axes }
    }

    /// Averaged over the factors that `axes` lack, and repeated along those that they add.
    pub fn arranged(&self, axes: &[Axis]) -> Self {
        if self.axes == axes {
            return self.clone();
        }
        let (mut own, wanted) = (self.factors(), axes.concat());
        let mut tensor = self.regrouped(apart(&own)).tensor;
        let lacking = (0..).zip(&own).filter(|(_, factor)| !wanted.contains(factor));
        let lacking: Vec<isize> = lacking.map(|(axis, _)| axis).collect();
        if !lacking.is_empty() {
            tensor = tensor.mean_over(Axes::from(lacking));
        }
        own.retain(|factor| wanted.contains(factor));
        let place = |factor| own.iter().position(|own| own == factor).map(|at| at as isize);
        let kept = |factor: &Factor| match own.contains(factor) {
            true => factor.length.clone(),
            false => 1.into(),
        };
        let tensor = tensor.permute(wanted.iter().filter_map(place));
        let tensor = tensor.reshape(wanted.iter().map(kept));
        let tensor = tensor.broadcast_to(wanted.iter().map(|factor| &factor.length));
        Self { tensor, axes: Vec::new() }.regrouped(axes.to_vec())
    }
}
