//! A function that is given by its values on a grid.

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Error, Result, Tensor, ensure};

use super::tree::{Node, Payload, Tree};

const MOST_ARGUMENTS: usize = 3;
/// Of its polynomial pieces together.
const MOST_COEFFICIENTS: usize = 1 << 24;

/// A coefficient, a source or a boundary value from a table. Expressions call it as in `k(T)`. If its
/// arguments have the names of variables or fields, its name alone stands for that call.
///
/// It is a not-a-knot cubic spline, and goes on in a straight line beyond its ends.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[must_use]
pub struct Table {
    pub(in crate::pde) arguments: Vec<(String, Vec<f64>)>,
    /// With the last argument running fastest.
    values: Vec<f64>,
    is_linear: bool,
}

/// A table as a polynomial in each cell, with a cell beyond each end.
#[derive(Debug)]
pub(in crate::pde) struct Pieces {
    pub name: String,
    pub table: Table,
    /// `[cells, powers]`, both with the last argument running fastest.
    coefficients: Tensor,
}

impl Table {
    /// From `[rows, arguments]` and a value for each row. With several arguments, the rows must be the
    /// points of a grid, in any order.
    pub fn new(
        arguments: impl IntoIterator<Item: Into<String>>,
        points: &Tensor,
        values: &Tensor,
    ) -> Result<Self> {
        let names = Vec::<String>::from_iter(arguments.into_iter().map(Into::into));
        let [points, given] = [points, values]
            .map(|own| tritonia_core::checked(|| own.cast(DType::F64).to_vec::<f64>()));
        let (points, given, count) = (points?, given?, names.len());
        ensure!(
            (1..=MOST_ARGUMENTS).contains(&count),
            "a table has 1 to {MOST_ARGUMENTS} arguments, not {count}"
        );
        ensure!(
            points.len() == count * given.len(),
            "it has {} values, but {} coordinates for {count} arguments",
            given.len(),
            points.len()
        );
        ensure!(
            points.iter().chain(&given).all(|x| x.is_finite()),
            "one of its numbers is not finite"
        );
        let knots = |axis: usize| {
            let mut all = Vec::from_iter(points.iter().skip(axis).step_by(count).map(|x| x + 0.0));
            all.sort_by(f64::total_cmp);
            all.dedup();
            all
        };
        let arguments = Vec::from_iter(names.into_iter().zip((0..count).map(knots)));
        let lengths = Vec::from_iter(arguments.iter().map(|own| own.1.len()));
        ensure!(
            lengths.iter().map(|&own| own as f64).product::<f64>() <= given.len() as f64,
            "its {} rows are no grid: its arguments take {lengths:?} values, and it needs every combination",
            given.len()
        );
        let mut values = vec![f64::NAN; lengths.iter().product()];
        for (point, value) in points.chunks(count).zip(given) {
            let place = point.iter().zip(&arguments).fold(0, |place, (x, (_, knots))| {
                place * knots.len() + knots.partition_point(|knot| knot < x)
            });
            ensure!(
                values[place].is_nan() || values[place] == value,
                "it has two values at {point:?}: write a jump with `if`"
            );
            values[place] = value;
        }
        ensure!(
            !values.iter().any(|value| value.is_nan()),
            "its rows are no grid: a combination of its arguments is missing"
        );
        let table = Self { arguments, values, is_linear: false };
        table.check().map(|()| table)
    }

    /// Joins the values by straight lines, which do not overshoot a steep change, but have kinks.
    pub fn linear(self, is_linear: bool) -> Self {
        Self { is_linear, ..self }
    }

    fn check(&self) -> Result<()> {
        let knots = || self.arguments.iter().map(|own| &own.1);
        ensure!(
            knots().all(|own| own.len() > 1 && own.is_sorted_by(|a, b| a < b)),
            "it needs two different values of each argument"
        );
        let cells = knots().map(|own| own.len() as f64).product::<f64>();
        ensure!(
            cells == self.values.len() as f64
                && (1..=MOST_ARGUMENTS).contains(&self.arguments.len()),
            "it is damaged"
        );
        let most = MOST_COEFFICIENTS >> (2 * self.arguments.len());
        ensure!(
            self.values.len() <= most,
            "it has {} values, and may have {most}",
            self.values.len()
        );
        Ok(())
    }

    /// The coefficients, from the constant up, in the distance from each cell's nearest knot below.
    fn along(&self, knots: &[f64], values: &[f64]) -> Vec<f64> {
        let (last, width) = (knots.len() - 1, |n: usize| knots[n + 1] - knots[n]);
        let rise = |n: usize| (values[n + 1] - values[n]) / width(n);
        let bends = if self.is_linear {
            vec![0.0; knots.len()]
        } else {
            bends(knots, &Vec::from_iter((0..last).map(rise)))
        };
        let slope = |n: usize| rise(n) - width(n) * (2.0 * bends[n] + bends[n + 1]) / 6.0;
        let cell = |n: usize| {
            [values[n], slope(n), bends[n] / 2.0, (bends[n + 1] - bends[n]) / (6.0 * width(n))]
        };
        let end = slope(last - 1) + width(last - 1) * bends[last - 1].midpoint(bends[last]);
        let all = [[values[0], slope(0), 0.0, 0.0]].into_iter().chain((0..last).map(cell));
        all.chain([[values[last], end, 0.0, 0.0]]).flatten().collect()
    }
}

/// The second derivatives of a not-a-knot spline at its knots, given the slope between each two.
fn bends(knots: &[f64], rises: &[f64]) -> Vec<f64> {
    let (last, width) = (rises.len(), |n: usize| knots[n + 1] - knots[n]);
    if last < 3 {
        return vec![
            if last == 2 {
                2.0 * (rises[1] - rises[0]) / (knots[2] - knots[0])
            } else {
                0.0
            };
            last + 1
        ];
    }
    let row = |n: usize| {
        [width(n - 1), 2.0 * (width(n - 1) + width(n)), width(n), 6.0 * (rises[n] - rises[n - 1])]
    };
    let mut rows = Vec::from_iter((1..last).map(row));
    // The third derivative is continuous at the second knot from each end.
    let ratios = [width(0) / width(1), width(last - 1) / width(last - 2)];
    let [outer, middle, inner, _] = &mut rows[0];
    (*middle, *inner) = (*middle + *outer * (1.0 + ratios[0]), *inner - *outer * ratios[0]);
    let [inner, middle, outer, _] = &mut rows[last - 2];
    (*middle, *inner) = (*middle + *outer * (1.0 + ratios[1]), *inner - *outer * ratios[1]);
    for n in 1..rows.len() {
        let factor = rows[n][0] / rows[n - 1][1];
        (rows[n][1], rows[n][3]) =
            (rows[n][1] - factor * rows[n - 1][2], rows[n][3] - factor * rows[n - 1][3]);
    }
    let mut all = vec![0.0; last + 1];
    (1..last)
        .rev()
        .for_each(|n| all[n] = (rows[n - 1][3] - rows[n - 1][2] * all[n + 1]) / rows[n - 1][1]);
    all[0] = all[1] + ratios[0] * (all[1] - all[2]);
    all[last] = all[last - 1] + ratios[1] * (all[last - 1] - all[last - 2]);
    all
}

impl Pieces {
    pub fn new(name: &str, table: &Table) -> Result<Self> {
        table.check()?;
        let (mut numbers, mut shape) = (table.values.clone(), Vec::new());
        // Each pass turns the last axis into cells and powers, and moves those to the front.
        for (_, knots) in table.arguments.iter().rev() {
            let lines =
                Vec::from_iter(numbers.chunks(knots.len()).map(|line| table.along(knots, line)));
            numbers =
                (0..lines[0].len()).flat_map(|n| lines.iter().map(move |line| line[n])).collect();
            shape.splice(..0, [knots.len() + 1, 4]);
        }
        let (count, powers) = (shape.len() as isize / 2, 1 << shape.len());
        let order = (0..count).map(|n| 2 * n).chain((0..count).map(|n| 2 * n + 1));
        let ordered = Tensor::new(&numbers, shape)?.permute(order).to_vec::<f64>()?;
        Ok(Self {
            name: name.into(),
            table: table.clone(),
            coefficients: Tensor::new(&ordered, [ordered.len() / powers, powers])?,
        })
    }

    /// For arguments that are all `[points, 1]`.
    pub(super) fn record(&self, arguments: &[Tensor]) -> Tensor {
        let (dtype, points) = (arguments[0].dtype(), arguments[0].dim(0));
        let (mut cell, mut offsets) = (Tensor::zeros([points.clone()], DType::I64), Vec::new());
        for (x, (_, knots)) in arguments.iter().zip(&self.table.arguments) {
            // A binary search for how many knots lie at or below x.
            let (x, bits) = (x.reshape([points.clone()]), knots.len().ilog2() + 1);
            let start = |n: usize| knots.get(n.saturating_sub(1)).copied().unwrap_or(f64::INFINITY);
            let starts = Tensor::vector(&Vec::from_iter((0..1 << bits).map(start))).cast(dtype);
            let own = (0..bits).rev().fold(cell.zeros_like(), |own, bit| {
                let next = &own + (1_i64 << bit);
                x.greater_equal(starts.take(0, &next)).select(next, own)
            });
            let own = own.minimum(knots.len() as i64);
            offsets.push((x - starts.take(0, &own)).unsqueeze(1));
            cell = cell * (knots.len() as i64 + 1) + own;
        }
        let mut all = self.coefficients.cast(dtype).take(0, &cell);
        for (number, offset) in offsets.iter().enumerate() {
            let length = 1 << (2 * (offsets.len() - 1 - number));
            let power = |n: usize| all.slice_by(1, n * length, length, 1);
            all = (0..3).rev().fold(power(3), |sum, n| sum * offset + power(n));
        }
        all
    }
}

impl Tree {
    pub(super) fn looked_up(table: &std::sync::Arc<Payload>, arguments: Vec<Self>) -> Result<Self> {
        if arguments.iter().any(Self::is_compound) {
            return Err(Error::new("a table takes real numbers"));
        }
        Self::joined(Node::Table, arguments, Some(table.clone()))
    }

    /// Each use of a table in it: the table, and its arguments.
    pub fn look_ups(&self) -> Vec<(String, Table, Vec<Self>)> {
        let own = |tree: &Self| match tree.payload() {
            Some(Payload::Table(own)) => {
                Some((own.name.clone(), own.table.clone(), tree.operands().to_vec()))
            }
            _ => None,
        };
        self.parts(&|tree| !matches!(tree.node(), Node::Integral | Node::At | Node::Choice))
            .iter()
            .filter_map(own)
            .collect()
    }
}
