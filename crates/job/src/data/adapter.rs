//! What lies between a job's scaled data and its layers: missing values, time steps and increments.

use tritonia_core::internal::{elements, with_fixed_shape};
use tritonia_core::{DType, Result, Tensor, compile, ensure};
use tritonia_learn::data::Dataset;
use tritonia_learn::train::Preprocessing;

use crate::sources::{Missing, Reading, Stepping};

/// So many windows tell the size of a step's change well enough.
const WINDOWS_MEASURED: usize = 256;

#[derive(Clone, Default)]
pub struct Adapter {
    /// For each input: what becomes of its NaN, and whether it has an axis of time steps.
    inputs: Vec<(Option<Missing>, bool)>,
    /// If the model gives the next step of its first input.
    state: Option<Stepping>,
    /// The usual change of each channel in a step, if the layers give changes in those units.
    increments: Option<Tensor>,
    /// The rank of each target.
    ranks: Vec<usize>,
}

impl Adapter {
    pub fn new(readings: &[Reading], stepping: Option<Stepping>, targets: &[Tensor]) -> Self {
        let has_history = stepping.is_some_and(|own| own.history > 1);
        Self {
            inputs: readings
                .iter()
                .map(|own| (own.missing, has_history && !own.is_shared))
                .collect(),
            state: stepping.filter(|own| own.feeds_back),
            increments: None,
            ranks: targets.iter().map(Tensor::rank).collect(),
        }
    }

    /// From now on the layers give the change of the state, in units of its size in `data`.
    pub fn measure_increments(
        &mut self,
        data: &dyn Dataset,
        scalings: &Preprocessing,
    ) -> Result<()> {
        let Some(stepping) = self.state else { return Ok(()) };
        let mut sums = Vec::<(f64, f64)>::new();
        for sample in (0..data.len()).step_by(data.len().div_ceil(WINDOWS_MEASURED)) {
            let batch = data.batch(&[sample])?;
            let change = compile(|| {
                let before = stepping.latest(&scalings.scale_inputs(&batch.inputs)?[0]);
                let after = scalings.scale_targets(&batch.targets)?.swap_remove(0);
                let after = if after.rank() > before.rank() { after.at(2, 0) } else { after };
                Ok(after.cast(DType::F64) - before.cast(DType::F64))
            })?;
            let values = elements::<f64>(&change)?;
            sums.resize(change.shape()[1], (0.0, 0.0));
            for (own, (squares, count)) in
                values.chunks((values.len() / sums.len()).max(1)).zip(&mut sums)
            {
                for value in own.iter().filter(|value| value.is_finite()) {
                    (*squares, *count) = (*squares + value * value, *count + 1.0);
                }
            }
        }
        let sizes = sums.iter().map(|(squares, count)| (squares / count.max(1.0)).sqrt());
        self.increments = Some(with_fixed_shape(Tensor::vector(&Vec::from_iter(sizes))));
        Ok(())
    }

    /// The inputs as the layers take them.
    pub fn before(&self, inputs: &[Tensor]) -> Vec<Tensor> {
        let adapt = |(position, x): (usize, &Tensor)| {
            let (missing, has_steps) = self.inputs.get(position).copied().unwrap_or_default();
            let mut x = x.clone();
            if has_steps {
                let dims = x.dims();
                x = x.reshape([&[dims[0].clone(), &dims[1] * &dims[2]], &dims[3..]].concat());
            }
            let Some(missing) = missing.filter(|_| x.dtype().is_float()) else { return x };
            let x = if x.rank() == 1 { x.unsqueeze(1) } else { x };
            let is_known = x.equal(&x);
            let filled = is_known.select(&x, 0);
            match missing {
                Missing::Fill => filled,
                Missing::Flag => Tensor::concat([&filled, &is_known.cast(x.dtype())], 1),
            }
        };
        inputs.iter().enumerate().map(adapt).collect()
    }

    /// What the layers give for `inputs`, as the model gives it.
    pub fn after(&self, inputs: &[Tensor], mut outputs: Vec<Tensor>) -> Result<Vec<Tensor>> {
        let Some(stepping) = self.state else {
            for (y, &rank) in outputs.iter_mut().zip(&self.ranks) {
                // Values at points, `[samples, points]`, come with a last axis of outputs.
                if rank >= 2
                    && y.rank() == rank + 1
                    && y.dim(-1) == 1.into()
                    && y.dim(1) != 1.into()
                {
                    *y = y.squeeze(-1);
                }
            }
            return Ok(outputs);
        };
        let (state, next) = (stepping.latest(&inputs[0]), &outputs[0]);
        let (wanted, given) = (state.dims(), next.dims());
        let fits =
            wanted.len() == given.len() && wanted.iter().zip(&given).all(|(a, b)| a.matches(b));
        ensure!(fits, Shape: "the layers give {given:?}, but a step of the first input is {wanted:?}");
        let mut next = next.clone();
        if let Some(sizes) = &self.increments {
            let along_channels = sizes.dims().into_iter().chain((2..next.rank()).map(|_| 1.into()));
            next =
                state.cast(next.dtype()) + &next * sizes.cast(next.dtype()).reshape(along_channels);
        }
        // A sum with NaN would mark those cells too, but would let NaN into the gradient.
        let has_gaps = self.inputs[0].0.is_some();
        outputs[0] = if has_gaps { state.equal(&state).select(next, f64::NAN) } else { next };
        Ok(outputs)
    }
}
