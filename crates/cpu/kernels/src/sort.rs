//! The order of each row.

use std::cmp::Ordering;

use crate::kernel::{elements, elements_mut};
use crate::{ElementType, Kernel, from_fn};

const TASK_ELEMENTS: usize = 1 << 11;

/// For each of `rows` rows of `len` numbers, the positions that sort it: stably, and NaN last.
pub fn arg_sort(element: ElementType, [rows, len]: [usize; 2]) -> Box<dyn Kernel> {
    match element {
        ElementType::F32 => typed::<f32>(rows, len),
        ElementType::F64 => typed::<f64>(rows, len),
        ElementType::I64 => typed::<i64>(rows, len),
        ElementType::Bool => unreachable!("a mask is sorted as numbers"),
    }
}

fn compare<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    let is_nan = |value: &T| value.partial_cmp(value).is_none();
    a.partial_cmp(b).unwrap_or_else(|| is_nan(a).cmp(&is_nan(b)))
}

fn typed<T: bytemuck::Pod + PartialOrd + Sync>(rows: usize, len: usize) -> Box<dyn Kernel> {
    from_fn(move |inputs, outputs, team| {
        if len == 0 {
            return Ok(());
        }
        let (keys, chunk) =
            (elements::<T>(inputs[0], rows * len), TASK_ELEMENTS.div_ceil(len) * len);
        team.run_chunks(elements_mut::<i64>(outputs[0], rows * len), chunk, |task, orders, _| {
            for (order, keys) in orders.chunks_mut(len).zip(keys[task * chunk..].chunks(len)) {
                order.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
                // A stable sort would allocate.
                order.sort_unstable_by(|a, b| {
                    compare(&keys[*a as usize], &keys[*b as usize]).then(a.cmp(b))
                });
            }
        });
        Ok(())
    })
}
