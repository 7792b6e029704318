//! What each card of the text format computes, against closed forms and plain loops.

use std::f64::consts::{PI, TAU};

use crate::support::*;

#[test]
fn dense_weights_are_stored_by_columns() {
    let body = "NUM_INPUTS = 2; NUM_OUTPUTS = 3; USE_BIAS = T; WEIGHTS; 1 2 3 4; .5E+01 0.6D+01; \
                -.5 0 .5; END WEIGHTS";
    let y = predict(&[input("2"), card("FULL", "1", body)], &[1.0, 10.0], &[2]);
    assert_close(&y, &[40.5, 52.0, 63.5]);
}

#[test]
fn activations_take_their_options() {
    type Formula = fn(f64) -> f64;
    let cases: [(&str, Formula); 12] = [
        ("linear; scale = -2.", |x| -2.0 * x),
        ("tanh; scale = 3", |x| 3.0 * x.tanh()),
        ("sigmoid", |x| 1.0 / (1.0 + (-x).exp())),
        ("relu", |x| x.max(0.0)),
        ("relu; threshold = .4", |x| x.max(0.4)),
        ("leaky_relu", |x| x.max(0.01 * x)),
        ("leaky_relu; alpha = 1.5", |x| x.max(1.5 * x)),
        ("selu; alpha = 2; lambda = 3; scale = .5", |x| {
            1.5 * if x > 0.0 { x } else { 2.0 * x.exp_m1() }
        }),
        ("swish; beta = 2", |x| x / (1.0 + (-2.0 * x).exp())),
        ("gaussian; mu = 1; sigma = 2", |x| (-(x - 1.0).powi(2) / 8.0).exp() / (2.0 * TAU.sqrt())),
        ("piecewise", |x| if x.abs() > 1.0 { 0.1 * x + 0.9 * x.signum() } else { x }),
        ("piecewise; limit = .25; gradient = 0", |x| x.clamp(-0.25, 0.25)),
    ];
    let x = [-2.0, -0.5, 0.3, 1.7];
    for (options, formula) in cases {
        let y = predict(&[input("4"), card("ACTV", "1", &activation(options))], &x, &[4]);
        assert_close(&y, &map(&x, formula));
    }
}

#[test]
fn softmax_covers_a_whole_sample_whose_shape_spills_over_a_line() {
    let [x] = draws([12]);
    let body = format!("INPUT_SHAPE = 3 2 1; 2; {}", activation("softmax"));
    let y = predict(&[input("3 2 1 2"), card("ACTV", "1", &body)], &x, &[2, 1, 2, 3]);
    assert_eq!(y.shape(), [1, 2, 1, 2, 3]);
    assert_close(&y, &softmax(&x));
}

#[test]
fn convolutions_reverse_their_axes_and_always_add_the_bias() {
    type Source = fn(isize, isize) -> Option<isize>;
    let methods: [(&str, Source); 4] = [
        ("same", |i, n| (0..n).contains(&i).then_some(i)),
        ("circ", |i, n| Some(i.rem_euclid(n))),
        ("reflect", |i, n| Some(if i >= n { 2 * n - 2 - i } else { i.abs() })),
        ("copy", |i, n| Some(i.clamp(0, n - 1))),
    ];
    let [x, kernel, bias] = draws([2 * 4 * 5, 3 * 2 * 2 * 3, 3]);
    for (method, source) in methods {
        let body = format!(
            "PADDING = 2 1; METHOD = {method}; NUM_FILTERS = 3; KERNEL_SIZE = 3 2; STRIDE = 2 1; \
             DILATION = 1 2; USE_BIAS = F; {}",
            weights(&[&kernel, &bias])
        );
        let y = predict(&[input("5 4 2"), card("CONV2D", "1", &body)], &x, &[2, 4, 5]);
        let cell = |index: isize| {
            let (filter, row, column) = (index / 16, index / 4 % 4, index % 4);
            let term = |tap: isize| {
                let row = source(row + 2 * (tap / 3 % 2) - 1, 4)?;
                let place = (tap / 6 * 4 + row) * 5 + source(2 * column + tap % 3 - 2, 5)?;
                Some(kernel[(filter * 12 + tap) as usize] * x[place as usize])
            };
            bias[filter as usize] + (0..12).filter_map(term).sum::<f64>()
        };
        assert_eq!(y.shape(), [1, 3, 4, 4]);
        assert_close(&y, &(0..48).map(cell).collect::<Vec<_>>());
    }
}

#[test]
fn the_first_of_two_strides_is_a_pools_window() {
    let x: Vec<_> = (0..10).map(f64::from).collect();
    let pooled = |kind, body| predict(&[input("5 2 1"), card(kind, "1", body)], &x, &[1, 2, 5]);
    assert_close(&pooled("AVGPOOL2D", "STRIDE = 3 1; STRIDE = 2 1"), &[1.0, 3.0, 6.0, 8.0]);
    assert_close(&pooled("MAXPOOL2D", "POOL_SIZE = 2; STRIDE = 2"), &[6.0, 8.0]);
}

#[test]
fn reshaping_and_padding_keep_fortrans_order() {
    let cards = [
        input("6"),
        card("RESHAPE", "1", "OUTPUT_SHAPE = 3 2 1"),
        card("PAD2D", "2", "PADDING = 1 0; METHOD = circular"),
        card("FLATTEN", "3", "INPUT_RANK = 3"),
    ];
    let y = predict(&cards, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &[6]);
    assert_eq!(y.shape(), [1, 10]);
    assert_close(&y, &[3.0, 1.0, 2.0, 3.0, 1.0, 6.0, 4.0, 5.0, 6.0, 4.0]);
}

pub fn batch_norm(source: &str) -> String {
    let body = format!(
        "MOMENTUM = .75; EPSILON = 3.; NUM_CHANNELS = 2; MOVING_MEAN_INITIALISER = ones; \
         MOVING_VARIANCE_INITIALISER = ones; {}; {}",
        block("GAMMA", &[2.0, 4.0]),
        block("BETA", &[0.5, -1.0])
    );
    card("BATCHNORM1D", source, &body)
}

#[test]
fn batch_norm_predicts_with_its_first_statistics() {
    for (written, shape) in [("2 2", &[2, 2][..]), ("4", &[4])] {
        let y = predict(&[input(written), batch_norm("1")], &[1.0, 2.0, 3.0, 4.0], shape);
        assert_eq!(y.shape()[1..], *shape);
        assert_close(&y, &[0.5, 1.5, 3.0, 5.0]);
    }
}

#[test]
fn drop_cards_scale_the_prediction() {
    for (kind, body) in [("DROPOUT", "RATE = .25"), ("DROPBLOCK2D", "RATE = .25; BLOCK_SIZE = 3")] {
        let y = predict(&[input("2 1 1"), card(kind, "1", body)], &[4.0, -8.0], &[1, 1, 2]);
        assert_close(&y, &[3.0, -6.0]);
    }
}

#[test]
fn concatenation_follows_the_layer_ids_and_the_last_card_is_the_output() {
    let cards = [
        input("1"),
        dense("1", 1, &[10.0]),
        dense("1", 1, &[7.0, 8.0]),
        card("ADD", "1 2", "INPUT_LAYER_IDS = 9 1").replace("||", "+"),
        card("CONCATENATE", "1 2 4", "INPUT_LAYER_IDS = 9 1 3"),
    ];
    assert_close(&predict(&cards, &[2.0], &[1]), &[20.0, 22.0, 2.0]);
}

fn times(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// Two functions on a grid, which project a vector and expand two coefficients.
struct Basis([Vec<f64>; 2]);

impl Basis {
    fn decays(rates: &[f64], points: usize) -> Self {
        let value = |mode: usize, j| (-rates[mode] * j as f64 / (points - 1) as f64).exp();
        Self([0, 1].map(|mode| (0..points).map(|j| value(mode, j)).collect()))
    }

    fn cosines(points: usize) -> Self {
        let value = |mode: f64, j| (PI * mode * (j as f64 + 0.5) / points as f64).cos();
        Self([0.0, 1.0].map(|mode| (0..points).map(|j| value(mode, j)).collect()))
    }

    fn orthonormal(columns: &[f64]) -> Self {
        let unit = |v: &[f64]| map(v, |x| x / dot(v, v).sqrt());
        let (first, second) = columns.split_at(columns.len() / 2);
        let first = unit(first);
        let second = unit(&sum(&[second, &map(&first, |x| -x * dot(&first, second))]));
        Self([first, second])
    }

    fn project(&self, x: &[f64]) -> Vec<f64> {
        self.0.iter().map(|function| dot(function, x)).collect()
    }

    fn expand(&self, coefficients: &[f64]) -> Vec<f64> {
        product(&self.0.concat(), coefficients)
    }
}

#[test]
fn operator_cards_follow_their_formulas() {
    let [x, w, bias, column, r, poles, gains, b, query, key, value] =
        draws([4, 12, 3, 3, 4, 2, 2, 8, 8, 8, 12]);
    let check = |kind, parts: &[&[f64]], term: Vec<f64>| {
        let body = format!(
            "NUM_INPUTS = 4; NUM_OUTPUTS = 3; NUM_MODES = 2; NUM_BASIS = 2; KEY_DIM = 2; \
             USE_BIAS = T; {}; {}",
            activation("tanh"),
            weights(&[&parts.concat(), &bias])
        );
        let y = predict(&[input("4"), card(kind, "1", &body)], &x, &[4]);
        assert_close(&y, &map(&sum(&[&product(&w, &x), &term, &bias]), f64::tanh));
    };
    check("NEURAL_OPERATOR", &[&w, &column], product(&column, &[dot(&x, &[0.25; 4])]));
    let mixed = product(&r, &Basis::decays(&[PI, TAU], 4).project(&x));
    check("FIXED_LNO", &[&r, &w], Basis::decays(&[PI, TAU], 3).expand(&mixed));
    let scaled = times(&gains, &Basis::decays(&poles, 4).project(&x));
    check("DYNAMIC_LNO", &[&poles, &gains, &w], Basis::decays(&poles, 3).expand(&scaled));
    let scaled = times(&gains, &Basis::cosines(4).project(&x));
    check("SPECTRAL_FILTER", &[&gains, &w], Basis::cosines(3).expand(&scaled));
    let q = Basis::orthonormal(&b);
    check("ORTHOGONAL_NOP", &[&r, &b, &w], product(&w, &q.expand(&product(&r, &q.project(&x)))));
    let scores = times(&product(&query, &x), &product(&key, &x));
    let gated = times(&softmax(&map(&scores, |s| (s / 2f64.sqrt()).tanh())), &q.project(&x));
    check(
        "ORTHOGONAL_ATTENTION",
        &[&query, &key, &value, &b, &w],
        product(&value, &q.expand(&gated)),
    );
}
