//! An accumulator machine for float arithmetic.
//!
//! The accumulator is a tile of half the vector registers. One decoded instruction thus works on
//! many vectors, and a value that only feeds the next instruction never goes to memory.

use std::ops::Range;

use crate::cache::prefetch;
use crate::simd::{Float, MAX_LANES, Vector, VectorTask};

/// How far past the current tile [`Arithmetic::Prefetch`] reaches.
pub(super) const PREFETCH_DISTANCE_BYTES: usize = 2 << 10;

/// A position in the table of addresses that stages find their operands in.
pub(super) type Slot = u16;

/// Where an operand is.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Source {
    pub slot: Slot,
    /// Whether the slot holds one element for the whole block.
    pub uniform: bool,
}

/// The new value of the accumulator `x`, given the operands `a` and `b`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Arithmetic {
    Neg,
    Abs,
    Sqrt,
    Square,
    Add,
    Mul,
    /// `x - a`
    Sub,
    /// `a - x`
    SubSwapped,
    Div,
    DivSwapped,
    // Order decides between zeros of opposite signs.
    Max,
    MaxSwapped,
    Min,
    MinSwapped,
    // A comparison of `x` with `a` leaves `x` as it is, and writes booleans to `b`.
    Equal,
    NotEqual,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
    /// `x` where the booleans `a`, which are never uniform, are true, else `b`.
    Select,
    /// `b` where they are true, else `x`.
    SelectSwapped,
    /// `x a + b`
    MulAdd,
    /// `x a - b`
    MulSub,
    /// `b - x a`
    MulSubSwapped,
    /// `x + a b`
    AddProduct,
    /// `x - a b`
    SubProduct,
    /// `a b - x`
    SubProductSwapped,
    /// `x`, while the cache is asked for a later tile of `a`.
    Prefetch,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    /// What replaces the accumulator beforehand.
    pub load: Option<Source>,
    pub arithmetic: Arithmetic,
    pub operands: [Source; 2],
    /// Where the accumulator is copied afterwards.
    pub store: Option<Slot>,
    /// Whether that copy is a result, or is read by a later stage.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code, reason = "only `native` reads it"))]
    pub outlives_chain: bool,
}

impl Instruction {
    pub fn prefetch(slot: Slot) -> Self {
        let operands = [Source { slot, uniform: false }; 2];
        Self {
            load: None,
            arithmetic: Arithmetic::Prefetch,
            operands,
            store: None,
            outlives_chain: false,
        }
    }

    /// Its sources, with slot 0 for an operand that it lacks.
    pub fn reads(&self) -> impl Iterator<Item = Source> {
        self.load.into_iter().chain(self.operands)
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.reads().map(|source| source.slot).chain(self.store)
    }
}

/// Runs instructions, given the table of addresses and the elements of the block to compute.
///
/// # Safety
/// Each slot that they name points to those elements, of the chain's type, or booleans, or to
/// one if it is uniform.
pub(super) type Chain = unsafe fn(&[Instruction], *const *mut u8, Range<usize>);

/// Finds the [`Chain`] of an instruction set and a type.
pub(super) struct FindChain;

impl<T: Float> VectorTask<T> for FindChain {
    type Output = Chain;

    fn run<V: Vector<Element = T>>(self) -> Chain {
        run_block::<V>
    }
}

unsafe fn run_block<V: Vector>(code: &[Instruction], table: *const *mut u8, block: Range<usize>) {
    let Range { start, end: len } = block;
    // SAFETY: passed on from the caller. Each call takes over where the one before stopped.
    unsafe {
        let done = if const { V::REGISTERS >= 32 } {
            run_tiles::<V, 16, false>(code, table, start, len)
        } else {
            run_tiles::<V, 8, false>(code, table, start, len)
        };
        let done = run_tiles::<V, 4, false>(code, table, done, len);
        run_tiles::<V, 1, true>(code, table, done, len);
    }
}

/// Runs as many tiles of `WIDTH` vectors as fit in `start..end`, and returns where they end.
/// If `RAGGED`, the last may be cut short.
#[inline(always)]
unsafe fn run_tiles<V: Vector, const WIDTH: usize, const RAGGED: bool>(
    code: &[Instruction],
    table: *const *mut u8,
    mut start: usize,
    end: usize,
) -> usize {
    let least = if RAGGED { 1 } else { WIDTH * V::LANES };
    if start + least > end {
        return start;
    }
    V::vectorize(
        #[inline(always)]
        move || {
            while start + least <= end {
                let count = RAGGED.then_some(V::LANES.min(end - start));
                // SAFETY: the tile, as far as it counts, lies within the block.
                unsafe { run_tile::<V, WIDTH>(code, table, start, count) };
                start += WIDTH * V::LANES;
            }
            start
        },
    )
}

#[inline(always)]
unsafe fn run_tile<V: Vector, const WIDTH: usize>(
    code: &[Instruction],
    table: *const *mut u8,
    start: usize,
    count: Option<usize>,
) {
    let mut tile = [V::zero(); WIDTH];
    let mask = count.is_some().then_some(V::mask_first(count.unwrap_or(0)));
    // SAFETY: the caller vouches for every slot that the code names.
    let address = |slot: Slot| unsafe { *table.add(slot.into()) }.cast::<V::Element>();

    // Runs a statement for each vector of the tile, with one loop for each mix of uniform and
    // varying operands.
    macro_rules! each {
        ($index:ident, [$name:ident = $source:expr, $($rest:tt)*] [$($bound:tt)*] $body:expr) => {{
            let from = address($source.slot);
            if $source.uniform {
                // SAFETY: a uniform slot holds an element.
                let $name = V::splat(unsafe { *from });
                each!($index, [$($rest)*] [$($bound)*] $body)
            } else {
                let from = from.wrapping_add(start);
                each!($index, [$($rest)*] [$($bound)* $name = from,] $body)
            }
        }};
        ($index:ident, [] [$($name:ident = $from:ident,)*] $body:expr) => {
            for $index in 0..WIDTH {
                // SAFETY: a varying slot holds the tile.
                $(let $name = unsafe { read::<V>($from.wrapping_add($index * V::LANES), mask) };)*
                $body
            }
        };
    }
    macro_rules! update {
        (|$x:pat_param $(, $name:ident = $source:ident)*| $value:expr) => {
            each!(index, [$($name = $source,)*] [] {
                let $x = tile[index];
                tile[index] = $value;
            })
        };
    }
    macro_rules! compare {
        ($flags:ident, |$x:ident, $name:ident = $source:ident| $holds:expr) => {{
            let flags = address($flags.slot).cast::<u8>().wrapping_add(start);
            each!(index, [$name = $source,] [] {
                let $x = tile[index];
                // SAFETY: the slot has a boolean for each element of the tile.
                unsafe { write_flags::<V>($holds, flags.wrapping_add(index * V::LANES), count) }
            })
        }};
    }
    macro_rules! select {
        ($flags:ident, |$holds:ident, $x:ident, $name:ident = $source:ident| $value:expr) => {{
            let flags = address($flags.slot).cast::<u8>().wrapping_add(start);
            each!(index, [$name = $source,] [] {
                // SAFETY: the slot has a boolean for each element of the tile.
                let $holds = unsafe { read_flags::<V>(flags.wrapping_add(index * V::LANES), count) };
                let $x = tile[index];
                tile[index] = $value;
            })
        }};
    }

    for instruction in code {
        if let Some(source) = instruction.load {
            update!(|_, a = source| a);
        }
        let [first, second] = &instruction.operands;
        match instruction.arithmetic {
            Arithmetic::Neg => update!(|x| x.neg()),
            Arithmetic::Abs => update!(|x| x.abs()),
            Arithmetic::Sqrt => update!(|x| x.sqrt()),
            Arithmetic::Square => update!(|x| x * x),
            Arithmetic::Add => update!(|x, a = first| x + a),
            Arithmetic::Mul => update!(|x, a = first| x * a),
            Arithmetic::Sub => update!(|x, a = first| x - a),
            Arithmetic::SubSwapped => update!(|x, a = first| a - x),
            Arithmetic::Div => update!(|x, a = first| x / a),
            Arithmetic::DivSwapped => update!(|x, a = first| a / x),
            Arithmetic::Max => update!(|x, a = first| x.max(a)),
            Arithmetic::MaxSwapped => update!(|x, a = first| a.max(x)),
            Arithmetic::Min => update!(|x, a = first| x.min(a)),
            Arithmetic::MinSwapped => update!(|x, a = first| a.min(x)),
            Arithmetic::Equal => compare!(second, |x, a = first| x.equal(a)),
            Arithmetic::NotEqual => compare!(second, |x, a = first| V::mask_not(x.equal(a))),
            Arithmetic::Less => compare!(second, |x, a = first| x.less(a)),
            Arithmetic::Greater => compare!(second, |x, a = first| a.less(x)),
            Arithmetic::LessOrEqual => compare!(second, |x, a = first| x.less_or_equal(a)),
            Arithmetic::GreaterOrEqual => compare!(second, |x, a = first| a.less_or_equal(x)),
            Arithmetic::Select => select!(first, |holds, x, b = second| V::select(holds, x, b)),
            Arithmetic::SelectSwapped => {
                select!(first, |holds, x, b = second| V::select(holds, b, x))
            }
            Arithmetic::MulAdd => update!(|x, a = first, b = second| x.mul_add(a, b)),
            Arithmetic::MulSub => update!(|x, a = first, b = second| x.mul_add(a, b.neg())),
            Arithmetic::MulSubSwapped => update!(|x, a = first, b = second| x.neg().mul_add(a, b)),
            Arithmetic::AddProduct => update!(|x, a = first, b = second| a.mul_add(b, x)),
            Arithmetic::SubProduct => update!(|x, a = first, b = second| a.neg().mul_add(b, x)),
            Arithmetic::SubProductSwapped => {
                update!(|x, a = first, b = second| a.mul_add(b, x.neg()))
            }
            Arithmetic::Prefetch => {
                let from = address(first.slot).wrapping_add(start);
                prefetch(from.wrapping_byte_add(PREFETCH_DISTANCE_BYTES), WIDTH * size_of::<V>());
            }
        }
        if let Some(slot) = instruction.store {
            let to = address(slot).wrapping_add(start);
            for (index, &vector) in tile.iter().enumerate() {
                // SAFETY: the slot holds the tile.
                unsafe { write(vector, to.wrapping_add(index * V::LANES), mask) };
            }
        }
    }
}

/// Reads a vector, or the start of one. Spare lanes repeat the first, so that they raise no
/// floating-point exception of their own.
#[inline(always)]
pub(super) unsafe fn read<V: Vector>(from: *const V::Element, mask: Option<V::Mask>) -> V {
    // SAFETY: the caller vouches for the lanes asked for, which include the first.
    unsafe {
        match mask {
            None => V::read(from),
            Some(mask) => V::select(mask, V::read_masked(mask, from), V::splat(*from)),
        }
    }
}

/// Writes a vector, or the start of one.
#[inline(always)]
pub(super) unsafe fn write<V: Vector>(vector: V, to: *mut V::Element, mask: Option<V::Mask>) {
    // SAFETY: the caller vouches for the lanes asked for.
    unsafe {
        match mask {
            None => vector.write(to),
            Some(mask) => vector.write_masked(mask, to),
        }
    }
}

/// Reads a vector's booleans, or the first `count`, which spare lanes repeat the first of.
#[inline(always)]
unsafe fn read_flags<V: Vector>(from: *const u8, count: Option<usize>) -> V::Mask {
    // SAFETY: the caller vouches for the booleans asked for, which include the first.
    unsafe {
        let Some(count) = count else { return V::read_flags(from) };
        let mut flags = [*from; MAX_LANES];
        from.copy_to_nonoverlapping(flags.as_mut_ptr(), count);
        V::read_flags(flags.as_ptr())
    }
}

/// Writes a vector's booleans, or the first `count`.
#[inline(always)]
unsafe fn write_flags<V: Vector>(mask: V::Mask, to: *mut u8, count: Option<usize>) {
    // SAFETY: the caller vouches for the booleans asked for.
    unsafe {
        let Some(count) = count else { return V::write_flags(mask, to) };
        let mut flags = [0; MAX_LANES];
        V::write_flags(mask, flags.as_mut_ptr());
        flags.as_ptr().copy_to_nonoverlapping(to, count);
    }
}
