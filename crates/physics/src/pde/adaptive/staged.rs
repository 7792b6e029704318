//! The error of a network that stages have trained, estimated as that of any other function.

use tritonia_core::{DType, Result, Rng};
use tritonia_learn::nn::Module;
use tritonia_learn::train::Ranks;

use super::analysis::{Posed, Role};
use super::basis::{Base, Basis, Space};
use super::estimate::Estimator;
use super::plans::Plans;
use super::points::{Draw, uniform};
use super::{Findings, noise, sizes};
use crate::pde::network::Network;
use crate::pde::setup::Setup;

/// The correction moves the weights of a network with up to so many.
const MOST_MOVED: usize = 2500;
/// The width of the network that is added for the correction, beside a small one and a large one.
const WIDTHS: [usize; 2] = [4, 16];
const MEASUREMENT_FACTOR: f64 = 0.1;

pub(in crate::pde) fn estimate(
    setup: &Setup,
    network: &Network,
    ranks: &Ranks,
) -> Result<(Space, Findings)> {
    let (mut network, rng) = (network.clone(), &mut Rng::new(setup.seed).stream(u64::MAX));
    network.set_dtype(DType::F64)?;
    network.dtype = DType::F64;
    let (own, unknowns) = (network.flat_parameters()?.to_vec::<f64>()?, network.changes()?);
    let moved = if own.len() <= MOST_MOVED { own.len() } else { 0 };
    let mut space = Space::new(
        Posed::new(&setup.problem, &setup.system, false)?,
        &crate::pde::Architecture::automatic(),
    );
    let (window, basis) =
        ([0.0, 1.0], Basis::new(Vec::new(), vec![WIDTHS[usize::from(moved == 0)]; 2]));
    let guess = sizes::guess(&mut Plans::new(&space, ranks), &basis, window, false)?;
    let mut function = space.moved(&space.constant(guess.frame), basis, Some(rng));
    function.parameters[..unknowns.len()].copy_from_slice(&unknowns);
    function.parameters.extend(&own[..moved]);
    function.frame.offsets.fill(0.0);
    space.base = Some(Base { network, moved });

    let (plans, densities) = (&mut Plans::new(&space, ranks), &mut uniform(&space.posed));
    let draw = Draw {
        space: &space,
        basis: &function.basis,
        window,
        oversampling: 1.0,
        points: Some(1000),
    };
    let outputs = sizes::moments(plans, &function, &draw.all(densities, rng)?[0])?
        .split_off(space.posed.fields());
    for (n, [_, spread]) in
        outputs.into_iter().enumerate().filter(|(n, _)| !space.posed.is_scaled[*n])
    {
        function.frame.scales[n] = spread.max(0.1 * function.frame.scales[n]);
    }
    let mut factors = noise::first_factors(&space.posed);
    for (own, _) in
        factors.iter_mut().zip(&space.posed.blocks).filter(|(_, own)| own.role == Role::Measurement)
    {
        own.fill(MEASUREMENT_FACTOR);
    }
    let peaks = &vec![0.0; space.posed.fields()];
    let piece = Estimator { earlier: None, factors: &factors, densities, peaks, rng: rng.clone() }
        .piece(plans, &function)?;
    Ok((space, Findings { pieces: vec![piece], is_homogeneous: guess.is_homogeneous }))
}
