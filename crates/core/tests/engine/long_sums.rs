//! Scatters and pools over very many terms in f32, which must be as accurate as sums.

use tritonia_core::internal::{Mode, with_fixed_shape, with_mode};
use tritonia_core::{DType, Result, Rng, Tensor, Window, compile, grad};

use crate::support::{assert_same_bits_on_any_threads, kernels, values};

/// Equal terms all round the same way, which is the worst case.
const TERM: f32 = 0.1;

fn terms(shape: &[usize]) -> Tensor {
    Tensor::new(&vec![TERM; shape.iter().product()], shape).unwrap()
}

fn zeros(shape: &[usize]) -> Tensor {
    Tensor::new(&vec![0i64; shape.iter().product()], shape).unwrap()
}

#[track_caller]
fn assert_all_are(found: &Tensor, multiple: usize, what: &str) {
    for value in values(found) {
        let error = value / (f64::from(TERM) * multiple as f64) - 1.0;
        assert!(error.abs() < 1.5e-6, "{what} is off by {error:e}");
    }
}

#[test]
fn a_long_scatter_is_as_accurate_as_a_sum() {
    for (count, width) in [(2_000_003, 1), (300_000, 3), (100_000, 5), (50_001, 40)] {
        let (x, what) = (terms(&[count, width]), format!("a scatter of width {width}"));
        assert_all_are(&x.sum_over(0), count, "the sum");
        for indices in [zeros(&[count]), zeros(&[count, width])] {
            assert_all_are(&x.scatter_add(0, &indices, 3).at(0, 0), count, &what);
            assert_same_bits_on_any_threads(|| Ok(vec![x.scatter_add(0, &indices, 3)]));
        }
    }
}

#[test]
fn so_is_one_within_tiles() -> Result<()> {
    let count = 1_000_000;
    let (x, indices) = (terms(&[count, 2]), zeros(&[count]));
    let identity = with_fixed_shape(Tensor::eye(2, DType::F32));
    let step = || {
        with_mode(Mode::Training, || {
            compile(|| {
                let h = x.matmul(&identity).abs();
                Ok(vec![h.scatter_add(0, &indices, 1), x.transpose().matmul(&h)])
            })
        })
    };
    assert!(!kernels(step)?.contains("scatter"));
    assert_all_are(&step()?[0], count, "a scatter in a stage");
    assert_same_bits_on_any_threads(step);
    Ok(())
}

#[test]
fn a_long_scatter_keeps_infinity_and_nan() -> Result<()> {
    let indices: Vec<i64> = (0..3000).map(|at| at % 3).collect();
    let mut x = vec![1f32; 3000];
    (x[300], x[301], x[1300]) = (f32::INFINITY, f32::INFINITY, f32::NEG_INFINITY);
    let sums = values(&Tensor::vector(&x).scatter_add(0, &Tensor::vector(&indices), 3));
    assert!(sums[0] == f64::INFINITY && sums[1].is_nan() && sums[2] == 1000.0, "{sums:?}");
    Ok(())
}

#[test]
fn a_graph_s_sum_has_the_same_bits_beside_any_others() {
    let mut rng = Rng::new(0);
    let (x, segments) = (rng.normal([900, 9], DType::F32), Tensor::arange(900, DType::I64) / 300);
    let alone = x.slice(0, 300..600).scatter_add(0, &zeros(&[300]), 1);
    assert_eq!(values(&alone), values(&x.scatter_add(0, &segments, 3).at(0, 1)));
}

#[test]
fn a_long_average_is_as_accurate_as_a_sum() {
    let cases: [(&[usize], Window); 7] = [
        (&[200, 100, 250], Window::global()),
        (&[100_000, 3], Window::new([100_000, 1])),
        (&[50_001, 20], Window::adaptive([2, 20])),
        (&[20_040], Window::new(20_000).stride(1)),
        (&[20_041], Window::new(20_001).stride(2)),
        (&[60_100], Window::new(20_000).stride(5).dilation(3)),
        (&[20_000], Window::new(20_000).stride(1).padding(3).count_padding(false)),
    ];
    for (lengths, window) in cases {
        let mean = terms(&[&[1, 1], lengths].concat()).avg_pool(&window);
        assert_all_are(&mean, 1, &format!("the mean of {lengths:?}"));
    }
}

#[test]
fn so_is_its_gradient() -> Result<()> {
    // The middle cell lies in `taps / stride` windows, each of which gives it `1 / taps`.
    for (stride, rest) in [(1, &[][..]), (2, &[]), (3, &[]), (1, &[2])] {
        let taps = 3000;
        let x = terms(&[&[1, 1, 3 * taps], rest].concat());
        let along = |first| [vec![first], vec![1; rest.len()]].concat();
        let window = Window::new(along(taps)).stride(along(stride));
        let weight = Tensor::scalar(f64::from(TERM), DType::F32);
        let slopes = grad(&x, |x| Ok((x.avg_pool(&window) * &weight).sum()))?;
        let middle = slopes.at(2, 3 * taps as isize / 2) * stride as f64;
        assert_all_are(&middle, 1, &format!("the gradient at a stride of {stride}"));
    }
    Ok(())
}
