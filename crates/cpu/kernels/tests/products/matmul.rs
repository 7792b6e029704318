use tritonia_kernels::{ElementType, InstructionSet, MatMulShape, Team, View, matmul};

use crate::harness::{Random, indices, instruction_sets, is_emulated, run_on};
use crate::{check, run, to_bytes};

#[derive(Clone, Copy)]
enum Order {
    Rows,
    Columns,
    /// Axes that are at random broadcast, reversed or spread out.
    Scrambled,
}

/// A view of `shape`, and a buffer that ends with its last element.
fn operand(random: &mut Random, shape: &[usize], order: Order) -> (View, Vec<f64>) {
    let mut axes: Vec<usize> = (0..shape.len()).rev().collect();
    let scrambled = matches!(order, Order::Scrambled);
    if matches!(order, Order::Columns) || scrambled && random.below(2) == 0 {
        axes.swap(0, 1);
    }
    let (mut view, mut len) = (View::dense(shape), 1);
    for axis in axes {
        let factor = if scrambled { random.pick(&[1, 1, 1, 0, -1, 2]) } else { 1 };
        view.strides[axis] = factor * len as isize;
        let reach = shape[axis].saturating_sub(1) * view.strides[axis].unsigned_abs();
        view.offset += if factor < 0 { reach } else { 0 };
        len += reach;
    }
    (view, random.integers(if shape.contains(&0) { 0 } else { len }))
}

fn case(
    random: &mut Random,
    batch: &[usize],
    [m, n, k]: [usize; 3],
    orders: &[Order],
) -> (MatMulShape, Vec<Vec<f64>>) {
    let (views, inputs): (Vec<_>, Vec<_>) = (orders.iter().zip([[m, k], [k, n], [m, n]]))
        .map(|(&order, matrix)| operand(random, &[batch, &matrix].concat(), order))
        .unzip();
    let (a, b, addend) = (views[0].clone(), views[1].clone(), views.get(2).cloned());
    (MatMulShape { batch: batch.into(), m, n, k, a, b, addend }, inputs)
}

fn naive(shape: &MatMulShape, inputs: &[Vec<f64>]) -> Vec<f64> {
    let mut out = Vec::new();
    for index in indices(&shape.batch) {
        let at = |input: usize, view: &View, matrix: [usize; 2]| {
            let steps = index.iter().chain(&matrix).zip(&view.strides);
            let offset: isize = steps.map(|(&index, stride)| index as isize * stride).sum();
            inputs[input][view.offset.wrapping_add_signed(offset)]
        };
        let column = |j| (0..shape.k).map(|k| at(1, &shape.b, [k, j])).collect();
        let columns: Vec<Vec<f64>> = (0..shape.n).map(column).collect();
        for i in 0..shape.m {
            let row: Vec<_> = (0..shape.k).map(|k| at(0, &shape.a, [i, k])).collect();
            for (j, column) in columns.iter().enumerate() {
                let addend = shape.addend.as_ref().map_or(0.0, |view| at(2, view, [i, j]));
                out.push(row.iter().zip(column).map(|(a, b)| a * b).sum::<f64>() + addend);
            }
        }
    }
    out
}

fn check_case((shape, inputs): &(MatMulShape, Vec<Vec<f64>>)) {
    check(&|isa, element| matmul(isa, element, shape), inputs, &naive(shape, inputs), shape);
}

fn small_case(random: &mut Random) -> (MatMulShape, Vec<Vec<f64>>) {
    let batch: Vec<_> = (0..random.below(3)).map(|_| random.pick(&[0, 1, 2, 2, 3, 3])).collect();
    let sizes = [(); 3].map(|()| {
        let limit = random.pick(&[3, 10, 40, 70]);
        random.below(limit) + random.pick(&[0, 1, 1])
    });
    let orders = [(); 3].map(|()| random.pick(&[Order::Rows, Order::Columns, Order::Scrambled]));
    let inputs = 2 + random.below(2);
    case(random, &batch, sizes, &orders[..inputs])
}

#[test]
fn small_products_of_any_layout_match_naive_loops() {
    let mut random = Random::new(1);
    (0..1500).for_each(|_| check_case(&small_case(&mut random)));
}

#[test]
fn every_width_of_a_lone_row_matches_naive_loops() {
    let mut random = Random::new(2);
    (1..300).for_each(|n| check_case(&case(&mut random, &[], [1, n, 5], &[Order::Rows; 3])));
}

#[test]
fn products_of_many_blocks_match_naive_loops() {
    let mut random = Random::new(3);
    let sizes = [
        [290, 67, 270],
        [50, 530, 131],
        [33, 18, 4099],
        [3, 130, 2500],
        [700, 1, 600],
        [5, 9, 17000],
        [256, 300, 20],
        [50, 200, 256],
        [32, 290, 300],
        [250, 64, 300],
    ];
    for sizes in sizes {
        for a in [Order::Rows, Order::Columns] {
            for b in [Order::Rows, Order::Columns] {
                check_case(&case(&mut random, &[], sizes, &[a, b, Order::Scrambled]));
            }
        }
    }
    check_case(&case(&mut random, &[2], [17, 20, 5000], &[Order::Columns, Order::Rows]));
    check_case(&case(&mut random, &[9, 11], [16, 32, 32], &[Order::Rows; 2]));
}

#[test]
fn integer_products_match_naive_loops() {
    let mut random = Random::new(4);
    for _ in 0..100 {
        let (shape, inputs) = small_case(&mut random);
        let expected = to_bytes(&[naive(&shape, &inputs)], |value| value as i64);
        let inputs = to_bytes(&inputs, |value| value as i64);
        let kernel = matmul(InstructionSet::best(), ElementType::I64, &shape);
        assert_eq!(run_on(Team::serial(), &*kernel, &inputs, &[expected[0].len()]), Ok(expected));
    }
}

#[test]
fn a_row_has_the_same_bits_in_any_batch() {
    let mut random = Random::new(5);
    let rows = if is_emulated() { 50 } else { 300 };
    for [n, k] in [[50, 50], [1, 64], [4, 64], [200, 700], [5, 17_000]] {
        let (shape, mut inputs) = case(&mut random, &[], [rows, n, k], &[Order::Rows; 3]);
        inputs.iter_mut().flatten().for_each(|value| *value /= 7.0);
        for isa in instruction_sets() {
            let [all, one, seven] = [rows, 1, 7].map(|m| {
                let kernel = matmul(isa, ElementType::F32, &MatMulShape { m, ..shape.clone() });
                run::<f32>(&*kernel, &inputs, m * n, Team::serial())
            });
            assert!(all.starts_with(&one) && all.starts_with(&seven), "{isa:?} {n} {k}");
        }
    }
}

#[test]
fn so_it_has_where_few_rows_meet_transposed_weights() {
    let orders = [Order::Rows, Order::Columns, Order::Rows];
    let (shape, mut inputs) = case(&mut Random::new(8), &[], [150, 260, 520], &orders);
    inputs.iter_mut().flatten().for_each(|value| *value /= 7.0);
    for isa in instruction_sets() {
        let [all, some @ ..] = [150, 7, 16, 32].map(|m| {
            let kernel = matmul(isa, ElementType::F32, &MatMulShape { m, ..shape.clone() });
            run::<f32>(&*kernel, &inputs, m * shape.n, Team::serial())
        });
        assert!(some.iter().all(|rows| all.starts_with(rows)), "{isa:?}");
    }
}

#[test]
#[cfg(unix)]
fn unused_lanes_raise_no_exception() {
    const INVALID: i32 = 1;
    unsafe extern "C" {
        safe fn feclearexcept(flags: i32) -> i32;
        safe fn fetestexcept(flags: i32) -> i32;
    }
    let mut random = Random::new(7);
    for _ in 0..200 {
        // Infinity times one is valid, but not infinity times a lane of zero padding.
        let (shape, mut inputs) = small_case(&mut random);
        let infinite = random.below(2);
        for (index, input) in inputs.iter_mut().enumerate() {
            input.fill(if index == infinite { f64::INFINITY } else { 1.0 });
        }
        let len = shape.batch.iter().product::<usize>() * shape.m * shape.n;
        for isa in instruction_sets() {
            feclearexcept(INVALID);
            run::<f32>(&*matmul(isa, ElementType::F32, &shape), &inputs, len, Team::serial());
            assert_eq!(fetestexcept(INVALID), 0, "{isa:?} {shape:?}");
        }
    }
}

#[test]
#[should_panic(expected = "shorter than its shape")]
fn a_short_input_is_refused() {
    let (shape, mut inputs) = case(&mut Random::new(6), &[2], [3, 4, 5], &[Order::Rows; 2]);
    inputs[1].pop();
    run::<f32>(
        &*matmul(InstructionSet::best(), ElementType::F32, &shape),
        &inputs,
        24,
        Team::serial(),
    );
}
