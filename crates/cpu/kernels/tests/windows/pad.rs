use tritonia_kernels::Boundary::{self, Circular, Reflect, Replicate, Symmetric, Zero};
use tritonia_kernels::ElementType::{self, F32};
use tritonia_kernels::{PadAxis, pad, pad_adjoint};

use crate::harness::{Random, indices};
use crate::scalars::TYPES;
use crate::support::{FLOATS, apply, assert_close, dot};

const BOUNDARIES: [Boundary; 5] = [Zero, Circular, Reflect, Replicate, Symmetric];

fn axis(input: usize, before: usize, after: usize, boundary: Boundary) -> PadAxis {
    PadAxis { input, output: before + input + after, before, boundary }
}

fn padded(element: ElementType, axes: &[PadAxis], x: &[f64]) -> Vec<f64> {
    apply(|isa| pad(isa, element, axes), element, x, axes.iter().map(|axis| axis.output).product())
}

fn folded(element: ElementType, axes: &[PadAxis], dy: &[f64]) -> Vec<f64> {
    apply(
        |isa| pad_adjoint(isa, element, axes),
        element,
        dy,
        axes.iter().map(|axis| axis.input).product(),
    )
}

fn check(random: &mut Random, element: ElementType, axes: &[PadAxis]) {
    let shape: Vec<_> = axes.iter().map(|axis| axis.output).collect();
    let source = |index: Vec<usize>| {
        index.iter().zip(axes).try_fold(0, |flat, (&at, axis)| {
            let position = at as isize - axis.before as isize;
            Some(flat * axis.input + axis.boundary.source(position, axis.input)?)
        })
    };
    let sources: Vec<_> = indices(&shape).map(source).collect();
    let x = random.whole(element, axes.iter().map(|axis| axis.input).product());
    let expected: Vec<_> = sources.iter().map(|source| source.map_or(0.0, |at| x[at])).collect();
    let y = padded(element, axes, &x);
    assert_close(&y, &expected, 0.0, axes);
    if FLOATS.contains(&element) {
        let dy = random.whole(element, y.len());
        let mut expected = vec![0.0; x.len()];
        for (source, dy) in sources.iter().zip(&dy) {
            source.inspect(|&at| expected[at] += dy);
        }
        let dx = folded(element, axes, &dy);
        assert_close(&dx, &expected, 0.0, axes);
        assert_eq!(dot(&y, &dy), dot(&x, &dx));
    }
}

#[test]
fn random_shapes_match_naive_loops() {
    let mut random = Random::new(0);
    for _ in 0..600 {
        let rank = random.below(5);
        let axes: Vec<_> = (0..rank)
            .map(|at| {
                let input = random.below(if at + 1 == rank { 40 } else { 6 });
                let [before, after] = [(); 2].map(|()| random.pick(&[0, 0, 0, 1, 2, 7]));
                let mut axis = axis(input, before, after, random.pick(&BOUNDARIES));
                axis.output = axis.output.saturating_sub(random.pick(&[0, 0, 0, 0, 0, 3]));
                axis
            })
            .collect();
        let element = random.pick(&TYPES);
        check(&mut random, element, &axes);
    }
}

#[test]
fn unequal_widths_in_three_dimensions_across_tasks() {
    for boundary in BOUNDARIES {
        let axes = [(2, 0, 0), (21, 3, 2), (37, 1, 3), (50, 2, 1)]
            .map(|(n, b, a)| axis(n, b, a, boundary));
        check(&mut Random::new(1), F32, &axes);
        folded(F32, &axes, &Random::new(2).fractions(2 * 26 * 41 * 53));
    }
}

#[test]
fn padding_may_be_wider_than_the_data() {
    let cases = [
        (Circular, [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1], [4, 3, 4]),
        (Reflect, [1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3], [3, 5, 3]),
        (Symmetric, [3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1], [4, 3, 4]),
        (Replicate, [1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3], [5, 1, 5]),
    ];
    for (boundary, values, gradient) in cases {
        let axes = [axis(3, 4, 4, boundary)];
        assert_eq!(padded(F32, &axes, &[1.0, 2.0, 3.0]), values.map(f64::from));
        assert_eq!(folded(F32, &axes, &[1.0; 11]), gradient.map(f64::from));
    }
}

#[test]
fn circular_padding_may_be_one_sided() {
    let x: Vec<_> = (0..25).map(f64::from).collect();
    let expected: Vec<_> = x.chunks(5).flat_map(|row| [&row[4..], row].concat()).collect();
    assert_eq!(padded(F32, &[axis(5, 0, 0, Circular), axis(5, 1, 0, Circular)], &x), expected);
}
