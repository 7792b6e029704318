//! Changing the number of points of a grid.

use tritonia_core::internal::{self, fourier_resampled};
use tritonia_core::{DType, Result, Tensor, checked, compile};

/// Resamples f64 `[grids, a, b, c]` to `[grids, counts..]`. The first point and the cell stay.
pub(crate) fn resampled(values: &Tensor, counts: [usize; 3], periodic: bool) -> Result<Tensor> {
    checked(|| {
        if periodic && values.shape()[1..] != counts {
            let along =
                |y, (axis, count): (isize, usize)| fourier_resampled(&y, axis, &count.into());
            return compile(|| Ok((1..4).zip(counts).rev().fold(values.clone(), along)));
        }
        let mut values = values.clone();
        for new in counts.into_iter().rev() {
            let old = values.shape()[3];
            if new != old {
                values = values.matmul(&weights(old, new)?.transpose());
            }
            values = values.permute([0, 3, 1, 2]);
        }
        Ok(values)
    })
}

/// How much each old point adds to each new one, `[new, old]`.
fn weights(old: usize, new: usize) -> Result<Tensor> {
    internal::filled(DType::F64, &[new, old], |bytes| {
        let rows = bytemuck::cast_slice_mut::<_, f64>(bytes).chunks_exact_mut(old);
        for (point, row) in rows.enumerate() {
            // In units of the old spacing.
            let position = (point * old) as f64 / new as f64;
            for (source, weight) in row.iter_mut().enumerate() {
                *weight = tent(position, source, old, new);
            }
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|weight| *weight /= total);
        }
        Ok(())
    })
}

/// Linear interpolation, widened to the new spacing where that is the larger.
fn tent(position: f64, source: usize, old: usize, new: usize) -> f64 {
    let position = position.min(old as f64 - 1.0);
    // Narrower near an edge, since a one-sided average would shift the values.
    let to_edge = position.min(old as f64 - 1.0 - position);
    let reach = (old as f64 / new as f64).min(to_edge + 1.0).max(1.0);
    (1.0 - (position - source as f64).abs() / reach).max(0.0)
}
