//! The error of a network that stages have trained, estimated as that of any other function.

use std::sync::Arc;

use tritonia_core::{DType, Result, Rng, Tensor};
use tritonia_learn::nn::Module;
use tritonia_learn::train::Ranks;

use super::analysis::{Posed, Role};
use super::basis::{Base, Basis, Space};
use super::control::{Controller, Total};
use super::estimate::Estimator;
use super::plans::Plans;
use super::points::{Draw, uniform};
use super::{Findings, Goal, Stitched, noise, sizes};
use crate::pde::architecture::Choices;
use crate::pde::collocation::read;
use crate::pde::network::Network;
use crate::pde::sampling::inside;
use crate::pde::setup::Setup;

/// The correction moves the weights of a network with up to so many.
const MOST_MOVED: usize = 2500;
/// The width of the network that is added for the correction, beside a small one and a large one.
const WIDTHS: [usize; 2] = [4, 16];
/// Each row costs more with each variable, so beyond so many the correction has fewer parameters.
const FEW_VARIABLES: usize = 16;
const MEASUREMENT_FACTOR: f64 = 0.1;
/// What a rival solution aims at, and at how many points it is compared.
const RIVAL_ERROR: f64 = 1e-10;
const COMPARED: usize = 4096;

pub(in crate::pde) fn estimate(
    setup: &Setup,
    trained: &Network,
    ranks: &Ranks,
) -> Result<(Space, Findings)> {
    let (mut network, rng) = (trained.clone(), &mut Rng::new(setup.seed).stream(u64::MAX));
    network.set_dtype(DType::F64)?;
    network.dtype = DType::F64;
    let (own, unknowns) = (network.flat_parameters()?.to_vec::<f64>()?, network.changes()?);
    let crowding = setup.system.domain.variables.len().div_ceil(FEW_VARIABLES);
    let moved = if own.len() * crowding <= MOST_MOVED { own.len() } else { 0 };
    let width = if moved == 0 { (WIDTHS[1] / crowding).max(2) } else { WIDTHS[0] };
    let mut space =
        Space::new(Posed::new(&setup.problem, &setup.system, true)?, &Choices::default());
    let (window, basis) = ([0.0, 1.0], Basis::new(Vec::new(), vec![width; 2]));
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
    for (n, [mean, spread]) in
        outputs.into_iter().enumerate().filter(|(n, _)| !space.posed.is_scaled[*n])
    {
        function.frame.scales[n] =
            spread.max(0.1 * function.frame.scales[n]).max(sizes::PEAK_SHARE * mean.abs());
    }
    let mut factors = noise::first_factors(&space.posed);
    for (own, _) in
        factors.iter_mut().zip(&space.posed.blocks).filter(|(_, own)| own.role == Role::Measurement)
    {
        own.fill(MEASUREMENT_FACTOR);
    }
    let peaks = &vec![0.0; space.posed.fields()];
    let estimator =
        Estimator { earlier: None, factors: &factors, densities, peaks, rng: rng.clone() };
    let mut piece = estimator.piece(plans, &function)?;
    let rival = rival(setup, &space.posed, ranks)?;
    if let Some(rival) = &rival {
        let points = inside(setup.system.domain.interior(rng), COMPARED)?;
        let (points, fields) =
            (Tensor::new(&points.concat(), [points.len(), 1])?, &setup.system.fields);
        let (own, better) = (
            trained.values(&setup.system, fields, &points)?,
            read(|| rival.columns(fields, &points))?,
        );
        for ((summary, own), better) in piece.fields.iter_mut().zip(own).zip(better) {
            let squares = own.iter().zip(better).map(|(own, better)| (own - better).powi(2));
            summary.error = (squares.sum::<f64>() / own.len() as f64).sqrt().min(f64::MAX);
        }
    }
    Ok((space, Findings { pieces: vec![piece], is_homogeneous: guess.is_homogeneous, rival }))
}

/// In one variable, a problem with just one solution is cheap to solve outright. That also finds an
/// oscillation far too fast for the correction to hold.
fn rival(setup: &Setup, posed: &Posed, ranks: &Ranks) -> Result<Option<Stitched>> {
    let is_unique = posed.is_ordinary || posed.is_linear && !posed.has_measurements();
    if posed.variables() > 1 || !is_unique {
        return Ok(None);
    }
    let mut system = setup.system.clone();
    system.groups.iter_mut().flat_map(|group| &mut group.terms).for_each(|term| term.weight = 1.0);
    let space =
        Arc::new(Space::new(Posed::new(&setup.problem, &system, false)?, &Choices::default()));
    let goal = Goal {
        tolerance: Some(RIVAL_ERROR),
        budget: 0.01,
        steps: u64::MAX,
        seed: setup.seed,
        points: None,
        widths: None,
        is_open: true,
    };
    // It cannot start where the residuals of a constant are not finite.
    let Ok(mut controller) = Controller::new(Plans::new(&space, ranks), &goal) else {
        return Ok(None);
    };
    while controller.state.best.is_empty() && controller.is_with_series() {
        controller.step()?;
    }
    let best = &controller.state.best;
    let is_better = Total::of(best).worst() < 100.0 * RIVAL_ERROR && !controller.is_hopeless(best);
    is_better.then(|| Stitched::new(&space, controller.state.functions())).transpose()
}
