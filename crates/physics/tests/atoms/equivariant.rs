//! Spherical harmonics and their couplings, against closed forms.

use tritonia::physics::equivariant::{clebsch_gordan, spherical_harmonics, symmetric_basis};
use tritonia::{Tensor, laplacian};

use super::*;

fn legendre(degree: usize, x: f64) -> f64 {
    let next = |(before, last): (f64, f64), n: f64| {
        (last, ((2.0 * n + 1.0) * x * last - n * before) / (n + 1.0))
    };
    (0..degree).map(|n| n as f64).fold((0.0, 1.0), next).1
}

fn harmonics(vector: Vector, degree: usize) -> Result<Vec<f64>> {
    Ok(spherical_harmonics(&Tensor::matrix(&[vector]), degree)?
        .to_vec()?
        .split_off(degree * degree))
}

#[test]
fn harmonics_are_those_of_e3nn_and_obey_the_addition_theorem() -> Result<()> {
    let [x, y, z] = [2.0 / 7.0, 3.0 / 7.0, -6.0 / 7.0];
    let (a, b) = (15f64.sqrt(), 5f64.sqrt());
    let second = [
        a * x * z,
        a * x * y,
        b * (y * y - (x * x + z * z) / 2.0),
        a * y * z,
        a / 2.0 * (z * z - x * x),
    ];
    assert_close(&harmonics([2.0, 3.0, -6.0], 1)?, &[x, y, z].map(|own| own * 3f64.sqrt()), 1e-14);
    assert_close(&harmonics([2.0, 3.0, -6.0], 2)?, &second, 1e-14);
    for degree in 0..=12 {
        let (one, other) = (harmonics([x, y, z], degree)?, harmonics([0.0, 4.0, 3.0], degree)?);
        let sum: f64 = one.iter().zip(&other).map(|(a, b)| a * b).sum();
        assert_close(
            &[sum],
            &[(2 * degree + 1) as f64 * legendre(degree, 0.8 * y + 0.6 * z)],
            1e-10,
        );
    }
    assert_fails(harmonics([1.0; 3], 13), "at most 12");
    assert_fails(spherical_harmonics(&Tensor::matrix(&[[1.0, 2.0]]), 1), "[n, 3]");
    Ok(())
}

#[test]
fn solid_harmonics_have_no_laplacian() -> Result<()> {
    let points = Rng::new(0).normal([40, 3], DType::F64);
    let solid =
        |x: &Tensor| Ok(spherical_harmonics(x, 4)?.slice(1, 16..) * x.dot(x).square().unsqueeze(1));
    let laplacian = laplacian(&points, solid)?;
    assert!(laplacian.abs().max().item()? < 1e-10 && solid(&points)?.abs().max().item()? > 1.0);
    Ok(())
}

#[test]
fn couplings_are_orthonormal_and_the_vector_product_is_one() {
    for [first, second] in [[1, 1], [2, 3], [4, 4]] {
        let columns = |result| {
            let mut all = vec![vec![0.0; (2 * first + 1) * (2 * second + 1)]; 2 * result + 1];
            for (value, [a, b, c]) in clebsch_gordan(first, second, result) {
                all[c][a * (2 * second + 1) + b] = value;
            }
            all
        };
        let all = Vec::from_iter((second - first..=first + second).flat_map(columns));
        for (i, j) in (0..all.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let overlap: f64 = all[i].iter().zip(&all[j]).map(|(a, b)| a * b).sum();
            assert!((overlap - f64::from(i == j)).abs() < 1e-12, "{first} {second}: {i} {j}");
        }
    }
    let cross = clebsch_gordan(1, 1, 1);
    let signed =
        |&(value, [a, b, _]): &(f64, [usize; 3])| if b == (a + 1) % 3 { value } else { -value };
    assert_close(&Vec::from_iter(cross.iter().map(signed)), &[signed(&cross[0]); 6], 1e-14);
    assert!(clebsch_gordan(1, 1, 3).is_empty());
}

#[test]
fn the_symmetric_basis_has_each_polynomial_once() {
    // By the characters of the rotation group, for degrees up to 3.
    let counts = [[1, 0], [2, 0], [3, 0], [2, 1], [3, 1]]
        .map(|[order, result]| symmetric_basis(3, order, result).len());
    assert_eq!(counts, [1, 4, 8, 3, 12]);
}
