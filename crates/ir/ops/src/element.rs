//! Elements, and the operations on single ones that a graph applies to whole arrays.

/// The type of the elements in a buffer. A `Bool` is one byte, 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ElementType {
    F32,
    F64,
    I64,
    Bool,
}

impl ElementType {
    /// Bytes per element.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 | Self::I64 => 8,
            Self::Bool => 1,
        }
    }
}

/// One element of any type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Scalar {
    F32(f32),
    F64(f64),
    I64(i64),
    Bool(bool),
}

impl Scalar {
    /// The type of the element.
    #[inline]
    pub fn element_type(self) -> ElementType {
        match self {
            Self::F32(_) => ElementType::F32,
            Self::F64(_) => ElementType::F64,
            Self::I64(_) => ElementType::I64,
            Self::Bool(_) => ElementType::Bool,
        }
    }
}

/// A function of one element. `Neg`, `Abs` and `Sign` also take integers, and `Not` only booleans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    Neg,
    Abs,
    /// -1, 0 or 1; NaN stays NaN.
    Sign,
    Floor,
    Ceil,
    /// To the nearest integer, ties to even.
    Round,
    Sqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Sin,
    Cos,
    Tan,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    /// The slope of `tanh`, which `1 - tanh²` would round to zero in the tails.
    SechSquared,
    Sigmoid,
    Softplus,
    Erf,
    Erfc,
    Not,
}

/// A function of two elements of one type. Integers wrap on overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Integers round towards zero, and give 0 for a divisor of 0.
    Div,
    /// As C's `pow`. A negative power of an integer rounds towards zero.
    Pow,
    /// NaN if either is. On booleans, "or".
    Max,
    /// NaN if either is. On booleans, "and".
    Min,
    /// The angle of the point `(second, first)`. Floats only.
    Atan2,
    /// [`Binary::random_bits`] of a key and a counter. Integers only.
    RandomBits,
}

impl Binary {
    /// The `counter`-th output of the SplitMix64 generator seeded by `key` (Steele et al., 2014).
    #[inline(always)]
    pub fn random_bits(key: i64, counter: i64) -> i64 {
        let step = (counter as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let state = (key as u64).wrapping_add(step);
        let state = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let state = (state ^ (state >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (state ^ (state >> 31)) as i64
    }
}

/// A test of two elements of one type, as IEEE 754 orders them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
}

/// A way to combine many elements. NaN wins; no elements give 0, the lowest or the highest value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Reduction {
    Sum,
    Max,
    Min,
}

/// One step of a fused loop. Operands are the positions of earlier steps.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Step {
    Input(usize),
    Constant(Scalar),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Compare(Comparison, usize, usize),
    /// The mask, the value where it is true, and the value where it is false.
    Select(usize, usize, usize),
    /// As Rust's `as`. Anything but zero is `true`.
    Cast(ElementType, usize),
}

impl Step {
    /// The positions of the steps that this one reads.
    #[inline]
    pub fn operands(self) -> impl Iterator<Item = usize> {
        let (operands, count) = match self {
            Self::Input(_) | Self::Constant(_) => ([0; 3], 0),
            Self::Unary(_, x) | Self::Cast(_, x) => ([x, 0, 0], 1),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => ([a, b, 0], 2),
            Self::Select(mask, a, b) => ([mask, a, b], 3),
        };
        operands.into_iter().take(count)
    }
}
