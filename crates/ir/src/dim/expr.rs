//! Integer polynomials over axis lengths, in a normal form so that `==` finds equal ones.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// The number of a free axis length within one graph.
pub type Symbol = u32;

/// An axis length, stride or offset.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Expr {
    /// A known number.
    Constant(i64),
    /// A free length.
    Symbol(Symbol),
    /// Anything else: terms sorted by their factors, none of them zero.
    Sum(Arc<[Term]>),
}

/// A coefficient times factors.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term {
    /// Sorted, and repeated for a power.
    pub factors: Vec<Factor>,
    /// Never zero.
    pub coefficient: i64,
}

/// What a polynomial cannot take apart.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Factor {
    /// A free length.
    Symbol(Symbol),
    /// Rounded down.
    Quotient(Expr, Expr),
    /// The larger of two.
    Max(Expr, Expr),
}

/// What an [`Expr`] can be evaluated in: numbers, or other expressions.
pub trait Arithmetic: Sized {
    /// A known number.
    fn constant(value: i64) -> Self;
    /// The sum.
    fn plus(&self, other: &Self) -> Self;
    /// The product.
    fn times(&self, other: &Self) -> Self;
    /// The quotient, rounded down.
    fn over(&self, other: &Self) -> Self;
    /// The larger.
    fn at_least(&self, other: &Self) -> Self;
}

// Saturation turns an absurd size from a file into a refusal further on, not into a wrap.
impl Arithmetic for i64 {
    fn constant(value: i64) -> Self {
        value
    }

    fn plus(&self, other: &Self) -> Self {
        self.saturating_add(*other)
    }

    fn times(&self, other: &Self) -> Self {
        self.saturating_mul(*other)
    }

    fn over(&self, other: &Self) -> Self {
        let truncated = self.checked_div(*other).unwrap_or(0);
        let inexact = self.checked_rem(*other).unwrap_or(0) != 0;
        truncated - i64::from(inexact && (*self < 0) != (*other < 0))
    }

    fn at_least(&self, other: &Self) -> Self {
        *self.max(other)
    }
}

impl Arithmetic for Expr {
    fn constant(value: i64) -> Self {
        Self::Constant(value)
    }

    fn plus(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => Self::Constant(a.plus(b)),
            (Self::Constant(0), same) | (same, Self::Constant(0)) => same.clone(),
            _ => Self::from_terms(self.terms().into_iter().chain(other.terms())),
        }
    }

    fn times(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => Self::Constant(a.times(b)),
            (Self::Constant(1), same) | (same, Self::Constant(1)) => same.clone(),
            _ => {
                let (left, right) = (self.terms(), other.terms());
                Self::from_terms(left.iter().flat_map(|a| right.iter().map(|b| a.times(b))))
            }
        }
    }

    fn over(&self, other: &Self) -> Self {
        if let (Self::Constant(a), Self::Constant(b)) = (self, other) {
            return Self::Constant(a.over(b));
        }
        self.exact_quotient(other).unwrap_or_else(|| match *other {
            Self::Constant(divisor) if divisor > 0 => self.over_positive(divisor),
            _ => Factor::Quotient(self.clone(), other.clone()).into(),
        })
    }

    fn at_least(&self, other: &Self) -> Self {
        // Lengths are not negative, so a difference whose terms share a sign decides.
        let difference = self.plus(&other.times(&Self::Constant(-1))).terms();
        let plain = |term: &Term| term.factors.iter().all(|f| matches!(f, Factor::Symbol(_)));
        if difference.iter().all(|term| plain(term) && term.coefficient > 0) {
            self.clone()
        } else if difference.iter().all(|term| plain(term) && term.coefficient < 0) {
            other.clone()
        } else {
            Factor::Max(self.min(other).clone(), self.max(other).clone()).into()
        }
    }
}

impl From<Factor> for Expr {
    fn from(factor: Factor) -> Self {
        Self::from_terms([Term { factors: vec![factor], coefficient: 1 }])
    }
}

impl Term {
    fn times(&self, other: &Self) -> Self {
        let mut factors = [self.factors.as_slice(), &other.factors].concat();
        factors.sort();
        Self { factors, coefficient: self.coefficient.times(&other.coefficient) }
    }

    fn exact_quotient(mut self, divisor: &Self) -> Option<Self> {
        for factor in &divisor.factors {
            self.factors.remove(self.factors.iter().position(|own| own == factor)?);
        }
        let divides = self.coefficient.checked_rem(divisor.coefficient)? == 0;
        divides.then(|| Self { coefficient: self.coefficient / divisor.coefficient, ..self })
    }
}

impl Expr {
    fn terms(&self) -> Vec<Term> {
        match *self {
            Self::Constant(0) => Vec::new(),
            Self::Constant(coefficient) => vec![Term { factors: Vec::new(), coefficient }],
            Self::Symbol(symbol) => {
                vec![Term { factors: vec![Factor::Symbol(symbol)], coefficient: 1 }]
            }
            Self::Sum(ref terms) => terms.to_vec(),
        }
    }

    fn from_terms(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut merged = BTreeMap::<_, i64>::new();
        for term in terms {
            let total = merged.entry(term.factors).or_default();
            *total = total.plus(&term.coefficient);
        }
        let terms: Vec<_> = (merged.into_iter())
            .filter(|&(_, coefficient)| coefficient != 0)
            .map(|(factors, coefficient)| Term { factors, coefficient })
            .collect();
        match terms.as_slice() {
            [] => Self::Constant(0),
            [term] => match (term.factors.as_slice(), term.coefficient) {
                ([], value) => Self::Constant(value),
                (&[Factor::Symbol(symbol)], 1) => Self::Symbol(symbol),
                _ => Self::Sum(terms.into()),
            },
            _ => Self::Sum(terms.into()),
        }
    }

    /// Moves whole multiples of `divisor` out of the quotient, so that `(2n + 1) / 2` is `n`.
    fn over_positive(&self, divisor: i64) -> Self {
        let part = |take: fn(i64, i64) -> i64| {
            Self::from_terms(
                (self.terms().into_iter())
                    .map(|term| Term { coefficient: take(term.coefficient, divisor), ..term }),
            )
        };
        let whole = part(i64::div_euclid);
        match part(i64::rem_euclid) {
            Self::Constant(_) => whole,
            rest => whole.plus(&Factor::Quotient(rest, Self::Constant(divisor)).into()),
        }
    }

    /// The quotient, where `divisor` can be seen to divide this for all lengths.
    pub fn exact_quotient(&self, divisor: &Self) -> Option<Self> {
        let divisor_terms = divisor.terms();
        let leading = |terms: &[Term]| {
            terms.iter().max_by_key(|term| (term.factors.len(), &term.factors)).cloned()
        };
        let divisor_lead = leading(&divisor_terms)?;
        let (mut quotient, mut rest) = (Self::Constant(0), self.clone());
        while let Some(lead) = leading(&rest.terms()) {
            let step = Self::from_terms([lead.clone().exact_quotient(&divisor_lead)?]);
            rest = rest.plus(&step.times(divisor).times(&Self::Constant(-1)));
            if rest.terms().iter().any(|term| term.factors == lead.factors) {
                return None; // A coefficient saturated.
            }
            quotient = quotient.plus(&step);
        }
        Some(quotient)
    }

    /// The value, given the value of each symbol.
    pub fn evaluate<T: Arithmetic>(&self, symbol: &dyn Fn(Symbol) -> T) -> T {
        let factor = |factor: &Factor| match factor {
            Factor::Symbol(number) => symbol(*number),
            Factor::Quotient(a, b) => a.evaluate(symbol).over(&b.evaluate(symbol)),
            Factor::Max(a, b) => a.evaluate(symbol).at_least(&b.evaluate(symbol)),
        };
        let term = |term: &Term| {
            let start = T::constant(term.coefficient);
            term.factors.iter().fold(start, |product, next| product.times(&factor(next)))
        };
        match self {
            Self::Constant(value) => T::constant(*value),
            Self::Symbol(number) => symbol(*number),
            Self::Sum(terms) => terms.iter().fold(T::constant(0), |sum, t| sum.plus(&term(t))),
        }
    }

    /// Calls `visit` for each occurrence of a symbol.
    pub fn for_each_symbol(&self, visit: &mut dyn FnMut(Symbol)) {
        match self {
            Self::Constant(_) => {}
            Self::Symbol(symbol) => visit(*symbol),
            Self::Sum(terms) => {
                for factor in terms.iter().flat_map(|term| &term.factors) {
                    match factor {
                        Factor::Symbol(symbol) => visit(*symbol),
                        Factor::Quotient(a, b) | Factor::Max(a, b) => {
                            a.for_each_symbol(visit);
                            b.for_each_symbol(visit);
                        }
                    }
                }
            }
        }
    }

    /// Whether `symbol` occurs.
    pub fn mentions(&self, symbol: Symbol) -> bool {
        let mut found = false;
        self.for_each_symbol(&mut |other| found |= other == symbol);
        found
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factor = |factor: &Factor| match factor {
            Factor::Symbol(symbol) => format!("n{symbol}"),
            Factor::Quotient(a, b) => format!("floor(({a})/({b}))"),
            Factor::Max(a, b) => format!("max({a}, {b})"),
        };
        let term = |term: &Term| {
            let shown = term.coefficient != 1 || term.factors.is_empty();
            let coefficient = shown.then(|| term.coefficient.to_string());
            coefficient.into_iter().chain(term.factors.iter().map(factor)).collect::<Vec<_>>()
        };
        let terms: Vec<_> = self.terms().iter().rev().map(|t| term(t).join("*")).collect();
        f.write_str(&if terms.is_empty() { "0".into() } else { terms.join("+").replace("+-", "-") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same random formula, as an expression and as a number.
    fn random_formula(
        below: &mut dyn FnMut(usize) -> usize,
        depth: usize,
        lengths: &[i64],
    ) -> (Expr, i64) {
        if depth == 0 {
            let (symbol, value) = (below(2 * lengths.len()), below(9) as i64 - 3);
            return match lengths.get(symbol) {
                Some(&length) => (Expr::Symbol(symbol as Symbol), length),
                None => (Expr::Constant(value), value),
            };
        }
        let (a, x) = random_formula(below, depth - 1, lengths);
        let (b, y) = random_formula(below, depth - 1, lengths);
        match below(4) {
            0 => (a.times(&b), x * y),
            1 if y != 0 => (a.over(&b), (x as f64 / y as f64).floor() as i64),
            2 => (a.at_least(&b), x.max(y)),
            _ => (a.plus(&b), x + y),
        }
    }

    #[test]
    fn normal_form_keeps_the_value() {
        let mut counter = 0;
        let mut below = |limit| {
            counter += 1;
            tritonia_ops::Binary::random_bits(1, counter) as usize % limit
        };
        for _ in 0..3000 {
            let lengths = [below(12) as i64, below(12) as i64];
            let (expr, value) = random_formula(&mut below, 3, &lengths);
            assert_eq!(expr.evaluate(&|symbol| lengths[symbol as usize]), value, "{expr}");
        }
    }

    #[test]
    fn polynomials_divide_exactly() {
        let (n, m) = (Expr::Symbol(0), Expr::Symbol(1).plus(&Expr::Constant(2)));
        assert_eq!(n.times(&m).times(&m).exact_quotient(&m), Some(n.times(&m)));
        assert_eq!(m.exact_quotient(&n), None);
    }
}
