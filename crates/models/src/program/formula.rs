//! Takes the formula of a length apart into single steps, for formats that list them one by one.

use tritonia_core::dim::expr::{Expr, Factor};

/// One step of a formula, on the results `T` of earlier ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Step<T> {
    Number(i64),
    /// The free length of this number.
    Free(usize),
    Add(T, T),
    Multiply(T, T),
    FloorDivide(T, T),
    Max(T, T),
}

/// Gives each step of `formula` to `take`, operands first, and returns the result of the last.
pub(crate) fn unfold<T>(formula: &Expr, take: &mut dyn FnMut(Step<T>) -> T) -> T {
    let terms = match formula {
        &Expr::Constant(number) => return take(Step::Number(number)),
        &Expr::Symbol(symbol) => return take(Step::Free(symbol as usize)),
        Expr::Sum(terms) => terms,
    };
    let mut sum = None;
    for term in terms.iter() {
        let shown = term.coefficient != 1 || term.factors.is_empty();
        let mut product = shown.then(|| take(Step::Number(term.coefficient)));
        for factor in &term.factors {
            let step = match factor {
                &Factor::Symbol(symbol) => Step::Free(symbol as usize),
                Factor::Quotient(a, b) => Step::FloorDivide(unfold(a, take), unfold(b, take)),
                Factor::Max(a, b) => Step::Max(unfold(a, take), unfold(b, take)),
            };
            let factor = take(step);
            product = Some(match product {
                Some(product) => take(Step::Multiply(product, factor)),
                None => factor,
            });
        }
        sum = match (sum, product) {
            (Some(sum), Some(product)) => Some(take(Step::Add(sum, product))),
            (sum, product) => sum.or(product),
        };
    }
    sum.unwrap_or_else(|| take(Step::Number(0)))
}
