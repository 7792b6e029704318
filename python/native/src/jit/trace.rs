//! One trace of a function, and the quick way to run it while its weights stay the same.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tritonia::nn::Context;
use tritonia::{DType, Result, Tensor, Traced};
use tritonia_core::internal::{Replay, lengths, with_fixed_shape};

use crate::array::{Array, call_back, tensors_of};
use crate::error::detached;
use crate::{random, scope};

/// After this many calls with the same followed arrays, those are built into a plan.
const CALLS_UNTIL_WARM: u32 = 16;
/// Beyond this many elements of data, that would save nothing that counts.
const MOST_WARM_ELEMENTS: usize = 1 << 14;

/// A function of arguments, of the arrays that it follows, and of the key of its random draws.
#[pyclass(frozen, module = "tritonia._native")]
pub struct Trace {
    traced: Traced,
    draws: bool,
    /// The elements of the followed arrays that are not weights.
    data_elements: usize,
    /// The positions of the followed arrays that it has used, and of those whose values it has read.
    #[pyo3(get)]
    used: Vec<usize>,
    #[pyo3(get)]
    read: Vec<usize>,
    /// Whether it has used an older array that it does not follow.
    #[pyo3(get)]
    has_strangers: bool,
    /// Only ever tried, so that neither a thread nor a fork can make a call wait.
    latest: Mutex<Latest>,
}

/// What the latest calls had in common.
#[derive(Default)]
struct Latest {
    serials: SmallVec<[u64; 16]>,
    calls: u32,
    replay: Option<Arc<Replay>>,
}

fn elements(tensor: &Tensor) -> usize {
    lengths(tensor).product()
}

#[pymethods]
impl Trace {
    /// Records `f(arguments)`. Each of `followed` is an array, and whether it is a module's weight.
    #[new]
    fn new(
        f: Py<PyAny>,
        arguments: &Bound<'_, PyAny>,
        followed: Vec<(Bound<'_, Array>, bool)>,
    ) -> PyResult<Self> {
        let (py, mut examples) = (arguments.py(), tensors_of(arguments)?);
        let serials: Vec<_> = followed.iter().map(|(array, _)| array.get().serial).collect();
        let (count, mut data_elements) = (examples.len(), 0);
        for (array, is_weight) in &followed {
            let own = array.get().own.clone();
            data_elements += if *is_weight { 0 } else { elements(&own) };
            examples.push(if *is_weight { with_fixed_shape(own) } else { own });
        }
        examples.push(Tensor::scalar(0.0, DType::I64));
        let mut outside = None;
        let record = |inputs: &[Tensor]| {
            let stand_ins = serials.iter().copied().zip(inputs[count..].iter().cloned());
            let context = Context::of_step(inputs[inputs.len() - 1].clone());
            let run = || scope::within(context, || call_back(&f, &[&inputs[..count]]));
            let (outputs, used) = scope::following(stand_ins, run);
            outside = Some(used);
            outputs
        };
        let traced = detached(py, || Traced::as_compiled(&examples, record))?;
        let outside = outside.expect("the function has run");
        let among = |some: &FxHashSet<u64>| {
            (0..serials.len()).filter(|&n| some.contains(&serials[n])).collect()
        };
        Ok(Self {
            draws: traced.reads(examples.len() - 1),
            traced,
            data_elements,
            used: among(&outside.used),
            read: among(&outside.read),
            has_strangers: outside.has_strangers,
            latest: Mutex::default(),
        })
    }
}

impl Trace {
    /// The results, or `None` if the trace does not hold for arguments of these types and shapes.
    pub fn run(
        &self,
        py: Python<'_>,
        arguments: &[Tensor],
        followed: &[(usize, Bound<'_, Array>)],
    ) -> PyResult<Option<Vec<Tensor>>> {
        let (replay, has_warmed) = self.note_call(arguments, followed);
        if let Some(replay) = replay {
            let mut results = Vec::new();
            return detached(py, || replay.run(arguments, &mut results)).map(|()| Some(results));
        }
        let mut inputs = arguments.to_vec();
        inputs.resize(arguments.len() + followed.len() + 1, Tensor::scalar(0.0, DType::I64));
        for (position, array) in followed {
            inputs[arguments.len() + position] = array.get().own.clone();
        }
        if !self.traced.accepts(&inputs) {
            return Ok(None);
        }
        let (results, replay) = detached(py, || -> Result<_> {
            if self.draws {
                inputs.pop();
                inputs.push(random::step_key()?);
            }
            let rest = &inputs[arguments.len()..];
            let replay = has_warmed.then(|| self.traced.replay(arguments, rest)).transpose()?;
            Ok((self.traced.call(&inputs)?, replay))
        })?;
        if let (Some(replay), Ok(mut latest)) = (replay, self.latest.try_lock())
            && latest.has(followed)
        {
            latest.replay = Some(replay.into());
        }
        Ok(Some(results))
    }

    /// The plan for this call if there is one, and otherwise whether to make it.
    fn note_call(
        &self,
        arguments: &[Tensor],
        followed: &[(usize, Bound<'_, Array>)],
    ) -> (Option<Arc<Replay>>, bool) {
        let Ok(mut latest) = self.latest.try_lock() else { return (None, false) };
        if !latest.has(followed) {
            *latest = Latest { serials: serials(followed).collect(), ..Latest::default() };
        }
        if let Some(replay) = latest.replay.clone().filter(|replay| replay.accepts(arguments)) {
            latest.calls = 0;
            return (Some(replay), false);
        }
        latest.calls += 1;
        if latest.calls < CALLS_UNTIL_WARM {
            return (None, false);
        }
        latest.calls = 0;
        let sizes = arguments.iter().map(elements);
        let is_small = sizes.clone().sum::<usize>() + self.data_elements <= MOST_WARM_ELEMENTS;
        (None, is_small && sizes.min() > Some(0) && !self.draws && Replay::is_available())
    }
}

fn serials(followed: &[(usize, Bound<'_, Array>)]) -> impl Iterator<Item = u64> {
    followed.iter().map(|(_, array)| array.get().serial)
}

impl Latest {
    fn has(&self, followed: &[(usize, Bound<'_, Array>)]) -> bool {
        self.serials.iter().copied().eq(serials(followed))
    }
}
