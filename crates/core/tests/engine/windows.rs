//! Padding, pooling and convolution, against values from NumPy, PyTorch and by hand.

use tritonia_core::{Convolution, Pad, Padding, Result, Rng, Tensor, Window, grad, vjp};

use crate::catalogue::MODES;
use crate::support::{assert_close, assert_is, counting, normal, vector};

#[test]
fn padding_may_be_wider_than_the_data() -> Result<()> {
    let x = counting(&[3]);
    let expected = [
        (Pad::Constant(9.0), [9, 9, 9, 9, 1, 2, 3, 9, 9, 9, 9]),
        (Pad::Circular, [3, 1, 2, 3, 1, 2, 3, 1, 2, 3, 1]),
        (Pad::Reflect, [1, 2, 3, 2, 1, 2, 3, 2, 1, 2, 3]),
        (Pad::Replicate, [1, 1, 1, 1, 1, 2, 3, 3, 3, 3, 3]),
        (Pad::Symmetric, [3, 3, 2, 1, 1, 2, 3, 3, 2, 1, 1]),
    ];
    for (mode, expected) in expected {
        assert_is(&x.pad(0, (4, 4), mode), &[11], &expected.map(f64::from));
    }
    assert_is(&grad(&x, |x| Ok(x.pad(0, (4, 4), Pad::Circular).sum()))?, &[3], &[4.0, 3.0, 4.0]);
    Ok(())
}

#[test]
fn padding_may_be_one_sided() {
    let padded = counting(&[5, 5]).pad_axes(&[(0, 0), (1, 0)], Pad::Circular);
    assert_is(&padded.at(0, 1), &[6], &[10.0, 6.0, 7.0, 8.0, 9.0, 10.0]);
    assert_eq!(padded.shape(), [5, 6]);
}

#[test]
fn edges_and_corners_are_those_of_padding_axis_by_axis() -> Result<()> {
    let mut rng = Rng::new(1);
    let (x, widths) = (normal(&mut rng, &[2, 4, 3, 5]), [(3, 3), (1, 1), (2, 2)]);
    let slab = [Pad::Circular, Pad::Circular, Pad::Constant(2.0)];
    for modes in MODES.map(|mode| [mode; 3]).into_iter().chain([slab]) {
        let in_turn =
            (0..3).fold(x.clone(), |x, axis| x.pad(axis as isize + 1, widths[axis], modes[axis]));
        let (padded, pullback) = vjp(&x, |x| Ok(x.pad_axes(&widths, modes)))?;
        assert_close(&padded, &in_turn, 0.0, &format!("{modes:?}"));
        let (w, offset) =
            (normal(&mut rng, &padded.shape()), x.zeros_like().pad_axes(&widths, modes));
        assert_close(
            &((padded - offset) * &w).sum(),
            &(pullback.apply(&w)? * &x).sum(),
            1e-12,
            "the adjoint",
        );
    }
    Ok(())
}

#[test]
fn averages_count_padding_or_only_real_cells() {
    let (x, window) = (counting(&[1, 1, 4]), Window::new(3).stride(2).padding([(2, 1)]));
    assert_is(&x.avg_pool(&window), &[1, 1, 3], &[1.0 / 3.0, 2.0, 7.0 / 3.0]);
    assert_is(&x.avg_pool(&window.count_padding(false)), &[1, 1, 3], &[1.0, 2.0, 3.5]);
    assert_is(
        &x.avg_pool(&Window::new(2).padding([(1, 0)]).padding_mode(Pad::Circular)),
        &[1, 1, 2],
        &[2.5, 2.5],
    );
}

#[test]
fn ceil_mode_keeps_a_window_only_if_it_starts_within_the_data() {
    let x = counting(&[1, 1, 5]);
    assert_is(&x.avg_pool(&Window::new(2).ceil(true)), &[1, 1, 3], &[1.5, 3.5, 5.0]);
    assert_is(
        &(-&x).max_pool(&Window::new(2).padding(1).ceil(true)),
        &[1, 1, 3],
        &[-1.0, -2.0, -4.0],
    );
    assert_is(&x.max_pool(&Window::new(1).stride(3).ceil(true)), &[1, 1, 2], &[1.0, 4.0]);
}

#[test]
fn adaptive_windows_stretch_and_ties_go_to_the_first() -> Result<()> {
    assert_is(&counting(&[1, 1, 5]).avg_pool(&Window::adaptive(3)), &[1, 1, 3], &[1.5, 3.0, 4.5]);
    assert_is(&counting(&[1, 2, 2, 3]).max_pool(&Window::global()), &[1, 2, 1, 1], &[6.0, 12.0]);
    let flat = vector(&[1.0; 4]).reshape([1, 1, 4]);
    assert_is(
        &grad(&flat, |x| Ok(x.max_pool(&Window::new(3).stride(1)).sum()))?,
        &[1, 1, 4],
        &[1.0, 1.0, 0.0, 0.0],
    );
    Ok(())
}

#[test]
fn convolution_is_a_cross_correlation_with_named_paddings() {
    let (x, taps) = (counting(&[1, 1, 4]), vector(&[1.0, 10.0]).reshape([1, 1, 2]));
    let conv = |options: Convolution| x.conv(&taps, &options).flatten(0);
    let same = || Convolution::new().padding(Padding::Same);
    assert_is(&conv(Convolution::new()), &[3], &[21.0, 32.0, 43.0]);
    assert_is(&conv(same()), &[4], &[21.0, 32.0, 43.0, 4.0]);
    assert_is(
        &conv(same().padding_mode(Pad::Circular).dilation(2)),
        &[4],
        &[24.0, 31.0, 42.0, 13.0],
    );
    assert_is(&conv(same().padding_mode(Pad::Constant(7.0)).stride(3)), &[2], &[21.0, 74.0]);
    assert_is(
        &conv(Convolution::new().padding(Padding::Full)),
        &[5],
        &[10.0, 21.0, 32.0, 43.0, 4.0],
    );
}

#[test]
fn transposed_convolution_spreads_each_input() {
    let (x, taps) = (counting(&[1, 1, 2]), vector(&[1.0, 10.0, 100.0]).reshape([1, 1, 3]));
    let spread = |options: Convolution| x.conv_transpose(&taps, &options.stride(2)).flatten(0);
    assert_is(&spread(Convolution::new()), &[5], &[1.0, 10.0, 102.0, 20.0, 200.0]);
    assert_is(
        &spread(Convolution::new().padding(1).output_padding(1)),
        &[4],
        &[10.0, 102.0, 20.0, 200.0],
    );
    assert_is(
        &spread(Convolution::new().padding(Padding::Same).padding_mode(Pad::Circular)),
        &[4],
        &[201.0, 10.0, 102.0, 20.0],
    );
}

#[test]
fn a_transposed_or_sliced_kernel_acts_as_its_copy() -> Result<()> {
    let mut rng = Rng::new(2);
    let (x, stored) = (normal(&mut rng, &[2, 2, 5, 6]), normal(&mut rng, &[2, 3, 5, 3]));
    let view = || stored.swap_axes(0, 1).slice_by(2, 0, 3, 2).flip(3);
    let copy = Tensor::new(&view().to_vec::<f64>()?, view().shape())?;
    let in_one_plan = tritonia_core::compile(|| Ok(x.conv(&view(), &Convolution::new())))?;
    assert_close(&in_one_plan, &x.conv(&copy, &Convolution::new()), 0.0, "the convolution");
    Ok(())
}
