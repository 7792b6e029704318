use tritonia_kernels::ElementType::{self, F32};
use tritonia_kernels::{Piece, View, place};

use crate::harness::{Random, indices};
use crate::scalars::TYPES;
use crate::support::{assert_close, run};

/// A view of `shape` with its axes in any order, some reversed or with gaps, and its buffer's length.
fn view(random: &mut Random, shape: &[usize], offset: usize) -> (View, usize) {
    let mut order: Vec<_> = (0..shape.len()).rev().collect();
    for _ in 0..random.below(3).min(shape.len()) {
        order.swap(random.below(shape.len()), random.below(shape.len()));
    }
    let (mut view, mut len) = (View { offset, ..View::dense(shape) }, 1);
    for axis in order {
        len *= random.pick(&[1, 1, 1, 1, 1, 2]);
        view.strides[axis] = len as isize;
        if random.below(8) == 0 {
            view.offset += shape[axis].saturating_sub(1) * len;
            view.strides[axis] *= -1;
        }
        len = len * shape[axis] + random.pick(&[0, 0, 0, 1]);
    }
    (view, offset + len)
}

fn check(random: &mut Random, element: ElementType, shapes: &[Vec<usize>]) {
    let (mut pieces, mut inputs, mut expected) = (Vec::new(), Vec::new(), Vec::new());
    for shape in shapes {
        let offset = random.below(3);
        let (mut from, input_len) = view(random, shape, offset);
        from.strides.iter_mut().for_each(|stride| *stride *= isize::from(random.below(10) > 0));
        let (to, output_len) = view(random, shape, expected.len());
        let input = random.whole(element, input_len);
        expected.resize(output_len, 0.0);
        for index in indices(shape) {
            let at = |view: &View| {
                let steps =
                    index.iter().zip(&view.strides).map(|(&at, stride)| at as isize * stride);
                view.offset.wrapping_add_signed(steps.sum())
            };
            expected[at(&to)] = input[at(&from)];
        }
        pieces.push(Piece { shape: shape[..].into(), from, to });
        inputs.push(input);
    }
    let inputs: Vec<_> = inputs.iter().map(|input| (element, &input[..])).collect();
    let output =
        run(|_| place(element, expected.len(), &pieces), &inputs, &[(element, expected.len())]);
    assert_close(&output.unwrap()[0], &expected, 0.0, &pieces);
}

#[test]
fn random_pieces_match_naive_loops() {
    let mut random = Random::new(0);
    for _ in 0..600 {
        let shapes: Vec<_> = (0..random.below(4))
            .map(|_| {
                let rank = random.below(6);
                (0..rank).map(|_| random.below([0, 300, 70, 12, 7, 5][rank])).collect()
            })
            .collect();
        let element = random.pick(&TYPES);
        check(&mut random, element, &shapes);
    }
}

#[test]
fn large_pieces_are_shared_among_tasks() {
    let mut random = Random::new(1);
    for shape in [&[70_001][..], &[531, 130], &[3, 25_000], &[5, 33, 19, 22]] {
        for _ in 0..5 {
            check(&mut random, F32, &[shape.to_vec()]);
        }
    }
}

#[test]
#[should_panic(expected = "past the output")]
fn a_piece_cannot_reach_past_the_output() {
    let view = View::dense(&[2, 3]);
    place(F32, 5, &[Piece { shape: [2, 3][..].into(), from: view.clone(), to: view }]);
}
