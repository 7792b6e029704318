//! Safe wrappers, and models of many kinds.

use std::ffi::{CStr, CString};
use std::ptr;

use tritonia::{DType, Rng};
use tritonia_ffi::*;

/// An f64 array that owns its elements.
#[derive(Clone, PartialEq)]
pub struct Values {
    pub elements: Vec<f64>,
    pub shape: Vec<usize>,
}

impl Values {
    pub fn zeros(shape: &[usize]) -> Self {
        Self { elements: vec![0.0; shape.iter().product()], shape: shape.to_vec() }
    }

    pub fn random(shape: &[usize], rng: &mut Rng) -> Self {
        Self { elements: rng.normal(shape, DType::F64).to_vec().unwrap(), shape: shape.to_vec() }
    }

    pub fn rows(&self, first: usize, count: usize) -> Self {
        let mut part = Self::zeros(&[&[count], &self.shape[1..]].concat());
        let (start, length) = (first * self.elements.len() / self.shape[0], part.elements.len());
        part.elements.copy_from_slice(&self.elements[start..][..length]);
        part
    }

    fn array(&self, data: *mut f64) -> Array {
        let (mut shape, strides) = ([0; TRITONIA_MAX_RANK], [0; TRITONIA_MAX_RANK]);
        shape.iter_mut().zip(&self.shape).for_each(|(axis, &length)| *axis = length as i64);
        let rank = self.shape.len() as i32;
        Array { data: data.cast(), dtype: TRITONIA_F64, rank, shape, strides }
    }

    pub fn readable(&self) -> Array {
        self.array(self.elements.as_ptr().cast_mut())
    }

    pub fn writable(&mut self) -> Array {
        let data = self.elements.as_mut_ptr();
        self.array(data)
    }
}

#[track_caller]
pub fn succeeds(status: Status) {
    // SAFETY: the message is valid until this thread fails again.
    assert_eq!(status, TRITONIA_OK, "{:?}", unsafe { CStr::from_ptr(tritonia_last_error()) });
}

/// A model of one input and one output.
pub struct Network(*mut Model);

// SAFETY: any thread may use a handle.
unsafe impl Sync for Network {}

impl Network {
    pub fn new(dtype: &str, layers: &str, sample: &[usize]) -> Self {
        let job = CString::new(format!("dtype = '{dtype}'\nmodel.layers = [{layers}]")).unwrap();
        let (input, mut model) = (Values::zeros(&[&[0], sample].concat()), ptr::null_mut());
        // SAFETY: the arguments are valid.
        succeeds(unsafe {
            tritonia_model_build(job.as_ptr(), &input.readable(), 1, Some(&mut model))
        });
        Self(model)
    }

    pub fn set_threads(&self, count: usize) {
        succeeds(tritonia_model_set_threads(self.0, count as i32));
    }

    pub fn set_mode(&self, mode: i32) {
        succeeds(tritonia_model_set_mode(self.0, mode));
    }

    pub fn set_training(&self, job: &CStr) {
        // SAFETY: the text is valid.
        succeeds(unsafe { tritonia_set_training(self.0, job.as_ptr()) });
    }

    pub fn parameters(&self) -> Values {
        let mut count = 0;
        succeeds(tritonia_model_counts(self.0, None, None, Some(&mut count)));
        let mut parameters = Values::zeros(&[count]);
        // SAFETY: the array is valid.
        succeeds(unsafe { tritonia_get_parameters(self.0, &parameters.writable()) });
        parameters
    }

    pub fn set_parameters(&self, parameters: &Values) {
        // SAFETY: the array is valid.
        succeeds(unsafe { tritonia_set_parameters(self.0, &parameters.readable()) });
    }

    pub fn room_for_output(&self, x: &Values) -> Values {
        let mut form = x.readable();
        // SAFETY: the array is valid.
        succeeds(unsafe {
            tritonia_model_output(self.0, 0, &x.readable(), 1, None, Some(&mut form))
        });
        let shape = form.shape[..form.rank as usize].iter().map(|&length| length as usize);
        Values::zeros(&shape.collect::<Vec<_>>())
    }

    pub fn try_to_predict(&self, x: &Values, y: &mut Values) -> Status {
        // SAFETY: the arrays are valid.
        unsafe { tritonia_predict(self.0, &x.readable(), 1, &y.writable(), 1) }
    }

    pub fn predict_into(&self, x: &Values, y: &mut Values) {
        succeeds(self.try_to_predict(x, y));
    }

    pub fn predict(&self, x: &Values) -> Values {
        let mut y = self.room_for_output(x);
        self.predict_into(x, &mut y);
        y
    }

    pub fn pull_back_into(&self, x: &Values, upstream: &Values, gradient: &mut Values) {
        let (x, upstream, gradient) = (x.readable(), upstream.readable(), gradient.writable());
        // SAFETY: the arrays are valid.
        succeeds(unsafe { tritonia_vjp(self.0, &x, 1, &upstream, 1, &gradient, ptr::null()) });
    }

    pub fn parameter_gradient_into(&self, x: &Values, upstream: &Values, gradient: &mut Values) {
        let (x, upstream, gradient) = (x.readable(), upstream.readable(), gradient.writable());
        // SAFETY: the arrays are valid.
        succeeds(unsafe { tritonia_vjp(self.0, &x, 1, &upstream, 1, ptr::null(), &gradient) });
    }

    pub fn try_to_apply(&self, gradient: &Values) -> Status {
        // SAFETY: the array is valid.
        unsafe { tritonia_apply_gradient(self.0, &gradient.readable()) }
    }

    pub fn free(&self) {
        tritonia_model_free(self.0);
    }

    pub fn train_step(&self, x: &Values, y: &Values) {
        // SAFETY: the arrays are valid.
        succeeds(unsafe { tritonia_train_step(self.0, &x.readable(), 1, &y.readable(), 1, None) });
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.free();
    }
}

/// Layers, with the shape of a sample.
pub type Case = (String, Vec<usize>);

pub fn dense(widths: &[usize]) -> Case {
    let layer = |width| format!("{{ kind = 'linear', outputs = {width}, activation = 'tanh' }},");
    (widths[1..].iter().map(layer).collect(), widths[..1].to_vec())
}

pub fn cases() -> Vec<Case> {
    let widths: [&[usize]; 7] = [
        &[1, 1],
        &[16, 64, 64, 4],
        &[3, 50, 1, 17, 33],
        &[300, 130, 7, 2],
        &[40, 600, 270, 1],
        &[2500, 3],
        &[17_000, 5],
    ];
    let conv = |keys: &str| format!("{{ kind = 'conv', activation = 'gelu', {keys} }},");
    let head = "'flatten', { kind = 'linear', outputs = 10 }, 'softmax'";
    let others: [(String, &[usize]); 11] = [
        (conv("outputs = 5, size = 3") + &conv("outputs = 1, size = 2, stride = 2"), &[3, 37]),
        (conv("outputs = 16, size = 3") + "{ kind = 'max_pool', size = 2 }," + head, &[1, 12, 14]),
        (conv("outputs = 40, size = 3") + &conv("outputs = 33, size = 1"), &[35, 3, 3]),
        (conv("outputs = 6, size = 3, groups = 3") + "'global_avg_pool'," + head, &[3, 20, 19]),
        (
            conv("outputs = 4, size = 3, padding = 'same', padding_mode = 'circular'")
                + "'batch_norm', { kind = 'avg_pool', size = 2 }",
            &[2, 4, 6, 5],
        ),
        ("{ kind = 'conv_transpose', outputs = 3, size = 3, stride = 2 }".into(), &[18, 4, 5]),
        ("{ kind = 'linear', outputs = 70 }, 'layer_norm', 'log_softmax'".into(), &[9]),
        ("{ kind = 'group_norm', groups = 2 }, 'softmax'".into(), &[4, 900]),
        ("{ kind = 'attention', heads = 2 }, { kind = 'linear', outputs = 1 }".into(), &[3, 32]),
        ("{ kind = 'gru', outputs = 20 }".into(), &[4, 18]),
        (
            "{ kind = 'kan', outputs = 3 }, { kind = 'cosine_filter', outputs = 9, modes = 2 }"
                .into(),
            &[20],
        ),
    ];
    let others = others.into_iter().map(|(layers, sample)| (layers, sample.to_vec()));
    widths.into_iter().map(dense).chain(others).collect()
}
