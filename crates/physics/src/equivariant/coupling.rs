//! Clebsch-Gordan coefficients in the real basis.

use std::f64::consts::FRAC_1_SQRT_2;

fn factorial(n: i64) -> f64 {
    (2..=n).map(|factor| factor as f64).product()
}

/// `<l1 m1 l2 m2 | l3 m1 + m2>` in the complex basis, by Racah's formula.
fn racah([l1, l2, l3]: [i64; 3], m1: i64, m2: i64) -> f64 {
    let all = |numbers: &[i64]| numbers.iter().map(|&n| factorial(n)).product::<f64>();
    let m3 = m1 + m2;
    let triangle = all(&[l3 + l1 - l2, l3 - l1 + l2, l1 + l2 - l3]) / factorial(l1 + l2 + l3 + 1);
    let spread = all(&[l3 + m3, l3 - m3, l1 + m1, l1 - m1, l2 + m2, l2 - m2]);
    let term = |k: i64| {
        let below =
            [k, l1 + l2 - l3 - k, l1 - m1 - k, l2 + m2 - k, l3 - l2 + m1 + k, l3 - l1 - m2 + k];
        if below.iter().any(|&n| n < 0) { 0.0 } else { sign(k) / all(&below) }
    };
    ((2 * l3 + 1) as f64 * triangle * spread).sqrt() * (0..=l1 + l2).map(term).sum::<f64>()
}

fn sign(power: i64) -> f64 {
    if power % 2 == 0 { 1.0 } else { -1.0 }
}

/// The complex orders in the real component `m`, with their weights. For `m < 0`, times `i`.
fn complex_parts(m: i64) -> Vec<(i64, f64)> {
    match m {
        0 => vec![(0, 1.0)],
        1.. => vec![(-m, FRAC_1_SQRT_2), (m, sign(m) * FRAC_1_SQRT_2)],
        _ => vec![(m, FRAC_1_SQRT_2), (-m, -sign(m) * FRAC_1_SQRT_2)],
    }
}

/// The coefficients with which features of two degrees give one of a third, each with its component
/// in the `first`, the `second` and the `result`, counted from 0. Zeros are left out.
///
/// The squares for each component of the result sum to 1. There are none unless the degrees make a triangle.
#[doc(alias = "wigner_3j")]
pub fn clebsch_gordan(first: usize, second: usize, result: usize) -> Vec<(f64, [usize; 3])> {
    let (degrees @ [l1, l2, l3], mut all) = ([first, second, result].map(|l| l as i64), Vec::new());
    if !(first.abs_diff(second)..=first + second).contains(&result) {
        return all;
    }
    for (a, b) in (-l1..=l1).flat_map(|a| (-l2..=l2).map(move |b| (a, b))) {
        let is_reached = |c: &i64| [a + b, a - b].iter().any(|sum| sum.abs() == c.abs());
        for c in (-l3..=l3).filter(is_reached) {
            let mut sum = 0.0;
            for (m1, u1) in complex_parts(a) {
                for (m2, u2) in complex_parts(b) {
                    for (_, u3) in complex_parts(c).into_iter().filter(|&(m3, _)| m3 == m1 + m2) {
                        sum += u1 * u2 * u3 * racah(degrees, m1, m2);
                    }
                }
            }
            // All the coefficients of these degrees are real, or all imaginary, by this power of `i`.
            let power = i64::from(c < 0) - i64::from(a < 0) - i64::from(b < 0);
            if sum.abs() > 1e-12 {
                let places = [a + l1, b + l2, c + l3].map(|place| place as usize);
                all.push((sum * sign(power.div_euclid(2)), places));
            }
        }
    }
    all
}

/// The pairs of degrees, up to the `highest` of each, that couple to `result` with the parity of its
/// spherical harmonics.
pub(crate) fn natural_degrees(highest: [usize; 2], result: usize) -> Vec<[usize; 2]> {
    let pairs = (0..=highest[0]).flat_map(|a| (0..=highest[1]).map(move |b| [a, b]));
    let couples = |&[a, b]: &[usize; 2]| {
        (a.abs_diff(b)..=a + b).contains(&result) && (a + b + result).is_multiple_of(2)
    };
    pairs.filter(couples).collect()
}
