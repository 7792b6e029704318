//! One search for an input, as a task for the driver.

use tritonia_core::internal::bytes;
use tritonia_core::{DType, Result, Tensor, bail, compile, ensure};

use crate::nn::{self, Context, Model, Module, Param};
use crate::optim::{Optimiser, no_residuals};
use crate::train::driver::divergence::{DIVERGENCE_FACTOR, is_above, is_no_better};
use crate::train::driver::{Place, Resumable, Settings, Stages, Task};
use crate::train::{Checkpoint, Ending, History, Outcome, Ranks};

/// How far a loss may differ on resuming, since another machine may round differently.
const PROBE_TOLERANCE: f64 = 1e-5;

/// The input that the optimisers move. As a model, it gives that input whatever it is called with.
#[derive(Clone, Module)]
struct Candidate {
    input: Param,
}

impl Model for Candidate {
    fn call(&self, _: &[Tensor], _: &mut Context) -> Result<Vec<Tensor>> {
        Ok(vec![self.input.value().clone()])
    }
}

pub(super) struct Search<'r> {
    objective: &'r mut dyn FnMut(&Tensor) -> Result<Tensor>,
    bounds: Option<&'r (Tensor, Tensor)>,
    ranks: Ranks,
    candidate: Candidate,
    /// The loss at the start, which tells this objective from another.
    probe: f64,
    /// The steps that have moved the input, in all stages.
    steps: usize,
    /// The input before the last step and its loss, until they are in the history.
    tried: Option<(Tensor, f64)>,
    /// The best input so far, from which a later stage starts.
    pub best: Tensor,
    pub lowest: f64,
    /// The losses with which this stage began, once that is known, and has ended.
    first: Option<f64>,
    last: f64,
}

impl<'r> Search<'r> {
    pub fn new(
        start: &Tensor,
        objective: &'r mut dyn FnMut(&Tensor) -> Result<Tensor>,
        bounds: Option<&'r (Tensor, Tensor)>,
        ranks: &Ranks,
    ) -> Result<Self> {
        let start = projected(start, bounds)?;
        Ok(Self {
            objective,
            bounds,
            ranks: ranks.clone(),
            candidate: Candidate { input: Param::new(start.clone()) },
            probe: f64::NAN,
            steps: 0,
            tried: None,
            best: start,
            lowest: f64::INFINITY,
            first: None,
            last: f64::NAN,
        })
    }

    fn input(&self) -> Tensor {
        self.candidate.input.value().clone()
    }

    fn own_loss(&mut self, x: &Tensor) -> Result<f64> {
        compile(|| (self.objective)(x))?.item()
    }

    fn mean_over_ranks(&self, own: f64) -> Result<f64> {
        let mut sum = [own];
        self.ranks.sum(&mut sum).map(|()| sum[0] / self.ranks.size() as f64)
    }

    fn loss(&mut self, x: &Tensor) -> Result<f64> {
        self.own_loss(x).and_then(|own| self.mean_over_ranks(own))
    }

    /// One step, with the loss from before it, or for a line search from after it.
    fn descend(&mut self, optimiser: &mut Optimiser) -> Result<f64> {
        let (objective, ranks) = (&mut self.objective, &self.ranks);
        let mut loss = |x: &Candidate, _: &mut Context| objective(x.input.value());
        if ranks.size() == 1 {
            return optimiser.descend(&mut self.candidate, loss)?.item();
        }
        let mean = |x: &mut Candidate| {
            let own = nn::gradients(x, &mut Context::inference(), &mut loss)?;
            let ((loss, gradients), share) = (ranks.total(own, true)?, 1.0 / ranks.size() as f64);
            let loss = loss.item()? * share;
            Ok((loss, gradients * share, loss))
        };
        let (candidate, loss) = optimiser.step_by(&self.candidate, mean, no_residuals)?;
        self.candidate = candidate;
        Ok(loss)
    }

    /// Notes the loss at `input`, and says whether that has added a row. The start of a later stage
    /// has one already.
    fn consider(&mut self, input: Tensor, loss: f64, history: &mut History) -> bool {
        let is_new = self.first.is_some() || history.is_empty();
        if is_new {
            history.push([("step", history.len() as f64), ("loss", loss)]);
        }
        self.first.get_or_insert(loss);
        if loss <= self.lowest {
            (self.best, self.lowest) = (input, loss);
        }
        is_new
    }
}

impl Task for Search<'_> {
    fn model(&mut self) -> &mut dyn Model {
        &mut self.candidate
    }

    fn epochs(&self) -> usize {
        self.steps
    }

    fn step(&mut self, stages: &mut Stages) -> Result<f64> {
        let (tried, optimiser) = (self.input(), stages.optimiser_mut());
        let before = optimiser.searches().then(|| self.loss(&tried)).transpose()?;
        let of_step = self.descend(optimiser)?;
        let loss = before.unwrap_or(of_step);
        if optimiser.stall().is_none() {
            self.candidate.input.set(projected(self.candidate.input.value(), self.bounds)?);
            (self.tried, self.steps) = (Some((tried, loss)), self.steps + 1);
        }
        Ok(loss)
    }

    fn record(&mut self, _: &mut Stages, history: &mut History) -> Result<Option<f64>> {
        let Some((input, loss)) = self.tried.take() else { return Ok(None) };
        Ok(self.consider(input, loss, history).then_some(loss))
    }

    fn recovers(&self) -> bool {
        true
    }

    fn next_stage(&mut self, history: &mut History) -> Result<()> {
        self.close(history)?;
        self.candidate.input.set(self.best.clone());
        self.first = None;
        Ok(())
    }

    /// A step gives the loss from before it, so the last input has none yet.
    fn close(&mut self, history: &mut History) -> Result<()> {
        let input = self.input();
        self.last = self.loss(&input)?;
        self.consider(input, self.last, history);
        Ok(())
    }

    fn judge(&mut self, outcome: &Outcome) -> Result<(Ending, Option<String>)> {
        let (first, last) = (self.first.unwrap_or(self.last), self.last);
        if outcome.ending != Ending::Completed || !is_above(last, first, DIVERGENCE_FACTOR) {
            return Ok((outcome.ending, None));
        }
        let zeros = projected(&self.best.zeros_like(), self.bounds)?;
        // The objective need not be defined there.
        let blank = self.own_loss(&zeros).unwrap_or(f64::NAN);
        let has_diverged = is_no_better(last, self.mean_over_ranks(blank)?);
        Ok((if has_diverged { Ending::Diverged } else { Ending::Completed }, None))
    }
}

impl Resumable for Search<'_> {
    fn settings(&mut self, _: &Stages) -> Result<Settings> {
        let start = self.input();
        self.probe = self.loss(&start)?;
        let bounds = self.bounds.map(|(low, high)| checksum(&[low, high])).transpose()?;
        Ok(vec![
            ("the checksum of the start", checksum(&[&start])?),
            ("the checksum of the bounds", bounds.unwrap_or_else(|| "none".into())),
        ])
    }

    fn save(&self, stages: &Stages) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::new(&self.candidate, stages.optimiser());
        stages.place.save(&mut checkpoint);
        let losses = [&[self.probe, self.lowest], self.first.as_slice()].concat();
        checkpoint.set_tensor("losses", Tensor::vector(&losses));
        checkpoint.set_tensor("steps", Tensor::vector(&[self.steps as i64]));
        checkpoint.set_tensor("best", self.best.clone());
        Ok(checkpoint)
    }

    fn saves_first_step(&self) -> bool {
        true
    }

    fn restore(&mut self, saved: &Checkpoint, stages: &mut Stages) -> Result<()> {
        let losses = saved.tensor("losses")?.to_vec::<f64>()?;
        let steps = saved.tensor("steps")?.to_vec::<i64>()?;
        let (&[probe, lowest, ref first @ ..], &[steps @ 0..=i64::MAX]) = (&losses[..], &steps[..])
        else {
            bail!("its counters are damaged");
        };
        let best = saved.tensor_like("best", &self.best)?;
        // Mirrored targets have the same loss at a symmetric start, but not where the search has led.
        let losses = [("start", probe, self.probe), ("best input", lowest, self.loss(&best)?)];
        for (place, then, now) in losses.into_iter().filter(|(_, then, _)| then.is_finite()) {
            ensure!(
                (now - then).abs() <= PROBE_TOLERANCE * then.abs().max(probe.abs()),
                "it belongs to another run: the loss at the {place} was {then:e}, and is now \
                 {now:e}, so the model, the target or the loss has changed"
            );
        }
        stages.restore(Place::load(saved, steps as usize)?, saved, &mut self.candidate)?;
        (self.best, self.lowest, self.first) = (best, lowest, first.first().copied());
        self.steps = steps as usize;
        Ok(())
    }
}

fn projected(x: &Tensor, bounds: Option<&(Tensor, Tensor)>) -> Result<Tensor> {
    let Some((low, high)) = bounds else { return Ok(x.clone()) };
    let fitted = |bound: &Tensor| bound.cast(x.dtype()).broadcast_to(x.dims());
    compile(|| Ok(x.clamp(fitted(low), fitted(high)))).map_err(|error| error.within("the bounds"))
}

fn checksum(tensors: &[&Tensor]) -> Result<String> {
    let mut checksum = flate2::Crc::new();
    for tensor in tensors {
        checksum.update(bytes(&tensor.cast(DType::F64))?);
    }
    Ok(format!("{:08x}", checksum.sum()))
}
