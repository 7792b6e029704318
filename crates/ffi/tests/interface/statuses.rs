//! Each kind of failure has the status that the manual gives it.

use std::ptr;

use tritonia_ffi::*;

use crate::support::{Values, succeeds};

#[test]
fn only_the_caller_s_arrays_are_blamed_for_a_shape() {
    let (x, wide, mut model) = (Values::zeros(&[4, 3]), Values::zeros(&[4, 5]), ptr::null_mut());
    let (x, wide, mut y) = (x.readable(), wide.readable(), Values::zeros(&[4, 2]));
    let (y, dense) = (y.writable(), c"model.layers = [{ kind = 'linear', outputs = 2 }]");
    let conv = c"model.layers = [{ kind = 'conv', outputs = 2, size = 3 }]";
    // SAFETY: the texts and the arrays are valid.
    unsafe {
        assert_eq!(tritonia_model_load(c"absent".as_ptr(), Some(&mut model)), TRITONIA_FAILED);
        assert_eq!(tritonia_model_build(conv.as_ptr(), &x, 1, Some(&mut model)), TRITONIA_FAILED);
        let message = std::ffi::CStr::from_ptr(tritonia_last_error()).to_string_lossy();
        assert!(message.contains("[batch, channels, lengths..]"), "{message}");
        succeeds(tritonia_model_build(dense.as_ptr(), &x, 1, Some(&mut model)));
        assert_eq!(tritonia_predict(model, &x, 1, &y, 0), TRITONIA_BAD_ARGUMENT);
        assert_eq!(tritonia_predict(model, &wide, 1, &y, 1), TRITONIA_BAD_SHAPE);
        assert_eq!(tritonia_train_step(model, &wide, 1, &y, 1, None), TRITONIA_BAD_SHAPE);
        assert_eq!(tritonia_train_step(model, &x, 1, &wide, 1, None), TRITONIA_FAILED);
        succeeds(tritonia_train_step(model, &x, 1, &y, 1, None));
    }
    tritonia_model_free(model);
}
