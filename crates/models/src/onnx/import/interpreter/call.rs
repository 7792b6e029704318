//! A node with the values of its inputs: all that an operator sees.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::Deref;

use tritonia_core::{Dim, Element, Error, Result, Tensor, bail, ensure};

use super::graph::OnnxNode;
use super::lengths::fix;
use super::value::Value;
use crate::limits::{check_rank, check_shape};

pub(crate) struct Call<'a> {
    pub node: &'a OnnxNode,
    pub values: Vec<Option<Value>>,
    /// Set when the node needs a feature that we lack, so that retracing with real inputs is no
    /// use.
    pub unsupported: &'a Cell<bool>,
}

impl Deref for Call<'_> {
    type Target = OnnxNode;

    fn deref(&self) -> &OnnxNode {
        self.node
    }
}

impl Call<'_> {
    pub(crate) fn given(&self, input: usize) -> Option<&Value> {
        self.values.get(input)?.as_ref()
    }

    pub(crate) fn value(&self, input: usize) -> Result<&Value> {
        self.given(input).ok_or_else(|| Error::new(format!("input {input} is missing")))
    }

    pub(crate) fn input(&self, input: usize) -> Result<Tensor> {
        Ok(self.value(input)?.tensor())
    }

    pub(crate) fn optional(&self, input: usize) -> Option<Tensor> {
        self.given(input).map(Value::tensor)
    }

    pub(crate) fn all_inputs(&self) -> Result<Vec<Tensor>> {
        (0..self.values.len().max(1)).map(|input| self.input(input)).collect()
    }

    /// The elements of an input that is a setting, such as axes, or none if it is left out.
    pub(crate) fn setting<T: Element>(&self, input: usize) -> Result<Vec<T>> {
        let read = self.given(input).map_or(Ok(Vec::new()), Value::read);
        read.map_err(|error| error.within(format!("input {input}")))
    }

    /// The same, where it is one number.
    pub(crate) fn single<T: Element>(&self, input: usize) -> Result<T> {
        self.value(input)?;
        match self.setting(input)?.as_slice() {
            &[value] => Ok(value),
            several => bail!("input {input} must be one number, not {}", several.len()),
        }
    }

    /// The value of an input, if it is one number that the file decides.
    pub(crate) fn constant(&self, input: usize) -> Option<f64> {
        match self.given(input)? {
            Value::Constant(tensor) => tensor.item().ok(),
            _ => None,
        }
    }

    /// The elements of an input, as lengths that stay free.
    pub(crate) fn lengths(&self, input: usize) -> Result<Vec<Dim>> {
        self.value(input)?.lengths().map_err(|error| error.within(format!("input {input}")))
    }

    /// The same, where they are to be the shape of one tensor.
    pub(crate) fn shape(&self, input: usize) -> Result<Vec<Dim>> {
        let shape = self.lengths(input)?;
        check_shape(&shape).map(|()| shape)
    }

    /// A list that older opsets have as an attribute and newer ones as an input.
    pub(crate) fn list(&self, name: &str, input: usize) -> Result<Option<Vec<Dim>>> {
        match self.ints(name)? {
            Some(list) => Ok(Some(list.iter().map(Dim::from).collect())),
            None => self.given(input).map(|_| self.lengths(input)).transpose(),
        }
    }

    /// The same for `axes`, which are counted from the start among `rank`.
    pub(crate) fn axes(&self, input: usize, rank: usize) -> Result<Option<Vec<usize>>> {
        let Some(list) = self.list("axes", input)? else { return Ok(None) };
        distinct_axes(&list.iter().map(fix).collect::<Vec<_>>(), rank).map(Some)
    }

    /// The attribute `axis`, counted from the start among `rank`.
    pub(crate) fn axis(&self, default: i64, rank: usize) -> Result<usize> {
        from_start(self.int_or("axis", default)?, rank)
    }

    pub(crate) fn refuse<T>(&self, what: impl Display) -> Result<T> {
        self.unsupported.set(true);
        bail!("{what} is not supported")
    }
}

pub(crate) fn from_start(axis: i64, rank: usize) -> Result<usize> {
    let count = rank as i64;
    ensure!((-count..count).contains(&axis), "a tensor of rank {rank} has no axis {axis}");
    Ok(axis.rem_euclid(count) as usize)
}

pub(crate) fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    check_rank(axes.len())?;
    let mut counted = Vec::new();
    for &axis in axes {
        let axis = from_start(axis, rank)?;
        ensure!(!counted.contains(&axis), "an axis is named twice in {axes:?}");
        counted.push(axis);
    }
    Ok(counted)
}
