//! The shape rules of solvers and decompositions.

use smallvec::smallvec;

use super::{Linalg, PerOutput, Type, shapes_match};
use crate::{DType, Dim, Result, bail, ensure};

pub(super) fn infer(kind: Linalg, operands: &[&Type]) -> Result<PerOutput<Type>> {
    let Some(&a) = operands.first() else { bail!("the operation needs a matrix") };
    for operand in operands {
        ensure!(operand.dtype.is_float(), "needs f32 or f64, not {}: use `cast`", operand.dtype);
    }
    if let (Linalg::Tridiagonal, [_, _, _, b]) = (kind, operands) {
        let fit = b.rank() > 0 && operands.iter().all(|operand| operand.matches(b));
        ensure!(fit, "the diagonals and the right side must be alike, not {operands:?}");
        return Ok(smallvec![(*b).clone()]);
    }
    let [batch @ .., rows, columns] = &*a.shape else { bail!("needs a matrix, not {:?}", a.shape) };
    let each = |item: &[&Dim]| Type::new(a.dtype, batch.iter().chain(item.iter().copied()));
    if !matches!(kind, Linalg::Svd | Linalg::Qr | Linalg::Substitute { .. }) {
        ensure!(rows.matches(columns), "needs a square matrix, not {:?}", a.shape);
    }
    Ok(match (kind, &operands[1..]) {
        (Linalg::Solve | Linalg::Substitute { .. }, &[b]) => {
            let fits = matches!(&*b.shape, [own @ .., n, _] if shapes_match(own, batch) && n.matches(columns));
            ensure!(fits && (kind != Linalg::Solve || a.dtype == b.dtype), "{b} does not fit {a}");
            smallvec![b.clone()]
        }
        (Linalg::Factor, []) => {
            smallvec![each(&[&(rows + Linalg::FACTOR_ROWS), rows]).with_dtype(DType::F64)]
        }
        (Linalg::Determinant, []) => smallvec![each(&[]); 3],
        (Linalg::Cholesky, []) => smallvec![a.clone()],
        (Linalg::Eigh, []) => smallvec![each(&[rows]), a.clone()],
        (Linalg::Svd, []) => {
            let rank = &rows.min(columns);
            smallvec![each(&[rows, rank]), each(&[rank]), each(&[columns, rank])]
        }
        (Linalg::Qr, []) => {
            let is_tall = rows.max(columns).matches(rows);
            ensure!(is_tall, "needs at least as many rows as columns, not {:?}", a.shape);
            smallvec![a.clone(), each(&[columns, columns])]
        }
        _ => bail!("the operation does not take {} operands", operands.len()),
    })
}
