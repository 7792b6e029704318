//! A PDE's part of a checkpoint, in a run with stages.

use tritonia_core::{Result, Tensor, bail, ensure};
use tritonia_learn::train::Checkpoint;
use tritonia_learn::train::driver::{self, Resumable, Settings, Stages};

use super::collocation::{Collocation, PointSet};
use super::identity::settings;
use super::run::Run;

impl Resumable for Run<'_> {
    fn settings(&mut self, _: &Stages) -> Result<Settings> {
        settings(self.setup, &self.collocation.sets)
    }

    fn save(&self, stages: &Stages) -> Result<Checkpoint> {
        let mut checkpoint = Checkpoint::new(&self.flat, stages.optimiser());
        let place = [stages.place.stage as u64, self.steps, self.round, self.steps_in_round];
        let place = place.map(|count| count as i64);
        checkpoint.set_tensor("place", Tensor::vector(&place));
        let Collocation { sets, weights } = &self.collocation;
        checkpoint.set_tensor("weights", Tensor::vector(weights));
        for (group, PointSet(rows)) in sets.iter().enumerate() {
            checkpoint.set_tensor(&points_name(group), rows.clone());
        }
        Ok(checkpoint)
    }

    fn saves_first_step(&self) -> bool {
        true
    }

    fn recognise(&self, checkpoint: &Checkpoint) -> Result<()> {
        ensure!(
            !super::adaptive::is_adaptive(checkpoint),
            "it belongs to another run: that chose its own steps, and this has those of an optimiser"
        );
        Ok(())
    }

    fn restore(&mut self, checkpoint: &Checkpoint, stages: &mut Stages) -> Result<()> {
        let counts = checkpoint.tensor("place")?.to_vec::<i64>()?;
        let counts: Result<Vec<_>, _> = counts.into_iter().map(u64::try_from).collect();
        let Ok(&[stage, steps, round, steps_in_round]) = counts.as_deref() else {
            bail!("its counters are damaged");
        };
        let start = driver::Place { stage: stage as usize, ..Default::default() };
        stages.restore(start, checkpoint, &mut self.flat)?;
        // The file counts the steps of the whole run, and the optimiser those of its own stage.
        let Some(earlier) = steps.checked_sub(stages.optimiser().steps()) else {
            bail!("its counters are damaged");
        };
        (stages.place.epochs, stages.place.steps) = (earlier as usize, earlier);
        let Collocation { sets, weights } = &mut self.collocation;
        *weights = checkpoint.tensor_like("weights", &Tensor::vector(weights))?.to_vec()?;
        for (group, PointSet(rows)) in sets.iter_mut().enumerate() {
            *rows = checkpoint.tensor_like(&points_name(group), rows)?;
        }
        (self.steps, self.round, self.steps_in_round) = (steps, round, steps_in_round);
        Ok(())
    }
}

fn points_name(group: usize) -> String {
    format!("points/{group}")
}
