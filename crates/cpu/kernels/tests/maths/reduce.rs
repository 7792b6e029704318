use tritonia_kernels::ElementType::{Bool, F32, F64, I64};
use tritonia_kernels::{Binary, Reduction, Scalar, arg_max, cumulative_sum, reduce};

use crate::harness::{Random, indices, instruction_sets};
use crate::reference::binary;
use crate::scalars::{TYPES, from_f64, to_f64};
use crate::support::{assert_same, run};

#[test]
fn reductions_over_any_axes_match_a_plain_loop() {
    let shapes: [&[usize]; 13] = [
        &[],
        &[1],
        &[3, 0, 2],
        &[128, 50],
        &[333, 2],
        &[333, 3],
        &[333, 4],
        &[2, 5, 7, 9],
        &[3, 1, 131, 1],
        &[17, 41],
        &[9, 9001],
        &[17000, 5],
        &[3, 150, 170],
    ];
    let random = &mut Random::new(1);
    for (shape, element) in shapes.iter().flat_map(|shape| TYPES.map(|element| (shape, element))) {
        let mut values = random.scalars(element, shape.iter().product());
        if values.len() > 50 && matches!(element, F32 | F64) {
            values[49] = from_f64(element, f64::NAN);
        }
        for set in 0..1 << shape.len() {
            let (axes, kept): (Vec<_>, Vec<_>) =
                (0..shape.len()).partition(|axis| set >> axis & 1 == 1);
            let len = kept.iter().map(|&axis| shape[axis]).product();
            let targets = indices(shape)
                .map(|index| kept.iter().fold(0, |at, &axis| at * shape[axis] + index[axis]));
            let targets: Vec<usize> = targets.collect();
            let lowest = if element == Bool { 0.0 } else { f64::NEG_INFINITY };
            let joins = [
                (Reduction::Sum, Binary::Add, 0.0),
                (Reduction::Max, Binary::Max, lowest),
                (Reduction::Min, Binary::Min, f64::INFINITY),
            ];
            for &(reduction, join, empty) in &joins[usize::from(element == Bool)..] {
                let mut expected = vec![from_f64(element, empty); len];
                for (&at, &value) in targets.iter().zip(&values) {
                    expected[at] = binary(join, expected[at], value);
                }
                for isa in instruction_sets() {
                    let kernel = reduce(isa, element, reduction, shape, &axes);
                    let actual = run(&*kernel, std::slice::from_ref(&values), &[element], len);
                    let case = format!("{reduction:?} of {shape:?} over {axes:?}, {isa:?}");
                    assert_same(&actual[0], &expected, &case);
                }
            }
        }
    }
}

#[test]
fn long_sums_keep_their_accuracy() {
    let tenths = [vec![Scalar::F32(0.1); 1_200_000]];
    for isa in instruction_sets() {
        for (shape, axis) in [([3, 400_000], 1), ([400_000, 3], 0)] {
            let kernel = reduce(isa, F32, Reduction::Sum, &shape, &[axis]);
            for sum in run(&*kernel, &tenths, &[F32], 3).concat() {
                assert!((to_f64(sum) / 40_000.0 - 1.0).abs() < 2e-6, "{sum:?} at {isa:?}");
            }
        }
    }
}

const PLANES: [[usize; 3]; 6] =
    [[0, 3, 2], [2, 0, 3], [2, 3, 0], [5, 9, 1], [3, 7, 70], [900, 9, 9]];

/// The positions along the middle axis, for each outer and inner index.
fn lines([outer, length, inner]: [usize; 3]) -> impl Iterator<Item = Vec<usize>> {
    (0..outer * inner).map(move |line| {
        (0..length).map(|row| (line / inner * length + row) * inner + line % inner).collect()
    })
}

#[test]
fn arg_max_finds_the_first_maximum_or_nan() {
    for (shape, element) in PLANES.iter().flat_map(|&shape| TYPES.map(|element| (shape, element))) {
        let mut values = Random::new(2).scalars(element, shape.iter().product());
        values.iter_mut().step_by(7).for_each(|value| *value = from_f64(element, f64::NAN));
        let first_maximum = |line: Vec<usize>| {
            let line = || line.iter().map(|&at| to_f64(values[at]));
            let top = line().fold(f64::NEG_INFINITY, f64::max);
            let position = line().position(f64::is_nan).or(line().position(|value| value == top));
            Scalar::I64(position.unwrap_or(0) as i64)
        };
        let expected: Vec<_> = lines(shape).map(first_maximum).collect();
        let actual = run(&*arg_max(element, shape), &[values], &[I64], expected.len());
        assert_same(&actual[0], &expected, &format!("{element:?} {shape:?}"));
    }
}

#[test]
fn cumulative_sums_run_either_way() {
    for shape in PLANES {
        for (element, reverse) in [F32, F64, I64].iter().flat_map(|&ty| [(ty, false), (ty, true)]) {
            let values = Random::new(3).scalars(element, shape.iter().product());
            let mut expected = values.clone();
            for mut line in lines(shape) {
                if reverse {
                    line.reverse();
                }
                for pair in line.windows(2) {
                    expected[pair[1]] = binary(Binary::Add, expected[pair[0]], values[pair[1]]);
                }
            }
            let kernel = cumulative_sum(element, shape, reverse);
            let actual = run(&*kernel, &[values], &[element], expected.len());
            assert_same(&actual[0], &expected, &format!("{element:?} {shape:?}"));
        }
    }
}
