//! The inputs of the network: the variables, and whatever the problem shows its solution to follow.

use std::f64::consts::{PI, TAU};

use tritonia_core::{Result, Rng, Tensor};
use tritonia_learn::nn::Activation;

use crate::pde::adaptive::analysis::{Interface, Posed};
use crate::pde::architecture::Choices;
use crate::pde::statistics::gaussian;

const MOST_WAVES: usize = 6;
const MOST_BALLS: usize = 16;

pub(in crate::pde::adaptive) struct Features {
    pub activation: Activation,
    harmonics: usize,
    /// The wave vector of each pair of a cosine and a sine.
    waves: Vec<Vec<f64>>,
    /// The variables, the centre and the radius of each round hole.
    holes: Vec<(Vec<usize>, Vec<f64>, f64)>,
    pub count: usize,
    /// Which of them is the time within a window.
    pub time: Option<usize>,
}

impl Features {
    pub fn new(posed: &Posed, choices: &Choices) -> Self {
        let (domain, harmonics) = (&posed.system.domain, choices.harmonics);
        let variables = &domain.variables;
        let mut waves = own_waves(posed);
        let ((pairs, deviation), mut rng) =
            (choices.fourier.unwrap_or_default(), Rng::new(choices.seed));
        for _ in 0..pairs {
            let wave = variables.iter().map(|range| {
                let periods = deviation * gaussian(&mut rng);
                TAU * if range.is_periodic { periods.round() } else { periods } / range.width()
            });
            waves.push(wave.collect());
        }
        let cut = domain.solids().iter().filter(|(solid, adds)| !adds && solid.axes.len() > 1);
        let holes = cut.filter_map(|(solid, _)| {
            let (centre, radius) = solid.as_ball()?;
            let is_periodic = solid.axes.iter().any(|&axis| variables[axis].is_periodic);
            (!is_periodic).then(|| (solid.axes.clone(), centre.to_vec(), radius))
        });
        let holes = Vec::from_iter(holes.take(MOST_BALLS));
        let plain = |before: usize| -> usize {
            variables[..before]
                .iter()
                .map(|own| if own.is_periodic { 2 * harmonics } else { 1 })
                .sum()
        };
        let special =
            2 * waves.len() + holes.len() + 3 * posed.corners.len() + posed.interfaces.len();
        Self {
            activation: choices.activation,
            harmonics,
            waves,
            holes,
            count: plain(variables.len()) + special,
            time: posed.time.as_ref().map(|time| plain(time.variable)),
        }
    }

    /// `[points, count]`, for a column of each variable, as it is and scaled to -1..1.
    pub fn record(&self, posed: &Posed, columns: &[Tensor], scaled: &[Tensor]) -> Result<Tensor> {
        let (variables, mut all) = (&posed.system.domain.variables, Vec::new());
        for (range, z) in variables.iter().zip(scaled) {
            if range.is_periodic {
                let angles = (1..=self.harmonics).map(|multiple| z * (PI * multiple as f64));
                all.extend(angles.flat_map(|angle| [angle.cos(), angle.sin()]));
            } else {
                all.push(z.clone());
            }
        }
        if !self.waves.is_empty() {
            let vectors = Tensor::new(&self.waves.concat(), [self.waves.len(), columns.len()])?;
            let angles = Tensor::concat(columns, 1).matmul(&vectors.transpose());
            all.extend([angles.cos() * 0.5, angles.sin() * 0.5]);
        }
        for (axes, centre, radius) in &self.holes {
            let squares =
                axes.iter().zip(centre).map(|(&n, x)| ((&columns[n] - *x) / *radius).square());
            let square = squares.fold(columns[0].zeros_like(), |sum, own| sum + own);
            // This falls off as the hole's influence does, and stays finite within it.
            all.push(((square + 1e-2).log() * -0.5).exp() * 2.0 - 1.0);
        }
        all.extend(
            posed.corners.iter().flat_map(|corner| corner.features(columns).map(|x| x * 0.6)),
        );
        all.extend(sides(posed, columns)?.into_iter().map(|side| side * 0.5));
        Ok(Tensor::concat(&all, 1))
    }
}

/// For each interface, 1 on one side and -1 on the other.
pub(in crate::pde::adaptive) fn sides(posed: &Posed, columns: &[Tensor]) -> Result<Vec<Tensor>> {
    posed.interfaces.iter().map(|own: &Interface| own.side(&posed.system, columns)).collect()
}

/// Those in the problem's own expressions that have at least a period in the ranges, and keep the
/// periodic variables so.
fn own_waves(posed: &Posed) -> Vec<Vec<f64>> {
    let (variables, mut all) = (&posed.system.domain.variables, Vec::<Vec<f64>>::new());
    for wave in posed.system.terms().flat_map(|term| term.residual.waves(variables.len())) {
        let periods =
            Vec::from_iter(wave.iter().zip(variables).map(|(k, own)| k * own.width() / TAU));
        let is_whole = |(periods, range): (&f64, &crate::pde::domain::Variable)| {
            !range.is_periodic || (periods - periods.round()).abs() < 1e-9
        };
        let is_fast = periods.iter().map(|own| own.abs()).sum::<f64>() > 1.01;
        if is_fast && periods.iter().zip(variables).all(is_whole) && !all.contains(&wave) {
            all.push(wave);
        }
    }
    all.truncate(MOST_WAVES);
    all
}
