//! The stored set of operations.
//!
//! Files keep these names for ever, whatever becomes of the engine's nodes: add to them, with a
//! new format version, but never rename or redefine one. `docs/models.md` gives their meanings.

use serde::{Deserialize, Serialize};
use tritonia_core::{DType, Error, Result, bail, graph};

use super::lengths::Length;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Operation {
    Input(String),
    State(String),
    Context(ContextValue),
    Placeholder {
        dtype: Element,
        shape: Vec<Length>,
    },
    /// The value is text, since JSON has no NaN or infinity.
    Constant {
        dtype: Element,
        value: String,
    },
    Size(Length),
    Iota(Length),
    Unary(Unary),
    Binary(Binary),
    Compare(Comparison),
    Select,
    Cast(Element),
    Broadcast(Vec<Length>),
    Reshape(Vec<Length>),
    Transpose(Vec<usize>),
    Slice(Span),
    SliceAdjoint {
        span: Span,
        length: Length,
    },
    Concat {
        axis: usize,
    },
    Pad(Vec<Margin>),
    PadAdjoint(Vec<Margin>),
    Reduce {
        by: Reduction,
        axes: Vec<usize>,
    },
    ArgMax {
        axis: usize,
    },
    ArgSort,
    CumulativeSum {
        axis: usize,
        reverse: bool,
    },
    Fourier {
        kind: Fourier,
        axis: usize,
        points: Length,
    },
    Matmul,
    Linalg(Linalg),
    Gather {
        axis: usize,
    },
    Scatter {
        by: Reduction,
        axis: usize,
        length: Length,
    },
    SparseProduct {
        sizes: Vec<usize>,
        places: Vec<usize>,
        coefficients: Vec<f64>,
        indexed: Vec<bool>,
        scatter: Option<Length>,
        sums_channels: bool,
    },
    Check {
        message: String,
    },
    Conv {
        gives: ConvPart,
        groups: Length,
        axes: Vec<ConvAxis>,
    },
    AveragePool(Pool),
    AveragePoolAdjoint(Pool),
    MaxPool(Pool),
    TotalOverRanks,
    SumOverEarlierRanks,
    StopGradient,
    Mark,
    Jvp {
        arguments: usize,
    },
    Vjp {
        arguments: usize,
    },
    Vmap {
        arguments: usize,
    },
    RowWise,
    CustomJvp {
        arguments: usize,
        results: usize,
    },
    Loop {
        carried: usize,
        sliced: usize,
        steps: Length,
    },
    Implicit {
        method: Method,
        tolerance: f64,
        steps: usize,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Span {
    pub axis: usize,
    pub start: Length,
    pub count: Length,
    pub step: isize,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Margin {
    pub before: Length,
    pub after: Length,
    pub mode: Boundary,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ConvAxis {
    pub input: Length,
    pub output: Length,
    pub taps: Length,
    pub stride: usize,
    pub dilation: usize,
    pub before: Length,
    pub mode: Boundary,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pool {
    pub axes: Vec<PoolAxis>,
    pub count_padding: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PoolAxis {
    pub input: Length,
    pub output: Length,
    pub windows: Windows,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Windows {
    Sliding { taps: usize, stride: usize, dilation: usize, before: usize, after: usize },
    Adaptive,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Element {
    F32,
    F64,
    I64,
    Bool,
}

impl From<Element> for DType {
    fn from(stored: Element) -> Self {
        match stored {
            Element::F32 => Self::F32,
            Element::F64 => Self::F64,
            Element::I64 => Self::I64,
            Element::Bool => Self::Bool,
        }
    }
}

impl TryFrom<DType> for Element {
    type Error = Error;

    fn try_from(dtype: DType) -> Result<Self> {
        Ok(match dtype {
            DType::F32 => Self::F32,
            DType::F64 => Self::F64,
            DType::I64 => Self::I64,
            DType::Bool => Self::Bool,
            _ => bail!("a model file cannot hold {dtype}"),
        })
    }
}

/// Declares stored enums whose variants are those of one of ours, and converts both ways.
/// `| name` is for one that has further variants, which no model records.
macro_rules! mirrored {
    ($($stored:ident = $own:ty { $($variant:ident),* $(,)? } $(| $rest:ident)?)*) => {$(
        #[derive(Clone, Copy, Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(super) enum $stored {
            $($variant),*
        }

        impl From<$own> for $stored {
            fn from(own: $own) -> Self {
                match own {
                    $(<$own>::$variant => Self::$variant,)*
                    $($rest => unreachable!("{:?} has no stored form", $rest))?
                }
            }
        }

        impl From<$stored> for $own {
            fn from(stored: $stored) -> Self {
                match stored {
                    $($stored::$variant => Self::$variant),*
                }
            }
        }
    )*};
}

mirrored! {
    Fourier = graph::Fourier { Forward, Backward, FromReal, ToReal }
    Linalg = graph::Linalg { Solve, Tridiagonal, Determinant, Cholesky, Eigh, Svd, Qr } | compiled
    Method = graph::Method { FixedPoint, BiCgStab, ConjugateGradients }
    Unary = graph::Unary {
        Neg, Abs, Sign, Floor, Ceil, Round, Sqrt, Exp, Expm1, Log, Log1p, Sin, Cos, Tan, Atan, Sinh,
        Cosh, Tanh, SechSquared, Sigmoid, Softplus, Erf, Erfc, Not,
    }
    Binary = graph::Binary { Add, Sub, Mul, Div, Pow, Max, Min, Atan2, RandomBits }
    Comparison = graph::Comparison { Equal, NotEqual, Less, LessOrEqual }
    Reduction = graph::Reduction { Sum, Max, Min }
    Boundary = graph::Boundary { Zero, Circular, Reflect, Replicate, Symmetric }
    ConvPart = graph::ConvPart { Output, Input, Weight }
    ContextValue = crate::program::ContextValue { Training, Key, FirstSample }
    Role = tritonia_learn::nn::Role { Trainable, Buffer, Constant } | later
}
