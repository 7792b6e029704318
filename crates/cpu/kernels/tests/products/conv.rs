use tritonia_kernels::{
    Boundary, ConvAxis, ConvPart, ConvShape, ElementType, InstructionSet, conv,
};

use crate::check;
use crate::harness::{Random, indices, is_emulated};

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

/// Checks the three parts against the three derivatives of `Σ x w y`.
fn check_shape(random: &mut Random, shape: &ConvShape) {
    let volume = |length| lengths(shape, length).iter().product::<usize>();
    let (cells, taps, points) =
        (volume(|axis| axis.input), volume(|axis| axis.taps), volume(|axis| axis.output));
    let &ConvShape { batch, channels, filters, groups, .. } = shape;
    let sources = channels / groups;
    let lens = [batch * channels * cells, filters * sources * taps, batch * filters * points];
    let [x, w, y] = lens.map(|len| random.integers(len));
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
    for (part, inputs, expected) in [
        (ConvPart::Output, [x.clone(), w.clone()], by_y),
        (ConvPart::Input, [y.clone(), w], by_x),
        (ConvPart::Weight, [x, y], by_w),
    ] {
        check(&|isa, element| conv(isa, element, part, shape), &inputs, &expected, &(part, shape));
    }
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
    for part in [ConvPart::Output, ConvPart::Input, ConvPart::Weight] {
        assert!(
            conv(InstructionSet::best(), ElementType::F64, part, &shape).scratch_bytes(2) < 2 << 20
        );
    }
}
