//! A run without stages, as a task for the driver.

use std::sync::Arc;

use tritonia_core::{Result, Tensor, ensure};
use tritonia_learn::nn::{Model, Param};
use tritonia_learn::train::driver::{Resumable, Settings, Stages, Task};
use tritonia_learn::train::{Checkpoint, Ending, History, Outcome, Ranks};

use super::basis::Space;
use super::control::{Controller, Total};
use super::model::Stitched;
use super::plans::Plans;
use super::{Findings, Goal, Judgement, stored};
use crate::pde::collocation::read;
use crate::pde::identity;
use crate::pde::setup::Setup;

pub(in crate::pde) struct Run<'a> {
    controller: Controller<'a>,
    setup: &'a Setup,
    space: &'a Arc<Space>,
    pub judgement: Option<Judgement>,
    /// The function of the window in hand, for callbacks.
    latest: Stitched,
}

impl<'a> Run<'a> {
    pub fn new(
        setup: &'a Setup,
        space: &'a Arc<Space>,
        goal: &'a Goal,
        ranks: &Ranks,
    ) -> Result<Self> {
        let controller = Controller::new(Plans::new(space, ranks), goal)?;
        let latest = Stitched::new(space, controller.state.functions())?;
        Ok(Self { controller, setup, space, judgement: None, latest })
    }

    /// The best solution so far. Before a pass has ended, its last window stands for all later time.
    pub fn solution(&self) -> Result<Stitched> {
        Stitched::new(self.space, self.controller.state.functions())
    }

    fn follow(&mut self) -> Result<()> {
        let latest = Vec::from_iter(self.controller.state.latest());
        Stitched::new(self.space, latest).map(|latest| self.latest = latest)
    }
}

impl Task for Run<'_> {
    fn model(&mut self) -> &mut dyn Model {
        &mut self.latest
    }

    fn epochs(&self) -> usize {
        self.controller.state.steps as usize
    }

    fn fraction(&self) -> Option<f64> {
        Some(self.controller.fraction())
    }

    fn step(&mut self, stages: &mut Stages) -> Result<f64> {
        let loss = self.controller.step()?;
        stages.optimiser_mut().count_step();
        self.follow().map(|()| loss)
    }

    fn record(&mut self, _: &mut Stages, history: &mut History) -> Result<Option<f64>> {
        let (state, system) = (&self.controller.state, &self.controller.plans.space.posed.system);
        let loss = state.losses.iter().sum();
        let mut row = vec![("step".to_owned(), state.steps as f64), ("loss".into(), loss)];
        if state.losses.len() > 1 {
            row.extend(
                system.terms().map(|term| format!("loss_{}", term.name)).zip(state.losses.clone()),
            );
        }
        for (unknown, value) in system.unknowns.iter().zip(self.latest.unknowns()) {
            row.push((format!("learned_{}", unknown.name), value.item()?));
        }
        history.push(row);
        Ok(Some(loss))
    }

    fn summary(&self, _: &History, loss: f64) -> String {
        match &self.controller.state.best[..] {
            [] => format!("loss {loss:.3e}"),
            best => format!(
                "loss {loss:.3e}, error {:.1e}",
                Total::relative(&Total::of(best).fields, true)
            ),
        }
    }

    fn early_ending(&self, _: &Stages, _: &History) -> Option<Ending> {
        self.controller.is_done().then_some(Ending::Completed)
    }

    fn close(&mut self, _: &mut History) -> Result<()> {
        Ok(())
    }

    fn judge(&mut self, outcome: &Outcome) -> Result<(Ending, Option<String>)> {
        let (state, solution) = (&self.controller.state, self.solution()?);
        let findings = Findings {
            pieces: state.best.clone(),
            is_homogeneous: state.is_homogeneous,
            rival: None,
        };
        let values = |trees: &[_], rows: &Tensor| read(|| solution.columns(trees, rows));
        let judgement = self.judgement.insert(Judgement::new(
            self.setup,
            self.space.clone(),
            findings,
            &values,
        )?);
        let has_faults = self.controller.plans.ranks.any(!judgement.verdict.faults.is_empty())?;
        Ok((if has_faults { Ending::Unconverged } else { outcome.ending() }, None))
    }
}

impl Resumable for Run<'_> {
    fn settings(&mut self, _: &Stages) -> Result<Settings> {
        let ranks = &self.controller.plans.ranks;
        identity::settings(self.setup, &self.setup.sampler(&self.setup.network, ranks).even()?)
    }

    fn save(&self, stages: &Stages) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::new(&Vec::<Param>::new(), stages.optimiser());
        stored::save(&self.controller.state, &mut checkpoint).map(|()| checkpoint)
    }

    fn saves_first_step(&self) -> bool {
        true
    }

    fn recognise(&self, checkpoint: &Checkpoint) -> Result<()> {
        ensure!(
            stored::is_adaptive(checkpoint),
            "it belongs to another run: that had steps of an optimiser, and this has none"
        );
        Ok(())
    }

    fn restore(&mut self, checkpoint: &Checkpoint, stages: &mut Stages) -> Result<()> {
        let state = stored::load(checkpoint)?;
        if !state.is_sound(self.controller.plans.space) {
            return Err(stored::damaged());
        }
        stages.restore(Default::default(), checkpoint, &mut Vec::<Param>::new())?;
        (self.controller.state, self.controller.plans.work) = (state, 0.0);
        self.follow()
    }
}
