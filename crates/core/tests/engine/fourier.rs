//! Fourier transforms, against their defining sums and NumPy's conventions.

use tritonia_core::internal::interpreted;
use tritonia_core::{DType, Result, Rng, Tensor, compile, grad, with_threads};

use crate::support::{
    assert_all_close, assert_close, assert_is, assert_refused, counting, normal, values, vector,
};

#[test]
fn conventions_are_numpys() {
    let (x, root) = (counting(&[2, 3]), 3.0f64.sqrt());
    assert_is(&x.rfft([0, 1]), &[2, 2, 2], &[21.0, 0.0, -3.0, root, -9.0, 0.0, 0.0, 0.0]);
    let first_halved = [21.0, 0.0, -3.0, root, -3.0, -root, -9.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    assert_is(&x.rfft([-1, 0]), &[2, 3, 2], &first_halved);
    let z = counting(&[3, 2]);
    assert_is(&z.fft(-1), &[3, 2], &[9.0, 12.0, -3.0 - root, root - 3.0, root - 3.0, -3.0 - root]);
    assert_is(&z.irfft(0, 4), &[4], &[3.0, -3.0, 0.0, 1.0]);
}

#[test]
fn every_length_matches_the_sums_and_inverts() -> Result<()> {
    let mut rng = Rng::new(0);
    let lines = (1..=20).chain([37, 64, 97, 210]).map(|length| (vec![2, length], vec![1]));
    let grids = [
        (vec![5, 35], vec![0]),
        (vec![2, 6, 7], vec![-2, -1]),
        (vec![3, 4, 5, 2], vec![2, 0, 1]),
        (vec![0, 4, 3], vec![1]),
        (vec![4, 0], vec![0]),
    ];
    for (shape, axes) in lines.chain(grids) {
        for (dtype, tolerance) in [(DType::F64, 1e-13), (DType::F32, 1e-5)] {
            let (axes, what) = (axes.as_slice(), format!("{shape:?} over {axes:?}"));
            let x = rng.normal(&shape, dtype);
            let z = rng.normal([&shape[..], &[2]].concat(), dtype);
            let (last, half) = (axes[axes.len() - 1], rng.normal(x.rfft(axes).shape(), dtype));
            let all = || {
                compile(|| {
                    Ok([z.fft(axes), z.ifft(axes), x.rfft(axes), half.irfft(axes, x.dim(last))])
                })
            };
            let found = all()?;
            assert_all_close(&found, &interpreted(all)?, tolerance, &what);
            assert_close(&found[0].ifft(axes), &z, tolerance, &what);
            assert_close(&found[2].irfft(axes, x.dim(last)), &x, tolerance, &what);
        }
    }
    Ok(())
}

#[test]
fn an_imaginary_part_in_a_real_mode_is_ignored_in_value_and_gradient() -> Result<()> {
    let clean = Tensor::matrix(&[[1.0, 0.0], [2.0, 3.0], [4.0, 0.0]]);
    let dirty = Tensor::matrix(&[[1.0, 7.0], [2.0, 3.0], [4.0, f64::NAN]]);
    assert_eq!(values(&dirty.irfft(0, 4)), values(&clean.irfft(0, 4)));
    let weights = vector(&[1.0, 2.0, 4.0, 8.0]);
    let gradient = grad(&dirty, |z| Ok(z.irfft(0, 4).dot(&weights)))?;
    assert_is(&gradient, &[3, 2], &[3.75, 0.0, -1.5, 3.0, -1.25, 0.0]);
    Ok(())
}

#[test]
fn threads_change_no_bit() {
    let x = normal(&mut Rng::new(1), &[3, 30, 45, 20]);
    let run = || values(&x.rfft([1, 2, 3]).irfft([1, 2, 3], 20));
    assert_eq!(with_threads(1, run), with_threads(3, run));
}

#[test]
fn misuse_is_named() {
    let (x, z) = (counting(&[4, 3]), counting(&[3, 2]));
    assert_refused(|| x.fft(0), &["fft", "[.., 2]", "[4, 3]"]);
    assert_refused(|| z.ifft(1), &["no axis 1"]);
    assert_refused(|| x.rfft([1, -1]), &["distinct axes"]);
    assert_refused(|| z.irfft(0, 7), &["7 points", "4", "[3, 2]"]);
    assert_refused(|| x.slice(1, ..0).rfft(1), &["at least 1 point"]);
    assert_refused(|| x.cast(DType::I64).rfft(1), &["f32 or f64"]);
}
