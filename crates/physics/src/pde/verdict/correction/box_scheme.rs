//! Solves linear differential equations along a line, by Keller's box scheme. It neither damps nor
//! grows a wave, and takes conditions at any node.

/// `coefficients · derivatives = value`. The derivatives are those of each field in turn, from the
/// field itself up to its order.
#[derive(Clone)]
pub(super) struct LinearEquation {
    pub coefficients: Vec<f64>,
    pub value: f64,
}

/// Where each field itself is among the derivatives.
pub(super) fn positions(orders: &[usize]) -> Vec<usize> {
    (0..orders.len()).map(|n| n + orders[..n].iter().sum::<usize>()).collect()
}

/// The derivatives in the middle of each cell, or `None` if the relations do not determine them.
///
/// `equations` has one for each field in each cell. `conditions` come with the number of their
/// node, and are as many as the sum of the orders.
pub(super) fn solve(
    orders: &[usize],
    nodes: &[f64],
    equations: &[Vec<LinearEquation>],
    conditions: &[(usize, LinearEquation)],
) -> Option<Vec<Vec<f64>>> {
    // A field's highest derivative is unknown in each cell, and the others at each node.
    let is_highest = Vec::from_iter(orders.iter().flat_map(|&n| (0..=n).map(move |k| k == n)));
    let width = is_highest.len();
    let uses_highest = |(_, own): &(usize, LinearEquation)| {
        own.coefficients.iter().zip(&is_highest).any(|(&factor, &is)| is && factor != 0.0)
    };
    // Where a field is fixed only up to a constant, rounding would choose one.
    let all = || equations.iter().flatten().chain(conditions.iter().map(|(_, own)| own));
    let is_free = |n: usize| all().all(|own| own.coefficients[n] == 0.0);
    if conditions.iter().any(uses_highest) || positions(orders).into_iter().any(is_free) {
        return None;
    }
    // A row has the factors of one node's unknowns, those of the next, and its value.
    let row = |entries: &mut dyn Iterator<Item = (usize, f64)>, value: f64| {
        let mut row = vec![0.0; 2 * width + 1];
        entries.for_each(|(column, factor)| row[column] += factor);
        // Rows are scaled only here: scaling them during elimination would make the pivoting pick
        // the unstable direction.
        let largest = row.iter().fold(0.0, |most, own| own.abs().max(most));
        row[2 * width] = value;
        row.iter_mut().for_each(|own| *own /= largest);
        row
    };
    let middle = |n: usize, factor: f64| {
        [n, if is_highest[n] { n } else { n + width }].map(|column| (column, factor / 2.0))
    };
    let (mut open, mut pivots) = (Vec::new(), Vec::new());
    for (node, place) in nodes.iter().enumerate() {
        for (_, own) in conditions.iter().filter(|(at, _)| *at == node) {
            open.push(row(&mut own.coefficients.iter().copied().enumerate(), own.value));
        }
        if let Some(next) = nodes.get(node + 1) {
            for own in &equations[node] {
                let entries = own.coefficients.iter().enumerate();
                open.push(row(&mut entries.flat_map(|(n, &by)| middle(n, by)), own.value));
            }
            for n in (0..width).filter(|&n| !is_highest[n]) {
                let rise = [(n, -1.0), (n + width, 1.0)].into_iter();
                open.push(row(&mut rise.chain(middle(n + 1, place - next)), 0.0));
            }
        } else {
            let spare = (0..width).filter(|&n| is_highest[n]);
            open.extend(spare.map(|n| row(&mut [(n, 1.0)].into_iter(), 0.0)));
        }
        pivots.push(eliminate(&mut open, width)?);
    }

    let (mut unknowns, mut middles) = (vec![0.0; 2 * width], Vec::new());
    for rows in pivots.iter().rev() {
        unknowns.copy_within(..width, width);
        for (n, row) in rows.iter().enumerate().rev() {
            let known: f64 = (n + 1..2 * width).map(|column| row[column] * unknowns[column]).sum();
            unknowns[n] = (row[2 * width] - known) / row[n];
        }
        let value = |n| middle(n, 1.0).iter().map(|&(column, by)| by * unknowns[column]).sum();
        middles.push(Vec::from_iter((0..width).map(value)));
    }
    Some(middles.into_iter().skip(1).rev().collect())
}

/// Takes a pivot for each of the first `width` columns. The rows that are left move on by a node.
fn eliminate(open: &mut Vec<Vec<f64>>, width: usize) -> Option<Vec<Vec<f64>>> {
    let mut pivots = Vec::new();
    for n in 0..width {
        let best = (0..open.len()).max_by(|&a, &b| open[a][n].abs().total_cmp(&open[b][n].abs()));
        let pivot = Some(open.swap_remove(best?)).filter(|row| row[n].is_normal())?;
        for row in open.iter_mut() {
            let factor = row[n] / pivot[n];
            row.iter_mut().zip(&pivot).for_each(|(own, other)| *own -= factor * other);
        }
        pivots.push(pivot);
    }
    for row in open {
        row.copy_within(width..2 * width, 0);
        row[width..2 * width].fill(0.0);
    }
    Some(pivots)
}

#[cfg(test)]
mod tests {
    use super::{LinearEquation, solve};

    const CELLS: usize = 2000;

    /// Compares the solution of one equation with constant coefficients with the `exact` one.
    fn error(equation: &[f64], ones: &[(usize, &[f64])], exact: fn(f64) -> f64) -> Option<f64> {
        let relation = |own: &[f64], value| LinearEquation { coefficients: own.to_vec(), value };
        let nodes = Vec::from_iter((0..=CELLS).map(|n| n as f64 / CELLS as f64));
        let conditions = Vec::from_iter(ones.iter().map(|&(node, own)| (node, relation(own, 1.0))));
        let equations = vec![vec![relation(equation, 0.0)]; CELLS];
        let found = solve(&[equation.len() - 1], &nodes, &equations, &conditions)?;
        let each = found.iter().zip(nodes.windows(2));
        Some(
            each.map(|(own, x)| (own[0] / exact(x[0].midpoint(x[1]))).ln().abs()).sum::<f64>()
                / CELLS as f64,
        )
    }

    #[test]
    fn growth_decay_and_layers_are_solved_stably() {
        let (value, slope): (&[f64], &[f64]) = (&[1.0, 0.0, 0.0], &[0.0, 1.0, 0.0]);
        let errors = [
            error(&[-60.0, 1.0], &[(0, &[1.0, 0.0])], |x| (60.0 * x).exp()),
            error(&[60.0, 1.0], &[(0, &[1.0, 0.0])], |x| (-60.0 * x).exp()),
            error(&[-1e4, 0.0, 1.0], &[(0, value), (CELLS, value)], |x| {
                (100.0 * x - 50.0).cosh() / 50f64.cosh()
            }),
        ];
        assert!(errors.iter().all(|own| own.is_some_and(|own| own < 0.01)), "{errors:?}");
        assert_eq!(error(&[0.0, 0.0, 1.0], &[(0, slope), (CELLS, slope)], |x| x), None);
    }
}
