//! What is refused before the first step.

use tritonia_core::{Result, Tensor, ensure};
use tritonia_learn::nn::Module;

use super::{MOST_ADAPTED, Solver};
use crate::pde::expression::Tree;
use crate::pde::setup::Setup;
use crate::pde::smoothness::Smoothness;
use crate::pde::system::Site;

impl Solver {
    pub(super) fn check_smoothness(&self, has_interfaces: bool) -> Result<()> {
        let Setup { problem, system, network, .. } = &self.setup;
        let values = &|trees: &[Tree], rows: &Tensor| network.values(system, trees, rows);
        Smoothness { problem, system, values, dtype: network.dtype, has_interfaces }
            .check(&self.choices)
    }

    pub(super) fn check(&self) -> Result<()> {
        let (setup, ranks) = (&self.setup, &self.driver.ranks);
        for (name, value) in [("tolerance", setup.tolerance), ("budget", self.budget)] {
            let value = value.unwrap_or(1.0);
            ensure!(
                value > 0.0 && value.is_finite(),
                "the {name} must be a positive number, not {value}"
            );
        }
        if !self.has_stages() {
            ensure!(
                !self.needs_stages(),
                "the solver has no stages, which it needs for f32, for layers of your own or none, for more than \
                 {MOST_ADAPTED} parameters, and for \
                 `resample_every`, `candidates`, `balance` and `causal`"
            );
            setup.sampler(&setup.network, ranks).even()?;
            return self.driver.check(1);
        }
        ensure!(
            self.budget.is_none(),
            "a budget is for a run without stages, whose steps are its budget"
        );
        ensure!(
            setup.resample_every > 0 || !setup.balances && setup.sampling.causal.is_none(),
            "balanced and causal weights change with the points, so those must be resampled"
        );
        self.check_kinks()?;
        self.driver.check(setup.network.parameter_count())
    }

    /// Refuses a problem whose solution has kinks, which stages cannot follow.
    #[doc(hidden)]
    pub fn check_kinks(&self) -> Result<()> {
        let setup = &self.setup;
        let parts = setup.system.groups.iter().flat_map(|group| match &group.site {
            Site::Boundary { parts, .. } => &parts[..],
            _ => &[],
        });
        if let Some(part) =
            parts.into_iter().find(|part| setup.system.domain.is_inner(part.as_str()))
        {
            return Err(part.error(format_args!(
                "`{part}` lies within the domain, where a network with stages cannot have a kink: leave out \
                 the optimiser and its steps"
            )));
        }
        self.check_smoothness(false)
    }
}
