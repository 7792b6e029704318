//! How a potential is trained where the job names no optimiser.

use tritonia_core::Result;
use tritonia_learn::loss::{Huber, Loss};
use tritonia_learn::optim::{Cosine, Optimiser, Settling, Soap, WarmUp};
use tritonia_physics::atoms::{Potential, Scales, Structure, knob};

use crate::settings::{Stage, TrainingSettings};

/// Few frames still make this many steps of an epoch.
const FEWEST_BATCHES: usize = 8;
/// The most steps for a local model, and for a deeper one, whose steps cost several times more.
const MOST_STEPS: [usize; 2] = [60_000, 40_000];
/// Whatever the steps, large data is seen this often, and small data no more often than this.
const EPOCHS: [usize; 2] = [40, 1000];
/// The share of the rate that a trained potential starts from.
const FINE_TUNING: f64 = 0.2;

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
        let unit = force * [bond / knob("WE", 10.0), 1.0, bond / (knob("WS", 3.0) * volume)][place];
        let delta = knob("DELTA", 0.01) * unit;
        ((unit * delta).recip(), Box::new(Huber::new(delta)))
    }

    /// The one stage. It also sets what the job has left open in `training`.
    pub fn stage(
        &self,
        training: &mut TrainingSettings,
        potential: &Potential,
        is_trained: bool,
        seed: u64,
    ) -> Stage {
        let for_atoms = (knob("BATCH", 128.0) * self.frames as f64 / self.atoms as f64).round() as usize;
        training.choose_batch_size(for_atoms.min(self.frames / FEWEST_BATCHES).max(1));
        training.keep_best();
        let steps = MOST_STEPS[usize::from(potential.depth() > 1)];
        let most = (steps / self.frames.div_ceil(training.batch_size)).clamp(EPOCHS[0], EPOCHS[1]);
        let rate = knob("LR", 0.02) * if is_trained { FINE_TUNING } else { 1.0 };
        let is_open = training.epochs.is_none();
        Stage::chosen(training.epochs.unwrap_or(most), seed, move |length| {
            let optimiser = Optimiser::new(Soap::new().betas(knob("B1", 0.95), knob("B2", 0.99)), rate).decoupled_decay(knob("WD", 0.001));
            let optimiser = optimiser.schedule(WarmUp::new(200.min(length.steps / 10)));
            match is_open {
                true => optimiser.epoch_schedule(Settling::new(most as u64)),
                false => optimiser.schedule(Cosine::new(length.steps)),
            }
        })
    }
}
