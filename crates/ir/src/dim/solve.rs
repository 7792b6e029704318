//! Eliminates the symbols that a recording has shown to equal something else.

use super::Dim;
use super::expr::{Expr, Symbol};

/// What each symbol is known to be.
pub struct Solution {
    sizes: Vec<usize>,
    replacements: Vec<Option<Dim>>,
}

impl Solution {
    /// An equality with no bare symbol on either side is left unused: shape rules check it again.
    pub fn new(sizes: &[usize], equalities: &[(Dim, Dim)]) -> Self {
        let mut solution = Self { sizes: sizes.to_vec(), replacements: vec![None; sizes.len()] };
        for (a, b) in equalities {
            let (a, b) = (solution.apply(a), solution.apply(b));
            let isolated = |side: &Dim, other: &Dim| match side.expr {
                Expr::Symbol(symbol) if !other.expr.mentions(symbol) => {
                    Some((symbol, other.clone()))
                }
                _ => None,
            };
            // Replacing the later symbol keeps chains of replacements short.
            let choices = isolated(&a, &b).into_iter().chain(isolated(&b, &a));
            if let Some((symbol, replacement)) = choices.max_by_key(|&(symbol, _)| symbol) {
                solution.replacements[symbol as usize] = Some(replacement);
            }
        }
        solution
    }

    /// `dim` in the symbols that remain.
    pub fn apply(&self, dim: &Dim) -> Dim {
        dim.expr.evaluate(&|symbol| self.resolve(symbol))
    }

    fn resolve(&self, symbol: Symbol) -> Dim {
        match &self.replacements[symbol as usize] {
            Some(replacement) => self.apply(replacement),
            None => Dim::symbol(symbol, self.sizes[symbol as usize]),
        }
    }
}
