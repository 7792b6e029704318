//! Batched matrix products of strided operands.

mod bands;
mod block;
mod float;
mod integer;
mod operands;

use smallvec::SmallVec;

use crate::{ElementType, InstructionSet, Kernel, View};
use float::FloatProduct;
use integer::integer_product;
use operands::Operands;

/// `out[batch.., m, n] = a[batch.., m, k] b[batch.., k, n] + addend[batch.., m, n]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct MatMulShape {
    pub batch: SmallVec<[usize; 4]>,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub a: View,
    pub b: View,
    pub addend: Option<View>,
}

/// The product of the inputs `[a, b]`, or `[a, b, addend]` if the shape has an addend.
///
/// A row has the same bits whatever the number of rows, unless `a` is transposed, or `b` is
/// transposed and there are only a few rows.
///
/// # Panics
/// On booleans, or if a view has the wrong rank or reaches before the start of its buffer.
pub fn matmul(isa: InstructionSet, element: ElementType, shape: &MatMulShape) -> Box<dyn Kernel> {
    let operands = Operands::new(shape);
    match element {
        ElementType::F32 => Box::new(FloatProduct::<f32>::new(isa, operands)),
        ElementType::F64 => Box::new(FloatProduct::<f64>::new(isa, operands)),
        ElementType::I64 => integer_product(operands),
        ElementType::Bool => panic!("booleans have no matrix product"),
    }
}
