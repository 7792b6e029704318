//! An explicit solver with a learned flux, trained through all its steps.

use tritonia::DType::F32;
use tritonia::loss::mse;
use tritonia::nn::{Activation, Forward};
use tritonia::{Result, Rng, Tensor, repeat};

use crate::networks::dense_stack;
use crate::{Step, training};

const STEPS: usize = 200;
const CELLS: usize = 64;

/// Each cell takes the value of the one `shift` places before it, on a periodic grid.
fn roll(u: &Tensor, shift: isize) -> Tensor {
    Tensor::concat([&u.slice(1, -shift..), &u.slice(1, ..-shift)], 1)
}

pub fn step(scale: usize, rng: &mut Rng) -> Result<Step> {
    let model = dense_stack(&[2, 16, 1], Activation::Tanh, F32, rng)?;
    let [start, target] = [(); 2].map(|()| rng.normal([8 * scale, CELLS], F32));
    let (first, wanted) = (start.clone(), target.clone());
    let step = training(model, move |model, cx| {
        let (last, ()) = repeat(STEPS, &first, |u| {
            let slope = roll(u, -1) - u;
            let gate = model.forward(&Tensor::stack([u, &slope], -1), cx)?.squeeze(-1).sigmoid();
            let flux = slope * gate;
            Ok((u + 0.02 * (&flux - roll(&flux, 1)), ()))
        })?;
        mse(&last, &wanted)
    });
    Ok(step?.with_inputs(&[("start", &start), ("target", &target)]))
}
