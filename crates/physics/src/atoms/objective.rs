//! What a potential is trained for.

use tritonia_core::{Result, Tensor, checked};
use tritonia_learn::loss::{Loss, Mse, SkipMissing, Terms};
use tritonia_learn::metric::{Mae, Metric, Rmse};
use tritonia_learn::optim::Optimiser;
use tritonia_learn::train::Trainer;

/// The outputs of a [`Potential`](super::Potential), as the columns of a history name them.
const OUTPUTS: [&str; 4] = ["energy", "energy_per_atom", "force", "stress"];
const ENERGY: usize = 0;
const ENERGY_PER_ATOM: usize = 1;
const FORCE: usize = 2;
const STRESS: usize = 3;

/// A weighted sum of losses on energies, forces and stress. Each is a mean over the labels that
/// are known, in the units of the data. A structure's [weights](super::Structure::with_weights)
/// multiply its terms in the losses, but not in the metrics.
///
/// The history gets the mean absolute and the root mean square error of each quantity that has a
/// loss, even of weight 0: `energy_mae`, `energy_per_atom_mae`, `force_mae`, `stress_rmse` and so on.
#[derive(Default)]
#[must_use]
pub struct Objective {
    /// By output.
    terms: [Option<(f64, Box<dyn Loss>)>; 4],
}

impl Objective {
    /// A sum with no terms yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the loss on each structure's energy per atom, so that large ones do not dominate.
    pub fn energy(self, weight: f64, loss: impl Loss + 'static) -> Self {
        self.with(ENERGY, 0.0, Mse).with(ENERGY_PER_ATOM, weight, loss)
    }

    /// Sets the loss on each component of each force.
    pub fn forces(self, weight: f64, loss: impl Loss + 'static) -> Self {
        self.with(FORCE, weight, loss)
    }

    /// Sets the loss on the nine components of each stress.
    pub fn stress(self, weight: f64, loss: impl Loss + 'static) -> Self {
        self.with(STRESS, weight, loss)
    }

    fn with(mut self, output: usize, weight: f64, loss: impl Loss + 'static) -> Self {
        self.terms[output] = Some((weight, Box::new(loss)));
        self
    }

    /// A trainer with these losses and their metrics.
    pub fn trainer<'a>(self, optimiser: Optimiser) -> Trainer<'a> {
        self.set_on(Trainer::new(Mse, optimiser))
    }

    /// Gives a trainer these losses and their metrics.
    #[doc(hidden)]
    pub fn set_on(self, trainer: Trainer<'_>) -> Trainer<'_> {
        let mut trainer = trainer.output_names(OUTPUTS);
        for (output, term) in self.terms.into_iter().enumerate() {
            if term.is_some() {
                trainer =
                    trainer.output_metric(output, Known(Mae)).output_metric(output, Known(Rmse));
            }
            trainer = match term.filter(|(weight, _)| *weight != 0.0) {
                Some((weight, loss)) => {
                    trainer.output_loss(output, weight, Weighted(SkipMissing::new(loss)))
                }
                None => trainer.output_loss(output, 0.0, Weighted(SkipMissing::new(unread))),
            };
        }
        trainer
    }
}

/// A loss that does not read the prediction, so that it is not computed.
fn unread(_: &Tensor, target: &Tensor) -> Result<Tensor> {
    Ok(target.zeros_like())
}

/// The values of a target, and the weights that [`Structures`](super::Structures) may put beside them.
fn unpacked(prediction: &Tensor, target: &Tensor) -> Result<(Tensor, Option<Tensor>)> {
    if target.rank() <= prediction.rank() {
        return Ok((target.clone(), None));
    }
    checked(|| Ok((target.at(-1, 0), Some(target.at(-1, 1)))))
}

/// A loss with the weights that come with its targets. Those of a batch would be for every output,
/// and forces have more rows than energies.
struct Weighted<L>(L);

impl<L: Loss> Loss for Weighted<L> {
    fn terms(&self, prediction: &Tensor, target: &Tensor) -> Result<Terms> {
        match unpacked(prediction, target)? {
            (target, Some(weights)) => self.0.weighted(prediction, &target, &weights),
            (target, None) => self.0.terms(prediction, &target),
        }
    }

    fn weighted(&self, prediction: &Tensor, target: &Tensor, weights: &Tensor) -> Result<Terms> {
        self.terms(prediction, target)?.weighted(weights)
    }
}

/// A metric over the targets that are not NaN.
struct Known<M>(M);

impl<M: Metric> Metric for Known<M> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn totals(&self, prediction: &Tensor, target: &Tensor, _: &Tensor) -> Result<Tensor> {
        let (target, _) = unpacked(prediction, target)?;
        self.0.totals(prediction, &target, &target.is_finite())
    }

    fn value(&self, totals: &[f64]) -> f64 {
        self.0.value(totals)
    }
}
