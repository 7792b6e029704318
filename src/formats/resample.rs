//! Changing the number of points of a grid, by one matrix for each axis.

use std::f64::consts::PI;

use tritonia_core::internal;

use crate::{DType, Result, Tensor, checked};

/// Resamples f64 `[grids, a, b, c]` to `[grids, counts..]`. The first point and the cell stay.
pub(super) fn resampled(values: &Tensor, counts: [usize; 3], periodic: bool) -> Result<Tensor> {
    checked(|| {
        let mut values = values.clone();
        for new in counts.into_iter().rev() {
            let old = values.shape()[3];
            if new != old {
                values = values.matmul(&weights(old, new, periodic)?.transpose());
            }
            values = values.permute([0, 3, 1, 2]);
        }
        Ok(values)
    })
}

/// How much each old point adds to each new one, `[new, old]`.
fn weights(old: usize, new: usize, periodic: bool) -> Result<Tensor> {
    internal::filled(DType::F64, &[new, old], |bytes| {
        let rows = bytemuck::cast_slice_mut::<_, f64>(bytes).chunks_exact_mut(old);
        for (point, row) in rows.enumerate() {
            // In units of the old spacing.
            let position = (point * old) as f64 / new as f64;
            for (source, weight) in row.iter_mut().enumerate() {
                *weight = match periodic {
                    true => fourier((position - source as f64) / old as f64, old, new),
                    false => tent(position, source, old, new),
                };
            }
            let total: f64 = row.iter().sum();
            row.iter_mut().for_each(|weight| *weight /= total);
        }
        Ok(())
    })
}

/// The sum of the waves that both grids can hold, at a distance given as a share of the period.
fn fourier(distance: f64, old: usize, new: usize) -> f64 {
    let (fewer, angle) = (old.min(new), PI * distance);
    let waves = (fewer | 1) as f64;
    let sum = if distance == 0.0 { waves } else { (waves * angle).sin() / angle.sin() };
    // On an even grid the two highest waves are one and the same, and must count once.
    if fewer == old && old.is_multiple_of(2) { sum - (old as f64 * angle).cos() } else { sum }
}

/// Linear interpolation, widened to the new spacing where that is the larger.
fn tent(position: f64, source: usize, old: usize, new: usize) -> f64 {
    let position = position.min(old as f64 - 1.0);
    // Narrower near an edge, since a one-sided average would shift the values.
    let to_edge = position.min(old as f64 - 1.0 - position);
    let reach = (old as f64 / new as f64).min(to_edge + 1.0).max(1.0);
    (1.0 - (position - source as f64).abs() / reach).max(0.0)
}
