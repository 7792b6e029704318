//! Moves between the lanes of several vectors.

use crate::simd::{Float, MAX_LANES, Vector};

/// The lanes whose index has the bit `distance` clear. The compiler folds this to a constant.
#[inline(always)]
fn lower_lanes<V: Vector>(distance: usize) -> V::Mask {
    let mut flags = [V::Element::ZERO; MAX_LANES];
    for (lane, flag) in flags.iter_mut().enumerate() {
        if lane & distance != 0 {
            *flag = V::Element::ONE;
        }
    }
    V::load(&flags).equal(V::zero())
}

/// Transposes the square made by the first `V::LANES` of `rows`.
#[inline(always)]
pub fn transpose<V: Vector>(rows: &mut [V; MAX_LANES]) {
    swap_corners::<V, 1>(rows);
    swap_corners::<V, 2>(rows);
    swap_corners::<V, 4>(rows);
    swap_corners::<V, 8>(rows);
}

/// Swaps the two off-diagonal quarters of every square of side `2 * SIDE`.
#[inline(always)]
fn swap_corners<V: Vector, const SIDE: usize>(rows: &mut [V; MAX_LANES]) {
    if SIDE < V::LANES {
        let lower = lower_lanes::<V>(SIDE);
        for pair in 0..V::LANES / 2 {
            let top = pair / SIDE * 2 * SIDE + pair % SIDE;
            let (first, second) = (rows[top], rows[top + SIDE]);
            rows[top] = V::select(lower, first, second.shuffle_xor(SIDE));
            rows[top + SIDE] = V::select(lower, first.shuffle_xor(SIDE), second);
        }
    }
}

/// The vector whose lane `i` is lane `source(i)` of a pair. The compiler makes this a shuffle.
#[inline(always)]
fn pick<V: Vector>(pair: [V; 2], source: impl Fn(usize) -> usize) -> V {
    let (mut lanes, mut picked) =
        ([[V::Element::ZERO; MAX_LANES]; 2], [V::Element::ZERO; MAX_LANES]);
    pair[0].store(&mut lanes[0]);
    pair[1].store(&mut lanes[1]);
    for (lane, element) in picked.iter_mut().enumerate().take(V::LANES) {
        *element = lanes[source(lane) / V::LANES][source(lane) % V::LANES];
    }
    V::load(&picked)
}

/// Every other lane of a pair, from the first.
#[inline(always)]
pub fn even_lanes<V: Vector>(pair: [V; 2]) -> V {
    pick(pair, |lane| 2 * lane)
}

/// The lanes of a pair, taken from each in turn.
#[inline(always)]
pub fn interleave<V: Vector>(pair: [V; 2]) -> [V; 2] {
    let source = |lane: usize| lane % 2 * V::LANES + lane / 2;
    [pick(pair, source), pick(pair, |lane| source(V::LANES + lane))]
}

/// The sum of each vector's lanes, all in the same order, for `N` a power of two up to `MAX_LANES`.
#[inline(always)]
pub fn lane_sums<V: Vector, const N: usize>(mut vectors: [V; N]) -> [V::Element; MAX_LANES] {
    add_pairs::<V, N, 1>(&mut vectors);
    add_pairs::<V, N, 2>(&mut vectors);
    add_pairs::<V, N, 4>(&mut vectors);
    add_pairs::<V, N, 8>(&mut vectors);
    let mut sums = [V::Element::ZERO; MAX_LANES];
    for index in 0..N.div_ceil(V::LANES) {
        vectors[index].store(&mut sums[index * V::LANES..]);
    }
    sums
}

/// Adds lanes that are `DISTANCE` apart, and packs the results of two vectors into one.
#[inline(always)]
fn add_pairs<V: Vector, const N: usize, const DISTANCE: usize>(vectors: &mut [V; N]) {
    if DISTANCE >= V::LANES {
        return;
    }
    if DISTANCE >= N {
        vectors[0] = vectors[0] + vectors[0].shuffle_xor(DISTANCE);
    }
    let lower = lower_lanes::<V>(DISTANCE);
    for pair in 0..N / DISTANCE / 2 {
        let (first, second) = (vectors[2 * pair], vectors[2 * pair + 1]);
        let crossed = V::select(lower, second, first).shuffle_xor(DISTANCE);
        vectors[pair] = V::select(lower, first, second) + crossed;
    }
}
