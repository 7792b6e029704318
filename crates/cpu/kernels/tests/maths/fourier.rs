use std::f64::consts::TAU;

use tritonia_kernels::ElementType::{F32, F64};
use tritonia_kernels::{Fourier, fourier};

use crate::harness::{Random, indices};
use crate::scalars::to_f64;
use crate::support::run;

#[test]
fn transforms_match_the_defining_sums() {
    use Fourier::{Backward, Forward, FromReal, ToReal};
    let random = &mut Random::new(7);
    for shape in [[1, 1, 1], [3, 8, 1], [2, 15, 3], [1, 37, 19], [2, 128, 1], [9, 12, 50]] {
        let [outer, points, inner] = shape;
        for kind in [Forward, Backward, FromReal, ToReal] {
            let [from_parts, to_parts] = kind.parts();
            let numbers = |halved| if kind == halved { points / 2 + 1 } else { points };
            let (from, to) = (numbers(ToReal), numbers(FromReal));
            let sign = if matches!(kind, Forward | FromReal) { -1.0 } else { 1.0 };
            for (element, tolerance) in [(F32, 1e-4), (F64, 1e-11)] {
                let x = [random.scalars(element, outer * from * inner * from_parts)];
                let len = outer * to * inner * to_parts;
                let y = run(&*fourier(element, kind, shape), &x, &[element], len).remove(0);
                for (index, y) in indices(&[outer, to, inner, to_parts]).zip(y) {
                    let [plane, k, column, part] = index[..] else { unreachable!() };
                    let term = |j: usize| {
                        let number = &x[0][((plane * from + j) * inner + column) * from_parts..];
                        let re = to_f64(number[0]);
                        let im = if from_parts == 2 { to_f64(number[1]) } else { 0.0 };
                        let angle = sign * TAU * (j * k % points) as f64 / points as f64;
                        let (sin, cos) = angle.sin_cos();
                        // A mode of a real signal also stands for its conjugate, if that is another.
                        let copies = if kind == ToReal && !(2 * j).is_multiple_of(points) {
                            2.0
                        } else {
                            1.0
                        };
                        copies * [re * cos - im * sin, re * sin + im * cos][part]
                    };
                    let error = (to_f64(y) - (0..from).map(term).sum::<f64>()).abs();
                    assert!(error < tolerance, "{kind:?} of {shape:?} at {index:?}: {error}");
                }
            }
        }
    }
}
