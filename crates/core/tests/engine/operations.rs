//! The values of operations, against results worked out by hand.

use std::f64::consts::{E, FRAC_PI_4, LN_2, TAU};

use tritonia_core::{Axes, DType, Tensor};

use crate::support::{assert_is, counting, number, vector};

#[test]
fn arithmetic_broadcasts_as_numpy() {
    assert_is(
        &(counting(&[2, 1]) * 10 + counting(&[3])),
        &[2, 3],
        &[11.0, 12.0, 13.0, 21.0, 22.0, 23.0],
    );
    assert_is(&(6.0 / counting(&[3]) - 1), &[3], &[5.0, 2.0, 1.0]);
    assert_is(&number(2.0).pow(counting(&[3])), &[3], &[2.0, 4.0, 8.0]);
    assert_is(&(counting(&[0, 3]) + counting(&[3])), &[0, 3], &[]);
    assert_is(
        &counting(&[3]).greater(1).select(-1, counting(&[2, 1])),
        &[2, 3],
        &[1.0, -1.0, -1.0, 2.0, -1.0, -1.0],
    );
}

#[test]
fn integers_and_masks_keep_their_types() {
    let n = Tensor::vector(&[-7i64, 0, (1 << 60) + 1]);
    assert_eq!((&n / 2).to_vec::<i64>().unwrap(), [-3, 0, 1 << 59]);
    assert_eq!((n.abs() + 1).to_vec::<i64>().unwrap(), [8, 1, (1 << 60) + 2]);
    let mask = !n.less(0) & (n.equal(0) | n.less(-9));
    assert_eq!(mask.to_vec::<bool>().unwrap(), [false, true, false]);
    assert_eq!(mask.sum().to_vec::<i64>().unwrap(), [1]);
    assert_eq!((mask.max().item().unwrap(), mask.min().item().unwrap()), (1.0, 0.0));
    assert_eq!(vector(&[-1.9, 2.9]).cast(DType::I64).to_vec::<i64>().unwrap(), [-1, 2]);
}

#[test]
fn functions_take_their_textbook_values() {
    let one = number(1.0);
    let found = [
        one.exp(),
        (&one * 1000).log10(),
        one.atan2(1),
        one.log1p(),
        (&one * 3).gaussian(1, 2),
        (&one * 9).clamp(0, 2),
    ];
    assert_is(
        &Tensor::stack(&found, 0),
        &[6],
        &[E, 3.0, FRAC_PI_4, LN_2, (-0.5f64).exp() / (2.0 * TAU.sqrt()), 2.0],
    );
    assert_is(&vector(&[0.5, 1.5, -2.6]).round(), &[3], &[0.0, 2.0, -3.0]);
    assert_is(&Tensor::linspace(-1.0, 2.0, 4, DType::F64), &[4], &[-1.0, 0.0, 1.0, 2.0]);
}

#[test]
fn reductions_drop_or_keep_axes() {
    let x = counting(&[2, 3]);
    assert_is(&x.sum_over(0), &[3], &[5.0, 7.0, 9.0]);
    assert_is(&x.mean_over(Axes::keep(-1)), &[2, 1], &[2.0, 5.0]);
    assert_is(
        &Tensor::stack(&[x.max(), x.min(), x.product(), x.slice(1, ..0).product()], 0),
        &[4],
        &[6.0, 1.0, 720.0, 1.0],
    );
    assert_is(&x.slice(1, ..0).sum_over(1), &[2], &[0.0, 0.0]);
    assert_is(&x.cumulative_sum(1), &[2, 3], &[1.0, 3.0, 6.0, 4.0, 9.0, 15.0]);
    assert_is(&vector(&[3.0, 4.0]).norm(), &[], &[5.0]);
    assert_is(&vector(&[1.0, 7.0, 7.0]).arg_max(0), &[], &[1.0]);
    let extreme = vector(&[1000.0, 1000.0, f64::NEG_INFINITY]);
    assert_is(&extreme.softmax(0), &[3], &[0.5, 0.5, 0.0]);
    assert_is(&extreme.log_sum_exp(0), &[], &[1000.0 + LN_2]);
    assert_is(&extreme.log_softmax(0), &[3], &[-LN_2, -LN_2, f64::NEG_INFINITY]);
    let nearly_certain = vector(&[0.0, -50.0]).log_softmax(0).at(0, 0);
    assert_is(&(nearly_certain * 50f64.exp()), &[], &[-1.0]);
}

#[test]
fn products_follow_numpy() {
    let (a, v) = (counting(&[2, 3]), counting(&[3]));
    assert_is(&a.matmul(&a.transpose()), &[2, 2], &[14.0, 32.0, 32.0, 77.0]);
    assert_is(&a.matmul(&v), &[2], &[14.0, 32.0]);
    assert_is(&v.matmul(&counting(&[2, 3, 1])), &[2, 1], &[14.0, 32.0]);
    assert_is(&a.dot(&v), &[2], &[14.0, 32.0]);
    assert_is(&counting(&[2]).outer(&v), &[2, 3], &[1.0, 2.0, 3.0, 2.0, 4.0, 6.0]);
    assert_is(&counting(&[1, 0]).matmul(&counting(&[0, 2])), &[1, 2], &[0.0, 0.0]);
}

#[test]
fn slices_keep_or_drop_either_end() {
    let x = counting(&[5]);
    let parts = [
        x.slice(0, ..2),
        x.slice(0, -2..),
        x.slice(0, 4..),
        x.slice(0, ..-4),
        x.slice_by(0, 4, 3, -2),
    ];
    assert_is(&Tensor::concat(&parts, 0), &[9], &[1.0, 2.0, 4.0, 5.0, 5.0, 1.0, 5.0, 3.0, 1.0]);
    assert_is(&counting(&[2, 3]).at(1, -1), &[2], &[3.0, 6.0]);
    assert_is(
        &counting(&[2, 1, 3]).permute([2, 1, 0]),
        &[3, 1, 2],
        &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0],
    );
}

#[test]
fn indexing_gathers_and_scatters() {
    let (x, twice) = (counting(&[3, 2]), Tensor::vector(&[2i64, 0, 2]));
    assert_is(&x.take(0, &twice), &[3, 2], &[5.0, 6.0, 1.0, 2.0, 5.0, 6.0]);
    assert_is(&x.scatter_add(0, &twice, 4), &[4, 2], &[3.0, 4.0, 0.0, 0.0, 6.0, 8.0, 0.0, 0.0]);
    assert_is(&x.at(1, 0).scatter_max(0, &twice, 3), &[3], &[3.0, f64::NEG_INFINITY, 5.0]);
    assert_is(&x.take_along(1, &Tensor::matrix(&[[1i64], [0], [1]])), &[3, 1], &[2.0, 3.0, 6.0]);
    let mask = Tensor::vector(&[true, false, true]);
    assert_is(&x.pack(0, &mask).unpack(0, &mask), &[3, 2], &[1.0, 2.0, 0.0, 0.0, 5.0, 6.0]);
    assert_is(&twice.slice(0, ..2).one_hot(3), &[2, 3], &[0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn printing_lines_up_and_shortens() {
    assert_eq!(format!("{:.1}", counting(&[2, 2]) * -4), "[[ -4.0,  -8.0],\n [-12.0, -16.0]]");
    assert_eq!(
        format!("{:?}", Tensor::arange(300, DType::I64)),
        "i64[300] [  0,   1,   2, ..., 297, 298, 299]"
    );
    assert_eq!(format!("{:.1}", vector(&[1e-9, 20.0])), "[1.0e-9,  2.0e1]");
    assert_eq!(format!("{}", counting(&[2, 1, 1]).less(2)), "[[[ true]],\n\n [[false]]]");
}
