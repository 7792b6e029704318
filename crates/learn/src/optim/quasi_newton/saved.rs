//! A line search's part of a checkpoint.

use std::collections::BTreeMap;

use tritonia_core::internal::{RankTwo, Symmetric, elements};
use tritonia_core::{Error, Result, Tensor, bail, ensure};

use super::{InverseHessian, Pair, Point, QuasiNewton, Stall, Update};

const NUMBERS: &str = "numbers";
const KNOWN: &str = "known";
const PAIRS: &str = "pairs";
const PENDING: &str = "pending";
const MATRIX: &str = "matrix";

const STALLS: [Option<Stall>; 4] =
    [None, Some(Stall::ZeroGradient), Some(Stall::NoDecrease), Some(Stall::NotFinite)];

const DAMAGED: &str = "the state of its line search is damaged";

/// Each part of the state is a record of one number and some vectors.
fn record(number: f64, vectors: &[&[f64]]) -> Vec<f64> {
    [&[number][..], &vectors.concat()].concat()
}

fn records<const N: usize>(stored: &[f64], size: usize) -> Result<Vec<(f64, [Vec<f64>; N])>> {
    let length = size.saturating_mul(N).saturating_add(1);
    ensure!(stored.len().is_multiple_of(length), "{DAMAGED}");
    let vectors = |record: &[f64]| std::array::from_fn(|n| record[1 + n * size..][..size].to_vec());
    Ok(stored.chunks(length).map(|record| (record[0], vectors(record))).collect())
}

impl QuasiNewton {
    pub(super) fn saved_state(&self) -> [(String, Tensor); 5] {
        let stall = STALLS.iter().position(|&stall| stall == self.stall).unwrap_or(0);
        let (size, evaluations) = (self.size as f64, self.evaluations as f64);
        let numbers = [size, evaluations, self.steady.into(), stall as f64, self.decrease];
        let known = self.known.iter().flat_map(|at| record(at.loss, &[&at.position, &at.gradient]));
        let InverseHessian { pairs, dense } = &self.curvature;
        let pairs =
            pairs.iter().flat_map(|pair| record(pair.predicted, &[&pair.step, &pair.change]));
        let pending = dense.iter().flat_map(|(_, RankTwo { scale, left, right })| {
            record(*scale, &[&left[0], &left[1], &right[0], &right[1]])
        });
        [
            (NUMBERS, &numbers[..]),
            (KNOWN, &known.collect::<Vec<_>>()),
            (PAIRS, &pairs.collect::<Vec<_>>()),
            (PENDING, &pending.collect::<Vec<_>>()),
            (MATRIX, dense.as_ref().map_or(&[], |(matrix, _)| matrix.stored())),
        ]
        .map(|(name, numbers)| (name.to_owned(), Tensor::vector(numbers)))
    }

    /// This update, in a state that [`QuasiNewton::saved_state`] gave.
    pub(super) fn restored(&self, state: &BTreeMap<String, Tensor>) -> Result<Self> {
        let part =
            |name: &str| elements::<f64>(state.get(name).ok_or_else(|| Error::new(DAMAGED))?);
        let &[size, evaluations, steady, stall, decrease] = part(NUMBERS)? else {
            bail!("{DAMAGED}");
        };
        ensure!((0.0..=i64::MAX as f64).contains(&evaluations), "{DAMAGED}");
        let size = size as usize;
        let known = records(part(KNOWN)?, size)?.pop();
        let known = known.map(|(loss, [position, gradient])| Point { position, loss, gradient });
        // The history may have been shortened since.
        let kept = if let Update::Limited(history) = self.update { history } else { 1 };
        let pairs = records(part(PAIRS)?, size)?.into_iter().rev().take(kept).rev();
        let pairs = pairs.map(|(predicted, [step, change])| Pair { step, change, predicted });
        let mut curvature = InverseHessian { pairs: pairs.collect(), dense: None };
        if let Some((scale, [s, v, a, b])) = records(part(PENDING)?, size)?.pop() {
            let Some(matrix) = Symmetric::from_stored(size, part(MATRIX)?) else {
                bail!("{DAMAGED}");
            };
            curvature.dense = Some((matrix, RankTwo { scale, left: [s, v], right: [a, b] }));
        }
        Ok(Self {
            update: self.update,
            size,
            curvature,
            known,
            steady: steady != 0.0,
            decrease,
            stall: STALLS.get(stall as usize).copied().flatten(),
            evaluations: evaluations as u64,
        })
    }
}
