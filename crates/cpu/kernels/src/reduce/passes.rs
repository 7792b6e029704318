//! The inner loops of a reduction.

use super::rows::rows;
use crate::Reduction;
use crate::simd::{Float, Vector, VectorTask};

/// Reduces `[outer, length, inner]` to `[outer, chunks, inner]`, `chunk` terms to a result.
#[derive(Clone, Copy)]
pub(super) struct Pass {
    pub outer: usize,
    pub length: usize,
    pub inner: usize,
    pub chunk: usize,
    pub chunks: usize,
}

/// Given a pass's input and the position of a result, fills a slice with the results from there on.
pub(super) type PassLoop<T> = fn(&Pass, &[T], usize, &mut [T]);

impl Pass {
    pub fn results(&self) -> usize {
        self.outer * self.chunks * self.inner
    }

    /// Calls `work(terms, rows, results)` for each run of results whose terms lie side by side, in
    /// `rows` rows that are `inner` apart.
    #[inline(always)]
    pub fn for_each_run<T>(
        &self,
        from: &[T],
        first: usize,
        mut to: &mut [T],
        mut work: impl FnMut(&[T], usize, &mut [T]),
    ) {
        let (run, mut column) = (first / self.inner, first % self.inner);
        let (mut outer, mut chunk) = (run / self.chunks, run % self.chunks);
        while !to.is_empty() {
            let results;
            (results, to) = to.split_at_mut(to.len().min(self.inner - column));
            let row = chunk * self.chunk;
            let start = (outer * self.length + row) * self.inner + column;
            work(&from[start.min(from.len())..], self.chunk.min(self.length - row), results);
            (column, chunk) = (0, chunk + 1);
            if chunk == self.chunks {
                (outer, chunk) = (outer + 1, 0);
            }
        }
    }
}

/// A [`PassLoop`] for a type whose results do not depend on the order of the terms.
macro_rules! plain_pass {
    ($empty:expr, $join:path) => {
        |pass, from, first, to| {
            pass.for_each_run(from, first, to, |terms, rows, results| {
                if pass.inner == 1 {
                    results[0] = terms[..rows].iter().copied().fold($empty, $join);
                    return;
                }
                results.fill($empty);
                for row in terms.chunks(pass.inner).take(rows) {
                    results.iter_mut().zip(row).for_each(|(to, &term)| *to = $join(*to, term));
                }
            })
        }
    };
}
pub(super) use plain_pass;

/// A [`Reduction`] of floats, as a type.
pub(super) trait Reducer {
    const EMPTY: f64;
    const IS_SUM: bool = Self::EMPTY == 0.0;
    fn vectors<V: Vector>(a: V, b: V) -> V;
    fn elements<T: Float>(a: T, b: T) -> T;
}

macro_rules! join {
    ($name:ident, $empty:expr, $vectors:ident, |$a:ident, $b:ident| $elements:expr) => {
        pub(super) struct $name;
        impl Reducer for $name {
            const EMPTY: f64 = $empty;
            #[inline(always)]
            fn vectors<V: Vector>(a: V, b: V) -> V {
                a.$vectors(b)
            }
            #[inline(always)]
            fn elements<T: Float>($a: T, $b: T) -> T {
                $elements
            }
        }
    };
}

join!(Sum, 0.0, add, |a, b| a + b);
join!(Max, f64::NEG_INFINITY, max, |a, b| if a > b || a.to_f64().is_nan() { a } else { b });
join!(Min, f64::INFINITY, min, |a, b| if a < b || a.to_f64().is_nan() { a } else { b });

/// Finds the [`PassLoop`] of an instruction set and a float type.
pub(super) struct FindPass(pub Reduction);

impl<T: Float> VectorTask<T> for FindPass {
    type Output = PassLoop<T>;

    fn run<V: Vector<Element = T>>(self) -> PassLoop<T> {
        match self.0 {
            Reduction::Sum => vector_pass::<V, Sum>,
            Reduction::Max => vector_pass::<V, Max>,
            Reduction::Min => vector_pass::<V, Min>,
        }
    }
}

fn vector_pass<V: Vector, J: Reducer>(
    pass: &Pass,
    from: &[V::Element],
    first: usize,
    to: &mut [V::Element],
) {
    V::vectorize(
        #[inline(always)]
        move || match (pass.inner, pass.length) {
            (1, 2) => short_rows::<_, J, 2>(from, first, to),
            (1, 3) => short_rows::<_, J, 3>(from, first, to),
            (1, 4) => short_rows::<_, J, 4>(from, first, to),
            (1, length @ 1..) if pass.chunks == 1 => {
                rows::<V, J>(&from[first * length..], length, to)
            }
            (1, _) => pass.for_each_run(from, first, to, |terms, count, result| {
                rows::<V, J>(&terms[..count], count, result);
            }),
            (stride, _) => pass.for_each_run(
                from,
                first,
                to,
                #[inline(always)]
                |terms, rows, results| columns::<V, J>(terms, stride, rows, results),
            ),
        },
    )
}

/// Rows so short that the compiler vectorises across them.
#[inline(always)]
fn short_rows<T: Float, J: Reducer, const LENGTH: usize>(from: &[T], first: usize, to: &mut [T]) {
    for (result, row) in to.iter_mut().zip(&from.as_chunks::<LENGTH>().0[first..]) {
        *result = row[1..].iter().copied().fold(row[0], J::elements);
    }
}

#[inline(always)]
fn columns<V: Vector, J: Reducer>(
    terms: &[V::Element],
    stride: usize,
    rows: usize,
    results: &mut [V::Element],
) {
    for (number, results) in results.chunks_mut(4 * V::LANES).enumerate() {
        let terms = &terms[terms.len().min(number * 4 * V::LANES)..];
        match results.len().div_ceil(V::LANES) {
            1 => strip::<V, J, 1>(terms, stride, rows, results),
            2 => strip::<V, J, 2>(terms, stride, rows, results),
            3 => strip::<V, J, 3>(terms, stride, rows, results),
            _ => strip::<V, J, 4>(terms, stride, rows, results),
        }
    }
}

/// Reduces as many columns as need `WIDTH` vectors. Even and odd rows are joined apart, which
/// halves the wait for the sum before.
#[inline(always)]
fn strip<V: Vector, J: Reducer, const WIDTH: usize>(
    terms: &[V::Element],
    stride: usize,
    rows: usize,
    results: &mut [V::Element],
) {
    assert!(rows == 0 || (rows - 1) * stride + results.len() <= terms.len());
    let last = V::mask_first(results[(WIDTH - 1) * V::LANES..].len());
    let [mut even, mut odd] = [[V::constant(J::EMPTY); WIDTH]; 2];
    macro_rules! take {
        ($totals:ident, $row:expr) => {
            for (index, total) in $totals.iter_mut().enumerate() {
                let from = terms.as_ptr().wrapping_add($row * stride + index * V::LANES);
                // SAFETY: the assertion covers as many columns of each row as there are results.
                let term = unsafe {
                    if index + 1 < WIDTH { V::read(from) } else { V::read_masked(last, from) }
                };
                *total = J::vectors(*total, term);
            }
        };
    }
    for pair in 0..rows / 2 {
        take!(even, 2 * pair);
        take!(odd, 2 * pair + 1);
    }
    if rows % 2 == 1 {
        take!(even, rows - 1);
    }
    for index in 0..WIDTH - 1 {
        J::vectors(even[index], odd[index]).store(&mut results[index * V::LANES..]);
    }
    J::vectors(even[WIDTH - 1], odd[WIDTH - 1])
        .store_partial(&mut results[(WIDTH - 1) * V::LANES..]);
}
