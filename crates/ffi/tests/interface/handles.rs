//! A handle that has been freed is an error, on any thread and at any moment.

use std::sync::Barrier;

use tritonia::Rng;
use tritonia_ffi::*;

use crate::support::{Network, Values, dense};

#[test]
fn a_freed_handle_never_leads_to_a_later_model() {
    let (layers, sample) = dense(&[3, 2]);
    let x = Values::random(&[4, 3], &mut Rng::new(1));
    let freed = Network::new("f64", &layers, &sample);
    let mut y = freed.predict(&x);
    freed.free();
    let later = [(); 8].map(|()| Network::new("f64", &layers, &sample));
    assert_eq!(freed.try_to_predict(&x, &mut y), TRITONIA_BAD_ARGUMENT);
    assert_eq!(freed.try_to_apply(&later[0].parameters()), TRITONIA_BAD_ARGUMENT);
    freed.free();
    assert!(later.iter().all(|network| network.predict(&x) == y));
}

#[test]
fn a_model_may_be_freed_while_threads_call_it() {
    let (layers, sample) = dense(&[16, 64, 4]);
    let x = Values::random(&[50, 16], &mut Rng::new(2));
    for _ in 0..10 {
        let (network, all_are_calling) = (Network::new("f64", &layers, &sample), Barrier::new(4));
        let expected = network.predict(&x);
        let call_until_refused = || {
            let mut y = network.predict(&x);
            all_are_calling.wait();
            while network.try_to_predict(&x, &mut y) == TRITONIA_OK {
                assert!(y == expected);
            }
            assert_eq!(network.try_to_predict(&x, &mut y), TRITONIA_BAD_ARGUMENT);
        };
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(call_until_refused);
            }
            all_are_calling.wait();
            network.free();
        });
    }
}
