//! Products of integers, which wrap on overflow, in plain loops.

use super::operands::{Factors, Operands};
use crate::kernel::elements_mut;
use crate::{Kernel, from_fn};

pub fn integer_product(operands: Operands) -> Box<dyn Kernel> {
    from_fn(move |inputs, outputs, _| {
        let Operands { m, n, k, .. } = operands;
        let first = operands.locate::<i64>(inputs);
        let out = elements_mut::<i64>(outputs[0], operands.count() * m * n);
        for (row, out) in out.chunks_mut(n.max(1)).enumerate() {
            let factors = operands.select(first, row / m);
            for (column, out) in out.iter_mut().enumerate() {
                let Factors { a, b, addend } = factors.at(row % m, column, 0);
                // SAFETY: `locate` checked that the buffers hold every element of their views.
                *out = unsafe {
                    (0..k)
                        .map(|step| (*a.at(0, step).start).wrapping_mul(*b.at(step, 0).start))
                        .fold(addend.map_or(0, |addend| *addend.start), i64::wrapping_add)
                };
            }
        }
        Ok(())
    })
}
