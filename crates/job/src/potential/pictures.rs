//! The pictures of a trained potential.

use super::dimers::Dimer;
use super::errors::Errors;
use crate::numbers::rounded;
use crate::pictures::{Axis, Chart, Parity, Profile};

const TITLES: [&str; 3] =
    ["Energy per atom, less the offsets", "Components of the forces", "Components of the stress"];

/// Predictions against labels, for each quantity that has any.
pub fn parity(parts: &[Errors]) -> Chart {
    let panel = |(quantity, title): (usize, &'static str)| {
        let mut sets =
            Vec::from_iter(parts.iter().map(|own| (own.name, own.pairs[quantity].clone())));
        sets.retain(|(_, points)| !points.is_empty());
        (!sets.is_empty()).then_some(Parity { title: title.into(), sets })
    };
    Chart::Parities(TITLES.into_iter().enumerate().filter_map(panel).collect())
}

/// Each curve from where its wall is a few times as high as anything that lies within the data.
pub fn dimers(dimers: &[Dimer]) -> Chart {
    let profile = |Dimer { name, closest, points }: &Dimer| {
        let cutoff = points[points.len() - 1].0;
        let trained = closest.unwrap_or(0.0);
        let within = points.iter().filter(|&&(distance, _)| distance >= 0.85 * trained);
        let top = 2.0 * within.fold(0f64, |most, (_, energy)| energy.abs().max(most));
        let first = points.iter().position(|&(_, energy)| energy <= top).unwrap_or(0);
        let title = match closest {
            Some(own) if *own >= cutoff => {
                format!("Energy of {name}, which training never had within the cut-off")
            }
            Some(own) => {
                format!("Energy of {name}, which training had from {}", rounded(*own, 2, 1e-3..1e4))
            }
            None => format!("Energy of {name}"),
        };
        let axis = Axis { name: "distance".into(), range: 0.0..cutoff };
        Profile { title, axis, points: points[first.saturating_sub(1)..].into() }
    };
    Chart::Profiles(dimers.iter().map(profile).collect())
}
