//! What the estimates of a solution's pieces amount to: figures, faults, and the error at any point.

use tritonia_core::{DType, Result, Tensor};
use tritonia_learn::train::Ranks;

use super::analysis::Role;
use super::basis::Space;
use super::control::{Total, USABLE};
use super::estimate::Piece;
use super::model::Stitched;
use super::plans::{At, Plans};
use crate::pde::{Problem, Verdict};

/// No field may be wrong by more of its own variation, however small that is beside the others.
const WORST_FIELD: f64 = 0.05;
/// The largest relative misfit to measurements, and the largest that noise does not explain.
const MISFITS: [f64; 2] = [1.0, 0.25];
/// An uncertainty of so many times the noise comes from a lack of measurements.
const SPARSE: f64 = 10.0;
/// A term is named as not met if its relative residual is above this, and near the largest.
const UNMET: f64 = 1e-3;

#[derive(Clone)]
pub(in crate::pde) struct Findings {
    pub(super) pieces: Vec<Piece>,
    pub(super) is_homogeneous: bool,
    /// A far better solution, from which the error is just the difference.
    pub rival: Option<Stitched>,
}

impl Findings {
    pub fn windows(&self) -> usize {
        self.pieces.len()
    }

    /// `quadrature` is the relative error of the integrals, which is taken to be the fields' too.
    pub fn verdict(
        &self,
        problem: &Problem,
        space: &Space,
        tolerance: Option<f64>,
        quadrature: f64,
    ) -> Result<Verdict> {
        let (mut total, system) = (Total::of(&self.pieces), &space.posed.system);
        total.fields.iter_mut().for_each(|own| own.error = own.error.hypot(quadrature * own.size));
        let names = || problem.fields.iter().map(|field| field.name.as_str().to_owned());
        let of_each = total.fields.chunks(1).map(|own| Total::relative(own, true));
        let residuals = Vec::from_iter((0..system.terms().count()).map(|term| self.residual(term)));
        let mut verdict = Verdict {
            residuals: system
                .terms()
                .zip(&residuals)
                .map(|(term, own)| (term.name.clone(), own[0]))
                .collect(),
            faults: Vec::new(),
            error: Total::relative(&total.fields, true),
            errors: names().zip(of_each).collect(),
            standard_errors: Vec::new(),
        };
        let first = &self.pieces[0];
        for ((unknown, [error, noise]), at) in
            system.unknowns.iter().zip(&first.unknowns).zip(&first.function.parameters)
        {
            let value = |change: f64| unknown.value(&Tensor::scalar(change, DType::F64)).item();
            let slope = (value(at + 1e-6)? - value(at - 1e-6)?).abs() / 2e-6;
            verdict
                .standard_errors
                .push((unknown.name.as_str().into(), slope * error.hypot(*noise)));
        }

        let is_zero = total.fields.iter().all(|own| own.mean.hypot(own.spread) < 1e-3);
        let roles =
            || space.posed.blocks.iter().flat_map(|block| block.terms.iter().map(|_| block.role));
        let misfits =
            roles().zip(&residuals).filter(|own| own.0 == Role::Measurement).map(|own| own.1[0]);
        let is_sparse =
            total.noise() > misfits.fold(WORST_FIELD, |most, own| most.max(SPARSE * own));
        let is_free = is_sparse
            || !space.posed.is_ordinary
                && self.pieces.iter().any(|own| own.is_undetermined() && own.defect < UNMET);
        let faults = &mut verdict.faults;
        if let Some(unknown) = system.unknowns.first().filter(|_| self.is_homogeneous) {
            faults.push(format!(
                "the solution is trivial: fields of 0 meet every equation and condition, whatever `{}` is. \
                 Add a condition that fixes their size",
                unknown.name
            ));
        } else if let Some(lack) = &space.posed.lack {
            faults.push(lack.clone());
        } else if is_free {
            let what = if space.posed.has_measurements() {
                "conditions or measurements"
            } else {
                "conditions"
            };
            faults.push(format!(
                "there are too few {what}, so this is one of many solutions: it can change widely \
                 and still meet them all"
            ));
        } else if self.is_homogeneous && is_zero {
            faults.push(
                "the solution is trivial: fields of 0 meet every equation and condition. Add a source, or a \
                 condition that fixes their size"
                    .into(),
            );
        }
        if !faults.is_empty() {
            return Ok(verdict);
        }

        let (error, limit) = (Total::relative(&total.fields, false), tolerance.unwrap_or(USABLE));
        // A fit to noisy measurements cannot be more exact than they are.
        let noise = total.fields.iter().fold(0.0, |sum, own| own.noise.hypot(sum));
        let is_noise = total.fields.iter().fold(0.0, |sum, own| own.error.hypot(sum)) < 2.0 * noise;
        if !is_noise && (error > limit || error.is_nan()) {
            let what = if tolerance.is_some() { "the tolerance, " } else { "" };
            faults.push(format!("the estimated error, {error:.1e}, is above {what}{limit:e}"));
        } else if let Some((name, own)) = names()
            .zip(&total.fields)
            .find(|(_, own)| own.error > (WORST_FIELD.max(limit) * own.size).max(2.0 * own.noise))
        {
            faults.push(format!(
                "the estimated error of `{name}` is {:.0}% of its variation",
                100.0 * own.error / own.size
            ));
        }
        let terms = Vec::from_iter(system.terms().zip(roles()).zip(residuals));
        let exact = terms.iter().filter(|((_, role), _)| role.is_exact());
        let largest = exact.map(|(_, own)| own[0]).fold(0.0, f64::max);
        let is_wrong = !faults.is_empty();
        for ((term, role), [size, systematic]) in terms {
            let is_unmet = match role {
                Role::Measurement => size > MISFITS[0] || systematic > MISFITS[1],
                _ => is_wrong && size > UNMET.max(0.2 * largest) || size > WORST_FIELD,
            };
            faults.extend(
                is_unmet.then(|| format!("{}, `{}`, is not met", term.name, term.text.brief())),
            );
        }
        if is_wrong
            && self.pieces.iter().any(|own| own.defect > UNMET && own.remainder > 0.97 * own.defect)
        {
            faults.push(
                "no change of the fields meets more of them, so they seem to contradict each other"
                    .into(),
            );
        }
        Ok(verdict)
    }

    /// A term's relative residual, and its systematic part, over the windows that it counts in.
    fn residual(&self, term: usize) -> [f64; 2] {
        let each = || self.pieces.iter().filter_map(|own| Some((own.span(), own.residuals[term]?)));
        let span = each().map(|own| own.0).sum::<f64>();
        [0, 1].map(|n| each().map(|(own, sizes)| own / span * sizes[n]).sum())
    }

    /// For each field, the solution less the truth at each point. With noise, it is the size of that.
    pub fn errors(&self, space: &Space, points: &[f64]) -> Result<Vec<Vec<f64>>> {
        let (posed, mut plans) = (&space.posed, Plans::new(space, &Ranks::default()));
        let (count, fields) = (posed.variables(), posed.fields());
        let mut all = vec![vec![0.0; points.len() / count]; fields];
        let mut order = Vec::from_iter(&self.pieces);
        let start = |own: &Piece| own.function.frame.window[0].min(own.function.frame.window[1]);
        order.sort_by(|a, b| start(a).total_cmp(&start(b)));
        let mut members = vec![Vec::new(); order.len()];
        for (n, point) in points.chunks(count).enumerate() {
            let window = |time: &super::analysis::Time| {
                order[1..].partition_point(|own| start(own) <= point[time.variable])
            };
            members[posed.time.as_ref().map_or(0, window)].push(n);
        }
        for (piece, members) in order.into_iter().zip(members) {
            let rows =
                Vec::from_iter(members.iter().flat_map(|n| &points[n * count..][..count]).copied());
            for (number, direction) in piece.errors.iter().enumerate() {
                let changes = plans.tangents(
                    At { function: &piece.enriched, block: posed.of_fields(), rows: &rows },
                    direction,
                )?;
                for (&n, changes) in members.iter().zip(changes.chunks(2 * fields)) {
                    for (own, change) in all.iter_mut().zip(changes) {
                        own[n] = if number == 0 { -change } else { change.hypot(own[n]) };
                    }
                }
            }
        }
        Ok(all)
    }
}
