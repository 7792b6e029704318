//! Solvers and decompositions of each matrix of a batch. All work in f64, along rows.

mod cholesky;
mod eigh;
mod lu;
mod qr;
mod rows;
mod svd;
mod tridiagonal;

use std::sync::atomic::{AtomicBool, Ordering};

use smallvec::SmallVec;
use tritonia_ops::Linalg;

use crate::kernel::{elements, elements_mut};
use crate::{Disjoint, ElementType, Fault, Kernel, Outcome, Reads, Team, Writes};

const TASK_OPERATIONS: usize = 1 << 15;

/// A matrix that a method cannot take.
struct Refused;

type Done = Result<(), Refused>;

/// Applies `kind` to `count` items. Its matrix has `rows` and `columns`, and `sides` right sides.
pub fn linalg(
    element: ElementType,
    kind: Linalg,
    count: usize,
    [rows, columns, sides]: [usize; 3],
) -> Box<dyn Kernel> {
    let (n, rank) = (columns, rows.min(columns));
    let (square, factors) = (n * n, (n + Linalg::FACTOR_ROWS) * n);
    let (inputs, outputs, work): (&[_], &[_], _) = match kind {
        Linalg::Factor => (&[square], &[factors], 2 * n),
        Linalg::Substitute { .. } => (&[factors, n * sides], &[n * sides], n * sides),
        Linalg::Tridiagonal => (&[n; 4], &[n], 5 * n),
        Linalg::Determinant => (&[square], &[1; 3], factors),
        Linalg::Cholesky => (&[square], &[square], n),
        Linalg::Eigh => (&[square], &[n, square], 2 * square + 3 * n),
        Linalg::Svd => (&[rows * n], &[rows * rank, rank, n * rank], rank * (rows + n + 1)),
        Linalg::Qr => (&[rows * n], &[rows * n, square], 2 * rows * n),
        Linalg::Solve => unreachable!("a pass splits it in two"),
    };
    let operations = match kind {
        Linalg::Substitute { .. } => square * sides,
        Linalg::Tridiagonal => 30 * n,
        _ => rows * n * rank,
    };
    Box::new(EachMatrix {
        element,
        kind,
        count,
        shape: [rows, columns, sides],
        inputs: inputs.into(),
        outputs: outputs.into(),
        work,
        per_task: TASK_OPERATIONS.div_ceil(operations + 50),
    })
}

struct EachMatrix {
    element: ElementType,
    kind: Linalg,
    count: usize,
    shape: [usize; 3],
    /// The elements of one item, in each operand and each result.
    inputs: SmallVec<[usize; 4]>,
    outputs: SmallVec<[usize; 4]>,
    work: usize,
    per_task: usize,
}

impl EachMatrix {
    fn is_narrow_input(&self, number: usize) -> bool {
        let are_factors = number == 0 && matches!(self.kind, Linalg::Substitute { .. });
        self.element == ElementType::F32 && !are_factors
    }

    fn per_worker(&self) -> usize {
        let widened = self.inputs.iter().enumerate().filter(|(at, _)| self.is_narrow_input(*at));
        widened.map(|(_, len)| len).chain(&self.outputs).sum::<usize>() + self.work
    }

    fn compute(&self, x: &[&[f64]], y: &mut [&mut [f64]], work: &mut [f64]) -> Done {
        let [rows, n, sides] = self.shape;
        let epsilon = match self.element {
            ElementType::F32 => f32::EPSILON.into(),
            _ => f64::EPSILON,
        };
        let is_direct = matches!(self.kind, Linalg::Substitute { .. } | Linalg::Tridiagonal);
        if !is_direct && !x[0].iter().all(|value| value.is_finite()) {
            y.iter_mut().for_each(|result| result.fill(f64::NAN));
            return Ok(());
        }
        match (self.kind, y) {
            (Linalg::Factor, [factors]) => lu::factor(n, x[0], epsilon, factors, work),
            (Linalg::Substitute { transposed }, [y]) => {
                lu::solve([n, sides], x[0], transposed, x[1], y, work)?;
            }
            (Linalg::Tridiagonal, [y]) => tridiagonal::solve(x, epsilon, y, work)?,
            (Linalg::Determinant, [det, sign, log]) => {
                [det[0], sign[0], log[0]] = lu::determinant(n, x[0], work);
            }
            (Linalg::Cholesky, [l]) => cholesky::factor(n, x[0], epsilon, l, work)?,
            (Linalg::Eigh, [values, vectors]) => eigh::decompose(x[0], values, vectors, work)?,
            (Linalg::Svd, [u, s, v]) => svd::decompose([rows, n], x[0], [u, s, v], work)?,
            (Linalg::Qr, [q, r]) => qr::decompose([rows, n], x[0], q, r, work),
            _ => unreachable!("each kind has its own results"),
        }
        Ok(())
    }

    /// # Safety
    /// Nothing else uses this item of `outputs`.
    unsafe fn item(
        &self,
        item: usize,
        inputs: Reads,
        outputs: &[Disjoint<u8>],
        mut own: &mut [f64],
    ) -> Done {
        let mut room = |len| own.split_off_mut(..len).expect("room in the scratch");
        let mut x = SmallVec::<[&[f64]; 4]>::new();
        for (number, &len) in self.inputs.iter().enumerate() {
            x.push(if self.is_narrow_input(number) {
                let narrow = &elements::<f32>(inputs[number], self.count * len)[item * len..];
                let wide = room(len);
                wide.iter_mut().zip(narrow).for_each(|(wide, &narrow)| *wide = narrow.into());
                wide
            } else {
                &elements(inputs[number], self.count * len)[item * len..][..len]
            });
        }
        let mut y: SmallVec<[_; 4]> = self.outputs.iter().map(|&len| room(len)).collect();
        self.compute(&x, &mut y, room(self.work))?;
        let is_wide = self.element == ElementType::F64 || self.kind == Linalg::Factor;
        for (output, result) in outputs.iter().zip(y) {
            let bytes = result.len() * if is_wide { 8 } else { 4 };
            // SAFETY: the caller vouches for the item.
            let place = unsafe { output.part(item * bytes..(item + 1) * bytes) };
            if is_wide {
                elements_mut(place, result.len()).copy_from_slice(result);
            } else {
                let narrow = elements_mut::<f32>(place, result.len()).iter_mut();
                narrow.zip(result).for_each(|(narrow, wide)| *narrow = *wide as f32);
            }
        }
        Ok(())
    }
}

impl Kernel for EachMatrix {
    fn scratch_bytes(&self, threads: usize) -> usize {
        threads * self.per_worker() * size_of::<f64>()
    }

    fn run(&self, inputs: Reads, outputs: Writes, scratch: &mut [u8], team: Team) -> Outcome {
        if self.outputs.iter().all(|&len| len == 0) {
            return Ok(());
        }
        let outputs: SmallVec<[_; 4]> = outputs.iter_mut().map(|it| Disjoint::new(it)).collect();
        let scratch = elements_mut(scratch, team.threads() * self.per_worker());
        let (tasks, is_refused) = (self.count.div_ceil(self.per_task), AtomicBool::new(false));
        team.run_with_scratch(tasks, scratch, self.per_worker(), |task, own| {
            let mut items = task * self.per_task..self.count.min((task + 1) * self.per_task);
            // SAFETY: each item belongs to one task.
            if items.any(|item| unsafe { self.item(item, inputs, &outputs, own) }.is_err()) {
                is_refused.store(true, Ordering::Relaxed);
            }
        });
        match is_refused.into_inner() {
            true => Err(Fault::Matrix(self.kind)),
            false => Ok(()),
        }
    }
}
