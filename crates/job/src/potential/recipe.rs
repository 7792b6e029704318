//! How a potential is trained where the job names no optimiser.

use tritonia_core::{DType, Result};
use tritonia_learn::loss::{Huber, Loss};
use tritonia_learn::nn::{Module, trainable_values};
use tritonia_learn::optim::{Cosine, Optimiser, Settling, Soap, WarmUp};
use tritonia_physics::atoms::{Potential, Scales, Structure};

use crate::settings::{Stage, TrainingSettings};

const ATOMS_IN_BATCH: usize = 128;
/// Few frames still make this many steps of an epoch.
const FEWEST_BATCHES: usize = 8;
const MOST_STEPS: usize = 30_000;
/// Whatever the steps, large data may be seen this often, and small data no more often than this.
const EPOCHS: [usize; 2] = [40, 1000];
/// Over fewer epochs or steps at the full rate, its noise hides the gain.
const FEWEST_HELD: [usize; 2] = [30, 1600];
const WARM_UP_STEPS: u64 = 200;
/// As a share of the weights' size: for a new potential, and for a trained one.
const RATES: [f64; 2] = [0.04, 0.004];
/// The share of the rate below which weights have settled enough to be kept.
const COLD: f64 = 0.005;
/// The share that a new potential's weights lose in a step at the full rate.
const DECAY: f64 = 1e-4;
/// How much an error of an atom's energy, and of its virial, counts against that of a force along a bond.
const ENERGY_WEIGHT: f64 = 8.0;
const VIRIAL_WEIGHT: f64 = 1.5;
/// The share of a typical label below which the loss is quadratic.
const HUBER_DELTA: f64 = 0.01;

pub struct Recipe {
    scales: Scales,
    frames: usize,
    atoms: usize,
}

impl Recipe {
    pub fn new(training: &[&Structure]) -> Result<Self> {
        let atoms = training.iter().map(|one| one.len()).sum();
        Ok(Self { scales: Scales::of(training)?, frames: training.len(), atoms })
    }

    /// The weight and the loss of the energy per atom, the forces or the stress. Each is nearly the
    /// absolute error, so that hot frames do not drown the cold ones that properties come from.
    pub fn loss(&self, place: usize) -> (f64, Box<dyn Loss>) {
        let Scales { bond, force, volume } = self.scales;
        let unit = force * [bond / ENERGY_WEIGHT, 1.0, bond / (VIRIAL_WEIGHT * volume)][place];
        let delta = HUBER_DELTA * unit;
        ((unit * delta).recip(), Box::new(Huber::new(delta)))
    }

    /// The one stage. It also sets what the job has left open in `training`.
    pub fn stage(
        &self,
        training: &mut TrainingSettings,
        potential: &Potential,
        is_trained: bool,
        seed: u64,
    ) -> Result<Stage> {
        let for_atoms = (ATOMS_IN_BATCH * self.frames + self.atoms / 2) / self.atoms;
        training.choose_batch_size(for_atoms.min(self.frames / FEWEST_BATCHES).max(1));
        let steps = self.frames.div_ceil(training.batch_size);
        let (most, is_open) =
            ((MOST_STEPS / steps).clamp(EPOCHS[0], EPOCHS[1]), training.epochs.is_none());
        let held = FEWEST_HELD[0].max(FEWEST_HELD[1] / steps);
        let rate = RATES[usize::from(is_trained)] * weight_size(potential)?;
        training.keep_best(COLD * rate);
        let decay = if is_trained { 0.0 } else { DECAY / rate };
        Ok(Stage::chosen(training.epochs.unwrap_or(most), seed, move |length| {
            let warm_up = WarmUp::new(WARM_UP_STEPS.min(length.steps.div_ceil(10)));
            let optimiser =
                Optimiser::new(Soap::new(), rate).decoupled_decay(decay).schedule(warm_up);
            match is_open {
                true => optimiser.epoch_schedule(Settling::new(held as u64, most as u64)),
                false => optimiser.schedule(Cosine::new(length.steps)),
            }
        }))
    }
}

/// The root mean square of the weights, up to 1, as a power of 2. ACE and MACE scale theirs where
/// they are used, and the others when they are drawn.
fn weight_size(model: &impl Module) -> Result<f64> {
    let (mut count, mut squares) = (0, 0.0);
    for value in trainable_values(model) {
        count += value.shape().iter().product::<usize>();
        squares += value.cast(DType::F64).square().sum().item()?;
    }
    let size = (squares / count as f64).sqrt().log2().round().exp2();
    Ok(if size.is_normal() { size.min(1.0) } else { 1.0 })
}
