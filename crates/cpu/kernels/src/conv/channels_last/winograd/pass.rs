//! One transform along one axis, applied to many lines of vectors.

use super::matrices::{Matrices, PAIRS};
use crate::microkernels::Loop;
use crate::simd::{Float, Vector, VectorTask};

/// A linear map between a line of cells and its values at the points.
#[derive(Clone, Copy, PartialEq)]
pub enum Map {
    /// `Bᵀ`, from as many cells as there are points.
    Inputs,
    /// `A` or `G`, from fewer cells.
    Evaluate,
    /// `Aᵀ` or `Gᵀ`, from the points back to the cells.
    Collect,
}

/// Vectors that are `step` elements apart.
#[derive(Clone, Copy)]
pub struct Line<T> {
    pub start: *mut T,
    pub step: isize,
    pub len: usize,
}

impl<T: Float> Line<T> {
    #[inline(always)]
    fn shifted(self, elements: isize) -> Self {
        Self { start: self.start.wrapping_offset(elements), ..self }
    }

    #[inline(always)]
    unsafe fn read<V: Vector<Element = T>>(self, index: usize) -> V {
        // SAFETY: the caller vouches for the line.
        unsafe { V::read(self.start.offset(index as isize * self.step)) }
    }

    #[inline(always)]
    unsafe fn write<V: Vector<Element = T>>(self, index: usize, vector: V) {
        // SAFETY: the caller vouches for the line.
        unsafe { vector.write(self.start.offset(index as isize * self.step)) }
    }
}

/// Dispatching this asserts that every line is valid, and that nothing else uses those written.
pub struct Pass<T> {
    pub map: Map,
    pub cells: Line<T>,
    pub values: Line<T>,
    /// Outermost first. They step `from` among the cells and `to` among the values.
    pub loops: [Loop; 4],
}

impl<T: Float> VectorTask<T> for &Pass<T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        match self.values.len {
            4 => self.lines::<V, 4>(),
            6 => self.lines::<V, 6>(),
            8 => self.lines::<V, 8>(),
            10 => self.lines::<V, 10>(),
            // An axis with one tap has one point, which is its cell.
            _ => self.for_each_line(
                #[inline(always)]
                // SAFETY: as for the pass.
                |cells, values| unsafe {
                    match self.map {
                        Map::Collect => cells.write::<V>(0, values.read(0)),
                        _ => values.write::<V>(0, cells.read(0)),
                    }
                },
            ),
        }
    }
}

impl<T: Float> Pass<T> {
    #[inline(always)]
    fn lines<V: Vector<Element = T>, const POINTS: usize>(&self) {
        macro_rules! apply {
            ($map:ident) => {
                self.for_each_line(
                    #[inline(always)]
                    // SAFETY: as for the pass.
                    |cells, values| unsafe { $map::<V, POINTS>(cells, values) },
                )
            };
        }
        match self.map {
            Map::Inputs => apply!(inputs),
            Map::Evaluate => apply!(evaluate),
            Map::Collect => apply!(collect),
        }
    }

    #[inline(always)]
    fn for_each_line(&self, apply: impl Fn(Line<T>, Line<T>)) {
        let Self { cells, values, loops: [.., inner], .. } = *self;
        let (mut index, mut from, mut to) = ([0; 3], 0, 0);
        'lines: loop {
            let (mut cells, mut values) = (cells.shifted(from), values.shifted(to));
            for _ in 0..inner.count {
                apply(cells, values);
                (cells, values) = (cells.shifted(inner.from), values.shifted(inner.to));
            }
            for (index, outer) in index.iter_mut().zip(&self.loops[..3]).rev() {
                if *index + 1 < outer.count as isize {
                    (*index, from, to) = (*index + 1, from + outer.from, to + outer.to);
                    continue 'lines;
                }
                (*index, from, to) = (0, from - *index * outer.from, to - *index * outer.to);
            }
            return;
        }
    }
}

/// `Σ factors[i] terms[i * step]`, for `i` below `count`.
#[inline(always)]
fn combine<V: Vector>(factors: &[f64], terms: &[V], step: usize, count: usize) -> V {
    let mut sum = terms[(count - 1) * step] * V::constant(factors[count - 1]);
    for index in 0..count - 1 {
        sum = terms[index * step].mul_add(V::constant(factors[index]), sum);
    }
    sum
}

#[inline(always)]
unsafe fn inputs<V: Vector, const POINTS: usize>(
    cells: Line<V::Element>,
    values: Line<V::Element>,
) {
    let (matrices, pairs) = (const { &Matrices::new(POINTS) }, POINTS / 2 - 1);
    let mut line = [V::zero(); POINTS];
    // SAFETY: the caller vouches for both lines.
    unsafe {
        for (index, cell) in line.iter_mut().enumerate() {
            *cell = cells.read(index);
        }
        values.write(0, combine(&matrices.at_zero, &line, 2, pairs + 1));
        for pair in 0..pairs {
            let even = combine(&matrices.even[pair], &line[2..], 2, pairs);
            let odd = combine(&matrices.odd[pair], &line[1..], 2, pairs);
            values.write(2 * pair + 1, even + odd);
            values.write(2 * pair + 2, even - odd);
        }
        values.write(POINTS - 1, combine(&matrices.at_infinity, &line[1..], 2, pairs + 1));
    }
}

#[inline(always)]
unsafe fn evaluate<V: Vector, const POINTS: usize>(
    cells: Line<V::Element>,
    values: Line<V::Element>,
) {
    let (powers, pairs) = (const { &Matrices::new(POINTS).powers }, POINTS / 2 - 1);
    // SAFETY: the caller vouches for both lines, and a line has at least two cells.
    unsafe {
        let (first, last): (V, V) = (cells.read(0), cells.read(cells.len - 1));
        // The even terms, and the odd ones over the point.
        let mut parts = [[first; PAIRS], [cells.read(1); PAIRS]];
        for power in 2..POINTS - 1 {
            if power < cells.len {
                let cell: V = cells.read(power);
                for (part, powers) in parts[power % 2].iter_mut().zip(&powers[..pairs]) {
                    *part = cell.mul_add(V::constant(powers[power - power % 2]), *part);
                }
            }
        }
        values.write(0, first);
        for pair in 0..pairs {
            let (even, odd, point) = (parts[0][pair], parts[1][pair], powers[pair][1]);
            values.write(2 * pair + 1, odd.mul_add(V::constant(point), even));
            values.write(2 * pair + 2, odd.mul_add(V::constant(-point), even));
        }
        values.write(POINTS - 1, last);
    }
}

#[inline(always)]
unsafe fn collect<V: Vector, const POINTS: usize>(
    cells: Line<V::Element>,
    values: Line<V::Element>,
) {
    let (powers, pairs) = (const { &Matrices::new(POINTS).powers }, POINTS / 2 - 1);
    // SAFETY: the caller vouches for both lines.
    unsafe {
        let (first, last): (V, V) = (values.read(0), values.read(POINTS - 1));
        // What each pair gives to the even powers, and to the odd ones.
        let mut parts = [[V::zero(); 2]; PAIRS];
        for (pair, parts) in parts.iter_mut().enumerate().take(pairs) {
            let (plus, minus): (V, V) = (values.read(2 * pair + 1), values.read(2 * pair + 2));
            *parts = [plus + minus, plus - minus];
        }
        for power in 0..POINTS - 1 {
            if power < cells.len {
                let mut sum = parts[0][power % 2] * V::constant(powers[0][power]);
                for pair in 1..pairs {
                    sum = parts[pair][power % 2].mul_add(V::constant(powers[pair][power]), sum);
                }
                if power == 0 {
                    sum = sum + first;
                } else if power + 1 == cells.len {
                    sum = sum + last;
                }
                cells.write(power, sum);
            }
        }
    }
}
