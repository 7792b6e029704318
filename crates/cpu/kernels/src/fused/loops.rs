//! Stages that apply one operation to a whole block.

use super::chain::{read, write};
use super::graph::Operation;
use crate::cache::prefetch;
use crate::maths;
use crate::simd::{Float, Interleaved, Vector, VectorTask};
use crate::{Binary, Comparison, ElementType, InstructionSet, Unary};

/// The most results and operands of a loop.
pub(super) const MOST_ARRAYS: usize = 4;
/// The most arrays that a function of floats prefetches while it computes.
pub(super) const MOST_PREFETCHES: usize = 8;

/// Where a loop's arrays are.
pub(super) struct Addresses<'a> {
    /// Its results, then its operands.
    pub arrays: [*mut u8; MOST_ARRAYS],
    /// What it asks the cache for.
    pub ahead: &'a [*const u8],
}

/// Runs an operation, given the addresses of its arrays and their length.
///
/// # Safety
/// Each address has that many elements of the right type, and a result overlaps nothing else.
pub(super) type Loop = unsafe fn(&Addresses, usize);

/// A [`Loop`] over single elements, left for the compiler to vectorise.
macro_rules! plain_loop {
    ($result:ty, |$($name:ident: $element:ty),*| $value:expr) => {
        |addresses: &Addresses, len: usize| V::vectorize(#[inline(always)] move || {
            let [to, $($name,)* ..] = addresses.arrays;
            for index in 0..len {
                // SAFETY: the contract of `Loop`.
                unsafe {
                    $(let $name = *$name.cast::<$element>().add(index);)*
                    *to.cast::<$result>().add(index) = $value;
                }
            }
        })
    };
}

/// A [`Loop`] from vectors to an array of them.
macro_rules! vector_loop {
    (|$($x:ident),*| $values:expr) => {
        |addresses: &Addresses, len: usize| {
            V::vectorize(
                #[inline(always)]
                // SAFETY: the contract of `Loop`.
                move || unsafe {
                    // Paired scalars would share a register whose spare lanes raise exceptions.
                    if const { V::LANES == 1 } {
                        map_vectors::<V, _, _>(
                            addresses,
                            len,
                            #[inline(always)]
                            |[$($x),*]| $values,
                        )
                    } else {
                        map_vectors::<Interleaved<V>, _, _>(
                            addresses,
                            len,
                            #[inline(always)]
                            |[$($x),*]| $values,
                        )
                    }
                },
            )
        }
    };
}

#[inline(always)]
unsafe fn map_vectors<V: Vector, const ARGUMENTS: usize, const RESULTS: usize>(
    addresses: &Addresses,
    len: usize,
    function: impl Fn([V; ARGUMENTS]) -> [V; RESULTS],
) {
    let (ahead, addresses) = (addresses.ahead, addresses.arrays.map(<*mut u8>::cast::<V::Element>));
    let whole = len - len % V::LANES;
    macro_rules! apply {
        ($start:expr, $mask:expr) => {
            // SAFETY: the vector, under its mask, lies within the block.
            unsafe {
                let mut arguments = [V::zero(); ARGUMENTS];
                for index in 0..ARGUMENTS {
                    arguments[index] = read(addresses[RESULTS + index].wrapping_add($start), $mask);
                }
                let results = function(arguments);
                for index in 0..RESULTS {
                    write(results[index], addresses[index].wrapping_add($start), $mask);
                }
            }
        };
    }
    for start in (0..len / V::LANES).map(|vector| vector * V::LANES) {
        for array in ahead {
            prefetch(array.wrapping_add(start * size_of::<V::Element>()), size_of::<V>());
        }
        apply!(start, None);
    }
    if whole < len {
        apply!(whole, Some(V::mask_first(len - whole)));
    }
}

/// What a loop computes.
#[derive(Clone, Copy, Debug)]
pub(super) enum LoopKind {
    Single(Operation),
    /// `Tanh` and `SechSquared` of one operand.
    TanhAndSlope,
    /// `Sin` and `Cos` of one operand.
    SinAndCos,
    /// `Sigmoid` of one operand and of its negative.
    Sigmoids,
    /// `Erfc` and `Bell` of one operand.
    ErfcAndBell,
    /// Copies of the operand's single element.
    Broadcast,
}

impl LoopKind {
    /// The loop for operands that end with one of type `from`, and results of type `to`.
    pub fn find(self, isa: InstructionSet, from: ElementType, to: ElementType) -> Loop {
        let found = match (self, from) {
            (Self::Broadcast | Self::Single(Operation::Cast), _)
            | (_, ElementType::I64 | ElementType::Bool) => {
                isa.dispatch(FindPlain { kind: self, from, to })
            }
            (_, ElementType::F32) => isa.dispatch::<f32, _>(FindMaths(self)),
            (_, ElementType::F64) => isa.dispatch::<f64, _>(FindMaths(self)),
        };
        found.unwrap_or_else(|| panic!("{self:?} does not take {from:?}"))
    }
}

struct FindMaths(LoopKind);

impl<T: Float> VectorTask<T> for FindMaths {
    type Output = Option<Loop>;

    fn run<V: Vector<Element = T>>(self) -> Option<Loop> {
        Some(match self.0 {
            LoopKind::TanhAndSlope => vector_loop!(|x| maths::tanh_and_slope(x)),
            LoopKind::SinAndCos => vector_loop!(|x| maths::sin_and_cos(x)),
            LoopKind::Sigmoids => vector_loop!(|x| maths::sigmoids(x)),
            LoopKind::ErfcAndBell => vector_loop!(|x| maths::erfc_and_bell(x)),
            LoopKind::Single(Operation::Bell) => vector_loop!(|x| [maths::erfc_and_bell(x)[1]]),
            LoopKind::Single(Operation::SigmoidOfNegative) => {
                vector_loop!(|x| [maths::sigmoids(x)[1]])
            }
            LoopKind::Single(Operation::Binary(Binary::Pow)) => {
                vector_loop!(|x, y| [maths::pow(x, y)])
            }
            LoopKind::Single(Operation::Binary(Binary::Atan2)) => {
                vector_loop!(|y, x| [maths::atan2(y, x)])
            }
            LoopKind::Single(Operation::Unary(function)) => match function {
                Unary::Sign => vector_loop!(|x| [maths::sign(x)]),
                Unary::Floor => vector_loop!(|x| [x.floor()]),
                Unary::Ceil => vector_loop!(|x| [x.ceil()]),
                Unary::Round => vector_loop!(|x| [x.round()]),
                Unary::Exp => vector_loop!(|x| [maths::exp(x)]),
                Unary::Expm1 => vector_loop!(|x| [maths::expm1(x)]),
                Unary::Log => vector_loop!(|x| [maths::log(x)]),
                Unary::Log1p => vector_loop!(|x| [maths::log1p(x)]),
                Unary::Sin => vector_loop!(|x| [maths::sin_and_cos(x)[0]]),
                Unary::Cos => vector_loop!(|x| [maths::sin_and_cos(x)[1]]),
                Unary::Tanh => vector_loop!(|x| [maths::tanh_and_slope(x)[0]]),
                Unary::SechSquared => vector_loop!(|x| [maths::tanh_and_slope(x)[1]]),
                Unary::Sigmoid => vector_loop!(|x| [maths::sigmoids(x)[0]]),
                Unary::Softplus => vector_loop!(|x| [maths::softplus(x)]),
                Unary::Erf => vector_loop!(|x| [maths::erf(x)]),
                Unary::Erfc => vector_loop!(|x| [maths::erfc_and_bell(x)[0]]),
                Unary::Tan => plain_loop!(T, |x: T| T::from_f64(libm::tan(x.to_f64()))),
                Unary::Atan => vector_loop!(|x| [maths::atan2(x, Vector::constant(1.0))]),
                Unary::Sinh => vector_loop!(|x| [maths::sinh(x)]),
                Unary::Cosh => vector_loop!(|x| [maths::cosh(x)]),
                Unary::Neg | Unary::Abs | Unary::Sqrt | Unary::Not => return None,
            },
            _ => return None,
        })
    }
}

struct FindPlain {
    kind: LoopKind,
    from: ElementType,
    to: ElementType,
}

impl VectorTask<f32> for FindPlain {
    type Output = Option<Loop>;

    fn run<V: Vector>(self) -> Option<Loop> {
        match (self.kind, self.from) {
            (LoopKind::Broadcast, ElementType::Bool) => Some(broadcast::<V, u8>),
            (LoopKind::Broadcast, ElementType::F32) => Some(broadcast::<V, u32>),
            (LoopKind::Broadcast, _) => Some(broadcast::<V, u64>),
            (LoopKind::Single(Operation::Cast), _) => Some(cast::<V>(self.from, self.to)),
            (LoopKind::Single(operation), ElementType::I64) => on_integers::<V>(operation),
            (LoopKind::Single(operation), ElementType::Bool) => on_booleans::<V>(operation),
            _ => None,
        }
    }
}

unsafe fn broadcast<V: Vector, T: Copy>(addresses: &Addresses, len: usize) {
    V::vectorize(
        #[inline(always)]
        // SAFETY: the contract of `Loop`, with one element in the operand.
        move || unsafe {
            let [to, from, ..] = addresses.arrays;
            std::slice::from_raw_parts_mut(to.cast::<T>(), len).fill(*from.cast())
        },
    )
}

#[allow(clippy::unnecessary_cast)]
fn cast<V: Vector>(from: ElementType, to: ElementType) -> Loop {
    macro_rules! from {
        ($from:ty) => {
            match to {
                ElementType::F32 => plain_loop!(f32, |x: $from| x as f32),
                ElementType::F64 => plain_loop!(f64, |x: $from| x as f64),
                ElementType::I64 => plain_loop!(i64, |x: $from| x as i64),
                ElementType::Bool => plain_loop!(bool, |x: $from| x != 0 as $from),
            }
        };
    }
    match from {
        ElementType::F32 => from!(f32),
        ElementType::F64 => from!(f64),
        ElementType::I64 => from!(i64),
        ElementType::Bool => from!(u8),
    }
}

/// The loops that integers and booleans share.
fn on_ordered<V: Vector, T: Copy + Ord>(operation: Operation) -> Option<Loop> {
    Some(match operation {
        Operation::Binary(Binary::Max) => plain_loop!(T, |a: T, b: T| a.max(b)),
        Operation::Binary(Binary::Min) => plain_loop!(T, |a: T, b: T| a.min(b)),
        Operation::Compare(Comparison::Equal) => plain_loop!(bool, |a: T, b: T| a == b),
        Operation::Compare(Comparison::NotEqual) => plain_loop!(bool, |a: T, b: T| a != b),
        Operation::Compare(Comparison::Less) => plain_loop!(bool, |a: T, b: T| a < b),
        Operation::Compare(Comparison::LessOrEqual) => plain_loop!(bool, |a: T, b: T| a <= b),
        Operation::Select => plain_loop!(T, |mask: u8, a: T, b: T| if mask != 0 { a } else { b }),
        _ => return None,
    })
}

fn on_booleans<V: Vector>(operation: Operation) -> Option<Loop> {
    match operation {
        Operation::Unary(Unary::Not) => Some(plain_loop!(bool, |x: u8| x == 0)),
        _ => on_ordered::<V, u8>(operation),
    }
}

fn on_integers<V: Vector>(operation: Operation) -> Option<Loop> {
    macro_rules! apply {
        ($function:path, $($x:ident),*) => {
            plain_loop!(i64, |$($x: i64),*| $function($($x),*))
        };
    }
    Some(match operation {
        Operation::Unary(Unary::Neg) => apply!(i64::wrapping_neg, x),
        Operation::Unary(Unary::Abs) => apply!(i64::wrapping_abs, x),
        Operation::Unary(Unary::Sign) => apply!(i64::signum, x),
        Operation::Binary(Binary::Add) => apply!(i64::wrapping_add, a, b),
        Operation::Binary(Binary::Sub) => apply!(i64::wrapping_sub, a, b),
        Operation::Binary(Binary::Mul) => apply!(i64::wrapping_mul, a, b),
        Operation::Binary(Binary::Div) => apply!(divide, a, b),
        Operation::Binary(Binary::Pow) => apply!(power, a, b),
        Operation::Binary(Binary::RandomBits) => apply!(Binary::random_bits, a, b),
        _ => return on_ordered::<V, i64>(operation),
    })
}

fn divide(dividend: i64, divisor: i64) -> i64 {
    if divisor == 0 { 0 } else { dividend.wrapping_div(divisor) }
}

fn power(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let (mut result, mut square, mut bits) = (1i64, base, exponent.unsigned_abs());
    while bits != 0 {
        if bits & 1 == 1 {
            result = result.wrapping_mul(square);
        }
        (square, bits) = (square.wrapping_mul(square), bits >> 1);
    }
    result
}
