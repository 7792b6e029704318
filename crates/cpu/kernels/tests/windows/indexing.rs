use tritonia_kernels::ElementType::{F32, F64, I64};
use tritonia_kernels::{ElementType, Fault, Indexing, Reduction, gather, scatter};

use crate::harness::Random;
use crate::scalars::TYPES;
use crate::support::{assert_close, dot, run};

struct Case {
    indexing: Indexing,
    indices: Vec<f64>,
    /// For each gathered element, where it lies in the indexed array.
    places: Vec<usize>,
    indexed_len: usize,
}

impl Case {
    fn gather(&self, element: ElementType, x: &[f64]) -> Result<Vec<f64>, String> {
        let build = |isa| gather(isa, element, self.indexing);
        let inputs = [(element, x), (I64, &self.indices)];
        Ok(run(build, &inputs, &[(element, self.places.len())])?.remove(0))
    }

    fn scatter(&self, element: ElementType, by: Reduction, y: &[f64]) -> Result<Vec<f64>, String> {
        let build = |isa| scatter(isa, element, by, self.indexing);
        let inputs = [(element, y), (I64, &self.indices)];
        Ok(run(build, &inputs, &[(element, self.indexed_len)])?.remove(0))
    }
}

/// Random small cases, then ones that threads share.
fn cases(random: &mut Random) -> Vec<Case> {
    let mut shapes: Vec<_> = (0..200)
        .map(|_| {
            [
                random.below(4),
                1 + random.below(9),
                random.below(20),
                random.pick(&[0, 1, 1, 2, 3, 4, 7, 16, 37]),
            ]
        })
        .collect();
    shapes.extend([[1, 100, 2500, 67], [2, 3, 4000, 19], [150, 400, 100, 1], [2, 0, 0, 3]]);
    let both = shapes.into_iter().flat_map(|shape| [(shape, false), (shape, true)]);
    both.map(|([outer, length, count, inner], per_element)| {
        let len = outer * count * inner;
        let indices: Vec<_> = (0..if per_element { len } else { count })
            .map(|_| random.below(length) as f64)
            .collect();
        let place = |at: usize| {
            let index = indices[if per_element { at } else { at / inner % count }] as usize;
            (at / inner / count * length + index) * inner + at % inner
        };
        let places = (0..len).map(place).collect();
        Case {
            indexing: Indexing { outer, length, count, inner, per_element },
            indices,
            places,
            indexed_len: outer * length * inner,
        }
    })
    .collect()
}

#[test]
fn gather_matches_naive_loops() {
    let mut random = Random::new(0);
    for case @ &Case { indexing, ref places, indexed_len, .. } in &cases(&mut random) {
        let element = random.pick(&TYPES);
        let x = random.whole(element, indexed_len);
        let expected: Vec<_> = places.iter().map(|&at| x[at]).collect();
        assert_close(&case.gather(element, &x).unwrap(), &expected, 0.0, indexing);
    }
}

#[test]
fn scatter_matches_naive_loops() {
    let mut random = Random::new(1);
    for case @ &Case { indexing, ref places, indexed_len, .. } in &cases(&mut random) {
        let element = random.pick(&[F32, F64, I64]);
        let highest = if element == I64 { i64::MAX as f64 } else { f64::INFINITY };
        let (reduction, empty, combine) = random.pick::<(_, _, fn(f64, f64) -> f64)>(&[
            (Reduction::Sum, 0.0, |a, b| a + b),
            (Reduction::Max, -highest, f64::max),
            (Reduction::Min, highest, f64::min),
        ]);
        let mut values = random.whole(element, places.len());
        if element != I64 {
            values.iter_mut().skip(3).step_by(97).for_each(|value| *value = f64::NAN);
        }
        let mut expected = vec![empty; indexed_len];
        for (&at, &value) in places.iter().zip(&values) {
            let is_nan = value.is_nan() || expected[at].is_nan();
            expected[at] = if is_nan { f64::NAN } else { combine(expected[at], value) };
        }
        let y = case.scatter(element, reduction, &values).unwrap();
        assert_close(&y, &expected, 0.0, (indexing, reduction));
    }
}

#[test]
fn scatter_sums_in_index_order_and_is_the_adjoint_of_gather() {
    let mut random = Random::new(2);
    for case @ &Case { indexing, ref places, indexed_len, .. } in &cases(&mut random) {
        let dy: Vec<_> = random.fractions(places.len()).iter().map(|value| value / 3.0).collect();
        // Each run of 64 terms is carried into a total, and what that rounds away starts the next.
        let mut cells = vec![(0.0, 0.0, 0); indexed_len];
        for (&at, dy) in places.iter().zip(&dy) {
            let (total, run, terms): &mut (f64, f64, usize) = &mut cells[at];
            (*run, *terms) = (*run + dy, *terms + 1);
            if terms.is_multiple_of(64) {
                let (large, small) =
                    if total.abs() > run.abs() { (*total, *run) } else { (*run, *total) };
                (*total, *run) = (large + small, small - ((large + small) - large));
            }
        }
        let expected: Vec<_> = cells.iter().map(|(total, run, _)| total + run).collect();
        let dx = case.scatter(F64, Reduction::Sum, &dy).unwrap();
        assert_close(&dx, &expected, 0.0, indexing);
        let x = random.fractions(indexed_len);
        let y = case.gather(F64, &x).unwrap();
        assert_close(&[dot(&y, &dy)], &[dot(&x, &dx)], 1e-10, indexing);
    }
}

#[test]
fn the_first_index_out_of_range_is_reported() {
    let mut random = Random::new(3);
    for mut case in cases(&mut random) {
        let indices = &mut case.indices;
        let Some(last) = indices.len().checked_sub(1) else { continue };
        let (length, position) = (case.indexing.length, random.below(last + 1));
        let index = random.pick(&[-1, length as i64, i64::MIN, 1 << 62]);
        indices[position + random.below(last + 1 - position)] = -5.0;
        indices[position] = index as f64;
        let expected = Err(format!("{:?}", Fault::IndexOutOfRange { index, position, length }));
        assert_eq!(case.gather(F32, &vec![0.0; case.indexed_len]), expected);
        assert_eq!(case.scatter(F32, Reduction::Sum, &vec![0.0; case.places.len()]), expected);
    }
}
