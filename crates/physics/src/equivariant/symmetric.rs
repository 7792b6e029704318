//! The polynomials in one set of features that turn as one degree does.

use std::collections::BTreeMap;

use super::clebsch_gordan;

/// A coefficient, a component of the result, and the components that are multiplied, in rising order.
pub type Monomial = (f64, usize, Vec<usize>);

type Polynomial = BTreeMap<(usize, Vec<usize>), f64>;

/// A basis of the polynomials of this `order`, in features of all degrees up to `highest`, that turn
/// and reflect as the spherical harmonics of degree `result` do. Each is a list of monomials, whose
/// squared coefficients sum to 1 for a mean component of the result.
///
/// These are the products of the atomic cluster expansion (Drautz, 2019), with none that follows
/// from the others.
pub fn symmetric_basis(highest: usize, order: usize, result: usize) -> Vec<Vec<Monomial>> {
    let mut lists = vec![Vec::new()];
    for _ in 0..order {
        let longer = |list: &Vec<usize>| {
            let next = list.last().copied().unwrap_or(0)..=highest;
            Vec::from_iter(next.map(|degree| [list, &[degree][..]].concat()))
        };
        lists = lists.iter().flat_map(longer).collect();
    }
    lists.retain(|degrees| (degrees.iter().sum::<usize>() + result).is_multiple_of(2));
    let mut basis = Vec::new();
    for degrees in lists {
        // Polynomials in other degrees share no monomial.
        let mut orthonormal = Vec::<Polynomial>::new();
        for polynomial in chains(&degrees, result) {
            let mut rest = polynomial.clone();
            for other in &orthonormal {
                let overlap = dot(&rest, other);
                other
                    .iter()
                    .for_each(|(key, x)| *rest.entry(key.clone()).or_default() -= overlap * x);
            }
            let length = dot(&rest, &rest).sqrt();
            if length > 1e-8 {
                rest.values_mut().for_each(|value| *value /= length);
                orthonormal.push(rest);
                let scale = ((2 * result + 1) as f64 / dot(&polynomial, &polynomial)).sqrt();
                let terms = polynomial.into_iter().filter(|(_, value)| value.abs() > 1e-12);
                basis.push(terms.map(|((own, places), x)| (x * scale, own, places)).collect());
            }
        }
    }
    basis
}

fn dot(a: &Polynomial, b: &Polynomial) -> f64 {
    a.iter().filter_map(|(key, value)| Some(value * b.get(key)?)).sum()
}

/// Every way to couple these degrees one after another, ending in `result`.
fn chains(degrees: &[usize], result: usize) -> Vec<Polynomial> {
    let Some((&last, earlier)) = degrees.split_last() else {
        return Vec::from_iter((result == 0).then(|| [((0, Vec::new()), 1.0)].into()));
    };
    let mut all = Vec::new();
    for between in result.abs_diff(last)..=(result + last).min(earlier.iter().sum()) {
        let coupling = clebsch_gordan(between, last, result);
        for start in chains(earlier, between) {
            let mut product = Polynomial::new();
            for ((own, places), value) in &start {
                for (factor, [_, b, c]) in coupling.iter().filter(|(_, [a, ..])| a == own) {
                    let mut places = [places, &[last * last + b][..]].concat();
                    places.sort_unstable();
                    *product.entry((*c, places)).or_default() += value * factor;
                }
            }
            all.push(product);
        }
    }
    all
}
