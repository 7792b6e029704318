//! A sample's result has the same bits in any batch, at any place in it, on any number of threads.

use tritonia::Rng;
use tritonia_core::internal::{instruction_sets, with_instruction_set};

use crate::support::{Network, Values, cases};

const SAMPLES: usize = 110;

/// The sizes of the batches whose results differ from those in the batch of all samples.
fn unequal_batches(network: &Network, x: &Values) -> Vec<usize> {
    let y = network.predict(x);
    assert!(y.elements.iter().all(|y| y.is_finite()) && y.rows(0, 1) != y.rows(1, 1));
    let differs = |&count: &usize| {
        network.set_threads(1 + count % 2);
        let first = (count * 7) % (SAMPLES - count + 1);
        network.predict(&x.rows(first, count)) != y.rows(first, count)
    };
    [0, 1, 2, 3, 4, 5, 8, 17, 47, 48].into_iter().filter(differs).collect()
}

#[test]
fn a_sample_has_the_same_bits_in_any_batch() {
    let mut faults = Vec::new();
    for (layers, sample) in cases() {
        let x = Values::random(&[&[SAMPLES], &sample[..]].concat(), &mut Rng::new(3));
        for dtype in ["f32", "f64"] {
            for isa in instruction_sets() {
                let network = Network::new(dtype, &layers, &sample);
                let sizes = with_instruction_set(isa, || unequal_batches(&network, &x));
                if !sizes.is_empty() {
                    faults.push(format!("{sizes:?}: {dtype} {isa} {sample:?} {layers}"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
