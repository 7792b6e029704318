use tritonia_kernels::{
    Boundary, ConvAxis, ConvMethod, ConvPart, ConvShape, ElementType, InstructionSet, Team, conv,
    conv_method, direct_conv,
};

use crate::harness::{Random, indices, instruction_sets, is_emulated, run_on_every_team};
use crate::{check, run, to_bytes};

const PARTS: [ConvPart; 3] = [ConvPart::Output, ConvPart::Input, ConvPart::Weight];
const BOUNDARIES: [Boundary; 5] = [
    Boundary::Zero,
    Boundary::Circular,
    Boundary::Reflect,
    Boundary::Replicate,
    Boundary::Symmetric,
];

fn lengths(shape: &ConvShape, length: fn(&ConvAxis) -> usize) -> Vec<usize> {
    shape.axes.iter().map(length).collect()
}

/// Each `[point of x, tap, point of y]` that the convolution joins.
fn links(shape: &ConvShape) -> Vec<[usize; 3]> {
    let taps: Vec<_> = indices(&lengths(shape, |axis| axis.taps)).collect();
    let mut links = Vec::new();
    for (point, output) in indices(&lengths(shape, |axis| axis.output)).enumerate() {
        for (number, tap) in taps.iter().enumerate() {
            let cell = shape.axes.iter().enumerate().try_fold(0, |cell, (index, axis)| {
                let padded = output[index] * axis.stride + tap[index] * axis.dilation;
                let position = padded as isize - axis.before as isize;
                Some(cell * axis.input + axis.boundary.source(position, axis.input)?)
            });
            links.extend(cell.map(|cell| [cell, number, point]));
        }
    }
    links
}

/// A part, its operands and its result.
type Case = (ConvPart, [Vec<f64>; 2], Vec<f64>);

/// The three parts as the three derivatives of `Σ x w y`, for arrays that `draw` fills.
fn naive(shape: &ConvShape, draw: impl FnMut(usize) -> Vec<f64>) -> [Case; 3] {
    let volume = |length| lengths(shape, length).iter().product::<usize>();
    let (cells, taps, points) =
        (volume(|axis| axis.input), volume(|axis| axis.taps), volume(|axis| axis.output));
    let &ConvShape { batch, channels, filters, groups, .. } = shape;
    let sources = channels / groups;
    let lens = [batch * channels * cells, filters * sources * taps, batch * filters * points];
    let [x, w, y] = lens.map(draw);
    let [mut by_x, mut by_w, mut by_y] = lens.map(|len| vec![0.0; len]);
    let links = links(shape);
    for index in indices(&[batch, filters, sources]) {
        let [sample, filter, source] = index[..] else { unreachable!() };
        let channel = filter / (filters / groups) * sources + source;
        for [cell, tap, point] in &links {
            let in_x = (sample * channels + channel) * cells + cell;
            let in_w = (filter * sources + source) * taps + tap;
            let in_y = (sample * filters + filter) * points + point;
            by_x[in_x] += w[in_w] * y[in_y];
            by_w[in_w] += x[in_x] * y[in_y];
            by_y[in_y] += x[in_x] * w[in_w];
        }
    }
    [
        (ConvPart::Output, [x.clone(), w.clone()], by_y),
        (ConvPart::Input, [y.clone(), w], by_x),
        (ConvPart::Weight, [x, y], by_w),
    ]
}

fn is_winograd(
    isa: InstructionSet,
    element: ElementType,
    part: ConvPart,
    shape: &ConvShape,
) -> bool {
    conv_method(isa, element, part, shape) == ConvMethod::Winograd
}

/// Winograd's method is the only one that is not exact on whole numbers. Where it is chosen, it is
/// checked apart, and direct convolution takes its place.
fn check_shape(random: &mut Random, shape: &ConvShape) {
    for case in &naive(shape, |len| random.integers(len)) {
        let &(part, ref inputs, ref expected) = case;
        let exact = |isa, element| match is_winograd(isa, element, part, shape) {
            true => {
                check_rounding(isa, element, shape, case);
                direct_conv(isa, element, part, shape)
            }
            false => conv(isa, element, part, shape),
        };
        check(&exact, inputs, expected, &(part, shape));
    }
}

/// Checks that errors are a small share of the largest result, and the same on any team.
fn check_rounding(isa: InstructionSet, element: ElementType, shape: &ConvShape, case: &Case) {
    // Larger results would be computed again directly.
    const SCALE: f64 = 1.0 / 1024.0;
    let scaled = |values: &[f64]| values.iter().map(|value| value * SCALE).collect::<Vec<_>>();
    let (part, team) = (case.0, Team::serial());
    let (inputs, expected) = (&[scaled(&case.1[0]), case.1[1].clone()], &scaled(&case.2));
    let (kernel, len) = (conv(isa, element, part, shape), expected.len());
    let (found, bytes, share) = match element {
        ElementType::F32 => {
            (run::<f32>(&*kernel, inputs, len, team), to_bytes(inputs, |x| x as f32), 1e-5)
        }
        _ => (run::<f64>(&*kernel, inputs, len, team), to_bytes(inputs, |x| x), 2e-14),
    };
    let bound = share * expected.iter().fold(SCALE, |most: f64, value| most.max(value.abs()));
    for (found, expected) in found.iter().zip(expected) {
        assert!(
            (found - expected).abs() < bound,
            "{found} is not {expected}: {isa:?} {part:?} {shape:?}"
        );
    }
    run_on_every_team(&*kernel, &bytes, &[len * element.size()]).unwrap();
}

/// Between -1 and 1, and exact in `f32`.
fn fractions(random: &mut Random, len: usize) -> Vec<f64> {
    (0..len).map(|_| random.below(1 << 24) as f64 / f64::from(1 << 23) - 1.0).collect()
}

fn random_axis(random: &mut Random, input: usize, most_taps: usize) -> ConvAxis {
    let (taps, stride) = (1 + random.below(most_taps), random.pick(&[1, 1, 1, 2, 3, 4]));
    let dilation = random.pick(&[1, 1, 1, 2, 3, 6]);
    let reach = (taps - 1) * dilation;
    let (before, after) = match random.below(4) {
        0 => (0, 0),
        1 => (random.below(9), random.below(9)),
        _ => (reach / 2, reach - reach / 2),
    };
    let output = (before + input + after).saturating_sub(reach).div_ceil(stride);
    ConvAxis { input, output, taps, stride, dilation, before, boundary: random.pick(&BOUNDARIES) }
}

fn same(sizes: [usize; 4], grid: &[usize], taps: usize, boundary: Boundary) -> ConvShape {
    let [batch, channels, filters, groups] = sizes;
    let (stride, dilation, before) = (1, 1, taps / 2);
    let axis = |&input| ConvAxis { input, output: input, taps, stride, dilation, before, boundary };
    ConvShape { batch, channels, filters, groups, axes: grid.iter().map(axis).collect() }
}

#[test]
fn small_convolutions_of_any_rank_match_naive_loops() {
    let mut random = Random::new(11);
    for _ in 0..500 {
        let (rank, longest, taps) = random.pick(&[
            (0, 1, 1),
            (1, 4, 6),
            (1, 300, 6),
            (2, 20, 4),
            (2, 7, 4),
            (3, 8, 3),
            (4, 4, 2),
        ]);
        let axes = (0..rank).map(|_| {
            let input = 1 + random.below(longest);
            random_axis(&mut random, input, taps)
        });
        let (axes, groups) = (axes.collect(), random.pick(&[1, 1, 2, 3]));
        let [channels, filters] = [(); 2].map(|()| groups * random.pick(&[1, 1, 2, 3, 5, 9]));
        let shape = ConvShape { batch: 1 + random.below(2), channels, filters, groups, axes };
        check_shape(&mut random, &shape);
    }
}

#[test]
fn grids_of_many_blocks_match_naive_loops() {
    let mut random = Random::new(12);
    let grids: [&[usize]; 5] = [&[20_000], &[70, 290], &[500, 30], &[21, 23, 25], &[5, 14, 270]];
    for grid in grids.repeat(if is_emulated() { 1 } else { 4 }) {
        let axes = grid.iter().map(|&input| random_axis(&mut random, input, 3)).collect();
        check_shape(&mut random, &ConvShape { batch: 1, channels: 3, filters: 4, groups: 1, axes });
    }
}

#[test]
fn many_channels_match_naive_loops() {
    let mut random = Random::new(13);
    for (turn, &boundary) in BOUNDARIES[..3].iter().enumerate() {
        let shapes = [
            same([5, 37, 41, 1], &[14, 14], 3, boundary),
            same([2, 140, 150, 1], &[3, 5], 3, boundary),
            same([1, 8, 16, 1], &[9, 19, 17], 3, boundary),
            same([3, 37, 74, 37], &[9, 11], 3, boundary),
            same([2, 700, 40, 2], &[6, 7], 1, boundary),
            same([1, 2, 3, 1], &[50], 401, boundary),
        ];
        // Under an emulator each shape gets one of the boundaries.
        let (first, step) = if is_emulated() { (turn, 3) } else { (0, 1) };
        for shape in shapes.iter().skip(first).step_by(step) {
            check_shape(&mut random, shape);
        }
    }
}

/// Axes of stride 1 with any padding and dilation, and enough outputs to be worth tiles.
fn tiled_axes(random: &mut Random, [rank, outputs, most_taps]: [usize; 3]) -> Vec<ConvAxis> {
    let axis = |_| {
        let (taps, dilation) =
            (1 + random.below(most_taps).max(random.below(3)), random.pick(&[1, 1, 1, 2, 3]));
        let (output, reach) = (outputs / 2 + random.below(outputs), (taps - 1) * dilation);
        let padding = random.pick(&[0, reach, reach, reach + 3]).min(output + reach - 1);
        let (input, before) = (output + reach - padding, random.pick(&[padding / 2, padding]));
        ConvAxis {
            input,
            output,
            taps,
            stride: 1,
            dilation,
            before,
            boundary: random.pick(&BOUNDARIES),
        }
    };
    (0..rank).map(axis).collect()
}

/// Checks shapes, of which most must take `method` on some instruction set.
fn check_method(method: ConvMethod, count: usize, mut draw: impl FnMut(&mut Random) -> ConvShape) {
    let (mut random, count) = (Random::new(15), if is_emulated() { count / 5 } else { count });
    let mut taken = 0;
    for _ in 0..count {
        let shape = draw(&mut random);
        let takes = |isa| conv_method(isa, ElementType::F64, ConvPart::Weight, &shape) == method;
        taken += usize::from(instruction_sets().into_iter().any(takes));
        check_shape(&mut random, &shape);
    }
    assert!(taken > count / 2, "{method:?} took {taken} of {count}");
}

#[test]
fn winograd_matches_naive_loops_on_any_axes() {
    check_method(ConvMethod::Winograd, 60, |random| {
        let sizes = random.pick(&[[1, 40, 9], [1, 400, 7], [2, 10, 5], [2, 24, 3], [3, 6, 3]]);
        let (axes, groups) = (tiled_axes(random, sizes).into(), random.pick(&[1, 1, 1, 2]));
        let [channels, filters] = [(); 2].map(|()| groups * random.pick(&[8, 13, 16, 21, 32]));
        ConvShape { batch: 1 + random.below(3), channels, filters, groups, axes }
    });
}

#[test]
fn depthwise_kernels_match_naive_loops_on_any_axes() {
    check_method(ConvMethod::Depthwise, 60, |random| {
        let sizes = random.pick(&[[1, 2000, 17], [2, 10, 9], [2, 50, 7], [3, 9, 4]]);
        let (axes, groups) = (tiled_axes(random, sizes).into(), random.pick(&[4, 8, 15, 16, 29]));
        ConvShape { batch: 1 + random.below(3), channels: groups, filters: groups, groups, axes }
    });
}

#[test]
fn winograd_rounds_little_at_its_largest_tiles() {
    let mut random = Random::new(16);
    for shape in [
        same([2, 48, 72, 1], &[24, 24], 3, Boundary::Zero),
        same([1, 40, 40, 1], &[8, 8, 12], 3, Boundary::Circular),
        same([1, 64, 64, 1], &[300], 7, Boundary::Zero),
    ] {
        // Inputs are positive, as they are after a ReLU.
        let mut arrays = [1.0, 0.0, 0.0].into_iter();
        let draw = |len| {
            let mean = arrays.next().unwrap();
            fractions(&mut random, len).iter().map(|value| (value + mean) / 2.0).collect()
        };
        for case in &naive(&shape, draw) {
            for isa in instruction_sets() {
                assert!(is_winograd(isa, ElementType::F32, case.0, &shape));
                check_rounding(isa, ElementType::F32, &shape, case);
            }
        }
    }
}

#[test]
fn a_masked_cell_reaches_only_the_results_that_depend_on_it() {
    let mut random = Random::new(17);
    let shapes =
        [[2, 32, 32, 1], [2, 16, 16, 16]].map(|sizes| same(sizes, &[12, 15], 5, Boundary::Zero));
    for (shape, mask) in shapes
        .iter()
        .flat_map(|shape| [f64::NAN, f64::INFINITY, 1e20, -999.0].map(|mask| (shape, mask)))
    {
        for (part, mut inputs, result) in naive(shape, |len| fractions(&mut random, len)) {
            // The last cell of a row, in the second sample.
            let cell = inputs[0].len() - 4 * 15 - 1;
            inputs[0][cell] = mask;
            for isa in instruction_sets() {
                assert_ne!(conv_method(isa, ElementType::F32, part, shape), ConvMethod::Direct);
                let [found, expected] = [conv, direct_conv].map(|build| {
                    let kernel = build(isa, ElementType::F32, part, shape);
                    run::<f32>(&*kernel, &inputs, result.len(), Team::serial())
                });
                // A gradient of weights is a sum over the whole grid, so a huge cell rules it anyway.
                let is_ruled = part == ConvPart::Weight && mask.is_finite();
                let floor = if is_ruled { mask.abs() / 10.0 } else { 10.0 };
                for (found, expected) in found.into_iter().zip(expected) {
                    let is_close = (found - expected).abs() < 1e-4 * expected.abs().max(floor);
                    let is_same = found == expected || found.is_nan() && expected.is_nan();
                    assert!(
                        is_close || is_same,
                        "{found} is not {expected}: {isa:?} {part:?} {mask}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_sample_keeps_its_bits_in_any_batch() {
    let mut random = Random::new(18);
    let (sample, weights) = (24 * 12 * 12, fractions(&mut random, 24 * 24 * 9));
    let mut x = fractions(&mut random, 7 * sample);
    x[sample] = f64::NAN;
    for isa in instruction_sets() {
        let [alone, among_others] = [1, 7].map(|batch| {
            let shape = same([batch, 24, 24, 1], &[12, 12], 3, Boundary::Zero);
            assert!(is_winograd(isa, ElementType::F32, ConvPart::Output, &shape));
            let kernel = conv(isa, ElementType::F32, ConvPart::Output, &shape);
            run::<f32>(&*kernel, &[x.clone(), weights.clone()], batch * sample, Team::serial())
        });
        assert!(alone == among_others[..sample], "{isa:?}");
    }
}

#[test]
fn taps_that_tile_the_input_match_naive_loops() {
    let mut random = Random::new(19);
    for _ in 0..if is_emulated() { 10 } else { 50 } {
        let (rank, longest) = random.pick(&[(1, 700), (2, 40), (3, 9)]);
        let axes = (0..rank).map(|_| {
            let (output, taps) = (1 + random.below(longest), random.pick(&[1, 2, 2, 2, 3]));
            let (input, boundary) = (output * taps, Boundary::Zero);
            ConvAxis { input, output, taps, stride: taps, dilation: 1, before: 0, boundary }
        });
        let (axes, groups) = (axes.collect(), random.pick(&[1, 1, 2]));
        let [channels, filters] = [(); 2].map(|()| groups * random.pick(&[1, 3, 11]));
        check_shape(&mut random, &ConvShape { batch: 2, channels, filters, groups, axes });
    }
}

#[test]
fn empty_arrays_give_zeros() {
    let mut random = Random::new(14);
    for sizes in [[0, 2, 3, 1], [2, 0, 3, 1], [2, 3, 0, 1]] {
        check_shape(&mut random, &same(sizes, &[5], 3, Boundary::Zero));
    }
    let mut only_padding = same([2, 2, 2, 1], &[0, 4], 3, Boundary::Circular);
    check_shape(&mut random, &only_padding);
    only_padding.axes[0].output = 2;
    check_shape(&mut random, &only_padding);
}

#[test]
fn scratch_stays_small_for_a_huge_grid() {
    let shape = same([1, 16, 16, 1], &[512, 512, 512], 3, Boundary::Reflect);
    for part in PARTS {
        let (isa, element) = (InstructionSet::best(), ElementType::F64);
        assert!(direct_conv(isa, element, part, &shape).scratch_bytes(2) < 2 << 20);
        // Winograd's method also holds the weights and a block of tiles, at each of 216 points.
        assert!(conv(isa, element, part, &shape).scratch_bytes(2) < 6 << 20);
    }
}
