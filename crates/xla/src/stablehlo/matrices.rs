//! The operations on matrices: their batch axes, their types, and what is refused.

use tritonia_ir::DType;
use tritonia_ir::graph::{Linalg, Node};

use super::linalg::{Factors, elimination, orthogonal, tridiagonal};
use super::{Emitter, Operand, Scope};
use crate::mlir::{Array, Combiner, Element};

impl<'b> Emitter<'b> {
    pub(super) fn linalg(
        &self,
        kind: Linalg,
        node: &Node,
        x: &[Operand<'_, 'b>],
        scope: &mut Scope<'b>,
    ) -> Vec<Array<'b>> {
        let batch = x[0].1.rank() - kind.item_rank();
        let epsilon = if x[0].1.dtype == DType::F32 { f32::EPSILON.into() } else { f64::EPSILON };
        let wide = Vec::from_iter(x.iter().map(|Operand(own, _)| {
            let count = own.shape()[..batch].iter().product();
            let matrices = own.cast(Element::F64).regroup(0..batch, &[count]);
            if kind == Linalg::Tridiagonal { matrices.regroup(2..2, &[1]) } else { matrices }
        }));
        let a = if kind == Linalg::Tridiagonal { tridiagonal::bands(&wide) } else { wide[0] };
        let is_finite = a.is_finite().reduce(Combiner::Min, &[1, 2]);
        let a = is_finite.select(a, 0);
        let mut factors =
            || *scope.factors.entry(node.operands[0]).or_insert_with(|| Factors::of(a));
        let (results, is_refused) = match kind {
            Linalg::Solve => {
                let factors = factors();
                (vec![factors.solve(wide[1])], Some(factors.is_singular(epsilon)))
            }
            Linalg::Determinant if a.length(1) == 0 => {
                ([1.0, 1.0, 0.0].map(|own| is_finite.cast(Element::F64) * own).into(), None)
            }
            Linalg::Determinant => (factors().determinant().into(), None),
            Linalg::Tridiagonal => tridiagonal::solve(a, wide[3], epsilon),
            Linalg::Cholesky => elimination::cholesky(a, epsilon),
            Linalg::Eigh => orthogonal::eigh(a),
            Linalg::Svd => orthogonal::svd(a),
            Linalg::Qr => (orthogonal::qr(a).into(), None),
            Linalg::Factor | Linalg::Substitute { .. } => {
                unreachable!("only the CPU's passes make it")
            }
        };
        is_refused.into_iter().for_each(|own| self.refuse(kind, own & is_finite, x[0].1));
        let finished = results.into_iter().zip(&node.types).map(|(own, ty)| {
            is_finite.select(own, f64::NAN).cast(ty.dtype.into()).reshape(&self.type_of(ty).1)
        });
        finished.collect()
    }
}
