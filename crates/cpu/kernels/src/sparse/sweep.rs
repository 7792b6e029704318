//! The loops of a sparse product: items, components of the result, and terms, with vectors along the
//! channels.

use std::ops::Range;

use super::{Product, Share};
use crate::simd::{Float, Vector, VectorTask};
use crate::{Disjoint, InstructionSet};

/// More than a graph's product may have.
const MOST_FACTORS: usize = 8;
/// In place of a number of factors: any number, of which some may lack channels.
const ANY: usize = 0;

/// A factor in memory.
pub(super) struct Source<'a, T> {
    pub first: *const T,
    pub row_stride: isize,
    pub indices: Option<&'a [i64]>,
    pub has_channels: bool,
}

// SAFETY: it stands for a shared slice.
unsafe impl<T: Sync> Sync for Source<'_, T> {}

impl<T> Source<'_, T> {
    #[inline(always)]
    fn row(&self, item: usize) -> *const T {
        let row = self.indices.map_or(item as isize, |indices| indices[item] as isize);
        self.first.wrapping_offset(row * self.row_stride)
    }
}

pub(super) struct Sweep<'a, T> {
    pub product: &'a Product<T>,
    pub sources: &'a [Source<'a, T>],
    pub targets: Option<&'a [i64]>,
    pub result: &'a Disjoint<'a, T>,
    pub share: Share,
}

/// A sweep whose caller has vouched for it.
struct Vouched<'a, T>(Sweep<'a, T>);

impl<T: Float> Sweep<'_, T> {
    /// # Safety
    /// Every row, component and channel of the sources is readable, the indices are within their
    /// rows, and nothing else touches this share of the result.
    pub unsafe fn run(self, isa: InstructionSet) {
        if self.targets.is_some() {
            let Share { rows, components, .. } = &self.share;
            let (all, width) = (self.product.components(), self.product.width());
            for first in rows.clone().map(|row| row * all) {
                let own = (first + components.start) * width..(first + components.end) * width;
                // SAFETY: it is in this share.
                unsafe { self.result.part(own) }.fill(T::ZERO);
            }
        }
        isa.dispatch(Vouched(self));
    }
}

impl<T: Float> VectorTask<T> for Vouched<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let vectors = &self.0.sources[..self.0.product.vectors];
        match vectors.iter().all(|source| source.has_channels).then_some(vectors.len()) {
            Some(1) => self.by_width::<V, 1>(),
            Some(2) => self.by_width::<V, 2>(),
            Some(3) => self.by_width::<V, 3>(),
            Some(4) => self.by_width::<V, 4>(),
            _ => self.by_width::<V, ANY>(),
        }
    }
}

impl<T: Float> Vouched<'_, T> {
    /// Takes the channels four vectors at a time, then two, and the rest under a mask.
    #[inline(always)]
    fn by_width<V: Vector<Element = T>, const FACTORS: usize>(&self) {
        let Range { start, end } = self.0.share.channels;
        let after_fours = end - (end - start) % (4 * V::LANES);
        let after_twos = end - (end - start) % (2 * V::LANES);
        if start < after_fours {
            self.items::<V, FACTORS, 4>(start..after_fours);
        }
        if after_fours < after_twos {
            self.items::<V, FACTORS, 2>(after_fours..after_twos);
        }
        if after_twos < end {
            self.items::<V, FACTORS, 1>(after_twos..end);
        }
    }

    #[inline(never)]
    fn items<V: Vector<Element = T>, const FACTORS: usize, const WIDE: usize>(
        &self,
        channels: Range<usize>,
    ) {
        V::vectorize(
            #[inline(always)]
            || match self.0.product.sums_channels {
                true => self.sweep::<V, FACTORS, WIDE, true>(channels),
                false => self.sweep::<V, FACTORS, WIDE, false>(channels),
            },
        );
    }

    #[inline(always)]
    fn sweep<V: Vector<Element = T>, const FACTORS: usize, const WIDE: usize, const SUMS: bool>(
        &self,
        Range { start, end }: Range<usize>,
    ) {
        let Sweep { product, sources, targets, result, ref share } = self.0;
        let vectors = if FACTORS == ANY { product.vectors } else { FACTORS };
        let (width, one) = (product.width(), T::ONE);
        let adds = targets.is_some() || SUMS && start > 0;
        let starts = &product.starts[share.components.start..=share.components.end];
        let (offsets, coefficients) = (product.offsets.as_ptr(), product.coefficients.as_ptr());
        for item in share.items.clone() {
            let target = targets.map_or(item, |targets| targets[item] as usize);
            if !share.rows.contains(&target) {
                continue;
            }
            let mut rows = [std::ptr::null(); MOST_FACTORS];
            for factor in 0..vectors {
                rows[factor] = sources[factor].row(item);
            }
            let plain = sources.get(vectors).map_or(&raw const one, |own| own.row(item));
            let terms = Terms { sources, rows, plain, vectors, offsets, coefficients };
            let place = (target * product.components() + share.components.start) * width;
            let mut to = result.as_ptr().wrapping_add(place);
            for own in starts.windows(2) {
                let (own, mut channel, mut total) =
                    (own[0] as usize..own[1] as usize, start, V::zero());
                // SAFETY: the caller of `Sweep::run` vouches for the rows and the result. The mask ends
                // with the channels.
                unsafe {
                    loop {
                        let mask = V::mask_first(end - channel);
                        let sums = terms.sum::<V, FACTORS, WIDE>(own.clone(), channel, mask);
                        for (number, mut sum) in sums.into_iter().enumerate() {
                            let to = to.wrapping_add(channel + number * V::LANES);
                            if SUMS {
                                total = total
                                    + if WIDE == 1 { V::select(mask, sum, V::zero()) } else { sum };
                                continue;
                            }
                            if adds {
                                sum = sum + read::<V, WIDE>(to, mask);
                            }
                            write::<V, WIDE>(sum, to, mask);
                        }
                        channel += WIDE * V::LANES;
                        // Two vectors are what is left after the fours.
                        if WIDE == 2 || channel >= end {
                            break;
                        }
                    }
                    if SUMS {
                        *to = if adds { *to + total.sum() } else { total.sum() };
                    }
                }
                to = to.wrapping_add(width);
            }
        }
    }
}

/// The terms, on the rows of one item.
struct Terms<'a, T> {
    sources: &'a [Source<'a, T>],
    rows: [*const T; MOST_FACTORS],
    /// The row of the factor that is broadcast.
    plain: *const T,
    vectors: usize,
    offsets: *const isize,
    coefficients: *const T,
}

impl<T: Float> Terms<'_, T> {
    /// # Safety
    /// The rows are readable at the offsets of these `terms`, in `WIDE` vectors from `channel` on.
    #[inline(always)]
    unsafe fn sum<V: Vector<Element = T>, const FACTORS: usize, const WIDE: usize>(
        &self,
        terms: Range<usize>,
        channel: usize,
        mask: V::Mask,
    ) -> [V; WIDE] {
        let (vectors, mut sums) =
            (if FACTORS == ANY { self.vectors } else { FACTORS }, [V::zero(); WIDE]);
        for term in terms {
            // SAFETY: the caller vouches for the terms and the rows.
            unsafe {
                let offsets = self.offsets.add(term * (vectors + 1));
                let plain = V::splat(*self.plain.offset(*offsets.add(vectors)));
                let mut products = [plain * V::splat(*self.coefficients.add(term)); WIDE];
                for factor in 0..vectors {
                    let from = self.rows[factor].offset(*offsets.add(factor));
                    for number in 0..WIDE {
                        let own = match FACTORS {
                            ANY if !self.sources[factor].has_channels => V::splat(*from),
                            _ => read::<V, WIDE>(from.add(channel + number * V::LANES), mask),
                        };
                        match factor + 1 < vectors {
                            true => products[number] = products[number] * own,
                            false => sums[number] = products[number].mul_add(own, sums[number]),
                        }
                    }
                }
            }
        }
        sums
    }
}

/// Only the loop of single vectors needs its mask.
#[inline(always)]
unsafe fn read<V: Vector, const WIDE: usize>(from: *const V::Element, mask: V::Mask) -> V {
    // SAFETY: the caller vouches for the lanes.
    unsafe { if WIDE == 1 { V::read_masked(mask, from) } else { V::read(from) } }
}

#[inline(always)]
unsafe fn write<V: Vector, const WIDE: usize>(value: V, to: *mut V::Element, mask: V::Mask) {
    // SAFETY: the caller vouches for the lanes. A masked store is slow on AMD's processors.
    unsafe {
        match WIDE == 1 && V::mask_bits(mask).count_ones() < V::LANES as u32 {
            true => value.write_masked(mask, to),
            false => value.write(to),
        }
    }
}
