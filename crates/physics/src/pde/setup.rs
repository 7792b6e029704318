//! What a solver trains, and at which points. A run does not change it.

use tritonia_core::{Result, Tensor};
use tritonia_learn::nn::Module;
use tritonia_learn::train::Ranks;

use super::Problem;
use super::network::Network;
use super::sampling::{Sampler, Sampling};
use super::system::System;

pub(super) struct Setup {
    pub problem: Problem,
    pub system: System,
    /// As it is before training.
    pub network: Network,
    pub seed: u64,
    pub sampling: Sampling,
    pub resample_every: u64,
    pub balances: bool,
    pub tolerance: Option<f64>,
}

impl Setup {
    pub fn network_with(&self, parameters: &Tensor) -> Result<Network> {
        let mut network = self.network.clone();
        network.set_flat_parameters(parameters).map(|()| network)
    }

    pub fn sampler<'a>(&'a self, network: &'a Network, ranks: &'a Ranks) -> Sampler<'a> {
        Sampler { sampling: &self.sampling, system: &self.system, network, seed: self.seed, ranks }
    }
}
