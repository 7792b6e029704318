//! The inner loops of max pooling.
//!
//! Vectors find maxima as if there were no NaN, and leave a window that has one to a scalar loop.

use std::array::from_fn;

use super::blocks::{Number, Real, copy_row};
use super::spans::{Regular, Span};
use crate::simd::{Float, MAX_LANES, Vector, VectorTask};

/// Adjacent output rows whose windows have the same shape, in every plane of a task.
///
/// `STRIDE` is that of the regular windows, or 0 for any. At 2 they have several adjacent taps.
/// Known numbers of `TAPS` in a row and of `ROWS` unroll the loops over a window; 0 is any.
pub(super) struct Rows<'a, T, const STRIDE: usize, const TAPS: usize, const ROWS: usize> {
    pub buffers: Buffers<'a, T>,
    /// Where the windows of each row start, as an offset in the input plane.
    pub origin: usize,
    pub row_stride: usize,
    pub spans: &'a [Span],
    /// Where the first row is in the first output plane.
    pub output: usize,
    pub shape: WindowShape<'a>,
    /// The windows along a row, and those of them that take a vector lane each.
    pub windows: &'a [Span],
    pub regular: Regular,
}

/// The planes of one task. The outputs may be only a part of one.
pub(super) struct Buffers<'a, T> {
    pub planes: usize,
    pub input_plane: usize,
    pub output_plane: usize,
    /// Runs on past the last plane where it can, since spare lanes read it.
    pub input: &'a [T],
    pub values: &'a mut [T],
    /// Empty if they are not wanted.
    pub positions: &'a mut [i64],
}

impl<T> Buffers<'_, T> {
    pub fn reborrow(&mut self) -> Buffers<'_, T> {
        Buffers { values: self.values, positions: self.positions, ..*self }
    }
}

#[derive(Clone, Copy)]
pub(super) struct WindowShape<'a> {
    /// The start of each input row of a window, from the start of the first, in rising order.
    pub rows: &'a [usize],
    /// The spacing of the taps in a row.
    pub step: usize,
}

impl<T: Real, const STRIDE: usize, const TAPS: usize, const ROWS: usize> VectorTask<T>
    for Rows<'_, T, STRIDE, TAPS, ROWS>
{
    type Output = ();

    #[inline(always)]
    fn run<V: Vector<Element = T>>(self) {
        let Self { buffers, origin, row_stride, spans, output, shape, windows, regular } = self;
        let Buffers { planes, input_plane, output_plane, input, values, positions } = buffers;
        let Regular { outputs, first, taps, stride } = regular;
        let known = |constant, value| if constant == 0 { value } else { constant };
        let (stride, taps) = (known(STRIDE, stride), known(TAPS, taps));
        let shape = WindowShape { rows: &shape.rows[..known(ROWS, shape.rows.len())], ..shape };
        let last_tap = shape.rows.last().unwrap_or(&0) + taps.saturating_sub(1) * shape.step;
        let reach = last_tap + (V::LANES - 1) * stride + 1;
        let lane_starts: [u32; MAX_LANES] = from_fn(|lane| (lane * stride) as u32);
        let run_len = spans.len() * windows.len();
        for plane in 0..planes {
            let input = &input[plane * input_plane..];
            let mut row = output + plane * output_plane;
            // Spare lanes may be stored on outputs that are still to be written.
            let limit = if run_len == output_plane { values.len() } else { row + run_len };
            for span in spans {
                let origin = origin + span.first * row_stride;
                let (mut at, mut start) = (outputs.start, origin + first);
                while at < outputs.end && start + reach <= input.len() {
                    // SAFETY: `reach` covers the last tap of the last lane.
                    let best = unsafe {
                        across::<V, STRIDE>(input.as_ptr().add(start), shape, taps, stride)
                    };
                    if best.met_nan() {
                        break;
                    }
                    let offsets = best.offsets();
                    let found: [_; MAX_LANES] = from_fn(
                        #[inline(always)]
                        |lane| {
                            start as i64 + i64::from(offsets[lane].wrapping_add(lane_starts[lane]))
                        },
                    );
                    let (to, count) = (row + at, V::LANES.min(outputs.end - at));
                    if to + V::LANES <= limit {
                        best.values.store(&mut values[to..]);
                        if !positions.is_empty() {
                            positions[to..to + V::LANES].copy_from_slice(&found[..V::LANES]);
                        }
                    } else {
                        best.values.store_partial(&mut values[to..to + count]);
                        if !positions.is_empty() {
                            copy_row(&mut positions[to..to + count], &{ found });
                        }
                    }
                    (at, start) = (at + count, start + count * stride);
                }
                if at - outputs.start < windows.len() {
                    for at in (0..outputs.start).chain(at..windows.len()) {
                        let (value, position) = window_max::<V>(input, origin, shape, windows[at]);
                        values[row + at] = value;
                        if !positions.is_empty() {
                            positions[row + at] = position as i64;
                        }
                    }
                }
                row += windows.len();
            }
        }
    }
}

/// The first maximum so far in each lane.
struct Best<V: Vector> {
    values: V,
    /// The offset of each maximum, as an integer in the bits of the lane.
    offsets: V,
    nans: V::Mask,
}

impl<V: Vector<Element: Real>> Best<V> {
    #[inline(always)]
    fn new() -> Self {
        Self { values: V::splat(Number::LOWEST), offsets: V::zero(), nans: V::mask_first(0) }
    }

    #[inline(always)]
    fn offer(&mut self, cells: V, offset: usize) {
        let offset = V::splat(Float::from_low_bits(offset as u64));
        self.offsets = V::select(self.values.less(cells), offset, self.offsets);
        self.values = cells.greater_or(self.values);
    }

    #[inline(always)]
    fn look_for_nans(&mut self, cells: V, more: V) {
        self.nans = V::mask_or(self.nans, cells.unordered(more));
    }

    #[inline(always)]
    fn met_nan(&self) -> bool {
        V::mask_bits(self.nans) != 0
    }

    #[inline(always)]
    fn offsets(&self) -> [u32; MAX_LANES] {
        lanes(self.offsets).map(
            #[inline(always)]
            |lane| lane.low_bits(),
        )
    }
}

#[inline(always)]
fn lanes<V: Vector<Element: Real>>(vector: V) -> [V::Element; MAX_LANES] {
    let mut lanes = [Float::ZERO; MAX_LANES];
    vector.store(&mut lanes);
    lanes
}

#[inline(always)]
fn from_lanes<V: Vector>(lane: impl Fn(usize) -> V::Element) -> V {
    let mut lanes = [Float::ZERO; MAX_LANES];
    for (at, slot) in lanes[..V::LANES].iter_mut().enumerate() {
        *slot = lane(at);
    }
    V::load(&lanes)
}

/// The first and the second elements of a vector's worth of pairs.
///
/// # Safety
/// `from` is readable for two vectors.
#[inline(always)]
unsafe fn read_pairs<V: Vector<Element: Real>>(from: *const V::Element) -> [V; 2] {
    // SAFETY: the caller vouches for both.
    let halves = unsafe { [lanes(V::read(from)), lanes(V::read(from.add(V::LANES)))] };
    let cell = |at: usize| halves[at / V::LANES][at % V::LANES];
    [from_lanes(|lane| cell(2 * lane)), from_lanes(|lane| cell(2 * lane + 1))]
}

/// The maxima of a window in each lane, where the first starts at `from`.
///
/// # Safety
/// `from` is readable up to the last tap of the last lane's window.
#[inline(always)]
unsafe fn across<V: Vector<Element: Real>, const STRIDE: usize>(
    from: *const V::Element,
    shape: WindowShape,
    taps: usize,
    stride: usize,
) -> Best<V> {
    let mut best = Best::<V>::new();
    for &row in shape.rows {
        if STRIDE == 2 {
            for pair in 0..taps.div_ceil(2) {
                // With an odd number of taps one is compared twice, which changes nothing.
                let at = row + (2 * pair).min(taps - 2);
                // SAFETY: `at` and the next cell are taps.
                let [even, odd] = unsafe { read_pairs(from.add(at)) };
                best.look_for_nans(even, odd);
                best.offer(even, at);
                best.offer(odd, at + 1);
            }
        } else {
            for at in (0..taps).map(|tap| row + tap * shape.step) {
                // SAFETY: `at` is a tap.
                let cells = unsafe {
                    if STRIDE == 1 {
                        V::read(from.add(at))
                    } else {
                        from_lanes(|lane| *from.add(at + lane * stride))
                    }
                };
                best.look_for_nans(cells, cells);
                best.offer(cells, at);
            }
        }
    }
    best
}

/// The maximum of one window, and its position in the plane.
#[inline(always)]
fn window_max<V: Vector<Element: Real>>(
    plane: &[V::Element],
    origin: usize,
    shape: WindowShape,
    span: Span,
) -> (V::Element, usize) {
    let Some(last_row) = shape.rows.last().filter(|_| span.count > 0) else {
        return (Number::LOWEST, 0);
    };
    let start = origin + span.first;
    let window = &plane[start..];
    let fits_lanes = u32::try_from(last_row + span.count).is_ok();
    let along = if shape.step == 1 && fits_lanes {
        along::<V>(window, shape.rows, span.count)
    } else {
        None
    };
    let offset = along.unwrap_or_else(|| first_max(window, shape, span.count));
    (window[offset], start + offset)
}

/// The offset of the maximum of a window of adjacent taps, unless it holds a NaN.
#[inline(always)]
fn along<V: Vector<Element: Real>>(
    window: &[V::Element],
    rows: &[usize],
    taps: usize,
) -> Option<usize> {
    let mut best = Best::<V>::new();
    let whole = taps / V::LANES * V::LANES;
    let (rest, lowest) = (V::mask_first(taps - whole), best.values);
    for &row in rows {
        let cells = &window[row..row + taps];
        for (at, cells) in cells.chunks_exact(V::LANES).map(V::load).enumerate() {
            best.look_for_nans(cells, cells);
            best.offer(cells, row + at * V::LANES);
        }
        if whole < taps {
            let cells = V::select(rest, V::load_partial(&cells[whole..]), lowest);
            best.look_for_nans(cells, cells);
            best.offer(cells, row + whole);
        }
    }
    if best.met_nan() {
        return None;
    }
    let top = V::splat(best.values.fold(V::greater_or));
    let (tied, offsets) = (V::mask_bits(best.values.equal(top)), best.offsets());
    let offset =
        |lane: usize| if tied >> lane & 1 == 1 { offsets[lane] + lane as u32 } else { u32::MAX };
    Some((0..V::LANES).map(offset).fold(u32::MAX, u32::min) as usize)
}

#[inline(never)]
fn first_max<T: Real>(window: &[T], shape: WindowShape, taps: usize) -> usize {
    let cells = shape.rows.iter().flat_map(|row| (0..taps).map(move |tap| row + tap * shape.step));
    cells.fold(0, |best, at| if window[at].beats(window[best]) { at } else { best })
}
