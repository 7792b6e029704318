//! Tensors and parameters, sent between ranks as one message.

use tritonia_core::internal::{elements, filled};
use tritonia_core::tensors::{leaves, with_leaves};
use tritonia_core::{DType, Result, Tensor, Tensors, compile};

use super::Ranks;
use crate::nn::{Module, Param};

impl Ranks {
    /// The sum of each tensor over the ranks that say their own `counts`. It is formed in f64.
    pub(crate) fn total<T: Tensors>(&self, tensors: T, counts: bool) -> Result<T> {
        let parts = leaves(&tensors);
        if self.size() == 1 || parts.is_empty() {
            return Ok(tensors);
        }
        let own = compile(|| {
            let flat = |part: &Tensor| part.reshape([part.count()]).cast(DType::F64);
            Ok(Tensor::concat(&parts.iter().map(flat).collect::<Vec<_>>(), 0))
        })?;
        let sums = filled(DType::F64, &own.shape(), |bytes| {
            let sums = bytemuck::cast_slice_mut(bytes);
            if counts {
                sums.copy_from_slice(elements(&own)?);
            } else {
                sums.fill(0.0);
            }
            self.sum(sums)
        })?;
        let parts = compile(|| {
            let mut end = 0;
            let shaped = |part: &Tensor| {
                let (start, shape) = (end, part.shape());
                end += shape.iter().product::<usize>();
                sums.slice_by(0, start, end - start, 1).cast(part.dtype()).reshape(shape)
            };
            Ok(parts.iter().map(shaped).collect::<Vec<_>>())
        })?;
        Ok(with_leaves(tensors, parts))
    }

    /// Gives the `chosen` parameters the first rank's values.
    pub(crate) fn align(
        &self,
        model: &mut impl Module,
        chosen: impl Fn(&Param) -> bool,
    ) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }
        let mut own = Vec::new();
        model.visit(&mut |_, param| own.extend(chosen(param).then(|| param.value().clone())));
        let mut first = self.total(own, self.is_first())?.into_iter();
        model.visit_mut(&mut |_, param| {
            if let Some(value) = chosen(param).then(|| first.next()).flatten() {
                param.set(value);
            }
        });
        Ok(())
    }
}
