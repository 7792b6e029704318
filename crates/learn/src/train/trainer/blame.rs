//! After a failure, finds the sample that causes it. Steps that succeed pay nothing for this.

use tritonia_core::Error;

use super::criterion::Criterion;
use crate::data::{Batch, Dataset};
use crate::loss::targets::first_invalid;
use crate::nn::Model;

impl Criterion<'_> {
    /// An error that names a sample of `batches` which fails on its own, through a fault in its data.
    pub(super) fn blame(
        &self,
        model: &impl Model,
        data: &dyn Dataset,
        batches: &[Vec<usize>],
    ) -> Option<Error> {
        let loss_of = |batch: &Batch| self.infer(model, batch)?.0.item();
        let loss = |samples: &[usize]| loss_of(&data.batch(samples)?);
        let fails = |samples: &&[usize]| !loss(samples).is_ok_and(f64::is_finite);
        let mut suspects = batches.iter().map(Vec::as_slice).find(fails)?;
        let could_run = loss(suspects).is_ok();
        while suspects.len() > 1 {
            let halves: [_; 2] = suspects.split_at(suspects.len() / 2).into();
            suspects = halves.into_iter().find(fails)?;
        }
        let fault = match loss(suspects) {
            // The model takes only whole batches.
            Err(_) if could_run => return None,
            Err(error) => error,
            Ok(loss) => {
                let batch = data.batch(suspects).ok()?;
                let place = not_finite(&batch)?;
                // A NaN may be masked, and the fault the model's.
                loss_of(&mended(batch)).ok().filter(|loss| loss.is_finite())?;
                Error::new(format_args!("the loss is {loss}, since {place}"))
            }
        };
        Some(fault.within(format_args!("sample {}", data.original_number(*suspects.first()?))))
    }
}

fn not_finite(batch: &Batch) -> Option<String> {
    let roles = [
        ("input", &*batch.inputs),
        ("target", &batch.targets),
        ("weight", batch.weights.as_slice()),
    ];
    roles.into_iter().find_map(|(role, tensors)| {
        (1..).zip(tensors).find_map(|(number, tensor)| {
            let (value, row) = first_invalid(tensor, f64::is_finite).ok()??;
            Some(format!("{role} {number} holds {value}{row}"))
        })
    })
}

fn mended(mut batch: Batch) -> Batch {
    for tensor in batch.inputs.iter_mut().chain(&mut batch.targets).chain(&mut batch.weights) {
        *tensor = tensor.is_finite().select(&*tensor, 1);
    }
    batch
}
