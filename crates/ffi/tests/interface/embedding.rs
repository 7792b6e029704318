//! Warm calls allocate nothing, and threads can share a model.

use tritonia::Rng;

use crate::allocations::ALLOCATIONS;
use crate::support::{Network, Values, cases, dense};

#[test]
fn warm_calls_allocate_nothing_as_the_batch_size_changes() {
    let rng = &mut Rng::new(5);
    for (layers, sample) in cases().into_iter().chain([dense(&[20; 40])]) {
        // The f32 model converts each array, and the f64 one works in place.
        for dtype in ["f32", "f64"] {
            let network = Network::new(dtype, &layers, &sample);
            let mut batches = [1, 40, 3].map(|rows| {
                let x = Values::random(&[&[rows], &sample[..]].concat(), rng);
                (network.room_for_output(&x), x.clone(), x)
            });
            let mut by_parameters = network.parameters();
            let [cold, warm] = [(); 2].map(|()| {
                let before = ALLOCATIONS.get();
                for (y, gradient, x) in &mut batches {
                    network.predict_into(x, y);
                    network.pull_back_into(x, y, gradient);
                    if layers.contains("batch_norm") {
                        network.parameter_gradient_into(x, y, &mut by_parameters);
                    }
                }
                ALLOCATIONS.get() - before
            });
            assert!(cold > 0 && warm == 0, "{warm} allocations: {dtype} {sample:?} {layers}");
        }
    }
}

#[test]
fn a_warm_training_step_allocates_nothing_and_reads_its_own_samples() {
    let rng = &mut Rng::new(7);
    for (layers, sample) in cases() {
        let [warm, restarted] = [(); 2].map(|()| Network::new("f32", &layers, &sample));
        for (step, rows) in [2, 2, 2, 2, 5, 2, 2].into_iter().enumerate() {
            let x = Values::random(&[&[rows], &sample[..]].concat(), rng);
            let y = Values::random(&restarted.room_for_output(&x).shape, rng);
            let before = ALLOCATIONS.get();
            warm.train_step(&x, &y);
            let count = ALLOCATIONS.get() - before;
            assert!(![2, 3, 6].contains(&step) || count == 0, "{count} allocations: {layers}");
            // New weights, even the same ones, are recorded for anew.
            restarted.set_parameters(&restarted.parameters());
            restarted.train_step(&x, &y);
        }
        assert!(warm.parameters() == restarted.parameters(), "{layers}");
    }
}

#[test]
fn more_batch_sizes_than_stay_warm_are_still_right() {
    let (layers, sample) = dense(&[3, 5, 2]);
    let network = Network::new("f64", &layers, &sample);
    let x = Values::random(&[300, 3], &mut Rng::new(6));
    let y = network.predict(&x);
    for rows in (1..300).chain(1..300) {
        assert!(network.predict(&x.rows(0, rows)) == y.rows(0, rows));
    }
}

#[test]
fn a_prediction_during_training_sees_the_weights_of_one_whole_step() {
    const STEPS: usize = 40;
    let (layers, sample) = dense(&[4, 8, 2]);
    let [network, twin] = [(); 2].map(|()| Network::new("f64", &layers, &sample));
    let rng = &mut Rng::new(7);
    let (x, target) = (Values::random(&[6, 4], rng), Values::random(&[6, 2], rng));
    let mut history = vec![twin.predict(&x)];
    for _ in 0..STEPS {
        twin.train_step(&x, &target);
        history.push(twin.predict(&x));
    }
    let step_now = || {
        let y = network.predict(&x);
        history.iter().position(|known| *known == y).expect("the weights of some step")
    };
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| assert!((0..200).map(|_| step_now()).is_sorted()));
        }
        for step in 1..=STEPS {
            network.train_step(&x, &target);
            assert_eq!(step_now(), step);
        }
    });
}
