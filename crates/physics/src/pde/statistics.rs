//! Sizes of columns of values. They leave out what is not finite.

/// It is 0 if there are no values.
pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (mut sum, mut count) = (0.0, 0.0);
    for value in values.into_iter().filter(|value| value.is_finite()) {
        (sum, count) = (sum + value, count + 1.0);
    }
    sum / f64::max(count, 1.0)
}

/// The mean distance from `centre`. Unlike a root mean square, it is not ruled by a singular corner.
pub(super) fn distance(values: &[f64], centre: f64) -> f64 {
    mean(values.iter().map(|value| (value - centre).abs()))
}

/// The mean distance from the mean.
pub(super) fn spread(values: &[f64]) -> f64 {
    distance(values, mean(values.iter().copied()))
}

/// For each row, the nearest other one, with each variable in units of its width.
pub(super) fn neighbours(rows: &[Vec<f64>], widths: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..rows.len()).collect();
    order.sort_by(|&a, &b| rows[a][0].total_cmp(&rows[b][0]));
    let mut nearest = vec![0; rows.len()];
    for (position, &own) in order.iter().enumerate() {
        let square = |other: usize, axis: usize| {
            ((rows[other][axis] - rows[own][axis]) / widths[axis]).powi(2)
        };
        let mut best = (f64::INFINITY, own);
        let mut search = |others: &mut dyn Iterator<Item = &usize>| {
            for &other in others {
                if square(other, 0) >= best.0 {
                    break;
                }
                let sum = (0..widths.len()).map(|axis| square(other, axis)).sum();
                if sum < best.0 {
                    best = (sum, other);
                }
            }
        };
        search(&mut order[..position].iter().rev());
        search(&mut order[position + 1..].iter());
        nearest[own] = best.1;
    }
    nearest
}

pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The value below which this share of the sizes lies, of those that are not 0. It is 0 if all are.
pub(super) fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut sizes = Vec::from_iter(values.into_iter().filter(|x| x.is_normal()).map(f64::abs));
    let position = (share * sizes.len() as f64) as usize;
    if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(position, f64::total_cmp).1 }
}

/// A standard normal draw.
pub(super) fn gaussian(rng: &mut tritonia_core::Rng) -> f64 {
    (-2.0 * (-rng.fraction()).ln_1p()).sqrt() * (std::f64::consts::TAU * rng.fraction()).cos()
}
