//! Training by `predict`, `vjp` and `apply_gradient`, of models with batch norm and dropout.

use tritonia::Rng;
use tritonia_ffi::*;

use crate::support::{Network, Values, succeeds};

const NORMS: &str = "'batch_norm', { kind = 'linear', outputs = 12, bias = false }, 'batch_norm', \
                     'tanh', { kind = 'linear', outputs = 2 }";
const DROPOUT: &str = "{ kind = 'linear', outputs = 12, activation = 'tanh' }, \
                       { kind = 'dropout', rate = 0.3 }, { kind = 'linear', outputs = 2 }";

/// Pressures of about 1000, and targets of about 1.
fn samples() -> (Values, Values) {
    let mut x = Values::random(&[48, 3], &mut Rng::new(4));
    let targets = x.elements.chunks(3).flat_map(|x| [x[0] - x[2], 0.5 * x[1]]).collect();
    x.elements.iter_mut().for_each(|x| *x = 1000.0 + 20.0 * *x);
    (x, Values { elements: targets, shape: vec![48, 2] })
}

fn network(layers: &str) -> Network {
    let network = Network::new("f64", layers, &[3]);
    network.set_training(c"seed = 5\noptimiser.learning_rate = 0.02");
    network
}

fn mean_square_error(a: &Values, b: &Values) -> f64 {
    let squares = a.elements.iter().zip(&b.elements).map(|(a, b)| (a - b).powi(2));
    squares.sum::<f64>() / a.elements.len() as f64
}

/// That of the mean squared error.
fn gradient(network: &Network, x: &Values, y: &Values) -> Values {
    let (mut upstream, mut gradient) = (network.predict(x), network.parameters());
    let count = y.elements.len() as f64;
    upstream.elements.iter_mut().zip(&y.elements).for_each(|(p, y)| *p = 2.0 * (*p - y) / count);
    network.parameter_gradient_into(x, &upstream, &mut gradient);
    gradient
}

#[test]
fn the_training_mode_takes_the_steps_of_train_step() {
    let (x, y) = samples();
    let layers = format!("{NORMS}, {DROPOUT}");
    let (own, stepped) = (network(&layers), network(&layers));
    own.set_mode(TRITONIA_TRAINING);
    for first in [0, 16, 32, 8] {
        let (x, y) = (x.rows(first, 16), y.rows(first, 16));
        succeeds(own.try_to_apply(&gradient(&own, &x, &y)));
        stepped.train_step(&x, &y);
    }
    assert!(mean_square_error(&own.predict(&x), &stepped.predict(&x)) > 1e-3);
    own.set_mode(TRITONIA_INFERENCE);
    assert!(mean_square_error(&own.predict(&x), &stepped.predict(&x)) < 1e-18);
}

#[test]
fn batch_norm_learns_with_no_mode_stated() {
    let (x, y) = samples();
    // Without a bounded activation, a first gradient by unset statistics would stall Adam.
    let layers = NORMS.replace("tanh", "softplus");
    let (own, frozen) = (network(&layers), network(&layers));
    frozen.set_mode(TRITONIA_INFERENCE);
    for network in [&own, &frozen] {
        (0..250).for_each(|_| succeeds(network.try_to_apply(&gradient(network, &x, &y))));
    }
    let errors = [own, frozen].map(|network| mean_square_error(&network.predict(&x), &y));
    assert!(errors[0] < 0.01 && errors[1] > 0.5, "{errors:?}");
}

#[test]
fn a_gradient_is_that_of_the_prediction_and_changes_nothing() {
    let (x, y) = samples();
    let network = network(&format!("{NORMS}, {DROPOUT}"));
    (0..40).for_each(|_| network.train_step(&x, &y));
    for is_training in [false, true] {
        if is_training {
            network.set_mode(TRITONIA_TRAINING);
        }
        let (start, before) = (network.parameters(), network.predict(&x));
        let slope = gradient(&network, &x, &y).elements[9];
        assert!(network.predict(&x) == before);
        let [above, below] = [1e-6, -1e-6].map(|shift| {
            let mut moved = start.clone();
            moved.elements[9] += shift;
            network.set_parameters(&moved);
            mean_square_error(&network.predict(&x), &y)
        });
        assert!(slope.abs() > 1e-5 && ((above - below) / 2e-6 - slope).abs() < 1e-8, "{slope}");
    }
}

#[test]
fn statistics_move_once_towards_all_the_batches_of_a_step() {
    let column = |values: &[f64]| Values { elements: values.into(), shape: vec![values.len(), 1] };
    let batches = [&[1.0, 3.0][..], &[f64::NAN, 0.0], &[5.0, 5.0, 9.0, 9.0]].map(column);
    for has_own_optimiser in [false, true] {
        let network = Network::new("f64", "{ kind = 'batch_norm', epsilon = 0 }", &[1]);
        if has_own_optimiser {
            network.set_mode(TRITONIA_TRAINING);
        }
        for x in &batches {
            network.parameter_gradient_into(x, x, &mut Values::zeros(&[2]));
        }
        assert_eq!(network.try_to_apply(&column(&[f64::NAN; 2])), TRITONIA_FAILED);
        for _ in 0..2 {
            match has_own_optimiser {
                true => network.set_parameters(&network.parameters()),
                false => succeeds(network.try_to_apply(&Values::zeros(&[2]))),
            }
        }
        network.set_mode(TRITONIA_INFERENCE);
        // With no mode stated, the first batches set the statistics outright.
        let share: f64 = if has_own_optimiser { 0.1 } else { 1.0 };
        let mean = share * (2.0 * 2.0 + 4.0 * 7.0) / 6.0;
        let variance = 1.0 - share + share * (2.0 * 2.0 + 4.0 * 16.0 / 3.0) / 6.0;
        let found = network.predict(&column(&[0.0])).elements[0];
        assert!((found + mean / variance.sqrt()).abs() < 1e-13, "{found}");
    }
}

#[test]
fn dropout_is_left_out_of_training_only_on_request() {
    let (x, y) = samples();
    let attention = "{ kind = 'reshape', shape = [1, 3] }, \
                     { kind = 'attention', heads = 1, dropout = 0.1 }, 'flatten', \
                     { kind = 'linear', outputs = 2 }";
    for layers in [DROPOUT, attention] {
        let network = network(layers);
        let gradient = gradient(&network, &x, &y);
        assert_eq!(network.try_to_apply(&gradient), TRITONIA_BAD_ARGUMENT);
        network.set_mode(TRITONIA_INFERENCE);
        succeeds(network.try_to_apply(&gradient));
    }
    let recurrent = "{ kind = 'reshape', shape = [3, 1] }, { kind = 'gru', outputs = 2 }, 'flatten', \
                     { kind = 'dropout', rate = 0 }, { kind = 'linear', outputs = 2 }";
    let network = network(recurrent);
    succeeds(network.try_to_apply(&gradient(&network, &x, &y)));
}
