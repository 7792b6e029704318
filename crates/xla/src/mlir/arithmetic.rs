//! Elementwise operations and products. Operands broadcast from rank 0, and along axes of length 1.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::order::kept_apart;
use super::{Array, Element, Type, list};

const TERMS_IN_A_PIECE: usize = 2048;
const MOST_PIECES_IN_A_ROW: usize = 4;

/// An array, or a number that takes the type of one.
pub trait Operand<'b> {
    fn beside(self, other: Array<'b>) -> Array<'b>;
}

impl<'b> Operand<'b> for Array<'b> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, other: Array<'b>) -> Array<'b> {
        other.builder.number(self, other.element())
    }
}

impl<'b> Operand<'b> for usize {
    fn beside(self, other: Array<'b>) -> Array<'b> {
        (self as f64).beside(other)
    }
}

impl<'b> Operand<'b> for i32 {
    fn beside(self, other: Array<'b>) -> Array<'b> {
        f64::from(self).beside(other)
    }
}

fn aligned<const N: usize>(operands: [Array<'_>; N]) -> [Array<'_>; N] {
    let wider = |a: Vec<usize>, b: Vec<usize>| match a.is_empty() || b.is_empty() {
        true => [a, b].concat(),
        false => a.into_iter().zip(b).map(|(a, b)| if a == 1 { b } else { a }).collect(),
    };
    let shape = operands.iter().map(|own| own.shape()).fold(Vec::new(), wider);
    operands.map(|own| own.broadcast(&shape))
}

impl<'b> Array<'b> {
    pub fn map(self, name: &str) -> Self {
        self.builder.apply((name, ""), &kept_apart(name, [self]), self.ty())
    }

    pub fn zip(self, name: &str, other: impl Operand<'b>) -> Self {
        let operands = aligned(kept_apart(name, [self, other.beside(self)]));
        self.builder.apply((name, ""), &operands, operands[0].ty())
    }

    /// `direction` is one of `EQ`, `NE`, `LT`, `LE`, `GT` and `GE`.
    pub fn is(self, direction: &str, other: impl Operand<'b>) -> Self {
        let operands = aligned([self, other.beside(self)]);
        let direction =
            format!("comparison_direction = #stablehlo<comparison_direction {direction}>");
        self.builder.apply(
            ("compare", &direction),
            &operands,
            Type(Element::Bool, operands[0].shape()),
        )
    }

    pub fn is_nan(self) -> Self {
        self.is("NE", self)
    }

    pub fn is_finite(self) -> Self {
        self.abs().is("LT", f64::INFINITY)
    }

    pub fn select(self, if_true: Self, if_false: impl Operand<'b>) -> Self {
        let operands = aligned([self, if_true, if_false.beside(if_true)]);
        self.builder.apply(("select", ""), &operands, operands[1].ty())
    }

    pub fn abs(self) -> Self {
        self.map("abs")
    }

    pub fn sqrt(self) -> Self {
        self.map("sqrt")
    }

    pub fn exp(self) -> Self {
        self.map("exponential")
    }

    /// Itself, negated where `other` is negative.
    pub fn signed_as(self, other: Self) -> Self {
        other.is("LT", 0).select(-self, self)
    }

    pub fn cast(self, element: Element) -> Self {
        match element {
            _ if element == self.element() => self,
            Element::Bool => self.is("NE", 0),
            _ => self.convert("convert", element),
        }
    }

    /// An operation that changes the type of the elements.
    pub fn convert(self, name: &str, element: Element) -> Self {
        self.builder.apply((name, ""), &[self], Type(element, self.shape()))
    }

    /// The bits of a float as an integer.
    pub fn bits(self) -> Self {
        match self.element() {
            Element::F32 => self.convert("bitcast_convert", Element::I32),
            Element::F64 => self.convert("bitcast_convert", Element::I64),
            _ => self,
        }
    }

    /// Of the matrices on the last two axes. `precision` is `DEFAULT` or `HIGHEST`.
    pub fn matmul(self, other: Self, precision: &str) -> Self {
        let (rows, columns) = (self.rank() - 2, self.rank() - 1);
        // XLA may add the terms of a product one by one, but adds those of a sum as a tree.
        let (terms, narrower) =
            (self.length(columns), self.length(rows).min(other.length(columns)));
        let piece = narrower.max(TERMS_IN_A_PIECE);
        if self.element() == Element::F32 && terms > MOST_PIECES_IN_A_ROW * piece {
            let pieces = terms.div_ceil(piece);
            let cut = |own: Self, axis| {
                let whole = own.spread(axis, [0, 1], pieces * piece, 0.0);
                whole.regroup(axis..axis + 1, &[pieces, piece]).move_axis(axis, rows)
            };
            let each = cut(self, columns).matmul(cut(other, rows), precision);
            return each.sum(rows).regroup(rows..columns, &[]);
        }
        let batch = match list(0..rows) {
            none if none.is_empty() => none,
            axes => {
                format!("lhs_batching_dimensions = [{axes}], rhs_batching_dimensions = [{axes}], ")
            }
        };
        let attributes = format!(
            "dot_dimension_numbers = #stablehlo.dot<{batch}lhs_contracting_dimensions = [{columns}], \
             rhs_contracting_dimensions = [{rows}]>, precision_config = [#stablehlo<precision \
             {precision}>, #stablehlo<precision {precision}>]"
        );
        let ty = Type(self.element(), self.shape_with(columns, other.length(columns)));
        self.builder.apply(("dot_general", &attributes), &[self, other], ty)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $name:literal),*) => {$(
        impl<'b, T: Operand<'b>> $operator<T> for Array<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.zip($name, other)
            }
        }
    )*};
}

operators!(
    Add add "add", Sub sub "subtract", Mul mul "multiply", Div div "divide",
    BitAnd bitand "and", BitOr bitor "or"
);

impl Neg for Array<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map("negate")
    }
}

impl Not for Array<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.map("not")
    }
}
