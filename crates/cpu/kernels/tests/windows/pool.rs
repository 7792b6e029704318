use tritonia_kernels::ElementType::{self, F32, I64};
use tritonia_kernels::{
    PoolAxis, PoolShape, Windows, average_pool, average_pool_adjoint, max_pool,
};

use crate::harness::{Random, indices};
use crate::support::{FLOATS, apply, assert_close, dot, run};

fn sliding(
    input: usize,
    [taps, stride, dilation]: [usize; 3],
    [before, after]: [usize; 2],
    ceil: bool,
) -> PoolAxis {
    let room = (before + input + after).checked_sub((taps - 1) * dilation + 1);
    let output =
        room.map_or(0, |room| 1 + if ceil { room.div_ceil(stride) } else { room / stride });
    PoolAxis { input, output, windows: Windows::Sliding { taps, stride, dilation, before, after } }
}

fn plain(input: usize, taps: usize, stride: usize) -> PoolAxis {
    sliding(input, [taps, stride, 1], [0, 0], false)
}

fn adaptive(input: usize, output: usize) -> PoolAxis {
    PoolAxis { input, output, windows: Windows::Adaptive }
}

fn shape(planes: usize, axes: &[PoolAxis], count_padding: bool) -> PoolShape {
    PoolShape { planes, axes: axes.into(), count_padding }
}

/// Planes and axes: random small ones, then ones that take several tiles or have long windows.
fn cases(random: &mut Random) -> Vec<(usize, Vec<PoolAxis>)> {
    let mut cases = Vec::new();
    for _ in 0..800 {
        let rank = random.pick(&[0, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4]);
        let axes = (0..rank).map(|at| {
            let input = random.below(if at + 1 == rank { 160 / rank } else { 16 / rank + 2 });
            let taps = random.pick(&[1, 2, 2, 3, 3, 4, 5, 17]).min(input + 2);
            match random.below(8) {
                0 => adaptive(input, 1),
                1 => adaptive(input, random.below(9)),
                2 => plain(input / taps * taps, taps, taps),
                _ => {
                    let window =
                        [taps, random.pick(&[1, 2, 2, 3, 4]), random.pick(&[1, 1, 1, 2, 3])];
                    let padding = [(); 2].map(|()| random.pick(&[0, 0, 1, 2, 4]));
                    sliding(input, window, padding, random.below(2) == 0)
                }
            }
        });
        let axes = axes.collect();
        cases.push((random.pick(&[0, 1, 1, 2, 2, 3, 3, 5]), axes));
    }
    cases.extend([
        (2, vec![plain(30, 3, 2), plain(35, 3, 2), plain(49, 3, 2)]),
        (130, vec![plain(28, 2, 2); 2]),
        (3, vec![plain(6, 2, 2), plain(10, 2, 2), plain(38, 2, 2)]),
        (2, vec![plain(9, 3, 3), plain(5, 1, 1), plain(6, 2, 2)]),
        (2, vec![plain(3, 1, 1), adaptive(8, 2), plain(2, 1, 1), plain(18, 2, 2)]),
        (2, vec![plain(7, 1, 1), plain(12, 2, 2)]),
        (1, vec![sliding(300, [3, 2, 3], [7, 2], true), adaptive(270, 11)]),
        (1, vec![plain(12, 1, 9), plain(20_000, 2, 3)]),
        (1, vec![plain(40, 2, 2), plain(2100, 1, 1)]),
        (17, vec![adaptive(70, 1); 2]),
        (40, vec![plain(2000, 3, 1)]),
    ]);
    cases
}

/// The real cells of each window in a plane, and how many it has when padding is counted.
fn windows(axes: &[PoolAxis]) -> Vec<(Vec<usize>, usize)> {
    let shape: Vec<_> = axes.iter().map(|axis| axis.output).collect();
    let window = |index: Vec<usize>| {
        let (mut cells, mut padded) = (vec![0], 1);
        for (&at, &PoolAxis { input, output, windows }) in index.iter().zip(axes) {
            let taps: Vec<_> = match windows {
                Windows::Adaptive => {
                    (at * input / output..((at + 1) * input).div_ceil(output)).map(Some).collect()
                }
                Windows::Sliding { taps, stride, dilation, before, after } => (0..taps)
                    .map(|tap| at * stride + tap * dilation)
                    .filter(|&cell| cell < before + input + after)
                    .map(|cell| cell.checked_sub(before).filter(|&cell| cell < input))
                    .collect(),
            };
            padded *= taps.len();
            cells = cells
                .iter()
                .flat_map(|flat| taps.iter().flatten().map(move |cell| flat * input + cell))
                .collect();
        }
        (cells, padded)
    };
    indices(&shape).map(window).collect()
}

fn plane_len(axes: &[PoolAxis]) -> usize {
    axes.iter().map(|axis| axis.input).product()
}

#[test]
fn averages_and_their_adjoints_match_naive_loops() {
    let mut random = Random::new(0);
    for (planes, axes) in cases(&mut random) {
        let (element, count_padding) = (random.pick(&FLOATS), random.below(2) == 0);
        let (windows, plane) = (windows(&axes), plane_len(&axes));
        let (x, dy) = (random.fractions(planes * plane), random.fractions(planes * windows.len()));
        let (mut expected_y, mut expected_dx) = (vec![0.0; dy.len()], vec![0.0; x.len()]);
        for (at, (cells, padded)) in windows.iter().cycle().take(dy.len()).enumerate() {
            let divisor = if count_padding { *padded } else { cells.len() } as f64;
            for cell in cells.iter().map(|cell| at / windows.len() * plane + cell) {
                expected_y[at] += x[cell] / divisor;
                expected_dx[cell] += dy[at] / divisor;
            }
        }
        let case = &shape(planes, &axes, count_padding);
        let y = apply(|isa| average_pool(isa, element, case), element, &x, dy.len());
        let dx = apply(|isa| average_pool_adjoint(isa, element, case), element, &dy, x.len());
        let tolerance = if element == ElementType::F32 { 4e-6 } else { 1e-14 };
        assert_close(&y, &expected_y, tolerance, case);
        assert_close(&dx, &expected_dx, tolerance, case);
        assert_close(&[dot(&y, &dy)], &[dot(&x, &dx)], tolerance * x.len() as f64, case);
    }
}

#[test]
fn maxima_and_their_positions_match_naive_loops() {
    let mut random = Random::new(1);
    for (planes, axes) in cases(&mut random) {
        let (element, windows, plane) = (random.pick(&FLOATS), windows(&axes), plane_len(&axes));
        let (special, odds) =
            (random.pick(&[f64::NAN, f64::NEG_INFINITY]), random.pick(&[1, 2, 30, 1000]));
        let distinct = random.pick(&[3, 200]);
        let x: Vec<_> =
            (0..planes * plane)
                .map(|_| {
                    if random.below(odds) == 0 { special } else { -(random.below(distinct) as f64) }
                })
                .collect();
        let (mut values, mut positions) = (Vec::new(), Vec::new());
        for x in (0..planes).map(|at| &x[at * plane..]) {
            for (cells, _) in &windows {
                let best = cells.iter().copied().reduce(|best, cell| {
                    if x[cell] > x[best] || (x[cell].is_nan() && !x[best].is_nan()) {
                        cell
                    } else {
                        best
                    }
                });
                values.push(best.map_or(f64::NEG_INFINITY, |cell| x[cell]));
                positions.push(best.unwrap_or(0) as f64);
            }
        }
        let case = &shape(planes, &axes, false);
        let build = |isa| max_pool(isa, element, case);
        let both =
            run(build, &[(element, &x)], &[(element, values.len()), (I64, values.len())]).unwrap();
        assert_close(&both[0], &values, 0.0, case);
        assert_close(&both[1], &positions, 0.0, case);
        assert_close(&apply(build, element, &x, values.len()), &values, 0.0, case);
    }
}

#[test]
fn unequally_padded_windows_divide_by_their_real_cells() {
    let axes = [sliding(4, [3, 1, 1], [2, 1], false)];
    let average = |counted| {
        let pool = shape(1, &axes, counted);
        apply(|isa| average_pool(isa, F32, &pool), F32, &[3.0, 6.0, 9.0, 12.0], 5)
    };
    assert_eq!(average(false), [3.0, 4.5, 6.0, 9.0, 10.5]);
    assert_eq!(average(true), [1.0, 3.0, 6.0, 9.0, 7.0]);
}

#[test]
fn a_global_average_of_a_million_cells_keeps_its_accuracy() {
    let pool = shape(1, &[adaptive(100, 1); 3], false);
    let mean = apply(|isa| average_pool(isa, F32, &pool), F32, &vec![0.1; 1_000_000], 1);
    assert_close(&mean, &[0.1], 1e-6, pool);
}
