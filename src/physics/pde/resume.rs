//! A run's checkpoint: writing it, and deciding whether one belongs to this run.

use std::fmt::Debug;

use tritonia_core::{bail, ensure};

use super::collocation::{Collocation, PointSet};
use super::run::{Run, State};
use crate::train::Checkpoint;
use crate::{Result, Tensor};

impl Run<'_> {
    /// Prepares to write checkpoints, and resumes from the last one if asked to.
    pub fn open_checkpoint(&mut self) -> Result<()> {
        self.settings = self.binding_settings();
        self.solver.options.clone().open_checkpoint(|checkpoint| self.restore(checkpoint))
    }

    fn binding_settings(&self) -> Vec<(&'static str, String)> {
        let solver = &self.solver;
        let checksum = |setting: &dyn Debug| {
            let mut checksum = flate2::Crc::new();
            checksum.update(format!("{setting:?}").as_bytes());
            format!("{:08x}", checksum.sum())
        };
        vec![
            ("the seed", solver.architecture.seed.to_string()),
            ("the checksum of the problem", checksum(&solver.system)),
            ("the checksum of the network", checksum(&(&solver.architecture, &solver.network))),
            ("the number of points", solver.sampling.points.to_string()),
        ]
    }

    pub fn save(&self) -> Result<()> {
        let Some(path) = self.solver.options.own_checkpoint(&self.solver.ranks) else {
            return Ok(());
        };
        let &State { stage, steps, round, steps_in_round, .. } = &self.state;
        let mut checkpoint = Checkpoint::new(&self.state.flat, &self.solver.stages[stage].0);
        self.settings.iter().for_each(|(name, value)| checkpoint.set_setting(name, value));
        checkpoint.set_history(&self.state.history);
        let place = [stage as u64, steps, round, steps_in_round].map(|count| count as i64);
        checkpoint.set_tensor("place", Tensor::vector(&place));
        let Collocation { sets, weights } = &self.state.collocation;
        checkpoint.set_tensor("weights", Tensor::vector(weights));
        for (group, PointSet(rows)) in sets.iter().enumerate() {
            checkpoint.set_tensor(&points_name(group), rows.clone());
        }
        checkpoint.save(path)
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.settings.iter().try_for_each(|(name, value)| checkpoint.check_setting(name, value))?;
        let counts = checkpoint.tensor("place")?.to_vec::<i64>()?;
        let counts: Result<Vec<_>, _> = counts.into_iter().map(u64::try_from).collect();
        let Ok(&[stage, steps, round, steps_in_round]) = counts.as_deref() else {
            bail!("its counters are damaged");
        };
        let (state, count) = (&mut self.state, self.solver.stages.len());
        let Some((optimiser, _)) = self.solver.stages.get_mut(stage as usize) else {
            bail!("it has reached stage {} of the optimiser, and this run has {count}", stage + 1);
        };
        checkpoint.restore(&mut state.flat, optimiser)?;
        let saved = |name: &str, like: &Tensor| {
            let tensor = checkpoint.tensor(name)?;
            let fits = tensor.dtype() == like.dtype() && tensor.shape() == like.shape();
            ensure!(fits, "its `{name}` are damaged");
            Ok(tensor.clone())
        };
        let Collocation { sets, weights } = &mut state.collocation;
        *weights = saved("weights", &Tensor::vector(weights))?.to_vec()?;
        for (group, PointSet(rows)) in sets.iter_mut().enumerate() {
            *rows = saved(&points_name(group), rows)?;
        }
        (state.history, state.stage, state.steps) = (checkpoint.history()?, stage as usize, steps);
        (state.round, state.steps_in_round) = (round, steps_in_round);
        Ok(())
    }
}

fn points_name(group: usize) -> String {
    format!("points/{group}")
}
