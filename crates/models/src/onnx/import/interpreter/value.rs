//! What flows along the edges of a graph while it is traced.

use tritonia_core::internal::{elements, untraced, with_fixed_shape};
use tritonia_core::{DType, Dim, Result, Tensor, bail, checked};

use super::lengths::{fix, manageable};

#[derive(Clone)]
pub(crate) enum Value {
    /// Traced, or with values that may differ from call to call.
    Tensor(Tensor),
    /// With values that the file decides.
    Constant(Tensor),
    /// A small i64 array of formulas, not all of them constant, and its shape.
    Lengths(Vec<Dim>, Vec<usize>),
}

impl Value {
    pub(crate) fn from_lengths(lengths: Vec<Dim>, shape: Vec<usize>) -> Result<Self> {
        let lengths: Vec<_> = lengths.into_iter().map(manageable).collect();
        Ok(match lengths.iter().map(Dim::known).collect::<Option<Vec<i64>>>() {
            Some(numbers) => Self::constant(Tensor::new(&numbers, shape)?),
            None => Self::Lengths(lengths, shape),
        })
    }

    pub(crate) fn constant(tensor: Tensor) -> Self {
        Self::Constant(with_fixed_shape(tensor))
    }

    /// As an operand. A constant of rank 0 becomes a literal, which the compiler can fold.
    pub(crate) fn tensor(&self) -> Tensor {
        match self {
            Self::Constant(tensor) if tensor.rank() == 0 => {
                match (elements::<i64>(tensor), tensor.item()) {
                    (Ok(&[integer]), _) => Tensor::from_dim(integer, DType::I64),
                    (_, Ok(number)) => Tensor::full([0usize; 0], number, tensor.dtype()),
                    _ => tensor.clone(),
                }
            }
            Self::Tensor(tensor) | Self::Constant(tensor) => tensor.clone(),
            Self::Lengths(lengths, shape) => {
                let parts: Vec<_> =
                    lengths.iter().map(|n| Tensor::from_dim(n, DType::I64)).collect();
                Tensor::stack(&parts, 0).reshape(shape)
            }
        }
    }

    /// The tensor, if its values can be read.
    pub(crate) fn readable(&self) -> Option<&Tensor> {
        match self {
            Self::Tensor(tensor) | Self::Constant(tensor) if !tensor.is_traced() => Some(tensor),
            _ => None,
        }
    }

    /// The same value with numbers for formulas, which ties the trace to this call's lengths.
    pub(crate) fn fixed(&self) -> Result<Self> {
        let Self::Lengths(lengths, shape) = self else { return Ok(self.clone()) };
        Self::from_lengths(lengths.iter().map(|length| fix(length).into()).collect(), shape.clone())
    }

    /// The elements, as lengths.
    pub(crate) fn lengths(&self) -> Result<Vec<Dim>> {
        match self {
            Self::Lengths(lengths, _) => Ok(lengths.clone()),
            _ => Ok(self.read::<i64>()?.into_iter().map(Dim::from).collect()),
        }
    }

    /// The elements, cast to `T`.
    pub(crate) fn read<T: tritonia_core::Element>(&self) -> Result<Vec<T>> {
        let fixed = self.fixed()?;
        let Some(tensor) = fixed.readable() else {
            bail!("it is needed before the model runs, but is computed from the model's data");
        };
        untraced(|| checked(|| tensor.cast(T::DTYPE).to_vec()))
    }
}
